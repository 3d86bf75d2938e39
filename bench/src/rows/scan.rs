//! Scan, compaction, and the algorithms by key and by segment.

use devvec::Number;
use devvec::prelude::*;

use super::{LARGE, sweep_row};
use crate::bench::{Bench, approximate, checksummed, exact};
use crate::data::{self, Item, threshold};
use crate::kernels::scan;
use crate::row::{Measurement, Row};
use crate::timing::Clock;
use crate::{Result, kernels};

fn scanned<T: Item + Number + Default>(bench: &Bench, clock: Clock, n: usize) -> Result<(f64, DeviceVec<T>)> {
    let (items, mut output) = (bench.uniform(0, n)?, bench.filled(n, T::default())?);
    Ok((bench.time(clock, || items.inclusive_scan_into(op::Sum, &mut output))?.0, output))
}

fn integer_scan<T: Item + Number + Default>(bench: &Bench, clock: Clock, n: usize) -> Result<Measurement> {
    scanned::<T>(bench, clock, n).and_then(|(time, sums)| checksummed(time, &sums))
}

fn float_scan(bench: &Bench, n: usize) -> Result<Measurement> {
    scanned::<f32>(bench, Clock::Device, n).and_then(|(time, sums)| approximate(time, sums.sum_as::<f64>()?))
}

fn affine_scan(bench: &Bench, n: usize) -> Result<Measurement> {
    let maps = scan::affine_maps(&bench.device, n)?;
    let mut output = maps.try_clone()?;
    checksummed(bench.time(Clock::Device, || scan::compose(&maps, &mut output))?.0, &*scan::packed(&output)?)
}

fn select(bench: &Bench, clock: Clock, n: usize, percent: u64) -> Result<Measurement> {
    let (items, mut output) = (bench.uniform(0, n)?, bench.filled(n, 0)?);
    let (time, kept) = bench.time(clock, || items.filter_range_into(..threshold(percent), &mut output))?;
    checksummed(time, &*output.slice(..kept)?)
}

fn partition(bench: &Bench, n: usize) -> Result<Measurement> {
    let (items, mut inside, mut outside) = (bench.uniform(0, n)?, bench.filled(n, 0)?, bench.filled(n, 0)?);
    let (time, kept) =
        bench.time(Clock::Device, || items.partition_range_into(..threshold(50), &mut inside, &mut outside))?;
    exact(
        time,
        kernels::checksum(&*inside.slice(..kept)?, 0)?
            .wrapping_add(kernels::checksum(&*outside.slice(..n - kept)?, kept)?),
    )
}

fn dedup(bench: &Bench, n: usize) -> Result<Measurement> {
    let (keys, mut output) = (scan::run_keys(&bench.device, n)?, bench.filled(n, 0)?);
    let (time, runs) = bench.time(Clock::Device, || keys.dedup_into(&mut output))?;
    checksummed(time, &*output.slice(..runs)?)
}

fn reduce_by_key(bench: &Bench, n: usize) -> Result<Measurement> {
    let (keys, values) = (scan::run_keys(&bench.device, n)?, bench.uniform::<u32>(0, n)?);
    let (mut firsts, mut sums) = (bench.filled(n, 0)?, bench.filled(n, 0)?);
    let (time, runs) =
        bench.time(Clock::Device, || keys.reduce_by_key_into(&values, op::Sum, &mut firsts, &mut sums))?;
    exact(time, kernels::checksum_pairs(&firsts.slice(..runs)?, &sums.slice(..runs)?)?)
}

fn segmented(bench: &Bench, n: usize, offsets: &DeviceSlice<u32>) -> Result<Measurement> {
    let (items, mut sums) = (bench.uniform::<u32>(0, n)?, bench.filled(offsets.len() - 1, 0)?);
    checksummed(bench.time(Clock::Device, || items.reduce_segments_into(offsets, 0, op::Sum, &mut sums))?.0, &sums)
}

fn power_law(bench: &Bench, n: usize) -> Result<Measurement> {
    let offsets: Vec<u32> = data::power_law_offsets(n).map(|offset| offset as u32).collect();
    segmented(bench, n, &DeviceVec::from_slice(&bench.device, &offsets)?)
}

/// A row at the two large sizes, against the peer's case of the same name.
pub fn large<'a>(case: &str, target: f64, ours: impl Fn(usize) -> Result<Measurement> + 'a) -> Row<'a> {
    Row::new(case.split_once('/').map_or(case, |(_, name)| name), &LARGE, ours).target(target).against(case)
}

pub fn rows(bench: &Bench) -> Vec<Row<'_>> {
    let even = move |n, is_long| segmented(bench, n, &scan::even_offsets(&bench.device, n, is_long)?);
    vec![
        large("cub/scan-u32", 1.1, |n| integer_scan::<u32>(bench, Clock::Device, n)),
        large("cub/scan-u64", 1.1, |n| integer_scan::<u64>(bench, Clock::Device, n)),
        large("cub/scan-f32", 1.0, |n| float_scan(bench, n)),
        large("cub/scan-affine", 1.15, |n| affine_scan(bench, n)),
        large("cub/select-1", 1.1, |n| select(bench, Clock::Device, n, 1)),
        large("cub/select-50", 1.1, |n| select(bench, Clock::Device, n, 50)),
        large("cub/select-99", 1.1, |n| select(bench, Clock::Device, n, 99)),
        large("cub/partition", 1.1, |n| partition(bench, n)),
        large("cub/dedup", 1.1, |n| dedup(bench, n)),
        large("cub/reduce-by-key", 1.1, |n| reduce_by_key(bench, n)),
        large("cub/segmented-short", 5.0, move |n| even(n, false)),
        large("cub/segmented-power-law", 3.0, |n| power_law(bench, n)),
        large("cub/segmented-long", 0.95, move |n| even(n, true)),
        Row::new("scan-whole-call", &[1 << 20], |n| integer_scan::<u32>(bench, Clock::Wall, n))
            .target(1.5)
            .against("thrust/scan-wall"),
        Row::new("select-whole-call", &[1 << 20], |n| select(bench, Clock::Blocking, n, 50))
            .target(1.5)
            .against("thrust/select-wall"),
    ]
}

pub fn sweep_scan(bench: &Bench) -> Row<'_> {
    sweep_row("inclusive scan", ["thrust/scan-wall", "cub/scan-wall"], |n| integer_scan::<u32>(bench, Clock::Wall, n))
}

pub fn sweep_select(bench: &Bench) -> Row<'_> {
    sweep_row("select", ["thrust/select-wall", "cub/select-wall"], |n| select(bench, Clock::Blocking, n, 50))
}
