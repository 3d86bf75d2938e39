//! A merge or set operation on keys whose values have a size that is known only at run time.
//!
//! Only the keys go through the tile. Each thread notes the place that each of its results came from, and then each warp moves the
//! values of its results straight from the inputs to the output. Neighbouring lanes read from two runs of neighbouring values, so
//! those loads nearly coalesce.

use super::{MERGE, Merge};
use crate::collective::merge_path::Picks;
use crate::collective::values::{self, copy_rows, with_unit};
use crate::columns::Zipped;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::kernels::fill::Byte;
use crate::machine::{self, LANES, Shared};
use crate::number::Integer;
use crate::order::Order;
use crate::program::{Bounds, Program};
use crate::slice::Slice;

/// The merge of the keys alone.
pub type Keys<'a, K, const IS_SET: bool> = Merge<Slice<'a, K>, Slice<'a, K>, Order<K>, Zipped, IS_SET>;

/// Merges keys with their values. The second output has items of `value_size` bytes.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct MergePairs<'a, K, const IS_SET: bool> {
    /// The keys.
    pub keys: Keys<'a, K, IS_SET>,
    /// The values of each side. The right has none if none of its keys can be kept.
    pub values: [Slice<'a, Byte>; 2],
    /// The bytes of a value.
    pub value_size: usize,
}

/// The most bytes of values that a block prefetches. More would push those of other tiles out of the L2 cache.
const MOST_PREFETCHED: usize = 32 << 10;

/// The values of all the items, or of one tile.
#[derive(Clone, Copy)]
pub(super) struct Values {
    /// For each side, the address that its value at place 0 would have.
    from: [*const u8; 2],
    has_right: bool,
    to: *mut u8,
    size: usize,
    /// The places of the left run, and of both.
    ends: [u32; 2],
    /// For each result, its place in the tile.
    origins: Shared<u16>,
}

impl Values {
    /// Those of the tile that has these items of each side. The block starts to bring them into the L2 cache.
    #[inline(always)]
    pub(super) unsafe fn of_tile(self, starts: [usize; 2], lens: [u32; 2]) -> Self {
        let from = [self.from[0].wrapping_add(starts[0] * self.size), self.from[1].wrapping_add(starts[1] * self.size)];
        if (lens[0] + lens[1]) as usize * self.size <= MOST_PREFETCHED {
            // SAFETY: the caller gives items of both sides.
            unsafe {
                values::prefetch(from[0], lens[0] * self.size as u32);
                values::prefetch(from[1], if self.has_right { lens[1] * self.size as u32 } else { 0 });
            }
        }
        Self {
            from: [from[0], from[1].wrapping_sub(lens[0] as usize * self.size)],
            ends: [lens[0], lens[0] + lens[1]],
            ..self
        }
    }

    /// A thread notes the origins of the `kept` ones among its slots, from `place` on.
    #[inline(always)]
    pub(super) unsafe fn note(self, slots: u32, picks: Picks, kept: u32, place: u32) {
        let (Picks { starts: [mut left, mut right], slots: [lefts, rights] }, mut origin) =
            (picks, self.origins.skip(place));
        for slot in 0..slots {
            let is_left = lefts >> slot & 1 == 1;
            if kept >> slot & 1 == 1 {
                // SAFETY: the caller gives places of the tile that no other thread writes.
                unsafe { origin.write(0, (if is_left { left } else { right }) as u16) };
                origin = origin.skip(1);
            }
            (left, right) = (left + u32::from(is_left), right + (rights >> slot & 1));
        }
    }

