//! Stencils, transposition, and sums of rows and of columns.

use devvec::prelude::*;

use super::GIB;
use crate::Result;
use crate::bench::{Bench, exact, verified};
use crate::examples::heat;
use crate::kernels::programs;
use crate::row::{Measurement, Row};
use crate::timing::Clock;

/// The widths for transposition and sums: powers of two, round numbers, and some that leave every other row unaligned.
const WIDTHS: [usize; 12] = [8, 10, 32, 33, 100, 256, 1000, 1001, 4096, 16_384, 100_003, 1_000_000];

fn stencil(bench: &Bench, n: usize, columns: usize, is_fixed: bool) -> Result<Measurement> {
    let (plate, mut next, rows) = (bench.uniform(0, n)?, bench.filled(n, 0.0)?, n / columns);
    let step = if is_fixed { heat::fixed_step } else { heat::insulated_step };
    let (time, ()) =
        bench.time(Clock::Device, || step(plate.as_matrix(rows, columns)?, next.as_matrix_mut(rows, columns)?))?;
    verified(time, programs::is_step(&plate, &next, columns, is_fixed)?)
}

fn transpose(bench: &Bench, n: usize, columns: usize) -> Result<Measurement> {
    let (items, mut output, rows) = (bench.uniform(0, n)?, bench.filled(n, 0)?, n / columns);
    let matrix = items.as_matrix(rows, columns)?;
    let (time, ()) = bench.time(Clock::Device, || matrix.transpose_into(output.as_matrix_mut(columns, rows)?))?;
    verified(time, programs::is_transpose(&items, &output, rows, columns)?)
}

fn sums(bench: &Bench, n: usize, columns: usize, of_rows: bool) -> Result<Measurement> {
    let items = bench.uniform::<u32>(0, n)?;
    let matrix = items.as_matrix(n / columns, columns)?;
    let reduce = || if of_rows { matrix.reduce_rows(0, op::Sum) } else { matrix.reduce_columns(0, op::Sum) };
    let (time, sums) = bench.time(Clock::Device, reduce)?;
    exact(time, sums.sum()?.into())
}

pub fn rows(bench: &Bench) -> Vec<Row<'_>> {
    let row = |name: &str, columns: usize, ours: fn(&Bench, usize, usize) -> Result<Measurement>| {
        Row::new(format!("{name}-{columns}"), &[GIB / 4 / columns * columns], move |n| ours(bench, n, columns))
    };
    let mut rows = Vec::new();
    for columns in [16_384, 7071] {
        rows.push(row("stencil-clamped", columns, |bench, n, columns| stencil(bench, n, columns, false)));
        rows.push(row("stencil-indexed", columns, |bench, n, columns| stencil(bench, n, columns, true)));
    }
    rows.extend(WIDTHS.map(|columns| row("transpose", columns, transpose)));
    let moves = rows.into_iter().map(|row| row.target(0.85).against("cuda/copy-u32"));
    let of_rows = WIDTHS.map(|columns| row("row-sums", columns, |bench, n, columns| sums(bench, n, columns, true)));
    let of_columns =
        WIDTHS.map(|columns| row("column-sums", columns, |bench, n, columns| sums(bench, n, columns, false)));
    moves.chain(of_rows.into_iter().chain(of_columns).map(|row| row.target(0.8).against("cub/sum-u32"))).collect()
}
