//! The bounding box of a cloud of points.

mod kernels;

use devvec::kernel::Random;
use devvec::prelude::*;
use kernels::Point;

fn main() -> devvec::Result<()> {
    let (xs, ys) = (Random::new(1), Random::new(2));
    let points: Vec<_> = (0..100_000).map(|index| Point { x: xs.normal_at(index), y: ys.normal_at(index) }).collect();

    let device = Device::auto()?;
    let bounds = kernels::bounds(&DeviceVec::from_slice(&device, &points)?)?.expect("there are points");
    println!("{bounds:?} on {device}");

    let corner = |pick: fn(f32, f32) -> f32| {
        points.iter().copied().reduce(|a, b| Point { x: pick(a.x, b.x), y: pick(a.y, b.y) })
    };
    assert_eq!((Some(bounds.low), Some(bounds.high)), (corner(f32::min), corner(f32::max)));
    Ok(())
}
