//! The host half of `kernels::matrix::reduce`.

use std::ptr;

use devvec_gpu::divisor::Divisor;
use devvec_gpu::kernel::Slice;
use devvec_gpu::kernels::matrix::reduce::{self, ReduceAxis};
use devvec_gpu::machine::{LANES, Shared};
use devvec_gpu::matrix::Dimensions;
use devvec_gpu::op::BinaryOp;
use devvec_gpu::source::{self, IndexedSource, Shape};

use super::cpu::TURN;
use super::plan::evened;
use crate::algorithms::reduce::cpu::fold;
use crate::backend::GridSize;
use crate::backend::cpu::{self, Address, loops, pairwise};
use crate::buffer::Buffer;
use crate::call::{Gpu, Outputs, Produce};
use crate::error::Outcome;
use crate::{Device, Element};

/// The most chunks that a lane takes of a piece of a row.
const ROW_STEPS: usize = 16;

/// Rows are joined until they have about so many chunks.
const JOINED_CHUNKS: usize = 512;

/// The threads for each multiprocessor that a round of columns should have.
const FILLING_THREADS: usize = 2048;

/// On the CPU, the items in a piece of a row and of a column, and the columns that one thread goes down together.
const CPU_ROW_PIECE: usize = 1 << 12;
const CPU_COLUMN_PIECE: usize = 64;
const CPU_COLUMNS: usize = 1 << 10;

/// One round of a reduction of rows or columns, which cuts each into pieces.
#[derive(Clone, Copy)]
struct Round<T> {
    dimensions: Dimensions,
    /// The items in a last, shorter row.
    tail: usize,
    /// The partial results of the round before, unless this is the first.
    from: Option<*const T>,
    piece_len: usize,
    /// In each row or column.
    pieces: usize,
    to: *mut T,
    is_last: bool,
}

/// Runs rounds until each row, or each column, has one result.
///
/// `cut` is told a matrix and whether it is the source's, and gives the longest piece. For columns it also says how many rows to
/// take for one, which needs an operator that commutes, no gaps, and at least twice so many.
fn in_rounds<T: Element, const ROWS: bool>(
    mut dimensions: Dimensions,
    outputs: &mut Outputs<(T,)>,
    cut: impl Fn(Dimensions, bool) -> (usize, usize),
    mut run: impl FnMut(Round<T>) -> Outcome<()>,
) -> Outcome<()> {
    let lines = if ROWS { dimensions.rows } else { dimensions.columns };
    let (output, mut partials) = (outputs.reserve(lines)?.only(), None::<Buffer>);
    if lines == 0 {
        return Ok(());
    }
    loop {
        let from = partials.as_ref().map(|from| from.start::<T>().cast_const());
        let ((piece_len, joined), mut tail) = (cut(dimensions, from.is_none()), 0);
        if joined > 1 {
            tail = dimensions.rows % joined * lines;
            dimensions = Dimensions::packed(dimensions.rows / joined, joined * lines);
        }
        let pieces = if ROWS { dimensions.columns } else { dimensions.rows }.div_ceil(piece_len).max(1);
        let round = Round { dimensions, tail, from, piece_len, pieces, to: output, is_last: pieces * joined == 1 };
        if round.is_last {
            return run(round);
        }
        let next = Buffer::new::<T>(outputs.device(), lines * pieces * joined)?;
        run(Round { to: next.start(), ..round })?;
        dimensions = if ROWS { Dimensions::packed(lines, pieces) } else { Dimensions::packed(pieces * joined, lines) };
        partials = Some(next);
    }
}

