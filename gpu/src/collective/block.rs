//! What a block does together. Every thread must make the call.

use super::warp;
use crate::machine::{self, Shared};
use crate::op::BinaryOp;

/// Combines the values that lane 0 of each warp has, in order. Thread 0 gets the result.
///
/// # Safety
/// `slots` has room for one item per warp, and has not been used since the last barrier. `most_warps` is a power of two.
#[inline(always)]
pub unsafe fn reduce_warps<T: Copy>(
    value: Option<T>,
    most_warps: u32,
    op: &impl BinaryOp<T>,
    slots: Shared<Option<T>>,
) -> Option<T> {
    // SAFETY: each warp writes its own slot, and the barrier comes before the reads.
    unsafe {
        if machine::lane() == 0 {
            slots.write(machine::warp(), value);
        }
        machine::barrier();
        if machine::warp() > 0 {
            return None;
        }
        warp::reduce_first(
            if machine::lane() < machine::warps() { slots.read(machine::lane()) } else { None },
            most_warps,
            op,
        )
    }
}

/// Gives all threads what thread 0 makes.
///
/// # Safety
/// `slot` has room for one item, and has not been used since the last barrier.
#[inline(always)]
pub unsafe fn broadcast<T: Copy>(slot: Shared<T>, make: impl FnOnce() -> T) -> T {
    // SAFETY: the barrier stands between the write and the reads.
    unsafe {
        if machine::thread() == 0 {
            slot.write(0, make());
        }
        machine::barrier();
        slot.read(0)
    }
}

/// Whether this is the last block of the grid to get here. If so, it sees what each block's thread 0 wrote before.
///
/// # Safety
/// `counter` is zero before the launch, as it is again after it. `slot` is as for [`broadcast`].
#[inline(always)]
pub unsafe fn is_last(counter: *mut u32, slot: Shared<bool>) -> bool {
    // SAFETY: passed on to the caller.
    unsafe {
        broadcast(slot, || {
            machine::fence();
            let is_last = machine::take_ticket(counter, machine::blocks()) == machine::blocks() - 1;
            if is_last {
                machine::fence();
            }
            is_last
        })
    }
}
