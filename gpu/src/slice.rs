//! Device memory as a pipeline sees it.

use core::marker::PhantomData;
use core::panic::Location;
use core::{fmt, ops};

use crate::argument::{Argument, Borrowed};
use crate::element::Element;
use crate::fault::{self, Cause, Misuse};
use crate::fingerprint::Fingerprint;
use crate::machine::{self, Registers};
use crate::source::{Batch, BatchEntry, IndexedSource, Source, width_for};

/// Device memory that a pipeline reads: a source of its items, which a closure can also capture and index.
///
/// Its items can be read only inside closures. The rest of the body also runs on the host, where they are not.
#[repr(C)]
pub struct Slice<'a, T> {
    start: *const T,
    len: usize,
    /// The length, or zero in the run of the body that only plans. In an argument whose length is still on the device, it is
    /// the complement of the scale that [`Self::counted`] was given.
    readable: usize,
    borrow: PhantomData<&'a [T]>,
}

impl<T> Clone for Slice<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slice<'_, T> {}

/// Shows the length, since the items cannot be read everywhere.
impl<T> fmt::Debug for Slice<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Slice").field("len", &self.len).finish_non_exhaustive()
    }
}

// SAFETY: it stands for a `&[T]`.
unsafe impl<T: Sync> Sync for Slice<'_, T> {}

impl<'a, T: Element> Slice<'a, T> {
    /// # Safety
    /// `len` items at `start` are valid and stay unchanged for `'a`, on the device that runs the pipeline.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn from_raw_parts(start: *const T, len: usize) -> Self {
        Self { start, len, readable: len, borrow: PhantomData }
    }

    /// Makes the length only a bound, unless `scale` is zero. There are `scale` items for each that the call's count has.
    ///
    /// # Safety
    /// No body gets the slice before [`Argument::set_count`] has been called.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn counted(self, scale: u32) -> Self {
        Self { readable: if scale == 0 { self.len } else { !(scale as usize) }, ..self }
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn as_ptr(&self) -> *const T {
        self.start
    }

    /// The address of the items, for a caller that is about to use them. This faults if the slice is blind.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn readable_ptr(&self) -> *const T {
        if cfg!(not(target_arch = "nvptx64")) && self.readable != self.len {
            machine::raise(Cause::EagerRead, 0, 0, Location::caller());
        }
        self.start
    }

    /// `len` items from `start` on, which are blind if these are.
    ///
    /// # Safety
    /// They are inside this slice, or there are none.
    #[inline(always)]
    pub(crate) unsafe fn part(self, start: usize, len: usize) -> Self {
        let readable = if self.readable == self.len { len } else { 0 };
        Self { start: self.start.wrapping_add(start), len, readable, ..self }
    }

    /// The number of items.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no items.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// All the items, for a closure to use the methods of Rust's slices on.
    #[inline(always)]
    #[track_caller]
    pub fn as_slice(&self) -> &'a [T] {
        // SAFETY: the slice is not blind, so this is the device that `from_raw_parts` was promised the items on.
        unsafe { core::slice::from_raw_parts(self.readable_ptr(), self.len) }
    }

    /// The item at `index`, if there is one.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self, index: usize) -> Option<T> {
        self.as_slice().get(index).copied()
    }
}

impl<T: Element> ops::Index<usize> for Slice<'_, T> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: usize) -> &T {
        fault::check_index(index, self.len, Location::caller());
        // SAFETY: just checked.
        unsafe { self.as_slice().get_unchecked(index) }
    }
}

// SAFETY: the address is a device address, and nothing is owned.
unsafe impl<T: Element> Argument for Slice<'_, T> {
    type Kind = Borrowed;
    const LAYOUT: Fingerprint = Fingerprint::of::<Self>().field::<T>(0);
    const INPUT_BYTES: usize = size_of::<T>();

    #[inline(always)]
    fn blind(&mut self) {
        self.readable = 0;
    }

    #[inline(always)]
    fn set_count(&mut self, count: usize) {
        if self.readable != self.len {
            self.len = self.len.min(count.wrapping_mul(!self.readable));
            self.readable = self.len;
        }
    }

    #[inline(always)]
    unsafe fn map_inputs(&mut self, same: &mut impl FnMut(*const u8) -> *const u8) {
        self.start = same(self.start.cast()).cast();
    }
}

