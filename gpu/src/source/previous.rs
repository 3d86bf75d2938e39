//! Each item with the one before it: the base of `pairs`, `dedup` and the by-key algorithms.

use super::{Batch, BatchEntry, IndexedSource, Shape, Source};
use crate::fault::Misuse;

/// Yields `(previous, item)`. The source's closures run for both.
#[derive(Clone, Copy)]
pub struct WithPrevious<S>(pub S);

// SAFETY: the positions are the source's.
unsafe impl<S: IndexedSource> Source for WithPrevious<S> {
    type Item = (Option<S::Item>, S::Item);
    /// The batch, the item before its first row, and those before its other rows.
    type Fetched = [S::Fetched; 3];
    const IS_INDEXED: bool = true;
    const BYTES: usize = S::BYTES + S::BYTES / S::WIDTH;
    const WIDTH: usize = S::WIDTH;

    #[inline(always)]
    fn positions(&self) -> usize {
        self.0.positions()
    }

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        super::check_rereadable(&self.0)
    }

    #[inline(always)]
    fn arrays(&self, position: usize, visit: &mut impl FnMut(*const u8, usize)) {
        self.0.arrays(position, visit);
    }

    #[inline(always)]
    unsafe fn item_at(&self, position: usize) -> Option<Self::Item> {
        // SAFETY: passed on to the caller, and the position before one of the source's is one too.
        unsafe { Some((position.checked_sub(1).map(|before| self.0.indexed_at(before)), self.0.indexed_at(position))) }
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
    unsafe fn unpack(&self, [items, top, rest]: &Self::Fetched, entry: BatchEntry) -> Option<Self::Item> {
        let before = |row, column, slot| BatchEntry { row, column, slot, position: entry.position - 1 };
        // SAFETY: each is where `fetch` put the position before this one.
        unsafe {
            let previous = match (entry.row, entry.column) {
                (0, 0) if entry.position == 0 => None,
                (0, 0) => self.0.unpack(top, before(0, 0, 0)),
                (row, 0) => self.0.unpack(rest, before(row - 1, 0, row - 1)),
                (row, column) => self.0.unpack(items, before(row, column - 1, entry.slot - 1)),
            };
            Some((previous, self.0.unpack_indexed(items, entry)))
        }
    }
}

// SAFETY: `IS_INDEXED` is true.
unsafe impl<S: IndexedSource> IndexedSource for WithPrevious<S> {}
