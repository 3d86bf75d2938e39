//! One pass of a sort: moves each item to its place by one digit, stably, reading and writing it once.
//!
//! A block takes tile after tile. It counts each warp's digits and publishes the tile's counts, orders the tile in shared
//! memory, looks back for where each digit's run goes, and writes the runs out.
//!
//! An item's place in the tile comes straight from an atomic add to its warp's counter for the digit. That is stable only
//! if the lanes that meet at a counter are served in order. GPUs do so, but NVIDIA does not promise it. So the order is
//! checked as the tile is written, and a tile that fails is written again by [`Tile::repair`].

use core::mem::MaybeUninit;

use super::digits::{self, Counters, DIGITS, Order, digit};
use super::{Plan, Sort, passes};
use crate::element::Element;
use crate::number::Integer;
use crate::program::Bounds;
use crate::simt::{self, LANES, Registers, Shared, Word};
use crate::slice::Slice;
use crate::source;

/// How many tiles back a thread looks at once.
pub const WINDOW: usize = 16;

/// A status is a digit's count under two flags. This one says that the count includes all the tiles before.
const RUNNING: u32 = 1 << 30;
/// This one alternates between passes. Each pass writes every status, so the last pass's show that they are stale.
const PARITY: u32 = 1 << 31;
/// The most items in one launch, so that a count fits a status.
pub const PORTION: usize = RUNNING as usize - 1;

/// Shared-memory operations that a thread has in flight.
const GROUP: usize = 4;
const MOST_AT_ONCE: usize = 9;

/// The words at the start of shared memory.
mod slot {
    /// The tile's number. After it stand the pass, its parity and a zero.
    pub const TICKET: u32 = 0;
    /// Not zero if the tile was out of order.
    pub const FAULT: u32 = 4;
    /// The count and the digit that most of the tile's keys have, or zero if none is common.
    pub const COMMON: u32 = 5;
}

/// Threads, rows, blocks, window
const fn tuning(key: usize, value: usize, variant: usize) -> (u32, usize, u32, usize) {
    match (key, value, variant) {
        (4, 0, 1) => (256, 35, 4, 8),
        (4, 0, 2) => (256, 49, 3, 16),
        (4, 0, 3) => (256, 49, 3, 4),
        (4, 0, 4) => (384, 28, 3, 4),
        (4, 0, 5) => (512, 21, 2, 8),
        (8, 0, 1) => (256, 18, 4, 8),
        (8, 0, 2) => (384, 15, 3, 4),
        (4, 4, 1) => (256, 15, 4, 8),
        (4, 4, 2) => (384, 12, 3, 4),
        (1 | 2, 0, _) => (256, 45, 3, 4),
        (4, 0, _) => (256, 49, 3, 4),
        (8, 0, _) => (256, 25, 3, 4),
        (8, 8, _) => (256, 10, 3, 4),
        (8, _, _) | (_, 8, _) => (256, 15, 3, 4),
        _ => (256, 21, 3, 4),
    }
}

/// One tile of a pass.
pub struct Tile<K, V, const T: usize> {
    /// The tile's place in its portion.
    number: u32,
    /// The position of its first item.
    first: usize,
    len: u32,
    /// The starts of the arrays that the pass reads.
    from: (*const K, *const V),
    /// The starts of those that it writes.
    to: (*mut K, *mut V),
    order: Order<K>,
    pass: u32,
    parity: u32,
    thread: u32,
}

impl<K: Integer, V: Element, const T: usize> Tile<K, V, T> {
    const TUNING: (u32, usize, u32, usize) = tuning(size_of::<K>(), size_of::<V>(), T);
    const THREADS: u32 = Self::TUNING.0;
    const ROWS: usize = Self::TUNING.1;
    /// The size of a block, and how many fit a multiprocessor.
    pub const BOUNDS: Bounds = Bounds { threads: Self::THREADS, blocks: Self::TUNING.2 };
    /// The items of a whole tile.
    pub const LEN: u32 = Self::THREADS * Self::ROWS as u32;
    /// The rows that a thread writes out together, which divide a whole tile's.
    const AT_ONCE: usize = {
        let mut rows = MOST_AT_ONCE;
        while !Self::ROWS.is_multiple_of(rows) {
            rows -= 1;
        }
        rows
    };
    const HAS_VALUES: bool = size_of::<V>() > 0;

