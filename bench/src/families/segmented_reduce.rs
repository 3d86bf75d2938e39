//! A total for each segment.

use super::trial::Segments;
use super::*;

pub fn reduce<O: Operation<T>, T: Numeric>(trial: Trial) -> Result<Measurement> {
    let (trial, segments) = trial.in_segments()?;
    let (items, mut totals) = (trial.operands::<O, T>(0)?, trial.output(segments.count())?);
    let reduce = || match &segments {
        Segments::Checked(segments) => segments.reduce_into(&items, O::INITIAL, O::OP, &mut totals),
        Segments::Unchecked(offsets) => items.reduce_segments_into(offsets, O::INITIAL, O::OP, &mut totals),
    };
    exact(trial.time(segments.clock(), reduce)?.0, digest(&totals)?)
}

pub fn rows<O: Operation<T>, T: Numeric>(trial: Trial) -> Result<Measurement> {
    let (trial, columns) = trial.in_even_segments()?;
    let (items, mut totals) = (trial.operands::<O, T>(0)?, trial.output(trial.n / columns)?);
    let matrix = items.as_matrix(totals.len(), columns)?;
    exact(trial.time(Clock::Device, || matrix.reduce_rows_into(O::INITIAL, O::OP, &mut totals))?.0, digest(&totals)?)
}
