//! Writes items at the indices that come with them.
//!
//! The first phase checks every index, so that a bad one leaves the output as it was. An item that takes more than one
//! store could be torn by a second writer to its index; for those, the first phase also elects one writer per index.

use core::panic::Location;

use super::for_each::{THREADS, tile, visit_tile};
use crate::element::Element;
use crate::fault::{self, Misuse};
use crate::fingerprint::Fingerprint;
use crate::number::Index;
use crate::pending::Pending;
use crate::program::{Bounds, Program, expands_as};
use crate::simt::{self, Registers};
use crate::slice::SliceMut;
use crate::source::Source;

/// Loads that a thread has in flight from each array.
pub const ROWS: usize = 2;

/// Writes each `(index, item)` of a source to a slice.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct Scatter<'a, S, T, const IS_BOUNDED: bool = false> {
    #[doc(hidden)]
    pub source: S,
    #[doc(hidden)]
    pub output: SliceMut<'a, T>,
    /// If `IS_BOUNDED`, every index is known to be below this, and none is checked.
    pub(crate) bound: usize,
    #[doc(hidden)]
    pub at: &'static Location<'static>,
    #[doc(hidden)]
    pub pending: Pending,
}

/// The launch plan.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan {
    /// For each index of the output, the position that may write it. Null if [`Scatter::is_one_store`].
    pub writers: *mut u64,
}

impl<S, T: Element, const IS_BOUNDED: bool> Scatter<'_, S, T, IS_BOUNDED> {
    /// An index as a position in the output.
    #[doc(hidden)]
    #[inline(always)]
    pub fn position(&self, index: impl Index) -> usize {
        if const { IS_BOUNDED } { index.position() } else { fault::checked(index, self.output.len(), self.at) }
    }

    /// Whether an item is written by one store, which no other can tear.
    #[doc(hidden)]
    #[inline(always)]
    pub fn is_one_store(&self) -> bool {
        matches!(size_of::<T>(), 1 | 2 | 4 | 8) && Registers::is_aligned(self.output.as_ptr(), 1)
    }
}

impl<S: Source<Item = (I, T)>, I: Index, T: Element, const IS_BOUNDED: bool> Program for Scatter<'_, S, T, IS_BOUNDED> {
    type Value = ();
    type Items = ();
    type Plan = Plan;
    const PHASES: &'static [Bounds] = &[Bounds { threads: THREADS, blocks: 4 }; 2];
    const LAYOUT: Fingerprint = T::LAYOUT.number(tile::<S, ROWS>() as u64);

    expands_as!(source: S);

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        self.source.check().and(Misuse::same_len(self.bound, self.output.len()))
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.source.positions(), self.output.len()]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, Plan { writers }: Plan) {
        // SAFETY: both phases check the index, since a closure need not give the same one twice. Racing writes are
        // single stores.
        unsafe {
            visit_tile::<S, ROWS>(&self.source, |position, (index, item)| {
                let index = self.position(index);
                if PHASE == 0 {
                    if !writers.is_null() {
                        simt::store_relaxed(writers.add(index), position as u64);
                    }
                } else if writers.is_null() {
                    let mut one = Registers::new();
                    one.set(0, item);
                    one.store(0, 1, self.output.as_ptr().add(index));
                } else if simt::load(writers.add(index)) == position as u64 {
                    simt::store(self.output.as_ptr().add(index), item);
                }
            });
        }
    }
}
