//! Rust's `%` for floats, which is exact. The GPU has no instruction for it, and LLVM's stand-in rounds, so
//! `devvec-build` replaces that with calls of these functions.

use crate::simt::float::{double, single};

macro_rules! remainders {
    ($($name:ident: $type:ty, $machine:ident, $general:path;)*) => {$(
        /// `dividend % divisor`.
        #[inline(always)]
        pub fn $name(dividend: $type, divisor: $type) -> $type {
            let (x, y) = (dividend.abs(), divisor.abs());
            if x < y {
                return dividend;
            }
            // While floats can count the quotient, rounding leaves it right or one too great. Either way what is left
            // of `x` is a float, so the fused multiply-add gives it exactly. NaN and the infinities fail the test.
            let quotient = $machine::trunc(x / y);
            if quotient < 1.0 / <$type>::EPSILON {
                let rest = $machine::mul_add(-quotient, y, x);
                return (if rest < 0.0 { rest + y } else { rest }).copysign(dividend);
            }
            $general(dividend, divisor)
        }
    )*};
}

remainders! {
    single: f32, single, libm::fmodf;
    double: f64, double, libm::fmod;
}
