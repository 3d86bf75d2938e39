//! Reductions, with the result left on the device or brought to the host.

use devvec::Storable;

use super::*;

/// Times the form of a reduction that the shape asks for.
fn time_result<R: Storable>(
    trial: Trial,
    to_host: impl FnMut() -> devvec::Result<Option<R>>,
    on_device: impl FnMut() -> devvec::Result<DeviceVec<R>>,
) -> Result<(f64, R)> {
    if trial.word("result")? == "host" {
        let (time, result) = trial.time(Clock::Blocking, to_host)?;
        return Ok((time, result.ok_or("there is no result")?));
    }
    let (time, result) = trial.time(Clock::Device, on_device)?;
    Ok((time, result.get(0)?))
}

fn with_value<T: Sample>(trial: Trial, (time, value): (f64, T)) -> Result<Measurement> {
    exact(time, trial.digest_values(&[value])?)
}

pub fn reduce<O: Operation<T>, T: Numeric>(trial: Trial) -> Result<Measurement> {
    let x = trial.operands::<O, T>(0)?;
    let to_host = || x.reduce(O::INITIAL, O::OP).map(Some);
    with_value(trial, time_result(trial, to_host, || x.on_device().reduce(O::INITIAL, O::OP))?)
}

pub fn sum_as<T: Numeric, Wide: Numeric>(trial: Trial) -> Result<Measurement> {
    let x = trial.operands::<Sum, T>(0)?;
    with_value(trial, time_result(trial, || x.sum_as::<Wide>().map(Some), || x.on_device().sum_as())?)
}

pub fn minmax<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let x = trial.random::<T>(trial.n, 0)?;
    let (time, (least, greatest)) = time_result(trial, || x.minmax(), || x.on_device().minmax())?;
    exact(time, trial.digest_values(&[least, greatest])?)
}

pub fn argmin<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let x = trial.random::<T>(trial.n, 0)?;
    let (time, (index, _)) = time_result(trial, || x.argmin(), || x.on_device().argmin())?;
    with_value(trial, (time, index))
}

pub fn argmax<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let x = trial.random::<T>(trial.n, 0)?;
    let (time, (index, _)) = time_result(trial, || x.argmax(), || x.on_device().argmax())?;
    with_value(trial, (time, index))
}

pub fn count<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let x = trial.make::<T>(trial.n, Recipe::new(Pattern::Below, 0, 100))?;
    with_value(trial, time_result(trial, || x.count(T::of(7)).map(Some), || x.on_device().count(T::of(7)))?)
}

pub fn dot<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let (x, y) = (trial.operands::<Sum, T>(0)?, trial.operands::<Sum, T>(1)?);
    with_value(trial, time_result(trial, || x.dot(&y).map(Some), || x.on_device().dot(&y))?)
}

pub fn equals<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let (x, y) = (trial.random::<T>(trial.n, 0)?, trial.random(trial.n, 0)?);
    with_value(trial, time_result(trial, || x.equals(&y).map(Some), || x.on_device().equals(&y))?)
}
