//! What the float functions are built from, for `f32` and `f64` alike.

use core::ops::{Add, Mul, Neg, Sub};

use super::coefficients::Coefficients;
use crate::machine::float::{double, single};

/// A float, with the machine's instructions and access to its bits.
pub trait Real:
    Coefficients + Copy + PartialOrd + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Neg<Output = Self>
{
    /// The bits of the significand, with the one that is not stored.
    const DIGITS: i32;
    /// The bias of the exponent, which is also the greatest exponent.
    const BIAS: i32;
    /// Where the exponent starts in the high word.
    const SHIFT: i32 = (Self::DIGITS - 1) % 32;
    const IS_SINGLE: bool = Self::DIGITS == 24;

    fn of(value: f64) -> Self;
    fn single(self) -> f32;
    fn double(self) -> f64;
    fn of_integer(value: i32) -> Self;
    /// The 32 bits that start with the sign. Registers have 32 bits, so work on the exponent leaves the rest alone.
    fn high(self) -> i32;
    fn with_high(self, high: i32) -> Self;
    /// The 32 bits that end with the least significant.
    fn low(self) -> i32;
    fn abs(self) -> Self;
    fn max(self, other: Self) -> Self;
    fn min(self, other: Self) -> Self;
    fn fma(self, factor: Self, addend: Self) -> Self;
    fn truncated(self) -> Self;
    /// `*` where the product goes on to an addition, and has to be rounded before it in a `fused` pipeline too.
    fn product(self, factor: Self) -> Self;
    /// `/`, which stays exact in an `approximate` pipeline.
    fn quotient(self, divisor: Self) -> Self;
    fn sqrt(self) -> Self;
    fn recip_estimate(self) -> Self;
    fn rsqrt_estimate(self) -> Self;

    /// It with its sign flipped where the top bit of `word` is set.
    #[inline(always)]
    fn flipped(self, word: i32) -> Self {
        self.with_high(self.high() ^ word & i32::MIN)
    }

    #[inline(always)]
    fn with_sign_of(self, other: Self) -> Self {
        self.with_high(self.high() & i32::MAX | other.high() & i32::MIN)
    }

    /// Unlike `min`, this keeps a NaN.
    #[inline(always)]
    fn at_most(self, limit: f64) -> Self {
        if self > Self::of(limit) { Self::of(limit) } else { self }
    }

    /// Adds to the exponent, which must stay that of a normal number.
    #[inline(always)]
    fn shifted(self, doublings: i32) -> Self {
        self.with_high(self.high().wrapping_add(doublings << Self::SHIFT))
    }

    /// It times `2^doublings`, for up to twice the range of exponents, so that it can overflow or become subnormal.
    #[inline(always)]
    fn scaled(self, doublings: i32) -> Self {
        (self * power_of_two(doublings >> 1)).product(power_of_two(doublings - (doublings >> 1)))
    }

    /// Whether it is above zero and finite.
    #[inline(always)]
    fn is_ordinary(self) -> bool {
        (self > Self::of(0.0)) & (self < Self::of(f64::INFINITY))
    }
}

macro_rules! reals {
    ($($type:ident, $bits:ident, $width:ident;)*) => {$(
        impl Real for $type {
            const DIGITS: i32 = $type::MANTISSA_DIGITS as i32;
            const BIAS: i32 = $type::MAX_EXP - 1;

            reals! {
                of(value: f64) -> Self = value as Self;
                single(self) -> f32 = self as f32;
                double(self) -> f64 = self as f64;
                of_integer(value: i32) -> Self = value as Self;
                high(self) -> i32 = (self.to_bits() >> ($bits::BITS - 32)) as i32;
                with_high(self, high: i32) -> Self = Self::from_bits(
                    $bits::from(high as u32) << ($bits::BITS - 32) | self.to_bits() & !(!0 << ($bits::BITS - 32))
                );
                low(self) -> i32 = self.to_bits() as i32;
                abs(self) -> Self = self.abs();
                max(self, other: Self) -> Self = self.max(other);
                min(self, other: Self) -> Self = self.min(other);
                fma(self, factor: Self, addend: Self) -> Self = $width::mul_add(self, factor, addend);
                truncated(self) -> Self = $width::trunc(self);
                product(self, factor: Self) -> Self = $width::product(self, factor);
                quotient(self, divisor: Self) -> Self = $width::quotient(self, divisor);
                sqrt(self) -> Self = $width::sqrt(self);
                recip_estimate(self) -> Self = $width::recip_estimate(self);
                rsqrt_estimate(self) -> Self = $width::rsqrt_estimate(self);
            }
        }
    )*};
    ($($name:ident $parameters:tt -> $result:ty = $value:expr;)*) => {$(
        #[inline(always)]
        fn $name $parameters -> $result {
            $value
        }
    )*};
}

