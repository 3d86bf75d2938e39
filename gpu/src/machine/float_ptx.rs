//! The GPU's float instructions. Their twins document them.
//!
//! `devvec-build` reads the `devvec.` comments. It takes every truncation without one for part of a `%`, and it may fuse
//! or approximate any other arithmetic without one.
#![allow(missing_docs)]

use core::arch::asm;

/// Functions that are one instruction each.
macro_rules! instructions {
    ($type:ident, $register:ident; $($name:ident($($operand:ident),+) = $instruction:literal;)*) => {$(
        #[inline(always)]
        pub fn $name($($operand: $type),+) -> $type {
            let result;
            // SAFETY: only computes.
            unsafe { core::arch::asm!($instruction, out($register) result, $(in($register) $operand,)+ options(pure, nomem, nostack)) };
            result
        }
    )*};
}

pub mod single {
    pub use core::f32::math::{ceil, floor, mul_add, round_ties_even, sqrt};

    instructions! {
        f32, reg32;
        trunc(x) = "cvt.rzi.f32.f32 {}, {}; // devvec.trunc";
        product(x, y) = "mul.rn.f32 {}, {}, {}; // devvec.rounded";
        quotient(x, y) = "div.rn.f32 {}, {}, {}; // devvec.rounded";
        recip_estimate(x) = "rcp.approx.ftz.f32 {}, {};";
        rsqrt_estimate(x) = "rsqrt.approx.ftz.f32 {}, {};";
        exp2_estimate(x) = "ex2.approx.ftz.f32 {}, {};";
        log2_estimate(x) = "lg2.approx.ftz.f32 {}, {};";
        sin_estimate(x) = "sin.approx.ftz.f32 {}, {};";
        cos_estimate(x) = "cos.approx.ftz.f32 {}, {};";
        tanh_estimate(x) = "tanh.approx.f32 {}, {};";
    }
}

pub mod double {
    pub use core::f64::math::{ceil, floor, mul_add, round_ties_even, sqrt};

    instructions! {
        f64, reg64;
        trunc(x) = "cvt.rzi.f64.f64 {}, {}; // devvec.trunc";
        product(x, y) = "mul.rn.f64 {}, {}, {}; // devvec.rounded";
        quotient(x, y) = "div.rn.f64 {}, {}, {}; // devvec.rounded";
        recip_estimate(x) = "rcp.approx.ftz.f64 {}, {};";
        rsqrt_estimate(x) = "rsqrt.approx.ftz.f64 {}, {};";
    }
}

#[inline(always)]
pub fn is_gpu() -> bool {
    true
}

#[inline(always)]
pub fn is_approximate() -> bool {
    let answer: u32;
    // SAFETY: sets a register.
    unsafe { asm!("mov.u32 {}, 0; // devvec.is_approximate", out(reg32) answer, options(pure, nomem, nostack)) };
    answer != 0
}

#[inline(always)]
pub fn keep_exact() {
    // SAFETY: a comment.
    unsafe { asm!("// devvec.exact", options(nomem, nostack)) };
}
