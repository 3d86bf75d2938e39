//! The histograms of all the digits, from one read of the keys, and from them the schedule of the sort.
//!
//! Each digit value has a row of 32 counters in shared memory, one in each bank. A column belongs to one byte of the key,
//! and neighbouring lanes take the bytes in different orders, so that no two lanes ever meet in a bank.

use super::digits::{self, DIGITS};
use super::{Plan, Sort, is_long, sample, schedule};
use crate::collective::block;
use crate::machine::{self, LANES, Shared};
use crate::number::Integer;
use crate::order::Order;

/// Threads in a block.
pub const THREADS: u32 = 512;
/// Blocks on a multiprocessor.
pub const BLOCKS: u32 = 2;

/// The offset of a word with a bit for each byte in which the keys differ. Before it is the slot of `block::is_last`.
const VARYING: u32 = 16;
/// The offset of the sample's totals.
const COLLISIONS: u32 = 32;
/// The offset of the counters, which are afterwards the sample's hash table.
const TABLE: u32 = 64;
/// The shared memory of a block.
pub const SHARED_BYTES: u32 = TABLE + Shared::<u32>::bytes(DIGITS * LANES);

/// # Safety
/// The plan is as its type says.
#[inline(always)]
pub(super) unsafe fn run<K: Integer, const HAS_VALUES: bool>(sort: &Sort<K, HAS_VALUES>, plan: &Plan<K>) {
    const { assert!(sample::SLOTS <= DIGITS * LANES && sample::MOST_LEFT_OUT < (TABLE - COLLISIONS) / 4) };
    let (keys, table) = ((sort.input(), sort.keys.len()), Shared::<u32>::at(TABLE));
    // SAFETY: barriers separate clearing, counting, summing and sampling. Only the last block uses the finished totals.
    unsafe {
        for vector in (machine::thread()..SHARED_BYTES / 16).step_by(THREADS as usize) {
            Shared::at(0).write(vector, [0u32; 4]);
        }
        machine::barrier();
        count_digits(keys, sort.order, table);
        machine::barrier();
        add_to_histograms::<K>(table, plan.starts);
        machine::barrier();
        if const { is_long::<K>() } {
            sample::count_collisions(keys, sort.order, plan.sample, (table, Shared::at(COLLISIONS)), plan.schedule);
            machine::barrier();
        }
        if block::is_last(plan.counter, Shared::at(0)) {
            write_schedule(sort, plan);
        }
    }
}

/// # Safety
/// There are so many keys, and the block's counters are used only atomically.
#[inline(always)]
unsafe fn count_digits<K: Integer>((keys, len): (*const K, usize), order: Order<K>, table: Shared<u32>) {
    let (bytes, lane) = (size_of::<K>() as u32, machine::lane());
    // SAFETY: a digit's row and a lane's column are inside the table.
    unsafe {
        digits::each_batch(
            keys,
            len,
            #[inline(always)]
            |batch, slots, is_real| {
                for step in 0..machine::rolled(bytes) {
                    for slot in 0..slots {
                        let digit = digits::digit(order.key(batch.get(slot)), (lane ^ step) % bytes);
                        machine::shared_add(table.skip(lane ^ step).address(digit * LANES), is_real.into());
                    }
                }
            },
        );
    }
}

/// # Safety
/// The block's counters are final, and there is a histogram for each byte of a key.
#[inline(always)]
unsafe fn add_to_histograms<K>(table: Shared<u32>, histograms: *mut u64) {
    let (bytes, mut entry) = (size_of::<K>() as u32, machine::thread());
    while entry < DIGITS * bytes {
        let (digit, byte, mut count) = (entry / bytes, entry % bytes, 0);
        // SAFETY: the digit and the byte are in range.
        unsafe {
            for column in 0..machine::rolled(LANES / bytes) {
                count += u64::from(table.read(digit * LANES + (entry + column * bytes) % LANES));
            }
            if count > 0 {
                machine::atomic_add(histograms.add((byte * DIGITS + digit) as usize), count);
            }
        }
        entry += THREADS;
    }
}

/// The last block turns each histogram into the digits' starts, and chooses the passes.
///
/// # Safety
/// All the other blocks are done, and the word at [`VARYING`] is zero.
#[inline(always)]
unsafe fn write_schedule<K: Integer, const HAS_VALUES: bool>(sort: &Sort<K, HAS_VALUES>, plan: &Plan<K>) {
    let (bytes, varying) = (size_of::<K>() as u32, Shared::<u32>::at(VARYING));
    // SAFETY: each warp has one byte's histogram to itself, and the barrier comes before the bits are read.
    unsafe {
        if machine::warp() < bytes {
            let (starts, mut varies) = (plan.starts.add((machine::warp() * DIGITS) as usize), false);
            digits::scan_histogram(starts, |digit, before, count| {
                machine::store(starts.add(digit), before);
                varies |= count != 0 && count != sort.keys.len() as u64;
            });
            machine::shared_or(varying.address(0), u32::from(varies) << machine::warp());
        }
        machine::barrier();
        if machine::thread() == 0 {
            let spared = if const { is_long::<K>() } { sample::spared_bytes(plan.sample, plan.schedule) } else { 0 };
            let (sorted, left_out) = schedule::choose(varying.read(0), spared, bytes, sort.is_argsort());
            machine::store(&raw mut (*plan.schedule).sorted, sorted);
            machine::store(&raw mut (*plan.schedule).left_out, left_out);
        }
    }
}
