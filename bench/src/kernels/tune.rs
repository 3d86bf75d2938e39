use devvec::kernel::*;
#[inline(always)]
pub fn relaxed(cell: f32, [north, south, west, east]: [f32; 4]) -> f32 {
    0.2 * (cell + north + south + west + east)
}
#[pipeline((W, R) = [(2, 4), (2, 6), (2, 8), (1, 12)])]
pub fn a<const W: usize, const R: usize>(plate: Matrix<f32>, next: MatrixMut<f32>) -> impl Action {
    next.fill_with(move |row, column| {
        let at = |down: isize, right: isize| plate.clamped(row as isize + down, column as isize + right);
        relaxed(plate[(row, column)], [at(-1, 0), at(1, 0), at(0, -1), at(0, 1)])
    })
    .shaped::<W, R>()
}
#[pipeline((W, R) = [(2, 4), (2, 6), (2, 8), (1, 12)])]
pub fn b<const W: usize, const R: usize>(plate: Matrix<f32>, next: MatrixMut<f32>) -> impl Action {
    next.fill_with(move |row, column| {
        if row == 0 || column == 0 || row + 1 == plate.rows() || column + 1 == plate.columns() {
            return plate[(row, column)];
        }
        let around =
            [plate[(row - 1, column)], plate[(row + 1, column)], plate[(row, column - 1)], plate[(row, column + 1)]];
        relaxed(plate[(row, column)], around)
    })
    .shaped::<W, R>()
}
#[pipeline]
pub fn bins4(keys: Slice<u32>, bins: u32, hot: u32) -> impl Collection<u32> {
    keys.map(move |key| {
        (if key.rotate_left(7) < hot { 0 } else { ((u64::from(key) * u64::from(bins)) >> 32) as u32 }, key)
    })
    .reduce_bins(bins as usize, 0, op::Sum)
}
#[pipeline]
pub fn bins32(keys: Slice<u32>, bins: u32, hot: u32) -> impl Collection<[u64; 4]> {
    keys.map(move |key| {
        (
            if key.rotate_left(7) < hot { 0 } else { ((u64::from(key) * u64::from(bins)) >> 32) as u32 },
            [u64::from(key); 4],
        )
    })
    .reduce_bins(bins as usize, [0; 4], |a, b| core::array::from_fn(|i| a[i] + b[i]))
}
#[pipeline]
pub fn atomic4(keys: Slice<u32>, bins: u32, out: Atomics<u32>) -> impl Action {
    keys.for_each(move |key| _ = out.fetch_add(((u64::from(key) * u64::from(bins)) >> 32) as usize, key))
}
#[pipeline]
pub fn rows(m: Matrix<f32>) -> impl Collection<f32> {
    m.reduce_rows(0.0, |a, b| a + b)
}
#[pipeline]
pub fn spell(x: Slice<u32>, mask: u32) -> impl Collection<u32> {
    x.flat_map(move |n| (n & mask) as usize, |n, rank| n + rank as u32).collect()
}
#[pipeline]
pub fn squares(x: Slice<u32>, out: SliceMut<u32>) -> impl Reduction<u32> {
    x.map(|a| a.wrapping_mul(a)).tee(out).sum()
}
