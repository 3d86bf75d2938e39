//! The pipelines that only the rows of the CPU back end time.

use devvec::kernel::*;

#[pipeline]
pub fn scramble(items: SliceMut<u32>) -> impl Action {
    items.update(|item| item ^ item >> 7)
}

#[pipeline]
pub fn count_up(items: Slice<u32>) -> impl Collection<u32> {
    items.flat_map(|item| item as usize % 4, |item, rank| item ^ rank as u32).collect()
}

#[pipeline]
pub fn sum_of_odd(items: Slice<u32>) -> impl Reduction<u64> {
    items.filter(|item| item % 2 == 1).map(u64::from).sum()
}

#[pipeline]
pub fn bin_sums(bins: Slice<u32>, values: Slice<f32>, count: usize) -> impl Collection<f32> {
    bins.zip(values).reduce_bins(count, 0.0, op::Sum)
}

#[pipeline]
pub fn blur(image: Matrix<f32>, output: MatrixMut<f32>) -> impl Action {
    output.fill_with(move |row, column| {
        let at = |down: isize, right: isize| image.clamped(row as isize + down, column as isize + right);
        at(0, 0) + at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1)
    })
}
