//! Indices and offsets of either width, behind one kernel.

use core::panic::Location;

use crate::fault::{Cause, Misuse};
use crate::number::Index;
use crate::simt;
use crate::slice::Slice;
use crate::source::{IndexedSource, Lookup};

/// A slice of `u32`s or of `u64`s, read as `usize`s. As `Plain(indices)` it is a source.
#[derive(Clone, Copy)]
pub struct Indices<'a> {
    words: Slice<'a, u32>,
    is_wide: bool,
}

impl<'a> Indices<'a> {
    /// Each index is one of the words, or two aligned ones if `is_wide`.
    #[inline(always)]
    pub fn new(words: Slice<'a, u32>, is_wide: bool) -> Self {
        Self { words, is_wide }
    }

    /// The items of a slice.
    #[inline(always)]
    pub fn of<I: Index>(indices: Slice<'a, I>) -> Self {
        // SAFETY: the same bytes, which are all set.
        let words = unsafe { Slice::from_raw_parts(indices.as_ptr().cast(), indices.len() * (size_of::<I>() / 4)) };
        Self { words, is_wide: size_of::<I>() == 8 }
    }
}

// SAFETY: `check` shows that wide indices are aligned, and `count` leaves out half a one.
unsafe impl Lookup for Indices<'_> {
    type Item = usize;

    #[inline(always)]
    fn count(&self) -> usize {
        self.words.len() >> u32::from(self.is_wide)
    }

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        Misuse::unless(!self.is_wide || self.words.as_ptr().cast::<u64>().is_aligned(), "misaligned indices")
    }

    #[inline(always)]
    unsafe fn get(&self, position: usize) -> usize {
        // SAFETY: see the impl.
        unsafe {
            match self.is_wide {
                true => simt::load(self.words.as_ptr().cast::<usize>().add(position)),
                false => self.words.indexed_at(position) as usize,
            }
        }
    }
}

/// Faults if the offset at `position` is below the one before it, or past `len`.
///
/// # Safety
/// The offsets have passed their check, and have that position.
#[inline(always)]
pub unsafe fn check(offsets: &impl Lookup<Item = usize>, position: usize, len: usize) {
    // SAFETY: passed on to the caller.
    let (previous, offset) = unsafe { (offsets.get(position.saturating_sub(1)), offsets.get(position)) };
    if offset > len {
        simt::raise(Cause::OffsetPastEnd, offset as u64, len as u64, Location::caller());
    } else if offset < previous && previous <= len {
        simt::raise(Cause::OffsetFalls, offset as u64, previous as u64, Location::caller());
    }
}
