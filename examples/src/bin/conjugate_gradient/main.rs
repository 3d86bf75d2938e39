//! Solves Poisson's equation on a grid by conjugate gradients, in a loop that the device itself stops.

mod kernels;
mod solver;

use devvec::prelude::*;
use solver::{Laplacian, Solver};

const ROWS: u32 = 25;
const WIDTH: u32 = 40;
const MOST_ITERATIONS: usize = 1000;
const TOLERANCE: f64 = 1e-6;

fn main() -> devvec::Result<()> {
    let device = Device::auto()?;
    let a = Laplacian::new(&device, ROWS, WIDTH)?;
    let b = Vec::from_iter((0..ROWS * WIDTH).map(|cell| f64::from(cell % 7) - 2.0));
    let (mut solver, mut done) =
        (Solver::new(&DeviceVec::from_slice(&device, &b)?)?, DeviceVec::filled(&device, 1, false)?);

    let before = device.counters().waits;
    let iterations = device.repeat_until(MOST_ITERATIONS, &mut done, |done| {
        solver.step(&a)?;
        kernels::is_below(&solver.rr, TOLERANCE * TOLERANCE, done)
    })?;
    println!("{iterations} iterations on {device}, with {} waits", device.counters().waits - before);

    let (offsets, columns, values, x) =
        (a.offsets.to_vec()?, a.columns.to_vec()?, a.values.to_vec()?, solver.x.to_vec()?);
    let product =
        |row: &[u32]| (row[0] as usize..row[1] as usize).map(|entry| values[entry] * x[columns[entry] as usize]).sum();
    let residual =
        offsets.windows(2).map(product).zip(&b).map(|(ax, b): (f64, _)| (b - ax).powi(2)).sum::<f64>().sqrt();
    assert!(done.get(0)? && residual < 2.0 * TOLERANCE, "the residual is {residual}");
    Ok(())
}
