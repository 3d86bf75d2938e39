//! Counts how often each slot number comes up.
//!
//! A block counts in shared memory, in [`Tallies`], and adds those to the result once at its end.

use super::To;
use super::then::Then;
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::machine;
use crate::pending::Pending;
use crate::program::{Bounds, Program, expands_as};
use crate::slice::SliceMut;
use crate::source::{Shape, Source};

mod edges;
mod tallies;

pub use edges::{ByEdges, EdgesPlan};
pub use tallies::Plan;
use tallies::Tallies;

/// The phase that has a tally for every slot.
pub const TABLE: usize = 0;
/// The phase that has tallies only for some slots. A call runs one of the two.
pub const CACHE: usize = 1;

/// The launch bounds of each phase. A cache needs more registers.
pub const BOUNDS: [Bounds; 2] = [Bounds { threads: 1024, blocks: 1 }, Bounds { threads: 768, blocks: 1 }];
/// Loads that a thread has in flight.
const ROWS: usize = 4;

/// Counts a source of slot numbers into bins.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct Histogram<S, F> {
    #[doc(hidden)]
    pub source: S,
    /// Greater numbers are not counted.
    #[doc(hidden)]
    pub slots: usize,
    #[doc(hidden)]
    pub bins: usize,
    /// The bin of a slot. Counting raw bytes and finding bins only afterwards keeps that out of the inner loop.
    #[doc(hidden)]
    pub bin_of: F,
    #[doc(hidden)]
    pub pending: Pending,
}

impl<S: Source<Item = usize>, F: Fn(usize) -> usize + Sync> Histogram<S, F> {
    /// Applies a function to each count.
    #[inline(always)]
    pub fn map<U: Element, G: Fn(u64) -> U + Sync>(self, function: G) -> Then<Self, G, ()> {
        Then::new(self, function)
    }

    /// Writes the counts to a slice with one item for each bin.
    #[inline(always)]
    pub fn write_to(self, counts: SliceMut<'_, u64>) -> To<Self, SliceMut<'_, u64>, ()> {
        To::new(self, counts)
    }

    /// Positions that a thread takes at a time.
    #[doc(hidden)]
    pub const STEP: usize = Shape::of::<S, ()>(ROWS).slots();

    /// Visits this thread's share of the slot numbers that count.
    #[inline(always)]
    unsafe fn each(&self, shape: Shape, mut visit: impl FnMut(usize)) {
        let mut visit = |slot: Option<usize>| _ = slot.filter(|&slot| slot < self.slots).map(&mut visit);
        let (len, tile) = (self.source.positions(), shape.slots() * machine::threads() as usize);
        let mut index = machine::block() as usize;
        // SAFETY: every position is below the length.
        unsafe {
            while index < len / tile {
                let batch = shape.striped(index * tile, machine::thread(), machine::threads());
                let fetched = self.source.fetch(batch);
                batch.each(|entry| visit(self.source.unpack(&fetched, entry)));
                index += machine::blocks() as usize;
            }
            let mut position = len - len % tile + machine::grid_thread();
            while position < len {
                visit(self.source.item_at(position));
                position += machine::blocks() as usize * machine::threads() as usize;
            }
        }
    }
}

impl<S: Source<Item = usize>, F: Fn(usize) -> usize + Sync> Program for Histogram<S, F> {
    type Value = ();
    type Items = (u64,);
    type Plan = Plan;
    const PHASES: &'static [Bounds] = &BOUNDS;
    const LAYOUT: Fingerprint = u64::LAYOUT;
    const IS_ELASTIC: bool = S::EXPANSION.is_none();

    expands_as!(source: S);

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        Misuse::unless(self.bins > 0 && self.slots > 0, "a histogram needs at least 1 bin, not 0")?;
        self.source.check()
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.source.positions(), self.bins | self.slots.min(1 << 16) << 47]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Plan) {
        // A cache takes many instructions for each item, so it gets fewer copies of them.
        let shape =
            const { if PHASE == TABLE { Shape::of::<S, ()>(ROWS) } else { Shape::with_width::<S, ()>(1, 2 * ROWS) } };
        // SAFETY: the plan is for these slots and bins, and only slots are counted.
        unsafe {
            let mut tallies = Tallies::<_, PHASE>::new(plan, (self.slots, self.bins), &self.bin_of);
            self.each(shape, |slot| tallies.count(slot));
            tallies.finish();
        }
    }
}
