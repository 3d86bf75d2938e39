//! `zip`.

use super::{Batch, BatchEntry, IndexedSource, Source};
use crate::fault::Misuse;

/// A tuple of sources, read side by side.
#[derive(Clone, Copy)]
#[must_use = "this step is lazy: it changes nothing, and a pipeline runs only the chain that it returns"]
pub struct Zip<Sources>(Sources);

/// A tuple of two to eight sources that have positions.
#[diagnostic::on_unimplemented(
    message = "`zip` takes one tuple of two to eight sources",
    note = "for more, nest them: `zip((zip((a, b, c, d, e)), zip((f, g, h, i))))`"
)]
pub trait Zippable {}

/// Reads a tuple of two to eight sources side by side. Unequal lengths make the call an error.
#[inline(always)]
pub fn zip<Sources: Zippable>(sources: Sources) -> Zip<Sources> {
    Zip(sources)
}

macro_rules! tuples {
    ($(($($type:ident $index:tt),+))*) => {$(
        impl<$($type: IndexedSource),+> Zippable for ($($type,)+) {}

        // SAFETY: `check` shows that all the sources have the first one's positions.
        unsafe impl<$($type: IndexedSource),+> Source for Zip<($($type,)+)> {
            type Item = ($($type::Item,)+);
            type Fetched = ($($type::Fetched,)+);
            const IS_INDEXED: bool = true;
            const BYTES: usize = 0 $(+ $type::BYTES)+;
            const WIDTH: usize = 1 << (0 $(| $type::WIDTH)+).ilog2();
            const IS_ZIP_OF_ARRAYS: bool = true $(&& $type::IS_ARRAY)+;
            const IS_COMPUTED: bool = true $(&& $type::IS_COMPUTED)+;
            const WRITES: bool = false $(|| $type::WRITES)+;

            #[inline(always)]
            fn positions(&self) -> usize {
                self.0.0.positions()
            }

            #[inline(always)]
            fn check(&self) -> Result<(), Misuse> {
                $(
                    self.0.$index.check()?;
                    Misuse::same_len(self.positions(), self.0.$index.positions())?;
                )+
                Ok(())
            }

            #[inline(always)]
            fn arrays(&self, position: usize, visit: &mut impl FnMut(*const u8, usize)) {
                $(self.0.$index.arrays(position, visit);)+
            }

            #[inline(always)]
            unsafe fn item_at(&self, position: usize) -> Option<Self::Item> {
                // SAFETY: passed on to the caller.
                unsafe { Some(($(self.0.$index.indexed_at(position),)+)) }
            }

            #[inline(always)]
            unsafe fn fetch(&self, batch: Batch) -> Self::Fetched {
                // SAFETY: passed on to the caller.
                unsafe { ($(self.0.$index.fetch(batch),)+) }
            }

            #[inline(always)]
            unsafe fn unpack(&self, fetched: &Self::Fetched, entry: BatchEntry) -> Option<Self::Item> {
                // SAFETY: passed on to the caller.
                unsafe { Some(($(self.0.$index.unpack_indexed(&fetched.$index, entry),)+)) }
            }
        }

        // SAFETY: `IS_INDEXED` is true.
        unsafe impl<$($type: IndexedSource),+> IndexedSource for Zip<($($type,)+)> {}
    )*};
}

crate::with_tuples!(tuples, 2..);
