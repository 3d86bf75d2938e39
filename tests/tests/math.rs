//! The float functions, against correctly rounded ones, and a pipeline's `fused` and `approximate` options.
//!
//! With `--ignored --nocapture` on a GPU, this prints the bounds that `docs/floats.md` gives.

#[path = "../kernels/math.rs"]
mod kernels;

use std::f64::consts::{FRAC_PI_2, LN_2};

use devvec::kernel::{FloatMath, Random};
use devvec::prelude::*;
use devvec::{DeviceKind, Result};
use devvec_tests::*;
use kernels::Function::{self, *};
use rayon::prelude::*;

/// The most floats that a result may be from the correctly rounded one, for `f32` and `f64`, and that one for `f64`. The
/// bounds are those of CUDA's own functions, where it has them.
fn specification(function: Function) -> ([u64; 2], fn(f64, f64) -> f64) {
    match function {
        Sqrt => ([0, 0], |x, _| x.sqrt()),
        Floor => ([0, 0], |x, _| x.floor()),
        Ceil => ([0, 0], |x, _| x.ceil()),
        Trunc => ([0, 0], |x, _| x.trunc()),
        Round => ([0, 0], |x, _| x.round()),
        RoundTiesEven => ([0, 0], |x, _| x.round_ties_even()),
        Fract => ([0, 0], |x, _| x.fract()),
        Rsqrt => ([2, 1], |x, _| pxfm::f_rsqrt(x)),
        Cbrt => ([1, 1], |x, _| pxfm::f_cbrt(x)),
        Exp => ([2, 1], |x, _| pxfm::f_exp(x)),
        Exp2 => ([2, 1], |x, _| pxfm::f_exp2(x)),
        ExpM1 => ([1, 1], |x, _| pxfm::f_expm1(x)),
        Ln => ([1, 1], |x, _| pxfm::f_log(x)),
        Ln1p => ([1, 1], |x, _| pxfm::f_log1p(x)),
        Log2 => ([1, 1], |x, _| pxfm::f_log2(x)),
        Log10 => ([2, 1], |x, _| pxfm::f_log10(x)),
        Sin | SinOfBoth => ([2, 2], |x, _| pxfm::f_sin(x)),
        Cos | CosOfBoth => ([2, 2], |x, _| pxfm::f_cos(x)),
        Tan => ([4, 2], |x, _| pxfm::f_tan(x)),
        Asin => ([2, 2], |x, _| pxfm::f_asin(x)),
        Acos => ([2, 2], |x, _| pxfm::f_acos(x)),
        Atan => ([2, 2], |x, _| pxfm::f_atan(x)),
        Sinh => ([3, 2], |x, _| pxfm::f_sinh(x)),
        Cosh => ([2, 1], |x, _| pxfm::f_cosh(x)),
        Tanh => ([2, 1], |x, _| pxfm::f_tanh(x)),
        Asinh => ([3, 3], |x, _| pxfm::f_asinh(x)),
        Acosh => ([4, 3], |x, _| pxfm::f_acosh(x)),
        Atanh => ([3, 2], |x, _| pxfm::f_atanh(x)),
        Erf => ([2, 2], |x, _| pxfm::f_erf(x)),
        Erfc => ([4, 5], |x, _| pxfm::f_erfc(x)),
        Powf => ([4, 2], pxfm::f_pow),
        Atan2 => ([3, 2], pxfm::f_atan2),
        Hypot => ([3, 2], pxfm::f_hypot),
        // For `f64` the reference rounds three times too.
        Log => ([3, 4], |x, y| pxfm::f_log(x) / pxfm::f_log(y)),
        Fmod => ([0, 0], |x, y| x % y),
        RemEuclid => ([0, 0], f64::rem_euclid),
        DivEuclid => ([0, 0], f64::div_euclid),
        Divide => ([0, 0], |x, y| x / y),
    }
}

trait Float: FloatMath + Into<f64> {
    const IS_DOUBLE: bool = size_of::<Self>() == 8;
    /// The least subnormal number, the least normal one, and the greatest.
    const EXTREMES: [Self; 3];
    fn rounded(value: f64) -> Self;
    fn with_bits(bits: u64) -> Self;
    fn bits(self) -> u64;
    fn expected(function: Function, x: Self, y: Self) -> Self;
}

