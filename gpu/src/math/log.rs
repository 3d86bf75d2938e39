//! The logarithms. Each writes `x` as `2^n (1 + f)` with `1 + f` between the square roots of 1/2 and 2, so that
//! `ln(x) = n ln(2) + ln(1 + f)`. The terms are added from the smallest, and `f` itself, which is exact, comes late.

use core::f64::consts::{FRAC_1_SQRT_2, LN_2};

use super::real::{Real, normalized, polynomial, power_of_two, recip};

/// The `n` of a positive, normal `x`.
#[inline(always)]
fn exponent<T: Real>(x: T) -> i32 {
    x.high().wrapping_sub(T::of(FRAC_1_SQRT_2).high()) >> T::SHIFT
}

/// The `n` and `f` of a positive, normal `x`.
#[inline(always)]
fn split_normal<T: Real>(x: T) -> (i32, T) {
    (exponent(x), x.shifted(-exponent(x)) - T::of(1.0))
}

/// The `n` and `f` of a positive, finite `x`.
#[inline(always)]
pub fn split<T: Real>(x: T) -> (T, T) {
    let (x, doublings) = normalized(x);
    let (n, f) = split_normal(x);
    (T::of_integer(n - doublings), f)
}

/// Two factors whose product is `ln(1 + f) - f`.
#[inline(always)]
fn tail<T: Real>(f: T) -> (T, T) {
    if T::IS_SINGLE {
        return (f * f, polynomial(f, T::LN));
    }
    // A polynomial in `f` would need over 20 terms. With this `s`, `ln(1 + f) = 2 atanh(s)`, and `2 s = f - s f`.
    let inverse = recip(f + T::of(2.0));
    let s = f * inverse;
    let s = (-s).fma(f, s.fma(T::of(-2.0), f)).fma(inverse, s);
    (s, (s * s * T::of(2.0)).fma(polynomial(s * s, T::ATANH), -f))
}

/// `n ln(2) + ln(1 + f) + small`.
#[inline(always)]
fn natural<T: Real>(n: T, f: T, small: T) -> T {
    let (a, b) = tail(f);
    n.fma(T::LN_2[0], f + a.fma(b, small))
}

/// `result`, or what any logarithm is where `x` is not positive and finite.
#[inline(always)]
fn or_special<T: Real>(x: T, result: T) -> T {
    let otherwise = if x == T::of(0.0) { T::of(f64::NEG_INFINITY) } else { T::of(f64::NAN) };
    let otherwise = if x > T::of(0.0) { x } else { otherwise };
    if x.is_ordinary() { result } else { otherwise }
}

/// `-2 ln(x)` within two ulps, for a positive, normal `x`.
#[inline(always)]
pub fn minus_two_ln<T: Real>(x: T) -> T {
    let (n, f) = split_normal(x);
    let (a, b) = tail(f);
    a.fma(b, f).fma(T::of(-2.0), T::of_integer(n) * T::of(-2.0 * LN_2))
}

#[inline(always)]
pub fn ln<T: Real>(x: T) -> T {
    let (n, f) = split(x);
    or_special(x, natural(n, f, n * T::LN_2[1]))
}

/// `ln(1 + f)` times a constant of two parts, plus `small`.
#[inline(always)]
fn in_base<T: Real>(f: T, [factor, factor_low]: [T; 2], small: T) -> T {
    let (a, b) = tail(f);
    f.fma(factor, (a * b).fma(factor, f.fma(factor_low, small)))
}

#[inline(always)]
pub fn log2<T: Real>(x: T) -> T {
    let (n, f) = split(x);
    or_special(x, n + in_base(f, T::LOG2_E, T::of(0.0)))
}

#[inline(always)]
pub fn log10<T: Real>(x: T) -> T {
    let (n, f) = split(x);
    or_special(x, n.fma(T::LOG10_2[0], in_base(f, T::LOG10_E, n * T::LOG10_2[1])))
}

/// `ln(1 + x) + doublings * ln(2)`, for a finite `x` above -1.
#[inline(always)]
pub fn ln_1p_of_finite<T: Real>(x: T, doublings: i32) -> T {
    // `1 + x` rounds, so it only gives `n`. Then `f = x / 2^n + (1 / 2^n - 1)`, and what that loses is carried along.
    let n = exponent(x + T::of(1.0));
    let (part, offset) = (x.shifted(-n), power_of_two::<T>(-Ord::min(n, 100)) - T::of(1.0));
    let f = part + offset;
    let lost = (offset - f) + part;
    let n = T::of_integer(n + doublings);
    natural(n, f, n.fma(T::LN_2[1], (-lost).fma(f, lost)))
}

#[inline(always)]
pub fn ln_1p<T: Real>(x: T) -> T {
    or_special(x + T::of(1.0), ln_1p_of_finite(x, 0).with_sign_of(x))
}
