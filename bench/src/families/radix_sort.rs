//! Radix sorts.

use super::*;
use crate::kernels::sort;

pub fn keys<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let mut keys = trial.sort_keys::<T>()?;
    exact(trial.time_in_place(Clock::Device, &mut keys, |keys| keys.sort())?.0, digest(&keys)?)
}

pub fn descending<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let mut keys = trial.sort_keys::<T>()?;
    exact(trial.time_in_place(Clock::Device, &mut keys, |keys| keys.sort_descending())?.0, digest(&keys)?)
}

pub fn pairs<K: Numeric, V: Sample>(trial: Trial) -> Result<Measurement> {
    let (mut keys, mut values) = (trial.sort_keys::<K>()?, trial.random::<V>(trial.n, 1)?);
    let (time, ()) = trial.time_pairs_in_place(Clock::Device, &mut keys, &mut values, DeviceSlice::sort_with_values)?;
    exact(time, digest_pairs(&keys, &values, trial.n)?)
}

pub fn argsort<K: Numeric>(trial: Trial) -> Result<Measurement> {
    let (keys, mut output) = (trial.sort_keys::<K>()?, trial.output(trial.n)?);
    exact(trial.time(Clock::Device, || keys.argsort_into(&mut output))?.0, digest(&output)?)
}

pub fn by_field(trial: Trial) -> Result<Measurement> {
    let mut items = trial.random(trial.n, 0)?;
    exact(trial.time_in_place(Clock::Device, &mut items, |items| sort::radix_sort_particles(items))?.0, digest(&items)?)
}
