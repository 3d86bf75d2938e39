//! The inverses of sine, cosine and tangent. Each result is a number of right angles plus a multiple of a small angle, for
//! which there is a polynomial. Choosing those two numbers takes the place of all branches.

use super::real::{Real, polynomial, recip, root};

/// `right_angles * pi/2 + factor * (x + x^3 P(x^2))`.
#[inline(always)]
fn angle<T: Real>(right_angles: T, factor: T, (x, square): (T, T), coefficients: &[T]) -> T {
    let x = x.product(factor);
    let small = (x * square).fma(polynomial(square, coefficients), right_angles * T::HALF_PI[1]);
    right_angles.fma(T::HALF_PI[0], x + small)
}

/// Whether `|x|` is above 1/2, and the sine to invert with its square. That is `|x|` itself, or else follows from
/// `acos(|x|) = 2 asin(sqrt((1 - |x|) / 2))`, whose root is NaN where `|x|` is above 1.
#[inline(always)]
fn small_sine<T: Real>(x: T) -> (bool, (T, T)) {
    let (is_far, square) = (x.abs() > T::of(0.5), x.abs().fma(T::of(-0.5), T::of(0.5)));
    let far = root(square);
    (is_far, if is_far { (far, square) } else { (x.abs(), x * x) })
}

#[inline(always)]
pub fn asin<T: Real>(x: T) -> T {
    let (is_far, sine) = small_sine(x);
    let (right_angles, factor) = if is_far { (T::of(1.0), T::of(-2.0)) } else { (T::of(0.0), T::of(1.0)) };
    angle(right_angles, factor, sine, T::ASIN).with_sign_of(x)
}

#[inline(always)]
pub fn acos<T: Real>(x: T) -> T {
    let (is_far, sine) = small_sine(x);
    let sign = T::of(1.0).with_sign_of(x);
    let (right_angles, factor) = if is_far { (T::of(1.0) - sign, sign + sign) } else { (T::of(1.0), -sign) };
    angle(right_angles, factor, sine, T::ASIN)
}

#[inline(always)]
pub fn atan<T: Real>(x: T) -> T {
    let inverse = recip(x.abs().min(T::of(1e30)));
    let (right_angles, factor, tangent) =
        if x.abs() > T::of(1.0) { (T::of(1.0), T::of(-1.0), inverse) } else { (T::of(0.0), T::of(1.0), x.abs()) };
    angle(right_angles, factor, (tangent, tangent * tangent), T::ATAN).with_sign_of(x)
}

#[inline(always)]
pub fn atan2<T: Real>(y: T, x: T) -> T {
    let is_steep = y.abs() > x.abs();
    let (rise, run) = if is_steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    // Two zeros count as a slope of 0, and two infinities as one of 1.
    let tangent = rise.quotient(run);
    let tangent = if rise == run { if run == T::of(0.0) { run } else { T::of(1.0) } } else { tangent };
    let sign = T::of(1.0).with_sign_of(x);
    let (right_angles, factor) = if is_steep { (T::of(1.0), -sign) } else { (T::of(1.0) - sign, sign) };
    angle(right_angles, factor, (tangent, tangent * tangent), T::ATAN).with_sign_of(y)
}