    // The keys and the origins each have a zero before them, for the first to be compared with.
    const IDLE: u32 = 32 + Shared::<usize>::bytes(DIGITS);
    const COUNTERS: u32 = Self::IDLE + Shared::<u32>::bytes(LANES);
    const KEYS: u32 = Self::COUNTERS + Counters::bytes(Self::THREADS) + 16;
    const VALUES: u32 = Self::KEYS + Shared::<K>::bytes(Self::LEN);
    const ORIGINS: u32 = Self::VALUES + Shared::<V>::bytes(Self::LEN) + 16;
    /// The shared memory of a block.
    pub const SHARED_BYTES: u32 = Self::ORIGINS + if Self::HAS_VALUES { Shared::<u16>::bytes(Self::LEN) } else { 0 };

    #[inline(always)]
    fn slots() -> Shared<u32> {
        Shared::at(0)
    }

    /// For each digit, what turns a place in the tile into one in the output.
    #[inline(always)]
    fn shifts() -> Shared<usize> {
        Shared::at(32)
    }

    #[inline(always)]
    fn counters(&self) -> Counters {
        Counters::at(Self::COUNTERS, Self::THREADS, self.thread)
    }

    /// The ordered tile: its keys, their values, and where in the tile each was.
    #[inline(always)]
    fn staged() -> (Shared<K>, Shared<V>, Shared<u16>) {
        (Shared::at(Self::KEYS), Shared::at(Self::VALUES), Shared::at(Self::ORIGINS))
    }

    /// The block's tile. It is worked out afresh, from shared memory, for each step: a compiler that can see what stays the
    /// same keeps it all in registers, which the keys need.
    #[inline(always)]
    unsafe fn current(sort: &Sort<K, V, T>, plan: &Plan<K, V>) -> Self {
        // SAFETY: the caller has set the slots.
        let [number, pass, parity, zero] = unsafe { Self::slots().cast::<[u32; 4]>().read(0) };
        let (slices, spares) = ((sort.keys.as_ptr(), sort.values.as_ptr()), (plan.spare_keys, plan.spare_values));
        let (from, to) = if parity == PARITY { (slices, spares) } else { (spares, slices) };
        let first = plan.first + number as usize * Self::LEN as usize;
        let len = sort.keys.len().wrapping_sub(first).min(Self::LEN as usize) as u32;
        let (from, order) = ((from.0.cast_const(), from.1.cast_const()), sort.order);
        Self { number, first, len, from, to, order, pass, parity, thread: simt::thread() + zero }
    }

    /// This warp's counters.
    #[inline(always)]
    fn own(&self) -> Shared<u32> {
        self.counters().of_warp(self.thread / LANES)
    }

    /// This thread's digit's status.
    #[inline(always)]
    fn status(&self, plan: &Plan<K, V>) -> *mut u32 {
        plan.statuses.wrapping_add((self.number * DIGITS + self.thread) as usize)
    }

    /// Where in the tile a lane's item of a row is. Each warp has one unbroken stretch.
    #[inline(always)]
    fn origin(&self, lane: u32, row: usize) -> u32 {
        self.thread / LANES * (Self::ROWS as u32 * LANES) + lane + row as u32 * LANES
    }

    /// Reads this thread's items. The greatest key pads a short tile, and so ends up behind the real ones.
    #[inline(always)]
    unsafe fn load(&self, keys: &mut Registers<K>, values: &mut Registers<MaybeUninit<V>>) {
        const { assert!(Self::ROWS <= Registers::<K>::CAPACITY && Self::ROWS <= Registers::<V>::CAPACITY) };
        let first = self.origin(self.thread % LANES, 0);
        let position = self.first + first as usize;
        let from = (self.from.0.wrapping_add(position), self.from.1.wrapping_add(position));
        // SAFETY: the rows fit the registers, and only items below the length are read.
        unsafe {
            for row in 0..Self::ROWS {
                keys.set(row, self.order.bits(K::max_value()));
                if ((row as u32 * LANES) as i32) < self.len as i32 - first as i32 {
                    keys.set(row, simt::load(from.0.add(row * LANES as usize)));
                    values.set(row, simt::load(from.1.add(row * LANES as usize).cast()));
                }
            }
        }
    }

