//! Writes items at the indices that come with them.
//!
//! The first phase checks every index, so that a bad one leaves the output as it was. An item that takes more than one
//! store could be torn by a second writer to its index; those are written only by the thread that [`Claims`] the index.

use core::panic::Location;

use super::for_each::{THREADS, tile, visit_tile};
use crate::element::Element;
use crate::fault::{self, Gate, Misuse};
use crate::fingerprint::Fingerprint;
use crate::machine::{self, Change, Registers};
use crate::number::Index;
use crate::pending::Pending;
use crate::program::{Bounds, Program, expands_as};
use crate::slice::SliceMut;
use crate::source::{Shape, Source};

/// The phase that checks the indices.
pub const CHECK: usize = 0;
/// The phase that writes.
pub const WRITE: usize = 1;

/// A thread's batch. Neighbouring threads write neighbouring items, so that nearby indices share sectors.
pub const fn shape<S: Source>(phase: usize) -> Shape {
    if phase == CHECK { Shape::of::<S, ()>(2) } else { Shape::with_width::<S, ()>(1, 8) }
}

/// One bit for each of a number of indices, which threads set at once.
///
/// Neighbouring indices are in neighbouring words, so that a warp's atomics coalesce and do not queue at one address.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Claims(pub *mut u32);

// SAFETY: the words are changed only atomically.
unsafe impl Sync for Claims {}

/// For the `unsafe` methods, there are [`Self::words`] for a length above the index, which started as zeros.
impl Claims {
    /// The words that so many indices take.
    pub const fn words(len: usize) -> usize {
        len.div_ceil(1024) * 32
    }

    #[inline(always)]
    fn place(self, index: usize) -> (*mut u32, u32) {
        (self.0.wrapping_add(index / 1024 * 32 + index % 32), 1 << (index / 32 % 32))
    }

    /// Sets a bit, and says whether this is the first call to do so.
    ///
    /// # Safety
    /// See the `impl`.
    #[inline(always)]
    pub unsafe fn claim(self, index: usize) -> bool {
        let (word, bit) = self.place(index);
        // SAFETY: the word is one of those for the index.
        unsafe { machine::atomic::narrow::change(machine::Address::Global(word), Change::Or, bit) & bit == 0 }
    }

    /// Whether an earlier kernel has set a bit.
    ///
    /// # Safety
    /// See the `impl`. No thread is claiming meanwhile.
    #[inline(always)]
    pub unsafe fn is_claimed(self, index: usize) -> bool {
        let (word, bit) = self.place(index);
        // SAFETY: the word is one of those for the index, and stays as it is.
        unsafe { machine::load(word) & bit != 0 }
    }
}

/// Writes each `(index, item)` of a source to a slice.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct Scatter<'a, S, T, const IS_BOUNDED: bool = false> {
    #[doc(hidden)]
    pub source: S,
    #[doc(hidden)]
    pub output: SliceMut<'a, T>,
    /// If `IS_BOUNDED`, every index is known to be below this, and none is checked.
    pub(crate) bound: usize,
    #[doc(hidden)]
    pub at: &'static Location<'static>,
    #[doc(hidden)]
    pub pending: Pending,
}

/// The launch plan.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan {
    /// Shut if an index has failed its check.
    pub gate: Gate,
    /// For the indices of the output. Null if [`Scatter::is_one_store`].
    pub claims: Claims,
}

impl<S, T: Element, const IS_BOUNDED: bool> Scatter<'_, S, T, IS_BOUNDED> {
    /// An index as a position in the output.
    #[doc(hidden)]
    #[inline(always)]
    pub fn position(&self, index: impl Index) -> usize {
        if const { IS_BOUNDED } { index.position() } else { fault::checked(index, self.output.len(), self.at) }
    }

    /// Whether an item is written by one store, which no other can tear.
    #[doc(hidden)]
    #[inline(always)]
    pub fn is_one_store(&self) -> bool {
        is_word::<T>() && Registers::is_aligned(self.output.as_ptr(), 1)
    }
}

impl<S: Source<Item = (I, T)>, I: Index, T: Element, const IS_BOUNDED: bool> Program for Scatter<'_, S, T, IS_BOUNDED> {
    type Value = ();
    type Items = ();
    type Plan = Plan;
    const PHASES: &'static [Bounds] = &[Bounds { threads: THREADS, blocks: 4 }; 2];
    const LAYOUT: Fingerprint = T::LAYOUT.number(tile(shape::<S>(CHECK)) as u64).number(tile(shape::<S>(WRITE)) as u64);

    expands_as!(source: S);

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        self.source.check().and(Misuse::same_len(self.bound, self.output.len()))
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.source.positions(), self.output.len()]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, Plan { gate, claims }: Plan) {
        // SAFETY: both phases check the index, since a closure need not give the same one twice. Racing writes are
        // single stores.
        unsafe {
            if const { PHASE == WRITE && !IS_BOUNDED } && gate.is_shut() {
                return;
            }
            visit_tile(&self.source, const { shape::<S>(PHASE) }, |(index, item)| {
                let to = self.position(index);
                if PHASE == CHECK {
                    return;
                }
                if const { is_word::<T>() } && (align_of::<T>() == size_of::<T>() || claims.0.is_null()) {
                    let mut one = Registers::new();
                    one.set(0, item);
                    one.store(0, 1, self.output.as_ptr().add(to));
                } else if claims.claim(to) {
                    machine::store(self.output.as_ptr().add(to), item);
                }
            });
        }
    }
}

/// Whether an item has the size of a single store.
const fn is_word<T>() -> bool {
    matches!(size_of::<T>(), 1 | 2 | 4 | 8)
}
