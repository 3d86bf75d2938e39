//! A summed-area table: each entry is the sum of the pixels above it and to its left, itself included.

mod kernels;

use devvec::kernel::Random;
use devvec::prelude::*;

fn main() -> devvec::Result<()> {
    let (width, height) = (320, 200);
    let image: Vec<u32> = (0..width * height).map(|index| Random::new(1).uniform_at::<u8>(index).into()).collect();

    let device = Device::auto()?;
    let pixels = DeviceVec::from_slice(&device, &image)?;
    // The second pass sums along what were the rows, and turns the table back.
    let transposed = kernels::sum_columns(&pixels, width, height)?;
    let table = kernels::sum_columns(&transposed, height, width)?.to_vec()?;
    println!("{width} x {height} pixels sum to {} on {device}", table[table.len() - 1]);

    let mut above = vec![0; width];
    for (pixels, sums) in image.chunks(width).zip(table.chunks(width)) {
        let mut left = 0;
        for (pixel, sum) in pixels.iter().zip(&mut above) {
            left += pixel;
            *sum += left;
        }
        assert_eq!(sums, above);
    }
    Ok(())
}
