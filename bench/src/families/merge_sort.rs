//! Stable sorts by a comparison.

use super::*;
use crate::kernels::sort;

fn sorted<T: Sample>(
    trial: Trial,
    mut items: DeviceVec<T>,
    sort: impl Fn(&mut DeviceSlice<T>) -> devvec::Result<()>,
) -> Result<Measurement> {
    exact(trial.time_in_place(Clock::Device, &mut items, |items| sort(items))?.0, digest(&items)?)
}

pub fn numbers<T: Numeric>(trial: Trial) -> Result<Measurement> {
    sorted(trial, trial.sort_keys::<T>()?, sort::merge_sort_numbers)
}

pub fn by_field(trial: Trial) -> Result<Measurement> {
    sorted(trial, trial.random(trial.n, 0)?, sort::merge_sort_particles)
}

pub fn records(trial: Trial) -> Result<Measurement> {
    sorted(trial, trial.random(trial.n, 0)?, sort::merge_sort_records)
}
