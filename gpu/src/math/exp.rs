//! The exponentials. Each writes `x` as `n ln(2) + r` with `|r|` up to `ln(2)/2`, so that `exp(x) = 2^n exp(r)`.
//!
//! For `f32`, the special function unit gives the power of two of a fraction, and no polynomial is needed.

use core::f64::consts::LN_2;

use super::coefficients::Coefficients;
use super::real::{Real, nearest, polynomial, power_of_two};
use crate::machine::float::single::exp2_estimate;

/// `x = n ln(2) + high + low`, where `high` is exact and `low` is tiny.
pub struct Reduced<T> {
    pub n: i32,
    pub high: T,
    pub low: T,
    /// The sum of the two, rounded.
    pub r: T,
}

#[inline(always)]
pub fn reduce<T: Real>(x: T) -> Reduced<T> {
    let (multiple, n) = nearest(x, T::LOG2_E[0]);
    let high = multiple.fma(-T::LN_2[0], x);
    Reduced { n, high, low: multiple.product(-T::LN_2[1]), r: multiple.fma(-T::LN_2[1], high) }
}

/// `exp(r)` for a reduced `r`.
#[inline(always)]
pub fn near_zero<T: Real>(r: T) -> T {
    polynomial(r, T::EXP).fma(r, T::of(1.0)).fma(r, T::of(1.0))
}

/// `2^n exp(r)`, if the `x` that they came from is small enough to have been reduced. Else that is zero or infinite.
#[inline(always)]
fn finish<T: Real>(x: T, n: i32, r: T) -> T {
    let result = near_zero(r).scaled(n);
    let beyond = if x < T::of(0.0) { T::of(0.0) } else { x + T::of(f64::INFINITY) };
    if x.abs() < T::of(1.25 * f64::from(T::BIAS)) { result } else { beyond }
}

/// `exp(x + correction)`, where that is a correction to the last place of `x`. For `f32` too this takes the polynomial, whose
/// error is so small that a result which is a float, such as a whole power, comes out exactly.
#[inline(always)]
pub fn exp_long<T: Real>(x: T, correction: T) -> T {
    let Reduced { n, high, low, .. } = reduce(x);
    finish(x, n, high + (low + correction))
}

#[inline(always)]
fn exp_single(x: f32) -> f32 {
    // This is the rounder of `nearest` plus the bias, so that the sum ends with the exponent field of `2^n`.
    const ROUNDER: f32 = (3 << 22) as f32 + 127.0;
    let [log2_e, log2_e_low] = <f32 as Coefficients>::LOG2_E;
    // The unit is most accurate from 0 to 1, so `n` is rounded down. Where it is clamped, the fraction takes the rest, and
    // the product overflows or becomes subnormal by itself. A NaN passes through the fraction, so this is no `clamp`.
    let sum = Real::min(Real::max(x.fma(log2_e, -0.5), -126.0), 127.0) + ROUNDER;
    let fraction = x.fma(log2_e_low, x.fma(log2_e, ROUNDER - sum));
    exp2_estimate(fraction).product(f32::from_bits(sum.to_bits() << 23))
}

#[inline(always)]
pub fn exp<T: Real>(x: T) -> T {
    if T::IS_SINGLE {
        return T::of(exp_single(x.single()).into());
    }
    let Reduced { n, r, .. } = reduce(x);
    finish(x, n, r)
}

#[inline(always)]
pub fn exp2<T: Real>(x: T) -> T {
    if T::IS_SINGLE {
        // The unit has no subnormal results.
        let (x, scale) = if x < T::of(-126.0) { (x + T::of(32.0), power_of_two(-32)) } else { (x, T::of(1.0)) };
        return T::of(exp2_estimate(x.single()).into()).product(scale);
    }
    let (whole, n) = nearest(x, T::of(1.0));
    finish(x, n, (x - whole).fma(T::LN_2[0], (x - whole) * T::LN_2[1]))
}

/// `(exp(x) - 1) / 2` as a leading part and a smaller one. Halving keeps the power of two finite up to where `exp` overflows.
#[inline(always)]
pub fn half_exp_m1<T: Real>(x: T) -> (T, T) {
    let Reduced { n, high, low, r } = reduce(x);
    let power = power_of_two::<T>(n.wrapping_sub(1));
    let start = power - T::of(0.5);
    let leading = power.fma(high, start);
    (leading, power.fma((r * r).fma(polynomial(r, T::EXP), low), power.fma(high, start - leading)))
}

#[inline(always)]
pub fn exp_m1<T: Real>(x: T) -> T {
    let (leading, rest) = half_exp_m1(x.max(T::of(-64.0)).min(T::of((f64::from(T::BIAS) + 1.25) * LN_2)));
    // The other arm keeps signed zeros, subnormal numbers and NaN.
    if x.abs() >= power_of_two(-T::DIGITS - 1) { (leading + rest).product(T::of(2.0)) } else { x }
}
