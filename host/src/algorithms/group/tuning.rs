//! The sizes of a group-by's samples and tables, and the choice among its ways. Hopper's are measured. The other architectures have
//! the same shares of their shared memory and of their smaller L2 caches.

use devvec_gpu::kernels::group::partition::MOST_PARTS;
use devvec_gpu::kernels::group::table::{BUCKET, Size};
use devvec_gpu::tuning::Architecture;

use super::estimate::Estimate;

/// The draws of the first sample, which is enough for groups that fit shared memory.
pub const FIRST_DRAWS: usize = 4096;

/// The draws of the second sample, which tells up to about 10^8 groups apart.
pub const SECOND_DRAWS: usize = 1 << 17;

/// The fewest positions for which each sample is worth the wait.
pub const SAMPLED: [usize; 2] = [1 << 18, 1 << 22];

/// A search in a table that an estimate has sized gives up after so many slots, which happens from a load of about two thirds.
pub const PROBES: u32 = 128;

/// The groups of a table with up to so many slots get room for all of those.
pub const FEW_SLOTS: usize = 1 << 14;

/// The probes in a cache that is meant to hold all of a block's keys.
const CACHE_PROBES: u32 = 3 * BUCKET as u32;

/// The slots of a table for so many groups.
pub fn slots_for(groups: usize) -> usize {
    groups.saturating_add(groups).saturating_add(groups / 2).max(64)
}

/// How the items reach their groups.
#[derive(Clone, Copy, Debug)]
pub enum Way {
    /// They go through a cache of this size, in the order of the input.
    Direct(Size),
    /// They are first partitioned by so many bits of their hashes.
    Partitioned(u32, Size),
    /// They are sorted.
    Sorted,
}

/// What the choices rest on, beside the estimate.
pub struct Tuning {
    /// The shared memory that a block may have freely, and that which it may have at some cost to the L1 cache.
    pub shared: [usize; 2],
    pub architecture: Architecture,
    /// The bytes for each slot of a table with so many copies of its cells.
    pub slot_bytes: fn(u32) -> usize,
    /// Whether the cells take atomic instructions. Threads that meet in any other cell in global memory wait for microseconds.
    pub is_atomic: bool,
    pub can_partition: bool,
    pub can_sort: bool,
}

impl Tuning {
    /// The slots of a table that stays in the L2 cache beside the input that streams through it.
    fn cached_slots(&self) -> usize {
        let mebibytes = match self.architecture {
            Architecture::Turing => 2,
            Architecture::Ada => 4,
            Architecture::Ampere => 12,
            Architecture::Hopper => 16,
        };
        (mebibytes << 20) / (self.slot_bytes)(1)
    }

    /// The slots of the first table. Spare ones cost little while it stays in the L2 cache, and may save a second attempt.
    pub fn slots(&self, Estimate { groups, bound, .. }: Estimate) -> usize {
        slots_for(groups).max(slots_for(bound.min(groups.saturating_mul(4))).min(self.cached_slots()))
    }

    /// The copies of each cell in a table in global memory.
    pub fn copies(&self, slots: usize) -> u32 {
        if self.is_atomic { 1 } else { 1 << (self.cached_slots() / 4 / slots).clamp(1, 32).ilog2() }
    }

    /// The slots of a cache of so many bytes, which leaves room for the side slot and for rounding up.
    fn fitting(&self, bytes: usize, copies: u32) -> usize {
        (bytes / (self.slot_bytes)(copies)).saturating_sub(BUCKET).max(BUCKET) / BUCKET * BUCKET
    }

    /// A cache for all of so many groups, if there is one.
    fn cache_for(&self, groups: usize) -> Option<Size> {
        let [small, large] = self.shared.map(|bytes| self.fitting(bytes, 1));
        // A warp takes the slow path if any of its lanes does, so a low load comes before copies.
        let slots = groups.saturating_mul(8).max(32).min(small).max(groups.saturating_mul(4).min(large));
        let fits = |&copies: &u32| slots <= self.fitting(self.shared[0].midpoint(self.shared[1]), copies);
        let copies = (0..=6).map(|power| 1 << power).rfind(fits);
        // A cache that is too full is slow, but less so than the table in global memory alone.
        (groups <= if self.can_sort { large / 5 * 3 } else { large }).then(|| Size {
            slots,
            copies: copies.unwrap_or(1),
            probes: CACHE_PROBES,
        })
    }

    /// A cache for the frequent keys among too many.
    pub fn cache_for_some(&self, estimate: Estimate) -> Size {
        match estimate.repeats > 0.1 {
            true => Size { slots: self.fitting(self.shared[1], 1), copies: 1, probes: BUCKET as u32 },
            false => Size { slots: self.fitting(self.shared[0] / 4, 1), copies: 1, probes: BUCKET as u32 },
        }
    }

    /// The way for a table of so many slots, which after an overflow are more than the estimate asks for.
    pub fn way(&self, estimate: Estimate, slots: usize) -> Way {
        let (is_cached, direct) = (slots <= 2 * self.cached_slots(), Way::Direct(self.cache_for_some(estimate)));
        if let Some(cache) = estimate.common.and_then(|groups| self.cache_for(groups)).filter(|_| is_cached) {
            return Way::Direct(cache);
        }
        // A partition reads the input twice, which must cost less than the global atomics of the runs that pass a filter.
        let (least_items, least_share) = if self.is_atomic { (1 << 22, 4) } else { (1 << 18, 64) };
        let is_worth_it = self.can_partition && estimate.runs >= least_items.max(estimate.positions / least_share);
        let groups = if is_cached { estimate.groups } else { slots / 5 * 2 };
        let bits = (4..MOST_PARTS.ilog2()).find(|bits| groups >> bits <= self.fitting(self.shared[1], 1) / 3);
        let bits = bits.unwrap_or(MOST_PARTS.ilog2());
        match self.cache_for((groups >> bits).max(1)).filter(|_| groups <= estimate.items / 4) {
            Some(cache) if is_worth_it => Way::Partitioned(bits, cache),
            _ if is_cached || estimate.runs < estimate.items / 8 => direct,
            _ if self.can_sort => Way::Sorted,
            // The blocks that run at once then work on one stretch of the table, which stays in the L2 cache.
            _ if is_worth_it => {
                Way::Partitioned(MOST_PARTS.ilog2(), self.cache_for_some(Estimate { repeats: 0.0, ..estimate }))
            }
            _ => direct,
        }
    }
}

/// The items that a block takes after a partition, where so many blocks run at once.
pub fn partitioned_share(items: usize, resident_blocks: usize, cache: Size) -> usize {
    if cache.probes == CACHE_PROBES { items.div_ceil(resident_blocks).max(4096) } else { 4096 }
}
