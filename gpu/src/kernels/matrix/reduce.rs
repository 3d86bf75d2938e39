//! Reduces each row of a matrix, or each column, with the operands in their order.
//!
//! A long row or column is cut into pieces, and a launch reduces every piece. That leaves a smaller matrix of partial
//! results, on which the second phase does the same, until each has one piece left. So the work is even for any shape, and
//! no chain of float additions is long.
//!
//! Threads read chunks of 16 bytes where they can. For columns, a thread goes down a piece with one running result for each
//! column of its chunk. For rows, a group of lanes takes a piece, and shuffles join their chunks. Those chunks lie on
//! aligned addresses wherever the rows start, and the items that belong to other rows are masked out.
//!
//! Short rows with no gaps would leave a thread too little to load. A warp copies many of them to shared memory instead,
//! where each lane folds one, or a part of one.

use core::mem::MaybeUninit;

use crate::divisor::{Divisor, SmallDivisor};
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::kernels::To;
use crate::kernels::then::Then;
use crate::matrix::Dimensions;
use crate::op::BinaryOp;
use crate::pending::Pending;
use crate::program::{Bounds, Program};
use crate::simt::{self, LANES, Lane, Registers, Shared};
use crate::slice::{Slice, SliceMut};
use crate::source::{self, Batch, IndexedSource, Shape, Source};

/// Threads in a block.
pub const THREADS: u32 = 128;

/// The phase that reads the source in pieces.
pub const PIECES: usize = 0;
/// The phase that reads partial results.
pub const PARTIALS: usize = 1;
/// The phase that reads the source through shared memory. A warp takes one piece, or several whole rows with no gaps.
pub const STAGED: usize = 2;

/// The most chunks that a thread has in flight.
const IN_FLIGHT: usize = 4;

/// How a source's positions make a matrix.
#[derive(Clone, Copy)]
pub enum Arrangement {
    /// The source has the span of these dimensions.
    Known(Dimensions),
    /// There are as many rows of this length as the source has items for.
    RowsOf(usize),
}

/// Reduces each row to one item if `ROWS`, and else each column.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct ReduceAxis<S, T, O, const ROWS: bool> {
    #[doc(hidden)]
    pub source: S,
    arrangement: Arrangement,
    #[doc(hidden)]
    pub initial: T,
    #[doc(hidden)]
    pub op: O,
    _pending: Pending,
}

/// The launch plan.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan<T> {
    /// The matrix that this launch reads.
    pub dimensions: Dimensions,
    /// Its items, in the second phase.
    pub from: *const T,
    /// Room for a result for each piece, as a matrix with no gaps.
    pub to: *mut T,
    /// The items in a piece. For [`STAGED`], those in a lane's part of one.
    pub piece_len: usize,
    /// For columns, the items in a last row that is shorter than the others, and is not counted in the dimensions.
    pub tail: usize,
    /// For [`STAGED`], the items in a piece.
    pub columns: SmallDivisor,
    /// The pieces in all.
    pub tasks: usize,
    /// For rows, the pieces in one. For columns, the chunks in a row.
    pub across: Divisor,
    /// The base-2 logarithm of the lanes that share a piece of a row.
    pub lanes_log: u32,
    /// The chunks that each of those lanes takes. For [`STAGED`], the pieces that a warp takes.
    pub steps: u32,
    /// A position plus this is a multiple of the chunk's width where its address is aligned.
    pub shift: u32,
    /// Whether each piece is a whole row or column, which then gets the initial value.
    pub is_last: bool,
}

/// A thread's chunks: their width, and how many it has in flight.
pub const fn shape<S: Source>() -> Shape {
    Shape::of::<S, S::Item>(IN_FLIGHT)
}

/// A thread's batch in [`STAGED`].
const fn staged_shape<S: Source>() -> Shape {
    let made = if size_of::<S::Item>() > 4 { 128 / size_of::<S::Item>() } else { 32 };
    Shape::with_width::<S, S::Item>(1, if made > 0 { made } else { 1 })
}

