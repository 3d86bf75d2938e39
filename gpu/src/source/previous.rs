//! Each item with the one before it: the base of `pairs`, `dedup` and the by-key algorithms.

use super::{Batch, Dense, Source, Spot};
use crate::fault::Misuse;

/// Yields `(previous, item)`. The source's closures run for both.
#[derive(Clone, Copy)]
pub struct WithPrevious<S>(pub S);

impl<S: Dense> WithPrevious<S> {
    #[inline(always)]
    unsafe fn before(&self, position: usize) -> Option<S::Item> {
        // SAFETY: the position before one of the source's is one too, if there is any.
        position.checked_sub(1).map(|position| unsafe { self.0.dense_at(position) })
    }
}

// SAFETY: the positions are the source's.
unsafe impl<S: Dense> Source for WithPrevious<S> {
    type Item = (Option<S::Item>, S::Item);
    type Fetched = S::Fetched;
    const DENSE: bool = true;
    const BYTES: usize = S::BYTES;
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
        // SAFETY: passed on to the caller.
        unsafe { Some((self.before(position), self.0.dense_at(position))) }
    }

    #[inline(always)]
    unsafe fn fetch(&self, batch: Batch) -> S::Fetched {
        // SAFETY: passed on to the caller.
        unsafe { self.0.fetch(batch) }
    }

    #[inline(always)]
    unsafe fn unpack(&self, fetched: &S::Fetched, spot: Spot) -> Option<Self::Item> {
        let Spot { row, column, slot, position } = spot;
        // SAFETY: the spot before this one in its row was fetched with it.
        unsafe {
            let previous = match column {
                0 => self.before(position),
                _ => self.0.unpack(fetched, Spot { row, column: column - 1, slot: slot - 1, position: position - 1 }),
            };
            Some((previous, self.0.unpack_dense(fetched, spot)))
        }
    }
}

// SAFETY: `DENSE` is true.
unsafe impl<S: Dense> Dense for WithPrevious<S> {}
