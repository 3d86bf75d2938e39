//! A computed source whose neighbouring items share most of their work.

use super::{Batch, BatchEntry, IndexedSource, Source};
use crate::fault::Misuse;
use crate::machine::Registers;

/// Items of 1, 2, 4, 8 or 16 bytes, which are made 16 bytes at a time. Each counts as at least `LEAST_BYTES`.
#[derive(Clone, Copy)]
#[must_use = "this step is lazy: it changes nothing, and a pipeline runs only the chain that it returns"]
pub struct Grouped<G, F, const LEAST_BYTES: usize> {
    len: usize,
    group: G,
    item: F,
}

impl<G, F, const LEAST_BYTES: usize> Grouped<G, F, LEAST_BYTES> {
    /// `group` does the work that the group of a number shares, and `item` makes the item at a place in it from that.
    #[inline(always)]
    pub(crate) fn new(len: usize, group: G, item: F) -> Self {
        Self { len, group, item }
    }
}

// SAFETY: reads no memory of its own.
unsafe impl<W: Copy, T: Copy, G: Fn(usize) -> W + Sync, F: Fn(W, usize) -> T + Sync, const LEAST_BYTES: usize> Source
    for Grouped<G, F, LEAST_BYTES>
{
    type Item = T;
    /// The items, and whether they fitted.
    type Fetched = (Registers<T>, bool);
    const IS_INDEXED: bool = true;
    const BYTES: usize = size_of::<T>();
    const WIDTH: usize = 16 / if size_of::<T>() < LEAST_BYTES { LEAST_BYTES } else { size_of::<T>() };
    const IS_COMPUTED: bool = true;

    #[inline(always)]
    fn positions(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        Misuse::unless(self.len <= isize::MAX as usize, "a pipeline has at most isize::MAX items")
    }

    #[inline(always)]
    fn arrays(&self, _: usize, _: &mut impl FnMut(*const u8, usize)) {}

    #[inline(always)]
    unsafe fn item_at(&self, position: usize) -> Option<T> {
        Some((self.item)((self.group)(position / Self::WIDTH), position % Self::WIDTH))
    }

    #[inline(always)]
    unsafe fn fetch(&self, batch: Batch) -> Self::Fetched {
        let (mut items, width) = (Registers::new(), batch.shape.width.min(Self::WIDTH));
        let fits = batch.shape.slots() <= Registers::<T>::CAPACITY;
        // Rows lie a multiple of the width apart, so no run crosses from one group to the next if the first does not.
        let is_aligned = batch.first.is_multiple_of(width);
        for slot in (0..if fits { batch.shape.slots() / width } else { 0 }).map(|run| run * width) {
            let position = batch.entry(slot).position;
            let (group, place) = (position / Self::WIDTH, position % Self::WIDTH);
            let work = (self.group)(group);
            // SAFETY: the slots fit.
            let mut set = |column, item| unsafe { items.set(slot + column, item) };
            if is_aligned {
                for column in 0..width {
                    set(column, (self.item)(work, place / width * width + column));
                }
            } else {
                let next = (self.group)(group + 1);
                for (column, place) in (0..width).map(|column| (column, place + column)) {
                    set(column, (self.item)(if place < Self::WIDTH { work } else { next }, place % Self::WIDTH));
                }
            }
        }
        (items, fits)
    }

    #[inline(always)]
    unsafe fn unpack(&self, (items, fits): &Self::Fetched, entry: BatchEntry) -> Option<T> {
        // SAFETY: `fetch` set the slot if it fitted.
        unsafe { if *fits { Some(items.get(entry.slot)) } else { self.item_at(entry.position) } }
    }
}

// SAFETY: `IS_INDEXED` is true.
unsafe impl<W: Copy, T: Copy, G: Fn(usize) -> W + Sync, F: Fn(W, usize) -> T + Sync, const LEAST_BYTES: usize>
    IndexedSource for Grouped<G, F, LEAST_BYTES>
{
}