    /// Puts this thread's items in shared memory, at the places that `place` gives their digits.
    #[inline(always)]
    unsafe fn stage(&self, keys: &Registers<K>, values: &Registers<MaybeUninit<V>>, mut place: impl FnMut(u32) -> u32) {
        let staged = Self::staged();
        // SAFETY: all the rows were loaded, and the places are distinct and inside the tile.
        unsafe {
            for group in 0..Self::ROWS.div_ceil(GROUP) {
                let (rows, mut places) = (group * GROUP..Self::ROWS.min((group + 1) * GROUP), [0; GROUP]);
                for row in rows.clone() {
                    places[row % GROUP] = place(digit(keys.get(row), self.pass));
                }
                for row in rows {
                    staged.0.write(places[row % GROUP], keys.get(row));
                    if Self::HAS_VALUES {
                        staged.1.cast().write(places[row % GROUP], values.get(row));
                        staged.2.write(places[row % GROUP], self.origin(self.thread % LANES, row) as u16);
                    }
                }
            }
        }
    }

    /// Turns this thread's bits into keys, counts the tile's digits and publishes the counts. Returns the first place and the
    /// count of this thread's digit.
    #[inline(always)]
    unsafe fn count(&self, plan: &Plan<K, V>, keys: &mut Registers<K>) -> (u32, u32) {
        // SAFETY: a warp has its counters to itself until the scan, whose barriers also separate the uses of the slot.
        unsafe {
            if self.thread == 0 {
                Self::slots().write(slot::COMMON, 0);
            }
            self.counters().clear();
            for row in 0..Self::ROWS {
                keys.set(row, self.order.key(keys.get(row)));
                simt::shared_add(self.own().address(digit(keys.get(row), self.pass)), 1);
            }
            self.counters().scan(
                #[inline(always)]
                |count| {
                    let flags = if self.number == 0 { self.parity | RUNNING } else { self.parity };
                    simt::store_relaxed_u32(self.status(plan), flags | count);
                    if count > Self::LEN / 3 {
                        simt::shared_max(Self::slots().address(slot::COMMON), count * DIGITS + self.thread);
                    }
                },
            )
        }
    }

    /// Orders the tile in shared memory, and leaves each counter at the end of its items.
    #[inline(always)]
    unsafe fn arrange(&self, keys: &Registers<K>, values: &Registers<MaybeUninit<V>>) {
        let (own, lane) = (self.own(), self.thread % LANES);
        // SAFETY: a warp has its counters to itself, and they hold the first places of its items.
        unsafe {
            let common = Self::slots().read(slot::COMMON);
            if common == 0 {
                return self.stage(keys, values, |digit| simt::shared_add(own.address(digit), 1));
            }
            // Lanes that meet at a counter take turns, so a common digit is ranked by a vote instead. Its lanes add to idle
            // counters, which is cheaper than a branch.
            let (common, mut next) = (common % DIGITS, own.read(common % DIGITS));
            let idle = Shared::<u32>::at(Self::IDLE).address(lane);
            self.stage(
                keys,
                values,
                #[inline(always)]
                |digit| {
                    let votes = simt::ballot(digit == common);
                    let place = next + (votes & !(u32::MAX << lane)).count_ones();
                    next += votes.count_ones();
                    let counted = simt::shared_add(if digit == common { idle } else { own.address(digit) }, 1);
                    if digit == common { place } else { counted }
                },
            );
            simt::warp_barrier();
            if lane == 0 {
                own.write(common, next);
            }
        }
    }

    /// Finds where the run of this thread's digit goes, which has `count` items from `place` on.
    #[inline(always)]
    unsafe fn locate(&self, plan: &Plan<K, V>, place: u32, count: u32) {
        // SAFETY: the plan has a start for each digit of this portion and the next, and a status for each of this tile.
        unsafe {
            let (starts, status) = (plan.starts.add((self.pass * DIGITS + self.thread) as usize), self.status(plan));
            let start = simt::load(starts);
            let before = if self.number == 0 { 0 } else { look_back(status, self.parity, plan.pause, Self::TUNING.3) };
            simt::store_relaxed_u32(status, self.parity | RUNNING | (before + count));
            let start = start + u64::from(before);
            Self::shifts().write(self.thread, (start as usize).wrapping_sub(place as usize));
            if self.number == plan.tiles - 1 {
                simt::store(starts.add((passes::<K>() * DIGITS) as usize), start + u64::from(count));
            }
        }
    }

