//! A block's stable counting sort of one tile by one byte of its keys, and the medium segments, which need nothing else.
//!
//! Each warp has consecutive slots of the tile, in rows of 32, and its own counter for each digit. The warps count their
//! digits, a scan turns the counters into the first slot of each warp's keys of each digit, and then an atomic increment
//! gives each key its slot. That is stable if lanes that increment one counter together do so in the order of their
//! numbers. They do, but NVIDIA does not promise it. So the tile is checked as it is read back, and repaired if need be.
//!
//! The last group of rows is padded with the greatest key, which stays at the end. So only loads and stores need a test.
//!
//! ```text
//! | counters, by warp and digit | warps' totals | flag | sources | keys, and later a unit of each value |
//! ```

use super::short::uniform;
use super::values::GROUP;
use super::{Class, DIGITS, Plan, SegmentedSort, tuning};
use crate::collective::warp;
use crate::kernels::radix::digits;
use crate::machine::{self, LANES, Lane, Shared};
use crate::number::{Integer, Primitive};
use crate::op::Sum;
use crate::order::Order;

/// A block has a thread for each digit.
const WARPS: u32 = DIGITS / LANES;
const MOST_ROWS: usize = tuning::rows(1) as usize;

const TOTALS: u32 = Shared::<u32>::bytes(WARPS * DIGITS);
const FLAG: u32 = TOTALS + Shared::<usize>::bytes(WARPS);
const SOURCES: u32 = FLAG + Shared::<u32>::bytes(1);

/// One byte of a key. A key of one byte has only one pass, and needs no instruction to find its digit.
#[inline(always)]
pub fn digit<K: Integer>(key: K, pass: u32) -> u32 {
    if size_of::<K>() == 1 { u32::convert(key) } else { digits::digit(key, pass) }
}

/// The sum of the values of the threads before this one.
///
/// # Safety
/// Every thread makes the call, and there has been a barrier since the last one.
#[inline(always)]
pub unsafe fn exclusive_sum<N: Integer>(value: N) -> N {
    let (through, totals) = (warp::scan_full(value, &Sum), Shared::<N>::at(TOTALS));
    // SAFETY: each warp writes its own total, and the barrier comes before the reads.
    unsafe {
        if machine::lane() == LANES - 1 {
            totals.write(machine::warp(), through);
        }
        machine::barrier();
        let warp = machine::lane() % WARPS;
        let mut earlier = if warp < machine::warp() { totals.read(warp) } else { N::ZERO };
        for step in 0..WARPS.ilog2() {
            earlier = earlier + machine::shuffle(earlier, Lane::At(machine::lane() ^ 1 << step));
        }
        earlier + through - value
    }
}

/// A tile, as one thread sees it.
pub struct Tile<K, const HAS_VALUES: bool> {
    /// This thread's key of each row.
    keys: [K; MOST_ROWS],
    /// The slot that each of them was loaded into.
    sources: [u32; MOST_ROWS],
    shared_keys: Shared<K>,
    /// The slots, without those of the padding.
    len: u32,
    /// The rows of this warp: a multiple of [`GROUP`].
    pub rows: u32,
    /// This thread's slot of row 0.
    pub first: u32,
    /// This thread has a key in the rows whose `row * LANES` is below this.
    reach: u32,
}

impl<K: Integer, const HAS_VALUES: bool> Tile<K, HAS_VALUES> {
    /// The source of each slot, after a sort.
    #[inline(always)]
    pub fn shared_sources() -> Shared<u16> {
        Shared::at(SOURCES)
    }

    /// Where the keys start in shared memory.
    #[inline(always)]
    fn keys_offset(tile: u32) -> u32 {
        SOURCES + if HAS_VALUES { 2 * tile } else { 0 }
    }

    /// The shared memory of a tile that has room for so many keys, with values whose units have so many bytes.
    #[inline(always)]
    pub fn bytes(tile: u32, unit: u32) -> u32 {
        Self::keys_offset(tile)
            + tile * if HAS_VALUES { unit.max(size_of::<K>() as u32) } else { size_of::<K>() as u32 }
    }