    /// A warp moves the values of `count` results, whose origins start at `first`, to the output from position `before` on.
    #[inline(always)]
    pub(super) unsafe fn gather(self, first: u32, count: u32, before: usize) {
        let (origins, to) = (self.origins.skip(first), self.to.wrapping_add(before * self.size));
        let unit = machine::piece_bytes(self.size | self.from[0].addr() | self.from[1].addr() | self.to.addr());
        // SAFETY: each origin has been noted, and one on the right is only kept if that side has values. Unsorted keys can lead
        // past the end of the tile, so it is cut to that.
        let value = |result: u32| unsafe {
            let origin = u32::from(origins.read(result.min(count - 1))).min(self.ends[1] - 1);
            core::hint::select_unpredictable(origin < self.ends[0], self.from[0], self.from[1])
                .wrapping_add(origin as usize * self.size)
        };
        if count == 0 || self.size == 0 {
            return;
        }
        // SAFETY: the units are inside their values, and each place of the output has one lane.
        with_unit!(unit, U => unsafe {
            let (to, units) = (to.cast::<U>().wrapping_add(machine::lane() as usize), self.size / size_of::<U>());
            if units == 1 {
                let result = |row: u32| row * LANES + machine::lane();
                copy_rows(
                    count.div_ceil(LANES),
                    |row| machine::load(value(result(row)).cast::<U>()),
                    |row, unit| machine::store_if(result(row) < count, to.wrapping_add((row * LANES) as usize), unit),
                );
            } else {
                machine::mark("values of several units");
                gather_units(to, units, count, value);
            }
        })
    }
}

/// A warp copies `count` values of several units each, with its lanes on consecutive units. `to` is this lane's first.
#[inline(always)]
unsafe fn gather_units<U: Copy>(mut to: *mut U, units: usize, count: u32, value: impl Fn(u32) -> *const u8) {
    const AT_ONCE: usize = 4;
    // A warp spans fewer units than a longer value has, so this divides as well as the true number.
    let divisor = units.clamp(1, 2 * LANES as usize) as u32;
    let (hop, mut result, mut part) = (
        (LANES / divisor, (LANES % divisor) as usize),
        machine::lane() / divisor,
        (machine::lane() % divisor) as usize,
    );
    while result < count {
        // SAFETY: `value` takes any result, and each part is below the number of units.
        unsafe {
            let rows: [_; AT_ONCE] = core::array::from_fn(|_| {
                let row = (result < count, machine::load(value(result).cast::<U>().add(part)));
                let wraps = part + hop.1 >= units;
                (result, part) = (result + hop.0 + u32::from(wraps), part + hop.1 - if wraps { units } else { 0 });
                row
            });
            for (row, &(is_live, unit)) in rows.iter().enumerate() {
                machine::store_if(is_live, to.wrapping_add(row * LANES as usize), unit);
            }
        }
        to = to.wrapping_add(AT_ONCE * LANES as usize);
    }
}

impl<K: Integer, const IS_SET: bool> MergePairs<'_, K, IS_SET> {
    /// The shared memory that a block of so many threads needs after that of the keys.
    pub const fn origin_bytes(threads: u32) -> u32 {
        Keys::<K, IS_SET>::TILING.shared_bytes::<u16>(threads)
    }
}

impl<K: Integer, const IS_SET: bool> Program for MergePairs<'_, K, IS_SET> {
    type Value = ();
    type Items = (K, Byte);
    type Plan = super::Plan<(K,)>;
    const PHASES: &'static [Bounds] = Keys::<K, IS_SET>::PHASES;
    const LAYOUT: Fingerprint = Keys::<K, IS_SET>::LAYOUT;

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        let [left, right] = self.keys.lens();
        Misuse::same_len(left.saturating_mul(self.value_size), self.values[0].len())?;
        Misuse::same_len(
            if self.keys.keep.right { right.saturating_mul(self.value_size) } else { 0 },
            self.values[1].len(),
        )?;
        self.keys.check()
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        self.keys.extent()
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Self::Plan) {
        let keys_end = Keys::<K, IS_SET>::TILE_OFFSET + Keys::<K, IS_SET>::TILING.shared_bytes::<K>(machine::threads());
        let values = Values {
            from: [self.values[0].as_ptr().cast(), self.values[1].as_ptr().cast()],
            has_right: self.keys.keep.right,
            to: plan.outputs.cast::<Self::Items>().split().1.only().cast(),
            size: self.value_size,
            ends: [0; 2],
            origins: Shared::at(keys_end),
        };
        // SAFETY: passed on to the caller, whose plan has the output of the values as its second array.
        unsafe {
            if const { PHASE == MERGE } { self.keys.merge_tile(plan, Some(values)) } else { self.keys.store_cut(plan) }
        }
    }
}
