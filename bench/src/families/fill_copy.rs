//! Fill and copy.

use super::*;

pub fn fill<T: Sample>(trial: Trial) -> Result<Measurement> {
    let (offset, item) = (trial.number("offset")?, trial.random::<T>(1, 0)?.get(0)?);
    let mut all = trial.output(trial.n + offset)?;
    let mut output = all.slice_mut(offset..)?;
    exact(trial.time(Clock::Device, || output.fill(item))?.0, digest(&output)?)
}

pub fn copy<T: Sample>(trial: Trial) -> Result<Measurement> {
    let (n, offset) = (trial.n, trial.number("offset")?);
    let (source, mut destination) = (trial.random::<T>(n + offset, 0)?, trial.output(n + 2 * offset)?);
    let (input, mut output) = (source.slice(offset..)?, destination.slice_mut(2 * offset..)?);
    exact(trial.time(Clock::Device, || output.copy_from(&input))?.0, digest(&output)?)
}
