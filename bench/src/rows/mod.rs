//! The rows, one module for each family of algorithms.

use crate::Result;
use crate::bench::Bench;
use crate::row::{Measurement, Row};

mod matrix;
mod memory;
mod merge;
mod pipeline;
mod programs;
mod reduce;
mod scan;
mod search;
mod sort;
mod stream;
mod transfer;

pub use reduce::{FIRST_SUM, first_sum};

/// Starts the name of every row that the chart draws.
pub const SWEEP_PREFIX: &str = "sweep/";

/// Bytes in the inputs that measure memory speed.
pub const GIB: usize = 1 << 30;

/// A power of two and a size that is not, since a library's speed can differ between them.
pub const LARGE: [usize; 2] = [1 << 28, 15 << 24];

/// The rows that have a target.
pub fn targets(bench: &Bench) -> Vec<Row<'_>> {
    let families = [
        reduce::rows,
        memory::rows,
        pipeline::rows,
        programs::rows,
        matrix::rows,
        scan::rows,
        search::rows,
        sort::rows,
        merge::rows,
        transfer::rows,
        stream::rows,
    ];
    families.iter().flat_map(|rows| rows(bench)).collect()
}

/// The rows that feed the chart.
pub fn sweep(bench: &Bench) -> Vec<Row<'_>> {
    vec![
        memory::sweep(bench),
        reduce::sweep(bench),
        scan::sweep_scan(bench),
        scan::sweep_select(bench),
        sort::sweep(bench),
    ]
}

/// A panel of the chart: `ours` against the peer's `cases`, at every other power of two from 2^10 to 2^30.
pub fn sweep_row<'a>(title: &str, cases: [&'a str; 2], ours: impl Fn(usize) -> Result<Measurement> + 'a) -> Row<'a> {
    let sizes: Vec<usize> = (10..=30).step_by(2).map(|exponent| 1 << exponent).collect();
    cases.into_iter().fold(Row::new(format!("{SWEEP_PREFIX}{title}"), &sizes, ours), Row::against)
}
