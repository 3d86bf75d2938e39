//! Group-by: one total for each distinct key of some `(key, value)` items, which come in any order.
//!
//! The host first estimates the number of groups from a [`SAMPLE`], and then takes one of three ways:
//!
//! | Groups | Phases |
//! |---|---|
//! | Thousands, or any number of few items | [`AGGREGATE`] fills a table in global memory, through one in each block's shared memory. [`EXTRACT`] writes its entries |
//! | Millions | [`PARTITION`] first splits the items by hash, so that each block of [`AGGREGATE_PARTS`] meets only thousands of keys |
//! | More | [`ROWS`] writes the items to two arrays, the host sorts those, and [`RUNS`] reduces them by key |
//!
//! A search in the table gives up after some probes. The host then starts again with a larger one, or with the sort.

use core::mem::MaybeUninit;

use self::aggregate::{Aggregate, Totals};
use self::table::{Key, Size, Table};
use super::by_key::{self, ReduceByKey};
use super::then::Then;
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::hash::Seed;
use crate::hash::key::{Rule, is_stored, tag_bytes};
use crate::machine::{self, Address};
use crate::pending::Pending;
use crate::program::{Bounds, Program, expands_as};
use crate::slice::Slice;
use crate::source::{self, IndexedSource, Map, Source};

pub mod aggregate;
pub mod append;
mod groups;
pub mod merge;
pub mod partition;
pub mod pass;
pub mod sample;
mod skew;
pub mod table;

/// The phase that reduces sorted rows. It comes first, because it is that of [`ReduceByKey`] and is launched by its plan.
pub const RUNS: usize = 0;
/// The phase that counts the keys of some random positions, with a thread for each.
pub const SAMPLE: usize = 1;
/// The phase that adds every item to the table. Each block takes [`Work::share`] positions.
pub const AGGREGATE: usize = 2;
/// The phase that writes the table's keys and totals, with a block for each [`append::SLOTS_TILE`] of its slots.
pub const EXTRACT: usize = 3;
/// The phase that writes the items' words and values, with a block for each [`append::rows_tile`] of the positions.
pub const ROWS: usize = 4;
/// The phase that counts or moves the items of each part.
pub const PARTITION: usize = 5;
/// [`AGGREGATE`] for the items that [`PARTITION`] has moved, with a block for each share of them.
pub const AGGREGATE_PARTS: usize = 6;

/// Combines the values of each key.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct GroupBy<S, R, O> {
    #[doc(hidden)]
    pub source: S,
    #[doc(hidden)]
    pub rule: R,
    #[doc(hidden)]
    pub op: O,
    #[doc(hidden)]
    pub pending: Pending,
}

/// What the kernels tell the host. It starts as zeros.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Counters {
    /// The keys that have come at least once, and in a sample those that have come at least twice and three times.
    pub keys: [u64; 3],
    /// The items that a sample has had, or that have been written.
    pub items: u64,
    /// The items of a sample that have one at the next position, and those where that has the same key.
    pub neighbours: [u64; 2],
    /// The blocks of a sample that are done.
    pub tickets: u32,
    /// Not zero if a search in the table has given up.
    pub overflows: u64,
}

/// The plan of all phases but [`RUNS`] and [`PARTITION`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Work {
    /// The seed of the keys' words, and of the table in global memory.
    pub seed: Seed,
    /// That of the table in shared memory. By the first, the keys of one part would all fall near one slot.
    pub cache_seed: Seed,
    /// The table in global memory.
    pub table: *mut u8,
    /// Its size.
    pub size: Size,
    /// The size of the table in each block's shared memory.
    pub cache: Size,
    /// Gets the counts.
    pub counters: *mut Counters,
    /// Null, or memory of the host's that [`SAMPLE`] and [`EXTRACT`] copy the counts to.
    pub mailbox: *mut Counters,
    /// The positions for each block of [`AGGREGATE`].
    pub share: usize,
    /// Room for the keys and for the values that are written. For [`AGGREGATE_PARTS`], the items, and the start and end of each share.
    pub arrays: [*mut u8; 2],
}

