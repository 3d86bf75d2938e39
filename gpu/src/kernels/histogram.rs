//! Counts how often each slot number comes up.
//!
//! Where the slots fit, a block counts in shared memory and adds to the result once at its end. With room to spare it
//! keeps up to one copy of each slot per lane, side by side, so that no two lanes meet in a bank. More slots than fit
//! are counted straight into the result.

use super::To;
use super::then::Then;
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::pending::Pending;
use crate::program::{Bounds, Program, expands_as};
use crate::simt::{self, Shared};
use crate::slice::SliceMut;
use crate::source::{Shape, Source};

/// The most threads in a block.
pub const THREADS: u32 = 1024;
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

/// The launch plan. A block must take fewer than 2^32 items.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan {
    /// The bins, which start as zeros.
    pub counts: *mut u64,
    /// The copies of each slot in the first phase's shared memory: a power of two.
    pub copies: u32,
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
        let (len, tile) = (self.source.positions(), shape.slots() * simt::threads() as usize);
        let (whole, mut start) = (len - len % tile, simt::block() as usize * tile);
        // SAFETY: every position is below the length.
        unsafe {
            while start < whole {
                let batch = shape.striped(start, simt::thread(), simt::threads());
                let fetched = self.source.fetch(batch);
                batch.each(|entry| visit(self.source.unpack(&fetched, entry)));
                start += simt::blocks() as usize * tile;
            }
            let mut position = whole + simt::grid_thread();
            while position < len {
                visit(self.source.item_at(position));
                position += simt::blocks() as usize * simt::threads() as usize;
            }
        }
    }

    #[inline(always)]
    unsafe fn add(&self, counts: *mut u64, slot: usize, count: u64) {
        if count > 0
            && let bin = (self.bin_of)(slot)
            && bin < self.bins
        {
            // SAFETY: just checked.
            unsafe { simt::atomic_add(counts.add(bin), count) };
        }
    }
}

impl<S: Source<Item = usize>, F: Fn(usize) -> usize + Sync> Program for Histogram<S, F> {
    type Value = ();
    type Items = (u64,);
    type Plan = Plan;
    /// Only one runs: the first counts in shared memory, the second in the result.
    const PHASES: &'static [Bounds] = &[Bounds { threads: THREADS, blocks: 1 }; 2];
    const LAYOUT: Fingerprint = u64::LAYOUT;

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
    unsafe fn run<const PHASE: usize>(&self, Plan { counts, copies }: Plan) {
        let (tallies, thread, threads) = (Shared::<u32>::at(0), simt::thread(), simt::threads() as usize);
        // SAFETY: the launch has shared memory for the copies of all the slots, and barriers stand between clearing,
        // counting and reading them.
        unsafe {
            if const { PHASE == 0 } {
                (thread..self.slots as u32 * copies).step_by(threads).for_each(|index| tallies.write(index, 0));
                simt::barrier();
                let own = tallies.skip(thread & (copies - 1));
                self.each(const { Shape::of::<S, ()>(ROWS) }, |slot| {
                    _ = simt::shared_add(own.address(slot as u32 * copies), 1)
                });
                simt::barrier();
                for slot in (thread..self.slots as u32).step_by(threads) {
                    let count: u32 =
                        (0..copies).map(|copy| tallies.read(slot * copies + ((copy + slot) & (copies - 1)))).sum();
                    self.add(counts, slot as usize, count.into());
                }
            } else {
                // Repeats are added at once, or equal samples would queue at one address.
                let (mut last, mut repeats) = (0, 0);
                self.each(Shape { width: 1, rows: ROWS }, |slot| {
                    if slot != last {
                        self.add(counts, last, repeats);
                        (last, repeats) = (slot, 0);
                    }
                    repeats += 1;
                });
                self.add(counts, last, repeats);
            }
        }
    }
}
