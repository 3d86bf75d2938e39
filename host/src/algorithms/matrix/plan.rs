//! The host halves of `kernels::matrix::fill` and `kernels::matrix::transpose`.

use devvec_gpu::divisor::Divisor;
use devvec_gpu::kernels::matrix::fill::{self, FillWith};
use devvec_gpu::kernels::matrix::transpose::{self, Transpose, Walk};
use devvec_gpu::machine::{LANES, Shared};
use devvec_gpu::program::Program;
use devvec_gpu::source::Shape;

use super::cpu::copy_strided;
use crate::backend::cpu::loops;
use crate::backend::{GridSize, cpu};
use crate::call::{Execute, Gpu};
use crate::error::Outcome;
use crate::{Device, Element};

/// Up to so many items for each multiprocessor get a thread each.
const SPREAD_ITEMS: usize = 1 << 10;

/// The most tiles side by side in a band of a transposition.
const BAND: usize = 16;

/// The bytes that a GPU reads or writes at least.
const SECTOR: usize = 32;

impl<T: Element, F: Fn(usize, usize) -> T + Sync> Execute for FillWith<'_, T, F> {
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<()> {
        let is_spread =
            self.output.rows() * self.output.columns() <= fill::MOST_SPREAD.min(SPREAD_ITEMS * gpu.multiprocessors());
        let Shape { width, rows } = if is_spread { Shape { width: 1, rows: 1 } } else { Self::PATCH };
        let across = self.output.columns().div_ceil(width);
        let blocks = (self.output.rows().div_ceil(rows) * across).div_ceil(fill::THREADS as usize);
        if blocks == 0 {
            return Ok(());
        }
        // SAFETY: there is a thread for each patch.
        unsafe {
            gpu.launch(
                0,
                GridSize { blocks, threads: fill::THREADS, shared: 0 },
                fill::Plan {
                    across: Divisor::new(across),
                    spread: if is_spread { fill::spread_reciprocal(across) } else { 0 },
                },
            )
        }
    }

    unsafe fn on_cpu(&self, _: &Device) -> Outcome<()> {
        let columns = self.output.columns();
        cpu::each_chunk(self.output.rows() * columns, &|_, mut chunk| {
            loops::hoisted(&self.output, &self.function, |output, function| {
                while !chunk.is_empty() {
                    let (row, left) = (chunk.start / columns, chunk.start % columns);
                    let right = columns.min(left + chunk.len());
                    // SAFETY: each item of the matrix is in one chunk.
                    (left..right)
                        .for_each(|column| unsafe { output.address(row, column).write(function(row, column)) });
                    chunk.start += right - left;
                }
            })
        })
    }
}

impl<T: Element, const SIDE: usize> Execute for Transpose<'_, T, SIDE> {
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<()> {
        let ([rows, columns], size) = (self.extent(), size_of::<T>());
        if rows == 0 || columns == 0 {
            return Ok(());
        }
        let (threads, steps) = (transpose::THREADS as usize, transpose::per_thread::<[T; SIDE]>() as usize);
        let side = (threads * steps).isqrt();
        // A tile takes whole columns if they are short. Else the rows are cut into equal parts, and then the columns.
        let (width, height, halo) = if rows < steps {
            (threads / rows / 8 * 8 * steps, rows, 0)
        } else if rows <= 2 * side {
            (threads / rows.div_ceil(steps) / 8 * 8, rows, 0)
        } else {
            let is_aligned = (self.output.address(0, 0).addr() | (self.output.pitch() * size)).is_multiple_of(SECTOR);
            let halo = if !is_aligned && SIDE == 1 && size >= 4 { SECTOR / size } else { 0 };
            let width = match columns < 4 * side {
                true => evened(columns, side, 1),
                // A narrower tile is higher, so that its halo counts for less.
                false => evened(columns, if halo > 0 { side / 2 } else { side }, 8),
            };
            (width, evened(rows + halo, (threads / width * steps - halo) / 8 * 8, 8), halo)
        };
        let lanes = LANES as usize;
        let stride = if height >= lanes {
            width | usize::from(width > 1)
        } else {
            width / lanes * lanes + lanes + lanes.div_ceil(height)
        };
        let (down, tiles_across) = ((rows + halo.saturating_sub(1)).div_ceil(height), columns.div_ceil(width));
        let across = evened(tiles_across, BAND, 1);
        let [width, height, halo, stride] = [width, height, halo, stride].map(|len| len as u32);
        let walks = [Walk::new(height + halo, width), Walk::new(width, height)];
        let shared = Shared::<[T; SIDE]>::bytes(walks[0].lines(steps as u32) * stride);
        let (blocks, band) = (down * tiles_across.next_multiple_of(across), Divisor::new(down * across));
        let plan = transpose::Plan { band, across: Divisor::new(across), sides: [width, height], walks, stride, halo };
        // SAFETY: there is a block for each tile, with shared memory for it.
        unsafe { gpu.launch(0, GridSize { blocks, threads: transpose::THREADS, shared }, plan) }
    }

    unsafe fn on_cpu(&self, _: &Device) -> Outcome<()> {
        assert_eq!(SIDE, 1, "only a GPU moves items in squares");
        let (Self { input, output }, [rows, columns]) = (self, self.extent());
        let pitch = (input.address(1, 0).addr() - input.address(0, 0).addr()) / size_of::<T>().max(1);
        let (from, to) = ((input.address(0, 0), [1, pitch]), (output.address(0, 0), output.pitch()));
        // SAFETY: the output's rows are the input's columns.
        unsafe { copy_strided(from, to, [columns, rows]) }
    }
}

/// The longest of the fewest equal pieces of at most `most` that `len` can be cut into, as a multiple of `unit`.
pub fn evened(len: usize, most: usize, unit: usize) -> usize {
    len.div_ceil(len.div_ceil(most).max(1)).max(1).next_multiple_of(unit)
}
