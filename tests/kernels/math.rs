//! The pipelines of `tests/math.rs`. They call the functions through the trait, so that the emulator runs the GPU's code.

use devvec::kernel::*;

macro_rules! functions {
    ($($name:ident = |$x:ident, $y:pat_param| $value:expr $(=> $precise:expr)?;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Element)]
        pub enum Function {
            $($name),*
        }

        impl Function {
            #[cfg(not(target_arch = "nvptx64"))]
            pub const ALL: &[Self] = &[$(Self::$name),*];

            #[inline(never)]
            pub fn apply<T: FloatMath>(self, x: T, y: T) -> T {
                match (self, x, y) {
                    $((Self::$name, $x, $y) => $value,)*
                }
            }

            /// For a function of one argument, other code in a wider type.
            #[inline(never)]
            pub fn precise(self, x: f32) -> Option<f64> {
                match self {
                    $($(Self::$name => Some($precise(f64::from(x))),)?)*
                    _ => None,
                }
            }
        }
    };
}

functions! {
    Sqrt = |x, _| x.sqrt() => libm::sqrt;
    Floor = |x, _| x.floor() => libm::floor;
    Ceil = |x, _| x.ceil() => libm::ceil;
    Trunc = |x, _| x.trunc() => libm::trunc;
    Round = |x, _| x.round() => libm::round;
    RoundTiesEven = |x, _| x.round_ties_even() => libm::roundeven;
    Fract = |x, _| x.fract() => |x| x - libm::trunc(x);
    Rsqrt = |x, _| x.rsqrt() => |x| 1.0 / libm::sqrt(x);
    Cbrt = |x, _| x.cbrt() => libm::cbrt;
    Exp = |x, _| x.exp() => libm::exp;
    Exp2 = |x, _| x.exp2() => libm::exp2;
    ExpM1 = |x, _| x.exp_m1() => libm::expm1;
    Ln = |x, _| x.ln() => libm::log;
    Ln1p = |x, _| x.ln_1p() => libm::log1p;
    Log2 = |x, _| x.log2() => libm::log2;
    Log10 = |x, _| x.log10() => libm::log10;
    Sin = |x, _| x.sin() => libm::sin;
    Cos = |x, _| x.cos() => libm::cos;
    SinOfBoth = |x, _| x.sin_cos().0 => libm::sin;
    CosOfBoth = |x, _| x.sin_cos().1 => libm::cos;
    Tan = |x, _| x.tan() => libm::tan;
    Asin = |x, _| x.asin() => libm::asin;
    Acos = |x, _| x.acos() => libm::acos;
    Atan = |x, _| x.atan() => libm::atan;
    Sinh = |x, _| x.sinh() => libm::sinh;
    Cosh = |x, _| x.cosh() => libm::cosh;
    Tanh = |x, _| x.tanh() => libm::tanh;
    Asinh = |x, _| x.asinh() => libm::asinh;
    Acosh = |x, _| x.acosh() => |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) };
    Atanh = |x, _| x.atanh() => libm::atanh;
    Erf = |x, _| x.erf() => libm::erf;
    Erfc = |x, _| x.erfc() => libm::erfc;
    Powf = |x, y| x.powf(y);
    Atan2 = |x, y| x.atan2(y);
    Hypot = |x, y| x.hypot(y);
    Log = |x, y| x.log(y);
    Fmod = |x, y| x.fmod(y);
    RemEuclid = |x, y| x.rem_euclid(y);
    DivEuclid = |x, y| x.div_euclid(y);
    Divide = |x, y| x / y;
}

#[pipeline(T = [f32, f64])]
pub fn evaluate<T: FloatMath>(function: Function, x: Slice<T>, y: Slice<T>) -> impl Collection<T> {
    x.zip(y).map(move |(x, y)| function.apply(x, y)).collect()
}

#[pipeline(fused, T = [f32, f64])]
pub fn evaluate_fused<T: FloatMath>(function: Function, x: Slice<T>, y: Slice<T>) -> impl Collection<T> {
    x.zip(y).map(move |(x, y)| function.apply(x, y)).collect()
}

#[pipeline(T = [f32, f64], approximate)]
pub fn evaluate_approximately<T: FloatMath>(function: Function, x: Slice<T>, y: Slice<T>) -> impl Collection<T> {
    x.zip(y).map(move |(x, y)| function.apply(x, y)).collect()
}

/// How many floats apart two results are. A NaN, an infinity or a zero of the wrong sign is very far off, except that the
/// greatest finite float and infinity are neighbours.
pub fn distance(actual: f64, expected: f64, bits: impl Fn(f64) -> u64) -> u64 {
    match (actual.is_nan(), expected.is_nan()) {
        (true, true) => 0,
        (false, false) => bits(actual).abs_diff(bits(expected)),
        _ => u64::MAX,
    }
}

/// Over every `step`th `f32`: the greatest distance from the correctly rounded result with the bits of its input, and the
/// greatest error in ulp.
#[pipeline]
pub fn worst(function: Function, step: u32) -> impl Reduction<((u64, u32), f64)> {
    let measure = move |index: usize| {
        let x = f32::from_bits(index as u32 * step);
        let (actual, precise) = (f64::from(function.apply(x, x)), function.precise(x).unwrap_or(0.0));
        let ulp = f64::from_bits(((precise.to_bits() >> 52 & 0x7ff).max(1023 - 126) - 23) << 52);
        let error =
            if (precise as f32).is_finite() && actual.is_finite() { (actual - precise).abs() / ulp } else { 0.0 };
        ((distance(actual, precise, |x| (x as f32).to_bits().into()), x.to_bits()), error)
    };
    from_fn((u32::MAX / step) as usize + 1, measure).reduce(((0, 0), 0.0), |a, b| (a.0.max(b.0), a.1.max(b.1)))
}

#[inline(never)]
fn multiply_add<T: Number>([a, b, c]: [T; 3]) -> T {
    a * b + c
}

/// One helper serves both pipelines, and only one of them may fuse it.
#[pipeline(T = [f32, f64])]
pub fn rounded_twice<T: Number>(operands: Slice<[T; 3]>) -> impl Collection<T> {
    operands.map(multiply_add).collect()
}

#[pipeline(fused, T = [f32, f64])]
pub fn rounded_once<T: Number>(operands: Slice<[T; 3]>) -> impl Collection<T> {
    operands.map(multiply_add).collect()
}

/// What no option may change.
#[pipeline(fused, approximate)]
pub fn promised(random: Random, x: Slice<f32>) -> impl Collection<(f64, f32, f32)> {
    zip((random.normal(x.len()), random.bulk_normal(x.len()), x)).map(|(a, b, x)| (a, b, x % 0.1)).collect()
}

#[pipeline(T = [f32, f64])]
pub fn powers<T: FloatMath>(x: Slice<T>, exponent: i32) -> impl Collection<T> {
    x.map(move |x| x.powi(exponent)).collect()
}

/// The new methods resolve on plain floats on both targets, without a warning.
#[pipeline]
pub fn gelu(x: Slice<f32>) -> impl Collection<f32> {
    x.map(|x| 0.5 * x * (1.0 + (x * 2f32.rsqrt()).erf())).collect()
}
