//! The form that reads chunks of 16 bytes where it can.
//!
//! For columns, a thread goes down a piece with one running result for each column of its chunk. For rows, a group of lanes
//! takes a piece, and shuffles join their chunks. Those chunks lie on aligned addresses wherever the rows start, and the
//! items that belong to other rows are masked out.

use super::{Plan, ReduceAxis};
use crate::element::Element;
use crate::machine::{self, LANES, Registers};
use crate::matrix::Dimensions;
use crate::op::BinaryOp;
use crate::source::{Batch, IndexedSource, Shape, Source};

/// The most chunks that a thread has in flight.
const IN_FLIGHT: usize = 4;

/// A thread's chunks: their width, and how many it has in flight.
pub const fn shape<S: Source>() -> Shape {
    Shape::of::<S, S::Item>(IN_FLIGHT)
}

/// Does something for each chunk in flight. A loop would be too long for LLVM to unroll, and its arrays would then be in
/// local memory.
#[inline(always)]
fn each_slot<R>(mut work: impl FnMut(usize) -> R) -> [R; IN_FLIGHT] {
    [work(0), work(1), work(2), work(3)]
}

/// Starts to load the chunk at `first` if the source has all of it, and says whether it has.
#[inline(always)]
unsafe fn fetch<S: Source>(source: &S, first: usize, is_wanted: bool) -> (S::Fetched, bool) {
    let width = const { shape::<S>().width };
    let is_inside = is_wanted & (first < source.positions().saturating_sub(width - 1));
    // SAFETY: the batch is live only if it is inside the source.
    (unsafe { source.fetch(chunk::<S>(first, is_inside)) }, is_inside)
}

#[inline(always)]
fn chunk<S: Source>(first: usize, is_live: bool) -> Batch {
    let width = const { shape::<S>().width };
    Batch { shape: Shape { width, rows: 1 }, first, stride: width, live: is_live.into() }
}

/// Visits the items `start..end` of the chunk at `first`, in order, with their places in it.
#[inline(always)]
unsafe fn visit_chunk<S: IndexedSource>(
    (source, first): (&S, usize),
    (fetched, is_inside): &(S::Fetched, bool),
    (start, end): (u32, u32),
    mut visit: impl FnMut(usize, S::Item),
) {
    let batch = chunk::<S>(first, true);
    // SAFETY: the caller's items are inside the source, and only a chunk that was loaded is unpacked.
    unsafe {
        if *is_inside & (end - start == batch.shape.width as u32) {
            batch.each(
                #[inline(always)]
                |entry| visit(entry.column, source.unpack_indexed(fetched, entry)),
            );
        } else if *is_inside {
            batch.each(
                #[inline(always)]
                |entry| {
                    if (start..end).contains(&(entry.column as u32)) {
                        visit(entry.column, source.unpack_indexed(fetched, entry));
                    }
                },
            );
        } else {
            // Only the source's first and last chunks come here. Comparing keeps each place a constant.
            let mut place = start;
            while place < end {
                let mut item = Some(source.indexed_at(first.wrapping_add(place as usize)));
                for column in 0..batch.shape.width {
                    if let Some(item) = item.take_if(|_| column as u32 == place) {
                        visit(column, item);
                    }
                }
                place += 1;
            }
        }
    }
}

