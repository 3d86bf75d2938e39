//! Closures that do arithmetic, against the same lambdas under `cub::DeviceTransform`, and random numbers against cuRAND.

use devvec::kernel::{FloatMath, Random};
use devvec::prelude::*;

use crate::bench::{Bench, approximate, checksummed, verified};
use crate::data::Item;
use crate::kernels::{closures, functions};
use crate::row::{Measurement, Row};
use crate::timing::Clock;
use crate::{Result, kernels, with_functions};

/// Starts the name of each row that times one float function.
pub const FUNCTION_PREFIX: &str = "function/";

const ITEMS: usize = 100_000_000;

trait Float: FloatMath + Item + From<f32> + Into<f64> {}

impl<T: FloatMath + Item + From<f32> + Into<f64>> Float for T {}

/// The ends of an interval, in hundredths.
type Ends = (i16, i16);

/// A pipeline of two inputs and an output.
type Binary<T> = fn(&DeviceSlice<T>, &DeviceSlice<T>, &mut DeviceSlice<T>) -> devvec::Result<()>;

fn spread<T: Float>(bench: &Bench, stream: u64, n: usize, (low, high): Ends) -> Result<DeviceVec<T>> {
    let [low, high] = [low, high].map(|end| T::from(f32::from(end) / 100.0));
    Ok(functions::spread(&bench.device, stream, n, low, high)?)
}

fn transform<T: Float>(bench: &Bench, n: usize, ends: Ends, clock: Clock, work: Binary<T>) -> Result<Measurement> {
    let (x, y, mut output) = (spread(bench, 0, n, ends)?, spread(bench, 1, n, ends)?, bench.filled(n, T::ZERO)?);
    approximate(bench.time(clock, || work(&x, &y, &mut output))?.0, functions::magnitude(&output)?)
}

/// A row whose case in the peer has its name.
fn row<'a>(name: &str, target: f64, shape: &str, ours: impl Fn(usize) -> Result<Measurement> + 'a) -> Row<'a> {
    Row::new(name, &[ITEMS], ours).target(target).against_shaped("cuda-c++", name, shape)
}

fn transform_row<'a, T: Float>(bench: &'a Bench, name: &str, target: f64, ends: Ends, work: Binary<T>) -> Row<'a> {
    let (name, shape) = (format!("{name}/{}", std::any::type_name::<T>()), format!("low={} high={}", ends.0, ends.1));
    row(&name, target, &shape, move |n| transform(bench, n, ends, Clock::Device, work))
}

fn black_scholes(bench: &Bench, n: usize) -> Result<Measurement> {
    let (spot, strike) = (spread(bench, 0, n, (500, 3000))?, spread(bench, 1, n, (100, 10000))?);
    let (years, mut call, mut put) = (spread(bench, 2, n, (25, 1000))?, bench.filled(n, 0.0)?, bench.filled(n, 0.0)?);
    let (time, ()) =
        bench.time(Clock::Device, || closures::black_scholes(&spot, &strike, &years, &mut call, &mut put))?;
    approximate(time, functions::magnitude(&call)? * functions::magnitude(&put)?)
}

fn normalize<T: Float, const N: usize>(bench: &Bench, n: usize) -> Result<Measurement> {
    let (vectors, mut output) = (spread::<T>(bench, 0, n * N, (-100, 200))?, bench.filled(n, [T::ZERO; N])?);
    let vectors = vectors.as_arrays::<N>()?;
    let (time, ()) = bench.time(Clock::Device, || closures::normalize(&vectors, &mut output))?;
    approximate(time, functions::magnitude(&output.as_flattened())?)
}

fn swap_channels(bench: &Bench, n: usize) -> Result<Measurement> {
    let (bytes, mut output) = (bench.uniform::<u8>(0, 3 * n)?, bench.filled(n, [0; 3])?);
    let pixels = bytes.as_arrays()?;
    checksummed(bench.time(Clock::Device, || closures::swap_channels(&pixels, &mut output))?.0, &output.as_flattened())
}

/// The coordinates are whole numbers, so that the distances are the same whether or not they are fused.
fn nearest(bench: &Bench, n: usize) -> Result<Measurement> {
    let whole = |stream, n| -> Result<_> {
        let (x, mut whole) = (spread::<f32>(bench, stream, 3 * n, (0, 30000))?, bench.filled(3 * n, 0.0)?);
        functions::floor(&x, &x, &mut whole)?;
        Ok(whole)
    };
    let (points, centres, mut output) = (whole(0, n)?, whole(1, 64)?, bench.filled(n, 0)?);
    let (points, centres) = (points.as_arrays()?, centres.as_arrays()?);
    checksummed(bench.time(Clock::Device, || closures::nearest(&points, &centres, &mut output))?.0, &output)
}

