//! One pass of a sort: moves each item to its place by one digit, stably, reading and writing it once.
//!
//! A block takes tile after tile. It counts each warp's digits and publishes the tile's counts, orders the keys in shared
//! memory, looks back for where each digit's run goes, and writes the runs out. Values then take the keys' room.
//!
//! A key's place in the tile comes straight from an atomic add to its warp's counter for the digit. That is stable only
//! if the lanes that meet at a counter are served in order. GPUs do so, but NVIDIA does not promise it. So the order is
//! checked as the tile is written, and a tile that fails is written again by `Tile::repair`.

use core::mem::MaybeUninit;

use super::digits::{self, Counters, DIGITS, digit};
use super::status::{PARITY, Status};
use super::{Plan, Sort, passes};
use crate::element::Element;
use crate::number::Integer;
use crate::order::Order;
use crate::simt::{self, LANES, Registers, Shared, Word};
use crate::slice::Slice;
use crate::source;

/// Threads in a block: one for each digit.
pub const THREADS: u32 = DIGITS;
/// Blocks on a multiprocessor.
pub const BLOCKS: u32 = 3;

/// A tile is so many groups of so many rows, and a thread writes out a group at once.
///
/// The ends of runs are what a pass pays for, so tiles are as large as shared memory and registers allow. No number of
/// rows is a multiple of 8, or runs of equal length, as consecutive keys give, would start in a few banks.
const fn shape(key_bytes: usize, value_bytes: usize) -> (usize, usize) {
    match (key_bytes, value_bytes) {
        (8, 0) => (5, 5),
        (_, 0) => (7, 7),
        (8, _) => (3, 7),
        (_, 8) => (3, 6),
        (1, _) => (5, 6),
        _ => (5, 7),
    }
}

/// The most groups, and the most rows in one: a group's notes fit a `u64`.
const MOST: usize = 7;
/// Atomic adds that a thread has in flight.
const IN_FLIGHT: usize = 4;

/// The words at the start of shared memory.
mod slot {
    /// The tile's number. Before it stand the pass, its parity and a zero.
    pub const TICKET: u32 = 3;
    /// Not zero if the tile was out of order.
    pub const FAULT: u32 = 4;
    /// The count and the digit that most of the tile's keys have, or zero if none is common.
    pub const COMMON: u32 = 5;
    /// The plan's number of tickets, which would otherwise take a register.
    pub const TICKETS: u32 = 6;
}

/// One thread's view of its block's tile.
///
/// For the `unsafe` methods: the whole block calls them in the order of `run`, with the barriers that it has.
pub struct Tile<K, V> {
    /// The tile's place in its portion.
    number: u32,
    /// The position of its first item.
    first: usize,
    len: u32,
    /// The starts of the arrays that the pass reads.
    from: (*const K, *const MaybeUninit<V>),
    /// The starts of those that it writes.
    to: (*mut K, *mut MaybeUninit<V>),
    order: Order<K>,
    pass: u32,
    parity: u32,
    thread: u32,
}

impl<K: Integer, V: Element> Tile<K, V> {
    const GROUPS: usize = shape(size_of::<K>(), size_of::<V>()).0;
    const GROUP: usize = shape(size_of::<K>(), size_of::<V>()).1;
    const ROWS: usize = Self::GROUPS * Self::GROUP;
    /// The items of a whole tile.
    pub const LEN: u32 = THREADS * Self::ROWS as u32;
    const HAS_VALUES: bool = size_of::<V>() > 0;

