//! Each float function alone. `peer/closures.cu` has the same in CUDA C++.

use devvec::kernel::*;

use super::data::{self, Item};

/// Uniform from `low` to `high`.
#[pipeline(T = [f32, f64])]
pub fn spread<T: FloatMath + Item>(stream: u64, len: usize, low: T, high: T) -> impl Collection<T> {
    from_fn(len, move |index| data::uniform::<T>(stream, index).mul_add(high - low, low)).collect()
}

/// Calls a macro with each function: its name, the ends of its inputs in hundredths, and the closure.
#[macro_export]
macro_rules! with_functions {
    ($macro:ident) => {
        $macro! {
            sqrt(1, 10000) = |x| x.sqrt();
            rsqrt(1, 10000) = |x| x.rsqrt();
            cbrt(-10000, 10000) = |x| x.cbrt();
            exp(-1000, 1000) = |x| x.exp();
            exp2(-1000, 1000) = |x| x.exp2();
            exp_m1(-300, 300) = |x| x.exp_m1();
            ln(1, 10000) = |x| x.ln();
            ln_1p(-90, 1000) = |x| x.ln_1p();
            log2(1, 10000) = |x| x.log2();
            log10(1, 10000) = |x| x.log10();
            sin(-1000, 1000) = |x| x.sin();
            cos(-1000, 1000) = |x| x.cos();
            sin_cos(-1000, 1000) = |x| { let (sin, cos) = x.sin_cos(); sin + cos };
            tan(-1000, 1000) = |x| x.tan();
            asin(-100, 100) = |x| x.asin();
            acos(-100, 100) = |x| x.acos();
            atan(-300, 300) = |x| x.atan();
            sinh(-300, 300) = |x| x.sinh();
            cosh(-300, 300) = |x| x.cosh();
            tanh(-300, 300) = |x| x.tanh();
            asinh(-1000, 1000) = |x| x.asinh();
            acosh(100, 1000) = |x| x.acosh();
            atanh(-99, 99) = |x| x.atanh();
            erf(-300, 300) = |x| x.erf();
            erfc(-300, 300) = |x| x.erfc();
            floor(-10000, 10000) = |x| x.floor();
            ceil(-10000, 10000) = |x| x.ceil();
            trunc(-10000, 10000) = |x| x.trunc();
            round(-10000, 10000) = |x| x.round();
            round_ties_even(-10000, 10000) = |x| x.round_ties_even();
            fract(-10000, 10000) = |x| x.fract();
            powi(-300, 300) = |x| x.powi(5);
            powf(1, 500) = |x, y| x.powf(y);
            log(200, 10000) = |x, y| x.log(y);
            atan2(-1000, 1000) = |x, y| x.atan2(y);
            hypot(-1000, 1000) = |x, y| x.hypot(y);
            mul_add(-1000, 1000) = |x, y| x.mul_add(y, x);
            fmod(100, 10000) = |x, y| x.fmod(y);
            rem_euclid(100, 10000) = |x, y| (T::ZERO - x).rem_euclid(y);
            div_euclid(100, 10000) = |x, y| (T::ZERO - x).div_euclid(y);
        }
    };
}

macro_rules! pipelines {
    ($($name:ident $ends:tt = |$x:ident $(, $y:ident)?| $value:expr;)*) => {
        $(pipelines!($name, $value, $x $(, $y)?);)*
    };
    ($name:ident, $value:expr, $x:ident) => {
        #[pipeline(T = [f32, f64])]
        pub fn $name<T: FloatMath>(first: Slice<T>, _second: Slice<T>, output: SliceMut<T>) -> impl Action {
            first.map(|$x| $value).write_to(output)
        }
    };
    ($name:ident, $value:expr, $x:ident, $y:ident) => {
        #[pipeline(T = [f32, f64])]
        pub fn $name<T: FloatMath>(first: Slice<T>, second: Slice<T>, output: SliceMut<T>) -> impl Action {
            first.zip(second).map(|($x, $y)| $value).write_to(output)
        }
    };
}

with_functions!(pipelines);

/// What results that may differ in their last bits are checked by.
#[pipeline(T = [f32, f64])]
pub fn magnitude<T: FloatMath + Into<f64>>(items: Slice<T>) -> impl Reduction<f64> {
    items.map(|item| item.into().abs()).sum()
}