type Draw<T> = fn(Random, &mut DeviceSlice<T>) -> devvec::Result<()>;

/// The two libraries order their numbers differently, so each checks its own against the expected magnitude.
fn random<T: Float>(bench: &Bench, n: usize, mean: f64, draw: Draw<T>) -> Result<Measurement> {
    let mut output = bench.filled(n, T::ZERO)?;
    let (time, ()) = bench.time(Clock::Device, || draw(Random::new(1), &mut output))?;
    verified(time, (functions::magnitude(&output)? / n as f64 / mean - 1.0).abs() < 1e-3)
}

fn integers(bench: &Bench, n: usize) -> Result<Measurement> {
    let mut output = bench.filled(n, 0)?;
    let (time, ()) = bench.time(Clock::Device, || closures::bulk_integers(Random::new(1), 1001, &mut output))?;
    verified(time, (output.sum_as::<u64>()? as f64 / n as f64 - 500.0).abs() < 0.5)
}

pub fn rows(bench: &Bench) -> Vec<Row<'_>> {
    macro_rules! function_rows {
        ($($name:ident $ends:tt = $closure:expr;)*) => {
            vec![$(
                transform_row::<f32>(bench, &format!("{FUNCTION_PREFIX}{}", stringify!($name)), 0.9, $ends, functions::$name),
                transform_row::<f64>(bench, &format!("{FUNCTION_PREFIX}{}", stringify!($name)), 0.9, $ends, functions::$name),
            )*]
        };
    }
    let mut rows = with_functions!(function_rows);
    let closure = |name: &str, ours: fn(&Bench, usize) -> Result<Measurement>| {
        row(&format!("closure/{name}"), 0.97, "", move |n| ours(bench, n))
    };
    let single = |name: &str, ends, work| transform_row::<f32>(bench, &format!("closure/{name}"), 0.97, ends, work);
    let drawn = |name: &str, ours: fn(&Bench, usize) -> Result<Measurement>| {
        let name = format!("random/{name}");
        Row::new(&name, &[ITEMS], move |n| ours(bench, n)).target(0.95).against_shaped("curand", &name, "")
    };
    // The mean magnitude of a normal value.
    const FOLDED: f64 = 0.7978845608;
    rows.extend([
        closure("black-scholes", black_scholes),
        single("haversine", (-150, 150), closures::haversine),
        transform_row::<f64>(bench, "closure/haversine", 0.97, (-150, 150), closures::haversine),
        single("sigmoid", (-1000, 1000), |x, _, output| closures::sigmoid(x, output)),
        single("fused-polynomial", (-90, 90), |x, _, output| closures::polynomial(x, output)),
        single("waves", (-300, 300), |x, _, output| closures::exact_waves(x, output)),
        single("approximate-waves", (-300, 300), |x, _, output| closures::approximate_waves(x, output)),
        single("saxpy", (0, 100), |x, y, output| kernels::pipeline::saxpy(2.0, x, y, output)),
        closure("normalize-12", normalize::<f32, 3>),
        closure("normalize-20", normalize::<f32, 5>),
        closure("normalize-24", normalize::<f64, 3>),
        closure("normalize-32", normalize::<f32, 8>),
        closure("swap-channels-3", swap_channels),
        // Its indices are checked, so the call waits.
        closure("stencil", |bench, n| {
            transform(bench, n, (0, 100), Clock::Wall, |x, _, output| closures::stencil(x, 10_000, output))
        }),
        closure("nearest-of-64", nearest),
        drawn("uniform/f32", |bench, n| random::<f32>(bench, n, 0.5, closures::bulk_uniform)),
        drawn("uniform/f64", |bench, n| random::<f64>(bench, n, 0.5, closures::bulk_uniform)),
        drawn("normal/f32", |bench, n| random::<f32>(bench, n, FOLDED, closures::bulk_normal)),
        drawn("normal/f64", |bench, n| random::<f64>(bench, n, FOLDED, closures::bulk_normal)),
        drawn("integers/u32", integers),
    ]);
    rows
}
