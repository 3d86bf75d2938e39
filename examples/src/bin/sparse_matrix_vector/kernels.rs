use devvec::kernel::*;

/// `y = A x`, where row `n` of `A` is the entries `row_offsets[n]..row_offsets[n + 1]` of `columns` and `values`.
#[pipeline]
pub fn multiply(
    row_offsets: Slice<u32>,
    columns: Slice<u32>,
    values: Slice<f32>,
    x: Slice<f32>,
) -> impl Collection<f32> {
    values.zip(x.gather(columns)).map(|(a, x)| a * x).reduce_segments(row_offsets, 0.0, |a, b| a + b)
}
