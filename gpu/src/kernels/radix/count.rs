//! The histograms of all the digits, from one read of the keys, and from them the passes that a sort needs.
//!
//! Each digit value has a row of 32 counters in shared memory, one in each bank. A column belongs to one byte of the key,
//! and neighbouring lanes take the bytes in different orders, so that no two lanes ever meet in a bank.

use super::digits::{self, DIGITS};
use super::passes;
use crate::collective::block;
use crate::number::Integer;
use crate::order::Order;
use crate::simt::{self, LANES, Shared};

/// Threads in a block.
pub const THREADS: u32 = 512;
/// Blocks on a multiprocessor.
pub const BLOCKS: u32 = 2;
/// The shared memory of a block.
pub const SHARED_BYTES: u32 = 32 + Shared::<u32>::bytes(DIGITS * LANES);

/// # Safety
/// There are `len` keys, and the rest is as [`super::Plan`] says.
#[inline(always)]
pub(super) unsafe fn run<K: Integer>(
    keys: *const K,
    len: usize,
    order: Order<K>,
    starts: *mut u64,
    needed: *mut u32,
    counter: *mut u32,
) {
    let (bytes, thread, lane) = (size_of::<K>() as u32, simt::thread(), simt::lane());
    let (varying, table) = (Shared::<u32>::at(16), Shared::<u32>::at(32));
    // SAFETY: barriers separate clearing, counting and summing. Only the last block uses the finished histograms.
    unsafe {
        for row in 0..DIGITS * LANES / (4 * THREADS) {
            table.cast().write(row * THREADS + thread, [0u32; 4]);
        }
        if thread == 0 {
            varying.write(0, 0);
        }
        simt::barrier();
        digits::each_batch(
            keys,
            len,
            #[inline(always)]
            |batch, slots, is_real| {
                for step in 0..simt::rolled(bytes) {
                    for slot in 0..slots {
                        let digit = digits::digit(order.key(batch.get(slot)), (lane ^ step) % bytes);
                        simt::shared_add(table.skip(lane ^ step).address(digit * LANES), is_real.into());
                    }
                }
            },
        );
        simt::barrier();
        let mut entry = thread;
        while entry < DIGITS * bytes {
            let (digit, byte, mut count) = (entry / bytes, entry % bytes, 0);
            for column in 0..simt::rolled(LANES / bytes) {
                count += u64::from(table.read(digit * LANES + (entry + column * bytes) % LANES));
            }
            if count > 0 {
                simt::atomic_add(starts.add((byte * DIGITS + digit) as usize), count);
            }
            entry += THREADS;
        }
        simt::barrier();
        if !block::is_last(counter, Shared::at(0)) {
            return;
        }

        if simt::warp() < bytes {
            let (starts, mut varies) = (starts.add((simt::warp() * DIGITS) as usize), false);
            digits::scan_histogram(starts, |digit, before, count| {
                simt::store(starts.add(digit), before);
                varies |= count != 0 && count != len as u64;
            });
            simt::shared_or(varying.address(0), u32::from(varies) << simt::warp());
        }
        simt::barrier();
        if thread == 0 {
            // A pass over a digit that all the keys share only copies them. One such makes the number of passes even.
            const { assert!(passes::<K>().is_multiple_of(2)) };
            let varying = varying.read(0);
            simt::store(needed, varying | (varying + varying.count_ones() % 2));
        }
    }
}