macro_rules! floats {
    ($($type:ident),*) => {$(
        impl Float for $type {
            const EXTREMES: [Self; 3] = [Self::from_bits(1), Self::MIN_POSITIVE, Self::MAX];

            fn rounded(value: f64) -> Self {
                value as Self
            }

            fn with_bits(bits: u64) -> Self {
                Self::from_bits(bits as _)
            }

            fn bits(self) -> u64 {
                self.to_bits() as _
            }

            fn expected(function: Function, x: Self, y: Self) -> Self {
                // `std` defines this one by a quotient that is rounded in its own type.
                if function == DivEuclid { x.div_euclid(y) } else { specification(function).1(x as _, y as _) as Self }
            }
        }
    )*};
}

floats!(f32, f64);

fn distance<T: Float>(actual: T, expected: T) -> u64 {
    kernels::distance(actual.into(), expected.into(), |x| T::rounded(x).bits())
}

/// Special values, and those where a result overflows, underflows or takes another path, with both signs.
fn edges<T: Float>() -> Vec<T> {
    let extremes = T::EXTREMES.map(Into::into);
    let limits = extremes.into_iter().flat_map(|x: f64| [x, x.ln(), x.ln() + LN_2, x.log2(), x.ln().abs().sqrt()]);
    // No `f64` is nearer to a multiple of pi/2 than the last of these.
    let others =
        [0.5, 1.0, 2.0, 2.5, 3.0, 65536.0, 2f64.powi(40), 1e22, FRAC_PI_2, 6381956970095103.0 * 2f64.powi(797)];
    let finite = limits.chain(others).map(|x| T::rounded(x.abs()).bits());
    let near = finite.flat_map(|bits| [bits - 1, bits, bits + 1].map(T::with_bits)).filter(|&x| x >= T::ZERO);
    Vec::from_iter(near.chain([T::rounded(f64::NAN)]).flat_map(|x| [x, T::rounded(-x.into())]))
}

fn signed_unit(bits: u64) -> f64 {
    (bits as i64 >> 10) as f64 / 2f64.powi(53)
}

/// Any bits, everyday sizes, numbers near 1, and numbers near a multiple of pi/2.
fn samples<T: Float>(seed: u64, len: usize) -> Vec<T> {
    random(seed, len, |bits| {
        let (unit, octave) = (signed_unit(bits), 2f64.powi((bits as i32 >> 3 & 127) * 13 / 32));
        let value = match bits % 8 {
            0 => {
                return Some(T::with_bits(bits.rotate_left(21)))
                    .filter(|x| x.partial_cmp(x).is_some())
                    .unwrap_or(T::ONE);
            }
            1 => unit * 1.1,
            2 => unit * 3.3,
            3 => unit * 33.3,
            4 => unit * 777.7,
            5 => unit * octave / 1e9,
            6 => 1.0 + unit / octave,
            _ => (unit * octave).round() * FRAC_PI_2,
        };
        T::rounded(value)
    })
}

fn operands<T: Float>(function: Function, len: usize) -> (Vec<T>, Vec<T>) {
    let (mut x, mut y, edges) = (samples::<T>(1, len), samples::<T>(2, len), edges::<T>());
    if function == Powf {
        // Half of the powers come anywhere in the type's range, where the logarithm's error counts most.
        let (range, shares) = (T::EXTREMES[2].into().ln() * 1.05, random(3, len / 2, signed_unit));
        for ((x, y), share) in x.iter_mut().zip(&mut y).zip(shares) {
            *x = T::rounded((*x).into().abs());
            *y = T::rounded(share * range / (*x).into().ln());
        }
    }
    let seconds = if function.precise(1.0).is_some() { &edges[..1] } else { &edges[..] };
    for &second in seconds {
        x.extend(&edges);
        y.resize(x.len(), second);
    }
    (x, y)
}

/// Checks every function, and gives the greatest distance that each had.
fn check_samples<T: Float>(len: usize) -> Result<Vec<u64>> {
    let check = |&function: &Function| {
        let (x, y) = operands::<T>(function, len);
        let actual = kernels::evaluate(function, &upload(&x), &upload(&y))?.to_vec()?;
        let expected = |at: usize| T::expected(function, x[at], y[at]);
        let (worst, at) =
            (0..x.len()).into_par_iter().map(|at| (distance(actual[at], expected(at)), at)).max().unwrap();
        let bound = specification(function).0[usize::from(T::IS_DOUBLE)];
        assert!(worst <= bound, "{function:?} of {:?} is {:?}, not {:?}", (x[at], y[at]), actual[at], expected(at));
        Ok(worst)
    };
    Function::ALL.iter().map(check).collect()
}

