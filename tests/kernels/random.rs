//! The pipelines of `tests/random.rs`.

use devvec::kernel::*;

#[pipeline(T = [u8, i16, u32, u64, f32, f64])]
pub fn uniform<T: Uniform>(random: Random, len: usize, skip: usize) -> impl Collection<T> {
    random.bulk_uniform(len + skip).skip(skip).collect()
}

#[pipeline(T = [f32, f64])]
pub fn normal<T: Normal>(random: Random, len: usize, skip: usize) -> impl Collection<T> {
    random.bulk_normal(len + skip).skip(skip).collect()
}

#[pipeline(T = [u8, i32, u32, i64])]
pub fn integers<T: Integer>(random: Random, len: usize, start: T, end: T) -> impl Collection<T> {
    random.bulk_integers(len, start..end).collect()
}

#[pipeline]
pub fn dice(random: Random, len: usize, skip: usize) -> impl Collection<u8> {
    random.bulk_integers(len + skip, 1..7).skip(skip).collect()
}

/// Other kernels read a source in other shapes.
#[pipeline]
pub fn running_sums(random: Random, len: usize) -> impl Collection<u64> {
    random.bulk_uniform::<u8>(len).map(u64::from).inclusive_scan(op::Sum)
}

#[pipeline]
pub fn small_ones(random: Random, len: usize) -> impl Collection<u32> {
    random.bulk_uniform(len).filter(|&item| item < 1 << 30).collect()
}

/// The sums of the first four powers and of the products of neighbours, and how many items lie beyond 1 to 6 on each side.
#[pipeline(T = [f32, f64])]
pub fn summary<T: Normal + Into<f64>>(random: Random, len: usize) -> impl Reduction<([f64; 5], [u32; 12])> {
    let describe = |(x, next): (T, T)| {
        let (x, next): (f64, f64) = (x.into(), next.into());
        let is_beyond = |at: usize| if at < 6 { x } else { -x } > (at % 6 + 1) as f64;
        ([x, x * x, x * x * x, x * x * x * x, x * next], core::array::from_fn(|at| is_beyond(at).into()))
    };
    random.bulk_normal(len + 1).pairs().map(describe).reduce(([0.0; 5], [0; 12]), |a, b| {
        (core::array::from_fn(|at| a.0[at] + b.0[at]), core::array::from_fn(|at| a.1[at] + b.1[at]))
    })
}
