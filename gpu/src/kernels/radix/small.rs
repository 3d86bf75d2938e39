//! The whole sort of a short input, in one block. The keys stay in registers, and change places through shared memory.
//!
//! As in `pass`, places come from atomic adds and the order is checked. A sort that fails is done again with votes.

use super::digits::{self, Counters, digit};
use crate::element::Element;
use crate::number::Integer;
use crate::order::Order;
use crate::simt::{self, LANES, Registers, Shared};

/// Threads in the block.
pub const THREADS: u32 = 512;
const ROWS: usize = 8;
/// The most items.
pub const LEN: u32 = THREADS * ROWS as u32;

const ORIGINS: u32 = 16 + Counters::bytes(THREADS);
const KEYS: u32 = ORIGINS + Shared::<u16>::bytes(LEN);

/// The shared memory of the block.
pub const fn shared_bytes<K: Copy>() -> u32 {
    KEYS + Shared::<K>::bytes(LEN)
}

/// The block's share of the positions: each warp has an unbroken stretch of as few rows as cover them.
#[derive(Clone, Copy)]
struct Rows(u32);

impl Rows {
    /// Visits each of this thread's rows, with its position there.
    #[inline(always)]
    fn each(self, mut visit: impl FnMut(usize, u32)) {
        for row in 0..ROWS {
            if (row as u32) < self.0 {
                visit(row, (simt::warp() * self.0 + row as u32) * LANES + simt::lane());
            }
        }
    }
}

/// Sorts the keys in shared memory, and their origins with them if they have values.
#[inline(always)]
unsafe fn sort<K: Integer>(rows: Rows, has_values: bool, by_votes: bool) {
    let (keys, origins) = (Shared::<K>::at(KEYS), Shared::<u16>::at(ORIGINS));
    let counters = Counters::at(16, THREADS, simt::thread());
    let (own, mut items, mut places) = (counters.of_warp(simt::warp()), [(K::ZERO, 0); ROWS], [0; ROWS]);
    for pass in 0..simt::rolled(size_of::<K>() as u32) {
        // SAFETY: the places are a permutation of the positions. The scan's barriers stand between reading and writing.
        unsafe {
            counters.clear();
            rows.each(|row, at| items[row] = (keys.read(at), if has_values { origins.read(at) } else { 0 }));
            if by_votes {
                rows.each(
                    #[inline(always)]
                    |row, _| places[row] = digits::add_in_order(own, digit(items[row].0, pass), 1),
                );
            } else {
                rows.each(|row, _| places[row] = simt::shared_add(own.address(digit(items[row].0, pass)), 1));
            }
            counters.scan(|_| ());
            rows.each(|row, _| {
                let place = places[row] + own.read(digit(items[row].0, pass));
                keys.write(place, items[row].0);
                if has_values {
                    origins.write(place, items[row].1);
                }
            });
            simt::barrier();
        }
    }
}

/// # Safety
/// There are `len` keys and values, at most [`LEN`].
#[inline(always)]
pub(super) unsafe fn run<K: Integer, V: Element>(bits: *mut K, values: *mut V, len: u32, order: Order<K>) {
    let (fault, keys, origins) = (Shared::<u32>::at(0), Shared::<K>::at(KEYS), Shared::<u16>::at(ORIGINS));
    let (rows, has_values) = (Rows(len.div_ceil(THREADS)), size_of::<V>() > 0);
    // SAFETY: only positions below the length are used in global memory: once the order is right, those are also the
    // origins at those positions. Barriers separate each use of shared memory from the next.
    unsafe {
        if simt::thread() == 0 {
            fault.write(0, 0);
        }
        for attempt in 0..simt::rolled(2) {
            let mut loaded = [K::ZERO; ROWS];
            rows.each(|row, at| loaded[row] = simt::load(bits.add(at.min(len - 1) as usize)));
            rows.each(|row, at| {
                // The greatest key pads the rows, and stays behind the real ones.
                keys.write(at, if at < len { order.key(loaded[row]) } else { K::max_value() });
                if has_values {
                    origins.write(at, at as u16);
                }
            });
            sort::<K>(rows, has_values, attempt > 0);
            let mut at = simt::thread() + 1;
            while attempt == 0 && at < rows.0 * THREADS {
                let item = |at| (keys.read(at), if has_values { origins.read(at) } else { 0 });
                if item(at) < item(at - 1) {
                    simt::shared_or(fault.address(0), 1);
                }
                at += THREADS;
            }
            simt::barrier();
            if fault.read(0) == 0 {
                break;
            }
        }
        let mut moved = Registers::new();
        if has_values {
            let origin = |at: u32| usize::from(origins.read(at.min(len - 1)));
            rows.each(|row, at| moved.set(row, simt::load(values.add(origin(at)))));
            simt::barrier();
        }
        rows.each(|row, at| {
            if at < len {
                simt::store(bits.add(at as usize), order.bits_of(keys.read(at)));
                simt::store(values.add(at as usize), moved.get(row));
            }
        });
    }
}
