//! The host half of `kernels::matrix`.

use std::ptr;

use devvec_gpu::divisor::Divisor;
use devvec_gpu::kernel::Slice;
use devvec_gpu::kernels::matrix::fill::{self, FillWith};
use devvec_gpu::kernels::matrix::reduce::{self, ReduceAxis};
use devvec_gpu::kernels::matrix::transpose::{self, Transpose};
use devvec_gpu::matrix::Dimensions;
use devvec_gpu::op::BinaryOp;
use devvec_gpu::simt::{LANES, Shared};
use devvec_gpu::source::{self, IndexedSource, Shape};

use crate::algorithms::reduce::plan::fold;
use crate::backend::Grid;
use crate::backend::cpu::{self, Address};
use crate::buffer::Buffer;
use crate::call::{Execute, Gpu, Outputs, Produce};
use crate::error::Outcome;
use crate::{Device, Element};

/// About so many items are one thread's turn on the CPU.
const CPU_TURN: usize = 1 << 14;

/// On the CPU, a square of this side is transposed at a time, since its lines stay in the first cache.
const CPU_SQUARE: usize = 32;

/// On the CPU, the items in a piece of a row and of a column, and the columns that one thread goes down together.
const CPU_ROW_PIECE: usize = 1 << 12;
const CPU_COLUMN_PIECE: usize = 64;
const CPU_COLUMNS: usize = 1 << 10;

pub fn knob(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

impl<T: Element, F: Fn(usize, usize) -> T + Sync, const W: usize, const R: usize> Execute for FillWith<'_, T, F, W, R> {
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<()> {
        let across = self.output.columns().div_ceil(Self::PATCH.width);
        let blocks = (self.output.rows().div_ceil(Self::PATCH.rows) * across).div_ceil(fill::THREADS as usize);
        if blocks == 0 {
            return Ok(());
        }
        // SAFETY: there is a thread for each patch.
        unsafe {
            gpu.launch(
                0,
                Grid { blocks, threads: fill::THREADS, shared: 0 },
                fill::Plan { across: Divisor::new(across) },
            )
        }
    }

    unsafe fn on_cpu(&self, _: &Device) -> Outcome<()> {
        let (Self { output, function, .. }, columns) = (self, self.output.columns());
        cpu::each_chunk(output.rows() * columns, &|_, mut chunk| {
            while !chunk.is_empty() {
                let (row, left) = (chunk.start / columns, chunk.start % columns);
                let right = columns.min(left + chunk.len());
                // SAFETY: each item of the matrix is in one chunk.
                (left..right).for_each(|column| unsafe { output.address(row, column).write(function(row, column)) });
                chunk.start += right - left;
            }
        })
    }
}

impl<T: Element> Execute for Transpose<'_, T> {
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<()> {
        let (rows, columns, len_log) = (self.input.rows(), self.input.columns(), transpose::tile_len::<T>().ilog2());
        if rows == 0 || columns == 0 {
            return Ok(());
        }
        let covering = |len: usize| len.next_power_of_two().ilog2();
        let width_log = (knob("TW", (len_log / 2) as usize) as u32)
            .max(len_log.saturating_sub(covering(rows)))
            .min(covering(columns));
        let (width, height) = (1 << width_log, 1 << (len_log - width_log));
        let stride = width + if width > 1 { (LANES / height).max(1) } else { 0 };
        let down = rows.div_ceil(height as usize);
        let (blocks, shared) = (down * columns.div_ceil(width as usize), Shared::<T>::bytes(height * stride));
        let plan = transpose::Plan { down: Divisor::new(down), width_log, stride };
        // SAFETY: there is a block for each tile, with shared memory for it.
        unsafe { gpu.launch(0, Grid { blocks, threads: transpose::THREADS, shared }, plan) }
    }

    unsafe fn on_cpu(&self, _: &Device) -> Outcome<()> {
        let (Self { input, output }, rows, columns) = (self, self.input.rows(), self.input.columns());
        let down = rows.div_ceil(CPU_SQUARE);
        cpu::each_chunk_of(down * columns.div_ceil(CPU_SQUARE), CPU_TURN / CPU_SQUARE.pow(2), &|_, squares| {
            for (top, left) in squares.map(|square| (square % down * CPU_SQUARE, square / down * CPU_SQUARE)) {
                for column in left..columns.min(left + CPU_SQUARE) {
                    // SAFETY: each item of the matrix is in one square.
                    let copy = |row| unsafe { output.address(column, row).write(input.address(row, column).read()) };
                    (top..rows.min(top + CPU_SQUARE)).for_each(copy);
                }
            }
        })
    }
}

