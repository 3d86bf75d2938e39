//! Copying and transposing matrices on the CPU back end.

use crate::backend::cpu::{self, Address, loops};
use crate::error::Outcome;

/// About so many items are one thread's turn.
pub const TURN: usize = 1 << 14;

/// A square of this side is transposed at a time, since its lines stay in the first cache.
const SQUARE: usize = 32;

/// Gives the output's item at each row and column the input's at `row * steps[0] + column * steps[1]`.
///
/// # Safety
/// The input has those items, and the output has so many rows and columns, at this pitch, which nothing else uses.
pub unsafe fn copy_strided<T: Copy>(
    (input, steps): (*const T, [usize; 2]),
    (output, pitch): (*mut T, usize),
    [rows, columns]: [usize; 2],
) -> Outcome<()> {
    // Only an input that is read down its columns needs squares.
    let width = if steps[1] > 1 { SQUARE } else { columns.clamp(1, TURN) };
    let height = if steps[1] > 1 { SQUARE } else { TURN / width };
    let (arrays, across) = ([input.cast_mut(), output].map(Address), columns.div_ceil(width));
    cpu::each_chunk_of(rows.div_ceil(height) * across, TURN / (width * height), &|_, tiles| {
        loops::hoisted(&arrays, &(steps, pitch), |[input, output], &(steps, pitch)| {
            for (top, left) in tiles.map(|tile| (tile / across * height, tile % across * width)) {
                let len = width.min(columns - left);
                for row in top..rows.min(top + height) {
                    let (from, to) = (input.at(row * steps[0] + left * steps[1]), output.at(row * pitch + left));
                    // SAFETY: each item of the matrix is in one tile.
                    unsafe {
                        match steps[1] {
                            0 => std::iter::repeat_n(*from, len)
                                .enumerate()
                                .for_each(|(at, item)| to.add(at).write(item)),
                            1 => to.copy_from_nonoverlapping(from, len),
                            step => (0..len).for_each(|at| to.add(at).copy_from_nonoverlapping(from.add(at * step), 1)),
                        }
                    }
                }
            }
        })
    })
}
