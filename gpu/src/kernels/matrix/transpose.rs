//! Transposition through shared memory, so that both the loads and the stores coalesce.
//!
//! A block reads a tile row by row and writes it column by column. Tiles are square where the matrix allows, and for a
//! narrow one they are as much longer as they are narrower, so that every thread still has work.

use crate::divisor::Divisor;
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::matrix::{Matrix, MatrixMut};
use crate::program::{Bounds, Program};
use crate::simt::{self, Registers, Shared};

/// Threads in a block.
pub const THREADS: u32 = 256;

/// Writes the transpose of a matrix, whose items have up to 16 bytes.
pub struct Transpose<'a, T> {
    /// The matrix to read.
    pub input: Matrix<'a, T>,
    /// The matrix to write.
    pub output: MatrixMut<'a, T>,
}

/// The launch plan. There is a block for each tile of the input, in column-major order.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan {
    /// The tiles one above the other.
    pub down: Divisor,
    /// The base-2 logarithm of a tile's width. Its height makes up [`tile_len`].
    pub width_log: u32,
    /// From one of a tile's rows to the next in shared memory. What it has beyond the width keeps a column's items in
    /// different banks.
    pub stride: u32,
}

/// The items that a thread moves.
const fn per_thread<T>() -> u32 {
    if size_of::<T>() <= 8 { 16 } else { 4 }
}

/// The items in a tile.
pub const fn tile_len<T>() -> u32 {
    per_thread::<T>() * THREADS
}

impl<T: Element> Program for Transpose<'_, T> {
    type Value = ();
    type Items = ();
    type Plan = Plan;
    const PHASES: &'static [Bounds] = &[Bounds { threads: THREADS, blocks: 0 }];
    const LAYOUT: Fingerprint = {
        assert!(size_of::<T>() <= 16);
        T::LAYOUT
    };

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        Misuse::same_len(self.input.rows(), self.output.columns())
            .and(Misuse::same_len(self.input.columns(), self.output.rows()))
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.input.rows(), self.input.columns()]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, Plan { down, width_log, stride }: Plan) {
        let (Self { input, output }, tile) = (self, Shared::<T>::at(0));
        let (height_log, (across, down)) = (tile_len::<T>().ilog2() - width_log, down.divide(simt::block() as usize));
        let (top, left) = (down << height_log, across << width_log);
        let height = (input.rows() - top).min(1 << height_log) as u32;
        let width = (input.columns() - left).min(1 << width_log) as u32;
        // The line and the place in it of one of this thread's items, where the tile is cut into lines of a power of two.
        let place = |step: u32, line_log: u32| {
            let index = step * THREADS + simt::thread();
            (index >> line_log, index & !(!0 << line_log))
        };
        // SAFETY: every item is checked against the tile's part of the matrix. Each has one thread on either side of the
        // barrier, and the launch has shared memory for the tile's rows at this stride.
        unsafe {
            let (from, to, mut items) = (input.address(top, left), output.address(left, top), Registers::new());
            for step in 0..per_thread::<T>() {
                // An item beyond the edge is read from the edge, so that no branch comes between the loads.
                let (row, column) = place(step, width_log);
                let offset = row.min(height - 1) as usize * input.dimensions.pitch + column.min(width - 1) as usize;
                items.set(step as usize, simt::load(from.add(offset)));
            }
            for step in 0..per_thread::<T>() {
                let (row, column) = place(step, width_log);
                tile.write(row * stride + column, items.get(step as usize));
            }
            simt::barrier();
            for step in 0..per_thread::<T>() {
                let (column, row) = place(step, height_log);
                items.set(step as usize, tile.read(row * stride + column));
            }
            for step in 0..per_thread::<T>() {
                let (column, row) = place(step, height_log);
                if (row < height) & (column < width) {
                    simt::store(to.add(column as usize * output.pitch() + row as usize), items.get(step as usize));
                }
            }
        }
    }
}
