//! Where items go.

use crate::columns::{Split, Unzipped, Zipped};
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::machine::{self, LANES, Piece, Registers, Shared};
use crate::seal::Sealed;
use crate::slice::SliceMut;
use crate::source::{Batch, Shape};

/// A `SliceMut`, or a tuple of up to eight, among which tuples of items are split. This trait is sealed.
///
/// # Safety
/// Once `check_len(len)` has passed, every position below `len` can be written.
pub unsafe trait Sink: Sync + Sealed {
    /// What it takes.
    type Item: Element;

    /// How its items lie in memory.
    #[doc(hidden)]
    type Split: Split<Self::Item>;

    /// That of the items in memory, where the fields of a tuple lie apart.
    #[doc(hidden)]
    const LAYOUT: Fingerprint;

    #[doc(hidden)]
    fn check_len(&self, len: usize) -> Result<(), Misuse>;

    /// # Safety
    /// The position is below the length, and no other thread uses it.
    #[doc(hidden)]
    unsafe fn put(&self, position: usize, item: Self::Item);

    /// Writes the item that `item` gives for each slot.
    ///
    /// # Safety
    /// As for `put`, for each live position. A row of items fits in `Registers`.
    #[doc(hidden)]
    unsafe fn put_batch(&self, batch: Batch, item: impl Fn(usize) -> Self::Item);

    /// [`Self::put_batch`] for a whole warp. Rows that take a lane more than one store are first laid out in shared memory,
    /// so that each store of the warp writes one unbroken run.
    ///
    /// # Safety
    /// As for `put_batch`. The batch is striped, every lane has the same live rows, and the stage has room for a row of each.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn put_staged(&self, batch: Batch, _stage: Shared<Piece>, item: impl Fn(usize) -> Self::Item) {
        // SAFETY: the caller keeps its conditions.
        unsafe { self.put_batch(batch, item) }
    }
}

/// Whether rows of so many bytes for each lane are worth [`Sink::put_staged`]. A shorter one is one store, and a longer one
/// fills whole lines by itself.
pub(crate) const fn is_staged(row_bytes: usize) -> bool {
    row_bytes > 16 && row_bytes < 128
}

impl<T> Sealed for SliceMut<'_, T> {}

// SAFETY: the positions are the items that `from_raw_parts` was promised.
unsafe impl<T: Element> Sink for SliceMut<'_, T> {
    type Item = T;
    type Split = Zipped;
    const LAYOUT: Fingerprint = T::LAYOUT;

    #[inline(always)]
    fn check_len(&self, len: usize) -> Result<(), Misuse> {
        Misuse::same_len(len, self.len())
    }

    #[inline(always)]
    unsafe fn put(&self, position: usize, item: T) {
        // SAFETY: passed on to the caller.
        unsafe { machine::store(self.as_ptr().add(position), item) }
    }

    #[inline(always)]
    unsafe fn put_batch(&self, batch: Batch, item: impl Fn(usize) -> T) {
        // SAFETY: passed on to the caller. Rows lie a multiple of the width apart, so all are aligned if the first is.
        unsafe {
            if Registers::is_aligned(self.as_ptr().wrapping_add(batch.first), batch.shape.width) {
                batch.each_row(|row| {
                    let mut items = Registers::new();
                    batch.each_in_row(row, |entry| items.set(entry.column, item(entry.slot)));
                    items.store(0, batch.shape.width, self.as_ptr().add(row.position));
                });
            } else {
                batch.each(|entry| self.put(entry.position, item(entry.slot)));
            }
        }
    }

    #[inline(always)]
    unsafe fn put_staged(&self, batch: Batch, stage: Shared<Piece>, item: impl Fn(usize) -> T) {
        let (width, lane) = (batch.shape.width, machine::lane());
        let start_of = |position: usize| self.as_ptr().wrapping_add(position - lane as usize * width);
        // SAFETY: the lanes' rows are neighbours, so the warp's run is theirs to write. Runs are multiples of 32 bytes, so
        // all are aligned if the first is, and every lane agrees on that. Barriers part the stage's writes from its reads.
        unsafe {
            if !is_staged(width * size_of::<T>()) || !start_of(batch.first).addr().is_multiple_of(16) {
                return self.put_batch(batch, item);
            }
            machine::mark("staged store");
            batch.each_row(
                #[inline(always)]
                |row| {
                    let mut items = Registers::new();
                    batch.each_in_row(row, |entry| items.set(entry.column, item(entry.slot)));
                    machine::warp_barrier();
                    stage.cast::<T>().write_group(lane * width as u32, width, &items, 0);
                    machine::warp_barrier();
                    let (to, pieces) = (start_of(row.position).cast::<Piece>(), width * size_of::<T>() * 2);
                    for turn in 0..pieces.div_ceil(LANES as usize) as u32 {
                        let (piece, mut words) = (turn * LANES + lane, Registers::new());
                        if piece < pieces as u32 {
                            stage.read_group(piece, 1, &mut words, 0);
                            words.store(0, 1, to.add(piece as usize));
                        }
                    }
                },
            );
        }
    }
}

