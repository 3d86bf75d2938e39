//! Transposition through shared memory, so that both the loads and the stores coalesce.
//!
//! A block reads a tile row by row and writes it column by column. Tiles are square where the matrix allows, and for a
//! narrow one they are as much longer as they are narrower, so that every thread still has work.
//!
//! Rows seldom start on a cache line, so neighbouring tiles share lines on both sides. Blocks therefore go down bands that
//! are a few tiles wide, which keeps each tile's neighbours close enough in time for the L2 cache to have those lines.
//!
//! A sector that two blocks each write a part of costs about as much as four whole ones. So where the output's rows are
//! unaligned, a tile also reads a few rows above its own, and each of its columns is written from a sector's start.

use crate::divisor::{Divisor, SmallDivisor};
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::matrix::{Matrix, MatrixMut};
use crate::program::{Bounds, Program};
use crate::simt::{self, Registers, Shared};

/// Threads in a block.
pub const THREADS: u32 = 256;

/// Writes the transpose of a matrix.
///
/// Items of 1 or 2 bytes would keep too few bytes in flight, so where the shape allows they move in squares of `SIDE` rows
/// and columns. `T` is then one row of a square, and the matrices' columns are counted in those.
pub struct Transpose<'a, T, const SIDE: usize> {
    /// The matrix to read.
    pub input: Matrix<'a, T>,
    /// The matrix to write.
    pub output: MatrixMut<'a, T>,
}

/// The launch plan, in squares. There is a block for each tile of each band, and those beyond the matrix do nothing.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan {
    /// The tiles in a band, and those side by side in it.
    pub band: Divisor,
    /// See `band`.
    pub across: Divisor,
    /// A tile's width and height. With its halo it has at most [`tile_len`] squares.
    pub sides: [SmallDivisor; 2],
    /// From one of a tile's rows to the next in shared memory. What it has beyond the width keeps a column's items in
    /// different banks.
    pub stride: u32,
    /// The rows above a tile that it reads too: none, or the items in a sector, of which its height is then a multiple.
    pub halo: u32,
}

/// The squares of up to 16 bytes that a thread moves.
const fn per_thread<Square>() -> u32 {
    if size_of::<Square>() <= 8 { 16 } else { 4 }
}

/// The most squares in a tile.
pub const fn tile_len<Square>() -> u32 {
    per_thread::<Square>() * THREADS
}

/// The transpose of a square.
#[inline(always)]
unsafe fn turned<T: Copy, const SIDE: usize>(square: [T; SIDE]) -> [T; SIDE] {
    if const { SIDE == 1 } {
        return square;
    }
    let (mut words, bits) = (Registers::new(), 32 / SIDE);
    // SAFETY: a row of a larger square is one word, in which any bits are valid.
    unsafe {
        words.set(0, square);
        let rows: [u32; SIDE] = core::array::from_fn(|row| simt::freeze(*words.words().add(row)));
        for column in 0..SIDE {
            let item = |row: usize| (rows[row] >> (column * bits) & u32::MAX >> (32 - bits)) << (row * bits);
            words.words().add(column).cast::<u32>().write((0..SIDE).fold(0, |word, row| word | item(row)));
        }
        words.get(0)
    }
}

impl<T: Element, const SIDE: usize> Program for Transpose<'_, T, SIDE> {
    type Value = ();
    type Items = ();
    type Plan = Plan;
    const PHASES: &'static [Bounds] =
        &[Bounds { threads: THREADS, blocks: if size_of::<[T; SIDE]>() == 8 { 3 } else { 5 } }];
    const LAYOUT: Fingerprint = {
        assert!(if SIDE == 1 { size_of::<T>() <= 16 } else { size_of::<T>() == 4 });
        T::LAYOUT
    };

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        Misuse::same_len(self.input.rows(), self.output.columns() * SIDE)
            .and(Misuse::same_len(self.input.columns() * SIDE, self.output.rows()))
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.output.columns(), self.input.columns()]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, Plan { band, across, sides: [wide, high], stride, halo }: Plan) {
        let (Self { input, output }, [rows, columns], tile) = (self, self.extent(), Shared::<[T; SIDE]>::at(0));
        let (band, in_band) = band.divide(simt::block() as usize);
        let (down, along) = across.divide(in_band);
        let (top, left) = (down * high.get() as usize, (band * across.get() + along) * wide.get() as usize);
        if left >= columns {
            return;
        }
        // The rows of the tile and its halo that the matrix has.
        let (first, end) =
            (if top == 0 { halo } else { 0 }, (rows + halo as usize - top).min((high.get() + halo) as usize) as u32);
        let top = top.wrapping_sub(halo as usize);
        let width = (columns - left).min(wide.get() as usize) as u32;
        // The line and the place in it of one of this thread's squares, where the tile is cut into lines of that length.
        let (thread, place) =
            (simt::thread(), |thread: u32, step: u32, line: SmallDivisor| line.divide(step * THREADS + thread));
        let (steps, pitches) = (0..per_thread::<[T; SIDE]>(), [input.dimensions.pitch, output.pitch()]);
        // SAFETY: every square is checked against the tile's part of the matrix. Each has one thread on either side of the
        // barrier, and the launch has shared memory for the tile's rows at this stride.
        unsafe {
            let from = input.address(0, left).wrapping_add(top.wrapping_mul(SIDE * pitches[0]));
            let (to, mut squares) = (output.address(left * SIDE, 0).wrapping_add(top), Registers::new());
            for step in steps.clone() {
                // A square beyond the edge is read from the edge, so that no branch comes between the loads.
                let (row, column) = place(thread, step, wide);
                let (row, column) = (row.max(first).min(end - 1), column.min(width - 1));
                let from = from.wrapping_add(row as usize * SIDE * pitches[0] + column as usize);
                squares.set(step as usize, core::array::from_fn(|line| simt::load(from.add(line * pitches[0]))));
            }
            // With the same thread number, the compiler would keep each load's place in a register until here.
            let thread = simt::rolled(thread);
            for step in steps.clone() {
                let (row, column) = place(thread, step, wide);
                if row < end {
                    tile.write(row * stride + column, turned(squares.get(step as usize)));
                }
            }
            simt::barrier();
            let (origin, mask) = ((to.addr() / size_of::<T>()) as u32, halo.saturating_sub(1));
            for step in steps {
                let (column, row) = place(thread, step, high);
                let row = row + halo - (column.wrapping_mul(pitches[1] as u32).wrapping_add(origin) & mask);
                if (first..end).contains(&row) & (column < width) {
                    let square = tile.read(row * stride + column);
                    let to = to.wrapping_add(column as usize * SIDE * pitches[1] + row as usize);
                    (0..SIDE).for_each(|line| simt::store(to.add(line * pitches[1]), square[line]));
                }
            }
        }
    }
}