/// One round of a reduction of rows or columns, which cuts each into pieces.
#[derive(Clone, Copy)]
struct Round<T> {
    dimensions: Dimensions,
    /// The partial results of the round before, unless this is the first.
    from: Option<*const T>,
    piece_len: usize,
    /// In each row or column.
    pieces: usize,
    to: *mut T,
}

/// Runs rounds until each row, or each column, has one result. `piece_len` gives the longest piece for a matrix.
fn in_rounds<T: Element, const ROWS: bool>(
    mut dimensions: Dimensions,
    outputs: &mut Outputs<(T,)>,
    piece_len: impl Fn(Dimensions, bool) -> usize,
    mut run: impl FnMut(Round<T>) -> Outcome<()>,
) -> Outcome<()> {
    let lines = if ROWS { dimensions.rows } else { dimensions.columns };
    let (output, mut partials) = (outputs.reserve(lines)?.only(), None::<Buffer>);
    if lines == 0 {
        return Ok(());
    }
    loop {
        let (from, len) = (
            partials.as_ref().map(|from| from.start::<T>().cast_const()),
            if ROWS { dimensions.columns } else { dimensions.rows },
        );
        let piece_len = piece_len(dimensions, from.is_none());
        let pieces = len.div_ceil(piece_len).max(1);
        if pieces == 1 {
            return run(Round { dimensions, from, piece_len, pieces, to: output });
        }
        let next = Buffer::new::<T>(outputs.device(), lines * pieces)?;
        run(Round { dimensions, from, piece_len, pieces, to: next.start() })?;
        dimensions = if ROWS { Dimensions::packed(lines, pieces) } else { Dimensions::packed(pieces, lines) };
        partials = Some(next);
    }
}

/// The longest of the fewest equal pieces of at most `most` that `len` can be cut into, as a multiple of `unit`.
fn evened(len: usize, most: usize, unit: usize) -> usize {
    len.div_ceil(len.div_ceil(most).max(1)).max(1).next_multiple_of(unit)
}