#[test]
fn single_functions_keep_their_bounds() -> Result<()> {
    check_samples::<f32>(longest() / 8).map(drop)
}

#[test]
fn double_functions_keep_their_bounds() -> Result<()> {
    check_samples::<f64>(longest() / 8).map(drop)
}

#[test]
#[ignore = "takes minutes without many cores"]
fn functions_keep_their_bounds_on_millions_of_samples() -> Result<()> {
    let (singles, doubles) = (check_samples::<f32>(4_000_000)?, check_samples::<f64>(4_000_000)?);
    for ((function, single), double) in Function::ALL.iter().zip(singles).zip(doubles) {
        println!(
            "{function:?} on samples: f32 is within {single} of the correctly rounded result, and f64 within {double}"
        );
    }
    Ok(())
}

fn check_singles(step: u32) -> Result<()> {
    let mut failures = Vec::new();
    for &function in Function::ALL.iter().filter(|function| function.precise(1.0).is_some()) {
        let ((distance, bits), error) = kernels::worst(device(), function, step)?;
        println!(
            "{function:?} of f32: within {distance} of the correctly rounded result, and {error:.2} ulp of the true one"
        );
        failures.extend((distance > specification(function).0[0]).then_some((
            function,
            f32::from_bits(bits),
            distance,
        )));
    }
    assert_eq!(failures, []);
    Ok(())
}

#[test]
fn singles_of_every_size_keep_their_bounds() -> Result<()> {
    check_singles((u32::MAX / (longest() as u32 / 8)) | 1)
}

#[test]
#[ignore = "takes hours without a GPU"]
fn every_single_keeps_its_bounds() -> Result<()> {
    check_singles(1)
}

/// The bounds alone would let these be an ulp off.
#[test]
fn results_that_are_floats_are_exact() {
    fn check<T: Float>() {
        let steps = || (0..10).map(f64::from);
        let mut cases = vec![(Exp, 0.0, 0.0, 1.0), (Cos, 0.0, 0.0, 1.0), (Cosh, 0.0, 0.0, 1.0), (Erfc, 0.0, 0.0, 1.0)];
        cases.extend([(Ln, 1.0, 0.0, 0.0), (Acos, 1.0, 0.0, 0.0), (Acosh, 1.0, 0.0, 0.0), (Hypot, 3.0, -4.0, 5.0)]);
        cases.extend([(Tanh, 30.0, 0.0, 1.0), (Erf, -7.0, 0.0, -1.0), (Erfc, -7.0, 0.0, 2.0), (Exp, -1e4, 0.0, 0.0)]);
        cases.extend([(Exp, 1e4, 0.0, f64::INFINITY), (Powf, 0.0, -1.0, f64::INFINITY), (Powf, f64::NAN, 0.0, 1.0)]);
        cases.extend(
            steps().flat_map(|n| [(Exp2, n, 0.0, n.exp2()), (Log2, n.exp2(), 0.0, n), (Cbrt, n * n * n, 0.0, n)]),
        );
        cases.extend(steps().flat_map(|n| [(Log10, 10f64.powf(n), 0.0, n), (Powf, 2.0, n, n.exp2())]));
        cases.extend(
            steps().flat_map(|n| [(Powf, n, 2.0, n * n), (Powf, -n, 3.0, -n * n * n), (Powf, 10.0, n, 10f64.powf(n))]),
        );
        for (function, x, y, expected) in cases {
            let actual = kernels::evaluate(function, &upload(&[T::rounded(x)]), &upload(&[T::rounded(y)])).unwrap();
            assert_eq!(actual.get(0).unwrap(), T::rounded(expected), "{function:?} of {x} and {y}");
        }
    }
    for_each_type!(check: f32, f64);
}

#[test]
fn whole_powers_and_plain_floats_work() -> Result<()> {
    let x = random(1, 1000, |bits| signed_unit(bits) * 3.0);
    for exponent in [-7, -1, 0, 1, 2, 13, i32::MIN] {
        for (x, power) in x.iter().zip(kernels::powers(&upload(&x), exponent)?.to_vec()?) {
            assert!(distance(power, x.powf(exponent.into())) <= 13, "{x}^{exponent} is not {power}");
        }
    }
    let gelu = kernels::gelu(&upload(&[0.0, 1.0, -1.0]))?.to_vec()?;
    assert!(gelu.iter().zip([0.0, 0.841_344_7, -0.158_655_25]).all(|(a, b)| (a - b).abs() < 3e-7), "{gelu:?}");
    Ok(())
}

