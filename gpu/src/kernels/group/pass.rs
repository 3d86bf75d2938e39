//! The phase that adds every item to the table.
//!
//! An item that [has not joined another](super::skew) goes to the block's table in shared memory, the *cache*. With few groups that
//! holds them all. With many it holds the first that come, among which are the frequent ones, and its searches give up at once. The
//! other items go to the table in global memory, and at the end so do the caches' totals.
//!
//! Many cells can only be changed by compare-and-swap or under a lock. A thread that has lost such a race a few times gives the key
//! one more slot in the cache, which few other threads use.
//!
//! Each block takes one unbroken part of the input. Where keys drift, as in a log, the blocks then work on different ones.

use super::aggregate::Aggregate;
use super::groups::{Group, Groups, MOST_SLOTS};
use super::table::{Key, Table};
use super::{GroupBy, Work};
use crate::collective::warp;
use crate::element::Element;
use crate::hash::key::{Rule, is_stored, tag_bytes};
use crate::machine::{self, Address, Lane, Shared};
use crate::op::Sum;
use crate::program::Bounds;
use crate::source::{Batch, BatchEntry, Shape, Source};

/// The most threads in a block.
pub const THREADS: u32 = 512;

/// The launch bounds for groups of these types.
pub const fn bounds<K, T>() -> Bounds {
    match size_of::<K>() + size_of::<T>() {
        ..=8 => Bounds { threads: THREADS, blocks: 2 },
        9..=16 => Bounds { threads: THREADS * 3 / 4, blocks: 2 },
        17..=64 => Bounds { threads: THREADS, blocks: 1 },
        _ => Bounds { threads: THREADS / 2, blocks: 1 },
    }
}

/// A thread's batch. The kernel has a copy of its work for each position, so the longer work has the fewer.
const fn shape<S: Source, K, T>() -> Shape {
    let most = match size_of::<K>() + size_of::<T>() {
        _ if S::BYTES == 0 => 1,
        ..=8 => MOST_SLOTS,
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

/// The races for a cell in the cache that a thread loses before it takes another slot.
const TRIES: u32 = 4;

/// One thread's part of the phase.
pub(super) struct Pass<'a, S, R, O: Aggregate<V>, K: Copy, V> {
    pub program: &'a GroupBy<S, R, O>,
    work: Work,
    /// The address of the cache.
    shared: u32,
    /// The warp's busy key, if it has had an election. Until then the word is zero, which a stored key's never is.
    pub busy: Key<K>,
    pub has_busy: bool,
    /// This thread's total of that key. It starts as the identity if there is one, which spares each item a test.
    pub busy_total: Option<O::Total>,
    /// Whether the last batch that the warp thinned out lost many groups by that.
    pub is_skewed: bool,
    /// The keys that this thread has put into the global table.
    claimed: u32,
    /// The probes for a search there, or zero once one has given up and the phase has failed.
    probes: u32,
}

impl<S: Source<Item = (K, V)>, K: Element, V: Element, R: Rule<K>, O: Aggregate<V>> Pass<'_, S, R, O, K, V> {
    pub const IS_STORED: bool = is_stored::<K, R::Hashing>();
    pub const IS_WIDE: bool = tag_bytes::<K, R::Hashing>() == 8;

    #[inline(always)]
    fn cache(&self) -> Table<K, R::Hashing, O::Cell> {
        Table::at(Address::Shared(self.shared), self.work.cache)
    }

    /// Turns a key into its form in the cache, and back. There the word that needs the side slot, and so a slow search, is a random
    /// one and not zero.
    #[inline(always)]
    fn salted(&self, key: Key<K>) -> Key<K> {
        Key { word: Self::cut(key.word) ^ if Self::IS_STORED { 0 } else { self.work.cache_seed.salt().into() }, ..key }
    }

    /// The same word, of which the compiler then knows if it is narrow.
    #[inline(always)]
    pub fn cut(word: u64) -> u64 {
        if Self::IS_WIDE { word } else { (word as u32).into() }
    }

    #[inline(always)]
    pub fn same(&self, left: &Key<K>, right: &Key<K>) -> bool {
        // SAFETY: such keys are stored, if their words are not zero, and one of the two is an item's.
        let same_keys =
            || unsafe { self.program.rule.same(left.stored.assume_init_ref(), right.stored.assume_init_ref()) };
        Table::<K, R::Hashing, O::Cell>::is_same_word(left.word, right.word) && (!Self::IS_STORED || same_keys())
    }

    #[inline(always)]
    unsafe fn add_globally(&mut self, (key, mut total): Group<K, O::Total>) {
        let (GroupBy { rule, op, .. }, table) = (self.program, GroupBy::<S, R, O>::global(&self.work));
        let search = (table.home(self.work.seed.hash(key.word, Self::IS_WIDE)), self.probes);
        // SAFETY: the table is the plan's.
        unsafe {
            let Some((slot, is_new)) = table.claim(&key, search, |left, right| rule.same(left, right)) else {
                return self.probes = 0;
            };
            self.claimed += u32::from(is_new);
            while let Some(left) = op.try_add(table.cell(slot, machine::block()), total) {
                total = left;
                machine::pause(64);
            }
        }
    }

    /// Adds to the cache or else to the global table, with a search that may put the key there.
    #[inline(always)]
    pub unsafe fn add_slowly(&mut self, (key, mut total): Group<K, O::Total>) {
        let (GroupBy { rule, op, .. }, cache, cached) = (self.program, self.cache(), self.salted(key));
        let mut hash = self.work.cache_seed.hash(cached.word, Self::IS_WIDE);
        // SAFETY: the cache was cleared before the first barrier. A thread that has claimed a slot leaves it only after it has lost
        // a race for its cell, to a thread that adds to it.
        unsafe {
            let claim = |hash| cache.claim_by_buckets(&cached, hash, |left, right| rule.same(left, right));
            let Some(mut slot) = claim(hash) else { return self.add_globally((key, total)) };
            let mut lost = 0;
            while let Some(left) = op.try_add(cache.cell(slot, machine::thread()), total) {
                (total, lost) = (left, lost + 1);
                machine::pause(0);
                if lost == TRIES {
                    hash = hash.wrapping_add((machine::thread() % 31 + 1).wrapping_mul(0x9e37_79b9));
                    slot = claim(hash).unwrap_or(slot);
                }
            }
        }
    }

    /// Moves the group of a slot to the cache, if its key is in the first bucket that a search looks at, as nearly all are. This has no
    /// loop, and takes few instructions.
    #[inline(always)]
    unsafe fn add_quickly(&self, groups: &mut Groups<K, O::Total>, slot: usize) {
        let (key, is_present) = (groups.key(slot), groups.has(slot));
        if (Self::IS_STORED || !S::IS_INDEXED) && !is_present {
            return;
        }
        let (GroupBy { rule, op, .. }, cache, cached) = (self.program, self.cache(), self.salted(key));
        let home = cache.home(self.work.cache_seed.hash(cached.word, Self::IS_WIDE));
        // SAFETY: the cache was cleared before the first barrier, and only a slot with a group has its total or its stored key read.
        unsafe {
            let found =
                cache.find_in_bucket(&cached, home, |left, right| rule.same(left, right)).0.filter(|_| is_present);
            let left = found.and_then(|found| op.try_add(cache.cell(found, machine::thread()), groups.total(slot)));
            groups.remove_if(slot, found.is_some());
            left.into_iter().for_each(|left| groups.put(slot, (key, left)));
        }
    }

    /// Takes what the positions of a batch yield. Every lane makes the call.
    #[inline(always)]
    unsafe fn visit(&mut self, batch: Batch, round: u32, item: impl Fn(BatchEntry) -> Option<(K, V)>) {
        let (program, seed, mut groups) = (self.program, self.work.seed, Groups::new());
        batch.each(
            #[inline(always)]
            |entry| {
                if let Some((key, value)) = item(entry) {
                    groups.put(entry.slot, (program.key(key, seed), program.op.lift(value)));
                }
            },
        );
        // SAFETY: the functions have the same conditions.
        unsafe {
            self.thin_out(&mut groups, batch.shape, round);
            for slot in 0..batch.shape.slots() {
                self.add_quickly(&mut groups, slot);
            }
            // The groups that are left have waited until here, so that the kernel has one copy of the slow path for all of them.
            while let Some((key, total)) = groups.pop(batch.shape.slots()) {
                self.add_slowly((Key { word: Self::cut(key.word), ..key }, total));
            }
        }
    }
}

