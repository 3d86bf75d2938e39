//! Indices and offsets of any type behind one kernel, and those that have been checked before the call.

use core::fmt;
use core::panic::Location;

use crate::argument::{Argument, Borrowed, Elided};
use crate::fault::{Cause, Misuse};
use crate::fingerprint::Fingerprint;
use crate::machine;
use crate::number::Index;
use crate::seal::Sealed;
use crate::slice::Slice;
use crate::source::{Batch, BatchEntry, IndexedSource, Source};

/// A slice of any [`Index`] type, read as `usize`s, or the multiples of a step.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct AnyIndices<'a> {
    /// Only ever read inside a kernel, so it need not be made blind.
    words: Slice<'a, u32>,
    count: usize,
    /// With a width of zero, entry `n` is `n * step`, but at most `end`.
    step: usize,
    end: usize,
    /// The bytes of one.
    width: u32,
    is_signed: u32,
}

impl<'a> AnyIndices<'a> {
    /// The items of a slice.
    #[inline(always)]
    pub fn of<I: Index>(indices: Slice<'a, I>) -> Self {
        // SAFETY: these are the same bytes, which are all set.
        let words = unsafe { Slice::from_raw_parts(indices.as_ptr().cast(), indices.len() * (size_of::<I>() / 4)) };
        Self {
            words,
            count: indices.len(),
            step: 0,
            end: 0,
            width: size_of::<I>() as u32,
            is_signed: I::IS_SIGNED.into(),
        }
    }

    /// No indices.
    #[inline(always)]
    pub fn none() -> Self {
        // SAFETY: there are no items.
        Self::of(unsafe { Slice::<u32>::from_raw_parts(core::ptr::dangling(), 0) })
    }

    /// The number of indices.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.count
    }

    /// One index, without a look at its sign.
    ///
    /// # Safety
    /// The position is below the count.
    #[inline(always)]
    pub unsafe fn get(&self, position: usize) -> usize {
        // SAFETY: the words are those of so many aligned indices of this width.
        unsafe {
            match self.width {
                4 => self.words.indexed_at(position) as usize,
                8 => machine::load(self.words.as_ptr().cast::<usize>().add(position)),
                _ => position.wrapping_mul(self.step).min(self.end),
            }
        }
    }

    /// What [`Self::get`] gave with its sign extended, if that is below zero.
    #[inline(always)]
    fn negative(&self, index: usize) -> Option<usize> {
        let signed = if self.width == 4 { index as i32 as isize } else { index as isize };
        (self.is_signed != 0 && signed < 0).then_some(signed as usize)
    }

    /// `end`, or less, so that no negative index that [`Self::get`] gives is below it.
    #[inline(always)]
    fn end_of_positive(&self, end: usize) -> usize {
        if self.is_signed == 0 { end } else { end.min(1 << (8 * self.width - 1)) }
    }

    /// One index. This faults unless it is in `0..len`.
    ///
    /// # Safety
    /// The position is below the count.
    #[inline(always)]
    pub unsafe fn get_below(&self, position: usize, len: usize) -> usize {
        // SAFETY: the two methods have one condition.
        let index = unsafe { self.get(position) };
        if index >= self.end_of_positive(len) {
            let (cause, shown) = self.negative(index).map_or((Cause::Index, index), |at| (Cause::NegativeIndex, at));
            machine::raise(cause, shown as u64, len as u64, Location::caller());
        }
        index
    }

    /// Faults if the offset at `position` is negative, below the one before it, or past `len`.
    ///
    /// # Safety
    /// The position is below the count.
    #[inline(always)]
    pub unsafe fn check_offset(&self, position: usize, len: usize) {
        // SAFETY: neither position is past the caller's.
        let (previous, offset) = unsafe { (self.get(position.saturating_sub(1)), self.get(position)) };
        // A fall from an offset that is itself wrong is left to that offset's thread to report.
        let falls = (offset < previous) & (previous <= len) & self.negative(previous).is_none();
        if (offset >= self.end_of_positive(len.saturating_add(1))) | falls {
            let (cause, shown, other) = match self.negative(offset) {
                Some(negative) => (Cause::NegativeOffset, negative, 0),
                None if falls => (Cause::OffsetFalls, offset, previous),
                None => (Cause::OffsetPastEnd, offset, len),
            };
            machine::raise(cause, shown as u64, other as u64, Location::caller());
        }
    }
}

/// Indices that were checked against a length when their `DeviceIndices` was made. The caller passes `&DeviceIndices`.
///
/// They are [`Indexed`](crate::items::Indexed) items of type `usize`. As the argument of `gather` or of `scatter_to`
/// they are not checked again, so the call need not wait.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Indices<'a> {
    indices: AnyIndices<'a>,
    bound: usize,
}

impl<'a> Indices<'a> {
    /// # Safety
    /// The indices are those of a slice, and each is in `0..bound`.
    #[doc(hidden)]
    pub unsafe fn new(indices: AnyIndices<'a>, bound: usize) -> Self {
        Self { indices, bound }
    }
}

impl fmt::Debug for Indices<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Indices").field("len", &self.indices.count).field("bound", &self.bound).finish()
    }
}

impl Sealed for Indices<'_> {}