/// The sorted rows.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Rows {
    /// The keys and the values.
    pub arrays: [*mut u8; 2],
    /// Their number.
    pub len: usize,
}

/// The plan of [`RUNS`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Runs<K: Copy, T: Copy> {
    /// That of the reduction, which its own host half writes.
    pub reduction: MaybeUninit<by_key::Plan<K, T>>,
    /// What it reduces.
    pub rows: Rows,
}

/// The plan of any phase.
#[derive(Clone, Copy)]
#[repr(C)]
pub union Plan<K: Copy, T: Copy> {
    work: Work,
    runs: Runs<K, T>,
    partition: partition::Plan,
}

impl<S: Source<Item = (K, V)>, K: Element, V: Element, R: Rule<K>, O: Aggregate<V>> GroupBy<S, R, O> {
    /// Whether the keys are words that the radix sort takes, with values that are worth moving in its passes.
    #[doc(hidden)]
    pub const CAN_SORT: bool = !is_stored::<K, R::Hashing>() && matches!(size_of::<K>(), 4 | 8) && size_of::<V>() <= 64;

    /// Whether the items are small enough to stage.
    #[doc(hidden)]
    pub const CAN_PARTITION: bool = matches!(size_of::<(K, V)>(), 1..=64);

    /// Applies a function to each group's `(key, total)`, for one vector, or for several after `unzip`.
    #[inline(always)]
    pub fn map<U: Element, F: Fn((K, O::Total)) -> U + Sync>(self, function: F) -> Then<Self, F, usize> {
        Then::new(self, function)
    }

    /// The reduction of sorted rows.
    ///
    /// # Safety
    /// [`ROWS`] has written them, and they stay as they are while the result is used.
    #[doc(hidden)]
    #[inline(always)]
    #[allow(clippy::type_complexity)]
    pub unsafe fn runs(
        &self,
        Rows { arrays: [keys, values], len }: Rows,
    ) -> core::mem::ManuallyDrop<
        ReduceByKey<
            Slice<'_, K>,
            impl Fn(&K, &K) -> bool + Sync,
            impl IndexedSource<Item = O::Total>,
            Totals<'_, O, V>,
        >,
    > {
        // SAFETY: the caller vouches for the arrays.
        let (keys, values) =
            unsafe { (Slice::from_raw_parts(keys.cast(), len), Slice::<V>::from_raw_parts(values.cast(), len)) };
        let (rule, op) = (&self.rule, &self.op);
        core::mem::ManuallyDrop::new(ReduceByKey {
            keys,
            same: move |left: &K, right: &K| rule.same(left, right),
            values: Map::total(values, move |_, value| op.lift(value)),
            op: Totals::new(op),
            pending: Pending::here(),
        })
    }

    #[inline(always)]
    fn key(&self, key: K, seed: Seed) -> Key<K> {
        let is_stored = const { is_stored::<K, R::Hashing>() };
        let stored = if is_stored { MaybeUninit::new(self.rule.canonical(key)) } else { MaybeUninit::uninit() };
        Key { word: self.rule.word(&key, seed), stored }
    }

    #[inline(always)]
    fn global(work: &Work) -> Table<K, R::Hashing, O::Cell> {
        Table::at(Address::Global(work.table), work.size)
    }

    /// The total of a slot's cells.
    ///
    /// # Safety
    /// The slot has a key, and all additions to it are done.
    #[inline(always)]
    unsafe fn total(&self, table: &Table<K, R::Hashing, O::Cell>, slot: usize, copies: u32) -> O::Total {
        let (mut total, mut copy) = (None, 0);
        // SAFETY: whoever has put a key there has added to one of its cells.
        unsafe {
            while copy < copies {
                // Neighbouring threads start at different copies, and so in different banks.
                let own = self.op.total(table.cell(slot, copy + machine::lane()).read());
                (total, copy) =
                    (crate::op::BinaryOp::join(&Totals::new(&self.op), total, own), copy + machine::rolled(1));
            }
            total.unwrap_unchecked()
        }
    }
}

