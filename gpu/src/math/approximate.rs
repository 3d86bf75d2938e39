//! The `f32` functions of an `approximate` pipeline: the special function unit's estimates as they come.

use core::f32::consts::{LN_2, LOG2_E, LOG10_2};

use crate::machine::float::single::recip_estimate;
pub use crate::machine::float::single::{
    cos_estimate as cos, exp2_estimate as exp2, log2_estimate as log2, rsqrt_estimate as rsqrt, sin_estimate as sin,
    tanh_estimate as tanh,
};

#[inline(always)]
pub fn exp(x: f32) -> f32 {
    exp2(x * LOG2_E)
}

#[inline(always)]
pub fn ln(x: f32) -> f32 {
    log2(x) * LN_2
}

#[inline(always)]
pub fn log10(x: f32) -> f32 {
    log2(x) * LOG10_2
}

#[inline(always)]
pub fn powf(x: f32, y: f32) -> f32 {
    exp2(y * log2(x))
}

#[inline(always)]
pub fn tan(x: f32) -> f32 {
    sin(x) * recip_estimate(cos(x))
}
