use devvec::kernel::*;

/// The running sums down each column of a row-major table. The result is transposed: each column becomes a row.
#[pipeline]
pub fn sum_columns(table: Slice<u32>, width: usize, height: usize) -> impl Collection<u32> {
    let columns = from_fn(width * height, move |index| index / height);
    let transposed = from_fn(width * height, move |index| table[index % height * width + index / height]);
    columns.inclusive_scan_by_key(transposed, |a, b| a + b)
}