reals! {
    f32, u32, single;
    f64, u64, double;
}

/// `2^exponent`, which must be a normal number.
#[inline(always)]
pub fn power_of_two<T: Real>(exponent: i32) -> T {
    T::of(1.0).shifted(exponent)
}

/// Horner's rule.
#[inline(always)]
pub fn polynomial<T: Real>(x: T, coefficients: &[T]) -> T {
    let terms = coefficients.iter().rev().copied();
    terms.reduce(|sum, coefficient| sum.fma(x, coefficient)).unwrap_or(T::of(0.0))
}

/// The integer nearest to `x * factor`, as a float and as an integer.
///
/// Adding a number whose last place is 1 does the rounding, and leaves the integer in the low bits. That takes none of the
/// conversion instructions, which run at an eighth of the rate.
#[inline(always)]
pub fn nearest<T: Real>(x: T, factor: T) -> (T, i32) {
    let rounder = T::of(1.5).shifted(T::DIGITS - 1);
    let sum = x.fma(factor, rounder);
    (sum - rounder, sum.low().wrapping_sub(rounder.low()))
}

/// `a + b` and its rounding error, where `a` is zero or has at least the exponent of `b`.
#[inline(always)]
pub fn fast_two_sum<T: Real>(a: T, b: T) -> (T, T) {
    let sum = a + b;
    (sum, (a - sum) + b)
}

/// `a * b` and its rounding error.
#[inline(always)]
pub fn two_product<T: Real>(a: T, b: T) -> (T, T) {
    let product = a.product(b);
    (product, a.fma(b, -product))
}

/// A subnormal `x` times a power of two that makes it normal, or any other as it is; and the exponent of that power. That
/// is a multiple of 6, for the sake of square and cube roots.
#[inline(always)]
pub fn normalized<T: Real>(x: T) -> (T, i32) {
    let doublings = (T::DIGITS + 5) / 6 * 6;
    if x.abs() < power_of_two(1 - T::BIAS) { (x * power_of_two(doublings), doublings) } else { (x, 0) }
}

/// `1 / x` within an ulp, where both are normal numbers. Unlike `/`, this has no slow path to branch to.
#[inline(always)]
pub fn recip<T: Real>(x: T) -> T {
    let estimate = x.recip_estimate();
    if T::IS_SINGLE {
        return estimate;
    }
    let error = (-x).fma(estimate, T::of(1.0));
    estimate.fma(error.fma(error, error), estimate)
}

/// The quotient of two numbers that are each a float and a small correction, in that form. The divisor is as for [`recip`].
#[inline(always)]
pub fn divide_long<T: Real>((a, a_low): (T, T), (b, b_low): (T, T)) -> (T, T) {
    let inverse = recip(b);
    let quotient = a.product(inverse);
    (quotient, (-quotient).fma(b_low, (-quotient).fma(b, a) + a_low).product(inverse))
}

/// `a / b` within a little over half an ulp. The divisor is as for [`recip`].
#[inline(always)]
pub fn divide<T: Real>(a: T, b: T) -> T {
    let inverse = recip(b);
    let quotient = a * inverse;
    (-quotient).fma(b, a).fma(inverse, quotient)
}

/// `sqrt(x)` within a little over half an ulp, for an `x` that is finite, and zero or far from subnormal. For `f32` on a GPU
/// it is correctly rounded, since these are the steps of the `sqrt` instruction without its branch for other arguments.
#[inline(always)]
pub fn root<T: Real>(x: T) -> T {
    // The tiny addend keeps the estimate finite for zero.
    let mut inverse = (x + power_of_two(1 - T::BIAS)).rsqrt_estimate();
    if !T::IS_SINGLE {
        inverse = (-x * inverse).fma(inverse, T::of(1.0)).fma(inverse * T::of(0.5), inverse);
    }
    let root = x * inverse;
    (-root).fma(root, x).fma(inverse * T::of(0.5), root)
}
