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
use crate::matrix::MatrixMut;
use crate::pending::Pending;
use crate::program::{Bounds, Program};
use crate::simt::{self, Registers};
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
    /// Whether a patch is one item. That is for a matrix so small that its launch lasts as long as its slowest thread.
    pub is_spread: bool,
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
        let (down, across) = plan.across.divide(simt::grid_thread());
        let (top, left) = if plan.is_spread { (down, across) } else { (down * rows, across * width) };
        // SAFETY: each item is in one thread's patch and is checked against the matrix.
        unsafe {
            // This lets the compiler drop the function's tests for negative indices.
            core::hint::assert_unchecked(top < 1 << 62);
            core::hint::assert_unchecked(left < 1 << 62);
            let is_inner = |start: usize, len: usize, end: usize| (start >= HALO) & (start + len + HALO <= end);
            let is_plain = !plan.is_spread
                & is_inner(top, rows, output.rows())
                & is_inner(left, width, output.columns())
                & arguments.has_shape(self.extent());
            // A warp takes one copy or the other, since it would run both in turn.
            #[allow(clippy::if_same_then_else)]
            if is_plain & (simt::ballot(!is_plain) == 0) {
                self.fill_patch(top, left);
            } else if !plan.is_spread & (top + rows <= output.rows()) & (left + width <= output.columns()) {
                self.fill_patch(top, left);
            } else {
                for slot in 0..simt::rolled(if plan.is_spread { 1 } else { (rows * width) as u32 }) as usize {
                    let (row, column) = (top + slot / width, left + slot % width);
                    if (row < output.rows()) & (column < output.columns()) {
                        simt::store(output.address(row, column), function(row, column));
                    }
                }
            }
        }
    }
}

impl<T: Element, F: Fn(usize, usize) -> T + Sync> FillWith<'_, T, F> {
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
                        patch.each_in_row(first, |entry| simt::store(to.add(entry.column), items.get(entry.slot)));
                    }
                },
            );
        }
    }
}
