use devvec::kernel::*;

#[pipeline]
pub fn mix(from: Slice<u32>, salt: u32, to: SliceMut<u32>) -> impl Action {
    let mixed =
        move |index: usize| (from[index] ^ from[(index + 1) % from.len()] >> 3).wrapping_mul(0x9e37_79b1) ^ salt;
    from_fn(from.len(), mixed).write_to(to)
}

#[pipeline]
pub fn count_up(count: SliceMut<u32>, forbidden: u32) -> impl Action {
    count.update(move |before| if before == forbidden { panic!() } else { before + 1 })
}

#[pipeline]
pub fn has_reached(count: Scalar<u32>, wanted: u32, flag: SliceMut<bool>) -> impl Action {
    flag.update(move |_| count.get() == wanted)
}

#[pipeline]
pub fn evens(x: Slice<u32>) -> impl Collection<u32> {
    x.filter(|a| a.is_multiple_of(2)).collect()
}

/// Never inlined, so that it faults in a function of its own.
#[inline(never)]
fn checked(item: u32, forbidden: u32) -> u32 {
    assert!(item != forbidden);
    item
}

/// A stencil whose edge cells take another path through the kernel than their neighbours.
#[pipeline]
pub fn diffuse(from: Matrix<u32>, to: MatrixMut<u32>) -> impl Action {
    to.fill_with(move |row, column| match row == 0 || column + 1 == from.columns() {
        true => from[(row, column)].wrapping_add(1),
        false => from[(row - 1, column)].wrapping_mul(3).wrapping_add(from[(row, column + 1)]),
    })
}

/// Copies a matrix, and panics if its last cell is forbidden.
#[pipeline]
pub fn copy_unless(from: Matrix<u32>, forbidden: u32, to: MatrixMut<u32>) -> impl Action {
    to.fill_with(move |row, column| match (row + 1, column + 1) == (from.rows(), from.columns()) {
        true => checked(from[(row, column)], forbidden),
        false => from[(row, column)],
    })
}
