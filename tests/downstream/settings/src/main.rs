mod kernels;

use devvec::prelude::*;

fn main() -> devvec::Result<()> {
    let device = Device::cpu();
    println!("{}", env!("DEVVEC_KERNELS"));
    kernels::numbers(&device)?.get(0)?.iter().for_each(|number| println!("{number}"));
    println!("{}", kernels::generated(&device)?);
    Ok(())
}
