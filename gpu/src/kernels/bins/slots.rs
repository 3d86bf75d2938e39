//! Bins in shared memory.

use crate::machine::{self, Shared, piece_bytes};
use crate::op::BinaryOp;

/// How a [large](machine::is_large) value lies in shared memory. Moved in whole words it stays packed in registers. Moved as
/// single bytes it would take one for each, and the driver's compiler would need many seconds to allocate them.
#[derive(Clone, Copy)]
#[repr(C, align(4))]
struct InWords<T>(T);

/// The bytes from one value to the next in shared memory: an odd number of its pieces, so that neighbouring lanes' values
/// are in different banks.
pub const fn stride<T>() -> u32 {
    let size = if machine::is_large::<T>() { size_of::<InWords<T>>() } else { size_of::<T>() };
    let piece = piece_bytes(size);
    (((size / piece) | 1) * piece) as u32
}

/// Values in shared memory, with an array of tags after them that says which are in use.
#[derive(Clone, Copy)]
pub struct Slots<T, Tag> {
    values: Shared<T>,
    pub tags: Shared<Tag>,
}

impl<T: Copy, Tag: Copy> Slots<T, Tag> {
    /// The block's `len` values.
    #[inline(always)]
    pub fn new(len: u32) -> Self {
        Self { values: Shared::at(0), tags: Shared::at((len * stride::<T>()).next_multiple_of(16)) }
    }

    #[inline(always)]
    fn value<U>(self, index: u32) -> Shared<U> {
        self.values.cast::<u8>().skip(index * stride::<T>()).cast()
    }

    /// # Safety
    /// As for [`Shared`], and the slot has a value.
    #[inline(always)]
    unsafe fn read(self, index: u32) -> T {
        // SAFETY: the caller vouches for the slot, which the stride has sized and aligned for this type.
        unsafe {
            if const { machine::is_large::<T>() } {
                self.value::<InWords<T>>(index).read(0).0
            } else {
                self.value(index).read(0)
            }
        }
    }

    /// # Safety
    /// As for [`Shared`].
    #[inline(always)]
    pub unsafe fn write(self, index: u32, value: T) {
        // SAFETY: the caller vouches for the slot, which the stride has sized and aligned for this type.
        unsafe {
            if const { machine::is_large::<T>() } {
                self.value(index).write(0, InWords(value))
            } else {
                self.value(index).write(0, value)
            }
        }
    }

    /// # Safety
    /// As for [`Shared`], and the slot has a value if `is_full`.
    #[inline(always)]
    pub unsafe fn get(self, index: u32, is_full: bool) -> Option<T> {
        // SAFETY: the caller vouches for the slot.
        if is_full { Some(unsafe { self.read(index) }) } else { None }
    }

    /// # Safety
    /// As for [`Self::get`].
    #[inline(always)]
    pub unsafe fn combine(self, index: u32, is_full: bool, value: T, op: &impl BinaryOp<T>) {
        // SAFETY: the caller vouches for the slot.
        unsafe {
            // If a predicated load met the other case in one store, each copy of this would keep registers of its own.
            if is_full {
                self.write(index, op.apply(self.read(index), value));
            } else {
                machine::aside(|| self.write(index, value));
            }
        }
    }
}
