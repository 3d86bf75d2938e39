//! `tee`.

use super::{Batch, BatchEntry, IndexedSource, Source, width_for};
use crate::fault::Misuse;
use crate::machine::Registers;
use crate::pending::Pending;
use crate::sink::Sink;

/// Yields a source's items, and writes each to its position in a sink as it is read.
pub struct Tee<S, K> {
    pub(crate) source: S,
    pub(crate) sink: K,
    pub(crate) _pending: Pending,
}

// SAFETY: the positions are the source's, and `check` shows that the sink has them too. `WRITES` keeps two threads from
// reading one position at once.
unsafe impl<S: IndexedSource<Item = K::Item>, K: Sink> Source for Tee<S, K> {
    type Item = K::Item;
    /// The items, which have been written, and whether they fitted.
    type Fetched = (Registers<K::Item>, bool);
    const IS_INDEXED: bool = true;
    const BYTES: usize = if S::BYTES > size_of::<K::Item>() { S::BYTES } else { size_of::<K::Item>() };
    const WIDTH: usize = 1 << (S::WIDTH | width_for(size_of::<K::Item>())).ilog2();
    const WRITES: bool = true;

    #[inline(always)]
    fn positions(&self) -> usize {
        self.source.positions()
    }

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        self.source.check().and(self.sink.check_len(self.source.positions()))
    }

    #[inline(always)]
    fn arrays(&self, position: usize, visit: &mut impl FnMut(*const u8, usize)) {
        self.source.arrays(position, visit);
    }

    #[inline(always)]
    unsafe fn item_at(&self, position: usize) -> Option<K::Item> {
        // SAFETY: the caller keeps below the length, which is the sink's too.
        unsafe {
            let item = self.source.indexed_at(position);
            self.sink.put(position, item);
            Some(item)
        }
    }

    #[inline(always)]
    unsafe fn fetch(&self, batch: Batch) -> Self::Fetched {
        let (mut items, fits) = (Registers::new(), batch.shape.slots() <= Registers::<K::Item>::CAPACITY);
        if fits {
            // SAFETY: the caller keeps the batch below the length, and the slots fit.
            unsafe {
                let fetched = self.source.fetch(batch);
                batch.each(|entry| items.set(entry.slot, self.source.unpack_indexed(&fetched, entry)));
                self.sink.put_batch(batch, |slot| items.get(slot));
            }
        }
        (items, fits)
    }

    #[inline(always)]
    unsafe fn unpack(&self, (items, fits): &Self::Fetched, entry: BatchEntry) -> Option<K::Item> {
        // SAFETY: `fetch` set the slot if it fitted.
        unsafe { if *fits { Some(items.get(entry.slot)) } else { self.item_at(entry.position) } }
    }
}

// SAFETY: `IS_INDEXED` is true.
unsafe impl<S: IndexedSource<Item = K::Item>, K: Sink> IndexedSource for Tee<S, K> {}
