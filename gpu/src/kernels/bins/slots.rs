//! Bins in shared memory.

use crate::op::BinaryOp;
use crate::simt::{self, Shared, piece_bytes};

/// The bytes from one value to the next in shared memory: an odd number of its pieces, so that neighbouring lanes' values
/// are in different banks.
pub const fn stride<T>() -> u32 {
    let piece = piece_bytes(size_of::<T>());
    (((size_of::<T>() / piece) | 1) * piece) as u32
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
    pub fn value(self, index: u32) -> Shared<T> {
        self.values.cast::<u8>().skip(index * stride::<T>()).cast()
    }

    /// # Safety
    /// As for [`Shared`], and the slot has a value if `is_full`.
    #[inline(always)]
    pub unsafe fn get(self, index: u32, is_full: bool) -> Option<T> {
        // SAFETY: the caller vouches for the slot.
        if is_full { Some(unsafe { self.value(index).read(0) }) } else { None }
    }

    /// # Safety
    /// As for [`Self::get`].
    #[inline(always)]
    pub unsafe fn combine(self, index: u32, is_full: bool, value: T, op: &impl BinaryOp<T>) {
        // SAFETY: the caller vouches for the slot.
        unsafe {
            // If a predicated load met the other case in one store, each copy of this would keep registers of its own.
            if is_full {
                self.value(index).write(0, op.apply(self.value(index).read(0), value));
            } else {
                simt::aside(|| self.value(index).write(0, value));
            }
        }
    }
}
