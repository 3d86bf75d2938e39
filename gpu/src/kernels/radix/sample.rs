//! How many low bytes of long keys the passes can leave out.
//!
//! `finish` sorts each run of keys that share their high bytes, at a cost for each key that grows with the length of its
//! run. The digits' histograms cannot tell that length, since digits may be correlated. But two keys drawn at random from `n`
//! share their high bytes with probability `mean / n`, where `mean` is the length of the run that a random key is in. So
//! each block draws keys, and counts the collisions of their prefixes in a hash table.
//!
//! The estimate decides only the speed. `finish` sorts runs of any length.

use super::digits::widen;
use super::{Schedule, count};
use crate::machine;
use crate::number::Integer;
use crate::order::Order;
use crate::simt::SharedArray;

/// The most low bytes that are left out. An input that is not short needs two high bytes to tell its keys apart.
pub(super) const MOST_LEFT_OUT: u32 = 6;
/// With fewer, finishing would not pay.
const FEWEST_LEFT_OUT: u32 = 2;

/// The words of a block's hash table.
pub(super) const SLOTS: usize = 8192;
/// The counts of collisions, by the number of bytes that are left out.
pub(super) const TOTALS: usize = (MOST_LEFT_OUT as usize + 1).next_power_of_two();
/// The most keys that a thread draws in a round. They fill half of the table.
pub const MOST_DRAWS: u32 = SLOTS as u32 / 2 / count::THREADS;

/// The size of the sample.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan {
    /// Chooses the positions.
    pub seed: u32,
    /// The keys that a thread draws in a round.
    pub draws: u32,
    /// Keys collide only with those of their own block and round.
    pub rounds: u32,
    /// The most collisions in the whole grid at which runs count as short.
    pub limit: u32,
}

/// The finalizer of SplitMix64.
#[inline(always)]
fn hash(bits: u64) -> u64 {
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// A block adds its collisions to the schedule's. The table may start with any words, and the totals start as zeros.
///
/// # Safety
/// There are `len` keys, and the schedule is valid.
#[inline(always)]
pub(super) unsafe fn count_collisions<K: Integer>(
    (keys, len): (*const K, usize),
    order: Order<K>,
    plan: Plan,
    (table, totals): (SharedArray<u32, SLOTS>, SharedArray<u32, TOTALS>),
    schedule: *mut Schedule,
) {
    for round in 0..machine::rolled(plan.rounds) {
        let stream = hash(u64::from(plan.seed) << 32 | u64::from(round));
        let mut drawn = [0; MOST_DRAWS as usize];
        for (draw, key) in drawn.iter_mut().enumerate() {
            if (draw as u32) < plan.draws {
                let random = hash(stream.wrapping_add((machine::grid_thread() * MOST_DRAWS as usize + draw) as u64));
                let position = ((u128::from(random) * len as u128) >> 64) as usize;
                // SAFETY: the position is below the length.
                *key = widen(unsafe { machine::load(keys.add(position)) });
            }
        }
        for left_out in FEWEST_LEFT_OUT..machine::rolled(MOST_LEFT_OUT + 1) {
            // Each round and prefix length has a hash function of its own, so the table is never cleared.
            let (salt, mut collisions) = (hash(stream ^ u64::from(left_out)), 0);
            for (draw, &bits) in drawn.iter().enumerate() {
                if (draw as u32) < plan.draws {
                    let hashed = hash(widen(order.key(K::truncate(bits))) >> (8 * left_out) ^ salt);
                    let (slot, tag) = ((hashed >> 32) as usize % SLOTS, hashed as u32);
                    collisions += u32::from(table.atomics().swap(slot, tag) == tag);
                }
            }
            totals.atomics().fetch_add(left_out as usize % TOTALS, collisions);
            machine::barrier();
        }
    }
    if machine::thread() <= MOST_LEFT_OUT {
        // SAFETY: the schedule has a count for each number up to the most.
        unsafe {
            let total = (&raw mut (*schedule).collisions).cast::<u64>().add(machine::thread() as usize);
            machine::atomic_add(total, totals.load(machine::thread() as usize).into());
        }
    }
}

/// The most low bytes without which the runs are short, or zero.
///
/// # Safety
/// Every block has counted its collisions.
#[inline(always)]
pub(super) unsafe fn spared_bytes(plan: Plan, schedule: *const Schedule) -> u32 {
    let mut spared = 0;
    for left_out in FEWEST_LEFT_OUT..MOST_LEFT_OUT + 1 {
        // SAFETY: the schedule has a count for each number up to the most.
        let collisions =
            unsafe { machine::load_relaxed((&raw const (*schedule).collisions).cast::<u64>().add(left_out as usize)) };
        if collisions <= plan.limit.into() {
            spared = left_out;
        }
    }
    spared
}