impl<S: Source<Item = (K, V)>, K: Element, V: Element, R: Rule<K>, O: Aggregate<V>> GroupBy<S, R, O> {
    /// The total of no values, if there is one.
    #[inline(always)]
    pub(super) fn identity(&self) -> Option<O::Total> {
        // SAFETY: zeros are a valid cell.
        self.op.total(unsafe { core::mem::zeroed() })
    }

    /// # Safety
    /// The table is zeros, the block has shared memory for its cache, and the source has the positions from `start` to `end`.
    #[inline(always)]
    pub(super) unsafe fn pass<I: Source<Item = (K, V)>>(&self, source: &I, [mut start, end]: [usize; 2], work: Work) {
        let (thread, threads, mut round) = (machine::thread(), const { bounds::<K, O::Total>().threads }, 0);
        let (shape, tile) = const { (shape::<I, K, O::Total>(), tile::<I, K, O::Total>()) };
        // Without the shuffle, ptxas would read this address from a slow special register again for every item.
        let shared = machine::shuffle(Shared::<u8>::at(0).address(0), Lane::At(0));
        let mut pass = Pass {
            program: self,
            work,
            shared,
            busy: Key::NONE,
            has_busy: false,
            is_skewed: false,
            busy_total: self.identity(),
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
                pass.visit(batch, round, |entry| source.unpack(&fetched, entry));
                (start, round) = (start + tile, round + 1);
            }
            while start < end && machine::ballot(pass.probes == 0) == 0 {
                let batch = Shape { width: 1, rows: 1 }.striped(start, thread, threads);
                pass.visit(
                    batch,
                    round,
                    |entry| if entry.position < end { source.item_at(entry.position) } else { None },
                );
                (start, round) = (start + threads as usize, round + 1);
            }
            pass.flush_busy();

            machine::barrier();
            let (cache, mut slot) = (pass.cache(), thread as usize);
            while slot <= work.cache.slots {
                if let Some(key) = cache.key_at(slot) {
                    pass.add_globally((pass.salted(key), self.total(&cache, slot, work.cache.copies)));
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
