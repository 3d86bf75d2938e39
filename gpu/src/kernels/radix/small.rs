//! The whole sort of a short input, in one block. The items stay in registers, and change places through shared memory.

use core::mem::MaybeUninit;

use super::digits::{self, Counters, Order, digit};
use crate::element::Element;
use crate::number::Integer;
use crate::simt::{self, LANES, Shared};

/// Threads in the block.
pub const THREADS: u32 = 512;
const ROWS: usize = 8;
/// The most items.
pub const LEN: u32 = THREADS * ROWS as u32;

/// The shared memory of the block. The counters and the items take turns in it.
pub const fn shared_bytes<K: Copy, V: Copy>() -> u32 {
    let items = Shared::<K>::bytes(LEN) + Shared::<V>::bytes(LEN);
    if items > Counters::bytes(THREADS) { items } else { Counters::bytes(THREADS) }
}

/// # Safety
/// There are `len` keys and values, at most [`LEN`].
#[inline(always)]
pub(super) unsafe fn run<K: Integer, V: Element>(keys: *mut K, values: *mut V, len: u32, order: Order<K>) {
    let (counters, live) = (Counters::at(0, THREADS, simt::thread()), len.div_ceil(THREADS));
    let (own, first) = (counters.of_warp(simt::warp()), simt::warp() * live * LANES + simt::lane());
    let staged = (Shared::<K>::at(0), Shared::<MaybeUninit<V>>::at(Shared::<K>::bytes(LEN)));
    // The greatest key pads the rows, and stays behind the real ones.
    let (mut items, mut places) = ([(K::max_value(), MaybeUninit::<V>::uninit()); ROWS], [0; ROWS]);
    let position = |row: usize| first + row as u32 * LANES;
    // SAFETY: only positions below the length are used in global memory. The places are a permutation of the live rows'
    // positions, and barriers separate each use of shared memory from the next.
    unsafe {
        let values = values.cast::<MaybeUninit<V>>();
        each_row(live, |row| {
            if position(row) < len {
                let at = position(row) as usize;
                items[row] = (simt::load(keys.add(at)), simt::load(values.add(at)));
            } else {
                items[row].0 = order.bits(K::max_value());
            }
        });
        each_row(live, |row| items[row].0 = order.key(items[row].0));
        for pass in 0..simt::rolled(size_of::<K>() as u32) {
            counters.clear();
            each_row(
                live,
                #[inline(always)]
                |row| places[row] = digits::add_in_order(own, digit(items[row].0, pass), 1),
            );
            counters.scan(|_| ());
            each_row(live, |row| places[row] += own.read(digit(items[row].0, pass)));
            simt::barrier();
            each_row(live, |row| {
                staged.0.write(places[row], items[row].0);
                staged.1.write(places[row], items[row].1);
            });
            simt::barrier();
            each_row(live, |row| items[row] = (staged.0.read(position(row)), staged.1.read(position(row))));
            simt::barrier();
        }
        each_row(live, |row| {
            if position(row) < len {
                simt::store(keys.add(position(row) as usize), order.bits(items[row].0));
                simt::store(values.add(position(row) as usize), items[row].1);
            }
        });
    }
}

#[inline(always)]
fn each_row(live: u32, mut visit: impl FnMut(usize)) {
    for row in 0..ROWS {
        if (row as u32) < live {
            visit(row);
        }
    }
}
