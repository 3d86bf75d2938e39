//! Float functions for the GPU, where `core` has none.

use crate::remainder;
use crate::simt::float::{double, single};

macro_rules! float_math {
    ($($name:ident($($argument:ident),*) = $single:path, $double:path;)*) => {
        /// Gives `f32` and `f64` their usual methods in a kernel. This trait is sealed.
        ///
        /// `sqrt`, `mul_add` and the roundings are exact on every back end. The others come from `libm` on the GPU and
        /// from `std` on the host, which may differ in the last bits. `fmod` is `%`, and exact too.
        pub trait FloatMath: crate::number::Number {
            $(
                #[doc = concat!("The `", stringify!($name), "` function.")]
                fn $name(self $(, $argument: Self)*) -> Self;
            )*

            /// As `f64::sin_cos`.
            #[inline(always)]
            fn sin_cos(self) -> (Self, Self) {
                (self.sin(), self.cos())
            }

            /// As `f64::powi`.
            fn powi(self, exponent: i32) -> Self;

            /// As `f64::fract`.
            fn fract(self) -> Self;
        }

        float_math!(impl f32: $($name($($argument),*) = $single;)*);
        float_math!(impl f64: $($name($($argument),*) = $double;)*);
    };
    (impl $type:ty: $($name:ident($($argument:ident),*) = $function:path;)*) => {
        impl FloatMath for $type {
            $(
                #[inline(always)]
                fn $name(self $(, $argument: Self)*) -> Self {
                    $function(self $(, $argument)*)
                }
            )*

            #[inline(always)]
            fn powi(self, exponent: i32) -> Self {
                num_traits::float::FloatCore::powi(self, exponent)
            }

            #[inline(always)]
            fn fract(self) -> Self {
                self - FloatMath::trunc(self)
            }
        }
    };
}

float_math! {
    sqrt() = single::sqrt, double::sqrt;
    mul_add(factor, addend) = single::mul_add, double::mul_add;
    floor() = single::floor, double::floor;
    ceil() = single::ceil, double::ceil;
    trunc() = single::trunc, double::trunc;
    round() = libm::roundf, libm::round;
    fmod(divisor) = remainder::single, remainder::double;
    cbrt() = libm::cbrtf, libm::cbrt;
    hypot(other) = libm::hypotf, libm::hypot;
    exp() = libm::expf, libm::exp;
    exp2() = libm::exp2f, libm::exp2;
    exp_m1() = libm::expm1f, libm::expm1;
    ln() = libm::logf, libm::log;
    ln_1p() = libm::log1pf, libm::log1p;
    log2() = libm::log2f, libm::log2;
    log10() = libm::log10f, libm::log10;
    powf(exponent) = libm::powf, libm::pow;
    sin() = libm::sinf, libm::sin;
    cos() = libm::cosf, libm::cos;
    tan() = libm::tanf, libm::tan;
    asin() = libm::asinf, libm::asin;
    acos() = libm::acosf, libm::acos;
    atan() = libm::atanf, libm::atan;
    atan2(x) = libm::atan2f, libm::atan2;
    sinh() = libm::sinhf, libm::sinh;
    cosh() = libm::coshf, libm::cosh;
    tanh() = libm::tanhf, libm::tanh;
}
