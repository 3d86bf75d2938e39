//! Lazy inputs. Every kernel reads through [`Source`], so a chain of adaptors fuses into it.
//!
//! A source has a number of positions, each of which yields one item or, after a filter, none. There are two ways to
//! read it. [`Source::item_at`] reads one position. The fast way has two steps: [`Source::fetch`] issues the widest
//! loads for a whole [`Batch`] of positions, and only then does [`Source::unpack`] run the closures on each, so that
//! no branch in a user's code comes between the loads.

use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::machine;
use crate::seal::Sealed;

mod batch;
mod flat_map;
mod grouped;
mod map;
mod plain;
mod previous;
mod tee;
mod window;
mod zip;

pub use batch::{Batch, BatchEntry, Shape, batch_of_one, width_for};
pub use flat_map::{Entry, Expansion, FlatMap, Group, MOST_ROWS, Never};
pub use grouped::Grouped;
pub use map::{Map, Step};
pub use plain::{Chain, Gather, Lookup, Plain, Strided, from_fn, range, repeat};
pub use previous::WithPrevious;
pub use tee::Tee;
pub use window::Window;
pub use zip::{Zip, Zippable, zip};

/// A lazy input.
///
/// # Safety
/// Once `check` has passed, every position below `positions` can be read, and yields an item if `IS_INDEXED`.
pub unsafe trait Source: Sized + Sync + Sealed {
    /// What a position yields.
    type Item;

    /// The registers that a batch is loaded into.
    #[doc(hidden)]
    type Fetched;

    /// Whether every position yields an item.
    #[doc(hidden)]
    const IS_INDEXED: bool;

    /// The bytes that `fetch` loads for each position.
    #[doc(hidden)]
    const BYTES: usize;

    /// The positions in a row that make all those loads 16 bytes wide.
    #[doc(hidden)]
    const WIDTH: usize;

    /// Whether the items are just those of the one array that [`Self::arrays`] gives, so that they can be copied as bytes.
    #[doc(hidden)]
    const IS_ARRAY: bool = false;

    /// Whether the items are just tuples of those of the arrays that [`Self::arrays`] gives.
    #[doc(hidden)]
    const IS_ZIP_OF_ARRAYS: bool = false;

    /// Whether `fetch` waits for no memory, so that a longer batch puts no more loads in flight.
    #[doc(hidden)]
    const IS_COMPUTED: bool = false;

    /// Whether reading a position also writes memory, so that no two threads may read one, and none should be left out.
    #[doc(hidden)]
    const WRITES: bool = false;

    /// Whether the items are indices that are known to be below [`Self::bound`].
    #[doc(hidden)]
    const IS_BOUNDED: bool = false;

    /// The layout of the entries of [`Self::expansion`], if there is one.
    #[doc(hidden)]
    const EXPANSION: Option<Fingerprint> = None;

    #[doc(hidden)]
    #[inline(always)]
    fn bound(&self) -> usize {
        usize::MAX
    }

    /// The `flat_map` that the positions come from. Until that has been bound, there are none.
    #[doc(hidden)]
    #[inline(always)]
    fn expansion(&mut self) -> Option<&mut impl Expansion> {
        None::<&mut Never>
    }

    #[doc(hidden)]
    fn positions(&self) -> usize;

    /// Finds what the lengths alone show to be wrong.
    #[doc(hidden)]
    fn check(&self) -> Result<(), Misuse>;

    /// Calls `visit` with the address and item size of each array that `fetch` would read at `position`.
    #[doc(hidden)]
    fn arrays(&self, position: usize, visit: &mut impl FnMut(*const u8, usize));

    /// # Safety
    /// `check` has passed, and the position is below `positions`.
    #[doc(hidden)]
    unsafe fn item_at(&self, position: usize) -> Option<Self::Item>;

    /// # Safety
    /// As for `item_at`, for each live position of the batch.
    #[doc(hidden)]
    unsafe fn fetch(&self, batch: Batch) -> Self::Fetched;

