//! A kernel crate as Rust-CUDA has them, over all of `cuda_std` that devvec supports.

#![cfg_attr(target_os = "cuda", no_std, feature(register_attr, asm, asm_experimental_arch), register_attr(nvvm_internal))]
#![allow(improper_ctypes_definitions, clippy::missing_safety_doc)]

extern crate alloc;

mod memory;

use cuda_std::prelude::*;
use cuda_std::vek::{Vec2, Vec3};
use cuda_std::{FloatExt, GpuFloat};

type Real = f32;

const SIDE: usize = 64;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Line {
    slope: f64,
    offset: u8,
}

#[kernel]
pub unsafe fn places(out: *mut [Vec3<u32>; 3]) {
    *out.add(thread::index() as usize) = [thread::index_3d(), thread::thread_idx() + thread::block_dim() * 100, thread::grid_dim()];
}

/// Its parameters have every size and alignment, in an order that leaves gaps.
#[kernel]
pub unsafe fn parameters(small: u8, line: Line, flag: bool, wide: u128, half: f16, at: Vec2<i16>, one: &Real, (): (), out: *mut [f64; 7]) {
    let shifted = (wide >> 100) as u32;
    *out = [small.into(), line.slope + f64::from(line.offset), u8::from(flag).into(), shifted.into(), half.into(), at.sum().into(), (*one).into()];
}

#[kernel]
pub unsafe fn nothing() {
    thread::nanosleep(10);
    thread::device_fence();
}

#[kernel]
pub unsafe fn normals(sides: &[[Vec3<Real>; 2]], out: *mut Vec3<Real>) {
    if let Some([a, b]) = sides.get(thread::index_1d() as usize) {
        *out.add(thread::index_1d() as usize) = a.cross(*b).normalized();
    }
}

fn functions<T: GpuFloat + FloatExt>(x: T, y: T) -> [T; 40] {
    [
        x.floor(), x.ceil(), x.round(), x.trunc(), x.fract(), x.abs(), x.signum(), x.copysign(y), x.mul_add(y, y), y.div_euclid(x),
        y.rem_euclid(x), y.powi(3), x.powf(y), x.sqrt(), x.exp(), x.exp2(), x.ln(), y.log(x), x.log2(), x.log10(),
        x.cbrt(), x.hypot(y), x.sin(), x.cos(), x.tan(), x.asin(), x.acos(), x.atan(), x.atan2(y), x.sin_cos().0,
        x.sin_cos().1, x.exp_m1(), x.ln_1p(), x.sinh(), x.cosh(), x.tanh(), x.asinh(), y.acosh(), x.atanh(), y.saturate(),
    ]
}

#[kernel]
pub unsafe fn float_functions(x: f32, y: f32, single: *mut [f32; 40], double: *mut [f64; 40]) {
    *single = functions(x, y);
    *double = functions(x.into(), y.into());
}

/// Its blocks wait for the thread that panics.
#[kernel]
pub unsafe fn look_up(table: &[u32], indices: &[usize], out: *mut u32) {
    let at = thread::index_1d() as usize;
    let item = table[indices[at]]; // index
    thread::sync_threads();
    *out.add(at) = memory::positive(item);
}
