//! The phase that adds every item to the table.
//!
//! Additions to one cell take turns, so an item goes to the first of these that takes it:
//!
//! 1. A thread's own total of its warp's *busy* key, which the warp elects anew for each batch. This takes a key that is in a large
//!    share of the items.
//! 2. The item before it, if that has the same key. This takes most of a run of equal keys.
//! 3. The block's table in shared memory, the *cache*. With few groups that holds them all. With many it holds the first that
//!    come, among which are the frequent ones, and its searches give up at once.
//! 4. The table in global memory, which also gets the caches' totals at the end.
//!
//! Each block takes one unbroken part of the input. Where keys drift, as in a log, the blocks then work on different ones.

use core::mem::MaybeUninit;

use super::aggregate::{Aggregate, Totals};
use super::table::{Key, Table};
use super::{GroupBy, Work};
use crate::collective::warp;
use crate::element::Element;
use crate::hash::key::{Rule, is_stored, tag_bytes};
use crate::machine::{self, Address, LANES, Lane, Shared};
use crate::op::{BinaryOp, Sum};
use crate::program::Bounds;
use crate::source::{Shape, Source};

/// Threads in a block.
pub const THREADS: u32 = 512;

/// The launch bounds for groups of these types.
pub const fn bounds<K, T>() -> Bounds {
    match size_of::<K>() + size_of::<T>() {
        ..=16 => Bounds { threads: THREADS, blocks: 2 },
        17..=64 => Bounds { threads: THREADS, blocks: 1 },
        _ => Bounds { threads: THREADS / 2, blocks: 1 },
    }
}

/// A thread's batch. The kernel has a copy of its work for each position, so the longer work has the fewer.
const fn shape<S: Source, K, T>() -> Shape {
    let most = match size_of::<K>() + size_of::<T>() {
        _ if S::BYTES == 0 => 1,
        ..=8 => 8,
        9..=32 => 4,
        _ => 1,
    };
    let width = if Shape::of::<S, ()>(1).width < most { Shape::of::<S, ()>(1).width } else { most };
    Shape::with_width::<S, ()>(width, most / width)
}

/// The positions that a block takes at a time.
pub const fn tile<S: Source, K, T>() -> usize {
    shape::<S, K, T>().slots() * bounds::<K, T>().threads as usize
}

/// One thread's part of the phase.
struct Pass<'a, S, R, O: Aggregate<V>, K: Copy, V> {
    program: &'a GroupBy<S, R, O>,
    work: Work,
    /// The warp's busy key, once it has one.
    busy: Option<Key<K>>,
    /// This thread's total of that key.
    busy_total: Option<O::Total>,
    /// The last item, which has not yet gone to a table.
    last: Option<(Key<K>, O::Total)>,
    /// The keys that this thread has put into the global table.
    claimed: u32,
    /// The probes for a search there, or zero once one has given up and the phase has failed.
    probes: u32,
}

