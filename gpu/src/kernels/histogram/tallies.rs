//! A block's counts in shared memory.
//!
//! Where the slots fit, there is a *table* with a tally for each. With room to spare it has up to one copy of each for every
//! lane, side by side, so that no two lanes meet in a bank.
//!
//! More slots than fit get a *cache*. The first slot that hashes to an entry claims it for good, and any other that hashes
//! there is counted straight into the result. A frequent slot comes early, and so nearly always gets an entry. That keeps
//! it from the atomics in global memory, which take their turns at one address a hundred times more slowly.
//!
//! ```text
//! Table:  | copies of slot 0 | copies of slot 1 | ...
//! Cache:  | for each entry, zero or its slot plus one | for each entry, its tally |
//! ```

use super::TABLE;
use crate::machine::{self, Shared};

/// The launch plan. A block must take fewer than 2^32 items.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan {
    /// The bins, which start as zeros.
    pub counts: *mut u64,
    /// The words of shared memory, from offset 0: one for each copy of each slot of a table, or two for each entry of a cache.
    pub words: u32,
    /// The copies of each slot in a table: a power of two.
    pub copies: u32,
}

/// A table or a cache, as `PHASE` says, and the function that gives a slot's bin.
///
/// For the `unsafe` methods: every thread calls [`Self::new`] and [`Self::finish`], and the plan is for these slots and bins.
pub struct Tallies<F, const PHASE: usize> {
    plan: Plan,
    slots: usize,
    bins: usize,
    bin_of: F,
    /// For a cache, the thread's last slot and how often in a row it has come.
    repeated: (usize, u32),
}

impl<F: Fn(usize) -> usize, const PHASE: usize> Tallies<F, PHASE> {
    #[inline(always)]
    pub unsafe fn new(plan: Plan, (slots, bins): (usize, usize), bin_of: F) -> Self {
        // SAFETY: the launch has so many words, and each has one thread.
        each_below(plan.words, |word| unsafe { Shared::at(0).write(word, 0u32) });
        machine::barrier();
        Self { plan, slots, bins, bin_of, repeated: (0, 0) }
    }

    /// Counts a number that is below the slots.
    #[inline(always)]
    pub unsafe fn count(&mut self, slot: usize) {
        // SAFETY: a table has all the copies of the slot.
        unsafe {
            if const { PHASE == TABLE } {
                let own = Shared::<u32>::at(0).skip(machine::thread() & (self.plan.copies - 1));
                machine::shared_add(own.address(slot as u32 * self.plan.copies), 1);
                return;
            }
            // Repeats are added at once, or equal samples would queue at one entry.
            if slot != self.repeated.0 {
                self.cache_repeats();
                self.repeated = (slot, 0);
            }
            self.repeated.1 += 1;
        }
    }

    #[inline(always)]
    unsafe fn cache_repeats(&self) {
        /// 2^32 over the golden ratio, which spreads both neighbouring slots and those a fixed step apart.
        const SPREAD: u32 = 0x9e37_79b9;

        let ((slot, repeats), entries, words) = (self.repeated, self.plan.words / 2, Shared::<u32>::at(0));
        let tag = (slot as u32).wrapping_add(1);
        let entry = ((u64::from(tag.wrapping_mul(SPREAD)) * u64::from(entries)) >> 32) as u32;
        // SAFETY: the entry is one of the cache's, which are only used atomically until the finish.
        unsafe {
            if slot < u32::MAX as usize
                && let owner = machine::shared_compare_and_swap(words.address(entry), 0, tag)
                && (owner == 0) | (owner == tag)
            {
                machine::mark("histogram cache hit");
                machine::shared_add(words.address(entries + entry), repeats);
            } else {
                machine::mark("histogram cache miss");
                self.add(slot, repeats);
            }
        }
    }

    /// Adds the block's tallies to the result.
    #[inline(always)]
    pub unsafe fn finish(self) {
        let (Plan { words, copies, .. }, tallies) = (self.plan, Shared::<u32>::at(0));
        // SAFETY: the barrier stands between counting and reading. An entry with a tally has a slot.
        unsafe {
            if const { PHASE == TABLE } {
                machine::barrier();
                each_below(self.slots as u32, |slot| {
                    let copy = |number: u32| tallies.read(slot * copies + ((number + slot) & (copies - 1)));
                    self.add(slot as usize, (0..copies).map(copy).sum());
                });
            } else {
                self.cache_repeats();
                machine::barrier();
                each_below(words / 2, |entry| {
                    self.add(tallies.read(entry).wrapping_sub(1) as usize, tallies.read(words / 2 + entry));
                });
            }
        }
    }

    #[inline(always)]
    unsafe fn add(&self, slot: usize, count: u32) {
        if count > 0
            && let bin = (self.bin_of)(slot)
            && bin < self.bins
        {
            // SAFETY: the result has so many bins.
            unsafe { machine::atomic_add(self.plan.counts.add(bin), count.into()) };
        }
    }
}

/// The block shares out `0..end`.
#[inline(always)]
fn each_below(end: u32, visit: impl Fn(u32)) {
    let mut index = machine::thread();
    while index < end {
        visit(index);
        index += machine::threads();
    }
}
