//! Moving items about.

use devvec::{DeviceIndices, Index};

use super::*;

fn indices<I: Sample>(trial: Trial) -> Result<DeviceVec<I>> {
    let recipe = match trial.word("indices")? {
        "few" => Recipe::new(Pattern::Below, 1, trial.n.min(1000)),
        "ordered" => Recipe::new(Pattern::Permutation, 1, 1),
        "nearby" => Recipe::new(Pattern::Permutation, 1, 1024),
        _ => Recipe::new(Pattern::Permutation, 1, trial.n),
    };
    trial.make(trial.n, recipe)
}

fn permute<T: Sample>(
    trial: Trial,
    clock: Clock,
    work: impl Fn(&DeviceSlice<T>, &mut DeviceSlice<T>) -> devvec::Result<()>,
) -> Result<Measurement> {
    let (items, mut output) = (trial.random(trial.n, 0)?, trial.output(trial.n)?);
    exact(trial.time(clock, || work(&items, &mut output))?.0, digest(&output)?)
}

pub fn gather<T: Sample>(trial: Trial) -> Result<Measurement> {
    let indices = DeviceIndices::new(&*indices::<u32>(trial)?, trial.n)?;
    permute::<T>(trial, Clock::Device, |items, output| indices.gather_into(items, output))
}

pub fn scatter<T: Sample>(trial: Trial) -> Result<Measurement> {
    let indices = DeviceIndices::new(&*indices::<u32>(trial)?, trial.n)?;
    permute::<T>(trial, Clock::Device, |items, output| indices.scatter(items, output))
}

pub fn checking_gather<T: Sample, I: Sample + Index>(trial: Trial) -> Result<Measurement> {
    let indices = indices::<I>(trial)?;
    if trial.word("output")? == "new" {
        let items = trial.random::<T>(trial.n, 0)?;
        let (time, output) = trial.time(Clock::Wall, || items.gather(&indices))?;
        return exact(time, digest(&output)?);
    }
    permute::<T>(trial, Clock::Wall, |items, output| items.gather_into(&indices, output))
}

pub fn checking_scatter<T: Sample, I: Sample + Index>(trial: Trial) -> Result<Measurement> {
    let indices = indices::<I>(trial)?;
    permute::<T>(trial, Clock::Wall, |items, output| items.scatter(&indices, output))
}

/// About `n` items come out.
pub fn expand<T: Sample>(trial: Trial) -> Result<Measurement> {
    let run = trial.number("run")?.min(trial.n);
    let items = trial.random::<T>(trial.n / run, 0)?;
    let counts = trial.make::<u32>(items.len(), Recipe::new(Pattern::Below, 1, 2 * run + 1))?;
    let mut output = trial.output(counts.sum()? as usize)?;
    exact(trial.time(Clock::Wall, || items.expand_into(&counts, &mut output))?.0, digest(&output)?)
}

pub fn reverse<T: Sample>(trial: Trial) -> Result<Measurement> {
    let mut items = trial.random::<T>(trial.n, 0)?;
    exact(trial.time_in_place(Clock::Device, &mut items, |items| items.reverse())?.0, digest(&items)?)
}

pub fn rotate<T: Sample>(trial: Trial) -> Result<Measurement> {
    let mut items = trial.random::<T>(trial.n, 0)?;
    exact(trial.time_in_place(Clock::Device, &mut items, |items| items.rotate_left(trial.n / 3))?.0, digest(&items)?)
}

/// The two sides give different orders, so only the sum of the items is compared.
pub fn shuffle<T: Numeric + Into<u64>>(trial: Trial) -> Result<Measurement> {
    let mut items = trial.random::<T>(trial.n, 0)?;
    exact(trial.time(Clock::Device, || items.shuffle(1))?.0, items.sum()?.into())
}