impl<S: IndexedSource<Item = T>, T: Element, O: BinaryOp<T>, const ROWS: bool> Produce for ReduceAxis<S, T, O, ROWS> {
    fn results(&self) -> usize {
        if ROWS { self.dimensions().rows } else { self.dimensions().columns }
    }

    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<(T,)>) -> Outcome<()> {
        let shape = |is_first| if is_first { reduce::shape::<S>() } else { reduce::shape::<Slice<T>>() };
        let (lanes, multiprocessors) = (LANES as usize, gpu.multiprocessors());
        // Staging loads one item at a time. For long rows of narrow items, wide loads are faster if the order is free.
        let (Dimensions { columns, pitch, .. }, room) = (self.dimensions(), reduce::staged_len::<S>());
        let fills_stage = columns > 0 && room > 0 && (pitch == columns || 2 * columns > room);
        let is_staged = ROWS && fills_stage && !(O::COMMUTES && size_of::<T>() < 4 && 5 * columns > room);
        let cut = |Dimensions { rows, columns, pitch }, is_first| {
            let width = shape(is_first).width;
            if is_staged && is_first {
                return (if columns <= room { columns } else { evened(columns, room, lanes) }, 1);
            } else if ROWS {
                return (evened(columns, ROW_STEPS * lanes * width, lanes * width), 1);
            }
            // Rows that are short, or leave the next one unaligned, are taken several at a time for one long one.
            let aligning = width >> columns.trailing_zeros().min(width.ilog2());
            let wanted = aligning.max((JOINED_CHUNKS * width / columns).next_power_of_two());
            let joined = if O::COMMUTES && pitch == columns && rows >= 32 * wanted { wanted } else { 1 };
            // Long pieces leave few partial results, but there must be enough to fill the GPU a few times over.
            let filling = rows * columns.div_ceil(width) / (multiprocessors * FILLING_THREADS);
            (evened(rows / joined, filling.clamp(16, 256), 1), joined)
        };
        let run = |round| {
            let Round { dimensions, tail, from, piece_len, pieces, to, is_last } = round;
            if is_staged && from.is_none() {
                // SAFETY: the pieces fit the stage, and there is room for their results.
                return unsafe { staged(gpu, round, room) };
            }
            let (Shape { width, rows: at_once }, Dimensions { rows, columns, pitch }) =
                (shape(from.is_none()), dimensions);
            let shift = if from.is_none() { source::lead(&self.source).wrapping_neg() % width } else { 0 };
            let chunks = (columns.min(piece_len) + if pitch % width == 0 { shift } else { width - 1 }).div_ceil(width);
            // Fewer lanes need fewer shuffles, but two are needed to read a whole sector.
            let lanes_log = (chunks / 4).max(chunks.clamp(1, 2)).min(lanes).ilog2();
            let (across, tasks) = if ROWS {
                (pieces, rows * pieces)
            } else {
                (columns.div_ceil(width), columns.div_ceil(width) * pieces)
            };
            let threads = if ROWS { (tasks << lanes_log).div_ceil(at_once * lanes) * lanes } else { tasks };
            let plan = reduce::Plan {
                dimensions,
                from: from.unwrap_or(ptr::null()),
                to,
                piece_len,
                tail,
                columns: 0,
                spread: 0,
                tasks,
                across: Divisor::new(across),
                lanes_log,
                steps: chunks.div_ceil(1 << lanes_log) as u32,
                shift: shift as u32,
                is_last,
            };
            let grid =
                GridSize { blocks: threads.div_ceil(reduce::THREADS as usize), threads: reduce::THREADS, shared: 0 };
            // SAFETY: the grid covers the pieces, the steps cover each, and there is room for their results.
            unsafe { gpu.launch(if from.is_none() { reduce::PIECES } else { reduce::PARTIALS }, grid, plan) }
        };
        in_rounds::<T, ROWS>(self.dimensions(), outputs, cut, run)
    }

    unsafe fn produce_on_cpu(&self, _: &Device, outputs: &mut Outputs<(T,)>) -> Outcome<()> {
        let cut = |_, _| (if ROWS { CPU_ROW_PIECE } else { CPU_COLUMN_PIECE }, 1);
        // SAFETY: a round's matrix is inside the source, or is the partial results of the round before.
        in_rounds::<T, ROWS>(self.dimensions(), outputs, cut, |round| unsafe {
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

/// Reduces rows, or their pieces, by way of shared memory.
///
/// # Safety
/// The round is the first for rows that are not empty. `room` is the source's [`reduce::staged_len`], which a piece fits.
unsafe fn staged<T: Element>(gpu: &mut Gpu, round: Round<T>, room: usize) -> Outcome<()> {
    let (Round { dimensions, piece_len, pieces, to, is_last, .. }, lanes) = (round, LANES as usize);
    let fitting = if is_last && dimensions.pitch == piece_len { room / piece_len } else { 1 };
    let steps = if fitting > lanes { fitting / 8 * 8 } else { fitting };
    let lanes_log = (lanes / steps).max(1).ilog2();
    let plan = reduce::Plan {
        dimensions,
        from: ptr::null(),
        to,
        piece_len: piece_len.div_ceil(1 << lanes_log) | 1,
        tail: 0,
        columns: piece_len as u32,
        spread: reduce::spread(piece_len as u32),
        tasks: dimensions.rows * pieces,
        across: Divisor::new(pieces),
        lanes_log,
        steps: steps as u32,
        shift: 0,
        is_last,
    };
    let (threads, each_block) = (reduce::THREADS, steps * (reduce::THREADS / LANES) as usize);
    let shared = Shared::<T>::bytes((each_block * (piece_len | 1)) as u32);
    // SAFETY: there is a warp for each of so many pieces, with shared memory for them.
    unsafe { gpu.launch(reduce::STAGED, GridSize { blocks: plan.tasks.div_ceil(each_block), threads, shared }, plan) }
}

/// # Safety
/// The source has passed its check and holds the round's matrix, and there is room for the results.
unsafe fn round_on_cpu<S: IndexedSource<Item = T>, T: Element, O: BinaryOp<T>, const ROWS: bool>(
    program: &ReduceAxis<S, T, O, ROWS>,
    source: &impl IndexedSource<Item = T>,
    Round { dimensions: Dimensions { rows, columns, pitch }, piece_len, pieces, to, is_last, .. }: Round<T>,
) -> Outcome<()> {
    let to = Address(to);
    // SAFETY: the pieces are inside the matrix, and each result has one task, which sets it before it reads it.
    unsafe {
        if const { ROWS } {
            return cpu::each_chunk_of(rows * pieces, TURN / columns.clamp(1, piece_len), &|_, tasks| {
                loops::hoisted(program, source, move |program, source| {
                    let total = |range, is_last| program.result(fold(source, range, &program.op), is_last);
                    // Short rows have a loop of their own, in which the compiler drops the other cases.
                    if is_last && (1..=pairwise::RUN_LEN).contains(&columns) {
                        return tasks.for_each(|row| to.at(row).write(total(row * pitch..row * pitch + columns, true)));
                    }
                    for task in tasks {
                        let (row, piece) = if is_last { (task, 0) } else { (task / pieces, task % pieces) };
                        let range = row * pitch + piece * piece_len..row * pitch + columns.min((piece + 1) * piece_len);
                        to.at(task).write(total(range, is_last));
                    }
                })
            });
        }
        let across = columns.div_ceil(CPU_COLUMNS);
        cpu::each_chunk_of(pieces * across, TURN.div_ceil(piece_len * columns.min(CPU_COLUMNS)), &|_, tasks| {
            loops::hoisted(program, source, move |program, source| {
                let op = &program.op;
                for (piece, left) in tasks.map(|task| (task / across, task % across * CPU_COLUMNS)) {
                    let (top, own) = (piece * piece_len, left..columns.min(left + CPU_COLUMNS));
                    let (total, item) = (
                        |column| to.at(piece * columns + column),
                        |row, column| source.indexed_at(row * pitch + column),
                    );
                    for column in own.clone() {
                        total(column).write(program.result((rows > 0).then(|| item(top, column)), is_last));
                    }
                    for row in top + 1..rows.min(top + piece_len) {
                        own.clone().for_each(|column| *total(column) = op.apply(*total(column), item(row, column)));
                    }
                }
            })
        })
    }
}
