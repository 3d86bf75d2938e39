//! `skip` and `take`.

use super::{Batch, BatchEntry, IndexedSource, Source};
use crate::fault::Misuse;

/// A run of another source's positions.
#[derive(Clone, Copy)]
pub struct Window<S> {
    source: S,
    start: usize,
    len: usize,
}

impl<S: IndexedSource> Window<S> {
    /// Up to `take` positions after the first `skip`.
    #[inline(always)]
    pub fn new(source: S, skip: usize, take: usize) -> Self {
        let start = skip.min(source.positions());
        Self { start, len: take.min(source.positions() - start), source }
    }
}

// SAFETY: `new` keeps the window inside the source.
unsafe impl<S: IndexedSource> Source for Window<S> {
    type Item = S::Item;
    type Fetched = S::Fetched;
    const IS_INDEXED: bool = true;
    const BYTES: usize = S::BYTES;
    const WIDTH: usize = S::WIDTH;
    const IS_COMPUTED: bool = S::IS_COMPUTED;

    #[inline(always)]
    fn positions(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        super::check_rereadable(&self.source)
    }

    #[inline(always)]
    fn arrays(&self, position: usize, visit: &mut impl FnMut(*const u8, usize)) {
        self.source.arrays(position.wrapping_add(self.start), visit);
    }

    #[inline(always)]
    unsafe fn item_at(&self, position: usize) -> Option<S::Item> {
        // SAFETY: a position in the window is one in the source.
        unsafe { self.source.item_at(self.start + position) }
    }

    #[inline(always)]
    unsafe fn fetch(&self, batch: Batch) -> S::Fetched {
        // SAFETY: as above.
        unsafe { self.source.fetch(Batch { first: self.start + batch.first, ..batch }) }
    }

    #[inline(always)]
    unsafe fn unpack(&self, fetched: &S::Fetched, entry: BatchEntry) -> Option<S::Item> {
        // SAFETY: the entry moves as the batch did.
        unsafe { self.source.unpack(fetched, BatchEntry { position: self.start + entry.position, ..entry }) }
    }
}

// SAFETY: `IS_INDEXED` is true.
unsafe impl<S: IndexedSource> IndexedSource for Window<S> {}
