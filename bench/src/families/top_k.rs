//! The k greatest keys.

use super::*;

pub fn keys<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let (keys, mut top) = (trial.sort_keys::<T>()?, trial.output(trial.number("k")?.min(trial.n))?);
    exact(trial.time(Clock::Device, || keys.top_k_into(&mut top))?.0, digest(&top)?)
}

/// The peer may take any of equal keys, so what is compared is the keys that the indices lead to.
pub fn indices<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let (keys, k) = (trial.sort_keys::<T>()?, trial.number("k")?);
    let (time, (_, indices)) = trial.time(Clock::Device, || keys.top_k_with_indices(k))?;
    exact(time, digest(&*keys.gather(&indices)?)?)
}

pub fn kth<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let (keys, k) = (trial.sort_keys::<T>()?, trial.number("k")?.min(trial.n));
    let (time, key) = trial.time(Clock::Blocking, || keys.kth_largest(k - 1))?;
    exact(time, trial.digest_values(&[key])?)
}
