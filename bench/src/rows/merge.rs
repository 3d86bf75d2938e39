//! Merge sort, merge and set union.

use devvec::Storable;
use devvec::prelude::*;

use super::LARGE;
use crate::Result;
use crate::bench::{Bench, checksummed, exact};
use crate::kernels::merge;
use crate::row::{Measurement, Row};
use crate::timing::Clock;

/// The time of sorting a copy of `input`, and the sorted copy.
fn time_sort<T: Storable>(
    bench: &Bench,
    input: &DeviceVec<T>,
    sort: impl Fn(&mut DeviceSlice<T>) -> devvec::Result<()>,
) -> Result<(f64, DeviceVec<T>)> {
    let mut items = input.try_clone()?;
    let restore = |items: &mut DeviceVec<T>| Ok(items.copy_from(input)?);
    Ok((bench.timer.measure_prepared(Clock::Device, &mut items, restore, |items| Ok(sort(items)?))?, items))
}

fn sort_numbers(bench: &Bench, n: usize) -> Result<Measurement> {
    let (time, sorted) = time_sort(bench, &bench.uniform(0, n)?, merge::sort_numbers)?;
    checksummed(time, &sorted)
}

fn sort_records(bench: &Bench, n: usize) -> Result<Measurement> {
    let (time, sorted) = time_sort(bench, &merge::records(&bench.device, n)?, merge::sort_records)?;
    exact(time, merge::checksum_records(&sorted)?)
}

/// Two sorted inputs of `n` items in all, each below `bound`.
fn halves(bench: &Bench, n: usize, bound: u64) -> Result<[DeviceVec<u32>; 2]> {
    let mut halves = [bench.uniform(0, n / 2)?, bench.uniform(1, n - n / 2)?];
    for half in &mut halves {
        merge::reduce_modulo(half, bound)?;
        half.sort()?;
    }
    Ok(halves)
}

fn merge(bench: &Bench, n: usize) -> Result<Measurement> {
    let ([left, right], mut output) = (halves(bench, n, 1 << 32)?, bench.filled(n, 0)?);
    checksummed(bench.time(Clock::Device, || left.merge_into(&right, &mut output))?.0, &output)
}

fn union(bench: &Bench, n: usize) -> Result<Measurement> {
    let ([left, right], mut output) = (halves(bench, n, n as u64)?, bench.filled(n, 0)?);
    let (time, len) = bench.time(Clock::Device, || left.union_into(&right, &mut output))?;
    checksummed(time, &output.slice(..len)?)
}

pub fn rows(bench: &Bench) -> Vec<Row<'_>> {
    let row =
        |name: &str, ours: fn(&Bench, usize) -> Result<Measurement>| Row::new(name, &LARGE, move |n| ours(bench, n));
    vec![
        row("merge-sort-u32", sort_numbers).target(1.1).against("cub/merge-sort-u32"),
        row("merge-sort-record", sort_records).target(1.1).against("cub/merge-sort-record"),
        row("merge", merge).target(1.0).against("cub/merge"),
        row("union", union).target(1.2).against("thrust/union"),
    ]
}
