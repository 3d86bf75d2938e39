//! Groups, joined over the chunks.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use super::input::{Input, Request};
use super::order::{Halt, InOrder};
use super::run::Shared;
use super::{Chunk, Stream};
use crate::backend::lock;
use crate::buffer::Buffer;
use crate::op::{self, Operator};
use crate::{Device, DeviceVec, Error, Number, Result, scope};

/// Keys, and a total for each.
type Groups<K, V> = (DeviceVec<K>, DeviceVec<V>);

/// Makes the groups of a chunk.
type Grouping<'a, T, K, V> = dyn Fn(Chunk<'_, T>, &Shared) -> Result<Groups<K, V>> + Sync + 'a;

/// The groups of the chunks so far, on the stream's first device. A key may be among them several times.
struct Totals<K, V> {
    groups: Groups<K, V>,
    /// How many there were when they were last joined.
    joined: usize,
}

impl<K: Number, V: Number> Totals<K, V> {
    /// The groups are joined whenever their number has doubled, so that all the joins take at most twice the work of one.
    fn add(&mut self, (keys, totals): Groups<K, V>, op: impl Operator<V>) -> Result<()> {
        self.groups.0.extend_from(&keys).and_then(|()| self.groups.1.extend_from(&totals))?;
        drop((keys, totals));
        if self.groups.0.len() > 2 * self.joined { self.join(op) } else { Ok(()) }
    }

    fn join(&mut self, op: impl Operator<V>) -> Result<()> {
        self.groups = self.groups.0.group_by(&self.groups.1, op)?;
        self.joined = self.groups.0.len();
        Ok(())
    }
}

/// Groups. Their keys and totals must fit the first device about ten times over. Results are in the order of their keys.
impl<T: Number> Stream<'_, T> {
    /// [`DeviceSlice::value_counts`](crate::DeviceSlice::value_counts) of the whole stream.
    ///
    /// ```
    /// # use devvec::{Stream, prelude::*};
    /// let counts = Stream::from_slice(&Device::auto()?, &[7u32, 2, 7]).chunk_len(2).value_counts()?;
    /// assert_eq!(counts, (vec![2, 7], vec![1, 2]));
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn value_counts(self) -> Result<(Vec<T>, Vec<usize>)> {
        self.reducing().join_groups(op::Sum, &|chunk, _| chunk.value_counts())
    }

    /// [`DeviceSlice::group_by`](crate::DeviceSlice::group_by) of the whole stream, whose items are the keys.
    ///
    /// `values` must be as long. It is read beside the keys, in their chunks and on their devices, so of its own options only
    /// [`Self::any_order`] counts.
    ///
    /// ```
    /// # use devvec::{Stream, prelude::*};
    /// let device = Device::auto()?;
    /// let (keys, values) = (Stream::from_slice(&device, &[7u32, 2, 7]), Stream::from_slice(&device, &[1.0, 2.0, 4.0]));
    /// assert_eq!(keys.group_by(values, op::Sum)?, (vec![2, 7], vec![2.0, 5.0]));
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn group_by<V: Number>(self, values: Stream<'_, V>, op: impl Operator<V>) -> Result<(Vec<T>, Vec<V>)> {
        if !values.is_any_order {
            values.input.check_order()?;
        }
        let (input, device, halt) = (&values.input, self.devices[0].clone(), Halt::new(self.cancel.clone()));
        self.known_len().zip(input.len()).map_or(Ok(()), |(keys, values)| Error::same_len(keys, values))?;
        let (turn, read) = (InOrder::new(()), AtomicUsize::new(0));
        let groups = self.join_groups(op, &|keys, shared| {
            let load =
                || load::<V>(input, keys.device(), (keys.number, shared.chunk_len), (shared.threads, &shared.halt));
            // A reader gives its items only in order.
            let values =
                if input.len().is_some() { load() } else { turn.pass(keys.number, &shared.halt, |()| load()) }?;
            read.fetch_add(keys.len(), Relaxed);
            check_lengths(keys.offset + keys.len(), keys.offset + values.len())?;
            keys.group_by(&values, op)
        })?;
        let read = read.into_inner();
        check_lengths(read, read + scope::outside(|| load::<V>(input, &device, (read, 1), (1, &halt)))?.len())
            .map(|()| groups)
    }

    /// A group-by of the keys and values that `rows` makes of each chunk, with a pipeline or with other methods. It may make any number,
    /// so it can filter, split records into their fields, or group them already.
    ///
    /// ```
    /// # use devvec::{Stream, prelude::*};
    /// let stream = Stream::from_slice(&Device::auto()?, &[7u32, 90, 2, 7]);
    /// let counts = stream.map_group_by(|chunk| chunk.filter_range(..10)?.value_counts(), op::Sum)?;
    /// assert_eq!(counts, (vec![2, 7], vec![1, 2]));
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn map_group_by<K: Number, V: Number>(
        self,
        rows: impl Fn(Chunk<'_, T>) -> Result<(DeviceVec<K>, DeviceVec<V>)> + Sync,
        op: impl Operator<V>,
    ) -> Result<(Vec<K>, Vec<V>)> {
        self.join_groups(op, &|chunk, _| rows(chunk).and_then(|(keys, values)| keys.group_by(&values, op)))
    }

    /// Joins the groups of each chunk, as they come.
    fn join_groups<K: Number, V: Number>(
        self,
        op: impl Operator<V>,
        groups: &Grouping<'_, T, K, V>,
    ) -> Result<(Vec<K>, Vec<V>)> {
        let device = self.devices[0].clone();
        let totals = Mutex::new(Totals { groups: (DeviceVec::new(&device), DeviceVec::new(&device)), joined: 0 });
        self.run(&|chunk, shared| groups(chunk, shared).and_then(|groups| lock(&totals).add(groups, op)))?;
        let mut totals = totals.into_inner().unwrap_or_else(PoisonError::into_inner);
        totals.join(op)?;
        let (mut keys, mut totals) = totals.groups;
        keys.sort_with_values(&mut totals)?;
        Ok((keys.to_vec()?, totals.to_vec()?))
    }
}

/// The chunk of this number among an input's chunks of this length. A reader gives its next.
fn load<V: Number>(
    input: &Input,
    device: &Device,
    (number, chunk_len): (usize, usize),
    (threads, halt): (usize, &Halt),
) -> Result<DeviceVec<V>> {
    let (buffer, next_chunk) = (Buffer::new::<V>(device, chunk_len)?, &AtomicUsize::new(number));
    // Memory from a device's pool is valid on other streams only once its own has come so far.
    device.memory().synchronize()?;
    let request =
        Request { device, to: buffer.start(), chunk_len, item_size: size_of::<V>(), next_chunk, threads, halt };
    // SAFETY: the buffer is new and has room for a chunk, of which so many items are then written.
    unsafe {
        input.load(&request).map(|chunk| DeviceVec::from_buffer(buffer, chunk.map_or(0, |(_, len)| len), chunk_len))
    }
}

/// `Ok` if as many keys as values have been read.
fn check_lengths(keys: usize, values: usize) -> Result<()> {
    let (ended, other) = if keys < values { ("keys", "values") } else { ("values", "keys") };
    let problem = || format!("the {ended} end after {} items, but there are more {other}", keys.min(values));
    if keys == values { Ok(()) } else { Err(Error::invalid(problem())) }
}
