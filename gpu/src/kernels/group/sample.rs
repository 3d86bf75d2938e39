//! The phase that counts how many keys come once, twice and three times at some random positions.

use core::mem::MaybeUninit;

use super::aggregate::Aggregate;
use super::table::{Key, Table};
use super::{GroupBy, Work, count_lanes};
use crate::element::Element;
use crate::hash::key::{Rule, ValueHash};
use crate::hash::{self, Seed};
use crate::machine::atomic::narrow;
use crate::machine::{self, Address, Change};
use crate::source::Source;

/// Threads in a block.
pub const THREADS: u32 = 128;

/// The table of a sample: a count for each word. Keys that share a word are too few to matter to an estimate.
pub type Tally = Table<u64, ValueHash, u32>;

impl<S: Source<Item = (K, V)>, K: Element, V: Element, R: Rule<K>, O: Aggregate<V>> GroupBy<S, R, O> {
    /// # Safety
    /// The source has positions, and the table is a [`Tally`] of zeros.
    #[inline(always)]
    pub(super) unsafe fn sample(&self, Work { seed, table, size, counters, .. }: Work) {
        // The positions are drawn with replacement. At even steps, they would never find two items of one run of equal keys.
        let drawn = Seed::new(0x9e37_79b9_7f4a_7c15).mix(seed.mix(machine::grid_thread() as u64 + 1));
        let table = Tally::at(Address::Global(table), size);
        // SAFETY: the position is below the length, and the table and the counters are the plan's.
        unsafe {
            let before = self.source.item_at(hash::scale(drawn, self.source.positions())).and_then(|(key, _)| {
                let key = Key { word: self.rule.word(&key, seed), stored: MaybeUninit::uninit() };
                let (slot, _) = table.claim(&key, (seed, size.probes), |_, _| true)?;
                Some(narrow::change(table.cell(slot, 0), Change::Add, 1))
            });
            count_lanes(&raw mut (*counters).items, before.is_some());
            (0..3).for_each(|times| count_lanes(&raw mut (*counters).keys[times], before == Some(times as u32)));
        }
    }
}