    /// # Safety
    /// The entry is a live one of the batch that was fetched.
    #[doc(hidden)]
    unsafe fn unpack(&self, fetched: &Self::Fetched, entry: BatchEntry) -> Option<Self::Item>;
}

impl<T> Sealed for crate::slice::Slice<'_, T> {}
impl<S, F, const KEEPS_ALL: bool> Sealed for Map<S, F, KEEPS_ALL> {}
impl<L> Sealed for Plain<L> {}
impl<G, F, const LEAST_BYTES: usize> Sealed for Grouped<G, F, LEAST_BYTES> {}
impl<S> Sealed for WithPrevious<S> {}
impl<S> Sealed for Window<S> {}
impl<S, K> Sealed for Tee<S, K> {}
impl<S, C, F> Sealed for FlatMap<S, C, F> {}
impl<Sources> Sealed for Zip<Sources> {}

/// A source whose every position yields an item.
///
/// # Safety
/// `IS_INDEXED` is true.
#[diagnostic::on_unimplemented(
    message = "the length of this pipeline is not known before it runs",
    note = "after `filter`, `filter_map` or `flat_map` items have no positions: do this step first, or `collect` \
            and use a second pipeline"
)]
pub unsafe trait IndexedSource: Source {
    /// # Safety
    /// As for `item_at`.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn indexed_at(&self, position: usize) -> Self::Item {
        // SAFETY: passed on to the caller, and an indexed source always yields.
        unsafe { self.item_at(position).unwrap_unchecked() }
    }

    /// # Safety
    /// As for `unpack`.
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn unpack_indexed(&self, fetched: &Self::Fetched, entry: BatchEntry) -> Self::Item {
        // SAFETY: passed on to the caller, and an indexed source always yields.
        unsafe { self.unpack(fetched, entry).unwrap_unchecked() }
    }
}

/// [`Source::check`] for a step that may read a position twice or not at all.
#[inline(always)]
pub fn check_rereadable<S: Source>(source: &S) -> Result<(), Misuse> {
    let problem = "a step after `tee` may skip items or read them twice: put `tee` later, or use a second pipeline";
    Misuse::unless(!S::WRITES, problem).and(source.check())
}

/// How many positions come before the first at which the source's first array is aligned to 16 bytes.
pub fn lead<S: Source>(source: &S) -> usize {
    let mut lead = None;
    source.arrays(0, &mut |address, size| {
        lead.get_or_insert_with(|| (0..16).find(|skip| (address.addr() + skip * size).is_multiple_of(16)).unwrap_or(0));
    });
    lead.unwrap_or(0).min(source.positions())
}

/// The block starts to bring the arrays behind `count` positions from `first` into the L2 cache. Positions past the end
/// are left out. It asks once every `stride` bytes: a cache line or half of one, whichever the kernel measures best with.
#[inline(always)]
pub fn prefetch<S: Source>(source: &S, first: usize, count: u32, stride: u32) {
    let count = source.positions().saturating_sub(first).min(count as usize) as u32;
    source.arrays(first, &mut |address, size| {
        let mut offset = machine::thread() * stride;
        while offset < count * size as u32 {
            // SAFETY: the offset is inside the positions that the array has.
            unsafe { machine::prefetch(address.wrapping_add(offset as usize)) };
            offset += machine::threads() * stride;
        }
    });
}

/// [`prefetch`] with one instruction for each array, on a GPU that has it.
#[inline(always)]
pub fn prefetch_bulk<S: Source>(source: &S, first: usize, count: u32) {
    if !machine::is_sm_90() {
        return prefetch(source, first, count, 64);
    }
    machine::mark("bulk prefetch");
    if machine::thread() == 0 {
        let count = source.positions().saturating_sub(first).min(count as usize) as u32;
        source.arrays(first, &mut |address, size| {
            let skipped = (address.addr() as u32).wrapping_neg() % 16;
            if let bytes @ 1.. = (count * size as u32).saturating_sub(skipped) / 16 * 16 {
                // SAFETY: these are the aligned 16-byte pieces inside the positions that the array has.
                unsafe { machine::prefetch_bulk(address.wrapping_add(skipped as usize), bytes) };
            }
        });
    }
}
