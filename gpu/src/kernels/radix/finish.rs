//! The end of a sort of long keys whose passes left out the low bytes: sorts each run of keys with the same prefix, stably.
//!
//! A run belongs to the block in whose tile it starts. The block stages the tile and the [`SHORT`] keys after it, so it has
//! every short run whole, and each key finds its place by comparing itself with the rest of its run. That takes one read of
//! the keys. If the passes ended at home, only the items that change places are written; otherwise this is also the move
//! home. The sample has shown long runs to be rare, so a block sorts each of its own with a plain merge sort.
//!
//! A block may read keys of a neighbour's run while that is being sorted. It uses only their prefix, which is the same
//! whichever key of the run it sees. Those reads and the writes are relaxed atomics, so they do not race.

use super::bytes::{self, NOWHERE, Width, with_unit};
use super::digits::{BEFORE, widen};
use super::{Arrays, Plan, Sort, schedule};
use crate::machine::{self, Shared};
use crate::number::Integer;
use crate::search::partition_point;
use crate::slice::Slice;
use crate::source;

/// Threads in a block.
pub const THREADS: u32 = 256;
/// Blocks on a multiprocessor.
pub const fn blocks(has_values: bool) -> u32 {
    if has_values { 3 } else { 4 }
}

/// The keys that a thread stages.
const ROWS: usize = 8;
/// The keys that a block stages.
const WINDOW: u32 = THREADS * ROWS as u32;
/// The most keys in a short run.
const SHORT: u32 = 128;
/// The positions at which a block's runs can start.
pub const TILE: u32 = WINDOW - SHORT;

/// The offset of the starts of the tile's long runs. Their number is at offset zero.
const LONG_RUNS: u32 = 16;
/// The offset of the staged keys. Just before them is the key before the tile.
const KEYS: u32 = LONG_RUNS + Shared::<u32>::bytes(WINDOW / SHORT) + 16;
/// The offset of the index in the window that each staged key goes to, for the values to follow.
const PLACES: u32 = KEYS + Shared::<u64>::bytes(WINDOW);
/// The shared memory of a block.
pub const SHARED_BYTES: u32 = PLACES + Shared::<u32>::bytes(WINDOW);

/// What stays the same for all the tiles.
///
/// For the `unsafe` methods: the whole block calls them, the keys have 8 bytes, and all the passes have been launched.
struct Runs<'a, K, const HAS_VALUES: bool> {
    sort: &'a Sort<'a, K, HAS_VALUES>,
    plan: &'a Plan<K>,
    /// The bits that the passes sorted by.
    prefix: u64,
    is_at_home: bool,
}

/// # Safety
/// The keys have 8 bytes, the plan is as its type says, and all the passes have been launched.
#[inline(always)]
pub(super) unsafe fn run<K: Integer, const HAS_VALUES: bool>(sort: &Sort<K, HAS_VALUES>, plan: &Plan<K>) {
    // SAFETY: the count has written the schedule. Each tile has one block, and barriers separate the uses of shared memory.
    unsafe {
        let [sorted, left_out] = machine::load(plan.schedule.cast::<[u32; 2]>());
        if left_out == 0 {
            return;
        }
        let is_at_home = schedule::ends_at_home(sorted, sort.is_apart());
        machine::mark(if is_at_home { "radix finish in place" } else { "radix finish moves home" });
        let runs = Runs { sort, plan, prefix: u64::MAX << (8 * left_out), is_at_home };
        let (mut first, stride) =
            (machine::block() as usize * TILE as usize, machine::blocks() as usize * TILE as usize);
        while first < sort.keys.len() {
            runs.stage(first);
            source::prefetch(&Slice::from_raw_parts(runs.input().keys, sort.keys.len()), first + stride, WINDOW, 128);
            machine::barrier();
            runs.sort_short_runs(first);
            machine::barrier();
            for index in 0..Shared::<u32>::at(0).read(0) {
                runs.sort_long_run(first + Shared::<u32>::at(LONG_RUNS).read(index) as usize);
            }
            first += stride;
        }
    }
}