// SAFETY: the positions are those of the indices, and `new` was promised the bound.
unsafe impl Source for Indices<'_> {
    type Item = usize;
    type Fetched = ();
    const IS_INDEXED: bool = true;
    const BYTES: usize = 0;
    const WIDTH: usize = 1;
    const IS_BOUNDED: bool = true;

    #[inline(always)]
    fn bound(&self) -> usize {
        self.bound
    }

    #[inline(always)]
    fn positions(&self) -> usize {
        self.indices.count
    }

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        Ok(())
    }

    #[inline(always)]
    fn arrays(&self, _: usize, _: &mut impl FnMut(*const u8, usize)) {}

    #[inline(always)]
    unsafe fn item_at(&self, position: usize) -> Option<usize> {
        let AnyIndices { words, width, .. } = self.indices;
        // A branch on the width would come between one item's loads and the next one's. So a narrow index is loaded
        // twice, where a wide one has its two halves.
        let (low, is_wide) = (position << (width / 8), width == 8);
        // SAFETY: the caller keeps below the count, and `new` is never given the multiples of a step.
        let (low, high) = unsafe { (words.indexed_at(low), words.indexed_at(low + usize::from(is_wide))) };
        Some(low as usize | (if is_wide { high as usize } else { 0 }) << 32)
    }

    #[inline(always)]
    unsafe fn fetch(&self, _: Batch) {}

    #[inline(always)]
    unsafe fn unpack(&self, (): &(), entry: BatchEntry) -> Option<usize> {
        // SAFETY: a live entry is below the count.
        unsafe { self.item_at(entry.position) }
    }
}

// SAFETY: `IS_INDEXED` is true.
unsafe impl IndexedSource for Indices<'_> {}

/// Segments that need no check, so that a call with them need not wait. The caller passes `&DeviceSegments`, or the
/// pipeline makes [even](Self::even) ones itself.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Segments<'a> {
    offsets: AnyIndices<'a>,
    /// The number of items that the offsets were checked against, and their greatest difference. Both are `usize::MAX` for
    /// offsets that the kernel must check.
    items: usize,
    longest: usize,
}

impl Segments<'_> {
    /// `items` items in segments of `len`, of which the last may be shorter. A `len` of 0 makes the call an error.
    #[inline(always)]
    pub fn even(items: usize, len: usize) -> Self {
        // Without this, the last offset could overflow.
        let step = len.min(items.max(1));
        let count = if step == 0 { 0 } else { items.div_ceil(step).saturating_add(1) };
        Self { offsets: AnyIndices { count, step, end: items, width: 0, ..AnyIndices::none() }, items, longest: step }
    }

    /// The number of segments.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.offsets.count.saturating_sub(1)
    }

    /// Whether there are no segments.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

#[doc(hidden)]
impl<'a> Segments<'a> {
    /// # Safety
    /// The offsets rise within `0..=items`, by at most `longest` at a time.
    pub unsafe fn checked(offsets: AnyIndices<'a>, items: usize, longest: usize) -> Self {
        Self { offsets, items, longest }
    }

    #[inline(always)]
    pub fn unchecked(offsets: AnyIndices<'a>) -> Self {
        Self { offsets, items: usize::MAX, longest: usize::MAX }
    }

    #[inline(always)]
    pub fn offsets(&self) -> &AnyIndices<'a> {
        &self.offsets
    }

    /// The length of the longest segment, if the offsets need no check.
    #[inline(always)]
    pub fn longest(&self) -> Option<usize> {
        (self.longest != usize::MAX).then_some(self.longest)
    }

    /// The length of every segment but the last, if they are even.
    #[inline(always)]
    pub fn even_len(&self) -> Option<usize> {
        (self.offsets.width == 0).then_some(self.offsets.step)
    }

    /// The number of offsets that a kernel must check.
    #[inline(always)]
    pub fn to_check(&self) -> usize {
        if self.longest().is_some() { 0 } else { self.offsets.count }
    }

    /// Finds what the lengths alone show to be wrong with these as the segments of `len` items.
    #[inline(always)]
    pub fn check(&self, len: usize) -> Result<(), Misuse> {
        Misuse::unless(self.offsets.width > 0 || self.offsets.step > 0, "even segments need a length above 0")?;
        Misuse::unless(
            self.offsets.count > 0,
            "there must be one more offset than segments, so at least one, but there are no offsets",
        )?;
        if self.longest().is_some() { Misuse::same_len(self.items, len) } else { Ok(()) }
    }
}

impl fmt::Debug for Segments<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Segments").field("len", &self.len()).finish_non_exhaustive()
    }
}

/// What says where segments lie: a `Slice` of offsets, which the call checks, or [`Segments`]. This trait is sealed.
pub trait Offsets<'a>: Sealed {
    #[doc(hidden)]
    fn into_segments(self) -> Segments<'a>;
}

impl Sealed for Segments<'_> {}

impl<'a, I: Index> Offsets<'a> for Slice<'a, I> {
    #[inline(always)]
    fn into_segments(self) -> Segments<'a> {
        Segments::unchecked(AnyIndices::of(self))
    }
}

impl<'a> Offsets<'a> for Segments<'a> {
    #[inline(always)]
    fn into_segments(self) -> Self {
        self
    }
}

macro_rules! arguments {
    ($($name:ident),*) => {$(
        // SAFETY: the address is a device address, nothing is owned, and no safe method reads an item.
        unsafe impl Argument for $name<'_> {
            type Kind = Borrowed;
            const LAYOUT: Fingerprint = Fingerprint::of::<Self>().name(stringify!($name));
        }

        impl<'a> Elided<'a> for fn($name<'_>) {
            type Full = $name<'a>;
        }
    )*};
}

arguments!(AnyIndices, Indices, Segments);
