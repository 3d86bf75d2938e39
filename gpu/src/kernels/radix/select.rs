//! The key of a given rank, or all the keys up to it, without sorting.
//!
//! Each round finds one more digit of that key, from the top, by counting the next digit of the keys that agree with it
//! so far. Once few keys still matter, a round also gathers them, and the later rounds read only those.

use super::digits::{self, DIGITS, widen};
use crate::collective::{block, warp};
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::number::Integer;
use crate::op::Sum;
use crate::order::Order;
use crate::program::{Bounds, Program};
use crate::simt::{self, LANES, Lane, Registers, Shared};
use crate::slice::Slice;

/// Threads in a block: one for each digit.
pub const THREADS: u32 = DIGITS;
/// Blocks on a multiprocessor.
pub const BLOCKS: u32 = 4;

/// A warp writes out what it has kept once that is so many keys, so that few warps meet at the cursor.
const FLUSH: u32 = 128;

const fn stretch<K>() -> u32 {
    FLUSH + digits::batch::<K>() as u32 * LANES
}

/// After the digits' counters comes one for the keys that do not match, which saves a branch.
const STRETCHES: u32 = 16 + Shared::<u32>::bytes(DIGITS + 1);

/// The shared memory of a block.
pub const fn shared_bytes<K: Copy>() -> u32 {
    STRETCHES + Shared::<K>::bytes(THREADS / LANES * stretch::<K>())
}

/// What the rounds so far have found.
#[derive(Clone, Copy)]
#[repr(C)]
struct Progress {
    /// The digits found, followed by zeros.
    low: u64,
    /// How many keys are less than that.
    lesser: u64,
    /// How many start with those digits.
    matching: u64,
    /// How many were gathered, or zero.
    gathered: u64,
}

/// The device memory that the rounds share. It starts as zeros.
#[repr(C)]
pub struct Search {
    progress: Progress,
    /// How many keys this round has written.
    cursor: u64,
    counts: [u64; DIGITS as usize],
}

/// The launch plan.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan<K> {
    /// See the type.
    pub search: *mut Search,
    /// Zero before and after the launch.
    pub counter: *mut u32,
    /// Where keys are gathered.
    pub candidates: *mut K,
    /// How many fit there.
    pub room: usize,
    /// Room for the results.
    pub output: *mut K,
    /// The digits found so far. With `keeps_lesser` a last round, which knows them all, writes the results.
    pub round: u32,
}

/// Finds the key that a sort would put at `rank`.
pub struct Select<'a, K> {
    /// The keys' bits.
    pub keys: Slice<'a, K>,
    /// What the bits mean.
    pub order: Order<K>,
    /// Below the number of keys.
    pub rank: usize,
    /// Whether the results also have the keys that a sort would put before it, in no particular order.
    pub keeps_lesser: bool,
}

/// The keys that a warp has kept and not yet written.
struct Kept<K> {
    stretch: Shared<K>,
    len: u32,
    cursor: *mut u64,
    to: *mut K,
}

impl<K: Integer> Kept<K> {
    /// Each lane adds the keys that have their bit in its mask.
    #[inline(always)]
    unsafe fn extend(&mut self, batch: &Registers<K>, slots: usize, mask: u32) {
        let through = warp::scan_full(mask.count_ones(), &Sum);
        let mut place = self.len + through - mask.count_ones();
        // SAFETY: the stretch has room for a batch after fewer than `FLUSH` keys, and the places are distinct.
        unsafe {
            for slot in 0..slots {
                if mask >> slot & 1 == 1 {
                    self.stretch.write(place, batch.get(slot));
                    place += 1;
                }
            }
            self.len += simt::shuffle(through, Lane::At(LANES - 1));
            if self.len >= FLUSH {
                self.flush();
            }
        }
    }

    #[inline(always)]
    unsafe fn flush(&mut self) {
        // SAFETY: the round keeps only keys that were counted to fit, and the cursor gives each warp its own places.
        unsafe {
            let first = if simt::lane() == 0 { simt::fetch_add(self.cursor, self.len.into()) } else { 0 };
            let (to, mut index) = (self.to.add(simt::shuffle(first, Lane::At(0)) as usize), simt::lane());
            simt::warp_barrier();
            while index < self.len {
                simt::store(to.add(index as usize), self.stretch.read(index));
                index += LANES;
            }
            simt::warp_barrier();
        }
        self.len = 0;
    }
}

