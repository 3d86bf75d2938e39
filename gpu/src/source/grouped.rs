//! A computed source whose neighbouring items share most of their work.

use super::{Batch, BatchEntry, IndexedSource, Source};
use crate::fault::Misuse;
use crate::simt::Registers;

/// Items of 1, 2, 4, 8 or 16 bytes, which are made 16 bytes at a time.
#[derive(Clone, Copy)]
#[must_use = "this step is lazy: it changes nothing, and a pipeline runs only the chain that it returns"]
pub struct Grouped<G, F> {
    /// The number of items.
    pub len: usize,
    /// The work that the group of this number shares.
    pub group: G,
    /// An item, from that work, the group's number and the item's place in the group.
    pub item: F,
}

// SAFETY: reads no memory of its own.
unsafe impl<W: Copy, T: Copy, G: Fn(usize) -> W + Sync, F: Fn(W, usize, usize) -> T + Sync> Source for Grouped<G, F> {
    type Item = T;
    /// The items, and whether they fitted.
    type Fetched = (Registers<T>, bool);
    const IS_INDEXED: bool = true;
    const BYTES: usize = size_of::<T>();
    const WIDTH: usize = 16 / size_of::<T>();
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
        let group = position / Self::WIDTH;
        Some((self.item)((self.group)(group), group, position % Self::WIDTH))
    }

    #[inline(always)]
    unsafe fn fetch(&self, batch: Batch) -> Self::Fetched {
        let (mut items, width) = (Registers::new(), batch.shape.width.min(Self::WIDTH));
        let fits = batch.shape.slots() <= Registers::<T>::CAPACITY;
        // SAFETY: the slots fit.
        unsafe {
            // Rows lie a multiple of the width apart, so none crosses from one group to the next if the first does not.
            if fits && batch.first.is_multiple_of(width) {
                batch.each_row(
                    #[inline(always)]
                    |row| {
                        for start in (0..batch.shape.width / width).map(|run| run * width) {
                            let first = (row.position + start) / width * width;
                            let (group, place) = (first / Self::WIDTH, first % Self::WIDTH);
                            let work = (self.group)(group);
                            for column in 0..width {
                                items.set(row.slot + start + column, (self.item)(work, group, place + column));
                            }
                        }
                    },
                );
            } else if fits {
                batch.each(|entry| items.set(entry.slot, self.indexed_at(entry.position)));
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
unsafe impl<W: Copy, T: Copy, G: Fn(usize) -> W + Sync, F: Fn(W, usize, usize) -> T + Sync> IndexedSource
    for Grouped<G, F>
{
}
