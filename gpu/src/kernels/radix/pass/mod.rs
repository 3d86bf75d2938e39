//! One pass of a sort: moves each item to its place by one digit, stably, reading and writing it once.
//!
//! This is Onesweep (Adinets and Merrill, "Onesweep: A Faster Least Significant Digit Radix Sort for GPUs", 2022). The
//! digit's histogram over the whole input is already known, so a tile needs only the digits' counts in the tiles before it.
//! It gets those by a decoupled look-back (Merrill and Garland, "Single-pass Parallel Prefix Scan with Decoupled
//! Look-back", 2016). A block takes tile after tile, and goes through these phases for each:
//!
//! | Phase | File | Work |
//! |---|---|---|
//! | Load | `rank` | Each warp reads an unbroken range of the tile's keys into registers |
//! | Count | `rank` | Each warp counts its digits. The block publishes the sums, and scans them into places in the tile |
//! | Rank | `rank` | Each key takes the next place of its warp and digit, and goes there in shared memory |
//! | Look back | `lookback` | Each thread finds where in the output the keys of one digit go, while the values are loaded into registers |
//! | Scatter keys | `scatter` | Neighbouring threads write neighbouring keys, and check their order |
//! | Scatter values | `scatter` | The values take the keys' room in shared memory, and follow them out |
//!
//! Onesweep ranks the keys of a warp with a vote on each bit. Here a key's place comes straight from an atomic add, which is
//! much faster, and is stable only if the lanes that meet at a counter are served in order. GPUs do so, but NVIDIA does not
//! promise it. So a tile whose keys fail the check is ranked again with votes, and scattered again.
//!
//! `layout` has a picture of the shared memory.

mod layout;
mod lookback;
mod rank;
mod scatter;

pub use layout::Shape;
use layout::{Header, Memory};
use lookback::Status;
pub use lookback::{PORTION, WINDOW};

use super::digits::{BEFORE, DIGITS};
use super::schedule::{self, Step};
use super::{Arrays, Plan, Sort, bytes, either};
use crate::machine;
use crate::number::Integer;
use crate::slice::Slice;
use crate::source;

/// Threads in a block: one for each digit.
pub const THREADS: u32 = DIGITS;
/// The most blocks on a multiprocessor, which leaves a thread 80 registers.
pub const BLOCKS: u32 = 3;

/// The bytes that one prefetch brings into the L2 cache.
const LINE_BYTES: u32 = 128;

/// # Safety
/// The plan is as its type says, and the count and all the earlier passes and portions have been launched.
#[inline(always)]
pub(super) unsafe fn run<K: Integer, const HAS_VALUES: bool>(sort: &Sort<K, HAS_VALUES>, plan: &Plan<K>) {
    // SAFETY: the count has written the schedule, and the barrier stands between the header's writes and its reads.
    unsafe {
        let [sorted, left_out] = machine::load(plan.schedule.cast::<[u32; 2]>());
        let Some(step) = Step::nth(sorted, plan.step, sort.is_apart()) else {
            // After an odd number of passes the first idle launch moves the items home, unless `finish` will.
            let is_first_idle = plan.step == sorted.count_ones() && plan.first == 0;
            if is_first_idle && left_out == 0 && !schedule::ends_at_home(sorted, sort.is_apart()) {
                move_home(sort, plan);
            }
            return;
        };
        if machine::thread() == 0 {
            let memory = Memory::<K, HAS_VALUES>::new(plan.shape);
            memory.header().write(0, Header { step, zero: 0 });
            memory.keys().write(BEFORE, K::ZERO);
            if HAS_VALUES {
                memory.origins().write(BEFORE, 0);
            }
            take_ticket::<K, HAS_VALUES>(plan);
        }
        machine::barrier();
        while let tile = Tile::current(sort, plan)
            && tile.number < plan.tiles
        {
            sort_tile(sort, plan, tile);
        }
    }
}

