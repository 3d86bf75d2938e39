//! Float functions for the GPU, where `core` has none.
//!
//! A CPU's library branches on its argument and looks up tables. Here the 32 lanes of a warp would then take every branch in
//! turn, so each function is one straight line of fused multiply-adds: it reduces its argument, evaluates a polynomial, and
//! picks the answer for a special case at the end. What it computed from such an argument is garbage, which is why the
//! integer arithmetic wraps. None can panic, so a kernel that uses them need not be waited for.
//!
//! Each is written once for both types, over [`real::Real`]. No plain product goes on to a plain sum, so a `fused` pipeline
//! finds nothing to change in them. `scripts/coefficients.py` derives the constants, and `tests/tests/math.rs` holds the bounds.

mod approximate;
mod coefficients;
mod erf;
mod exp;
mod hyperbolic;
mod inverse_trig;
pub(crate) mod log;
mod pow;
pub(crate) mod real;
mod roots;
pub(crate) mod trig;

use self::real::Real;
use crate::machine::float::{double, is_approximate, is_gpu, single};
use crate::remainder;

/// Declares the trait and implements it. An exact function names its form for each type. Any other names the GPU's form,
/// those of the CPU for each type, and after a `~` the approximate one, if there is one.
macro_rules! float_math {
    (
        exact { $($(#[$exact_doc:meta])* $exact:ident($($operand:ident),*) = $single:path, $double:path;)* }
        rounded { $(
            $(#[$doc:meta])*
            $name:ident($($argument:ident),*) = $gpu:path, $cpu_single:path, $cpu_double:path $(, ~$estimate:path)?;
        )* }
    ) => {
        /// Gives `f32` and `f64` their usual methods in a kernel. This trait is sealed.
        ///
        /// `sqrt`, `mul_add`, the roundings and the remainders are exact on every back end. The others are at least as accurate
        /// as CUDA documents its own to be, and may differ between back ends in their last bits.
        ///
        /// On the host, `x.exp()` on a plain float is `std`'s method. `FloatMath::exp(x)` and generic code come here, and so run
        /// the GPU's own code on the emulator.
        pub trait FloatMath: crate::number::Number {
            $(
                #[doc = concat!("The `", stringify!($exact), "` function.")]
                $(#[$exact_doc])*
                fn $exact(self $(, $operand: Self)*) -> Self;
            )*
            $(
                #[doc = concat!("The `", stringify!($name), "` function.")]
                $(#[$doc])*
                fn $name(self $(, $argument: Self)*) -> Self;
            )*

            /// As `f64::sin_cos`.
            fn sin_cos(self) -> (Self, Self);

            /// As `f64::powi`. It multiplies, so its error grows with the exponent.
            fn powi(self, exponent: i32) -> Self;

            /// As `f64::fract`.
            #[inline(always)]
            fn fract(self) -> Self {
                self - self.trunc()
            }

            /// As `f64::log`: the quotient of two natural logarithms.
            #[inline(always)]
            fn log(self, base: Self) -> Self {
                self.ln() / base.ln()
            }

            /// As `f64::div_euclid`.
            #[inline(always)]
            fn div_euclid(self, divisor: Self) -> Self {
                let quotient = (self / divisor).trunc();
                let adjusted = if divisor > Self::ZERO { quotient - Self::ONE } else { quotient + Self::ONE };
                if self.fmod(divisor) < Self::ZERO { adjusted } else { quotient }
            }

            /// As `f64::rem_euclid`.
            #[inline(always)]
            fn rem_euclid(self, divisor: Self) -> Self {
                let rest = self.fmod(divisor);
                let adjusted = if divisor > Self::ZERO { rest + divisor } else { rest - divisor };
                if rest < Self::ZERO { adjusted } else { rest }
            }
        }

        impl FloatMath for f32 {
            float_math!(shared);
            $(float_math!($exact($($operand),*) => $single);)*
            $(float_math!($name($($argument),*) => $gpu, $cpu_single $(, $estimate)?);)*
        }

        impl FloatMath for f64 {
            float_math!(shared);
            $(float_math!($exact($($operand),*) => $double);)*
            $(float_math!($name($($argument),*) => $gpu, $cpu_double);)*
        }
    };
    ($name:ident($($argument:ident),*) => $function:path) => {
        #[inline(always)]
        fn $name(self $(, $argument: Self)*) -> Self {
            $function(self $(, $argument)*)
        }
    };
    ($name:ident($($argument:ident),*) => $gpu:path, $cpu:path $(, $estimate:path)?) => {
        #[inline(always)]
        fn $name(self $(, $argument: Self)*) -> Self {
            #[cfg(not(target_arch = "nvptx64"))]
            if !is_gpu() {
                return $cpu(self $(, $argument)*);
            }
            float_math!(choose (self $(, $argument)*) $gpu $(, $estimate)?)
        }
    };
    (choose $arguments:tt $gpu:path $(, $estimate:path)?) => {
        $(if is_approximate() { $estimate $arguments } else)? { $gpu $arguments }
    };
    (shared) => {
        #[inline(always)]
        fn sin_cos(self) -> (Self, Self) {
            let is_shared = is_gpu() && !(Self::IS_SINGLE && is_approximate());
            if is_shared { trig::sin_cos(self) } else { (FloatMath::sin(self), FloatMath::cos(self)) }
        }

        #[inline(always)]
        fn powi(self, exponent: i32) -> Self {
            num_traits::float::FloatCore::powi(self, exponent)
        }
    };
}

float_math! {
    exact {
        sqrt() = single::sqrt, double::sqrt;
        mul_add(factor, addend) = single::mul_add, double::mul_add;
        floor() = single::floor, double::floor;
        ceil() = single::ceil, double::ceil;
        trunc() = single::trunc, double::trunc;
        round() = round, round;
        round_ties_even() = single::round_ties_even, double::round_ties_even;
        /// It is `%`.
        fmod(divisor) = remainder::single, remainder::double;
    }
    rounded {
        /// It is `1 / sqrt(self)`, and much faster than that on a GPU.
        rsqrt() = roots::rsqrt, rsqrt_by_division, rsqrt_by_division, ~approximate::rsqrt;
        cbrt() = roots::cbrt, libm::cbrtf, libm::cbrt;
        hypot(other) = roots::hypot, libm::hypotf, libm::hypot;
        exp() = exp::exp, libm::expf, libm::exp, ~approximate::exp;
        exp2() = exp::exp2, libm::exp2f, libm::exp2, ~approximate::exp2;
        exp_m1() = exp::exp_m1, libm::expm1f, libm::expm1;
        ln() = log::ln, libm::logf, libm::log, ~approximate::ln;
        ln_1p() = log::ln_1p, libm::log1pf, libm::log1p;
        log2() = log::log2, libm::log2f, libm::log2, ~approximate::log2;
        log10() = log::log10, libm::log10f, libm::log10, ~approximate::log10;
        // libm's powers of numbers near 1 can be far off.
        powf(exponent) = pow::powf, f32::powf, f64::powf, ~approximate::powf;
        sin() = trig::sin, libm::sinf, libm::sin, ~approximate::sin;
        cos() = trig::cos, libm::cosf, libm::cos, ~approximate::cos;
        tan() = trig::tan, libm::tanf, libm::tan, ~approximate::tan;
        asin() = inverse_trig::asin, libm::asinf, libm::asin;
        acos() = inverse_trig::acos, libm::acosf, libm::acos;
        atan() = inverse_trig::atan, libm::atanf, libm::atan;
        atan2(x) = inverse_trig::atan2, libm::atan2f, libm::atan2;
        sinh() = hyperbolic::sinh, libm::sinhf, libm::sinh;
        cosh() = hyperbolic::cosh, libm::coshf, libm::cosh;
        // libm's `tanh` is 2 ulp off, and its `acosh` takes some negative numbers for valid.
        tanh() = hyperbolic::tanh, libm::tanhf, hyperbolic::tanh, ~approximate::tanh;
        asinh() = hyperbolic::asinh, libm::asinhf, libm::asinh;
        acosh() = hyperbolic::acosh, hyperbolic::acosh, hyperbolic::acosh;
        atanh() = hyperbolic::atanh, libm::atanhf, libm::atanh;
        /// It is the error function.
        erf() = erf::erf, libm::erff, libm::erf;
        /// It is `1 - erf(self)`, without the cancellation.
        erfc() = erf::erfc, libm::erfcf, libm::erfc;
    }
}

/// The addend is the float below 1/2, since adding 1/2 itself would carry that float up to 1.
#[inline(always)]
fn round<T: Real>(x: T) -> T {
    (x + (T::of(0.5) - real::power_of_two(-T::DIGITS - 1)).with_sign_of(x)).truncated()
}

#[cfg(not(target_arch = "nvptx64"))]
fn rsqrt_by_division<T: FloatMath>(x: T) -> T {
    T::ONE / x.sqrt()
}
