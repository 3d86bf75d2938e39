use devvec::kernel::*;

/// A cell's next temperature, given those to its north, south, west and east.
#[inline(always)]
pub fn relaxed(cell: f32, [north, south, west, east]: [f32; 4]) -> f32 {
    0.2 * (cell + north + south + west + east)
}

/// One step on a plate with insulated edges: beyond them, a cell sees itself.
#[pipeline]
pub fn insulated_step(plate: Matrix<f32>, next: MatrixMut<f32>) -> impl Action {
    next.fill_with(move |row, column| {
        let at = |down: isize, right: isize| plate.clamped(row as isize + down, column as isize + right);
        relaxed(plate[(row, column)], [at(-1, 0), at(1, 0), at(0, -1), at(0, 1)])
    })
}

/// One step on a plate whose edges keep their temperatures.
#[pipeline]
pub fn fixed_step(plate: Matrix<f32>, next: MatrixMut<f32>) -> impl Action {
    next.fill_with(move |row, column| {
        if row == 0 || column == 0 || row + 1 == plate.rows() || column + 1 == plate.columns() {
            return plate[(row, column)];
        }
        let around =
            [plate[(row - 1, column)], plate[(row + 1, column)], plate[(row, column - 1)], plate[(row, column + 1)]];
        relaxed(plate[(row, column)], around)
    })
}