/// # Safety
/// The whole block calls this for the tile of its ticket. It ends with a barrier, before which it takes the next ticket.
#[inline(always)]
unsafe fn sort_tile<K: Integer, const HAS_VALUES: bool>(
    sort: &Sort<K, HAS_VALUES>,
    plan: &Plan<K>,
    tile: Tile<K, HAS_VALUES>,
) {
    // SAFETY: the phases come in order, and a barrier stands between each write to shared memory and others' reads.
    unsafe {
        tile.prefetch_keys();
        let mut keys = tile.load();
        tile.prefetch_values();
        let run = tile.count(&mut keys);
        Tile::current(sort, plan).rank(&mut keys);

        let tile = Tile::current(sort, plan);
        // The keys have left the registers, so the values can be on their way there during the look-back.
        // The code for 2-byte keys has none to spare on some GPUs.
        let early = if size_of::<K>() == 2 { None } else { Some(tile.fetch_values()) };
        tile.locate(run);
        // A ticket is taken as late as can be, since later tiles wait for the one that it stands for.
        let mut takes_ticket = !HAS_VALUES && tile.thread == 0;
        loop {
            if tile.thread == 0 {
                tile.memory().fault().write(0, 0);
            }
            machine::barrier();
            if !tile.afresh().scatter_keys() {
                machine::shared_or(tile.memory().fault().address(0), 1);
            }
            if core::mem::take(&mut takes_ticket) {
                take_ticket::<K, HAS_VALUES>(plan);
            }
            machine::barrier();
            if tile.memory().fault().read(0) == 0 {
                break;
            }
            tile.afresh().rank_with_votes();
        }
        if HAS_VALUES {
            let tile = tile.afresh();
            tile.scatter_values(&if let Some(fetched) = early { fetched } else { tile.fetch_values() });
            if tile.thread == 0 {
                take_ticket::<K, HAS_VALUES>(plan);
            }
            machine::barrier();
        }
    }
}

/// Gets the block its next tile. Tiles are handed out as blocks ask, so the look-back only waits for running ones.
///
/// # Safety
/// One thread calls this, between barriers within which no other reads the ticket.
#[inline(always)]
unsafe fn take_ticket<K: Integer, const HAS_VALUES: bool>(plan: &Plan<K>) {
    // SAFETY: the counter ends at zero, as each block takes one more ticket than it has tiles.
    unsafe {
        let ticket = machine::take_ticket(plan.counter, plan.tiles + machine::blocks());
        Memory::<K, HAS_VALUES>::new(plan.shape).ticket().write(0, ticket);
    }
}

/// # Safety
/// The whole grid calls this, and the items are in the plan's spare arrays.
#[inline(always)]
unsafe fn move_home<K: Integer, const HAS_VALUES: bool>(sort: &Sort<K, HAS_VALUES>, plan: &Plan<K>) {
    machine::mark("radix move home");
    for array in 0..machine::rolled(1 + u32::from(HAS_VALUES)) {
        let (from, to, len) = match array {
            0 => (plan.spare_keys.cast(), sort.keys.as_ptr().cast(), sort.keys.len() * size_of::<K>()),
            _ => (plan.spare_values, sort.values.as_ptr(), sort.values.len()),
        };
        // SAFETY: a spare array is as long as the caller's, and is aligned as that is.
        unsafe { bytes::copy::<THREADS>(from, to, len) };
    }
}

/// One thread's view of its block's tile.
///
/// For the `unsafe` methods: the whole block calls them in the order of [`sort_tile`], with the barriers that it has.
struct Tile<'a, K, const HAS_VALUES: bool> {
    sort: &'a Sort<'a, K, HAS_VALUES>,
    /// A copy, since LLVM leaves a plan that is borrowed across the tiles' loop in local memory.
    plan: Plan<K>,
    step: Step,
    /// The tile's place in its portion.
    number: u32,
    /// The position of its first item.
    first: usize,
    /// Its items, without the padding.
    len: u32,
    thread: u32,
}