impl<S: Source<Item = (K, V)>, K: Element, V: Element, R: Rule<K>, O: Aggregate<V>> Pass<'_, S, R, O, K, V> {
    const IS_STORED: bool = is_stored::<K, R::Hashing>();

    #[inline(always)]
    fn cache(&self) -> Table<K, R::Hashing, O::Cell> {
        Table::at(Address::Shared(Shared::<u8>::at(0).address(0)), self.work.cache)
    }

    #[inline(always)]
    fn same(&self, left: &Key<K>, right: &Key<K>) -> bool {
        // SAFETY: such keys are stored.
        let same_keys =
            || unsafe { self.program.rule.same(left.stored.assume_init_ref(), right.stored.assume_init_ref()) };
        left.word == right.word && (!Self::IS_STORED || same_keys())
    }

    #[inline(always)]
    unsafe fn add_globally(&mut self, key: &Key<K>, total: O::Total) {
        let (GroupBy { rule, op, .. }, table) = (self.program, GroupBy::<S, R, O>::global(&self.work));
        // SAFETY: the table is the plan's.
        unsafe {
            match table.claim(key, (self.work.seed, self.probes), |left, right| rule.same(left, right)) {
                Some((slot, is_new)) => {
                    self.claimed += u32::from(is_new);
                    op.add(table.cell(slot, machine::block()), total);
                }
                None => self.probes = 0,
            }
        }
    }

    #[inline(always)]
    unsafe fn add(&mut self, (key, total): (Key<K>, O::Total)) {
        let (GroupBy { rule, op, .. }, cache) = (self.program, self.cache());
        // SAFETY: the cache was cleared before the first barrier.
        unsafe {
            match cache
                .claim(&key, (self.work.cache_seed, self.work.cache.probes), |left, right| rule.same(left, right))
            {
                Some((slot, _)) => op.add(cache.cell(slot, machine::thread()), total),
                None => self.add_globally(&key, total),
            }
        }
    }

    /// The warp's total of its busy key, which lane 0 gets. Every lane makes the call.
    #[inline(always)]
    fn collect_busy(&mut self) -> Option<(Key<K>, O::Total)> {
        let total = warp::reduce(self.busy_total.take(), &Totals::new(&self.program.op));
        self.busy.zip(total).filter(|_| machine::lane() == 0)
    }

    /// Makes one lane's key the busy one, if far more lanes have that than have the old one. Every lane makes the call.
    #[inline(always)]
    unsafe fn elect(&mut self, own: Option<Key<K>>, round: u32) {
        let present = machine::ballot(own.is_some());
        if present == 0 {
            return;
        }
        let first = round.wrapping_mul(11) % LANES;
        let lane = Lane::At((first + present.rotate_right(first).trailing_zeros()) % LANES);
        let Key { word, stored } = own.unwrap_or(Key { word: 0, stored: MaybeUninit::uninit() });
        let is_narrow = const { tag_bytes::<K, R::Hashing>() == 4 };
        let word = if is_narrow { machine::shuffle(word as u32, lane).into() } else { machine::shuffle(word, lane) };
        let votes = |word| machine::ballot(own.is_some_and(|own| word == Some(own.word))).count_ones();
        let (new, old) = (votes(Some(word)), votes(self.busy.map(|busy| busy.word)));
        if new >= 2 * old + 4 {
            if let Some(item) = self.collect_busy() {
                // SAFETY: the two functions have the same conditions.
                unsafe { self.add(item) };
            }
            self.busy =
                Some(Key { word, stored: if Self::IS_STORED { machine::shuffle(stored, lane) } else { stored } });
        }
    }

    /// Takes what a position yields. If there is a `round`, every lane makes the call, and there is an election.
    #[inline(always)]
    unsafe fn visit(&mut self, item: Option<(K, V)>, round: Option<u32>) {
        let GroupBy { op, .. } = self.program;
        let item = item.map(|(key, value)| (self.program.key(key, self.work.seed), op.lift(value)));
        // SAFETY: the functions have the same conditions.
        unsafe {
            if let Some(round) = round {
                self.elect(item.map(|(key, _)| key), round);
            }
            let Some((key, total)) = item else { return };
            if self.busy.is_some_and(|busy| self.same(&busy, &key)) {
                self.busy_total = Some(Totals::new(op).after(self.busy_total, total));
            } else if let Some((last, before)) = self.last.filter(|(last, _)| self.same(last, &key)) {
                self.last = Some((last, op.combine(before, total)));
            } else if let Some(last) = self.last.replace((key, total)) {
                self.add(last);
            }
        }
    }
}

impl<S: Source<Item = (K, V)>, K: Element, V: Element, R: Rule<K>, O: Aggregate<V>> GroupBy<S, R, O> {
    /// # Safety
    /// The table is zeros, the block has shared memory for its cache, and the source has the positions from `start` to `end`.
    #[inline(always)]
    pub(super) unsafe fn pass<I: Source<Item = (K, V)>>(&self, source: &I, [mut start, end]: [usize; 2], work: Work) {
        let (thread, threads, mut round) =
            (machine::thread(), const { bounds::<K, O::Total>().threads }, machine::warp());
        let (shape, tile) = const { (shape::<I, K, O::Total>(), tile::<I, K, O::Total>()) };
        let mut pass = Pass {
            program: self,
            work,
            busy: None,
            busy_total: None,
            last: None,
            claimed: 0,
            probes: work.size.probes,
        };
        // SAFETY: every position is below the length. Barriers stand between clearing the cache, filling it and reading it.
        unsafe {
            let (mut piece, pieces) = (thread, Table::<K, R::Hashing, O::Cell>::bytes(work.cache) as u32 / 16);
            while piece < pieces {
                Shared::<[u32; 4]>::at(0).write(piece, [0; 4]);
                piece += machine::rolled(threads);
            }
            machine::barrier();
            // A warp leaves once one of its own searches has given up. With a table so full, the others soon follow.
            while shape.slots() > 1 && start + tile <= end && machine::ballot(pass.probes == 0) == 0 {
                let batch = shape.striped(start, thread, threads);
                let fetched = source.fetch(batch);
                batch.each(
                    #[inline(always)]
                    |entry| pass.visit(source.unpack(&fetched, entry), (entry.slot == 0).then_some(round)),
                );
                (start, round) = (start + tile, round + 1);
            }
            while start < end && machine::ballot(pass.probes == 0) == 0 {
                let position = start + thread as usize;
                pass.visit(if position < end { source.item_at(position) } else { None }, Some(round));
                (start, round) = (start + threads as usize, round + 1);
            }
            let mut held = [pass.last, pass.collect_busy()];
            for _ in 0..machine::rolled(2) {
                held[0].into_iter().for_each(|item| pass.add(item));
                held[0] = held[1];
            }

            machine::barrier();
            let (cache, mut slot) = (pass.cache(), thread as usize);
            while slot <= work.cache.slots {
                if let Some(key) = cache.key_at(slot) {
                    pass.add_globally(&key, self.total(&cache, slot, work.cache.copies));
                }
                slot += threads as usize;
            }
            let claimed = warp::reduce_full(u64::from(pass.claimed), &Sum);
            if (machine::lane() == 0) & (claimed > 0) {
                machine::atomic_add(&raw mut (*work.counters).keys[0], claimed);
            }
            super::count_lanes(&raw mut (*work.counters).overflows, pass.probes == 0);
        }
    }
}
