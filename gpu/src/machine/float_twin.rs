//! The host twins of the GPU's float instructions.
//!
//! The `_estimate` functions run on the special function units. They take subnormal operands and results for zero. Those
//! for `f32` are within about 2 ulp, so their twins may differ from them in the last bit or two. Those for `f64` look at
//! and give only the high word, which has 20 bits of the mantissa.

/// The functions that give the same bits on every machine.
macro_rules! exact {
    ($type:ident: $($name:ident($($operand:ident),+) = $value:expr;)*) => {$(
        #[doc = concat!("`", stringify!($value), "`.")]
        #[inline]
        pub fn $name($($operand: $type),+) -> $type {
            $value
        }
    )*};
    ($type:ident) => {
        exact! {
            $type:
            sqrt(x) = x.sqrt();
            mul_add(x, y, z) = x.mul_add(y, z);
            floor(x) = x.floor();
            ceil(x) = x.ceil();
            trunc(x) = x.trunc();
            round_ties_even(x) = x.round_ties_even();
        }

        /// `x * y`, which no pipeline fuses with an addition.
        #[inline]
        pub fn product(x: $type, y: $type) -> $type {
            x * y
        }

        /// `x / y`, which no pipeline approximates.
        #[inline]
        pub fn quotient(x: $type, y: $type) -> $type {
            x / y
        }

        fn flushed(x: $type) -> $type {
            if x.is_subnormal() { x * 0.0 } else { x }
        }

        /// About `1 / x`.
        pub fn recip_estimate(x: $type) -> $type {
            estimate(x, f64::recip)
        }

        /// About `1 / sqrt(x)`.
        pub fn rsqrt_estimate(x: $type) -> $type {
            estimate(x, |x| x.sqrt().recip())
        }
    };
}

/// The instructions for `f32`.
pub mod single {
    exact!(f32);

    fn estimate(x: f32, function: fn(f64) -> f64) -> f32 {
        flushed(function(flushed(x).into()) as f32)
    }

    /// About `2^x`.
    pub fn exp2_estimate(x: f32) -> f32 {
        estimate(x, f64::exp2)
    }

    /// About `log2(x)`. Near 1 its error is absolute, not relative.
    pub fn log2_estimate(x: f32) -> f32 {
        estimate(x, f64::log2)
    }

    /// About `sin(x)`. Its error is absolute, and grows with `x`.
    pub fn sin_estimate(x: f32) -> f32 {
        estimate(x, f64::sin)
    }

    /// About `cos(x)`, in the same way.
    pub fn cos_estimate(x: f32) -> f32 {
        estimate(x, f64::cos)
    }

    /// `tanh(x)` to about 11 bits.
    pub fn tanh_estimate(x: f32) -> f32 {
        estimate(x, f64::tanh)
    }
}

/// The instructions for `f64`.
pub mod double {
    exact!(f64);

    fn estimate(x: f64, function: fn(f64) -> f64) -> f64 {
        let cut = |x: f64| if x.is_nan() { x } else { f64::from_bits(flushed(x).to_bits() >> 32 << 32) };
        cut(function(cut(x)))
    }
}

/// Whether this is a GPU or the emulator, and not the CPU back end or a caller on the host.
#[inline]
pub fn is_gpu() -> bool {
    super::is_emulating()
}

/// Whether the kernel is that of an `approximate` pipeline, on a real GPU. It is a constant to the driver's compiler.
#[inline]
pub fn is_approximate() -> bool {
    false
}

/// Keeps the pipeline's options away from the calling function, which must be `#[inline(never)]`, and from all that it calls.
#[inline]
pub fn keep_exact() {}