/// The keys of one digit in a tile.
#[derive(Clone, Copy)]
struct Run {
    /// The place in the tile of the first.
    start: u32,
    len: u32,
}

impl<'a, K: Integer, const HAS_VALUES: bool> Tile<'a, K, HAS_VALUES> {
    /// The tile of the block's ticket.
    #[inline(always)]
    unsafe fn current(sort: &'a Sort<K, HAS_VALUES>, plan: &Plan<K>) -> Self {
        // SAFETY: a barrier has come since the ticket was taken.
        unsafe { Self::numbered(Memory::<K, HAS_VALUES>::new(plan.shape).ticket().read(0), sort, plan) }
    }

    /// The same tile, worked out again from shared memory. A compiler that can see what stays the same from one phase or
    /// tile to the next keeps it all in registers, which the keys need.
    #[inline(always)]
    unsafe fn afresh(&self) -> Self {
        // SAFETY: the header was written before this tile was made.
        unsafe { Self::numbered(self.number, self.sort, &self.plan) }
    }

    #[inline(always)]
    unsafe fn numbered(number: u32, sort: &'a Sort<K, HAS_VALUES>, plan: &Plan<K>) -> Self {
        // SAFETY: the header is written once, before the first barrier.
        let Header { step, zero } = unsafe { Memory::<K, HAS_VALUES>::new(plan.shape).header().read(0) };
        let first = plan.first + number as usize * plan.shape.len() as usize;
        let len = sort.keys.len().wrapping_sub(first).min(plan.shape.len() as usize) as u32;
        Self { sort, plan: *plan, step, number, first, len, thread: machine::thread() + zero }
    }

    #[inline(always)]
    fn memory(&self) -> Memory<K, HAS_VALUES> {
        Memory::new(self.plan.shape)
    }

    /// Whether this is the first pass of an argsort, which reads no values but makes them.
    #[inline(always)]
    fn makes_positions(&self) -> bool {
        self.sort.is_argsort() && self.plan.step == 0
    }

    /// The arrays that the pass reads.
    #[inline(always)]
    fn input(&self) -> Arrays<K> {
        let arrays = self.sort.arrays(&self.plan, !self.step.writes_home());
        let (sort, is_first) = (self.sort, self.sort.is_apart() & (self.plan.step == 0));
        let keys = either(is_first, sort.unsorted.as_ptr().cast_mut(), arrays.keys);
        Arrays { keys, values: either(is_first, sort.unsorted_values.as_ptr().cast_mut(), arrays.values) }
    }

    /// The arrays that the pass writes.
    #[inline(always)]
    fn output(&self) -> Arrays<K> {
        self.sort.arrays(&self.plan, self.step.writes_home())
    }

    /// The status of this thread's digit.
    #[inline(always)]
    fn status(&self) -> Status {
        Status::new(self.plan.statuses, self.number, self.thread, self.plan.step)
    }

    /// Starts to bring the keys of a later tile into the L2 cache.
    #[inline(always)]
    fn prefetch_keys(&self) {
        if self.plan.ahead == 0 {
            return;
        }
        // SAFETY: the input has all the keys.
        let keys = unsafe { Slice::from_raw_parts(self.input().keys, self.sort.keys.len()) };
        source::prefetch(&keys, self.first + self.plan.ahead as usize, self.plan.shape.len(), LINE_BYTES);
    }

    /// Starts to bring this tile's values into the L2 cache.
    #[inline(always)]
    fn prefetch_values(&self) {
        let (values, bytes) = self.values();
        if HAS_VALUES {
            // SAFETY: the input has the tile's values.
            source::prefetch(&unsafe { Slice::from_raw_parts(values, bytes as usize) }, 0, bytes, LINE_BYTES);
        }
    }
}
