use core::mem::MaybeUninit;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

use cuda_std::atomic::{AtomicF32, AtomicF64, BlockAtomicF32, mid};
use cuda_std::prelude::*;
use cuda_std::{address_space, shared, shared_array, warp};

use crate::SIDE;

pub fn positive(item: u32) -> u32 {
    assert_ne!(item, 0); // assertion
    item
}

#[address_space(shared)]
static mut TILE: [MaybeUninit<u32>; SIDE] = [MaybeUninit::uninit(); SIDE];

#[address_space(constant)]
static WEIGHTS: [u32; 2] = [1, 1000];

static mut IN_GLOBAL: [u32; SIDE] = [7; SIDE];

#[inline(never)]
unsafe fn mirrored(items: *const u32) -> u32 {
    *items.add(SIDE - 1 - thread::thread_idx_x() as usize)
}

/// Passes its items through three kinds of shared memory, reversing them each time. Threads past the side return at once.
#[kernel]
pub unsafe fn reverse_thrice(items: *mut u32) {
    let (own, at) = (thread::thread_idx_x() as usize, (thread::block_idx_x() as usize * SIDE));
    if own >= SIDE {
        return;
    }
    let (array, dynamic) = (shared_array![u32; SIDE], shared::dynamic_shared_mem::<u32>());
    TILE[own].write(*items.add(at + own));
    thread::sync_threads();
    *array.add(own) = TILE[SIDE - 1 - own].assume_init();
    thread::sync_threads();
    *dynamic.add(own) = mirrored(array);
    thread::sync_threads();
    *items.add(at + own) = *dynamic.add(SIDE - 1 - own) * WEIGHTS[own % 2];
}

/// Reads through a pointer that is to shared memory in some threads, and to global memory in others.
#[kernel]
pub unsafe fn either_space(out: *mut u32) {
    let own = thread::thread_idx_x() as usize;
    TILE[own].write(own as u32 + 100);
    IN_GLOBAL[own] = 7;
    let odd = thread::sync_threads_count(own as u32 % 2);
    let from = if own % 3 == 0 { (&raw const TILE).cast::<u32>() } else { (&raw const IN_GLOBAL).cast() };
    warp::sync_warp(!0);
    *out.add(own) = *from.add(SIDE - 1 - own) + 1000 * (odd + warp::lane_id());
}

#[kernel]
pub unsafe fn atomics(single: &[AtomicF32], double: &AtomicF64, counter: &AtomicU32, integers: *mut i64) {
    let sum = &*shared_array![BlockAtomicF32; 1];
    if thread::thread_idx_x() == 0 {
        sum.store(0.0, Release);
    }
    thread::sync_threads();
    sum.fetch_add(0.5, Relaxed);
    thread::sync_threads();
    if thread::thread_idx_x() == 0 {
        single[0].fetch_add(sum.load(Acquire), SeqCst);
    }
    single[1].fetch_sub(1.0, AcqRel);
    single[2].fetch_or(-0.0, Relaxed);
    double.fetch_add(2.0, Relaxed);
    counter.fetch_add(1, SeqCst);
    mid::device_thread_fence(SeqCst);
    mid::atomic_fetch_add_i64_device(integers, Relaxed, -3);
    mid::atomic_fetch_sub_i64_system(integers.add(1), Relaxed, 2);
    mid::atomic_fetch_min_i64_device(integers.add(2), Relaxed, -i64::from(thread::index_1d()));
    mid::atomic_fetch_exch_i64_device(integers.add(3), Relaxed, 9);
}
