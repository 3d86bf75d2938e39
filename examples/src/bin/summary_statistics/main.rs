//! The count, extremes, mean and variance of some samples, in one pass.

mod kernels;

use devvec::kernel::Random;
use devvec::prelude::*;
use kernels::Summary;

fn main() -> devvec::Result<()> {
    let samples: Vec<f32> = (0..100_000).map(|index| 1000.0 + 3.0 * Random::new(1).normal_at::<f32>(index)).collect();

    let device = Device::auto()?;
    let summary = kernels::summarise(&DeviceVec::from_slice(&device, &samples)?)?;
    let Summary { count, min, max, mean, spread } = summary.expect("there are samples");
    let variance = spread / count as f64;
    println!("{count} samples from {min} to {max}, with mean {mean:.3} and variance {variance:.3}, on {device}");

    let average = |term: &dyn Fn(f64) -> f64| samples.iter().map(|&x| term(x.into())).sum::<f64>() / count as f64;
    assert_eq!(count, samples.len() as u64);
    assert_eq!(Some(min), samples.iter().copied().reduce(f32::min));
    assert_eq!(Some(max), samples.iter().copied().reduce(f32::max));
    assert!((mean - average(&|x| x)).abs() < 1e-8);
    assert!((variance - average(&|x| (x - mean).powi(2))).abs() < 1e-8);
    Ok(())
}
