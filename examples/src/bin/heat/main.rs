//! Heat spreading over a plate: a 5-point stencil, with two ways to treat the edges.

mod kernels;

use devvec::prelude::*;

const ROWS: usize = 37;
const COLUMNS: usize = 61;
const STEPS: usize = 10;

fn sequential(plate: &[f32], is_fixed: bool) -> Vec<f32> {
    let at = |row: usize, column: usize| plate[row.min(ROWS - 1) * COLUMNS + column.min(COLUMNS - 1)];
    let next = |(row, column): (usize, usize)| {
        let is_edge = row % (ROWS - 1) == 0 || column % (COLUMNS - 1) == 0;
        let around = [
            at(row.saturating_sub(1), column),
            at(row + 1, column),
            at(row, column.saturating_sub(1)),
            at(row, column + 1),
        ];
        if is_fixed && is_edge { at(row, column) } else { kernels::relaxed(at(row, column), around) }
    };
    (0..ROWS * COLUMNS).map(|cell| next((cell / COLUMNS, cell % COLUMNS))).collect()
}

fn main() -> devvec::Result<()> {
    let device = Device::auto()?;
    for is_fixed in [false, true] {
        let mut plate = DeviceVec::zeros(&device, ROWS * COLUMNS)?;
        plate.as_matrix_mut(ROWS, COLUMNS)?.slice_mut(..5, 20..40)?.fill(100.0)?;
        let (mut next, mut expected) = (plate.try_clone()?, plate.to_vec()?);
        let step = if is_fixed { kernels::fixed_step } else { kernels::insulated_step };
        for _ in 0..STEPS {
            step(plate.as_matrix(ROWS, COLUMNS)?, next.as_matrix_mut(ROWS, COLUMNS)?)?;
            std::mem::swap(&mut plate, &mut next);
            expected = sequential(&expected, is_fixed);
        }
        println!(
            "With {} edges, the heat on {device} is {}",
            if is_fixed { "fixed" } else { "insulated" },
            plate.sum()?
        );
        assert_eq!(plate.to_vec()?, expected);
    }
    Ok(())
}