    /// Writes up to [`Self::AT_ONCE`] staged items, a block's width apart, and says whether each rightly follows the one before.
    ///
    /// Keys alone need only be in order of the digits so far, since those that agree in them go on to the same passes.
    #[inline(always)]
    unsafe fn write(&self, first: u32, rows: usize) -> bool {
        let (keys, values, origins) = Self::staged();
        let (keys, values, origins) = (keys.skip(first), values.skip(first), origins.skip(first));
        let to = (self.to.0.wrapping_add(first as usize), self.to.1.wrapping_add(first as usize));
        let so_far = K::truncate(u64::MAX >> (56 - 8 * self.pass));
        let (mut own, mut shifts, mut is_ordered) = ([K::ZERO; MOST_AT_ONCE], [0; MOST_AT_ONCE], true);
        let mut steps = 0;
        let place = |row: usize| row as u32 * Self::THREADS;
        // SAFETY: the caller gives places inside the tile. Whatever the order within a digit's run, the shift takes the run
        // to the stretch of the output that was counted for it.
        unsafe {
            for row in 0..rows {
                own[row] = keys.read(place(row));
            }
            for row in 0..rows {
                let (key, before) = (own[row], keys.read(place(row).wrapping_sub(1)));
                shifts[row] = Self::shifts().read(digit(key, self.pass));
                if Self::HAS_VALUES {
                    let rank = |key, place| digit(key, self.pass) << 16 | u32::from(origins.read(place));
                    steps |= rank(key, place(row)).wrapping_sub(rank(before, place(row).wrapping_sub(1)));
                } else {
                    is_ordered &= before & so_far <= key & so_far;
                }
            }
            for row in 0..rows {
                let (shift, place) = (shifts[row], place(row));
                simt::store(to.0.wrapping_add(shift).wrapping_add(place as usize), self.order.bits(own[row]));
                if Self::HAS_VALUES {
                    simt::store(
                        to.1.wrapping_add(shift).wrapping_add(place as usize).cast(),
                        values.cast::<MaybeUninit<V>>().read(place),
                    );
                }
            }
        }
        is_ordered && steps as i32 >= 0
    }

    /// Writes this thread's share of the staged tile, and says whether it was in order.
    #[inline(always)]
    unsafe fn write_all(&self) -> bool {
        let (mut place, mut is_ordered, (keys, _, origins)) = (self.thread, true, Self::staged());
        // SAFETY: all the places are inside the tile, and those that are written are below its length.
        unsafe {
            for _ in 0..self.len / (Self::AT_ONCE as u32 * Self::THREADS) {
                is_ordered &= self.write(place, Self::AT_ONCE);
                place += Self::AT_ONCE as u32 * Self::THREADS;
            }
            while place < simt::rolled(Self::LEN) {
                is_ordered &= match place < self.len {
                    true => self.write(place, 1),
                    false if Self::HAS_VALUES => u32::from(origins.read(place)) >= self.len,
                    false => keys.read(place) == K::max_value(),
                };
                place += Self::THREADS;
            }
        }
        is_ordered
    }

    /// Writes the tile again, relying on nothing. Each warp goes backwards, as its counters stand at their items' ends.
    #[inline(always)]
    unsafe fn repair(&self) {
        let (own, from) = (self.own(), (self.from.0.wrapping_add(self.first), self.from.1.wrapping_add(self.first)));
        for row in (0..simt::rolled(Self::ROWS as u32)).rev() {
            let origin = self.origin(!self.thread % LANES, row as usize) as usize;
            // SAFETY: the pass does not change its input, so these are the digits that were counted.
            unsafe {
                // With a branch here as well as below, LLVM would copy the votes between them into both arms.
                let bits = simt::load(from.0.add(origin.min(self.len as usize - 1)));
                let is_real = simt::freeze(Word::new(origin as u32)) < self.len;
                let digit = digit(if is_real { self.order.key(bits) } else { K::max_value() }, self.pass);
                let place = digits::add_in_order(own, digit, u32::MAX) - 1;
                if origin < self.len as usize {
                    let place = Self::shifts().read(digit).wrapping_add(place as usize);
                    simt::store(self.to.0.add(place), bits);
                    simt::store(self.to.1.add(place), simt::load(from.1.add(origin)));
                }
            }
        }
    }
}

