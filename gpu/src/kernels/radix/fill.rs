//! The counting sort of bytes that have no values: each is written as often as the histogram says.

use super::bytes::{Byte, Vector, Vectors};
use super::digits::{DIGITS, widen};
use super::{Plan, Sort};
use crate::machine::{self, LANES, Shared};
use crate::number::Integer;
use crate::search::partition_point;

/// The shared memory of a block, which has a thread for each digit.
pub const SHARED_BYTES: u32 = Shared::<usize>::bytes(DIGITS);
/// The bytes that a warp writes with one instruction. Its share of the output is a multiple of this.
pub const ROW_BYTES: usize = LANES as usize * size_of::<Vector>();

/// # Safety
/// The keys are bytes, and the count has been launched.
#[inline(always)]
pub(super) unsafe fn run<K: Integer, const HAS_VALUES: bool>(sort: &Sort<K, HAS_VALUES>, plan: &Plan<K>) {
    let (len, ends, next) = (sort.keys.len(), Shared::<usize>::at(0), machine::thread() + 1);
    let (mut first, warps) = (machine::grid_thread() / LANES as usize, machine::blocks() * machine::warps());
    let share = ((len.div_ceil(ROW_BYTES) as u32).div_ceil(warps.max(1))) as usize * ROW_BYTES;
    first *= share;
    // SAFETY: the ends rise to the length, so the runs are inside the keys and the last digit ends every share.
    unsafe {
        ends.write(
            machine::thread(),
            if next < DIGITS { machine::load(plan.starts.add(next as usize)) as usize } else { len },
        );
        machine::barrier();
        let (last, mut digit) = (len.min(first + share), partition_point(0..DIGITS, |digit| ends.read(digit) <= first));
        while first < last {
            let (end, bits) = (ends.read(digit).min(last), sort.order.bits_of(K::truncate(digit.into())));
            set_bytes(sort.keys.as_ptr().add(first).cast(), end - first, widen(bits) as u8);
            (first, digit) = (end, digit + 1);
        }
    }
}

/// A warp's `memset`.
///
/// # Safety
/// There is room for so many bytes.
#[inline(always)]
unsafe fn set_bytes(to: *mut Byte, bytes: usize, byte: u8) {
    let (vectors, mut index) = (Vectors::of(to, bytes), machine::lane() as usize);
    // SAFETY: the edges and the vectors below the count are inside the range.
    unsafe {
        if let Some(offset) = vectors.edge(index) {
            machine::store(to.add(offset), Byte::new(byte));
        }
        while index < vectors.count {
            machine::store(
                to.add(vectors.head).cast::<Vector>().add(index),
                Vector::new(u128::from_ne_bytes([byte; 16])),
            );
            index += LANES as usize;
        }
    }
}
