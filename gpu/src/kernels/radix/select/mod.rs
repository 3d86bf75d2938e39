//! The key of a given rank, or all the keys up to it, without sorting.
//!
//! The search keeps a range of keys that holds the wanted one. Each `round` cuts the range into 2048 buckets, counts the keys
//! in each, and keeps the bucket that has the rank. This follows AIR top-k (Zhang, Naruse, Li and Wang, "Parallel Top-K
//! Algorithms on GPU: A Comprehensive Study and New Methods", 2023), with these changes:
//!
//! - A round also finds the least and the greatest key in the range, so shared digits and ties end the search early.
//! - Each warp has one unbroken `span` of the input throughout, and gathers the keys that still matter into a list of its
//!   own. That keeps them in order, so `write` can take the earliest of equal keys.
//! - For a low rank in a long input, the first rounds read only a sample, and guess a key beyond the wanted one. The input is
//!   then read once and not twice. If the guess was too low, the search goes on above it.

mod round;
mod span;
mod write;

use super::digits;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::machine::{LANES, Shared};
use crate::number::Integer;
use crate::order::Order;
use crate::program::{Bounds, Program};
use crate::slice::{Slice, SliceMut};

pub use span::SpanState;

/// The phase that narrows the range.
pub const ROUND: usize = 0;
/// The phase that writes the keys up to the rank.
pub const WRITE: usize = 1;

/// Threads in a block.
pub const THREADS: u32 = 512;
/// Blocks on a multiprocessor.
pub const BLOCKS: u32 = 2;
/// The bits of the range that a round decides.
pub const ROUND_BITS: u32 = 11;
const BUCKETS: u32 = 1 << ROUND_BITS;
const WARPS: u32 = THREADS / LANES;

/// The offset of two arrays with a pair of numbers for each warp. Before them is a slot for a broadcast.
const PAIRS: u32 = 16;
/// The offset of the buckets' counters. One more counts the keys outside the range, which saves a branch.
const COUNTERS: u32 = PAIRS + Shared::<[u64; 2]>::bytes(2 * WARPS);
/// The shared memory of a block.
pub const SHARED_BYTES: u32 = COUNTERS + Shared::<u32>::bytes(BUCKETS + 1);

/// The keys that a warp reads at once.
pub const fn batch_len<K>() -> u32 {
    digits::batch::<K>() as u32 * LANES
}

/// What the rounds so far have found. Zeros stand for the range of all keys.
#[derive(Clone, Copy)]
#[repr(C)]
struct Progress {
    /// The least key of the range.
    low: u64,
    /// The complement of the greatest.
    not_high: u64,
    /// How many keys are less than the range.
    lesser: u64,
    /// How many keys still matter, or zero if that is not known.
    candidates: u64,
    /// Whether the range is final: its keys are all equal, or all wanted.
    is_found: bool,
    /// Whether each span's state also has its counts for the final range.
    is_counted: bool,
}

impl Progress {
    #[inline(always)]
    fn range<K: Integer>(&self) -> (K, K) {
        (K::truncate(self.low), K::truncate(!self.not_high))
    }
}

/// The device memory that the rounds share. It starts as zeros.
#[repr(C)]
pub struct Search {
    progress: Progress,
    /// The complement of the least key that this round has seen in the range, and the greatest.
    extremes: [u64; 2],
    counts: [u64; BUCKETS as usize],
}

/// What a round reads, and what it may do.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Round {
    /// Reads the first batch of each span.
    Sample,
    /// The same, and then starts the real search, with the range of all the keys up to the bucket that it has found.
    Guess,
    /// Reads all the keys, which all still matter.
    First,
    /// Reads the candidates, and gathers them if they are few.
    Later,
}

/// The launch plan. Every launch has the same grid.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan<K> {
    /// See the type.
    pub search: *mut Search,
    /// One for each warp. They start as zeros.
    pub spans: *mut SpanState,
    /// A zero for each block.
    pub statuses: *mut u64,
    /// Zero before and after the launch.
    pub counter: *mut u32,
    /// `room` keys for each warp.
    pub listed_keys: *mut K,
    /// As many indices into the spans, if positions are wanted.
    pub listed_indices: *mut u32,
    /// The rank among the keys that the round reads.
    pub rank: usize,
    /// The most candidates in all that are worth gathering.
    pub few: usize,
    /// The keys in a span: whole batches, which cover the input and the part of a vector before it. A block has fewer than
    /// 2^31.
    pub span: u32,
    /// The most keys in a list: a multiple of 16.
    pub room: u32,
    /// See the type.
    pub round: Round,
}

/// Finds the key that a stable sort would put at `rank`.
pub struct Select<'a, K> {
    /// The keys' bits.
    pub keys: Slice<'a, K>,
    /// What the bits mean.
    pub order: Order<K>,
    /// Below the number of keys.
    pub rank: usize,
    /// Gets that key if it has room for one. With room for `rank + 1` it gets all the keys up to that one, unsorted, but with
    /// equal keys in the order of the input.
    pub output: SliceMut<'a, K>,
    /// Empty, or gets the positions of the `rank + 1` keys.
    pub positions: SliceMut<'a, usize>,
}

impl<K: Integer> Select<'_, K> {
    /// Whether the keys before the rank are wanted too.
    #[inline(always)]
    pub fn keeps_lesser(&self) -> bool {
        self.output.len() > self.rank
    }
}

impl<K: Integer> Program for Select<'_, K> {
    type Value = ();
    type Items = ();
    type Plan = Plan<K>;
    const PHASES: &'static [Bounds] = &[Bounds { threads: THREADS, blocks: BLOCKS }; 2];
    const LAYOUT: Fingerprint = K::LAYOUT.number(size_of::<Search>() as u64).number(size_of::<SpanState>() as u64);

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        let (keys, positions, all) = (self.output.len(), self.positions.len(), self.rank + 1);
        Misuse::unless(self.rank < self.keys.len(), "the rank must be below the length")?;
        let fits = ((keys == 1) | (keys == all)) & ((positions == 0) | (positions == all) & (keys == all));
        Misuse::unless(fits, "the outputs must fit the rank")
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.keys.len(), self.rank]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Plan<K>) {
        // SAFETY: the caller launches the phases in order, with the plan and the grid that they ask for.
        unsafe { if const { PHASE == ROUND } { round::run(self, &plan) } else { write::run(self, &plan) } }
    }
}
