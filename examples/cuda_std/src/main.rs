//! Kernels that were written for Rust-CUDA, on devvec's vectors: a fill, a vector sum and a matrix product. They need a GPU.

mod kernels {
    devvec::include_cuda_std!("src/cuda_kernels.rs");
}

use devvec::Grid;
use devvec::prelude::*;

const LEN: usize = 1_000_003;
const ROWS: usize = 70;
const INNER: usize = 45;
const COLUMNS: usize = 33;

fn main() -> devvec::Result<()> {
    let device = Device::cuda(0)?;

    let mut words = DeviceVec::zeros(&device, LEN)?;
    // SAFETY: there are so many words.
    unsafe { kernels::fill(Grid::covering(LEN, 256), &mut words, LEN, 0xdead_beef) }?;
    assert_eq!(words.to_vec()?, DeviceVec::filled(&device, LEN, 0xdead_beef_u32)?.to_vec()?);

    let (a, b) = (DeviceVec::sequence(&device, LEN, 0.0, 1.0)?, DeviceVec::sequence(&device, LEN, 7.0, 2.0)?);
    let mut sum = DeviceVec::zeros(&device, LEN)?;
    // SAFETY: `sum` is as long as `a`.
    unsafe { kernels::vector_sum(Grid::covering(LEN, 256), &a, &b, &mut sum) }?;
    assert_eq!(sum.to_vec()?, DeviceVec::sequence(&device, LEN, 7f32, 3.0)?.to_vec()?);

    // These small whole numbers sum exactly.
    let numbers = |len: usize, step: usize| Vec::from_iter((0..len).map(|index| (index * step % 11) as f32));
    let (a, b) = (numbers(ROWS * INNER, 3), numbers(INNER * COLUMNS, 5));
    let on_device = (DeviceVec::from_slice(&device, &a)?, DeviceVec::from_slice(&device, &b)?);
    let (mut c, grid) = (DeviceVec::zeros(&device, ROWS * COLUMNS)?, Grid::covering((COLUMNS, ROWS), (16, 16)));
    // SAFETY: `c` has so many rows and columns, and the blocks are the kernel's.
    unsafe { kernels::matrix_product(grid, &on_device.0, &on_device.1, &mut c, ROWS, INNER, COLUMNS) }?;
    let item = |at: usize| (0..INNER).map(|k| a[at / COLUMNS * INNER + k] * b[k * COLUMNS + at % COLUMNS]).sum::<f32>();
    assert_eq!(c.to_vec()?, Vec::from_iter((0..ROWS * COLUMNS).map(item)));

    println!("Three kernels for Rust-CUDA gave the right results on {device}");
    Ok(())
}
