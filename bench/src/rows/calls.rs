//! Whole calls on the wall clock, which the sweep measures at every size.

use devvec::prelude::*;

use super::SWEEP_PREFIX;
use crate::Result;
use crate::bench::{Bench, checksummed, exact};
use crate::catalog::LEVEL;
use crate::data::threshold;
use crate::row::{Measurement, Row};
use crate::timing::Clock;

type Call = fn(&Bench, usize) -> Result<Measurement>;

/// The title of each call's panel in the chart, and the name of its cases in the peer.
const CALLS: [(&str, &str, Call); 5] = [
    ("fill", "fill", fill),
    ("sum", "sum", sum),
    ("inclusive scan", "scan", |bench, n| scan(bench, Clock::Wall, n)),
    ("select", "select", |bench, n| select_half(bench, Clock::Blocking, n)),
    ("sort", "sort", sort),
];

fn fill(bench: &Bench, n: usize) -> Result<Measurement> {
    let mut items = bench.filled(n, 0u32)?;
    checksummed(bench.time(Clock::Wall, || items.fill(7))?.0, &items)
}

fn sum(bench: &Bench, n: usize) -> Result<Measurement> {
    let items = bench.uniform::<u32>(0, n)?;
    let (time, sum) = bench.time(Clock::Blocking, || items.sum())?;
    exact(time, sum.into())
}

pub fn scan(bench: &Bench, clock: Clock, n: usize) -> Result<Measurement> {
    let (items, mut output) = (bench.uniform::<u32>(0, n)?, bench.filled(n, 0)?);
    checksummed(bench.time(clock, || items.inclusive_scan_into(op::Sum, &mut output))?.0, &output)
}

pub fn select_half(bench: &Bench, clock: Clock, n: usize) -> Result<Measurement> {
    let (items, mut output) = (bench.uniform(0, n)?, bench.filled(n, 0)?);
    let (time, kept) = bench.time(clock, || items.filter_range_into(..threshold(50), &mut output))?;
    checksummed(time, &*output.slice(..kept)?)
}

fn sort(bench: &Bench, n: usize) -> Result<Measurement> {
    let (input, mut keys) = (bench.uniform::<u32>(0, n)?, bench.filled(n, 0)?);
    let restore = |keys: &mut DeviceVec<u32>| Ok(keys.copy_from(&input)?);
    checksummed(bench.timer.measure_prepared(Clock::Wall, &mut keys, restore, |keys| Ok(keys.sort()?))?, &keys)
}

fn against_both<'a>(bench: &'a Bench, name: String, sizes: &[usize], case: &str, call: Call) -> Row<'a> {
    let row = Row::new(name, sizes, move |n| call(bench, n));
    row.against(format!("thrust/{case}-wall")).against(format!("cub/{case}-wall"))
}

pub fn rows(bench: &Bench) -> Vec<Row<'_>> {
    let row = |(_, case, call)| against_both(bench, format!("{case}-whole-call"), &[1 << 12, 1 << 20], case, call);
    CALLS.map(|call| row(call).target(LEVEL)).into()
}

/// The rows that feed the chart, at every other power of two from 2^10 to 2^30.
pub fn sweep(bench: &Bench) -> Vec<Row<'_>> {
    let sizes: Vec<usize> = (10..=30).step_by(2).map(|exponent| 1 << exponent).collect();
    CALLS.map(|(title, case, call)| against_both(bench, format!("{SWEEP_PREFIX}{title}"), &sizes, case, call)).into()
}
