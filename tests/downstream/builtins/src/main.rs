use devvec::prelude::*;

fn main() -> devvec::Result<()> {
    let mut x = DeviceVec::filled(&Device::auto()?, 1000, 3u32)?;
    x.slice_mut(10..20)?.fill(1)?;
    println!("{} {:?}", x.sum()?, x.argmin()?);
    Ok(())
}
