//! Work on runs of equal keys.

use super::*;

pub fn reduce<O: Operation<V>, K: Numeric, V: Numeric>(trial: Trial) -> Result<Measurement> {
    let (keys, values) = (trial.run_keys::<K>()?, trial.operands::<O, V>(0)?);
    let (mut firsts, mut totals) = (trial.output(trial.n)?, trial.output(trial.n)?);
    let (time, runs) =
        trial.time(Clock::Blocking, || keys.reduce_by_key_into(&values, O::OP, &mut firsts, &mut totals))?;
    exact(time, digest_pairs(&firsts, &totals, runs)?)
}

pub fn inclusive<O: Operation<V>, K: Numeric, V: Numeric>(trial: Trial) -> Result<Measurement> {
    let (keys, values, mut output) = (trial.run_keys::<K>()?, trial.operands::<O, V>(0)?, trial.output(trial.n)?);
    let scan = || keys.inclusive_scan_by_key_into(&values, O::OP, &mut output);
    exact(trial.time(Clock::Device, scan)?.0, digest(&output)?)
}

pub fn exclusive<O: Operation<V>, K: Numeric, V: Numeric>(trial: Trial) -> Result<Measurement> {
    let (keys, values, mut output) = (trial.run_keys::<K>()?, trial.operands::<O, V>(0)?, trial.output(trial.n)?);
    let scan = || keys.exclusive_scan_by_key_into(&values, O::INITIAL, O::OP, &mut output);
    exact(trial.time(Clock::Device, scan)?.0, digest(&output)?)
}

pub fn run_lengths<K: Numeric>(trial: Trial) -> Result<Measurement> {
    let (keys, mut firsts, mut lengths) = (trial.run_keys::<K>()?, trial.output(trial.n)?, trial.output(trial.n)?);
    let (time, runs) = trial.time(Clock::Blocking, || keys.run_length_encode_into(&mut firsts, &mut lengths))?;
    exact(time, digest_pairs(&firsts, &lengths, runs)?)
}

pub fn run_starts<K: Numeric>(trial: Trial) -> Result<Measurement> {
    let (keys, mut output) = (trial.run_keys::<K>()?, trial.output(trial.n)?);
    exact(trial.time(Clock::Device, || keys.run_starts_into(&mut output))?.0, digest(&output)?)
}

pub fn dedup<K: Numeric, V: Sample>(trial: Trial) -> Result<Measurement> {
    let (mut keys, mut values) = (trial.run_keys::<K>()?, trial.random::<V>(trial.n, 0)?);
    let (time, runs) =
        trial.time_pairs_in_place(Clock::Wall, &mut keys, &mut values, DeviceSlice::dedup_with_values)?;
    exact(time, digest_pairs(&keys, &values, runs)?)
}