    const SHIFTS: u32 = 32;
    const IDLE: u32 = Self::SHIFTS + Shared::<usize>::bytes(DIGITS);
    const COUNTERS: u32 = Self::IDLE + Shared::<u32>::bytes(LANES);
    // The origins and the keys each have a zero before them, for the first to be compared with.
    const ORIGINS: u32 = Self::COUNTERS + Counters::bytes(THREADS) + 16;
    const ITEMS: u32 = Self::ORIGINS + if Self::HAS_VALUES { Shared::<u16>::bytes(Self::LEN) + 16 } else { 0 };
    /// The shared memory of a block.
    pub const SHARED_BYTES: u32 =
        Self::ITEMS + Self::LEN * if size_of::<K>() > size_of::<V>() { size_of::<K>() } else { size_of::<V>() } as u32;

    #[inline(always)]
    fn slots() -> Shared<u32> {
        Shared::at(0)
    }

    /// For each digit, what turns a place in the tile into one in the output.
    #[inline(always)]
    fn shifts() -> Shared<usize> {
        Shared::at(Self::SHIFTS)
    }

    /// The keys in order, and where in the tile each was. Keys alone have no origins.
    #[inline(always)]
    fn staged() -> (Shared<K>, Shared<u16>) {
        (Shared::at(Self::ITEMS), Shared::at(Self::ORIGINS))
    }

    /// The block's tile. It is worked out afresh, from shared memory, for each step: a compiler that can see what stays
    /// the same keeps it all in registers, which the keys need.
    #[inline(always)]
    unsafe fn current(sort: &Sort<K, V>, plan: &Plan<K, V>) -> Self {
        // SAFETY: `run` has set the slots.
        unsafe { Self::numbered(Self::slots().read(slot::TICKET), sort, plan) }
    }

    #[inline(always)]
    unsafe fn numbered(number: u32, sort: &Sort<K, V>, plan: &Plan<K, V>) -> Self {
        // SAFETY: `run` has set the slots.
        let [pass, parity, zero] = unsafe { Self::slots().cast::<[u32; 3]>().read(0) };
        let (slices, spares) = ((sort.keys.as_ptr(), sort.values.as_ptr()), (plan.spare_keys, plan.spare_values));
        let (from, to) = if parity == PARITY { (slices, spares) } else { (spares, slices) };
        let (from, to) = ((from.0.cast_const(), from.1.cast_const().cast()), (to.0, to.1.cast()));
        let first = plan.first + number as usize * Self::LEN as usize;
        let len = sort.keys.len().wrapping_sub(first).min(Self::LEN as usize) as u32;
        Self { number, first, len, from, to, order: sort.order, pass, parity, thread: simt::thread() + zero }
    }

    #[inline(always)]
    fn counters(&self) -> Counters {
        Counters::at(Self::COUNTERS, THREADS, self.thread)
    }

    /// This warp's counters.
    #[inline(always)]
    fn own(&self) -> Shared<u32> {
        self.counters().of_warp(self.thread / LANES)
    }

    /// The status of this thread's digit.
    #[inline(always)]
    fn status(&self, plan: &Plan<K, V>) -> Status {
        let word = plan.statuses.wrapping_add((self.number * DIGITS + self.thread) as usize);
        Status { word, tile: self.number, parity: self.parity }
    }

    /// Where in the tile a lane's item of a row is. Each warp has one unbroken stretch.
    #[inline(always)]
    fn origin(&self, lane: u32, row: usize) -> u32 {
        self.thread / LANES * (Self::ROWS as u32 * LANES) + lane + row as u32 * LANES
    }

    /// Reads this thread's items of one of the pass's inputs, and pads a short tile.
    #[inline(always)]
    unsafe fn load<T: Copy>(&self, array: *const T, padding: T) -> Registers<T> {
        const { assert!(Self::ROWS <= Registers::<T>::CAPACITY) };
        let (mut items, first) = (Registers::new(), self.origin(self.thread % LANES, 0));
        let (from, left) = (array.wrapping_add(self.first + first as usize), self.len as i32 - first as i32);
        for row in 0..Self::ROWS {
            let offset = row * LANES as usize;
            // SAFETY: the rows fit the registers, and only items below the length are read.
            unsafe { items.set(row, if (offset as i32) < left { simt::load(from.add(offset)) } else { padding }) };
        }
        items
    }