#[test]
fn only_a_fused_pipeline_on_a_gpu_rounds_once() {
    fn check<T: Float>() {
        let operands = random(1, 5000, |bits| [0, 20, 40].map(|turn| T::rounded(signed_unit(bits.rotate_left(turn)))));
        let twice = Vec::from_iter(operands.iter().map(|&[a, b, c]| a * b + c));
        let once = Vec::from_iter(operands.iter().map(|&[a, b, c]| a.mul_add(b, c)));
        assert_ne!(once, twice);
        assert_same(&kernels::rounded_twice(&upload(&operands)).unwrap().to_vec().unwrap(), &twice);
        let fused = kernels::rounded_once(&upload(&operands)).unwrap().to_vec().unwrap();
        assert_same(&fused, if device().kind() == DeviceKind::Cuda { &once } else { &twice });
    }
    for_each_type!(check: f32, f64);
}

const ESTIMATED: [Function; 16] =
    [Sqrt, Rsqrt, Exp, Exp2, Ln, Log2, Log10, Log, Sin, Cos, SinOfBoth, CosOfBoth, Tan, Tanh, Powf, Divide];

#[test]
fn options_change_no_other_function() {
    fn check<T: Float>() {
        for &function in Function::ALL {
            let (x, y) = operands::<T>(function, longest() / 100);
            let (x, y) = (upload(&x), upload(&y));
            let bits = |results: Result<DeviceVec<T>>| {
                let results = results.unwrap().to_vec().unwrap().into_iter();
                Vec::from_iter(results.map(|x| (function, x.partial_cmp(&x).map(|_| x.bits()))))
            };
            let plain = bits(kernels::evaluate(function, &x, &y));
            assert_same(&bits(kernels::evaluate_fused(function, &x, &y)), &plain);
            if T::IS_DOUBLE || !(ESTIMATED.contains(&function) || function == DivEuclid) {
                assert_same(&bits(kernels::evaluate_approximately(function, &x, &y)), &plain);
            }
        }
    }
    for_each_type!(check: f32, f64);
}

#[test]
fn estimates_are_near_and_only_a_gpu_makes_them() -> Result<()> {
    let [x, y] = [1, 2].map(|seed| upload(&random(seed, 5000, |bits| (signed_unit(bits) * 0.7 + 0.75) as f32)));
    let y = kernels::evaluate(Exp2, &y, &y)?;
    let y = kernels::evaluate(Exp2, &y, &y)?;
    let mut changed = Vec::new();
    for function in ESTIMATED {
        let exact = kernels::evaluate(function, &x, &y)?.to_vec()?;
        let estimates = kernels::evaluate_approximately(function, &x, &y)?.to_vec()?;
        let tolerance = if function == Tanh { 5e-4 } else { 1e-5 };
        let is_near = |(a, b): (&f32, &f32)| (a - b).abs() <= tolerance * a.abs().max(1.0);
        assert!(exact.iter().zip(&estimates).all(is_near), "{function:?}");
        changed.extend((exact != estimates).then_some(function));
    }
    // The accurate forms of two of them are the estimates, but for subnormal numbers.
    let expected = ESTIMATED.into_iter().filter(|function| ![Rsqrt, Exp2].contains(function));
    assert_eq!(changed, Vec::from_iter(expected.filter(|_| device().kind() == DeviceKind::Cuda)));
    Ok(())
}

#[test]
fn options_change_neither_seeded_values_nor_remainders() -> Result<()> {
    let (random, x) = (Random::new(5), samples::<f32>(1, 5000));
    let x = Vec::from_iter(x.into_iter().filter(|x| x.is_finite()));
    let on_cpu = kernels::promised(random, &DeviceVec::from_slice(&Device::cpu(), &x)?)?.to_vec()?;
    assert_eq!((on_cpu[9].0, on_cpu[9].2), (random.normal_at(9), x[9] % 0.1));
    assert_same(&kernels::promised(random, &upload(&x))?.to_vec()?, &on_cpu);
    Ok(())
}
