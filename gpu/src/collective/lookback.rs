//! A scan across the whole grid in one pass: each tile learns the combination of all the tiles before it.
//!
//! This is decoupled look-back with two levels. Tiles form groups of 32. Every tile publishes its own total. The last
//! tile of a group publishes the group's total, and then the running total through the group. A tile combines the
//! nearest running total, the group totals after it, and the totals of the tiles before it in its own group.
//!
//! - The chain of waiting advances 32 tiles a step, so it keeps up with memory.
//! - Each group has cache lines of its own, and only its last tile looks far back. Hundreds of tiles polling the same few
//!   lines would be bound by one slice of the L2 cache.
//! - Groups are folded strictly from left to right and tiles in a fixed tree. Which running total a group happens to find
//!   therefore does not change the grouping, and float results are the same on every run.
//! - A chain of thousands of groups would cost a float sum its accuracy. So for floats every 32nd group is an *anchor*,
//!   whose running total is the previous anchor's and a tree of the 32 group totals since. That takes a further look, so the
//!   next few groups pass over it, and publish no running total. The rest look no further back than the anchor.
//! - A value is published as 64-bit words that each hold 32 bits of it and the launch's epoch. Each word is written once
//!   and shows by itself that it is fresh, so values of any size need no fence, and nothing is cleared between launches.

use core::mem::MaybeUninit;

use super::{block, warp};
use crate::element::Element;
use crate::op::BinaryOp;
use crate::simt::{self, LANES, Lane, Registers, Shared, Word};

/// How many groups back the last tile of a group looks at once.
const FAR_WINDOW: u32 = 16;
/// The same for the other tiles, which are 31 times as many.
const NEAR_WINDOW: u32 = 3;
/// The groups after an anchor that pass over its running total. If they waited for it, so would every running tile.
const ANCHOR_LAG: u32 = 3;
/// Between two looks.
const PAUSE_NANOSECONDS: u32 = 100;
/// A group brings the words of a later one into the cache, so that no look has to wait for memory.
const WARMED_AHEAD: u32 = 24;

/// The device memory that the tiles of one launch talk through.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Lookback {
    /// [`Self::words`] words, none of which has this epoch yet.
    pub words: *mut u64,
    /// Zero before and after the launch.
    pub counter: *mut u32,
    /// Marks this launch's words.
    pub epoch: u32,
}

const fn words_of<T>() -> usize {
    if size_of::<T>() == 0 { 1 } else { size_of::<T>().div_ceil(4) }
}

/// A group has a row of 32 for each word of its tiles' totals, then its own total and the running one, in whole lines.
const fn group_words<T>() -> usize {
    (words_of::<T>() * (LANES as usize + 2)).next_multiple_of(16)
}

/// Where one value's words are.
#[derive(Clone, Copy)]
struct Slot {
    first: *mut u64,
    stride: usize,
}

impl Lookback {
    /// For a plan whose kernel does not look back.
    pub const UNUSED: Self = Self { words: core::ptr::null_mut(), counter: core::ptr::null_mut(), epoch: 0 };

    /// The words that so many tiles need.
    pub const fn words<T>(tiles: usize) -> usize {
        tiles.div_ceil(LANES as usize) * group_words::<T>()
    }

    /// The shared memory that [`Self::next_tile`] and [`Self::scan`] use, from offset 0.
    pub const fn shared_bytes<T: Copy>(threads: u32) -> u32 {
        16 + Shared::<Option<T>>::bytes(threads / LANES)
    }

    /// This block's tile. Tiles are handed out as blocks start, so a tile only ever waits for running ones.
    ///
    /// # Safety
    /// Every thread calls this once, and the grid has one block per tile.
    #[inline(always)]
    pub unsafe fn next_tile(self) -> u32 {
        // SAFETY: the counter starts at zero, and the slot is used for nothing else.
        unsafe { block::broadcast(Shared::at(0), || simt::take_ticket(self.counter, simt::blocks())) }
    }

