//! Selection and partition.

use super::*;

fn percentiles<T: Numeric>(trial: Trial) -> Result<(DeviceVec<T>, T)> {
    Ok((trial.make(trial.n, Recipe::new(Pattern::Below, 0, 100))?, T::of(trial.number("kept")?)))
}

fn flags<T: Sample>(trial: Trial) -> Result<DeviceVec<T>> {
    trial.make(trial.n, Recipe::new(Pattern::Flags, 1, trial.number("kept")?))
}

fn into_given<T: Sample>(
    trial: Trial,
    select: impl Fn(&mut DeviceSlice<T>) -> devvec::Result<usize>,
) -> Result<Measurement> {
    let mut output = trial.output(trial.n)?;
    let (time, kept) = trial.time(Clock::Blocking, || select(&mut output))?;
    exact(time, digest(&*output.slice(..kept)?)?)
}

/// The call may return before a second pass is done, so this is on the wall clock.
fn into_new<T: Sample>(trial: Trial, select: impl Fn() -> devvec::Result<DeviceVec<T>>) -> Result<Measurement> {
    let (time, kept) = trial.time(Clock::Wall, select)?;
    exact(time, digest(&kept)?)
}

/// The peer cannot turn its rejected records round, so those are not compared.
fn into_parts<T: Sample>(
    trial: Trial,
    split: impl Fn(&mut DeviceSlice<T>, &mut DeviceSlice<T>) -> devvec::Result<usize>,
) -> Result<Measurement> {
    let (mut accepted, mut rejected) = (trial.output(trial.n)?, trial.output(trial.n)?);
    let (time, kept) = trial.time(Clock::Blocking, || split(&mut accepted, &mut rejected))?;
    let of_rejected = if size_of::<T>() > 8 { 0 } else { digest(&*rejected.slice(..trial.n - kept)?)? };
    exact(time, digest(&*accepted.slice(..kept)?)?.wrapping_add(of_rejected.wrapping_mul(3)))
}

pub fn range<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let (items, bound) = percentiles::<T>(trial)?;
    match trial.word("output")? {
        "new" => into_new(trial, || items.filter_range(..bound)),
        _ => into_given(trial, |output| items.filter_range_into(..bound, output)),
    }
}

pub fn retain<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let (mut items, bound) = percentiles::<T>(trial)?;
    let (time, kept) = trial.time_in_place(Clock::Blocking, &mut items, |items| items.retain_range(..bound))?;
    exact(time, digest(&*items.slice(..kept)?)?)
}

pub fn partition<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let (items, bound) = percentiles::<T>(trial)?;
    into_parts(trial, |inside, outside| items.partition_range_into(..bound, inside, outside))
}

pub fn mask<T: Sample>(trial: Trial) -> Result<Measurement> {
    let (items, mask) = (trial.random::<T>(trial.n, 0)?, flags(trial)?);
    match trial.word("output")? {
        "new" => into_new(trial, || items.filter_mask(&mask)),
        _ => into_given(trial, |output| items.filter_mask_into(&mask, output)),
    }
}

pub fn partition_mask<T: Sample>(trial: Trial) -> Result<Measurement> {
    let (items, mask) = (trial.random::<T>(trial.n, 0)?, flags(trial)?);
    into_parts(trial, |accepted, rejected| items.partition_mask_into(&mask, accepted, rejected))
}

pub fn nonzero<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let items = flags::<T>(trial)?;
    into_given(trial, |output| items.nonzero_indices_into(output))
}

pub fn dedup<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let keys = trial.run_keys::<T>()?;
    into_given(trial, |output| keys.dedup_into(output))
}
