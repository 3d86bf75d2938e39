//! A sort of each segment.

use super::trial::Segments;
use super::*;

pub fn keys<T: Numeric>(trial: Trial) -> Result<Measurement> {
    let (trial, segments) = trial.in_segments()?;
    let mut keys = trial.random::<T>(trial.n, 0)?;
    let (time, ()) = trial.time_in_place(segments.clock(), &mut keys, |keys| match &segments {
        Segments::Checked(segments) => segments.sort(keys),
        Segments::Unchecked(offsets) => keys.sort_segments(offsets),
    })?;
    exact(time, digest(&keys)?)
}

pub fn pairs<K: Numeric, V: Sample>(trial: Trial) -> Result<Measurement> {
    let (trial, segments) = trial.in_segments()?;
    let (mut keys, mut values) = (trial.random::<K>(trial.n, 0)?, trial.random::<V>(trial.n, 1)?);
    let (time, ()) =
        trial.time_pairs_in_place(segments.clock(), &mut keys, &mut values, |keys, values| match &segments {
            Segments::Checked(segments) => segments.sort_with_values(keys, values),
            Segments::Unchecked(offsets) => keys.sort_segments_with_values(values, offsets),
        })?;
    exact(time, digest_pairs(&keys, &values, trial.n)?)
}
