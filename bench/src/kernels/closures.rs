//! Closures as users write them. `peer/closures.cu` has the same in CUDA C++.
#![allow(unstable_name_collisions)]

use core::f32::consts::FRAC_1_SQRT_2;

use devvec::kernel::*;

#[inline(always)]
fn prices(spot: f32, strike: f32, years: f32) -> (f32, f32) {
    let (rate, volatility) = (0.02, 0.3);
    let spread = volatility * years.sqrt();
    let d1 = ((spot / strike).ln() + (rate + 0.5 * volatility * volatility) * years) / spread;
    let (n1, n2) = (0.5 * (-d1 * FRAC_1_SQRT_2).erfc(), 0.5 * (-(d1 - spread) * FRAC_1_SQRT_2).erfc());
    let discounted = strike * (-rate * years).exp();
    (spot * n1 - discounted * n2, discounted * (1.0 - n2) - spot * (1.0 - n1))
}

#[pipeline]
pub fn black_scholes(
    spot: Slice<f32>,
    strike: Slice<f32>,
    years: Slice<f32>,
    call: SliceMut<f32>,
    put: SliceMut<f32>,
) -> impl Action {
    zip((spot, strike, years)).map(|(spot, strike, years)| prices(spot, strike, years)).write_to((call, put))
}

/// The distance of each place from one other, all in radians.
#[pipeline(T = [f32, f64])]
pub fn haversine<T: FloatMath + From<f32>>(
    latitude: Slice<T>,
    longitude: Slice<T>,
    output: SliceMut<T>,
) -> impl Action {
    let (half, home) = (T::from(0.5), (T::from(0.875), T::from(0.125)));
    let distance = move |(latitude, longitude): (T, T)| {
        let (north, east) = (((latitude - home.0) * half).sin(), ((longitude - home.1) * half).sin());
        T::from(12742.0) * (north * north + latitude.cos() * T::from(0.640625) * east * east).sqrt().asin()
    };
    latitude.zip(longitude).map(distance).write_to(output)
}

#[pipeline]
pub fn sigmoid(x: Slice<f32>, output: SliceMut<f32>) -> impl Action {
    x.map(|x| 1.0 / (1.0 + (-x).exp())).write_to(output)
}

#[pipeline(fused)]
pub fn polynomial(x: Slice<f32>, output: SliceMut<f32>) -> impl Action {
    x.map(|x| (1..200).fold(1.0, |sum, term| sum * x + 1.0 / term as f32)).write_to(output)
}

/// Each item takes so many functions that arithmetic sets the time, and not memory.
#[inline(always)]
fn waves(x: f32) -> f32 {
    (1..17).fold(0.0, |sum, term| sum + (x * term as f32).sin() * (-x * x / term as f32).exp())
}

#[pipeline]
pub fn exact_waves(x: Slice<f32>, output: SliceMut<f32>) -> impl Action {
    x.map(waves).write_to(output)
}

#[pipeline(fused, approximate)]
pub fn approximate_waves(x: Slice<f32>, output: SliceMut<f32>) -> impl Action {
    x.map(waves).write_to(output)
}

#[pipeline((T, N) = [(f32, 3), (f64, 3), (f32, 5), (f32, 8)])]
pub fn normalize<T: FloatMath, const N: usize>(vectors: Slice<[T; N]>, output: SliceMut<[T; N]>) -> impl Action {
    let unit = |vector: [T; N]| {
        let scale = T::ONE / vector[1..].iter().fold(vector[0] * vector[0], |sum, &x| sum + x * x).sqrt();
        vector.map(|x| x * scale)
    };
    vectors.map(unit).write_to(output)
}

#[pipeline]
pub fn swap_channels(pixels: Slice<[u8; 3]>, output: SliceMut<[u8; 3]>) -> impl Action {
    pixels.map(|[red, green, blue]| [blue, green, 255 - red]).write_to(output)
}

#[pipeline]
pub fn stencil(x: Slice<f32>, width: usize, output: SliceMut<f32>) -> impl Action {
    let blurred = move |at: usize| match at >= width && at + width < x.len() {
        true => 0.2 * (x[at - width] + x[at - 1] + x[at] + x[at + 1] + x[at + width]),
        false => x[at],
    };
    from_fn(x.len(), blurred).write_to(output)
}

#[pipeline]
pub fn nearest(points: Slice<[f32; 3]>, centres: Slice<[f32; 3]>, output: SliceMut<u32>) -> impl Action {
    let nearest = move |[x, y, z]: [f32; 3]| {
        let (mut least, mut best) = (f32::INFINITY, 0);
        for index in 0..centres.len() {
            let [dx, dy, dz] = [x - centres[index][0], y - centres[index][1], z - centres[index][2]];
            let distance = dx * dx + dy * dy + dz * dz;
            if distance < least {
                (least, best) = (distance, index as u32);
            }
        }
        best
    };
    points.map(nearest).write_to(output)
}

#[pipeline(T = [f32, f64])]
pub fn bulk_uniform<T: Uniform>(random: Random, output: SliceMut<T>) -> impl Action {
    random.bulk_uniform(output.len()).write_to(output)
}

#[pipeline(T = [f32, f64])]
pub fn bulk_normal<T: Normal>(random: Random, output: SliceMut<T>) -> impl Action {
    random.bulk_normal(output.len()).write_to(output)
}

#[pipeline]
pub fn bulk_integers(random: Random, end: u32, output: SliceMut<u32>) -> impl Action {
    random.bulk_integers(output.len(), 0..end).write_to(output)
}