impl<K: Integer, const HAS_VALUES: bool> Runs<'_, K, HAS_VALUES> {
    /// Where the passes left the items.
    #[inline(always)]
    fn input(&self) -> Arrays<K> {
        self.sort.arrays(self.plan, self.is_at_home)
    }

    #[inline(always)]
    fn key(&self, bits: u64) -> u64 {
        widen(self.sort.order.key(K::truncate(bits)))
    }

    #[inline(always)]
    fn same_run(&self, key: u64, other: u64) -> bool {
        (key ^ other) & self.prefix == 0
    }

    /// The bits of the input's key at a position, which may be in another block's run.
    #[inline(always)]
    unsafe fn bits_at(&self, position: usize) -> u64 {
        // SAFETY: the caller gives a position below the length.
        unsafe { machine::load_relaxed(self.input().keys.add(position).cast()) }
    }

    /// How many keys the window that starts at this position has.
    #[inline(always)]
    fn window_len(&self, first: usize) -> u32 {
        (self.sort.keys.len() - first).min(WINDOW as usize) as u32
    }

    /// Puts the window and the key before it in shared memory, and empties the list of long runs.
    #[inline(always)]
    unsafe fn stage(&self, first: usize) {
        let (keys, mut loaded) = (Shared::<u64>::at(KEYS), [0; ROWS]);
        let (own, left) =
            (first + machine::thread() as usize, self.window_len(first).saturating_sub(machine::thread()));
        // SAFETY: only positions below the length are read, and the barrier ends the last tile's use of shared memory.
        unsafe {
            for (row, bits) in loaded.iter_mut().enumerate() {
                let offset = row as u32 * THREADS;
                *bits = if offset < left { self.bits_at(own + offset as usize) } else { 0 };
            }
            let before = self.bits_at(first.saturating_sub(1));
            machine::barrier();
            for (row, &bits) in loaded.iter().enumerate() {
                keys.write(row as u32 * THREADS + machine::thread(), self.key(bits));
            }
            if machine::thread() == 0 {
                // The first key of all must start a run, so it gets a neighbour with another prefix.
                keys.write(BEFORE, if first > 0 { self.key(before) } else { !self.key(before) });
                Shared::at(0).write(0, 0u32);
            }
        }
    }

    /// Writes the items of the tile's short runs in order, and lists the long ones.
    #[inline(always)]
    unsafe fn sort_short_runs(&self, first: usize) {
        let (len, places, mut index) = (self.window_len(first), Shared::<u32>::at(PLACES), machine::thread());
        // SAFETY: the places of a run's items are a permutation of their indices, and the run is this block's. A thread
        // reads only the places that it has written.
        unsafe {
            while index < len {
                let key = Shared::<u64>::at(KEYS).read(index);
                let place = self.place_of(key, index, len);
                if place != NOWHERE {
                    let to = self.sort.keys.as_ptr().add(first + place as usize);
                    machine::store_relaxed(to.cast(), widen(self.sort.order.bits_of(K::truncate(key))));
                }
                if HAS_VALUES {
                    places.write(index, place);
                }
                index += THREADS;
            }
            if HAS_VALUES {
                let offset = first * self.plan.width.bytes() as usize;
                let arrays = (self.input().values.add(offset).cast_const(), self.sort.values.as_ptr().add(offset));
                let route = |row: u32| {
                    let index = row * THREADS + machine::thread();
                    (index, if index < len { places.read(index) } else { NOWHERE })
                };
                bytes::permute::<ROWS>(arrays, self.plan.width, route);
            }
        }
    }

    /// Where in the window the staged key at this index goes, or [`NOWHERE`] if it stays, or is not in a short run of this
    /// block's. The first key of a long run lists it.
    #[inline(always)]
    unsafe fn place_of(&self, key: u64, index: u32, len: u32) -> u32 {
        let (keys, index) = (Shared::<u64>::at(KEYS), index as i32);
        // Looking so far to either side is enough to see that a run is long. One that starts at -1 is the last tile's.
        let reach = machine::rolled(SHORT) as i32;
        let (lowest, highest) = ((index - reach).max(-1), (index + 1 + reach).min(len as i32));
        let (mut start, mut end, mut rank) = (index, index + 1, 0);
        // SAFETY: the keys from -1 up to the length are staged. Long runs start more than `SHORT` apart, so the list has room.
        unsafe {
            while start > lowest
                && let earlier = keys.read((start - 1) as u32)
                && self.same_run(key, earlier)
            {
                (start, rank) = (start - 1, rank + i32::from(earlier <= key));
            }
            while end < highest
                && let later = keys.read(end as u32)
                && self.same_run(key, later)
            {
                (end, rank) = (end + 1, rank + i32::from(later < key));
            }
            let (is_own, is_short) = ((0..TILE as i32).contains(&start), end - start <= SHORT as i32);
            if is_own & !is_short & (start == index) {
                Shared::at(LONG_RUNS).write(machine::shared_add(Shared::<u32>::at(0).address(0), 1), start);
            }
            let stays = self.is_at_home & (start + rank == index);
            if is_own & is_short & !stays { (start + rank) as u32 } else { NOWHERE }
        }
    }

    /// The length of the long run that starts at this position, by an exponential search.
    #[inline(always)]
    unsafe fn run_len(&self, start: usize) -> usize {
        let (left, mut reach) = (self.sort.keys.len() - start, 2 * SHORT as usize);
        // SAFETY: only offsets below the number of keys left are read.
        unsafe {
            let key = self.key(self.bits_at(start));
            let is_inside = |offset: usize| self.same_run(key, self.key(self.bits_at(start + offset)));
            while reach < left && is_inside(reach) {
                reach *= 2;
            }
            partition_point(reach / 2..reach.min(left), is_inside)
        }
    }

    /// A bottom-up merge sort between the run's place at home and that in the spare arrays. An item goes behind as many
    /// items of the neighbouring list as a binary search finds before it. A round with only one list is a copy.
    #[inline(always)]
    unsafe fn sort_long_run(&self, start: usize) {
        machine::mark("radix long run");
        // SAFETY: the run is this block's in both copies, a merge is a permutation, and a barrier follows each.
        unsafe {
            let (len, mut list_len, mut is_at_home) = (self.run_len(start), 1, self.is_at_home);
            while list_len < len || !is_at_home {
                let (from, to) = (self.sort.arrays(self.plan, is_at_home), self.sort.arrays(self.plan, !is_at_home));
                let (keys, mut index) = (from.keys.add(start).cast::<u64>(), machine::thread() as usize);
                while index < len {
                    let (bits, is_second) = (machine::load(keys.add(index)), index & list_len != 0);
                    let neighbour = ((index & !(list_len - 1)) ^ list_len).min(len);
                    let passed = partition_point(neighbour..len.min(neighbour + list_len), |other| {
                        let (other, key) = (self.key(machine::load(keys.add(other))), self.key(bits));
                        (other < key) | (is_second & (other == key))
                    });
                    let place = start + (index & !list_len) + (passed - neighbour);
                    machine::store_relaxed(to.keys.add(place).cast(), bits);
                    if HAS_VALUES {
                        copy_value((from, start + index), (to, place), self.plan.width);
                    }
                    index += THREADS as usize;
                }
                machine::barrier();
                (list_len, is_at_home) = (2 * list_len, !is_at_home);
            }
        }
    }
}

/// # Safety
/// Both arrays have a value of this width at their position.
#[inline(always)]
unsafe fn copy_value<K>(from: (Arrays<K>, usize), to: (Arrays<K>, usize), width: Width) {
    let units = width.units as usize;
    for part in 0..machine::rolled(width.units) as usize {
        // SAFETY: the unit is inside both values.
        with_unit!(width, U => unsafe {
            let unit = machine::load(from.0.values.cast::<U>().add(from.1 * units + part));
            machine::store(to.0.values.cast::<U>().add(to.1 * units + part), unit);
        });
    }
}
