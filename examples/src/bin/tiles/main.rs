//! Three classic CUDA kernels that work through tiles of shared memory, with no `unsafe`: a transposition, a matrix product and an
//! n-body step.

mod kernels;

use devvec::Grid;
use devvec::prelude::*;
use kernels::{BODIES_AT_ONCE, Body, DEPTH, ROWS_AT_ONCE, SIDE};

const ROWS: usize = 70;
const INNER: usize = 37;
const BODIES: usize = 300;
const TIME: f32 = 0.01;

/// Multiplies a matrix by its own transpose. Its items are small whole numbers, which sum exactly.
fn gram_matrix(device: &Device) -> devvec::Result<()> {
    let items = Vec::from_iter((0..ROWS * INNER).map(|index| (index * 7 % 11) as f32));
    let (a, mut b) = (DeviceVec::from_slice(device, &items)?, DeviceVec::zeros(device, ROWS * INNER)?);
    let a = a.as_matrix(ROWS, INNER)?;
    let grid = Grid::new((INNER.div_ceil(SIDE), ROWS.div_ceil(SIDE)), (SIDE, ROWS_AT_ONCE));
    kernels::transpose(grid, a, b.as_matrix_mut(INNER, ROWS)?)?;
    assert_eq!(b.to_vec()?, a.transpose()?.to_vec()?);

    let mut c = DeviceVec::zeros(device, ROWS * ROWS)?;
    let grid = Grid::new((ROWS.div_ceil(64), ROWS.div_ceil(64)), (DEPTH, DEPTH));
    kernels::product::<4, 64>(grid, a, b.as_matrix(INNER, ROWS)?, c.as_matrix_mut(ROWS, ROWS)?)?;
    let dot = |at: usize| (0..INNER).map(|k| items[at / ROWS * INNER + k] * items[at % ROWS * INNER + k]).sum::<f32>();
    assert_eq!(c.to_vec()?, Vec::from_iter((0..ROWS * ROWS).map(dot)));
    println!("On {device}, the Gram matrix sums to {}", c.sum()?);
    Ok(())
}

fn n_bodies(device: &Device) -> devvec::Result<()> {
    let bodies: Vec<Body> =
        (0..BODIES).map(|index| [index % 7, index / 7 % 7, index / 49, 1].map(|n| n as f32)).collect();
    let (mut next, mut velocities) =
        (DeviceVec::filled(device, BODIES, [0.0; 4])?, DeviceVec::filled(device, BODIES, [0.0; 3])?);
    let grid = Grid::covering(BODIES, BODIES_AT_ONCE);
    kernels::n_body_step(grid, &DeviceVec::from_slice(device, &bodies)?, &mut next, &mut velocities, TIME)?;
    for (&own, velocity) in bodies.iter().zip(velocities.to_vec()?) {
        let pull = bodies.iter().fold([0.0; 3], |pull, &other| kernels::pulled(pull, own, other));
        assert!((0..3).all(|axis| (velocity[axis] - pull[axis] * TIME).abs() < 1e-5));
    }
    println!("The first of {BODIES} bodies has moved to {:?}", &next.get(0)?[..3]);
    Ok(())
}

fn main() -> devvec::Result<()> {
    let device = Device::auto()?;
    gram_matrix(&device)?;
    n_bodies(&device)
}