/// A program with the launch bounds and the layout of [`GroupBy::runs`], whose own type has no name.
type LikeRuns<'a, K, T, O> = ReduceByKey<Slice<'a, K>, fn(&K, &K) -> bool, Slice<'a, T>, O>;

impl<S: Source<Item = (K, V)>, K: Element, V: Element, R: Rule<K>, O: Aggregate<V>> Program for GroupBy<S, R, O> {
    type Value = ();
    type Items = (K, O::Total);
    type Plan = Plan<K, O::Total>;
    const PHASES: &'static [Bounds] = &[
        LikeRuns::<K, O::Total, Totals<O, V>>::PHASES[0],
        Bounds { threads: sample::THREADS, blocks: 0 },
        pass::bounds::<K, O::Total>(),
        Bounds { threads: append::THREADS, blocks: 0 },
        Bounds { threads: append::THREADS, blocks: 0 },
        Bounds { threads: partition::THREADS, blocks: 0 },
        pass::bounds::<K, O::Total>(),
    ];
    const LAYOUT: Fingerprint = {
        assert!(size_of::<(K, O::Total)>() <= 1024, "a group's key and value are at most 1024 bytes together");
        LikeRuns::<K, O::Total, Totals<O, V>>::LAYOUT.and(V::LAYOUT).room_for::<O::Cell>().room_for::<(K, V)>()
    }
    .number(pass::tile::<S, K, O::Total>() as u64)
    .number(append::rows_tile::<S>() as u64)
    .number(partition::most_rows::<S>() as u64);

    expands_as!(source: S);

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        source::check_rereadable(&self.source)
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.source.positions(), 0]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Self::Plan) {
        // SAFETY: the caller's plan, grid and shared memory are those of this phase.
        unsafe {
            if const { PHASE == SAMPLE } {
                self.sample(plan.work);
            } else if const { PHASE == AGGREGATE } {
                let start = machine::block() as usize * plan.work.share;
                self.pass(&self.source, [start, self.source.positions().min(start + plan.work.share)], plan.work);
            } else if const { PHASE == PARTITION && Self::CAN_PARTITION } {
                let (seed, is_wide) = (plan.partition.seed, const { tag_bytes::<K, R::Hashing>() == 8 });
                partition::run(&self.source, |(key, _)| seed.hash(self.rule.word(key, seed), is_wide), plan.partition);
            } else if const { PHASE == AGGREGATE_PARTS && Self::CAN_PARTITION } {
                let [items, shares] = plan.work.arrays;
                let share = machine::load(shares.cast::<[usize; 2]>().add(machine::block() as usize));
                self.pass(&Slice::<(K, V)>::from_raw_parts(items.cast(), share[1]), share, plan.work);
            } else if const { PHASE == EXTRACT } {
                self.extract(plan.work);
            } else if const { PHASE == ROWS && Self::CAN_SORT } {
                self.rows(plan.work);
            } else if const { PHASE == RUNS && Self::CAN_SORT } {
                self.runs(plan.runs.rows).run::<0>(plan.runs.reduction.assume_init());
            }
        }
    }
}

/// Adds the number of lanes that say yes to a counter. Every lane makes the call.
///
/// # Safety
/// The counter is valid.
#[inline(always)]
unsafe fn count_lanes(counter: *mut u64, yes: bool) {
    let lanes = machine::ballot(yes).count_ones();
    if (machine::lane() == 0) & (lanes > 0) {
        // SAFETY: the caller vouches for the counter.
        unsafe { machine::atomic_add(counter, lanes.into()) };
    }
}
