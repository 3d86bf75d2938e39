//! Roots: an estimate from the special function unit, and as many steps of Newton's method as the type needs.

use super::real::{Real, normalized, power_of_two, root};
use crate::machine::float::single::{exp2_estimate, log2_estimate};

#[inline(always)]
pub fn rsqrt<T: Real>(x: T) -> T {
    let (x, doublings) = normalized(x);
    let mut result = x.rsqrt_estimate();
    if !T::IS_SINGLE {
        // One step of the third order. The estimate is so short that its square is exact.
        let error = (-x).fma(result * result, T::of(1.0));
        let refined = (result * error).fma(error.fma(T::of(0.375), T::of(0.5)), result);
        result = if x.is_ordinary() { refined } else { result };
    }
    result.product(power_of_two(doublings / 2))
}

#[inline(always)]
pub fn cbrt<T: Real>(x: T) -> T {
    // `|x| = 8^n m`, with `m` from 1 to 8. The offset makes the division one of a positive number.
    let (a, doublings) = normalized(x.abs());
    let n = (((a.high() >> T::SHIFT) - T::BIAS + 1200) as u32 / 3) as i32 - 400;
    let m = a.shifted(-3 * n);
    let inverse_square = exp2_estimate(log2_estimate(m.single()) * (-2.0 / 3.0));
    // A step with this slope gains about 20 bits.
    let (mut result, slope) =
        (T::of(inverse_square.product(m.single()).into()), T::of((inverse_square * (1.0 / 3.0)).into()));
    for _ in 0..if T::IS_SINGLE { 1 } else { 2 } {
        result = (-result * result).fma(result, m).fma(slope, result);
    }
    if a.is_ordinary() { result.shifted(n - doublings / 3).with_sign_of(x) } else { x }
}

#[inline(always)]
pub fn hypot<T: Real>(x: T, y: T) -> T {
    // Both are scaled by a power of two that brings the greater near 1, so that no square overflows or is lost.
    let exponent = (x.abs().high().max(y.abs().high()) >> T::SHIFT).clamp(1, 2 * T::BIAS - 1) - T::BIAS;
    let (a, b) = (x.abs() * power_of_two(-exponent), y.abs() * power_of_two(-exponent));
    let (greater, lesser) = if a > b { (a, b) } else { (b, a) };
    let (result, infinity) = (root(greater.fma(greater, lesser * lesser)), T::of(f64::INFINITY));
    if (a == infinity) | (b == infinity) { infinity } else { result.product(power_of_two(exponent)) }
}
