//! The methods that run a stream.

use std::collections::BTreeMap;
use std::path::Path;

use super::order::InOrder;
use super::{Chunk, Stream};
use crate::backend::cpu::pairwise::Pairwise;
use crate::op::{self, Operator};
use crate::{DeviceVec, Number, Result, Storable, Total};

/// How many results may wait for that of a slow chunk before them.
const MOST_WAITING: usize = 256;

impl<T: Storable> Stream<'_, T> {
    /// Calls `work` for each chunk, one at a time and in order, while the next ones load. It may run on any thread.
    ///
    /// ```
    /// # use devvec::{Stream, prelude::*};
    /// let mut peaks = Vec::new();
    /// Stream::from_slice(&Device::auto()?, &[1, 7, 9, 2, 4]).chunk_len(2).for_each(|chunk| {
    ///     peaks.extend(chunk.argmax()?.map(|(index, _)| chunk.offset() + index));
    ///     Ok(())
    /// })?;
    /// assert_eq!(peaks, [1, 2, 4]);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn for_each(self, work: impl FnMut(Chunk<'_, T>) -> Result<()> + Send) -> Result<()> {
        let work = InOrder::new(work);
        self.run(&|chunk, shared| work.pass(chunk.number, &shared.halt, |work| work(chunk)))
    }

    /// Calls `map` for several chunks at once, on all the devices, and folds its results into `initial` in order.
    ///
    /// ```
    /// # use devvec::{Stream, prelude::*};
    /// let stream = Stream::from_slice(&Device::auto()?, &[0, 7, 0, 0, 4]).also_on(&Device::cpu());
    /// let zeros = stream.map_fold(|chunk| chunk.count(0), 0, |total, count| total + count)?;
    /// assert_eq!(zeros, 3);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn map_fold<R: Send, A: Send>(
        self,
        map: impl Fn(Chunk<'_, T>) -> Result<R> + Sync,
        initial: A,
        fold: impl FnMut(A, R) -> A + Send,
    ) -> Result<A> {
        let folder = InOrder::new((BTreeMap::new(), Some(initial), fold));
        self.run(&|chunk, shared| {
            let (number, result) = (chunk.number, map(chunk)?);
            let turn = &mut *folder.approach(number, MOST_WAITING, &shared.halt)?;
            let (waiting, total, fold) = &mut turn.state;
            waiting.insert(number, result);
            while let Some(result) = waiting.remove(&turn.next) {
                *total = total.take().map(|total| fold(total, result));
                turn.next += 1;
            }
            Ok(())
        })?;
        Ok(folder.into_inner().1.expect("only a panic loses the total, and that fails the stream"))
    }

    /// Writes what `map` makes of each chunk to a file, in order, and gives the number of items written. The results may
    /// have any length, so this filters too.
    ///
    /// The file is a `.npy` of one dimension if its name ends so, or else raw. An existing one is replaced only on success.
    ///
    /// ```no_run
    /// # use devvec::{Stream, prelude::*};
    /// # fn positive_roots(x: &DeviceSlice<f32>) -> devvec::Result<DeviceVec<f32>> { x.to_device(x.device()) }
    /// // `positive_roots` is a pipeline that ends in `collect`.
    /// Stream::open(&Device::auto()?, "in.npy")?.map_to_file("out.npy", |chunk| positive_roots(&chunk))?;
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn map_to_file<U: Number>(
        self,
        path: impl AsRef<Path>,
        map: impl Fn(Chunk<'_, T>) -> Result<DeviceVec<U>> + Sync,
    ) -> Result<usize> {
        self.write(path.as_ref(), |chunk, _, write| write(&*map(chunk)?))
    }
}

impl<T: Number> Stream<'_, T> {
    /// Combines `initial` and the items with one of the [operators](op).
    pub fn reduce(self, initial: T, op: impl Operator<T> + Sync) -> Result<T> {
        self.combine(|chunk| chunk.reduce_nonempty(op), initial, move |left, right| apply(op, left, right))
    }

    /// The sum. Integers wrap. Floats give the same bits on every run on one device with one [`Self::chunk_len`].
    pub fn sum(self) -> Result<T> {
        self.reduce(T::ZERO, op::Sum)
    }

    /// The sum in a type that can hold every item, or in `f64`.
    pub fn sum_as<Wide: Total>(self) -> Result<Wide> {
        self.combine(|chunk| chunk.sum_as(), Wide::ZERO, Wide::plus)
    }

    /// The least and the greatest item. NaN is skipped unless all are NaN.
    pub fn minmax(self) -> Result<Option<(T, T)>> {
        let widen = |left: Option<(T, T)>, right: Option<(T, T)>| {
            left.into_iter().chain(right).reduce(|a, b| (apply(op::Min, a.0, b.0), apply(op::Max, a.1, b.1)))
        };
        self.reducing().map_fold(|chunk| chunk.minmax(), None, widen)
    }

    /// Combines `initial` and the total of each chunk.
    fn combine<U: Total>(
        self,
        total: impl Fn(Chunk<'_, T>) -> Result<U> + Sync,
        initial: U,
        op: impl Fn(U, U) -> U + Send + Sync,
    ) -> Result<U> {
        let totals = self.reducing().map_fold(total, Pairwise::new(Some(initial), op), |mut totals, total| {
            totals.push(total);
            totals
        })?;
        Ok(totals.total().unwrap_or(initial))
    }
}

/// A fold of the chunks' totals, which stays accurate however many there are.
pub fn running<T: Number>(initial: Option<T>, op: impl Operator<T>) -> Pairwise<T, impl Fn(T, T) -> T + Send + Sync> {
    Pairwise::new(initial, move |left, right| apply(op, left, right))
}

/// Combines two operands on the host, as the kernels do.
fn apply<T: Number, O: Operator<T>>(op: O, left: T, right: T) -> T {
    use crate::slice::same_bits;
    same_bits::<O::Item, T>(devvec_gpu::op::BinaryOp::apply(&op.shipped(), same_bits(left), same_bits(right)))
}
