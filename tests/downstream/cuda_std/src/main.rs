use devvec::Grid;
use devvec::prelude::*;

mod kernels {
    devvec::include_cuda_std!("src/cuda_kernels.rs");
}

fn main() -> devvec::Result<()> {
    let device = Device::auto()?;
    let (a, mut sum) = (DeviceVec::filled(&device, 1000, 1.5)?, DeviceVec::zeros(&device, 1000)?);
    // SAFETY: `sum` is as long as `a`.
    unsafe { kernels::add(Grid::covering(a.len(), 256), &a, &a, &mut sum) }?;
    println!("{}", sum.sum()?);
    Ok(())
}
