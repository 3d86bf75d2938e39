//! Scans, and their inverse.

use super::*;

pub fn inclusive<O: Operation<T>, T: Numeric>(trial: Trial) -> Result<Measurement> {
    let (items, mut output) = (trial.operands::<O, T>(0)?, trial.output(trial.n)?);
    exact(trial.time(Clock::Device, || items.inclusive_scan_into(O::OP, &mut output))?.0, digest(&output)?)
}

pub fn exclusive<O: Operation<T>, T: Numeric>(trial: Trial) -> Result<Measurement> {
    let (items, mut output) = (trial.operands::<O, T>(0)?, trial.output(trial.n)?);
    exact(trial.time(Clock::Device, || items.exclusive_scan_into(O::INITIAL, O::OP, &mut output))?.0, digest(&output)?)
}

pub fn sum_as<T: Numeric, Wide: Numeric + From<T>>(trial: Trial) -> Result<Measurement> {
    let (items, mut output) = (trial.operands::<Sum, T>(0)?, trial.output::<Wide>(trial.n)?);
    exact(trial.time(Clock::Device, || items.inclusive_sum_into(&mut output))?.0, digest(&output)?)
}

pub fn difference<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let (items, mut output) = (trial.random::<T>(trial.n, 0)?, trial.output(trial.n)?);
    exact(trial.time(Clock::Device, || items.adjacent_difference_into(&mut output))?.0, digest(&output)?)
}
