use devvec::prelude::*;

fn main() -> devvec::Result<()> {
    let device = Device::auto()?;
    let path = DeviceVec::from_slice(&device, &[[0.0, 0.0], [3.0, 4.0], [3.0, 6.0]])?;
    let mut steps = DeviceVec::from_slice(&device, &[1u32, 2])?;
    shapes::scale(&mut steps, 3)?;
    println!("{} {:?}", shapes::length(&path)?, steps.to_vec()?);
    Ok(())
}
