//! The rows that must be well ahead of the peer, on 2^28 items.

use devvec::prelude::*;

use super::{GIB, calls};
use crate::bench::{Bench, checksummed, exact, verified};
use crate::families::{self, Numeric, Operation, Trial};
use crate::kernels::scan;
use crate::row::{Measurement, Row};
use crate::timing::Clock;
use crate::{Result, kernels};

const ITEMS: usize = 1 << 28;

/// The least ratio of a copy's time to a scan's.
const SCAN_OVER_COPY: f64 = 0.93;

/// A copy has nothing to compare the result with, so its last item is compared with a reduction.
fn scan_against_copy<'a, O: Operation<T>, T: Numeric>(bench: &'a Bench, operator: &str) -> Row<'a> {
    let ours = move |n| {
        let trial = Trial { bench, n, shape: "" };
        let (items, mut output) = (trial.operands::<O, T>(0)?, trial.output(n)?);
        let (time, ()) = bench.time(Clock::Device, || items.inclusive_scan_into(O::OP, &mut output))?;
        verified(time, output.get(n - 1)? == items.reduce(O::INITIAL, O::OP)?)
    };
    let row = Row::new(format!("target/scan-{operator}-{}", std::any::type_name::<T>()), &[GIB / size_of::<T>()], ours);
    row.target(SCAN_OVER_COPY).against(format!("cuda/copy-u{}", 8 * size_of::<T>()))
}

fn arithmetic_scans<T: Numeric>(bench: &Bench) -> Vec<Row<'_>> {
    vec![
        scan_against_copy::<op::Sum, T>(bench, "sum"),
        scan_against_copy::<op::Product, T>(bench, "product"),
        scan_against_copy::<op::Min, T>(bench, "min"),
        scan_against_copy::<op::Max, T>(bench, "max"),
    ]
}

fn bitwise_scans<T: Numeric + devvec::Integer>(bench: &Bench) -> Vec<Row<'_>> {
    vec![
        scan_against_copy::<op::BitAnd, T>(bench, "bit-and"),
        scan_against_copy::<op::BitOr, T>(bench, "bit-or"),
        scan_against_copy::<op::BitXor, T>(bench, "bit-xor"),
    ]
}

fn affine_scan(bench: &Bench, n: usize) -> Result<Measurement> {
    let maps = scan::affine_maps(&bench.device, n)?;
    let mut output = maps.try_clone()?;
    checksummed(bench.time(Clock::Device, || scan::compose(&maps, &mut output))?.0, &*scan::packed(&output)?)
}

fn reduce_by_key(bench: &Bench, n: usize) -> Result<Measurement> {
    let (keys, values) = (scan::run_keys(&bench.device, n)?, bench.uniform::<u32>(0, n)?);
    let (mut firsts, mut sums) = (bench.filled(n, 0)?, bench.filled(n, 0)?);
    let (time, runs) =
        bench.time(Clock::Device, || keys.reduce_by_key_into(&values, op::Sum, &mut firsts, &mut sums))?;
    exact(time, kernels::checksum_pairs(&firsts.slice(..runs)?, &sums.slice(..runs)?)?)
}

pub fn rows(bench: &Bench) -> Vec<Row<'_>> {
    // The H200 has more bandwidth, of which CUB leaves more unused. Every other card has the H100's targets.
    let by_card = |on_h200, on_h100| if bench.device.name().contains("H200") { on_h200 } else { on_h100 };
    let against_cub = |name: &str, target, ours: fn(&Bench, usize) -> Result<Measurement>| {
        let row = Row::new(format!("target/{name}"), &[ITEMS], move |n| ours(bench, n));
        row.target(target).against(format!("cub/{name}"))
    };
    let sort = |name: &str, case, target| {
        families::row(bench, format!("target/{name}"), case, "keys=uniform", &[ITEMS]).map(|row| row.target(target))
    };

    let scans = [
        arithmetic_scans::<u32>,
        bitwise_scans::<u32>,
        arithmetic_scans::<f32>,
        arithmetic_scans::<i64>,
        bitwise_scans::<i64>,
        arithmetic_scans::<f64>,
    ];
    let mut rows: Vec<Row> = scans.iter().flat_map(|rows| rows(bench)).collect();
    rows.extend([
        against_cub("scan-u32", by_card(1.27, 1.1), |bench, n| calls::scan(bench, Clock::Device, n)),
        against_cub("scan-affine", 1.15, affine_scan),
        against_cub("select-half", by_card(1.3, 1.15), |bench, n| calls::select_half(bench, Clock::Device, n)),
        against_cub("reduce-by-key", by_card(1.2, 1.1), reduce_by_key),
    ]);
    rows.extend(sort("sort-u64", "radix-sort/keys/u64", by_card(2.0, 1.6)));
    rows.extend(sort("sort-u64-pairs", "radix-sort/pairs/u64/u64", by_card(1.6, 1.4)));
    rows
}