    /// The keys' room in shared memory, which is free after a sort.
    #[inline(always)]
    pub fn stage(&self) -> Shared<u8> {
        self.shared_keys.cast()
    }

    /// Loads the keys of `len` numbers, which is at most the plan's tile.
    #[inline(always)]
    pub unsafe fn load(plan: Plan, from: *const K, len: u32, order: Order<K>) -> Self {
        let span = len.next_multiple_of(GROUP * DIGITS) / WARPS;
        // If the compiler knew the low bits of the first slot, it would give each row's slot a register.
        let (first, slots) =
            (machine::rolled(machine::warp() * span + machine::lane()), len.next_multiple_of(GROUP * LANES));
        let mut tile = Self {
            keys: [K::ZERO; MOST_ROWS],
            sources: core::array::from_fn(|row| first + row as u32 * LANES),
            shared_keys: Shared::at(Self::keys_offset(plan.tile)),
            len,
            rows: uniform(slots.saturating_sub(machine::warp() * span).min(span) / LANES),
            first,
            reach: len.saturating_sub(first).min(span),
        };
        let (from, padding) = (from.wrapping_add(first as usize), order.bits_of(!K::ZERO));
        for row in 0..tuning::rows(size_of::<K>()) {
            // SAFETY: the slot is below the length.
            let bits = if tile.has(row) { unsafe { machine::load(from.add((row * LANES) as usize)) } } else { padding };
            tile.keys[row as usize] = bits;
        }
        tile.keys.iter_mut().for_each(|key| *key = order.key(*key));
        // Without this, the compiler would keep each row's test until the stores.
        tile.reach = machine::rolled(tile.reach);
        tile
    }

    /// The slots, with those of the padding.
    #[inline(always)]
    fn slots(&self) -> u32 {
        self.len.next_multiple_of(GROUP * LANES)
    }

    /// Whether this thread has a key in a row.
    #[inline(always)]
    pub fn has(&self, row: u32) -> bool {
        row * LANES < self.reach
    }

    /// Visits the first row of each of this warp's groups.
    #[inline(always)]
    fn each_group(&mut self, mut visit: impl FnMut(&mut Self, u32)) {
        for group in 0..tuning::rows(size_of::<K>()) / GROUP {
            if group * GROUP < self.rows {
                visit(self, group * GROUP);
            }
        }
    }

    /// Visits this warp's rows.
    #[inline(always)]
    fn each_row(&mut self, mut visit: impl FnMut(&mut Self, u32)) {
        self.each_group(
            #[inline(always)]
            |tile, first_row| {
                for row in first_row..first_row + GROUP {
                    visit(tile, row);
                }
            },
        );
    }

    /// Visits this thread's rows with their keys, which may be padding.
    #[inline(always)]
    pub fn each_key(&mut self, mut visit: impl FnMut(&Self, u32, K)) {
        self.each_row(
            #[inline(always)]
            |tile, row| visit(tile, row, tile.keys[row as usize]),
        );
    }

