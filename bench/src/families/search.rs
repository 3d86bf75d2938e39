//! The first item that meets a condition, and searches in a sorted table.

use super::*;

/// Zeros, but for a one at `found-at` percent of the way.
fn haystack<T: Numeric>(trial: Trial) -> Result<DeviceVec<T>> {
    let mut items = trial.output(trial.n)?;
    items.set((trial.n - 2) * trial.number("found-at")? / 100, T::of(1))?;
    Ok(items)
}

fn find(trial: Trial, search: impl Fn() -> devvec::Result<Option<usize>>) -> Result<Measurement> {
    let (time, found) = trial.time(Clock::Blocking, search)?;
    exact(time, found.ok_or("nothing was found")? as u64)
}

pub fn position<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let items = haystack::<T>(trial)?;
    find(trial, || items.position(T::of(1)))
}

pub fn mismatch<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let (x, y) = (haystack::<T>(trial)?, trial.output(trial.n)?);
    find(trial, || x.mismatch(&y))
}

pub fn sorted_len<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let items = haystack::<T>(trial)?;
    find(trial, || Ok(items.sorted_len()?.checked_sub(1)))
}

/// The table and the needles are drawn from twice as many values as the table has items.
fn look_up<T: Numeric, R: Sample>(
    trial: Trial,
    search: impl Fn(&DeviceSlice<T>, &DeviceSlice<T>, &mut DeviceSlice<R>) -> devvec::Result<()>,
) -> Result<Measurement> {
    let (size, order) = (trial.number("table")?, Recipe::named(trial.word("needles")?)?.order);
    let table = trial.make(size, Recipe::new(Pattern::Grid, 1, 2 * size).ordered(Order::Rising))?;
    let needles = trial.make(trial.n, Recipe::new(Pattern::Grid, 0, 2 * size).ordered(order))?;
    let mut output = trial.output(trial.n)?;
    exact(trial.time(Clock::Device, || search(&table, &needles, &mut output))?.0, digest(&output)?)
}

pub fn lower_bounds<T: Numeric>(trial: Trial) -> Result<Measurement> {
    look_up(trial, DeviceSlice::<T>::lower_bounds_into)
}

pub fn upper_bounds<T: Numeric>(trial: Trial) -> Result<Measurement> {
    look_up(trial, DeviceSlice::<T>::upper_bounds_into)
}

pub fn contains_each<T: Numeric>(trial: Trial) -> Result<Measurement> {
    look_up(trial, DeviceSlice::<T>::binary_search_each_into)
}
