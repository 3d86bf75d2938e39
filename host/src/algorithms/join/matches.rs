//! The two halves of a hash join: one side is built into a map, and each row of the other probes it.

use std::mem::MaybeUninit;

use super::shipped;
use crate::algorithms::group::words::{Words, with_word};
use crate::algorithms::hash_map::option::Options;
use crate::call::Outputs;
use crate::{DeviceMap, DeviceSlice, DeviceVec, Index, Integer, Number, Result, op};

/// What each probing row has matched, as `shipped` describes it. An `I` can hold the number of built rows.
pub struct Matches<I> {
    ids: DeviceVec<I>,
    /// If the built side has repeats, the offsets of its runs, and its rows in the order of their keys.
    runs: Option<(DeviceVec<usize>, DeviceVec<I>)>,
}

impl<I: Index> Matches<I> {
    pub fn new<K: Number>(probing: &DeviceSlice<K>, built: &DeviceSlice<K>) -> Result<Self> {
        probing.device().check_same(built.device())?;
        with_word!(K, W => Self::of_words::<W>(&Words::of(probing)?, &Words::of(built)?))
    }

    fn of_words<W: Integer>(probing: &DeviceSlice<W>, built: &DeviceSlice<W>) -> Result<Self> {
        if let Some(map) = DeviceMap::<W, I>::positions_if_unique(built)? {
            return Ok(Self { ids: map.positions(probing)?, runs: None });
        }
        let (mut sorted, mut rows) =
            (built.try_clone()?, DeviceVec::sequence(built.device(), built.len(), I::ZERO, I::ONE)?);
        sorted.sort_with_values(&mut rows)?;
        let (keys, lengths) = sorted.run_length_encode()?;
        drop(sorted);
        let mut offsets = DeviceVec::zeros(built.device(), keys.len() + 1)?;
        lengths.inclusive_scan_into(op::Sum, &mut *offsets.slice_mut(1..)?)?;
        Ok(Self { ids: DeviceMap::<W, I>::positions_of(&keys)?.positions(probing)?, runs: Some((offsets, rows)) })
    }

    /// The length of the inner join, or if `keeps_all` of the left join. It stays at the greatest number from an overflow on.
    pub fn len(&self, keeps_all: bool) -> Result<usize> {
        match &self.runs {
            Some((offsets, _)) => shipped::count_runs(&self.ids, offsets, keeps_all.into()),
            None if keeps_all => Ok(self.ids.len()),
            None => Ok(self.ids.len() - self.ids.count(I::max_value())?),
        }
    }

    /// Writes the probing and the built row of each match, to slices that have room for them.
    pub fn write_inner(&self, probing: &mut DeviceSlice<usize>, built: &mut DeviceSlice<usize>) -> Result<()> {
        let outputs = &mut Outputs::enough(probing).and(Outputs::enough(built))?;
        match &self.runs {
            Some((offsets, rows)) => shipped::inner_runs(&self.ids, offsets, rows, outputs),
            None => shipped::inner(&self.ids, outputs),
        }
    }

    /// The same for the left join.
    pub fn write_left(&self, probing: &mut DeviceSlice<usize>, built: &mut DeviceSlice<Option<usize>>) -> Result<()> {
        let option = Options::like(0usize).units().expect("an `Option<usize>` has two words");
        // SAFETY: the kernels write the units of valid options.
        let mut built = unsafe { built.cast_mut::<[MaybeUninit<u64>; 2]>() };
        let outputs = &mut Outputs::enough(probing).and(Outputs::enough(&mut built))?;
        match &self.runs {
            Some((offsets, rows)) => shipped::left_runs(&self.ids, offsets, rows, option, outputs),
            None => shipped::left(&self.ids, option, outputs),
        }
    }
}
