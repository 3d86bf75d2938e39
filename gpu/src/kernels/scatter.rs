//! Writes items at the indices that come with them.
//!
//! The first phase checks every index, so that a bad one leaves the output as it was. An item that takes more than one
//! store could be torn by a second writer to its index; for those, the first phase also elects one writer per index.

use core::panic::Location;

use crate::element::Element;
use crate::fault::{self, Misuse};
use crate::fingerprint::Fingerprint;
use crate::number::Index;
use crate::pending::Pending;
use crate::program::{Bounds, Program};
use crate::simt::{self, Registers};
use crate::slice::SliceMut;
use crate::source::{Shape, Source};

/// Threads in a block.
pub const THREADS: u32 = 256;
/// Loads that a thread has in flight from each array.
const ROWS: usize = 2;

/// Writes each `(index, item)` of a source to a slice.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct Scatter<'a, S, T> {
    #[doc(hidden)]
    pub source: S,
    #[doc(hidden)]
    pub output: SliceMut<'a, T>,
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

/// Positions that a block takes.
pub const fn tile<S: Source>() -> usize {
    Shape::of::<S, ()>(ROWS).slots() * THREADS as usize
}

/// Visits the position and item of all that this block's tile yields, in no order.
///
/// # Safety
/// The source has passed its check, and the block's tile starts inside it.
#[inline(always)]
pub unsafe fn visit_tile<S: Source>(source: &S, tile_number: usize, visit: impl Fn(usize, S::Item)) {
    let (start, len) = (tile_number * tile::<S>(), source.positions());
    // SAFETY: every position is below the length.
    unsafe {
        if len - start >= tile::<S>() {
            let batch = const { Shape::of::<S, ()>(ROWS) }.striped(start, simt::thread(), THREADS);
            let fetched = source.fetch(batch);
            batch.each(|entry| _ = source.unpack(&fetched, entry).map(|item| visit(entry.position, item)));
        } else {
            let mut position = start + simt::thread() as usize;
            while position < len {
                _ = source.item_at(position).map(|item| visit(position, item));
                position += THREADS as usize;
            }
        }
    }
}

impl<S, T: Element> Scatter<'_, S, T> {
    /// Whether an item is written by one store, which no other can tear.
    #[doc(hidden)]
    #[inline(always)]
    pub fn is_one_store(&self) -> bool {
        matches!(size_of::<T>(), 1 | 2 | 4 | 8) && Registers::is_aligned(self.output.as_ptr(), 1)
    }
}

impl<S: Source<Item = (I, T)>, I: Index, T: Element> Program for Scatter<'_, S, T> {
    type Value = ();
    type Items = ();
    type Plan = Plan;
    const PHASES: &'static [Bounds] = &[Bounds { threads: THREADS, blocks: 4 }; 2];
    const LAYOUT: Fingerprint = T::LAYOUT.number(tile::<S>() as u64);

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        self.source.check()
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
            visit_tile(&self.source, simt::block() as usize, |position, (index, item)| {
                let index = index.position();
                fault::check_index(index, self.output.len(), self.at);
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
