//! The first half of a pass: from the input to a tile of keys in shared memory, ordered by digit.

use super::layout::{GROUP, most_groups};
use super::{Run, Tile};
use crate::kernels::radix::digits::{self, DIGITS, digit};
use crate::machine::{self, LANES, Registers, Shared};
use crate::number::Integer;

/// A digit is common if more than one in so many of a tile's keys have it.
const COMMON_SHARE: u32 = 3;

impl<K: Integer, const HAS_VALUES: bool> Tile<'_, K, HAS_VALUES> {
    const MOST_ROWS: usize = (most_groups::<K>(HAS_VALUES) * GROUP) as usize;

    /// The keys that a warp has. They are an unbroken range of the tile.
    #[inline(always)]
    fn span(&self) -> u32 {
        self.plan.shape.groups() * GROUP * LANES
    }

    /// The index in the tile of this thread's first key. That of each later row is [`LANES`] greater.
    #[inline(always)]
    fn first_origin(&self, lane_mask: u32) -> u32 {
        self.thread / LANES * self.span() + ((self.thread % LANES) ^ lane_mask)
    }

    /// This warp's counters.
    #[inline(always)]
    fn own_counters(&self) -> Shared<u32> {
        self.memory().counters(self.thread).of_warp(self.thread / LANES)
    }

    /// Visits the first row of each of the tile's groups. The loop is unrolled, since registers cannot be indexed.
    #[inline(always)]
    fn each_group(&self, mut visit: impl FnMut(usize)) {
        for group in 0..most_groups::<K>(HAS_VALUES) {
            if group == 0 || group < self.plan.shape.groups() {
                visit((group * GROUP) as usize);
            }
        }
    }

    /// Reads the bits of this thread's keys. The greatest key pads the tile, and so ends up behind the real ones.
    #[inline(always)]
    pub(super) unsafe fn load(&self) -> Registers<K> {
        const { assert!(Self::MOST_ROWS <= Registers::<K>::CAPACITY) };
        let (first, padding) = (self.first_origin(self.plan.lane_mask), self.sort.order.bits_of(K::max_value()));
        let from = self.input().keys.wrapping_add(self.first + first as usize);
        let (mut keys, left) = (Registers::new(), (self.len as i32 - first as i32).min(self.span() as i32));
        for row in 0..Self::MOST_ROWS {
            let offset = row * LANES as usize;
            // SAFETY: the rows fit the registers, and only keys below the length are read.
            unsafe { keys.set(row, if (offset as i32) < left { machine::load(from.add(offset)) } else { padding }) };
        }
        keys
    }

    /// Turns this thread's bits into keys, counts the tile's digits and publishes the counts. Leaves each warp's counters at
    /// the first places of its keys, and returns the run of this thread's digit.
    #[inline(always)]
    pub(super) unsafe fn count(&self, keys: &mut Registers<K>) -> Run {
        let (memory, own, slots) = (self.memory(), self.own_counters(), self.plan.shape.slots());
        let padding = if self.thread == DIGITS - 1 { slots - self.len } else { 0 };
        // SAFETY: a warp has its counters to itself until the scan, whose barriers also separate the uses of `common`.
        unsafe {
            if self.thread == 0 {
                memory.common().write(0, 0);
            }
            memory.counters(self.thread).clear();
            self.each_group(
                #[inline(always)]
                |first| {
                    for row in first..first + GROUP as usize {
                        keys.set(row, self.sort.order.key(keys.get(row)));
                        machine::shared_add(own.address(digit(keys.get(row), self.step.byte)), 1);
                    }
                },
            );
            let (start, count) = memory.counters(self.thread).scan(
                #[inline(always)]
                |count| {
                    self.status().publish(count - padding);
                    if count * COMMON_SHARE > slots {
                        machine::shared_max(memory.common().address(0), count * DIGITS + self.thread);
                    }
                },
            );
            Run { start, len: count - padding }
        }
    }

    /// Orders the keys in shared memory. Each takes its place with an atomic add to its warp's counter for its digit.
    #[inline(always)]
    pub(super) unsafe fn rank(&self, keys: &mut Registers<K>) {
        let (own, lane) = (self.own_counters(), self.thread % LANES);
        // SAFETY: a warp has its counters to itself, and they hold the first places of its keys.
        unsafe {
            let common = self.memory().common().read(0);
            if common == 0 {
                let mut place_of = |digit| digits::add_atomically(own, digit);
                return self.each_group(
                    #[inline(always)]
                    |first| self.stage_group(keys, first, first as u32, &mut place_of),
                );
            }
            // Lanes that meet at a counter take turns, so a common digit is ranked by a vote instead. Its lanes add to
            // idle counters, which is cheaper than a branch.
            machine::mark("radix common digit");
            let (common, mut next) = (common % DIGITS, own.read(common % DIGITS));
            let (idle, lanes_before) = (self.memory().idle().address(lane), !(u32::MAX << lane));
            self.stage_skewed(
                keys,
                #[inline(always)]
                |digit| {
                    let votes = machine::ballot(digit == common);
                    let place = next + (votes & lanes_before).count_ones();
                    next += votes.count_ones();
                    let counted = machine::shared_add(if digit == common { idle } else { own.address(digit) }, 1);
                    if digit == common { place } else { counted }
                },
            );
        }
    }

    /// Stages all the groups of a tile that has a common digit. A pass with values has instructions to spare but is slow to
    /// compile, so there the loop stays rolled, and rotates the keys through the registers instead.
    #[inline(always)]
    unsafe fn stage_skewed(&self, keys: &mut Registers<K>, mut place_of: impl FnMut(u32) -> u32) {
        // SAFETY: all the slots were loaded, and each group is staged once.
        unsafe {
            if !HAS_VALUES {
                return self.each_group(
                    #[inline(always)]
                    |first| self.stage_group(keys, first, first as u32, &mut place_of),
                );
            }
            for group in 0..machine::rolled(self.plan.shape.groups()) {
                self.stage_group(keys, 0, group * GROUP, &mut place_of);
                let old = core::ptr::read(keys);
                for slot in 0..Self::MOST_ROWS {
                    keys.set(slot, old.get((slot + GROUP as usize) % Self::MOST_ROWS));
                }
            }
        }
    }

    /// Puts the group of keys that starts at this slot and row at the places that `place_of` gives their digits. All the
    /// places are asked for before the first is used, so that the atomics are in flight together.
    #[inline(always)]
    unsafe fn stage_group(&self, keys: &Registers<K>, slot: usize, row: u32, place_of: &mut impl FnMut(u32) -> u32) {
        let (origin, mut places) = (self.first_origin(self.plan.lane_mask) + row * LANES, [0; GROUP as usize]);
        // SAFETY: the group's slots were loaded, and the places are distinct and inside the tile.
        unsafe {
            for (index, place) in places.iter_mut().enumerate() {
                *place = place_of(digit(keys.get(slot + index), self.step.byte));
            }
            for (index, &place) in places.iter().enumerate() {
                self.stage(place, keys.get(slot + index), origin + index as u32 * LANES);
            }
        }
    }

    #[inline(always)]
    unsafe fn stage(&self, place: u32, key: K, origin: u32) {
        // SAFETY: the caller gives a place in the tile that no other key has.
        unsafe {
            self.memory().keys().write(place, key);
            if HAS_VALUES {
                self.memory().origins().write(place, origin as u16);
            }
        }
    }

    /// Counts and ranks the tile again, relying on nothing that NVIDIA does not promise. The runs stay where they were.
    #[inline(always)]
    pub(super) unsafe fn rank_with_votes(&self) {
        machine::mark("radix repair");
        let (counters, own) = (self.memory().counters(self.thread), self.own_counters());
        // SAFETY: the pass does not change its input, so both loops see the digits that were published.
        unsafe {
            counters.clear();
            for row in 0..machine::rolled(self.span() / LANES) {
                machine::shared_add(own.address(digit(self.reload(row).0, self.step.byte)), 1);
            }
            counters.scan(|_| ());
            for row in 0..machine::rolled(self.span() / LANES) {
                let (key, origin) = self.reload(row);
                self.stage(digits::add_in_order(own, digit(key, self.step.byte)), key, origin);
            }
        }
    }

    /// This thread's key of a row, from the input, and its origin.
    #[inline(always)]
    unsafe fn reload(&self, row: u32) -> (K, u32) {
        let origin = self.first_origin(0) + row * LANES;
        // SAFETY: the index is clamped to the tile.
        let bits = unsafe { machine::load(self.input().keys.add(self.first + origin.min(self.len - 1) as usize)) };
        (if origin < self.len { self.sort.order.key(bits) } else { K::max_value() }, origin)
    }
}
