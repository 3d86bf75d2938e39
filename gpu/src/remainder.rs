//! Rust's `%` for floats, which is exact. The GPU has no instruction for it, and LLVM's stand-in rounds, so
//! `devvec-build` replaces that with calls of these functions.

use crate::machine::float::{double, keep_exact, single};

macro_rules! remainders {
    ($($name:ident: $type:ty;)*) => {$(
        /// `dividend % divisor`. Unlike libm's it cannot panic, so a kernel that uses it need not be waited for.
        #[inline(never)]
        pub fn $name(dividend: $type, divisor: $type) -> $type {
            /// Floats count exactly up to this power of two, and beyond.
            const BASE: $type = 1.0 / <$type>::EPSILON;

            keep_exact();
            let (mut rest, modulus) = (dividend.abs(), divisor.abs());
            if rest < modulus {
                return dividend;
            } else if !(rest.is_finite() && modulus > 0.0) {
                return <$type>::NAN;
            }
            // This is long division in that base, and the quotient usually has one digit.
            let mut step = modulus;
            while step * BASE <= rest {
                step *= BASE;
            }
            loop {
                // Rounding leaves the digit right or one too great. Either way what is left is a float, so the fused
                // multiply-add gives it exactly.
                rest = $name::mul_add(-$name::trunc(rest / step), step, rest);
                rest = if rest < 0.0 { rest + step } else { rest };
                if step == modulus {
                    return rest.copysign(dividend);
                }
                step *= <$type>::EPSILON;
            }
        }
    )*};
}

remainders! {
    single: f32;
    double: f64;
}

#[test]
fn matches_the_hosts_for_any_bits() {
    let mut bits = 1u64;
    for _ in 0..200_000 {
        let [a, b] = [(); 2].map(|()| {
            bits = bits.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(0x1405_7b7e_f767_814f);
            bits ^ bits >> 29
        });
        let (x, y) = (f64::from_bits(a), f64::from_bits(b));
        assert!(double(x, y).to_bits() == (x % y).to_bits() || double(x, y).is_nan() && (x % y).is_nan(), "{x} % {y}");
        let (x, y) = (f32::from_bits(a as u32), f32::from_bits(b as u32));
        assert!(single(x, y).to_bits() == (x % y).to_bits() || single(x, y).is_nan() && (x % y).is_nan(), "{x} % {y}");
    }
}