/// A slice that is changed in place, and takes each item with whether it is new. Rows with nothing new are not written.
#[doc(hidden)]
pub struct Sparse<'a, T>(pub SliceMut<'a, T>);

impl<T> Sealed for Sparse<'_, T> {}

// SAFETY: the positions are the slice's.
unsafe impl<T: Element> Sink for Sparse<'_, T> {
    type Item = (bool, T);
    type Split = Zipped;
    const LAYOUT: Fingerprint = T::LAYOUT;

    #[inline(always)]
    fn check_len(&self, len: usize) -> Result<(), Misuse> {
        self.0.check_len(len)
    }

    #[inline(always)]
    unsafe fn put(&self, position: usize, (is_new, item): (bool, T)) {
        if is_new {
            // SAFETY: the slice's method has the same conditions.
            unsafe { self.0.put(position, item) }
        }
    }

    #[inline(always)]
    unsafe fn put_batch(&self, batch: Batch, item: impl Fn(usize) -> (bool, T)) {
        batch.each_row(|row| {
            let mut has_new = false;
            batch.each_in_row(row, |entry| has_new |= item(entry.slot).0);
            let one_row =
                Batch { shape: Shape { rows: 1, ..batch.shape }, first: row.position, live: has_new.into(), ..batch };
            // SAFETY: that is a live row of the caller's batch.
            unsafe { self.0.put_batch(one_row, |slot| item(row.slot + slot).1) }
        });
    }
}

macro_rules! tuples {
    ($(($($type:ident $index:tt),+))*) => {$(
        // SAFETY: `check_len` asks every sink.
        unsafe impl<$($type: Sink),+> Sink for ($($type,)+) {
            type Item = ($($type::Item,)+);
            type Split = Unzipped;
            const LAYOUT: Fingerprint = Fingerprint::of::<()>()$(.and($type::LAYOUT))+;

            #[inline(always)]
            fn check_len(&self, len: usize) -> Result<(), Misuse> {
                Ok(())$(.and(self.$index.check_len(len)))+
            }

            #[inline(always)]
            unsafe fn put(&self, position: usize, item: Self::Item) {
                // SAFETY: passed on to the caller.
                unsafe { $(self.$index.put(position, item.$index);)+ }
            }

            #[inline(always)]
            unsafe fn put_batch(&self, batch: Batch, item: impl Fn(usize) -> Self::Item) {
                // SAFETY: passed on to the caller.
                unsafe { $(self.$index.put_batch(batch, |slot| item(slot).$index);)+ }
            }

            #[inline(always)]
            unsafe fn put_staged(&self, batch: Batch, stage: Shared<Piece>, item: impl Fn(usize) -> Self::Item) {
                // SAFETY: each sink has the same positions, and a field is no larger than its tuple.
                unsafe { $(self.$index.put_staged(batch, stage, |slot| item(slot).$index);)+ }
            }
        }
    )*};
}

crate::with_tuples!(tuples);