// SAFETY: the positions are the items that `from_raw_parts` was promised.
unsafe impl<T: Element> Source for Slice<'_, T> {
    type Item = T;
    /// The items, and whether they fitted.
    type Fetched = (Registers<T>, bool);
    const IS_INDEXED: bool = true;
    const IS_ARRAY: bool = true;
    const BYTES: usize = size_of::<T>();
    const WIDTH: usize = width_for(size_of::<T>());

    #[inline(always)]
    fn positions(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        Misuse::unless(size_of::<T>() > 0 || self.len <= isize::MAX as usize, "a pipeline has at most isize::MAX items")
    }

    #[inline(always)]
    fn arrays(&self, position: usize, visit: &mut impl FnMut(*const u8, usize)) {
        visit(self.start.wrapping_add(position).cast(), size_of::<T>());
    }

    #[inline(always)]
    unsafe fn item_at(&self, position: usize) -> Option<T> {
        // SAFETY: the caller keeps below the length.
        Some(unsafe { machine::load(self.start.add(position)) })
    }

    #[inline(always)]
    unsafe fn fetch(&self, batch: Batch) -> Self::Fetched {
        let (mut items, width) = (Registers::new(), batch.shape.width);
        let fits = batch.shape.slots() <= Registers::<T>::CAPACITY;
        // SAFETY: the caller keeps the batch below the length, and the slots fit. Rows lie a multiple of the width
        // apart, so all are aligned if the first is.
        unsafe {
            if fits && Registers::is_aligned(self.start.wrapping_add(batch.first), width) {
                batch.each_row(|row| items.load(row.slot, width, self.start.add(row.position)));
            } else if fits && (size_of::<T>() < 4 || batch.shape.rows <= 4) {
                // A row at a time, or every narrow item of the batch would take a register of its own.
                batch.each_row(|row| {
                    machine::aside(|| {
                        let mut loaded = Registers::new();
                        batch.each_in_row(row, |entry| loaded.set(entry.column, self.indexed_at(entry.position)));
                        items.set_packed(row.slot, width, &loaded);
                    });
                });
            } else if fits {
                // This is long enough to get its branch anyway.
                batch.each(|entry| items.set(entry.slot, self.indexed_at(entry.position)));
            }
        }
        (items, fits)
    }

    #[inline(always)]
    unsafe fn unpack(&self, (items, fits): &Self::Fetched, entry: BatchEntry) -> Option<T> {
        // SAFETY: `fetch` set the slot if it fitted.
        unsafe { if *fits { Some(items.get_packed(entry.slot)) } else { self.item_at(entry.position) } }
    }
}

// SAFETY: `IS_INDEXED` is true.
unsafe impl<T: Element> IndexedSource for Slice<'_, T> {}

/// Device memory that a pipeline or a block kernel writes to, or changes in place.
#[repr(C)]
pub struct SliceMut<'a, T> {
    items: Slice<'a, T>,
    borrow: PhantomData<&'a mut [T]>,
}

impl<T> fmt::Debug for SliceMut<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SliceMut").field("len", &self.items.len).finish_non_exhaustive()
    }
}

impl<'a, T: Element> SliceMut<'a, T> {
    /// # Safety
    /// `len` items at `start` are for this slice alone for `'a`, on the device that runs the pipeline.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn from_raw_parts(start: *mut T, len: usize) -> Self {
        // SAFETY: `items` is read only through `alias`.
        Self { items: unsafe { Slice::from_raw_parts(start, len) }, borrow: PhantomData }
    }

    /// # Safety
    /// The items are for this slice alone.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn from_slice(items: Slice<'a, T>) -> Self {
        Self { items, borrow: PhantomData }
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn as_ptr(&self) -> *mut T {
        self.items.start.cast_mut()
    }

    /// The same items as a source, for an algorithm that works in place.
    ///
    /// # Safety
    /// No user's code gets the alias, and the algorithm never reads an item while another thread may change it.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn alias(&self) -> Slice<'a, T> {
        self.items
    }

    /// The number of items.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.items.len
    }

    /// Whether there are no items.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }
}

// SAFETY: the address is a device address, and nothing is owned.
unsafe impl<T: Element> Argument for SliceMut<'_, T> {
    type Kind = Borrowed;
    const LAYOUT: Fingerprint = Slice::<T>::LAYOUT;

    #[inline(always)]
    fn blind(&mut self) {
        self.items.blind();
    }

    #[inline(always)]
    fn set_count(&mut self, count: usize) {
        self.items.set_count(count);
    }
}
