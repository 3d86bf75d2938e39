//! A sparse matrix in compressed rows (CSR) times a vector. Some rows are empty, and a few are long.

mod kernels;

use devvec::kernel::Random;
use devvec::prelude::*;

const SIZE: usize = 5000;

fn main() -> devvec::Result<()> {
    let (mut row_offsets, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in 0..SIZE {
        for entry in 0..if row % 1000 == 1 { SIZE / 2 } else { row % 8 } {
            columns.push(Random::new(row as u64).permuted(entry, SIZE) as u32);
            values.push((entry % 5) as f32 - 1.5);
        }
        row_offsets.push(columns.len() as u32);
    }
    let x: Vec<f32> = (0..SIZE).map(|index| (index % 10) as f32).collect();

    let device = Device::auto()?;
    let y = kernels::multiply(
        &DeviceVec::from_slice(&device, &row_offsets)?,
        &DeviceVec::from_slice(&device, &columns)?,
        &DeviceVec::from_slice(&device, &values)?,
        &DeviceVec::from_slice(&device, &x)?,
    )?;
    println!("{} entries in {SIZE} rows give a y of length {} on {device}", values.len(), y.dot(&y)?.sqrt());

    // The terms are small multiples of a half, so their sums are exact in any order.
    let term = |entry: u32| values[entry as usize] * x[columns[entry as usize] as usize];
    let expected: Vec<f32> = row_offsets.windows(2).map(|row| (row[0]..row[1]).map(term).sum()).collect();
    assert_eq!(y.to_vec()?, expected);
    Ok(())
}
