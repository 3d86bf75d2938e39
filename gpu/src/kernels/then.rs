//! A `map` after a program that cannot apply one as it writes. The program's results go to scratch, and one more launch maps
//! them. That costs little, because these programs make few results of many items.

use core::marker::PhantomData;

use super::{To, write};
use crate::columns::{Columns, Split, Starts, Unzipped, Zipped};
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::program::{Bounds, MAX_PHASES, Program, expands_as};
use crate::sink::Sink;
use crate::slice::Slice;
use crate::source::{self, IndexedSource, Map};

/// One or two arrays of results, read back as items.
pub trait Results: Columns {
    /// What a closure gets: the one result, or a pair.
    type Item;

    /// # Safety
    /// The arrays have `len` rows, which stay as they are while the source is used.
    unsafe fn source(arrays: [*mut u8; 2], len: usize) -> impl IndexedSource<Item = Self::Item>;
}

impl<T: Element> Results for (T,) {
    type Item = T;

    #[inline(always)]
    unsafe fn source(arrays: [*mut u8; 2], len: usize) -> impl IndexedSource<Item = T> {
        // SAFETY: the caller vouches for the array.
        unsafe { Slice::from_raw_parts(arrays[0].cast(), len) }
    }
}

impl<K: Element, V: Element> Results for (K, V) {
    type Item = Self;

    #[inline(always)]
    unsafe fn source([keys, values]: [*mut u8; 2], len: usize) -> impl IndexedSource<Item = Self> {
        // SAFETY: the caller vouches for the arrays.
        unsafe { source::zip((<(K,)>::source([keys; 2], len), <(V,)>::source([values; 2], len))) }
    }
}

/// The launch bounds of a program's phases, and after them those of one more with so many threads.
pub const fn phases_and<P: Program>(threads: u32) -> [Bounds; MAX_PHASES] {
    let (mut phases, mut phase) = ([Bounds { threads, blocks: 0 }; MAX_PHASES], 0);
    while phase < P::PHASES.len() {
        (phases[phase], phase) = (P::PHASES[phase], phase + 1);
    }
    phases
}

/// Maps the results of `P`, and lays them out as `C` says. `Value` is that of `P`'s own `write_to`.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct Then<P, F, Value, C = Zipped> {
    #[doc(hidden)]
    pub program: P,
    function: F,
    marker: PhantomData<fn() -> (Value, C)>,
}

/// The plan of the last phase.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Mapping<C> {
    /// The program's results.
    pub from: [*mut u8; 2],
    /// Their number.
    pub len: usize,
    /// Room for as many rows.
    pub to: Starts<C>,
}

/// The plan of any phase.
#[derive(Clone, Copy)]
#[repr(C)]
pub union Plan<Inner: Copy, C: Copy> {
    inner: Inner,
    mapping: Mapping<C>,
}

impl<P: Program<Items: Results>, F: Fn(<P::Items as Results>::Item) -> U + Sync, U: Element, Value> Then<P, F, Value> {
    #[inline(always)]
    pub(crate) fn new(program: P, function: F) -> Self {
        Self { program, function, marker: PhantomData }
    }

    /// Applies one more function to each result.
    #[inline(always)]
    pub fn map<V: Element>(
        self,
        next: impl Fn(U) -> V + Sync,
    ) -> Then<P, impl Fn(<P::Items as Results>::Item) -> V + Sync, Value> {
        let Self { program, function, .. } = self;
        Then::new(program, move |item| next(function(item)))
    }

    /// Splits tuples into a vector for each field.
    #[inline(always)]
    pub fn unzip(self) -> Then<P, F, Value, Unzipped> {
        Then { program: self.program, function: self.function, marker: PhantomData }
    }

    /// Writes the results to a `SliceMut`, or unzips tuples into a tuple of them, as the step before the `map` would.
    #[inline(always)]
    pub fn write_to<K: Sink<Item = U>>(self, output: K) -> To<Then<P, F, Value, K::Split>, K, Value> {
        To::new(Then { program: self.program, function: self.function, marker: PhantomData }, output)
    }
}

impl<P: Program<Items: Results>, F: Fn(<P::Items as Results>::Item) -> U + Sync, U, Value, C> Then<P, F, Value, C> {
    /// The mapped results.
    ///
    /// # Safety
    /// As for [`Results::source`].
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn mapped(&self, from: [*mut u8; 2], len: usize) -> impl IndexedSource<Item = U> {
        let function = &self.function;
        // SAFETY: the two functions have one condition.
        Map::total(unsafe { P::Items::source(from, len) }, move |_, item| function(item))
    }
}

impl<P, F, U, Value, C> Program for Then<P, F, Value, C>
where
    P: Program<Items: Results>,
    F: Fn(<P::Items as Results>::Item) -> U + Sync,
    U: Element,
    C: Split<U>,
{
    type Value = ();
    type Items = C::Columns;
    type Plan = Plan<P::Plan, C::Columns>;
    const PHASES: &'static [Bounds] =
        const { &const { phases_and::<P>(write::THREADS) } }.split_at(P::PHASES.len() + 1).0;
    const LAYOUT: Fingerprint = P::LAYOUT.and(C::Columns::APART).room_for::<U>();

    expands_as!(program: P);

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        self.program.check()
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        self.program.extent()
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Self::Plan) {
        // SAFETY: the caller's plan is the one for this phase, and the last has a block for each tile of a write.
        unsafe {
            if const { PHASE < P::PHASES.len() } {
                self.program.run::<PHASE>(plan.inner);
            } else {
                let Mapping { from, len, to } = plan.mapping;
                write::write_tile(&self.mapped(from, len), &Columns::sink(to, len), C::row);
            }
        }
    }
}
