//! The two halves of a hash join: one side is built into a map, and each row of the other probes it.

use std::mem::MaybeUninit;

use devvec_gpu::kernel::HashKey;
use devvec_gpu::order::Order;

use super::shipped;
use super::unique::{self, Pairs};
use crate::algorithms::group::words::{Words, with_word};
use crate::algorithms::hash_map::option::Options;
use crate::algorithms::radix::methods::sort_into;
use crate::call::Outputs;
use crate::{Device, DeviceMap, DeviceSlice, DeviceVec, Index, Integer, Number, Result, Storable, op};

/// The pairs of a join, which have been found and counted but not written. An `I` can hold the number of built rows.
pub struct Matches<I> {
    /// What each probing row has matched, as `shipped` describes it.
    ids: DeviceVec<I>,
    /// The probing row of each id, or nothing if they are in order. Only an inner join with no runs has another order.
    order: DeviceVec<u32>,
    runs: Option<Runs>,
    /// The number of pairs. It stays at the greatest number from an overflow on.
    pub len: usize,
}

/// A built side that has repeats.
struct Runs {
    /// Its rows, in the order of their keys.
    rows: DeviceVec<usize>,
    /// Where each key's rows start among those, and where the last end.
    offsets: DeviceVec<usize>,
    /// Where each probing row's pairs end.
    ends: DeviceVec<u64>,
}

impl<I: Index> Matches<I> {
    /// Those of the inner join, or if `keeps_all` of the left join.
    pub fn new<K: Number>(probing: &DeviceSlice<K>, built: &DeviceSlice<K>, keeps_all: bool) -> Result<Self> {
        probing.device().check_same(built.device())?;
        with_word!(K, W => {
            let (probing, built) = (Words::<W>::of(probing)?, Words::of(built)?);
            Self::of_words(&probing, &built, DeviceMap::positions_if_unique(&built)?, keeps_all)
        })
    }

    /// The pairs of the inner join, in new vectors.
    pub fn pairs<K: Number>(probing: &DeviceSlice<K>, built: &DeviceSlice<K>) -> Result<Pairs> {
        probing.device().check_same(built.device())?;
        let matches = with_word!(K, W => {
            let (probing, built) = (Words::<W>::of(probing)?, Words::of(built)?);
            let map = DeviceMap::<W, I>::positions_if_unique(&built)?;
            if let Some(map) = &map && let Some(pairs) = unique::pairs_by_bet(map, &probing)? {
                return Ok(pairs);
            }
            Self::of_words(&probing, &built, map, false)?
        });
        // SAFETY: the matches write as many pairs as they have counted.
        unsafe { two_vectors(built.device(), matches.len, |probing, built| matches.write_inner(probing, built)) }
    }

    /// There is a map of the built side if that has no repeats.
    fn of_words<W: Integer + HashKey + Number<Bits = W>>(
        probing: &DeviceSlice<W>,
        built: &DeviceSlice<W>,
        map: Option<DeviceMap<W, I>>,
        keeps_all: bool,
    ) -> Result<Self> {
        let (device, in_order) = (built.device(), DeviceVec::new(built.device()));
        if let Some(map) = map {
            let (ids, order) =
                if keeps_all { (map.positions(probing)?, in_order) } else { unique::ids(&map, probing)? };
            let len = probing.len() - if keeps_all { 0 } else { ids.count(I::max_value())? };
            return Ok(Self { ids, order, runs: None, len });
        }
        // SAFETY: the sort writes every key and every row.
        let (sorted, rows) = unsafe {
            two_vectors(device, built.len(), |sorted, rows| sort_into(built, Order::of::<W>(), sorted, rows))
        }?;
        let ((keys, lengths), ()) = (sorted.run_length_encode()?, drop(sorted));
        let ids = DeviceMap::<W, I>::positions_of(&keys)?.positions(probing)?;
        let mut offsets = DeviceVec::zeros(device, keys.len() + 1)?;
        lengths.inclusive_scan_into(op::Sum, &mut *offsets.slice_mut(1..)?)?;
        let ends = Outputs::collect(device, |outputs| shipped::ends(&ids, &offsets, keeps_all.into(), outputs))?;
        Ok(Self {
            ids,
            order: in_order,
            len: ends.last()?.unwrap_or(0) as usize,
            runs: Some(Runs { rows, offsets, ends }),
        })
    }

    /// Writes the probing and the built row of each pair of an inner join, to slices that are as long as that.
    pub fn write_inner(&self, probing: &mut DeviceSlice<usize>, built: &mut DeviceSlice<usize>) -> Result<()> {
        assert!(probing.len() == self.len && built.len() == self.len);
        if let Some(Runs { rows, offsets, ends }) = self.runs.as_ref().filter(|_| self.len > 0) {
            let origins = ends.group_origins(self.len, shipped::SPAN)?;
            return shipped::inner_runs(&self.ids, offsets, rows, ends, &origins, probing, built);
        }
        let outputs = &mut Outputs::enough(probing).and(Outputs::enough(built))?;
        if self.len == self.ids.len() {
            shipped::all(&self.ids, &self.order, outputs)
        } else {
            shipped::inner(&self.ids, &self.order, outputs)
        }
    }

    /// The same for a left join.
    pub fn write_left(&self, probing: &mut DeviceSlice<usize>, built: &mut DeviceSlice<Option<usize>>) -> Result<()> {
        assert!(probing.len() == self.len && built.len() == self.len);
        let option = Options::like(0usize).units().expect("an `Option<usize>` has two words");
        // SAFETY: the kernels write the units of valid options.
        let mut built = unsafe { built.cast_mut::<[MaybeUninit<u64>; 2]>() };
        if let Some(Runs { rows, offsets, ends }) = self.runs.as_ref().filter(|_| self.len > 0) {
            let origins = ends.group_origins(self.len, shipped::SPAN)?;
            return shipped::left_runs(&self.ids, offsets, rows, ends, &origins, probing, &mut built, option);
        }
        shipped::left(&self.ids, option, &mut Outputs::exact(probing).and(Outputs::exact(&mut built))?)
    }
}

/// Two new vectors of `len` items.
///
/// # Safety
/// `write` reads no item before it has written it, and has written all if it succeeds.
pub unsafe fn two_vectors<A: Storable, B: Storable>(
    device: &Device,
    len: usize,
    write: impl FnOnce(&mut DeviceSlice<A>, &mut DeviceSlice<B>) -> Result<()>,
) -> Result<(DeviceVec<A>, DeviceVec<B>)> {
    let mut second = DeviceVec::new(device);
    // SAFETY: the caller vouches for `write`.
    let first = unsafe {
        DeviceVec::written_by(device, len, |first| {
            DeviceVec::written_by(device, len, |second| write(first, second)).map(|written| second = written)
        })
    };
    Ok((first?, second))
}
