//! The phase that counts how many keys come once, twice and three times at some random positions.

use core::mem::MaybeUninit;

use super::aggregate::Aggregate;
use super::table::{Key, Table};
use super::{GroupBy, Work, count_lanes};
use crate::collective::block;
use crate::element::Element;
use crate::hash::key::{Rule, ValueHash};
use crate::hash::{self, Seed};
use crate::machine::atomic::narrow;
use crate::machine::{self, Address, Change, Shared};
use crate::source::Source;

/// Threads in a block.
pub const THREADS: u32 = 128;

/// A block's shared memory.
pub const SHARED_BYTES: u32 = 16;

/// The table of a sample: a count for each word. Keys that share a word are too few to matter to an estimate.
pub type Tally = Table<u64, ValueHash, u32>;

impl<S: Source<Item = (K, V)>, K: Element, V: Element, R: Rule<K>, O: Aggregate<V>> GroupBy<S, R, O> {
    /// # Safety
    /// The source has positions, and the table is a [`Tally`] of zeros. There is a mailbox.
    #[inline(always)]
    pub(super) unsafe fn sample(&self, Work { seed, table, size, counters, mailbox, .. }: Work) {
        // The positions are drawn with replacement. At even steps, they would never find two items of one run of equal keys.
        let drawn = Seed::new(0x9e37_79b9_7f4a_7c15).mix(seed.mix(machine::grid_thread() as u64 + 1));
        let table = Tally::at(Address::Global(table), size);
        // SAFETY: the position is below the length, and the table and the counters are the plan's.
        unsafe {
            let word_at = |position| self.source.item_at(position).map(|(key, _)| self.rule.word(&key, seed));
            let (position, mut words) = (hash::scale_wide(drawn, self.source.positions()), [None; 2]);
            // This is a loop so that the kernel has one copy of the source's closures.
            for step in 0..machine::rolled(2) as usize {
                words =
                    [words[1], if position + step < self.source.positions() { word_at(position + step) } else { None }];
            }
            let before = words[0].and_then(|word| {
                let (key, home) = (Key { word, stored: MaybeUninit::uninit() }, table.home(seed.hash(word, true)));
                let (slot, _) = table.claim(&key, (home, size.probes), |_, _| true)?;
                Some(narrow::change(table.cell(slot, 0), Change::Add, 1))
            });
            count_lanes(&raw mut (*counters).neighbours[0], words[0].is_some() & words[1].is_some());
            count_lanes(&raw mut (*counters).neighbours[1], words[0].is_some() & (words[0] == words[1]));
            count_lanes(&raw mut (*counters).items, before.is_some());
            (0..3).for_each(|times| count_lanes(&raw mut (*counters).keys[times], before == Some(times as u32)));
            machine::fence();
            machine::barrier();
            if block::is_last(&raw mut (*counters).tickets, Shared::at(0)) && machine::thread() == 0 {
                machine::store(mailbox, machine::load(counters));
            }
        }
    }
}