    /// Sorts the tile stably by the byte of this number. It must be in order by the bytes below that, and then by its
    /// sources. `counted` gets the first slot and the number of the keys whose digit is this thread's number, with a
    /// barrier before and after it.
    ///
    /// # Safety
    /// Every thread makes the call, and the launch has [`Self::bytes`] of shared memory.
    #[inline(always)]
    pub unsafe fn sort(&mut self, plan: Plan, pass: u32, counted: impl FnOnce(u32, u32)) {
        let (counters, lane) = (Shared::<u32>::at(0), machine::lane());
        let own = counters.skip(machine::warp() * DIGITS);
        // SAFETY: a warp's counters are its own, except between the first barrier and the last, where each thread has a
        // digit of every warp. The counts add up to the slots, so each slot gets one key.
        unsafe {
            // Count.
            (0..DIGITS / 4 / LANES).for_each(|row| own.cast().write(row * LANES + lane, [0u32; 4]));
            machine::warp_barrier();
            self.each_key(|_, _, key| _ = machine::shared_add(own.address(digit(key, pass)), 1));
            machine::warp_barrier();
            // Increments of one counter take turns, so a warp that has only one digit does without them.
            let first_digit = digit(self.keys[0], pass);
            let is_uniform = machine::ballot(own.read(first_digit) == self.rows * LANES) != 0;
            machine::barrier();

            // Scan.
            let counts: [u32; WARPS as usize] =
                core::array::from_fn(|warp| counters.read(warp as u32 * DIGITS + machine::thread()));
            let count = counts.iter().sum();
            let mut slot = exclusive_sum::<u32>(count);
            counted(slot, count);
            for (warp, count) in counts.iter().enumerate() {
                counters.write(warp as u32 * DIGITS + machine::thread(), slot);
                slot += count;
            }
            if machine::thread() == 0 {
                Shared::at(FLAG).write(0, 0u32);
            }
            machine::barrier();

            // Place.
            let uniform_first = if is_uniform { own.read(first_digit) + lane } else { 0 };
            self.each_group(
                #[inline(always)]
                |tile, first_row| {
                    let rows = first_row as usize..(first_row + GROUP) as usize;
                    let mut slots = [0; GROUP as usize];
                    if is_uniform {
                        slots = core::array::from_fn(|later| uniform_first + (first_row + later as u32) * LANES);
                    } else {
                        for (slot, row) in slots.iter_mut().zip(rows.clone()) {
                            *slot = machine::shared_add(own.address(digit(tile.keys[row], pass)), 1);
                            machine::warp_barrier();
                        }
                    }
                    for (&slot, row) in slots.iter().zip(rows) {
                        tile.shared_keys.write(slot, tile.keys[row]);
                        if HAS_VALUES {
                            Self::shared_sources().write(slot, tile.sources[row] as u16);
                        }
                    }
                },
            );
            machine::barrier();
            self.read_back(plan, pass);
        }
    }

    /// The key and the source of the slot at a distance from another.
    #[inline(always)]
    unsafe fn read(&self, first: u32, distance: u32) -> (K, u32) {
        let (keys, sources) = (self.shared_keys.skip(first), Self::shared_sources().skip(first));
        // SAFETY: the caller gives a slot that has been written, with a barrier since.
        unsafe { (keys.read(distance), if HAS_VALUES { sources.read(distance).into() } else { 0 }) }
    }

    /// Takes the sorted tile into the registers. While it is found out of order, neighbours are swapped and it is taken
    /// again. Only keys from one row can be out of order, so that ends within 16 attempts.
    ///
    /// Keys without values have no sources to compare. Those that are equal in the sorted bytes may change places, but not
    /// with the padding, which is never stored.
    #[inline(always)]
    unsafe fn read_back(&mut self, plan: Plan, pass: u32) {
        let (flag, sorted_bytes) = (Shared::<u32>::at(FLAG), !K::ZERO >> (8 * (size_of::<K>() - 1 - pass as usize)));
        let falls = |(before, source_before): (K, u32), (key, source): (K, u32)| {
            let (before, key) = (before & sorted_bytes, key & sorted_bytes);
            if size_of::<K>() <= 4 {
                u64::convert(key) << 32 | u64::from(source) < u64::convert(before) << 32 | u64::from(source_before)
            } else {
                (key < before) | (key == before) & (source < source_before)
            }
        };
        let mut attempt = 1;
        // SAFETY: a barrier stands after each round of writes, and between setting the flag and reading it.
        unsafe {
            if plan.forces_repair {
                self.swap_neighbours(1, |(left, _), (right, _)| digit(left, pass) == digit(right, pass));
            }
            loop {
                let mut is_wrong = false;
                self.each_row(
                    #[inline(always)]
                    |tile, row| {
                        let own = tile.read(tile.first, row * LANES);
                        let before = match row {
                            0 => tile.read(tile.first.saturating_sub(1), 0),
                            _ => tile.read(tile.first, row * LANES - 1),
                        };
                        (tile.keys[row as usize], tile.sources[row as usize]) = own;
                        is_wrong |= falls(before, own);
                    },
                );
                if !HAS_VALUES && self.len + machine::thread() < self.slots() {
                    is_wrong |= self.read(self.len + machine::thread(), 0).0 != !K::ZERO;
                }
                if is_wrong {
                    machine::shared_max(flag.address(0), attempt);
                }
                machine::barrier();
                if flag.read(0) < attempt {
                    return;
                }
                machine::mark("segmented sort repair");
                self.swap_neighbours(2, |left, right| {
                    falls(left, right) | (!HAS_VALUES & (left.0 == !K::ZERO) & (right.0 != !K::ZERO))
                });
                attempt += 1;
            }
        }
    }

