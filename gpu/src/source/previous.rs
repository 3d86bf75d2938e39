//! Each item with the one before it: the base of `pairs`, `dedup` and the by-key algorithms.

use super::{Batch, Dense, Shape, Source, Spot};
use crate::fault::Misuse;

/// Yields `(previous, item)`. The source's closures run for both.
#[derive(Clone, Copy)]
pub struct WithPrevious<S>(pub S);

// SAFETY: the positions are the source's.
unsafe impl<S: Dense> Source for WithPrevious<S> {
    type Item = (Option<S::Item>, S::Item);
    /// The batch, the item before its first row, and those before its other rows.
    type Fetched = [S::Fetched; 3];
    const DENSE: bool = true;
    const BYTES: usize = S::BYTES + S::BYTES / S::WIDTH;
    const WIDTH: usize = S::WIDTH;

    #[inline(always)]
    fn positions(&self) -> usize {
        self.0.positions()
    }

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        self.0.check()
    }

    #[inline(always)]
    fn arrays(&self, position: usize, visit: &mut impl FnMut(*const u8, usize)) {
        self.0.arrays(position, visit);
    }

    #[inline(always)]
    unsafe fn item_at(&self, position: usize) -> Option<Self::Item> {
        // SAFETY: passed on to the caller, and the position before one of the source's is one too.
        unsafe { Some((position.checked_sub(1).map(|before| self.0.dense_at(before)), self.0.dense_at(position))) }
    }

    #[inline(always)]
    unsafe fn fetch(&self, batch: Batch) -> Self::Fetched {
        let Batch { shape, first, stride, live } = batch;
        let column = |first, rows, live| Batch { shape: Shape { width: 1, rows }, first, stride, live };
        let (top, rest) = (
            column(first.saturating_sub(1), 1, live),
            column(first + stride - 1, shape.rows - 1, live.saturating_sub(1)),
        );
        // SAFETY: passed on to the caller. The others are the positions before live ones, or the first itself.
        unsafe { [self.0.fetch(batch), self.0.fetch(top), self.0.fetch(rest)] }
    }

    #[inline(always)]
    unsafe fn unpack(&self, [items, top, rest]: &Self::Fetched, spot: Spot) -> Option<Self::Item> {
        let before = |row, column, slot| Spot { row, column, slot, position: spot.position - 1 };
        // SAFETY: each is where `fetch` put the position before this one.
        unsafe {
            let previous = match (spot.row, spot.column) {
                (0, 0) if spot.position == 0 => None,
                (0, 0) => self.0.unpack(top, before(0, 0, 0)),
                (row, 0) => self.0.unpack(rest, before(row - 1, 0, row - 1)),
                (row, column) => self.0.unpack(items, before(row, column - 1, spot.slot - 1)),
            };
            Some((previous, self.0.unpack_dense(items, spot)))
        }
    }
}

// SAFETY: `DENSE` is true.
unsafe impl<S: Dense> Dense for WithPrevious<S> {}
