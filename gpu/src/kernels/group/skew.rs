//! How a warp combines the items of a frequent key, or of a run of equal keys, before they would take turns at one cell.
//!
//! An item joins the next one of its thread if that has the same key, the run of lanes before it if that has, or the thread's own
//! total of the warp's *busy* key. This costs as much as adding it to the cache does. So a warp tries it on one batch in several,
//! and on all of them only while it takes many items.

use core::mem::MaybeUninit;

use super::aggregate::{Aggregate, Totals};
use super::groups::Groups;
use super::pass::Pass;
use super::table::Key;
use crate::collective::warp;
use crate::element::Element;
use crate::hash::key::Rule;
use crate::machine::{self, LANES, Lane};
use crate::op::BinaryOp;
use crate::source::{Shape, Source};

/// A warp elects its busy key, and looks for skew, in one of so many batches.
const ELECTION_ROUNDS: u32 = 8;

impl<S: Source<Item = (K, V)>, K: Element, V: Element, R: Rule<K>, O: Aggregate<V>> Pass<'_, S, R, O, K, V> {
    /// The key of another lane. Every lane makes the call.
    #[inline(always)]
    fn key_of(Key { word, stored }: Key<K>, lane: Lane) -> Key<K> {
        let word =
            if Self::IS_WIDE { machine::shuffle(word, lane) } else { machine::shuffle(word as u32, lane).into() };
        Key { word, stored: if Self::IS_STORED { machine::shuffle(stored, lane) } else { stored } }
    }

    /// Where many lanes have the key of the lane before them in a slot, leaves each such run's total to its first. Every lane makes the
    /// call.
    #[inline(always)]
    fn join_runs(&self, groups: &mut Groups<K, O::Total>, slot: usize) {
        let (own, lane, present) = (groups.get(slot), machine::lane(), machine::ballot(groups.has(slot)));
        let before = Self::key_of(groups.key(slot), Lane::Before(1));
        let follows = present << 1 >> lane & 1 == 1 && own.is_some_and(|(key, _)| self.same(&before, &key));
        let followers = machine::ballot(follows);
        if followers.count_ones() < LANES * 3 / 8 {
            return;
        }
        let first = lane - (followers << (LANES - 1 - lane)).leading_ones();
        let run = u32::MAX >> (LANES - (followers >> first | 1).trailing_ones()) << first;
        let mut total = own.map_or(MaybeUninit::uninit(), |(_, total)| MaybeUninit::new(total));
        // SAFETY: a lane is in a run only if it has a total.
        unsafe {
            warp::reduce_matching(if own.is_some() { run } else { 0 }, &mut total, &Totals::new(&self.program.op));
            own.into_iter().for_each(|(key, _)| groups.put(slot, (key, total.assume_init())));
        }
        groups.remove_if(slot, follows);
    }

    /// Adds the warp's total of its busy key to a table. Every lane makes the call.
    #[inline(always)]
    pub(super) unsafe fn flush_busy(&mut self) {
        let total = warp::reduce(
            core::mem::replace(&mut self.busy_total, self.program.identity()),
            &Totals::new(&self.program.op),
        );
        if let Some(total) = total.filter(|_| self.has_busy & (machine::lane() == 0)) {
            // SAFETY: the two functions have the same conditions.
            unsafe { self.add_slowly((Key { word: Self::cut(self.busy.word), ..self.busy }, total)) };
        }
    }

    /// Makes one lane's key the busy one, if far more lanes have that than have the old one. Every lane makes the call.
    #[inline(always)]
    unsafe fn elect(&mut self, own: Option<Key<K>>, round: u32) {
        let present = machine::ballot(own.is_some());
        if present.count_ones() < 8 {
            return;
        }
        let first = (round / ELECTION_ROUNDS + machine::warp()).wrapping_mul(11) % LANES;
        let candidate = Self::key_of(
            own.unwrap_or(Key::NONE),
            Lane::At((first + present.rotate_right(first).trailing_zeros()) % LANES),
        );
        let votes = |word| machine::ballot(own.is_some_and(|own| Self::cut(word) == own.word)).count_ones();
        if votes(candidate.word) >= 2 * votes(self.busy.word) + 8 {
            // SAFETY: the two functions have the same conditions.
            unsafe { self.flush_busy() };
            (self.busy, self.has_busy) = (candidate, true);
        }
    }

    /// Takes those of a batch's groups that join others or the busy key's total, where the warp finds that worth it. Every lane makes
    /// the call.
    ///
    /// # Safety
    /// The cache has been cleared.
    #[inline(always)]
    pub(super) unsafe fn thin_out(&mut self, groups: &mut Groups<K, O::Total>, shape: Shape, round: u32) {
        let is_election = round.is_multiple_of(ELECTION_ROUNDS);
        // One or two items for each thread would not show whether there is skew.
        if !is_election && !self.is_skewed && shape.slots() >= 4 {
            return;
        }
        let (op, before) = (&self.program.op, groups.count());
        if is_election {
            // SAFETY: the two functions have the same conditions.
            unsafe { self.elect(groups.get(0).map(|(key, _)| key), round) };
        }
        for slot in 0..shape.slots() {
            // A slot with no group takes over that of the one before, so that a filter does not break a run.
            if slot % shape.width > 0
                && let (Some((last, earlier)), own) = (groups.get(slot - 1), groups.get(slot))
                && own.is_none_or(|(key, _)| self.same(&last, &key))
            {
                groups.put(slot, (last, own.map_or(earlier, |(_, total)| op.combine(earlier, total))));
                groups.remove_if(slot - 1, true);
            }
        }
        for row in 0..shape.rows {
            self.join_runs(groups, (row + 1) * shape.width - 1);
        }
        for slot in 0..shape.slots() {
            if let Some((_, total)) = groups.get(slot).filter(|(key, _)| self.has_busy && self.same(&self.busy, key)) {
                self.busy_total = Some(Totals::new(op).after(self.busy_total, total));
                groups.remove_if(slot, true);
            }
        }
        self.is_skewed = machine::ballot(4 * groups.count() <= 3 * before).count_ones() >= LANES * 2 / 3;
    }
}
