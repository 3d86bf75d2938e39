//! Where the items of a gather, a scatter, an expansion and a swap go.

use core::panic::Location;

use devvec::__gpu::fault::Cause;
use devvec::__gpu::kernels::scatter::Claims;
use devvec::__gpu::kernels::transfer::Route;
use devvec::__gpu::machine;
use devvec::__gpu::number::Index;
use devvec::__gpu::source::IndexedSource;
use devvec::kernel::*;

/// What unsigned indices are checked against, which may be the bits of signed ones.
#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct Bound {
    /// The length that they must be below.
    pub len: usize,
    /// The greatest bits that are not a negative index.
    pub greatest: usize,
}

impl Bound {
    #[inline(always)]
    fn check(self, index: usize) {
        if index >= self.len.min(self.greatest.saturating_add(1)) {
            let (cause, sign) =
                if index > self.greatest { (Cause::NegativeIndex, !self.greatest) } else { (Cause::Index, 0) };
            machine::raise(cause, (index | sign) as u64, self.len as u64, Location::caller());
        }
    }
}

pub struct Gathering<'a, I, const CHECKS: bool> {
    pub indices: Slice<'a, I>,
    pub bound: Bound,
}

// SAFETY: an index is checked, or the pipeline's caller vouches for it. Each move writes the item of its own number.
unsafe impl<I: Index, const CHECKS: bool> Route for Gathering<'_, I, CHECKS> {
    type Index = I;
    const INSPECTS: bool = CHECKS;
    const CHECKS_MOVES: bool = CHECKS;

    #[inline(always)]
    unsafe fn index(&self, number: usize) -> I {
        // SAFETY: there is an index for each move.
        unsafe { self.indices.indexed_at(number) }
    }

    #[inline(always)]
    fn origin(&self, _: usize, index: I) -> usize {
        index.position()
    }

    #[inline(always)]
    fn bounded(&self, index: I) -> usize {
        index.position()
    }

    #[inline(always)]
    fn check(&self, greatest: usize) {
        self.bound.check(greatest);
    }
}

pub struct Scattering<'a, I> {
    pub indices: Slice<'a, I>,
    pub bound: Bound,
    /// By index.
    pub claims: Claims,
    /// By position.
    pub losers: Claims,
}

// SAFETY: the inspection checks every index, and leaves one position for each that is not a loser.
unsafe impl<I: Index> Route for Scattering<'_, I> {
    /// With whether its position is a loser.
    type Index = (I, bool);
    const INSPECTS: bool = true;

    #[inline(always)]
    unsafe fn index(&self, number: usize) -> (I, bool) {
        // SAFETY: there is an index and a bit for each move, and the inspection is over.
        unsafe { (self.indices.indexed_at(number), self.losers.is_claimed(number)) }
    }

    #[inline(always)]
    unsafe fn inspected_index(&self, number: usize) -> (I, bool) {
        // SAFETY: there is an index for each move.
        (unsafe { self.indices.indexed_at(number) }, false)
    }

    #[inline(always)]
    fn target(&self, _: usize, (index, is_loser): (I, bool)) -> Option<usize> {
        (!is_loser).then(|| index.position())
    }

    #[inline(always)]
    fn bounded(&self, (index, _): (I, bool)) -> usize {
        index.position()
    }

    #[inline(always)]
    fn check(&self, greatest: usize) {
        self.bound.check(greatest);
    }

    #[inline(always)]
    unsafe fn note(&self, number: usize, (index, _): (I, bool)) {
        // SAFETY: there is a claim for each index below the bound, and a bit for each move.
        unsafe {
            if !self.claims.claim(index.position()) {
                self.losers.claim(number);
            }
        }
    }
}

/// So many items of an expansion search for their origins between the same two.
pub const GROUP: usize = 128;

pub struct Expanding<'a> {
    /// The inclusive sums of the counts.
    pub ends: Slice<'a, u64>,
    /// The origin of the first item of each [`GROUP`], and then that of the last item.
    pub origins: Slice<'a, usize>,
}

// SAFETY: the search keeps between two origins. Each move writes the item of its own number.
unsafe impl Route for Expanding<'_> {
    type Index = [usize; 2];

    #[inline(always)]
    unsafe fn index(&self, number: usize) -> [usize; 2] {
        // SAFETY: there is an origin for each group, and one more.
        unsafe { [self.origins.indexed_at(number / GROUP), self.origins.indexed_at(number / GROUP + 1)] }
    }

    #[inline(always)]
    fn is_open(&self, [first, last]: [usize; 2]) -> bool {
        first < last
    }

    #[inline(always)]
    fn narrow(&self, number: usize, [first, last]: &mut [usize; 2]) {
        // A search that is over stays where it is, because its origin ends after the item.
        let middle = (*first + *last) / 2;
        // SAFETY: each origin has an end.
        let is_before = unsafe { self.ends.indexed_at(middle) } <= number as u64;
        (*first, *last) = if is_before { (middle + 1, *last) } else { (*first, middle) };
    }

    #[inline(always)]
    fn origin(&self, _: usize, [first, _]: [usize; 2]) -> usize {
        first
    }
}

pub struct Swapping {
    pub len: usize,
    pub is_mirrored: bool,
}

// SAFETY: both orders are permutations of the length.
unsafe impl Route for Swapping {
    type Index = ();
    const SWAPS: bool = true;

    #[inline(always)]
    unsafe fn index(&self, _: usize) {}

    #[inline(always)]
    fn target(&self, number: usize, (): ()) -> Option<usize> {
        Some(if self.is_mirrored { self.len - 1 - number } else { number })
    }
}
