//! Sets each item of a matrix to a function of its row and column.
//!
//! A thread makes a small patch: a few items of each of a few rows. It computes the whole patch before it stores any of
//! it, so the function's loads are in flight together, and the compiler shares those that neighbours have in common.
//!
//! Away from the edges, and where every matrix among the arguments has the output's shape, a second copy of the code runs.
//! In that one the compiler can see that a stencil's bounds checks, clamps and tests for an edge all pass, and drops them.

use crate::argument::Argument;
use crate::divisor::Divisor;
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::machine::{self, Registers};
use crate::matrix::MatrixMut;
use crate::pending::Pending;
use crate::program::{Bounds, Program};
use crate::source::Shape;

/// Threads in a block.
pub const THREADS: u32 = 256;

/// So far from a patch, a stencil's reads need no check.
const HALO: usize = 4;

/// Fills a matrix with a function's values.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct FillWith<'a, T, F> {
    #[doc(hidden)]
    pub output: MatrixMut<'a, T>,
    #[doc(hidden)]
    pub function: F,
    #[doc(hidden)]
    pub pending: Pending,
}

/// The launch plan. There is a thread for each patch, in row-major order.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan {
    /// The patches side by side.
    pub across: Divisor,
    /// Not zero if there is a thread for each item instead. That is for a matrix so small that its launch lasts as long as one
    /// warp's instructions do. It is then the [`spread_reciprocal`] of the number of columns.
    pub spread: u64,
}

/// The most items of a matrix that has a thread for each.
pub const MOST_SPREAD: usize = 1 << 20;

/// One over the columns of such a matrix, rounded up, with 42 bits after the point. That is exact for any thread's number.
pub fn spread_reciprocal(columns: usize) -> u64 {
    (1u64 << 42).div_ceil(columns as u64)
}

impl<T, F> FillWith<'_, T, F> {
    /// A thread's patch.
    #[doc(hidden)]
    pub const PATCH: Shape = match size_of::<T>() {
        1 | 2 => Shape { width: 4, rows: 4 },
        4 | 8 => Shape { width: 2, rows: 4 },
        ..=32 => Shape { width: 1, rows: 2 },
        _ => Shape { width: 1, rows: 1 },
    };
}

impl<T: Element, F: Fn(usize, usize) -> T + Sync> Program for FillWith<'_, T, F> {
    type Value = ();
    type Items = ();
    type Plan = Plan;
    const PHASES: &'static [Bounds] = &[Bounds { threads: THREADS, blocks: 0 }];
    const LAYOUT: Fingerprint = T::LAYOUT;

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        Ok(())
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.output.rows(), self.output.columns()]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Plan) {
        // SAFETY: the two methods have the same conditions.
        unsafe { self.run_given::<PHASE>(plan, &()) }
    }

    #[inline(always)]
    unsafe fn run_given<const PHASE: usize>(&self, plan: Plan, arguments: &impl Argument) {
        let (Self { output, function, .. }, Shape { width, rows }) = (self, Self::PATCH);
        if plan.spread > 0 {
            // SAFETY: the plan is for this matrix.
            return unsafe { self.fill_item(plan.spread, arguments) };
        }
        let (down, across) = plan.across.divide(machine::grid_thread());
        let (top, left) = (down * rows, across * width);
        // SAFETY: each item is in one thread's patch and is checked against the matrix.
        unsafe {
            // This lets the compiler drop the function's tests for negative indices.
            core::hint::assert_unchecked(top < 1 << 62);
            core::hint::assert_unchecked(left < 1 << 62);
            let is_inner = |start: usize, len: usize, end: usize| (start >= HALO) & (start + len + HALO <= end);
            let is_plain = is_inner(top, rows, output.rows())
                & is_inner(left, width, output.columns())
                & arguments.has_shape(self.extent());
            // A warp takes one copy or the other, since it would run both in turn.
            #[allow(clippy::if_same_then_else)]
            if is_plain & (machine::ballot(!is_plain) == 0) {
                self.fill_patch(top, left);
            } else if (top + rows <= output.rows()) & (left + width <= output.columns()) {
                self.fill_patch(top, left);
            } else {
                for slot in 0..machine::rolled((rows * width) as u32) as usize {
                    machine::mark_few_rounds();
                    let (row, column) = (top + slot / width, left + slot % width);
                    if (row < output.rows()) & (column < output.columns()) {
                        machine::store(output.address(row, column), function(row, column));
                    }
                }
            }
        }
    }
}

impl<T: Element, F: Fn(usize, usize) -> T + Sync> FillWith<'_, T, F> {
    /// # Safety
    /// The matrix has at most [`MOST_SPREAD`] items and a thread for each, and this is its [`spread_reciprocal`].
    #[inline(always)]
    unsafe fn fill_item(&self, reciprocal: u64, arguments: &impl Argument) {
        let (Self { output, function, .. }, item) = (self, machine::block() * THREADS + machine::thread());
        let row = ((u64::from(item) * reciprocal) >> 42) as u32;
        let (row, column) = (row as usize, (item - row * output.columns() as u32) as usize);
        // SAFETY: the column is a remainder, and the item is this thread's.
        unsafe {
            core::hint::assert_unchecked(column < output.columns());
            // In the first copy the compiler drops the checks of the item's own row and column.
            #[allow(clippy::if_same_then_else)]
            if (row < output.rows()) & arguments.has_shape(self.extent()) {
                machine::store(output.address(row, column), function(row, column));
            } else if row < output.rows() {
                machine::store(output.address(row, column), function(row, column));
            }
        }
    }

    /// # Safety
    /// The patch is inside the matrix, and is this thread's.
    #[inline(always)]
    unsafe fn fill_patch(&self, top: usize, left: usize) {
        let (mut items, patch, width) = (Registers::new(), Self::PATCH.blocked(0, 0), Self::PATCH.width);
        // SAFETY: a patch fits the registers, and the caller vouches for its place.
        unsafe {
            patch.each(
                #[inline(always)]
                |entry| items.set(entry.slot, (self.function)(top + entry.row, left + entry.column)),
            );
            patch.each_row(
                #[inline(always)]
                |first| {
                    let to = self.output.address(top + first.row, left);
                    if Registers::is_aligned(to, width) {
                        items.store(first.slot, width, to);
                    } else {
                        patch.each_in_row(first, |entry| machine::store(to.add(entry.column), items.get(entry.slot)));
                    }
                },
            );
        }
    }
}
