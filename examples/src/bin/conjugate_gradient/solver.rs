use devvec::Result;
use devvec::prelude::*;

use super::kernels::{self, HostSparse};

/// The 5-point Laplacian of a grid, in compressed rows.
pub struct Laplacian {
    pub offsets: DeviceVec<u32>,
    pub columns: DeviceVec<u32>,
    pub values: DeviceVec<f64>,
}

impl Laplacian {
    pub fn new(device: &Device, rows: u32, width: u32) -> Result<Self> {
        let (mut offsets, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
        for cell in 0..rows * width {
            let (west, east) = (cell % width > 0, cell % width + 1 < width);
            let around = [
                cell.checked_sub(width),
                west.then(|| cell - 1),
                Some(cell),
                east.then(|| cell + 1),
                Some(cell + width),
            ];
            for column in around.into_iter().flatten().filter(|&column| column < rows * width) {
                columns.push(column);
                values.push(if column == cell { 4.0 } else { -1.0 });
            }
            offsets.push(columns.len() as u32);
        }
        let (offsets, columns) = (DeviceVec::from_slice(device, &offsets)?, DeviceVec::from_slice(device, &columns)?);
        Ok(Self { offsets, columns, values: DeviceVec::from_slice(device, &values)? })
    }
}

/// The state of the method for `A x = b`, in its textbook names. The products are vectors of one item, which stay on the device.
pub struct Solver {
    pub x: DeviceVec<f64>,
    /// The squared norm of the residual.
    pub rr: DeviceVec<f64>,
    r: DeviceVec<f64>,
    p: DeviceVec<f64>,
    q: DeviceVec<f64>,
    pq: DeviceVec<f64>,
    next_r: DeviceVec<f64>,
    next_rr: DeviceVec<f64>,
}

impl Solver {
    pub fn new(b: &DeviceSlice<f64>) -> Result<Self> {
        let zeros = |len| DeviceVec::zeros(b.device(), len);
        let (x, q, next_r) = (zeros(b.len())?, zeros(b.len())?, zeros(b.len())?);
        let (r, p, rr) = (b.try_clone()?, b.try_clone()?, b.on_device().dot(b)?);
        Ok(Self { x, rr, r, p, q, pq: zeros(1)?, next_r, next_rr: zeros(1)? })
    }

    /// One iteration, of three launches.
    pub fn step(&mut self, Laplacian { offsets, columns, values }: &Laplacian) -> Result<()> {
        let Self { x, rr, r, p, q, pq, next_r, next_rr } = self;
        kernels::multiply(HostSparse { offsets, columns, values }, p, q, pq)?;
        kernels::descend(r, q, rr, pq, next_r, next_rr)?;
        kernels::turn(x, p, next_r, rr, pq, next_rr)?;
        std::mem::swap(r, next_r);
        std::mem::swap(rr, next_rr);
        Ok(())
    }
}