/// The most items that a warp takes in [`STAGED`], which large ones do not have.
pub const fn staged_len<S: Source>() -> usize {
    if size_of::<S::Item>() <= 32 { staged_shape::<S>().rows * LANES as usize } else { 0 }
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
    /// Applies a function to each result.
    #[inline(always)]
    pub fn map<U: Element, F: Fn(T) -> U + Sync>(self, function: F) -> Then<Self, F, ()> {
        Then::new(self, function)
    }

    /// Writes the results to a slice of their length.
    #[inline(always)]
    pub fn write_to(self, output: SliceMut<'_, T>) -> To<Self, SliceMut<'_, T>, ()> {
        To::new(self, output)
    }

    /// The matrix, if the check has passed. This divides, so kernels take it from their plan.
    #[doc(hidden)]
    pub fn dimensions(&self) -> Dimensions {
        match self.arrangement {
            Arrangement::Known(dimensions) => dimensions,
            Arrangement::RowsOf(columns) => Dimensions::packed(self.source.positions() / columns, columns),
        }
    }

    /// What is written for a piece with this total, which it has unless it is a whole row or column.
    #[doc(hidden)]
    #[inline(always)]
    pub fn result(&self, total: Option<T>, is_last: bool) -> T {
        self.op.join(Some(self.initial).filter(|_| is_last), total).unwrap_or(self.initial)
    }

    /// Joins the values of each group's first `count` lanes, in order. The group's first lane gets the result.
    #[inline(always)]
    unsafe fn join_lanes(&self, value: Option<T>, rank: u32, count: u32, lanes: u32) -> Option<T> {
        let (mut joined, mut distance) = (value.map_or(MaybeUninit::uninit(), MaybeUninit::new), 1);
        // SAFETY: the caller's lanes below the count have values, and only those are looked at.
        unsafe {
            while distance < lanes {
                let later = simt::shuffle(joined, Lane::After(distance));
                if (rank + distance < count) & (rank & (2 * distance - 1) == 0) {
                    joined.write(self.op.apply(joined.assume_init(), later.assume_init()));
                }
                distance *= 2;
            }
            value.map(|_| joined.assume_init())
        }
    }

    /// Each group of lanes reduces several pieces side by side, so that short ones too keep enough loads in flight.
    #[inline(always)]
    unsafe fn reduce_rows<From: IndexedSource<Item = T>>(&self, source: &From, plan: Plan<T>) {
        let (Shape { width, rows: at_once }, lanes) = (const { shape::<From>() }, 1 << plan.lanes_log);
        let (groups, rank, width) = (LANES >> plan.lanes_log, simt::lane() & (lanes - 1), width as u32);
        let first_task = simt::grid_thread() / LANES as usize * (at_once * groups as usize)
            + (simt::lane() >> plan.lanes_log) as usize;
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
                        simt::store(plan.to.add(task), self.result(total, plan.is_last));
                    }
                },
            );
        }
    }

    /// A row's items lie an odd number apart in shared memory, so that the lanes read different banks.
    #[inline(always)]
    unsafe fn reduce_staged(&self, plan: Plan<T>) {
        let (source, lane) = (&self.source, simt::lane());
        let top = simt::grid_thread() / LANES as usize * plan.steps as usize;
        if top >= plan.tasks {
            return;
        }
        let (rows, (row, piece)) = ((plan.tasks - top).min(plan.steps as usize) as u32, plan.across.divide(top));
        let skipped = piece * plan.columns.get() as usize;
        let columns = (plan.dimensions.columns - skipped).min(plan.columns.get() as usize) as u32;
        let (stride, lanes, part) = (plan.columns.get() | 1, 1 << plan.lanes_log, plan.piece_len as u32);
        let stage = Shared::<T>::at(0).skip(simt::warp() * plan.steps * stride);
        let (start, live) = (row * plan.dimensions.pitch + skipped, (rows * columns + (LANES - 1 - lane)) / LANES);
        let batch = Batch { live, ..const { staged_shape::<S>() }.striped(start, lane, LANES) };
        // SAFETY: the live positions are those of this warp's rows, for which its stage has room. A barrier stands
        // between the writes and the reads, and every lane reaches each shuffle.
        unsafe {
            let fetched = source.fetch(batch);
            batch.each(
                #[inline(always)]
                |entry| {
                    let index = entry.row as u32 * LANES + lane;
                    let padding = plan.columns.divide(index).0 * (stride - plan.columns.get());
                    stage.write(index + padding, source.unpack_indexed(&fetched, entry));
                },
            );
            simt::warp_barrier();
            let (rank, mut first) = (lane & (lanes - 1), 0);
            let (left, right) = (rank * part, columns.min((rank + 1) * part));
            let parts = simt::ballot((left < right) & (lane < lanes)).count_ones();
            while first < rows {
                let row = first + (lane >> plan.lanes_log);
                let own = stage.skip(row.min(rows - 1) * stride);
                let total = (left < right)
                    .then(|| (left + 1..right).fold(own.read(left), |total, at| self.op.apply(total, own.read(at))));
                let total = self.join_lanes(total, rank, parts, lanes);
                if (rank == 0) & (row < rows) {
                    simt::store(plan.to.add(top + row as usize), self.result(total, plan.is_last));
                }
                first += LANES >> plan.lanes_log;
            }
        }
    }

    #[inline(always)]
    unsafe fn reduce_columns<From: IndexedSource<Item = T>>(&self, source: &From, plan: Plan<T>) {
        let (Shape { width, rows: at_once }, Dimensions { rows, columns, pitch }) =
            (const { shape::<From>() }, plan.dimensions);
        if simt::grid_thread() >= plan.tasks {
            return;
        }
        let (piece, across) = plan.across.divide(simt::grid_thread());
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
                    simt::store(plan.to.add(piece * columns + left + column), self.result(total, plan.is_last));
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn reduce(&self, source: &impl IndexedSource<Item = T>, plan: Plan<T>) {
        // SAFETY: the three functions have the same conditions.
        unsafe { if const { ROWS } { self.reduce_rows(source, plan) } else { self.reduce_columns(source, plan) } }
    }
}

