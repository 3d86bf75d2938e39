//! The program of `thrust.cu`.

mod kernels;

use devvec::prelude::*;
use kernels::*;

fn main() -> devvec::Result<()> {
    let device = Device::auto()?;
    let (x, mut y) = (DeviceVec::filled(&device, 1000, 1.0)?, DeviceVec::filled(&device, 1000, 2.0)?);
    let points = DeviceVec::filled(&device, 1000, Point { x: 3.0, y: 4.0 })?;
    saxpy(2.0, &x, &mut y)?;
    let (top, mean) = (bounding_box(&points)?.unwrap().1.y, moments(&y)?.unwrap().mean);
    println!("{} {} {top} {mean}", dot(&x, &y)?, count_below(&x, 2.0)?);
    Ok(())
}
