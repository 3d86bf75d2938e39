//! The histograms of all the digits, from one read of the keys, and from them the schedule of the sort.
//!
//! Each digit value has a row of 32 counters in shared memory, one in each bank. A column belongs to one byte of the key,
//! and neighbouring lanes take the bytes in different orders, so that no two lanes ever meet in a bank.

use super::digits::{self, DIGITS};
use super::{Plan, Sort, is_long, sample, schedule};
use crate::collective::block;
use crate::machine::{self, LANES, Shared};
use crate::number::Integer;
use crate::op::BitOr;
use crate::simt::{Block, Group, SharedArray, SharedMatrix};

/// Threads in a block.
pub const THREADS: u32 = 512;
/// Blocks on a multiprocessor.
pub const BLOCKS: u32 = 2;

/// The offset of the sample's totals. Before them is the slot of `block::is_last`.
const COLLISIONS: u32 = 16;
/// The offset of the counters, which are afterwards the sample's hash table, and then the block's scratch.
const TABLE: u32 = COLLISIONS + Shared::<u32>::bytes(sample::TOTALS as u32);
/// The shared memory of a block.
pub const SHARED_BYTES: u32 = TABLE + Shared::<u32>::bytes(DIGITS * LANES);

type Table<'a> = SharedMatrix<'a, u32, { DIGITS as usize }, { LANES as usize }>;

/// # Safety
/// The plan is as its type says.
#[inline(always)]
pub(super) unsafe fn run<K: Integer, const HAS_VALUES: bool>(sort: &Sort<K, HAS_VALUES>, plan: &Plan<K>) {
    const { assert!(sample::SLOTS <= (DIGITS * LANES) as usize) };
    // SAFETY: the launch has this shared memory, which is zeroed first. Barriers separate the uses of the table, and only the last block
    // uses the finished totals.
    unsafe {
        let (block, keys, table) = (Block::built_in(THREADS, TABLE), (sort.input(), sort.keys.len()), Table::at(TABLE));
        for vector in (machine::thread()..SHARED_BYTES / 16).step_by(THREADS as usize) {
            Shared::at(0).write(vector, [0u32; 4]);
        }
        block.barrier();
        digits::each_batch(
            keys.0,
            keys.1,
            #[inline(always)]
            |batch, slots, is_real| count_digits(table, slots, is_real, |slot| sort.order.key(batch.get(slot))),
        );
        block.barrier();
        sum_columns::<K>(table, |bin, count| machine::atomic_add(plan.starts.add(bin), count));
        block.barrier();
        if const { is_long::<K>() } {
            let shared = (SharedArray::at(TABLE), SharedArray::at(COLLISIONS));
            sample::count_collisions(keys, sort.order, plan.sample, shared, plan.schedule);
            block.barrier();
        }
        if block::is_last(plan.counter, Shared::at(0)) {
            write_schedule(block, sort, plan);
        }
    }
}

/// Counts each digit of so many keys, unless they only pad a batch.
#[inline(always)]
fn count_digits<K: Integer>(table: Table, slots: usize, is_real: bool, key: impl Fn(usize) -> K) {
    let bytes = size_of::<K>() as u32;
    for step in 0..machine::rolled(bytes) {
        let column = (machine::lane() ^ step) % LANES;
        for slot in 0..slots {
            let digit = digits::digit(key(slot), column % bytes);
            table.row(digit as usize).atomics().fetch_add(column as usize, is_real.into());
        }
    }
}

/// Gives `add` each bin of the bytes' histograms that has a count, by its place among all their bins.
#[inline(always)]
fn sum_columns<K>(table: Table, add: impl Fn(usize, u64)) {
    let (bytes, mut entry) = (size_of::<K>() as u32, machine::thread());
    while entry < DIGITS * bytes {
        let (digit, byte, mut count) = (entry / bytes, entry % bytes, 0);
        for column in 0..machine::rolled(LANES / bytes) {
            count += u64::from(table.load(digit as usize, ((entry + column * bytes) % LANES) as usize));
        }
        if count > 0 {
            add((byte * DIGITS + digit) as usize, count);
        }
        entry += THREADS;
    }
}

/// The last block turns each histogram into the digits' starts, and chooses the passes.
///
/// # Safety
/// All the other blocks are done.
#[inline(always)]
unsafe fn write_schedule<K: Integer, const HAS_VALUES: bool>(block: Block, sort: &Sort<K, HAS_VALUES>, plan: &Plan<K>) {
    let (bytes, mut varies) = (size_of::<K>() as u32, false);
    // SAFETY: each warp has one byte's histogram to itself.
    unsafe {
        if machine::warp() < bytes {
            let starts = plan.starts.add((machine::warp() * DIGITS) as usize);
            digits::scan_histogram(starts, |digit, before, count| {
                machine::store(starts.add(digit), before);
                varies |= count != 0 && count != sort.keys.len() as u64;
            });
        }
        // This has a bit for each byte in which the keys differ.
        let varying = block.reduce(u32::from(varies) << machine::warp(), BitOr::combine);
        if machine::thread() == 0 {
            let spared = if const { is_long::<K>() } { sample::spared_bytes(plan.sample, plan.schedule) } else { 0 };
            let (sorted, left_out) = schedule::choose(varying, spared, bytes, sort.is_apart());
            machine::store(&raw mut (*plan.schedule).sorted, sorted);
            machine::store(&raw mut (*plan.schedule).left_out, left_out);
        }
    }
}