impl<K: Integer> Program for Select<'_, K> {
    type Value = ();
    type Items = (K,);
    type Plan = Plan<K>;
    // Unpacking bytes takes more registers than the bound leaves.
    const PHASES: &'static [Bounds] =
        &[Bounds { threads: THREADS, blocks: if size_of::<K>() == 1 { 0 } else { BLOCKS } }];
    const LAYOUT: Fingerprint = K::LAYOUT.number(size_of::<Search>() as u64);

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        Misuse::unless(self.rank < self.keys.len(), "the rank must be below the length")
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.keys.len(), self.rank]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Plan<K>) {
        let (bytes, order, search, counts) = (size_of::<K>() as u32, self.order, plan.search, Shared::<u32>::at(16));
        let (is_final, byte) = (plan.round == bytes, bytes.saturating_sub(plan.round + 1));
        // SAFETY: the progress changes only once every block is done. It has counted the keys that the round keeps, and
        // they fit where they go. Barriers separate clearing, counting and summing.
        unsafe {
            let progress = simt::load(&raw const (*search).progress);
            let (keys, len) = match progress.gathered {
                0 => (self.keys.as_ptr(), self.keys.len()),
                len => (plan.candidates.cast_const(), len as usize),
            };
            let (low, open) = (K::truncate(progress.low), K::truncate(u64::MAX >> (56 - 8 * byte)));
            let mattering = progress.matching + if self.keeps_lesser { progress.lesser } else { 0 };
            let gathers = plan.round > 0 && progress.gathered == 0 && mattering <= plan.room as u64;
            // The round keeps the keys from `least` to `most`, if any.
            let least = if self.keeps_lesser { K::ZERO } else { low };
            let (keeps, most, to) = match is_final {
                true => (progress.lesser > 0, K::truncate(progress.low.wrapping_sub(1)), plan.output),
                false => (gathers, low | open, plan.candidates),
            };
            let stretch = Shared::at(STRETCHES).skip(simt::warp() * stretch::<K>());
            let mut kept = Kept { stretch, len: 0, cursor: &raw mut (*search).cursor, to };

            counts.write(simt::thread(), 0);
            simt::barrier();
            digits::each_batch(
                keys,
                len,
                #[inline(always)]
                |batch, slots, is_real| {
                    let mut mask = 0;
                    for slot in 0..slots {
                        let key = order.key(batch.get(slot));
                        let matches = is_real & (key & !open == low);
                        simt::shared_add(counts.address(if matches { digits::digit(key, byte) } else { DIGITS }), 1);
                        mask |= u32::from(is_real & (least <= key) & (key <= most)) << slot;
                    }
                    if keeps && simt::ballot(mask != 0) != 0 {
                        kept.extend(batch, slots, mask);
                    }
                },
            );
            if kept.len > 0 {
                kept.flush();
            }
            if is_final {
                let mut tie = progress.lesser as usize + simt::grid_thread();
                while tie <= self.rank {
                    simt::store(plan.output.add(tie), order.bits_of(low));
                    tie += (simt::blocks() * THREADS) as usize;
                }
                return;
            }

            simt::barrier();
            let histogram = (&raw mut (*search).counts).cast::<u64>();
            if let count @ 1.. = counts.read(simt::thread()) {
                simt::atomic_add(histogram.add(simt::thread() as usize), count.into());
            }
            simt::barrier();
            if block::is_last(plan.counter, Shared::at(0)) && simt::warp() == 0 {
                let (rank, mut found) = (self.rank as u64 - progress.lesser, None);
                digits::scan_histogram(histogram, |digit, before, count| {
                    simt::store(histogram.add(digit), 0);
                    if rank.wrapping_sub(before) < count {
                        found = Some((digit as u64, before, count));
                    }
                });
                if let Some((digit, before, matching)) = found {
                    let (low, lesser) = (widen(low) | digit << (8 * byte), progress.lesser + before);
                    let gathered = if gathers { mattering } else { progress.gathered };
                    simt::store(&raw mut (*search).progress, Progress { low, lesser, matching, gathered });
                    simt::store(&raw mut (*search).cursor, 0);
                    simt::store(plan.output, order.bits_of(K::truncate(low)));
                }
            }
        }
    }
}
