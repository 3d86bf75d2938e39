//! Sources with nothing to fetch ahead: computed ones, and those that jump about in another.

use core::ops::Range;

use super::{Batch, BatchEntry, IndexedSource, Source};
use crate::fault::{self, Misuse};
use crate::number::{Index, Integer, Position, start_and_len};

/// What [`Plain`] needs to be a source.
///
/// # Safety
/// Once `check` has passed, every position below `count` can be read.
pub unsafe trait Lookup: Sync {
    /// What a position yields.
    type Item;

    /// See [`Source::WRITES`].
    const WRITES: bool = false;

    /// The number of positions.
    fn count(&self) -> usize;

    /// Finds what the lengths alone show to be wrong.
    fn check(&self) -> Result<(), Misuse>;

    /// # Safety
    /// `check` has passed, and the position is below `count`.
    unsafe fn get(&self, position: usize) -> Self::Item;
}

/// A source that is read one position at a time.
#[derive(Clone, Copy)]
#[must_use = "this step is lazy: it changes nothing, and a pipeline runs only the chain that it returns"]
pub struct Plain<L>(pub L);

// SAFETY: `Lookup` promises the same.
unsafe impl<L: Lookup> Source for Plain<L> {
    type Item = L::Item;
    type Fetched = ();
    const IS_INDEXED: bool = true;
    const BYTES: usize = 0;
    const WIDTH: usize = 1;
    const WRITES: bool = L::WRITES;

    #[inline(always)]
    fn positions(&self) -> usize {
        self.0.count()
    }

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        // The kernels add a few tiles to a position without looking for overflow.
        Misuse::unless(self.0.count() <= isize::MAX as usize, "a pipeline has at most isize::MAX items")?;
        self.0.check()
    }

    #[inline(always)]
    fn arrays(&self, _: usize, _: &mut impl FnMut(*const u8, usize)) {}

    #[inline(always)]
    unsafe fn item_at(&self, position: usize) -> Option<L::Item> {
        // SAFETY: passed on to the caller.
        Some(unsafe { self.0.get(position) })
    }

    #[inline(always)]
    unsafe fn fetch(&self, _: Batch) {}

    #[inline(always)]
    unsafe fn unpack(&self, (): &(), entry: BatchEntry) -> Option<L::Item> {
        // SAFETY: passed on to the caller.
        unsafe { self.item_at(entry.position) }
    }
}

// SAFETY: `IS_INDEXED` is true.
unsafe impl<L: Lookup> IndexedSource for Plain<L> {}

/// A function of the position.
#[derive(Clone, Copy)]
pub struct FromFn<F>(usize, F);

// SAFETY: reads no memory of its own.
unsafe impl<T, F: Fn(usize) -> T + Sync> Lookup for FromFn<F> {
    type Item = T;

    #[inline(always)]
    fn count(&self) -> usize {
        self.0
    }

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        Ok(())
    }

    #[inline(always)]
    unsafe fn get(&self, position: usize) -> T {
        // SAFETY: the caller keeps below the length. Knowing so, the compiler drops the check in `x[position]` where the
        // length is that of `x`.
        unsafe { core::hint::assert_unchecked(position < self.0) };
        self.1(position)
    }
}

/// The source `function(0)`, `function(1)`, ... of `len` items.
#[inline(always)]
pub fn from_fn<T, F: Fn(usize) -> T + Sync>(len: usize, function: F) -> Plain<FromFn<F>> {
    Plain(FromFn(len, function))
}

/// The source of the integers in a range.
#[inline(always)]
pub fn range<T: Integer>(range: Range<T>) -> Plain<FromFn<impl Fn(usize) -> T + Copy + Sync>> {
    let (start, len) = start_and_len(range);
    from_fn(len as usize, move |position| T::truncate(start.wrapping_add(position as u64)))
}

/// The source of `len` copies of `item`.
#[inline(always)]
pub fn repeat<T: Copy + Sync>(item: T, len: usize) -> Plain<FromFn<impl Fn(usize) -> T + Copy + Sync>> {
    from_fn(len, move |_| item)
}

/// `rev` and `step_by`.
#[derive(Clone, Copy)]
pub struct Strided<S, const BACKWARDS: bool>(pub S, pub usize);

// SAFETY: `step * (len.div_ceil(step) - 1)` is below `len`.
unsafe impl<S: IndexedSource, const BACKWARDS: bool> Lookup for Strided<S, BACKWARDS> {
    type Item = S::Item;
    const WRITES: bool = S::WRITES;

    #[inline(always)]
    fn count(&self) -> usize {
        self.0.positions().div_ceil(self.1.max(1))
    }

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        Misuse::unless(self.1 > 0, "step_by needs a step above 0")?;
        if BACKWARDS { self.0.check() } else { super::check_rereadable(&self.0) }
    }

    #[inline(always)]
    unsafe fn get(&self, position: usize) -> S::Item {
        let position = position * self.1;
        // SAFETY: see the impl.
        unsafe { self.0.indexed_at(if BACKWARDS { self.0.positions() - 1 - position } else { position }) }
    }
}

/// `chain`.
#[derive(Clone, Copy)]
pub struct Chain<A, B>(pub A, pub B);

// SAFETY: each position falls in one source or the other.
unsafe impl<A: IndexedSource, B: IndexedSource<Item = A::Item>> Lookup for Chain<A, B> {
    type Item = A::Item;
    const WRITES: bool = A::WRITES || B::WRITES;

    #[inline(always)]
    fn count(&self) -> usize {
        self.0.positions().saturating_add(self.1.positions())
    }

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        self.0.check().and(self.1.check())
    }

    #[inline(always)]
    unsafe fn get(&self, position: usize) -> A::Item {
        // SAFETY: see the impl.
        unsafe {
            match position.checked_sub(self.0.positions()) {
                None => self.0.indexed_at(position),
                Some(position) => self.1.indexed_at(position),
            }
        }
    }
}

/// `gather`: the items of the first source at the indices that the second yields.
#[derive(Clone, Copy)]
pub struct Gather<S, I>(pub S, pub I, pub &'static core::panic::Location<'static>);

// SAFETY: the positions are those of the indices, and each index is checked, here or by its source.
unsafe impl<S: IndexedSource, I: IndexedSource<Item: Index>> Lookup for Gather<S, I> {
    type Item = S::Item;
    const WRITES: bool = I::WRITES;

    #[inline(always)]
    fn count(&self) -> usize {
        self.1.positions()
    }

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        if I::IS_BOUNDED {
            Misuse::same_len(self.1.bound(), self.0.positions())?;
        }
        super::check_rereadable(&self.0).and(self.1.check())
    }

    #[inline(always)]
    unsafe fn get(&self, position: usize) -> S::Item {
        // SAFETY: see the impl.
        unsafe {
            let index = self.1.indexed_at(position);
            self.0.indexed_at(match const { I::IS_BOUNDED } {
                true => index.position(),
                false => fault::checked(index, self.0.positions(), self.2),
            })
        }
    }
}