impl<S: IndexedSource<Item = T>, T: Element, O: BinaryOp<T>, const ROWS: bool> Produce for ReduceAxis<S, T, O, ROWS> {
    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<(T,)>) -> Outcome<()> {
        let shape = |is_first| if is_first { reduce::shape::<S>() } else { reduce::shape::<Slice<T>>() };
        let (lanes, multiprocessors) = (LANES as usize, gpu.multiprocessors());
        let piece_len = |Dimensions { rows, columns, .. }, is_first| {
            let width = shape(is_first).width;
            match ROWS {
                true => evened(columns, knob("RS", 8) * lanes * width, lanes * width),
                // Long pieces leave few partial results, but there must be enough to fill the GPU a few times over.
                false => evened(
                    rows,
                    (rows * columns.div_ceil(width) / (multiprocessors * knob("CT", 4096))).clamp(knob("CM", 32), 256),
                    1,
                ),
            }
        };
        in_rounds::<T, ROWS>(
            self.dimensions(),
            outputs,
            piece_len,
            |Round { dimensions, from, piece_len, pieces, to }| {
                let (Shape { width, rows: at_once }, Dimensions { rows, columns, pitch }) =
                    (shape(from.is_none()), dimensions);
                let shift = if from.is_none() { source::lead(&self.source).wrapping_neg() % width } else { 0 };
                let chunks =
                    (columns.min(piece_len) + if pitch % width == 0 { shift } else { width - 1 }).div_ceil(width);
                // Fewer lanes need fewer shuffles, but two are needed to read a whole sector.
                let lanes_log = (chunks / knob("RD", 4)).max(chunks.clamp(1, knob("RM", 2))).min(lanes).ilog2();
                let (across, tasks, threads) = match ROWS {
                    true => (pieces, rows * pieces, ((rows * pieces) << lanes_log).div_ceil(at_once * lanes) * lanes),
                    false => {
                        (columns.div_ceil(width), columns.div_ceil(width) * pieces, columns.div_ceil(width) * pieces)
                    }
                };
                let plan = reduce::Plan {
                    dimensions,
                    from: from.unwrap_or(ptr::null()),
                    to,
                    piece_len,
                    tasks,
                    across: Divisor::new(across),
                    lanes_log,
                    steps: chunks.div_ceil(1 << lanes_log) as u32,
                    shift: shift as u32,
                    is_last: pieces == 1,
                };
                let grid =
                    Grid { blocks: threads.div_ceil(reduce::THREADS as usize), threads: reduce::THREADS, shared: 0 };
                // SAFETY: the grid covers the pieces, the steps cover each, and there is room for their results.
                unsafe { gpu.launch(usize::from(from.is_some()), grid, plan) }
            },
        )
    }

    unsafe fn produce_on_cpu(&self, _: &Device, outputs: &mut Outputs<(T,)>) -> Outcome<()> {
        let piece_len = |_, _| if ROWS { CPU_ROW_PIECE } else { CPU_COLUMN_PIECE };
        // SAFETY: a round's matrix is inside the source, or is the partial results of the round before.
        in_rounds::<T, ROWS>(self.dimensions(), outputs, piece_len, |round| unsafe {
            match round.from {
                None => round_on_cpu(self, &self.source, round),
                Some(from) => round_on_cpu(
                    self,
                    &Slice::from_raw_parts(from, round.dimensions.rows * round.dimensions.columns),
                    round,
                ),
            }
        })
    }
}

/// # Safety
/// The source has passed its check and holds the round's matrix, and there is room for the results.
unsafe fn round_on_cpu<S: IndexedSource<Item = T>, T: Element, O: BinaryOp<T>, const ROWS: bool>(
    program: &ReduceAxis<S, T, O, ROWS>,
    source: &impl IndexedSource<Item = T>,
    Round { dimensions: Dimensions { rows, columns, pitch }, piece_len, pieces, to, .. }: Round<T>,
) -> Outcome<()> {
    let (op, to, is_last) = (&program.op, Address(to), pieces == 1);
    // SAFETY: the pieces are inside the matrix, and each result has one task, which sets it before it reads it.
    unsafe {
        if const { ROWS } {
            return cpu::each_chunk_of(rows * pieces, CPU_TURN / columns.clamp(1, piece_len), &|_, tasks| {
                for task in tasks {
                    let (row, piece) = if is_last { (task, 0) } else { (task / pieces, task % pieces) };
                    let range = row * pitch + piece * piece_len..row * pitch + columns.min((piece + 1) * piece_len);
                    to.at(task).write(program.result(fold(source, range, op), is_last));
                }
            });
        }
        let across = columns.div_ceil(CPU_COLUMNS);
        cpu::each_chunk_of(pieces * across, CPU_TURN.div_ceil(piece_len * columns.min(CPU_COLUMNS)), &|_, tasks| {
            for (piece, left) in tasks.map(|task| (task / across, task % across * CPU_COLUMNS)) {
                let (top, own) = (piece * piece_len, left..columns.min(left + CPU_COLUMNS));
                let (total, item) =
                    (|column| to.at(piece * columns + column), |row, column| source.indexed_at(row * pitch + column));
                for column in own.clone() {
                    total(column).write(program.result((rows > 0).then(|| item(top, column)), is_last));
                }
                for row in top + 1..rows.min(top + piece_len) {
                    own.clone().for_each(|column| *total(column) = op.apply(*total(column), item(row, column)));
                }
            }
        })
    }
}
