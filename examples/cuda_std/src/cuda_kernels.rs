//! Kernels as they are written for Rust-CUDA's own compiler. Nothing here knows of devvec.

#![cfg_attr(target_os = "cuda", no_std, feature(register_attr), register_attr(nvvm_internal))]

use core::mem::MaybeUninit;

use cuda_std::prelude::*;
use cuda_std::{address_space, shared_array};

/// Sets `len` words, which `cudaMemset` can do only to one repeated byte.
#[kernel]
pub unsafe fn fill(words: *mut u32, len: usize, word: u32) {
    let index = thread::index_1d() as usize;
    if index < len {
        unsafe { *words.add(index) = word };
    }
}

/// `sum` has an item for each of `a`.
#[kernel]
pub unsafe fn vector_sum(a: &[f32], b: &[f32], sum: *mut f32) {
    let index = thread::index_1d() as usize;
    if index < a.len() {
        unsafe { *sum.add(index) = a[index] + b[index] };
    }
}

const SIDE: usize = 16;

/// A block of 16 × 16 threads makes a tile of `c`, which has `rows * columns` items.
#[kernel]
pub unsafe fn matrix_product(a: &[f32], b: &[f32], c: *mut f32, rows: usize, inner: usize, columns: usize) {
    // These are the two ways to ask for shared memory.
    #[address_space(shared)]
    static mut OF_A: MaybeUninit<[f32; SIDE * SIDE]> = MaybeUninit::uninit();
    let (of_a, of_b) = ((&raw mut OF_A).cast::<f32>(), shared_array![f32; SIDE * SIDE]);

    let (x, y) = (thread::thread_idx_x() as usize, thread::thread_idx_y() as usize);
    let (column, row) = thread::index_2d().map(|index| index as usize).into_tuple();
    let mut sum = 0.0;
    for start in (0..inner).step_by(SIDE) {
        // No load moves up past a bounds check, so both come before the stores that wait for them.
        let from_a = if row < rows && start + x < inner { a[row * inner + start + x] } else { 0.0 };
        let from_b = if start + y < inner && column < columns { b[(start + y) * columns + column] } else { 0.0 };
        unsafe {
            (*of_a.add(y * SIDE + x), *of_b.add(y * SIDE + x)) = (from_a, from_b);
            thread::sync_threads();
            for k in 0..SIDE {
                sum += *of_a.add(y * SIDE + k) * *of_b.add(k * SIDE + x);
            }
            thread::sync_threads();
        }
    }
    if row < rows && column < columns {
        unsafe { *c.add(row * columns + column) = sum };
    }
}
