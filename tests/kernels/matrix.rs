use devvec::kernel::*;

#[pipeline]
pub fn edges(image: Matrix<i32>, out: MatrixMut<i32>) -> impl Action {
    out.fill_with(move |row, column| {
        let (left, below) = (image.clamped(row as isize, column as isize - 1), image.clamped(row as isize + 2, -5));
        image[(row, column)].wrapping_sub(left) ^ below ^ image.get(row + 1, column).unwrap_or(image.row(row)[0])
    })
}

#[pipeline]
pub fn above(image: Matrix<i32>, out: MatrixMut<[i32; 3]>) -> impl Action {
    out.fill_with(move |row, column| [image[(row.wrapping_sub(1), column)]; 3])
}

/// Composes two functions `x -> a * x + b`, which does not commute.
#[inline(always)]
pub fn compose(first: [u32; 2], then: [u32; 2]) -> [u32; 2] {
    [first[0].wrapping_mul(then[0]), first[1].wrapping_mul(then[0]).wrapping_add(then[1])]
}

#[inline(always)]
pub fn affine(item: i32) -> [u32; 2] {
    [item as u32 | 1, item as u32 >> 3]
}

#[pipeline]
pub fn along_rows(matrix: Matrix<i32>) -> impl Collection<[u32; 2]> {
    matrix.map(affine).reduce_rows([3, 5], compose)
}

#[pipeline]
pub fn down_columns(matrix: Matrix<i32>) -> impl Collection<u32> {
    matrix.map(affine).reduce_columns([3, 5], compose).map(|[_, shift]| shift)
}

#[pipeline]
pub fn row_dots(a: Slice<i32>, b: Slice<u8>, columns: usize, out: SliceMut<i32>) -> impl Action {
    a.zip(b).map(|(a, b)| a.wrapping_mul(b.into())).in_rows(columns).reduce_rows(0, op::Sum).write_to(out)
}