/// The sum of one digit's counts in the tiles before the one whose status this is.
///
/// # Safety
/// The tile is not the first, which publishes a running count at once.
#[inline(always)]
unsafe fn look_back(mut status: *const u32, parity: u32, pause: u32, window: usize) -> u32 {
    let mut before = 0u32;
    loop {
        let mut seen = [0; WINDOW];
        for back in 0..window {
            // SAFETY: the walk stops at the first tile, before which a window can be read.
            seen[back] = unsafe { simt::load_relaxed_u32(status.sub((back + 1) * DIGITS as usize)) };
        }
        // All ones while the walk goes on. Conditions would need more predicate registers than there are.
        let (mut taken, mut open) = (0, u32::MAX);
        let spread = |flag: u32| simt::freeze(Word::new((flag as i32 >> 31) as u32));
        for back in 0..window {
            let seen = seen[back] ^ parity;
            open &= !spread(seen);
            (before, taken) = (before + (seen & open), taken + (open & 1));
            open &= !spread(seen << 1);
        }
        if before >= RUNNING {
            return before - RUNNING;
        }
        status = status.wrapping_sub((taken * DIGITS) as usize);
        if open == 0 {
            simt::pause(pause);
        }
    }
}

/// # Safety
/// The plan is as its type says, and the counts and all the earlier passes and portions have been launched.
#[inline(always)]
pub(super) unsafe fn run<K: Integer, V: Element, const T: usize>(sort: &Sort<K, V, T>, plan: Plan<K, V>) {
    let (slots, whole) = (Tile::<K, V, T>::slots(), Tile::<K, V, T>::LEN);
    // SAFETY: tiles are handed out as blocks ask, so a tile only waits for running ones. Each slot is written and read on
    // opposite sides of a barrier.
    unsafe {
        let needed = simt::load(plan.needed);
        if needed >> plan.pass & 1 == 0 {
            return;
        }
        let ticket = || simt::take_ticket(plan.counter, plan.tiles + simt::blocks());
        if simt::thread() == 0 {
            let parity = if (needed & !(u32::MAX << plan.pass)).count_ones().is_multiple_of(2) { PARITY } else { 0 };
            slots.cast().write(0, [ticket(), plan.pass, parity, 0]);
            let (keys, _, origins) = Tile::<K, V, T>::staged();
            keys.write(u32::MAX, K::ZERO);
            origins.write(u32::MAX, 0);
        }
        simt::barrier();
        loop {
            let (tile, len) = (Tile::current(sort, &plan), sort.keys.len());
            if tile.number >= plan.tiles {
                return;
            }
            let (mut keys, mut values) = (Registers::new(), Registers::new());
            let ahead = tile.first + (plan.ahead * whole) as usize;
            source::prefetch(&Slice::from_raw_parts(tile.from.0, len), ahead, whole);
            source::prefetch(&Slice::from_raw_parts(tile.from.1, len), ahead, whole);
            tile.load(&mut keys, &mut values);
            let (place, count) = tile.count(&plan, &mut keys);
            Tile::current(sort, &plan).arrange(&keys, &values);

            let tile = Tile::current(sort, &plan);
            if Tile::<K, V, T>::THREADS == DIGITS || tile.thread < DIGITS {
                tile.locate(&plan, place, count);
            }
            if tile.thread == 0 {
                slots.write(slot::FAULT, 0);
            }
            simt::barrier();
            if !tile.write_all() {
                simt::shared_or(slots.address(slot::FAULT), 1);
            }
            if tile.thread == 0 {
                slots.write(slot::TICKET, ticket());
            }
            simt::barrier();
            if slots.read(slot::FAULT) != 0 {
                tile.repair();
            }
        }
    }
}
