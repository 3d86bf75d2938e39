//! Reduces each row of a matrix, or each column, with the operands in their order.
//!
//! A long row or column is cut into pieces, and a launch reduces every piece. That leaves a smaller matrix of partial
//! results, on which another phase does the same, until each has one piece left. So the work is even for any shape, and
//! no chain of float additions is long.

use core::mem::MaybeUninit;

pub use self::chunks::shape;
pub use self::staged::{spread, staged_len};
use crate::divisor::Divisor;
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::kernels::To;
use crate::kernels::then::Then;
use crate::machine::{self, Lane};
use crate::matrix::Dimensions;
use crate::op::BinaryOp;
use crate::pending::Pending;
use crate::program::{Bounds, Program};
use crate::slice::{Slice, SliceMut};
use crate::source::{self, IndexedSource};

mod chunks;
mod staged;

/// Threads in a block.
pub const THREADS: u32 = 128;

/// The phase that reads the source in pieces.
pub const PIECES: usize = 0;
/// The phase that reads partial results.
pub const PARTIALS: usize = 1;
/// The phase that reads the source through shared memory. A warp takes one piece, or several whole rows with no gaps.
pub const STAGED: usize = 2;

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
    /// Its items, in [`PARTIALS`].
    pub from: *const T,
    /// Room for a result for each piece, as a matrix with no gaps.
    pub to: *mut T,
    /// The items in a piece. For [`STAGED`], those in a lane's part of one.
    pub piece_len: usize,
    /// For columns, the items in a last row that is shorter than the others, and is not counted in the dimensions.
    pub tail: usize,
    /// For [`STAGED`], the items in a piece.
    pub columns: u32,
    /// For [`STAGED`], what [`spread`] gives for that.
    pub spread: u32,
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
                let later = machine::shuffle(joined, Lane::After(distance));
                if (rank + distance < count) & (rank & (2 * distance - 1) == 0) {
                    joined.write(self.op.apply(joined.assume_init(), later.assume_init()));
                }
                distance *= 2;
            }
            value.map(|_| joined.assume_init())
        }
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
        // SAFETY: the plan's matrix is inside the source, or else is what the launch before wrote.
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
