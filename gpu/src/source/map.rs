//! `map`, `enumerate`, `filter` and `filter_map`: one function of each position and its item.

use super::{Batch, BatchEntry, Expansion, IndexedSource, Source};
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;

/// Applies a function that may drop items, unless `KEEPS_ALL`.
#[derive(Clone, Copy)]
#[must_use = "this step is lazy: it changes nothing, and a pipeline runs only the chain that it returns"]
pub struct Map<S, F, const KEEPS_ALL: bool> {
    source: S,
    function: F,
}

impl<S: Source> Map<S, (), true> {
    /// Keeps every item.
    #[inline(always)]
    pub fn total<U>(source: S, function: impl Fn(usize, S::Item) -> U + Sync) -> Map<S, impl Step<S::Item, U>, true> {
        Map { source, function: move |position, item: Option<S::Item>| Some(function(position, item?)) }
    }

    /// Keeps the items for which the function gives something.
    #[inline(always)]
    pub fn partial<U>(
        source: S,
        function: impl Fn(usize, S::Item) -> Option<U> + Sync,
    ) -> Map<S, impl Step<S::Item, U>, false> {
        Map { source, function: move |position, item: Option<S::Item>| function(position, item?) }
    }

    /// Makes an item of every position, even of one that yields nothing, which spares a reduction all its branches.
    #[inline(always)]
    pub fn every<U>(source: S, function: impl Fn(Option<S::Item>) -> U + Sync) -> Map<S, impl Step<S::Item, U>, true> {
        Map { source, function: move |_, item| Some(function(item)) }
    }
}

/// What a [`Map`] applies to each position and what that yields.
pub trait Step<T, U>: Fn(usize, Option<T>) -> Option<U> + Sync {}

impl<T, U, F: Fn(usize, Option<T>) -> Option<U> + Sync> Step<T, U> for F {}

// SAFETY: the positions are the source's, and only `partial` drops items.
unsafe impl<S: Source, U, F: Fn(usize, Option<S::Item>) -> Option<U> + Sync, const KEEPS_ALL: bool> Source
    for Map<S, F, KEEPS_ALL>
{
    type Item = U;
    type Fetched = S::Fetched;
    const IS_INDEXED: bool = S::IS_INDEXED && KEEPS_ALL;
    const BYTES: usize = S::BYTES;
    const WIDTH: usize = S::WIDTH;
    const IS_COMPUTED: bool = S::IS_COMPUTED;
    const WRITES: bool = S::WRITES;
    const EXPANSION: Option<Fingerprint> = S::EXPANSION;

    #[inline(always)]
    fn expansion(&mut self) -> Option<&mut impl Expansion> {
        self.source.expansion()
    }

    #[inline(always)]
    fn positions(&self) -> usize {
        self.source.positions()
    }

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        self.source.check()
    }

    #[inline(always)]
    fn arrays(&self, position: usize, visit: &mut impl FnMut(*const u8, usize)) {
        self.source.arrays(position, visit);
    }

    #[inline(always)]
    unsafe fn item_at(&self, position: usize) -> Option<U> {
        // SAFETY: passed on to the caller.
        (self.function)(position, unsafe { self.source.item_at(position) })
    }

    #[inline(always)]
    unsafe fn fetch(&self, batch: Batch) -> S::Fetched {
        // SAFETY: passed on to the caller.
        unsafe { self.source.fetch(batch) }
    }

    #[inline(always)]
    unsafe fn unpack(&self, fetched: &S::Fetched, entry: BatchEntry) -> Option<U> {
        // SAFETY: passed on to the caller.
        (self.function)(entry.position, unsafe { self.source.unpack(fetched, entry) })
    }
}

// SAFETY: both halves of `IS_INDEXED` are true.
unsafe impl<S: IndexedSource, U, F: Fn(usize, Option<S::Item>) -> Option<U> + Sync> IndexedSource for Map<S, F, true> {}