impl<S, T, O, const ROWS: bool> ReduceAxis<S, T, O, ROWS> {
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    pub fn new(source: S, arrangement: Arrangement, initial: T, op: O) -> Self {
        Self { source, arrangement, initial, op, _pending: Pending::here() }
    }
}

impl<S: IndexedSource<Item = T>, T: Element, O: BinaryOp<T>, const ROWS: bool> Program for ReduceAxis<S, T, O, ROWS> {
    type Value = ();
    type Items = (T,);
    type Plan = Plan<T>;
    const PHASES: &'static [Bounds] =
        const { &[Bounds { threads: THREADS, blocks: if size_of::<T>() <= 8 { 5 } else { 0 } }; 3] }
            .split_at(if ROWS && staged_len::<S>() > 0 { 3 } else { 2 })
            .0;
    const LAYOUT: Fingerprint = {
        assert!(size_of::<T>() <= 1024, "an item of a reduction of rows or columns is at most 1024 bytes");
        T::LAYOUT.number(shape::<S>().width as u64).number(shape::<S>().rows as u64).number(staged_len::<S>() as u64)
    };

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        let len = self.source.positions();
        match self.arrangement {
            // A kernel relies on its plan alone, so it is spared the division.
            _ if cfg!(target_arch = "nvptx64") => {}
            Arrangement::RowsOf(columns) if columns == 0 || !len.is_multiple_of(columns) => {
                return Err(Misuse::Rows(len, columns));
            }
            Arrangement::RowsOf(_) => {}
            Arrangement::Known(dimensions) => Misuse::same_len(dimensions.span().unwrap_or(usize::MAX), len)?,
        }
        source::check_rereadable(&self.source)
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.source.positions(), 0]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Plan<T>) {
        // SAFETY: the plan's matrix is inside the source, or in the second phase is what the launch before wrote.
        unsafe {
            if const { PHASE == PIECES } {
                self.reduce(&self.source, plan);
            } else if const { PHASE == STAGED } {
                self.reduce_staged(plan);
            } else {
                let len = plan.dimensions.rows * plan.dimensions.columns + plan.tail;
                self.reduce(&Slice::from_raw_parts(plan.from, len), plan);
            }
        }
    }
}