    /// Scans the threads' values across the grid, and gives each thread all that comes before its own.
    ///
    /// # Safety
    /// Every thread calls this once, with the tile from [`Self::next_tile`]. Those with a value come first, and thread 0 is one.
    #[inline(always)]
    pub unsafe fn scan<T: Element>(self, tile: u32, value: Option<T>, op: &impl BinaryOp<T>) -> Option<T> {
        let warp::Scanned { before, total } = warp::scan(value, op);
        // SAFETY: passed on to the caller.
        op.join(unsafe { self.scan_warps(tile, total, op) }, before)
    }

    /// Scans the values that the last lane of each warp has, and gives each warp all that comes before it.
    ///
    /// # Safety
    /// Every thread calls this once, with the tile from [`Self::next_tile`]. Those with a value come first, and warp 0 is one.
    #[inline(always)]
    pub unsafe fn scan_warps<T: Element>(self, tile: u32, value: Option<T>, op: &impl BinaryOp<T>) -> Option<T> {
        let (slots, lane) = (Shared::<Option<T>>::at(16), simt::lane());
        let ahead = (tile / LANES + WARMED_AHEAD) as usize * group_words::<T>() + simt::thread() as usize * 4;
        if tile.is_multiple_of(LANES)
            && (simt::thread() as usize) < group_words::<T>() / 4
            && ahead < Self::words::<T>(simt::blocks() as usize)
        {
            // SAFETY: just checked.
            unsafe { simt::prefetch(self.words.add(ahead).cast()) };
        }
        // SAFETY: barriers separate each warp's use of its slot from warp 0's use of all. The tile has a total, because
        // warp 0 has a value.
        unsafe {
            if lane == LANES - 1 {
                slots.write(simt::warp(), value);
            }
            simt::barrier();
            if simt::warp() == 0 {
                let warps = warp::scan(if lane < simt::warps() { slots.read(lane) } else { None }, op);
                let (in_tile, before_tile) = (warps.before, self.before_tile(tile, warps.total.unwrap_unchecked(), op));
                if lane < simt::warps() {
                    slots.write(lane, op.join(before_tile, in_tile));
                }
            }
            simt::barrier();
            slots.read(simt::warp())
        }
    }

