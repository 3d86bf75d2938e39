//! Matrices.

use devvec::op;
use rayon::prelude::*;

use super::inputs::*;
use super::trial::{By::*, *};
use super::{BOTH, RAYON, Work};
use crate::{Result, kernels};

pub const WORKS: &[Work] = &[
    ("matrix/transpose/u32", RAYON, transpose::<u32>),
    ("matrix/transpose/b3", RAYON, transpose::<B3>),
    ("matrix/copy/u32", BOTH, copy),
    ("matrix/row-sums/f32 columns=8", BOTH, row_sums::<8>),
    ("matrix/row-sums/f32 columns=1000", BOTH, row_sums::<1000>),
    ("matrix/column-sums/f32 columns=8", BOTH, column_sums::<8>),
    ("matrix/column-sums/f32 columns=1000", BOTH, column_sums::<1000>),
    ("matrix/stencil/f32", RAYON, stencil),
];

const COLUMNS: usize = 1000;

fn transpose<T: Plain>(n: usize, by: By) -> Result<Trial> {
    let (items, rows) = (uniform::<T>(0, n), n / COLUMNS);
    let fetch = |(column, line): (usize, &mut [T])| {
        line.iter_mut().enumerate().for_each(|(row, to)| *to = items[row * COLUMNS + column])
    };
    match (by, upload(&items)?) {
        (Devvec, x) => {
            written(blank(n)?, |to| x.as_matrix(rows, COLUMNS)?.transpose_into(to.as_matrix_mut(COLUMNS, rows)?))
        }
        _ => written_on_host(n, |output| output.par_chunks_mut(rows).enumerate().for_each(fetch)),
    }
}

/// Copies the left half of a matrix.
fn copy(n: usize, by: By) -> Result<Trial> {
    let (items, rows) = (uniform::<u32>(0, 2 * n), n / COLUMNS);
    let copy = |(to, from): (&mut [u32], &[u32])| to.copy_from_slice(&from[..COLUMNS]);
    match (by, upload(&items)?) {
        (Devvec, x) => written(blank(n)?, |to| {
            to.as_matrix_mut(rows, COLUMNS)?.copy_from(x.as_matrix(rows, 2 * COLUMNS)?.slice(.., ..COLUMNS)?)
        }),
        (Std, _) => written_on_host(n, |to| to.chunks_mut(COLUMNS).zip(items.chunks(2 * COLUMNS)).for_each(copy)),
        (Rayon, _) => {
            written_on_host(n, |to| to.par_chunks_mut(COLUMNS).zip(items.par_chunks(2 * COLUMNS)).for_each(copy))
        }
    }
}

/// The width is hidden from the compiler on both sides.
fn row_sums<const WIDTH: usize>(n: usize, by: By) -> Result<Trial> {
    let (items, width, sum) = (steps(0, n), std::hint::black_box(WIDTH), |row: &[f32]| row.iter().sum::<f32>());
    match (by, upload(&items)?) {
        (Devvec, x) => made(|| x.as_matrix(n / width, width)?.reduce_rows(0.0, op::Sum)),
        (Std, _) => made(|| Ok(items.chunks(width).map(sum).collect::<Vec<_>>())),
        (Rayon, _) => made(|| Ok(items.par_chunks(width).map(sum).collect::<Vec<_>>())),
    }
}

fn column_sums<const WIDTH: usize>(n: usize, by: By) -> Result<Trial> {
    let (items, width) = (steps(0, n), std::hint::black_box(WIDTH));
    let zeros = || vec![0.0; width];
    let add = |mut sums: Vec<f32>, row: &[f32]| {
        sums.iter_mut().zip(row).for_each(|(sum, item)| *sum += item);
        sums
    };
    match (by, upload(&items)?) {
        (Devvec, x) => made(|| x.as_matrix(n / width, width)?.reduce_columns(0.0, op::Sum)),
        (Std, _) => made(|| Ok(items.chunks(width).fold(zeros(), add))),
        (Rayon, _) => made(|| Ok(items.par_chunks(width).fold(zeros, add).reduce(zeros, |a, b| add(a, &b)))),
    }
}

fn stencil(n: usize, by: By) -> Result<Trial> {
    let (items, rows) = (steps(0, n), n / COLUMNS);
    let blur = |(row, output): (usize, &mut [f32])| {
        let line = |row: usize| &items[row.min(rows - 1) * COLUMNS..][..COLUMNS];
        let (above, own, below) = (line(row.saturating_sub(1)), line(row), line(row + 1));
        for (column, to) in output.iter_mut().enumerate() {
            let (left, right) = (own[column.saturating_sub(1)], own[(column + 1).min(COLUMNS - 1)]);
            *to = own[column] + above[column] + below[column] + left + right;
        }
    };
    match (by, upload(&items)?) {
        (Devvec, x) => {
            written(blank(n)?, |to| kernels::cpu::blur(x.as_matrix(rows, COLUMNS)?, to.as_matrix_mut(rows, COLUMNS)?))
        }
        _ => written_on_host(n, |output| output.par_chunks_mut(COLUMNS).enumerate().for_each(blur)),
    }
}
