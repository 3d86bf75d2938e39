//! Sine, cosine and tangent. Each writes `|x|` as `n pi/2 + r` with `|r|` up to `pi/4`, and `n` modulo 4 is the quadrant.
//!
//! Everyday arguments subtract `n pi/2` in three parts (Cody and Waite). Huge ones are multiplied, as integers, by just
//! those bits of `2/pi` that matter to the remainder (Payne and Hanek).

use core::f64::consts::FRAC_2_PI;

use super::coefficients::{Coefficients, TWO_OVER_PI};
use super::real::{Real, divide_long, nearest, polynomial, power_of_two};

/// The quadrant and `r`.
#[inline(always)]
fn reduce<T: Real>(x: T) -> (i32, T) {
    let ((multiple, n), [first, second, third]) = (nearest(x.abs(), T::of(FRAC_2_PI)), T::HALF_PI);
    let r = multiple.fma(-third, multiple.fma(-second, multiple.fma(-first, x.abs())));
    // Up to here, `n` is off by too little to take `r` outside the polynomials' interval.
    if x.abs() >= power_of_two(if T::IS_SINGLE { 16 } else { 40 }) {
        let (n, r) = reduce_huge(x.abs().double());
        return (n, T::of(r));
    }
    (n, r)
}

/// [`reduce`] for an `x` of at least `2^16`. It is a call, so that each use of a function stays short.
#[cold]
#[inline(never)]
fn reduce_huge(x: f64) -> (i32, f64) {
    // `x` is a 53-bit integer times a power of two. The bits of `2/pi` before this window add whole turns, and those after
    // it too little to matter. It is placed so that the top two of the product's low 192 bits are the quadrant.
    let (integer, exponent) = (x.to_bits() & (u64::MAX >> 12) | 1 << 52, (x.high() >> 20) - 1075);
    let start = (exponent + 62) as usize;
    let word = |index: usize| TWO_OVER_PI[(start / 64 + index).min(TWO_OVER_PI.len() - 1)];
    let times_window = |index: usize| {
        let window = word(index) << (start % 64) | word(index + 1) >> 1 >> (63 - start % 64);
        u128::from(integer) * u128::from(window)
    };
    let turns = (times_window(0) << 64).wrapping_add(times_window(1)).wrapping_add(times_window(2) >> 64);

    // Read as signed, the fraction is the distance from the nearest quadrant. At least 61 of its bits are significant.
    let (n, fraction) = ((turns.wrapping_add(1 << 125) >> 126) as i32, (turns << 2) as i128);
    let zeros = (fraction.unsigned_abs() | 1).leading_zeros();
    let top = (fraction.unsigned_abs() << zeros >> 64) as u64;
    let (high, low, [half_pi, half_pi_low, _]) = ((top & !0x7ff) as f64, f64::from(top as u32 & 0x7ff), f64::HALF_PI);
    let r = high.fma(half_pi, high.fma(half_pi_low, low * half_pi)).shifted(-64 - zeros as i32);
    (n, if x == f64::INFINITY { f64::NAN } else { r.flipped((fraction >> 96) as i32) })
}

/// The sine and the cosine of `r`, or in an odd quadrant the cosine and the sine. Both polynomials are cheaper than a choice
/// of coefficients.
#[inline(always)]
pub fn near_axis<T: Real>(r: T, is_odd: bool) -> (T, T) {
    let square = r * r;
    let (sin, cos) =
        ((r * square).fma(polynomial(square, T::SIN), r), polynomial(square, T::COS).fma(square, T::of(1.0)));
    if is_odd { (cos, sin) } else { (sin, cos) }
}

#[inline(always)]
pub fn sin_cos<T: Real>(x: T) -> (T, T) {
    let (n, r) = reduce(x);
    let (sin, cos) = near_axis(r, n & 1 == 1);
    (sin.flipped(n << 30).flipped(x.high()), cos.flipped(n.wrapping_add(1) << 30))
}

#[inline(always)]
pub fn sin<T: Real>(x: T) -> T {
    sin_cos(x).0
}

#[inline(always)]
pub fn cos<T: Real>(x: T) -> T {
    sin_cos(x).1
}

#[inline(always)]
pub fn tan<T: Real>(x: T) -> T {
    let (n, r) = reduce(x);
    let (cube, rest) = (r * (r * r), polynomial(r * r, T::TAN));
    let tan = cube.fma(rest, r);
    // In the odd quadrants the tangent is `-1 / tan(r)`. The bound for `f64` leaves no room to round `tan(r)` first.
    let inverse = if T::IS_SINGLE {
        -tan.recip_estimate()
    } else {
        let (inverse, low) = divide_long((T::of(-1.0), T::of(-0.0)), (tan, cube.fma(rest, r - tan)));
        inverse + low
    };
    if n & 1 == 0 { tan } else { inverse }.flipped(x.high())
}
