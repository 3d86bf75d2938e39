//! Moving and reducing matrices. An item that is moved is one or more units, as in `arrange`.

use core::mem::MaybeUninit as Unit;

use devvec::__gpu::divisor::Divisor;
use devvec::__gpu::kernels::matrix::reduce::ReduceAxis;
use devvec::__gpu::kernels::matrix::transpose::Transpose;
use devvec::__gpu::machine;
use devvec::__gpu::op::{BinaryOp, BitAnd, BitOr, BitXor, Max, Min, Product, Sum};
use devvec::kernel::*;

#[pipeline(shipped = "matrix", U = [Unit<u8>, Unit<u16>, Unit<u32>, Unit<u64>, Unit<u128>])]
pub fn transpose<U: Element>(input: Matrix<'_, U>, output: MatrixMut<'_, U>) -> impl Action {
    Transpose::<_, 1> { input, output }
}

/// [`transpose`] for items of which `SIDE` make a word.
#[pipeline(shipped = "matrix", SIDE = [2, 4])]
pub fn transpose_packed<const SIDE: usize>(
    input: Matrix<'_, Unit<u32>>,
    output: MatrixMut<'_, Unit<u32>>,
) -> impl Action {
    Transpose::<_, SIDE> { input, output }
}

/// Gives the output's item at a row and a column the input's at `row * steps[0] + column * steps[1]` units.
#[pipeline(shipped = "matrix", U = [Unit<u8>, Unit<u16>, Unit<u32>, Unit<u64>, Unit<u128>])]
pub fn strided_copy<U: Element>(
    input: Slice<U>,
    steps: [usize; 2],
    per_item: Divisor,
    output: MatrixMut<'_, U>,
) -> impl Action {
    output.fill_with(move |row, unit| {
        let (column, place) = per_item.divide(unit);
        // SAFETY: the caller gives steps that keep inside the input.
        unsafe { machine::load(input.as_ptr().add(row * steps[0] + column * steps[1] + place)) }
    })
}

#[pipeline(shipped = "matrix", ROWS = [true, false], (T, O) = [
    (u8, Sum), (u16, Sum), (u32, Sum), (u64, Sum), (f32, Sum), (f64, Sum),
    (u8, Product), (u16, Product), (u32, Product), (u64, Product), (f32, Product), (f64, Product),
    (u8, Min), (u16, Min), (u32, Min), (u64, Min), (i8, Min), (i16, Min), (i32, Min), (i64, Min), (f32, Min), (f64, Min),
    (u8, Max), (u16, Max), (u32, Max), (u64, Max), (i8, Max), (i16, Max), (i32, Max), (i64, Max), (f32, Max), (f64, Max),
    (u8, BitAnd), (u16, BitAnd), (u32, BitAnd), (u64, BitAnd),
    (u8, BitOr), (u16, BitOr), (u32, BitOr), (u64, BitOr),
    (u8, BitXor), (u16, BitXor), (u32, BitXor), (u64, BitXor),
])]
pub fn reduce_axis<T: Number, O: BinaryOp<T> + Element, const ROWS: bool>(
    matrix: Matrix<'_, T>,
    initial: T,
    op: O,
) -> impl Collection<T> {
    let (items, arrangement) = matrix.into_parts();
    ReduceAxis::<_, _, _, ROWS>::new(items, arrangement, initial, op)
}
