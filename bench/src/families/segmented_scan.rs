//! A scan of each segment.

use super::trial::Segments;
use super::*;

pub fn inclusive<O: Operation<T>, T: Numeric>(trial: Trial) -> Result<Measurement> {
    let (trial, segments) = trial.in_segments()?;
    let (items, mut output) = (trial.operands::<O, T>(0)?, trial.output(trial.n)?);
    let scan = || match &segments {
        Segments::Checked(segments) => segments.inclusive_scan_into(&items, O::OP, &mut output),
        Segments::Unchecked(offsets) => items.inclusive_scan_segments_into(offsets, O::OP, &mut output),
    };
    exact(trial.time(segments.clock(), scan)?.0, digest(&output)?)
}

pub fn exclusive<O: Operation<T>, T: Numeric>(trial: Trial) -> Result<Measurement> {
    let (trial, segments) = trial.in_segments()?;
    let (items, mut output) = (trial.operands::<O, T>(0)?, trial.output(trial.n)?);
    let scan = || match &segments {
        Segments::Checked(segments) => segments.exclusive_scan_into(&items, O::INITIAL, O::OP, &mut output),
        Segments::Unchecked(offsets) => items.exclusive_scan_segments_into(offsets, O::INITIAL, O::OP, &mut output),
    };
    exact(trial.time(segments.clock(), scan)?.0, digest(&output)?)
}