    /// One warp publishes the tile's total, and every lane gets all that comes before the tile.
    #[inline(always)]
    unsafe fn before_tile<T: Element>(self, tile: u32, total: T, op: &impl BinaryOp<T>) -> Option<T> {
        let (lane, group, place) = (simt::lane(), tile / LANES, tile % LANES);
        let words = |group: u32| self.words.wrapping_add(group as usize * group_words::<T>());
        let tile_slot = |place: u32| Slot { first: words(group).wrapping_add(place as usize), stride: LANES as usize };
        let group_slot = |group, index| Slot {
            first: words(group).wrapping_add((LANES as usize + index) * words_of::<T>()),
            stride: 1,
        };
        let (total_slot, running_slot) = (|group| group_slot(group, 0), |group| group_slot(group, 1));
        // SAFETY: all these slots are inside what `words` counts, and each has one writer.
        unsafe {
            if lane == 0 {
                self.publish(tile_slot(place), total);
            }
            // The last lane has no neighbour to wait for. It looks for the running total meanwhile, which often comes
            // in time to save the second loop.
            let (is_last, closes_group) = (lane == LANES - 1, place == LANES - 1);
            let slot = if is_last { running_slot(group.wrapping_sub(1)) } else { tile_slot(lane) };
            let has_anchors = const { T::LAYOUT.has_floats };
            let (is_anchor, after_anchor) = (has_anchors && group % LANES == LANES - 1, group % LANES);
            let lags = has_anchors && group >= LANES && after_anchor < ANCHOR_LAG;
            let looks = lane < place || is_last && group > 0 && !closes_group && !lags;
            let (in_group, before_group) = self.gather(slot, looks, lane < place, op);
            if !closes_group && (group == 0 || before_group.is_some()) {
                return op.join(before_group, in_group);
            }
            let group_total = (closes_group && lane == 0).then(|| op.after(in_group, total));
            if let Some(group_total) = group_total {
                self.publish(total_slot(group), group_total);
            }

            let mut window = group.min(if closes_group { FAR_WINDOW } else { NEAR_WINDOW });
            if has_anchors && group >= LANES {
                window += if after_anchor <= 2 * ANCHOR_LAG { ANCHOR_LAG } else { 0 };
                window = if lags { window } else { window.min(after_anchor + 1) };
            }
            if is_anchor && closes_group {
                let first = group - (LANES - 1);
                let slot = if is_last { running_slot(first.wrapping_sub(1)) } else { total_slot(first + lane) };
                let waits = !is_last || first > 0;
                let (since_anchor, anchor) = self.gather(slot, waits, waits, op);
                if let Some(group_total) = group_total {
                    self.publish(running_slot(group), op.after(anchor, op.after(since_anchor, group_total)));
                }
            }
            // Lane `n` looks `n + 1` groups back. Before the first group stands a running total of nothing.
            let (mut seen, mut is_running) = (None, lane == group);
            let nearest = loop {
                if lane < window && !is_running {
                    let (alone, running) =
                        (self.peek(total_slot(group - 1 - lane)), self.peek(running_slot(group - 1 - lane)));
                    let running = running.filter(|_| !lags || lane != after_anchor);
                    (seen, is_running) = (running.or(alone), running.is_some());
                }
                let nearest = simt::ballot(is_running).trailing_zeros();
                if nearest < LANES && nearest <= simt::ballot(seen.is_none()).trailing_zeros() {
                    break nearest;
                }
                simt::pause(PAUSE_NANOSECONDS);
            };
            let (mut before_group, seen) = (None, seen.map_or(MaybeUninit::uninit(), MaybeUninit::new));
            for back in (0..simt::rolled(group.min(nearest + 1))).rev() {
                before_group = Some(op.after(before_group, simt::shuffle(seen, Lane::At(back)).assume_init()));
            }
            if let Some(group_total) = group_total.filter(|_| !is_anchor && !lags) {
                self.publish(running_slot(group), op.after(before_group, group_total));
            }
            op.join(before_group, in_group)
        }
    }

    /// Each lane that `looks` polls its slot, until every lane that `waits` has a value. Gives all lanes the values of the
    /// first 31 combined, and that of the last.
    #[inline(always)]
    unsafe fn gather<T: Copy>(
        self,
        slot: Slot,
        looks: bool,
        waits: bool,
        op: &impl BinaryOp<T>,
    ) -> (Option<T>, Option<T>) {
        let mut seen = None;
        loop {
            if looks && seen.is_none() {
                // SAFETY: the caller gives a lane that looks a slot inside the words.
                seen = unsafe { self.peek(slot) };
            }
            if simt::ballot(waits && seen.is_none()) == 0 {
                break;
            }
            simt::pause(PAUSE_NANOSECONDS);
        }
        let combined = warp::scan(seen.filter(|_| simt::lane() != LANES - 1), op).total;
        (combined, simt::shuffle(seen, Lane::At(LANES - 1)))
    }

    #[inline(always)]
    unsafe fn publish<T: Copy>(self, slot: Slot, value: T) {
        let mut registers = Registers::new();
        // SAFETY: the caller gives a slot inside the words, and one item always fits the registers.
        unsafe {
            registers.set(0, value);
            for word in 0..words_of::<T>() {
                let tagged = u64::from(self.epoch) << 32 | u64::from(simt::freeze(*registers.words().add(word)));
                simt::store_relaxed(slot.first.add(word * slot.stride), tagged);
            }
        }
    }

    #[inline(always)]
    unsafe fn peek<T: Copy>(self, slot: Slot) -> Option<T> {
        let (mut registers, mut is_whole) = (Registers::new(), true);
        // SAFETY: as in `publish`. Words of this epoch all come from the slot's one value.
        unsafe {
            for word in 0..words_of::<T>() {
                let tagged = simt::load_relaxed(slot.first.add(word * slot.stride));
                *registers.words().add(word) = Word::new(tagged as u32);
                is_whole &= (tagged >> 32) as u32 == self.epoch;
            }
            if is_whole { Some(registers.get(0)) } else { None }
        }
    }
}