impl<S: IndexedSource<Item = T>, T: Element, O: BinaryOp<T>, const ROWS: bool> ReduceAxis<S, T, O, ROWS> {
    /// Each group of lanes reduces several pieces side by side, so that short ones too keep enough loads in flight.
    #[inline(always)]
    unsafe fn reduce_rows<From: IndexedSource<Item = T>>(&self, source: &From, plan: Plan<T>) {
        let (Shape { width, rows: at_once }, lanes) = (const { shape::<From>() }, 1 << plan.lanes_log);
        let (groups, rank, width) = (LANES >> plan.lanes_log, machine::lane() & (lanes - 1), width as u32);
        let first_task = machine::grid_thread() / LANES as usize * (at_once * groups as usize)
            + (machine::lane() >> plan.lanes_log) as usize;
        // Each piece's first chunk, and where in that and the following ones its items start and end.
        let pieces: [(usize, u32, u32); IN_FLIGHT] = each_slot(
            #[inline(always)]
            |slot| {
                let task = first_task + slot * groups as usize;
                let (row, piece) = if plan.is_last { (task, 0) } else { plan.across.divide(task) };
                let (left, is_real) = (piece * plan.piece_len, slot < at_once && task < plan.tasks);
                let position = row.wrapping_mul(plan.dimensions.pitch).wrapping_add(left);
                let len = if is_real { (plan.dimensions.columns - left).min(plan.piece_len) as u32 } else { 0 };
                let start = if len > 0 { (position as u32).wrapping_add(plan.shift) % width } else { 0 };
                (position.wrapping_sub(start as usize), start, start + len)
            },
        );
        let mut totals = [None; IN_FLIGHT];
        // SAFETY: the plan's pieces are inside the source, and each has one group. Every lane reaches each shuffle.
        unsafe {
            for step in 0..plan.steps {
                let (before, offset) = (step * lanes, (step * lanes + rank) * width);
                let fetched: [_; IN_FLIGHT] = each_slot(
                    #[inline(always)]
                    |slot| {
                        fetch(
                            source,
                            pieces[slot].0.wrapping_add(offset as usize),
                            slot < at_once && offset < pieces[slot].2,
                        )
                    },
                );
                each_slot(
                    #[inline(always)]
                    |slot| {
                        if slot >= at_once {
                            return;
                        }
                        let ((first, start, end), mut own) = (pieces[slot], None);
                        let range = (start.saturating_sub(offset), end.saturating_sub(offset).min(width));
                        let chunk = (source, first.wrapping_add(offset as usize));
                        visit_chunk(
                            chunk,
                            &fetched[slot],
                            range,
                            #[inline(always)]
                            |_, item| own = Some(self.op.after(own, item)),
                        );
                        if !O::COMMUTES {
                            let count = end.div_ceil(width).saturating_sub(before).min(lanes);
                            own = self.join_lanes(own, rank, count, lanes).filter(|_| rank == 0);
                        }
                        totals[slot] = self.op.join(totals[slot], own);
                    },
                );
            }
            each_slot(
                #[inline(always)]
                |slot| {
                    if slot >= at_once {
                        return;
                    }
                    let (task, mut total) = (first_task + slot * groups as usize, totals[slot]);
                    if O::COMMUTES {
                        total = self.join_lanes(total, rank, pieces[slot].2.div_ceil(width).min(lanes), lanes);
                    }
                    if (rank == 0) & (task < plan.tasks) {
                        machine::store(plan.to.add(task), self.result(total, plan.is_last));
                    }
                },
            );
        }
    }

    #[inline(always)]
    unsafe fn reduce_columns<From: IndexedSource<Item = T>>(&self, source: &From, plan: Plan<T>) {
        let (Shape { width, rows: at_once }, Dimensions { rows, columns, pitch }) =
            (const { shape::<From>() }, plan.dimensions);
        if machine::grid_thread() >= plan.tasks {
            return;
        }
        let (piece, across) = plan.across.divide(machine::grid_thread());
        let (top, left) = (piece * plan.piece_len, across * width);
        let (height, range) = ((rows - top).min(plan.piece_len) as u32, (0, (columns - left).min(width) as u32));
        let (mut first, mut done, mut totals) = (top * pitch + left, 0, Registers::new());
        // SAFETY: the piece is inside the source, and has one thread. Its first row sets the totals of its columns.
        unsafe {
            while done < height {
                let fetched: [_; IN_FLIGHT] = each_slot(
                    #[inline(always)]
                    |slot| {
                        fetch(
                            source,
                            first.wrapping_add(slot.wrapping_mul(pitch)),
                            slot < at_once && done + (slot as u32) < height,
                        )
                    },
                );
                each_slot(
                    #[inline(always)]
                    |slot| {
                        if slot < at_once && done + (slot as u32) < height {
                            visit_chunk(
                                (source, first + slot * pitch),
                                &fetched[slot],
                                range,
                                #[inline(always)]
                                |column, item| {
                                    let is_first = slot == 0 && done == 0;
                                    totals.set(
                                        column,
                                        if is_first { item } else { self.op.apply(totals.get(column), item) },
                                    );
                                },
                            );
                        }
                    },
                );
                (first, done) = (first.wrapping_add(at_once.wrapping_mul(pitch)), done + at_once as u32);
            }
            if O::COMMUTES && top + height as usize == rows && left < plan.tail {
                let (first, range) = (rows * pitch + left, (0, (plan.tail - left).min(width) as u32));
                visit_chunk(
                    (source, first),
                    &fetch(source, first, false),
                    range,
                    #[inline(always)]
                    |column, item| totals.set(column, self.op.apply(totals.get(column), item)),
                );
            }
            for column in 0..width {
                if (column as u32) < range.1 {
                    let total = (height > 0).then(|| totals.get(column));
                    machine::store(plan.to.add(piece * columns + left + column), self.result(total, plan.is_last));
                }
            }
        }
    }

    #[inline(always)]
    pub(super) unsafe fn reduce(&self, source: &impl IndexedSource<Item = T>, plan: Plan<T>) {
        // SAFETY: the three functions have the same conditions.
        unsafe { if const { ROWS } { self.reduce_rows(source, plan) } else { self.reduce_columns(source, plan) } }
    }
}
