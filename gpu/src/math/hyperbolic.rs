//! The hyperbolic functions and their inverses.

use core::f64::consts::{LN_2, LOG2_E};

use super::exp::{Reduced, half_exp_m1, reduce};
use super::log::ln_1p_of_finite;
use super::real::{Real, divide, divide_long, fast_two_sum, polynomial, power_of_two, root};
use crate::machine::float::single::exp2_estimate;

/// `sinh(|x|)` and `cosh(x)`, with no division and no special case for a small `x`.
///
/// With `|x| = n ln(2) + r` and `u = 4^-n`, the addition theorems give `sinh = 2^(n-1) ((1-u) cosh(r) + (1+u) sinh(r))`,
/// and `cosh` the same with the two factors swapped.
#[inline(always)]
fn sinh_cosh<T: Real>(x: T) -> (T, T) {
    let Reduced { n, high, low, r } = reduce(x.abs().at_most((f64::from(T::BIAS) + 2.25) * LN_2));
    let (square, u) = (r * r, power_of_two::<T>(n.min(40).wrapping_mul(-2)));
    let (minus, plus) = (T::of(1.0) - u, T::of(1.0) + u);
    let (sinh_rest, cosh_rest) =
        ((r * square).fma(polynomial(square, T::SINH), low), square * polynomial(square, T::COSH));
    let sinh = minus + plus.fma(high, plus.fma(sinh_rest, minus * cosh_rest));
    let cosh = T::of(1.0) + minus.fma(high, minus.fma(sinh_rest, plus.fma(cosh_rest, u)));
    (sinh.scaled(n.wrapping_sub(1)), cosh.scaled(n.wrapping_sub(1)))
}

#[inline(always)]
pub fn sinh<T: Real>(x: T) -> T {
    sinh_cosh(x).0.with_sign_of(x)
}

#[inline(always)]
pub fn cosh<T: Real>(x: T) -> T {
    sinh_cosh(x).1
}

#[inline(always)]
pub fn tanh<T: Real>(x: T) -> T {
    let (a, one) = (x.abs(), T::of(1.0));
    if T::IS_SINGLE {
        let near = (a * (a * a)).fma(polynomial(a * a, T::TANH), a);
        let power = T::of(exp2_estimate(a.single() * (2.0 * LOG2_E) as f32).into());
        let far = (power + one).recip_estimate().fma(T::of(-2.0), one);
        return if a < one { near } else { far }.with_sign_of(x);
    }
    // `tanh = e / (e + 1)` for `e = (exp(2 a) - 1) / 2`, and one ulp leaves no room to round either of them.
    let (leading, rest) = half_exp_m1((a + a).min(T::of(40.0)));
    let (e, e_low) = fast_two_sum(leading, rest);
    let (sum, lost) = fast_two_sum(one, e);
    let (quotient, low) = divide_long((e, e_low), (sum, lost + e_low));
    if a >= power_of_two(-T::DIGITS) { (quotient + low).with_sign_of(x) } else { x }
}

/// `ln(1 + near)`, unless `x` is so great that `near` may have overflowed. Then both inverses are `ln(2 x)`.
#[inline(always)]
fn ln_1p_or_ln_twice<T: Real>(near: T, x: T) -> T {
    let (argument, doublings) = if x < power_of_two(T::DIGITS + 4) { (near, 0) } else { (x, 1) };
    let result = ln_1p_of_finite(argument, doublings);
    if x < T::of(f64::INFINITY) { result } else { x }
}

#[inline(always)]
pub fn asinh<T: Real>(x: T) -> T {
    // This is `a + sqrt(1 + a^2) - 1`, without the cancellation.
    let (a, one) = (x.abs(), T::of(1.0));
    ln_1p_or_ln_twice(a.fma(divide(a, one + root(a.fma(a, one))), a), a).with_sign_of(x)
}

#[inline(always)]
pub fn acosh<T: Real>(x: T) -> T {
    let above = x - T::of(1.0);
    let result = ln_1p_or_ln_twice(above + root(above.fma(above, above + above)), x);
    if x >= T::of(1.0) { result } else { T::of(f64::NAN) }
}

#[inline(always)]
pub fn atanh<T: Real>(x: T) -> T {
    // `(1 + a) / (1 - a) = 1 + 2 a + 2 a^2 / (1 - a)`, where the term that rounds is the smaller one for a small `a`.
    let (a, one) = (x.abs(), T::of(1.0));
    let result = ln_1p_of_finite(divide(a + a, one - a).fma(a, a + a), 0).product(T::of(0.5));
    let otherwise = if a == one { T::of(f64::INFINITY) } else { T::of(f64::NAN) };
    if a < one { result } else { otherwise }.with_sign_of(x)
}
