mod kernels;

use devvec::prelude::*;
use kernels::Point;

fn main() -> devvec::Result<()> {
    let device = Device::auto()?;
    let points: Vec<Point> = (0..100).map(|i| Point { x: i as f32 / 100.0, y: 0.0 }).collect();
    let points = DeviceVec::from_slice(&device, &points)?;
    let inside: usize = kernels::count_inside(&points, 0.5)?;

    let x = DeviceVec::from_slice(&device, &[1i64, 2, 3])?;
    println!("{inside} inside, x.x = {}, sum = {}", kernels::dot(&x, &x)?, x.sum()?);
    Ok(())
}
