//! Transposition through shared memory, so that both the loads and the stores coalesce.
//!
//! A block reads a tile row by row and writes it column by column. Tiles are square where the matrix allows, and for a
//! narrow one they are as much longer as they are narrower, so that every thread still has work.
//!
//! Rows seldom start on a cache line, so neighbouring tiles share lines on both sides. Blocks therefore go down bands that
//! are a few tiles wide, which keeps each tile's neighbours close enough in time for the L2 cache to have those lines.
//!
//! A sector that two blocks each write a part of costs much more than a whole one. So where the output's rows are
//! unaligned, a tile also reads a few rows above its own, and each of its columns is written from a sector's start.

use core::mem::MaybeUninit;

use crate::divisor::{Divisor, SmallDivisor};
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::machine::{self, Registers, Shared};
use crate::matrix::{Matrix, MatrixMut};
use crate::program::{Bounds, Program};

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
    /// A tile's width and height.
    pub sides: [u32; 2],
    /// How the threads read the rows of a tile and its halo, in [`per_thread`] steps, and how they write its columns.
    pub walks: [Walk; 2],
    /// From one of a tile's rows to the next in shared memory. What it has beyond the width keeps a column's items in
    /// different banks.
    pub stride: u32,
    /// The rows above a tile that it reads too: none, or the items in a sector, of which its height is then a multiple.
    pub halo: u32,
}

/// How a block's threads cover some lines. They stand in rows, and all make the same steps, so that an address costs an
/// addition.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Walk {
    /// The threads side by side.
    along: SmallDivisor,
    /// Those that take part.
    threads: u32,
    /// The lines and the places from one of a thread's squares to the next. One of them is zero.
    step: [u32; 2],
    steps: u32,
}

impl Walk {
    /// The threads go down lines that they can span, and along longer ones, of which there are at most 32.
    pub fn new(lines: u32, len: u32) -> Self {
        let (along, down) = if len <= THREADS { (len, THREADS / len) } else { (THREADS / lines / 8 * 8, lines) };
        let (step, steps) =
            if len <= THREADS { ([down, 0], lines.div_ceil(down)) } else { ([0, along], len.div_ceil(along)) };
        Self { along: SmallDivisor::new(along as usize), threads: along * down, step, steps }
    }

    /// The lines that so many steps reach.
    pub fn lines(self, steps: u32) -> u32 {
        self.threads / self.along.get() + (steps - 1) * self.step[0]
    }
}

/// The most squares of up to 16 bytes that a thread reads.
pub const fn per_thread<Square>() -> u32 {
    if size_of::<Square>() <= 8 { 16 } else { 4 }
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
        let rows: [u32; SIDE] = core::array::from_fn(|row| machine::freeze(*words.words().add(row)));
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
        &[Bounds { threads: THREADS, blocks: if size_of::<[T; SIDE]>() >= 8 { 4 } else { 6 } }];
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
    unsafe fn run<const PHASE: usize>(&self, plan: Plan) {
        let Plan { band, across, sides: [wide, high], walks: [reads, writes], stride, halo } = plan;
        let (Self { input, output }, [rows, columns], tile) = (self, self.extent(), Shared::at(0));
        let (band, in_band) = band.divide(machine::block() as usize);
        let (down, along) = across.divide(in_band);
        let (top, left) = (down * high as usize, (band * across.get() + along) * wide as usize);
        if left >= columns {
            return;
        }
        // The rows of the tile and its halo that the matrix has.
        let first = if top == 0 { halo } else { 0 };
        let height = (rows + halo as usize - top).min((high + halo) as usize) as u32 - first;
        let (top, width) = (top.wrapping_sub(halo as usize), (columns - left).min(wide as usize) as u32);
        let is_inside = |row: u32, column: u32| (row.wrapping_sub(first) < height) & (column < width);
        let (from_pitch, to_pitch) = (input.dimensions.pitch, output.pitch());
        // SAFETY: every square is checked against the tile's part of the matrix. Each has one thread on either side of the
        // barrier, and the launch has shared memory for all that the reads reach.
        unsafe {
            if machine::thread() < reads.threads {
                let ((row, column), [down, along]) = (reads.along.divide(machine::thread()), reads.step);
                let line = top.wrapping_add(row as usize).wrapping_mul(SIDE * from_pitch);
                let mut from = input.address(0, left + column as usize).wrapping_add(line).cast::<MaybeUninit<T>>();
                let mut squares = Registers::new();
                for step in 0..per_thread::<[T; SIDE]>() {
                    let square = is_inside(row + step * down, column + step * along)
                        .then(|| core::array::from_fn(|line| machine::load(from.add(line * from_pitch))));
                    // For an undefined value the compiler would take the load before, and so wait for that.
                    squares.set(step as usize, square.unwrap_or([MaybeUninit::zeroed(); SIDE]));
                    from = from.wrapping_add(down as usize * SIDE * from_pitch + along as usize);
                }
                for step in 0..per_thread::<[T; SIDE]>() {
                    let place = row * stride + column + step * (down * stride + along);
                    tile.write(place, turned(squares.get(step as usize)));
                }
            }
            machine::barrier();
            if machine::thread() < writes.threads {
                let ((mut column, mut place), [down, along]) = (writes.along.divide(machine::thread()), writes.step);
                let mut to =
                    output.address((left + column as usize) * SIDE, 0).wrapping_add(top).cast::<MaybeUninit<T>>();
                for _ in 0..writes.steps {
                    let row = place + halo - ((to.addr() as u32 / size_of::<T>() as u32) & halo.saturating_sub(1));
                    if is_inside(row, column) & (place < high) {
                        let square = tile.read(row * stride + column);
                        (0..SIDE).for_each(|line| {
                            machine::store(to.wrapping_add(row as usize + line * to_pitch), square[line])
                        });
                    }
                    (column, place, to) =
                        (column + down, place + along, to.wrapping_add(down as usize * SIDE * to_pitch));
                }
            }
        }
    }
}