    /// So many rounds of an odd-even transposition sort, each with a barrier after it.
    #[inline(always)]
    unsafe fn swap_neighbours(&self, rounds: u32, swaps: impl Fn((K, u32), (K, u32)) -> bool) {
        for round in 0..machine::rolled(rounds) {
            let mut slot = 2 * machine::thread() + round;
            while slot + 1 < self.slots() {
                // SAFETY: each pair of slots has one thread.
                unsafe {
                    let (left, right) = (self.read(slot, 0), self.read(slot, 1));
                    if swaps(left, right) {
                        self.shared_keys.write(slot, right.0);
                        self.shared_keys.write(slot + 1, left.0);
                        if HAS_VALUES {
                            Self::shared_sources().write(slot, right.1 as u16);
                            Self::shared_sources().write(slot + 1, left.1 as u16);
                        }
                    }
                }
                slot += 2 * machine::threads();
            }
            machine::barrier();
        }
    }
}

impl<K: Integer, const HAS_VALUES: bool> SegmentedSort<'_, K, HAS_VALUES> {
    /// The shared memory of a block of [`TILE`](super::TILE).
    pub fn tile_bytes(tile: u32, unit: u32) -> u32 {
        Tile::<K, HAS_VALUES>::bytes(tile, unit)
    }

    /// # Safety
    /// As for `Program::run`, and the lists have been made.
    #[inline(always)]
    pub(super) unsafe fn sort_medium(&self, plan: Plan) {
        let values = self.value_moves(plan, self.values.as_ptr().cast(), self.values.as_ptr().cast());
        // SAFETY: each segment has one block, which reads all of it before it writes any.
        unsafe {
            Class::Medium.each_part(
                plan,
                #[inline(always)]
                |_, part| {
                    machine::mark("segmented sort tile");
                    let (keys, values) = (self.keys.as_ptr().add(part.start), values.skip(part.start, part.start));
                    let mut tile = Tile::<K, HAS_VALUES>::load(plan, keys, part.len, self.order);
                    if HAS_VALUES {
                        values.prefetch(part.len);
                    }
                    for pass in 0..machine::rolled(size_of::<K>() as u32) {
                        tile.sort(plan, pass, |_, _| {});
                    }
                    let (first, own) = (tile.first, keys.wrapping_add(tile.first as usize));
                    tile.each_key(
                        #[inline(always)]
                        |tile, row, key| {
                            machine::store_if(
                                tile.has(row),
                                own.wrapping_add((row * LANES) as usize),
                                self.order.bits_of(key),
                            );
                        },
                    );
                    if const { HAS_VALUES } {
                        let position = |row| (tile.has(row), (first + row * LANES) as usize);
                        let shared = (tile.stage(), Tile::<K, HAS_VALUES>::shared_sources());
                        values.permute(shared, (first, tile.rows), machine::barrier, position, position);
                    }
                },
            );
        }
    }
}
