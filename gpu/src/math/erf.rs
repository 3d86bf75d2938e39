//! The error function and its complement.

use super::exp::{Reduced, near_zero, reduce};
use super::real::{Real, divide, polynomial, power_of_two, recip, two_product};
use crate::machine::float::single::exp2_estimate;

#[inline(always)]
pub fn erf<T: Real>(x: T) -> T {
    let (a, one) = (x.abs(), T::of(1.0));
    if T::IS_SINGLE {
        let near = a.fma(polynomial(a * a, T::ERF_NEAR), a);
        let far = one - T::of(exp2_estimate(polynomial(a.min(T::of(4.0)) - one, T::ERF_FAR).single()).into());
        return if a >= one { far } else { near }.with_sign_of(x);
    }
    // One form serves the whole range, so the lanes of a warp never go different ways. It is `exp_m1` without the cases that
    // cannot arise, and the bound leaves room to skip its compensation.
    let a = a.at_most(6.0);
    let Reduced { n, r, .. } = reduce(-a.fma(polynomial(a, T::ERF), a));
    let power = power_of_two::<T>(n);
    power.fma((r * r).fma(polynomial(r, T::EXP), r), power - one).with_sign_of(x)
}

#[inline(always)]
pub fn erfc<T: Real>(x: T) -> T {
    // Beyond these, the result is zero. Every coefficient of the ratio is positive, so nothing cancels in it.
    let a = x.abs().at_most(if T::IS_SINGLE { 10.25 } else { 27.5 });
    let ratio = (-polynomial(a, T::ERFC)).fma(recip(polynomial(a, T::ERFC_DENOMINATOR)), T::SQRT_PI[1]);
    let divisor = a.fma(T::SQRT_PI[0], a.fma(ratio, T::of(1.0)));
    let (square, square_low) = two_product(a, a);
    let Reduced { n, high, low, .. } = reduce(-square);
    let result = divide(near_zero(high + (low - square_low)), divisor).scaled(n);
    if x < T::of(0.0) { T::of(2.0) - result } else { result }
}
