//! `x^y = exp(y ln(x))`. The exponential turns an absolute error in its argument into a relative one, and that argument
//! can be in the hundreds, so the logarithm and the product are carried as pairs of floats, with about ten more bits.

use super::exp::exp_long;
use super::log::split;
use super::real::{Real, divide_long, fast_two_sum, polynomial, two_product};

/// `ln(x)` for a positive, finite `x`, as a float and a correction to its last place.
#[inline(always)]
fn ln_long<T: Real>(x: T) -> (T, T) {
    // `ln(1 + f) = 2 atanh(s) = 2 (s + s^3 (1/3 + s^2 P(s^2)))`, where `s = f / (2 + f)`.
    let (n, f) = split(x);
    let (s, s_low) = divide_long((f, T::of(-0.0)), fast_two_sum(T::of(2.0), f));
    let (square, square_low) = two_product(s, s);
    let (cube, cube_low) = two_product(s, square);
    let rest = square.fma(polynomial(square, T::ATANH_REST), T::THIRD[1]);
    // The slope of `atanh` is about `1 + s^2 + s^4`, which gives the share of `s_low`.
    let small = s_low.fma(square.fma(square, square), s_low);
    let small = cube.fma(rest, s.fma(square_low, cube_low).fma(T::THIRD[0], small));
    let sum = cube.fma(T::THIRD[0], s);
    let small = small + cube.fma(T::THIRD[0], s - sum);

    let (whole, whole_low) = two_product(n, T::LN_2[0]);
    let total = sum.fma(T::of(2.0), whole);
    let lost = sum.fma(T::of(2.0), whole - total);
    fast_two_sum(total, small.fma(T::of(2.0), n.fma(T::LN_2[1], whole_low + lost)))
}

#[inline(always)]
pub fn powf<T: Real>(x: T, y: T) -> T {
    let (ln, ln_low) = ln_long(x.abs());
    let (power, power_low) = two_product(y, ln);
    let magnitude = exp_long(power, y.fma(ln_low, power_low));
    if x.is_ordinary() & (y.abs() < T::of(f64::INFINITY)) { magnitude } else { special(x, y, magnitude) }
}

/// IEEE 754's rules for negative, zero, infinite and NaN operands. `magnitude` is `|x|^y` where `|x|` is ordinary.
#[inline(always)]
fn special<T: Real>(x: T, y: T, magnitude: T) -> T {
    let (zero, one, infinity) = (T::of(0.0), T::of(1.0), T::of(f64::INFINITY));
    if (y == zero) | (x == one) | ((x == -one) & (y.abs() == infinity)) {
        return one;
    }
    let (is_whole, half) = (y.truncated() == y, y * T::of(0.5));
    let extreme = if (x.abs() > one) == (y > zero) { infinity } else { zero };
    let magnitude = if x.abs().is_ordinary() { magnitude } else { extreme };
    let has_nan = !((x.abs() <= infinity) & (y.abs() <= infinity));
    if has_nan | ((-x).is_ordinary() & !is_whole) {
        T::of(f64::NAN)
    } else if is_whole & (half.truncated() != half) {
        magnitude.with_sign_of(x)
    } else {
        magnitude
    }
}
