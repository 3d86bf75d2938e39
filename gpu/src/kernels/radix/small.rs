//! The whole sort of a short input, in one block. The keys stay in registers, and change places through shared memory.
//! Each takes its origin along, by which the values are moved once, at the end.
//!
//! As in `pass`, places come from atomic adds and the order is checked. A sort that fails is done again with votes.

use super::digits::{self, Counters, digit};
use super::{Plan, Sort, bytes};
use crate::machine::{self, LANES, Shared};
use crate::number::Integer;

/// Threads in the block.
pub const THREADS: u32 = 512;
const ROWS: usize = 10;

/// The most items. Fewer long keys fit in shared memory.
pub const fn max_len<K>() -> u32 {
    THREADS * if size_of::<K>() == 8 { 8 } else { ROWS as u32 }
}

/// The offset of the counters. Before them is a word that is not zero if the first attempt was out of order.
const COUNTERS: u32 = 16;
const ORIGINS: u32 = COUNTERS + Counters::bytes(THREADS);
const KEYS: u32 = ORIGINS + Shared::<u16>::bytes(THREADS * ROWS as u32);

/// The shared memory of the block.
pub const fn shared_bytes<K: Copy>() -> u32 {
    KEYS + Shared::<K>::bytes(max_len::<K>())
}

/// The block's share of the positions: each warp has an unbroken range of as few rows as cover them.
#[derive(Clone, Copy)]
struct Rows {
    count: u32,
    lane: u32,
}

impl Rows {
    #[inline(always)]
    fn position(self, row: usize) -> u32 {
        (machine::warp() * self.count + row as u32) * LANES + self.lane
    }

    /// Visits each of this thread's rows, with its position there.
    #[inline(always)]
    fn each(self, mut visit: impl FnMut(usize, u32)) {
        for row in 0..ROWS {
            if (row as u32) < self.count {
                visit(row, self.position(row));
            }
        }
    }
}

/// Sorts the keys in shared memory, and their origins with them if they have values.
///
/// # Safety
/// The whole block calls this, and each thread has written its own rows.
#[inline(always)]
unsafe fn sort_staged<K: Integer>(rows: Rows, has_values: bool, by_votes: bool) {
    let (keys, origins) = (Shared::<K>::at(KEYS), Shared::<u16>::at(ORIGINS));
    let counters = Counters::at(COUNTERS, THREADS, machine::thread());
    let (own, mut items, mut places) = (counters.of_warp(machine::warp()), [(K::ZERO, 0); ROWS], [0; ROWS]);
    for pass in 0..machine::rolled(size_of::<K>() as u32) {
        // SAFETY: the places are a permutation of the positions. The scan's barriers stand between reading and writing.
        unsafe {
            counters.clear();
            rows.each(|row, at| items[row] = (keys.read(at), if has_values { origins.read(at) } else { 0 }));
            if by_votes {
                rows.each(
                    #[inline(always)]
                    |row, _| places[row] = digits::add_in_order(own, digit(items[row].0, pass)),
                );
            } else {
                rows.each(|row, _| places[row] = digits::add_atomically(own, digit(items[row].0, pass)));
            }
            counters.scan(|_| ());
            rows.each(|row, _| {
                let place = places[row] + own.read(digit(items[row].0, pass));
                keys.write(place, items[row].0);
                if has_values {
                    origins.write(place, items[row].1);
                }
            });
            machine::barrier();
        }
    }
}

/// Whether the first `len` staged items are in order of key and then of origin.
///
/// # Safety
/// The whole block calls this once, after a barrier, and the word at offset zero is zero.
#[inline(always)]
unsafe fn is_ordered<K: Integer>(len: u32, has_values: bool) -> bool {
    let (fault, keys, origins) = (Shared::<u32>::at(0), Shared::<K>::at(KEYS), Shared::<u16>::at(ORIGINS));
    // SAFETY: the items are staged, and the barrier comes before the flag is read.
    unsafe {
        let (item, mut at) =
            (|at| (keys.read(at), if has_values { origins.read(at) } else { 0 }), machine::thread() + 1);
        while at < len {
            if item(at) < item(at - 1) {
                machine::shared_or(fault.address(0), 1);
            }
            at += THREADS;
        }
        machine::barrier();
        fault.read(0) == 0
    }
}

/// # Safety
/// There are from one to [`max_len`] keys, and the plan has the values' width.
#[inline(always)]
pub(super) unsafe fn run<K: Integer, const HAS_VALUES: bool>(sort: &Sort<K, HAS_VALUES>, plan: &Plan<K>) {
    let (keys, origins, len) = (Shared::<K>::at(KEYS), Shared::<u16>::at(ORIGINS), sort.keys.len() as u32);
    let rows = Rows { count: len.div_ceil(THREADS).min(max_len::<K>() / THREADS), lane: machine::lane() };
    // SAFETY: only positions below the length are used in global memory: once the order is right, those are also the
    // origins at those positions. Barriers separate each use of shared memory from the next.
    unsafe {
        if machine::thread() == 0 {
            Shared::at(0).write(0, 0u32);
        }
        for attempt in 0..machine::rolled(2) {
            let (by_votes, mut loaded) = (attempt > 0, [K::ZERO; ROWS]);
            let rows = Rows { lane: rows.lane ^ if by_votes { 0 } else { plan.lane_mask }, ..rows };
            machine::mark(if by_votes { "radix small repair" } else { "radix small" });
            rows.each(|row, at| loaded[row] = machine::load(sort.input().add(at.min(len - 1) as usize)));
            rows.each(|row, at| {
                // The greatest key pads the rows, and stays behind the real ones.
                keys.write(at, if at < len { sort.order.key(loaded[row]) } else { K::max_value() });
                if HAS_VALUES {
                    origins.write(at, at as u16);
                }
            });
            sort_staged::<K>(rows, HAS_VALUES, by_votes);
            if by_votes || is_ordered::<K>(rows.count * THREADS, HAS_VALUES) {
                break;
            }
        }
        let mut at = machine::thread();
        while at < len {
            machine::store(sort.keys.as_ptr().add(at as usize), sort.order.bits_of(keys.read(at)));
            if sort.is_argsort() {
                machine::store(sort.values.as_ptr().cast::<u64>().add(at as usize), origins.read(at).into());
            }
            at += THREADS;
        }
        if HAS_VALUES && !sort.is_argsort() {
            let route = |row: u32| {
                let at = row * THREADS + machine::thread();
                (origins.read(at.min(len - 1)).into(), if at < len { at } else { bytes::NOWHERE })
            };
            bytes::permute::<ROWS>((sort.input_values(), sort.values.as_ptr()), plan.width, route);
        }
    }
}
