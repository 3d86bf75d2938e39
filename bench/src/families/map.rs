//! The built-ins that treat each item on its own.

use super::*;

pub fn sequence<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let mut output = trial.output(trial.n)?;
    exact(trial.time(Clock::Device, || output.fill_sequence(T::of(0), T::of(2)))?.0, digest(&output)?)
}

pub fn replace<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let mut items = trial.make(trial.n, Recipe::new(Pattern::Flags, 0, trial.number("share")?))?;
    exact(trial.time_in_place(Clock::Device, &mut items, |items| items.replace(T::of(1), T::of(7)))?.0, digest(&items)?)
}

pub fn swap<T: Sample>(trial: Trial) -> Result<Measurement> {
    let (mut first, mut second) = (trial.random::<T>(trial.n, 0)?, trial.random(trial.n, 1)?);
    let (time, ()) = trial.time(Clock::Device, || first.swap_with(&mut second))?;
    // Nobody counted the swaps, so one more is checked on fresh items.
    (first, second) = (trial.random(trial.n, 0)?, trial.random(trial.n, 1)?);
    first.swap_with(&mut second)?;
    exact(time, digest_pairs(&first, &second, trial.n)?)
}