    /// Turns this thread's bits into keys, counts the tile's digits and publishes the counts. Returns the first place and
    /// the count of this thread's digit.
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
                    self.status(plan).publish(count);
                    if count > Self::LEN / 3 {
                        simt::shared_max(Self::slots().address(slot::COMMON), count * DIGITS + self.thread);
                    }
                },
            )
        }
    }

    /// Puts this thread's keys in shared memory, at the places that `place` gives their digits.
    #[inline(always)]
    unsafe fn stage(&self, keys: &Registers<K>, mut place: impl FnMut(u32) -> u32) {
        for batch in 0..Self::ROWS.div_ceil(IN_FLIGHT) {
            let (rows, mut places) = (batch * IN_FLIGHT..Self::ROWS.min((batch + 1) * IN_FLIGHT), [0; IN_FLIGHT]);
            // SAFETY: all the rows were loaded, and the places are distinct and inside the tile.
            unsafe {
                for row in rows.clone() {
                    places[row % IN_FLIGHT] = place(digit(keys.get(row), self.pass));
                }
                for row in rows {
                    Self::staged().0.write(places[row % IN_FLIGHT], keys.get(row));
                    if Self::HAS_VALUES {
                        Self::staged().1.write(places[row % IN_FLIGHT], self.origin(self.thread % LANES, row) as u16);
                    }
                }
            }
        }
    }

    /// Orders the keys in shared memory, and leaves each counter at the end of its keys.
    #[inline(always)]
    unsafe fn arrange(&self, keys: &Registers<K>) {
        let (own, lane) = (self.own(), self.thread % LANES);
        // SAFETY: a warp has its counters to itself, and they hold the first places of its keys.
        unsafe {
            let common = Self::slots().read(slot::COMMON);
            if common == 0 {
                return self.stage(keys, |digit| simt::shared_add(own.address(digit), 1));
            }
            // Lanes that meet at a counter take turns, so a common digit is ranked by a vote instead. Its lanes add to
            // idle counters, which is cheaper than a branch.
            let (common, mut next) = (common % DIGITS, own.read(common % DIGITS));
            let idle = Shared::<u32>::at(Self::IDLE).address(lane);
            self.stage(
                keys,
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
        // SAFETY: the plan has a start for each digit of this portion and the next. A whole tile's run is all real items.
        unsafe {
            let starts = plan.starts.add((self.pass * DIGITS + self.thread) as usize);
            let start = simt::load(starts) as usize + self.status(plan).scan(count) as usize;
            let end = start + count as usize;
            Self::shifts().write(self.thread, start.wrapping_sub(place as usize));
            if self.number == plan.tiles - 1 {
                simt::store(starts.add((passes::<K>() * DIGITS) as usize), end as u64);
            } else if Self::HAS_VALUES && count > 0 {
                claim_sector(self.to.0.add(end - 1));
                claim_sector(self.to.1.add(end - 1));
            }
        }
    }

    /// Writes this thread's share of the staged keys. For keys alone it says whether they were in order: of the digits so
    /// far, with the padding behind them. For values it notes each group: a byte for each digit, and in the top byte a bit
    /// for each key that starts a run.
    #[inline(always)]
    unsafe fn write_keys(&self) -> (bool, [u64; MOST]) {
        let so_far = K::truncate(u64::MAX >> (56 - 8 * self.pass));
        let (mut is_ordered, mut groups) = (true, [0; MOST]);
        // SAFETY: all the places are inside the tile. Whatever the order within a digit's run, the shift takes its places
        // below the length to the stretch of the output that was counted for it.
        unsafe {
            for group in 0..simt::rolled(Self::GROUPS as u32) {
                let first = group * Self::GROUP as u32 * THREADS + self.thread;
                let (keys, mut notes) = (Self::staged().0.skip(first), 0);
                for row in 0..Self::GROUP as u32 {
                    let (place, previous) = (row * THREADS, (row * THREADS).wrapping_sub(1));
                    let (key, before) = (keys.read(place), keys.read(previous));
                    self.store(self.to.0, first, place, digit(key, self.pass), self.order.bits_of(key));
                    if Self::HAS_VALUES {
                        let (digit, starts_run) = (digit(key, self.pass), digit(key ^ before, self.pass).min(1));
                        notes |= u64::from(digit) << (8 * row) | u64::from(starts_run) << (56 + row);
                    } else {
                        is_ordered &= before & so_far <= key & so_far;
                    }
                }
                groups = Self::rotated(groups, notes);
            }
            let mut padding = self.len + self.thread;
            while !Self::HAS_VALUES && padding < Self::LEN {
                is_ordered &= Self::staged().0.read(padding) == K::max_value();
                padding += THREADS;
            }
        }
        (is_ordered, groups)
    }

    /// Drops the first group's notes and adds another's at the end. Registers cannot be indexed in a loop.
    #[inline(always)]
    fn rotated(groups: [u64; MOST], last: u64) -> [u64; MOST] {
        core::array::from_fn(|group| if group + 1 < Self::GROUPS { groups[(group + 1) % MOST] } else { last })
    }

    /// Puts the values where the keys were, as they came, and writes each after its key. Says whether the origins
    /// rise within each run.
    #[inline(always)]
    unsafe fn write_values(&self, values: &Registers<MaybeUninit<V>>, mut groups: [u64; MOST]) -> bool {
        let (staged, mut falls) = (Shared::at(Self::ITEMS), 0);
        // SAFETY: as in `write_keys`, and the origins are inside the tile. Barriers separate the uses of the room.
        unsafe {
            simt::barrier();
            for row in 0..Self::ROWS {
                staged.write(self.origin(self.thread % LANES, row), values.get(row));
            }
            simt::barrier();
            for group in 0..simt::rolled(Self::GROUPS as u32) {
                let first = group * Self::GROUP as u32 * THREADS + self.thread;
                for row in 0..Self::GROUP as u32 {
                    let origins = Self::staged().1.skip(first + row * THREADS);
                    let (origin, before) = (u32::from(origins.read(0)), u32::from(origins.read(u32::MAX)));
                    falls |= origin.wrapping_sub(before) & !(((groups[0] >> 32) as u32) << (7 - row));
                    let digit = simt::byte((groups[0] >> (row / 4 * 32)) as u32, row % 4);
                    self.store(self.to.1, first, row * THREADS, digit, staged.read(origin));
                }
                groups = Self::rotated(groups, 0);
            }
        }
        falls as i32 >= 0
    }

    /// Writes the item at place `first + offset`, unless that is padding. The offset is a constant, and costs nothing.
    #[inline(always)]
    unsafe fn store<T: Copy>(&self, array: *mut T, first: u32, offset: u32, digit: u32, item: T) {
        // SAFETY: the caller gives the place's digit, whose shift takes a place below the length into the array.
        unsafe {
            let to = array.wrapping_add(first as usize).wrapping_add(Self::shifts().read(digit));
            simt::store_if((offset as i32) < self.len as i32 - first as i32, to.wrapping_add(offset as usize), item);
        }
    }

    /// Writes the tile again, relying on nothing. Each warp goes backwards, as its counters stand at their keys' ends.
    #[inline(always)]
    unsafe fn repair(&self) {
        for row in (0..simt::rolled(Self::ROWS as u32)).rev() {
            let origin = self.origin(!self.thread % LANES, row as usize);
            let position = self.first + origin.min(self.len - 1) as usize;
            // SAFETY: the pass does not change its input, so these are the digits that were counted.
            unsafe {
                // If LLVM saw that this is the condition below, it would copy the votes between them into both arms.
                let (bits, is_real) =
                    (simt::load(self.from.0.add(position)), simt::freeze(Word::new(origin)) < self.len);
                let digit = digit(if is_real { self.order.key(bits) } else { K::max_value() }, self.pass);
                let place = digits::add_in_order(self.own(), digit, u32::MAX) - 1;
                if origin < self.len {
                    let place = Self::shifts().read(digit).wrapping_add(place as usize);
                    simt::store(self.to.0.add(place), bits);
                    simt::store(self.to.1.add(place), simt::load(self.from.1.add(position)));
                }
            }
        }
    }
}

/// Starts to fetch the sector that a run's last item shares with the next tile's run. A store to part of a sector that the
/// cache lacks holds up those behind it, which the short runs of pairs feel most.
///
/// # Safety
/// The item is this block's to write.
#[inline(always)]
unsafe fn claim_sector<T>(last: *mut T) {
    if size_of::<T>() >= 4 && !last.wrapping_add(1).addr().is_multiple_of(32) {
        // SAFETY: passed on to the caller, and such keys and values are aligned to their size.
        unsafe { simt::claim(last.cast()) };
    }
}

/// # Safety
/// The plan is as its type says, and the counts and all the earlier passes and portions have been launched.
#[inline(always)]
pub(super) unsafe fn run<K: Integer, V: Element>(sort: &Sort<K, V>, plan: Plan<K, V>) {
    let (slots, whole, len) = (Tile::<K, V>::slots(), Tile::<K, V>::LEN, sort.keys.len());
    // SAFETY: tiles are handed out as blocks ask, so a tile only waits for running ones. Each slot is written and read on
    // opposite sides of a barrier.
    unsafe {
        let needed = simt::load(plan.needed);
        if needed >> plan.pass & 1 == 0 {
            return;
        }
        let ticket = || simt::take_ticket(plan.counter, slots.read(slot::TICKETS));
        if simt::thread() == 0 {
            let parity = if (needed & !(u32::MAX << plan.pass)).count_ones().is_multiple_of(2) { PARITY } else { 0 };
            slots.write(slot::TICKETS, plan.tickets);
            slots.cast().write(0, [plan.pass, parity, 0, ticket()]);
            Tile::<K, V>::staged().0.write(u32::MAX, K::ZERO);
            Tile::<K, V>::staged().1.write(u32::MAX, 0);
        }
        simt::barrier();
        while let tile = Tile::current(sort, &plan)
            && tile.number < plan.tiles
        {
            source::prefetch(
                &Slice::from_raw_parts(tile.from.0, len),
                tile.first + (plan.ahead * whole) as usize,
                whole,
                128,
            );
            // The greatest key pads a short tile, and so ends up behind the real ones.
            let mut keys = tile.load(tile.from.0, sort.order.bits_of(K::max_value()));
            source::prefetch(&Slice::from_raw_parts(tile.from.1, len), tile.first, whole, 128);
            let (place, count) = tile.count(&plan, &mut keys);
            Tile::current(sort, &plan).arrange(&keys);

            let tile = Tile::current(sort, &plan);
            let values = tile.load(tile.from.1, MaybeUninit::zeroed());
            tile.locate(&plan, place, count);
            if tile.thread == 0 {
                slots.write(slot::FAULT, 0);
            }
            simt::barrier();
            let (mut is_ordered, groups) = tile.write_keys();
            if Tile::<K, V>::HAS_VALUES {
                is_ordered = Tile::numbered(tile.number, sort, &plan).write_values(&values, groups);
            }
            if !is_ordered {
                simt::shared_or(slots.address(slot::FAULT), 1);
            }
            if tile.thread == 0 {
                slots.write(slot::TICKET, ticket());
            }
            simt::barrier();
            if slots.read(slot::FAULT) != 0 {
                Tile::numbered(tile.number, sort, &plan).repair();
            }
        }
    }
}
