//! An address in either memory, for code that works on a table in both. Which one it is is known after inlining.

use super::atomic::{narrow, wide};
use super::{Registers, Word};

/// The word that an atomic instruction works on, or the start of some such words.
pub enum Address<W> {
    /// One in global memory, which the whole GPU shares.
    Global(*mut W),
    /// One in the block's shared memory.
    Shared(u32),
}

impl<W> Clone for Address<W> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<W> Copy for Address<W> {}

impl<W> Address<W> {
    /// Whether it is in shared memory.
    #[inline(always)]
    pub fn is_shared(self) -> bool {
        matches!(self, Self::Shared(_))
    }

    /// The address of a `U` that is so many bytes further on.
    #[inline(always)]
    pub fn at<U>(self, bytes: usize) -> Address<U> {
        match self {
            Self::Global(start) => Address::Global(start.wrapping_byte_add(bytes).cast()),
            Self::Shared(start) => Address::Shared(start.wrapping_add(bytes as u32)),
        }
    }
}

impl<W: Copy> Address<W> {
    /// Reads an item that an atomic word guards. In shared memory this goes by atomic words, since the tools that look for races
    /// there know of no order but that of barriers.
    ///
    /// # Safety
    /// The item is valid, and no thread writes it meanwhile. In shared memory it has whole, aligned words to itself.
    #[inline(always)]
    pub unsafe fn read(self) -> W {
        let mut registers = Registers::<W>::new();
        // SAFETY: the caller vouches for the item, and the registers have room for it in whole words.
        unsafe {
            if let Self::Global(address) = self {
                return super::load(address);
            }
            for index in 0..size_of::<W>().div_ceil(4) {
                registers.words().add(index).write(Word::new(narrow::load(self.at(4 * index), false)));
            }
            registers.get(0)
        }
    }

    /// The store that goes with [`Self::read`].
    ///
    /// # Safety
    /// There is room as for that function, aligned for the item, which no other thread uses meanwhile.
    #[inline(always)]
    pub unsafe fn write(self, item: W) {
        let mut registers = Registers::<W>::new();
        // SAFETY: as in `read`.
        unsafe {
            if let Self::Global(address) = self {
                return super::store(address, item);
            }
            registers.set(0, item);
            let (words, is_wide) = (registers.words(), align_of::<W>() >= 8);
            let word = |index: usize| super::freeze(*words.add(index));
            for index in 0..if is_wide { size_of::<W>() / 8 } else { size_of::<W>().div_ceil(4) } {
                if is_wide {
                    let both = u64::from(word(2 * index)) | u64::from(word(2 * index + 1)) << 32;
                    wide::publish(self.at(8 * index), both, false);
                } else {
                    narrow::publish(self.at(4 * index), word(index), false);
                }
            }
        }
    }
}
