//! Scan, in one pass. A block stages a tile, each thread folds its run, the look-back gives it all that comes before,
//! and it goes over its run again to write the results. It is safe in place: a tile reads and writes only its own part.

use super::To;
use crate::collective::lookback::Lookback;
use crate::collective::stage::StageTiling;
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::number::Optional;
use crate::op::BinaryOp;
use crate::pending::Pending;
use crate::program::{Bounds, Program};
use crate::simt::Shared;
use crate::slice::SliceMut;
use crate::source::IndexedSource;

/// What kind of scan it is.
pub trait Rule<T>: BinaryOp<T> {
    /// What is written for each item.
    type Result: Element;

    /// What comes before the first item.
    fn initial(&self) -> Option<T>;

    /// The result for an item, given all before it and all through it.
    fn result(&self, before: Option<T>, item: T, through: T) -> T;

    /// Takes the result out of what [`Self::result`] gave.
    fn project(result: T) -> Self::Result;

    /// Turns an item into its result, and adds it to `before`.
    #[inline(always)]
    fn advance(&self, before: &mut Option<T>, item: &mut T)
    where
        T: Copy,
    {
        let through = self.after(*before, *item);
        (*item, *before) = (self.result(*before, *item, through), Some(through));
    }
}

/// One scan over all the items.
#[derive(Clone, Copy, crate::kernel::Element)]
pub struct ScanOp<T, O> {
    /// The operator.
    pub op: O,
    /// What comes before the first item. An exclusive scan has one.
    pub initial: Option<T>,
    /// Whether a result leaves its own item out.
    pub is_exclusive: bool,
}

impl<T, O> ScanOp<T, O> {
    /// Each result takes in its own item.
    #[inline(always)]
    pub fn inclusive(op: O) -> Self {
        Self { op, initial: None, is_exclusive: false }
    }

    /// Each result is `initial` and the items before its own.
    #[inline(always)]
    pub fn exclusive(initial: T, op: O) -> Self {
        Self { op, initial: Some(initial), is_exclusive: true }
    }
}

/// A [`ScanOp`] on numbers, as an argument of a shipped kernel. Less aligned, it would be read through local memory.
#[derive(Clone, Copy, crate::kernel::Element)]
#[repr(C, align(8))]
pub struct ScanArgument<T, O> {
    /// See [`ScanOp::op`].
    pub op: O,
    /// See [`ScanOp::initial`].
    pub initial: Optional<T>,
    /// See [`ScanOp::is_exclusive`].
    pub is_exclusive: bool,
}

impl<T: Copy, O> ScanArgument<T, O> {
    /// The rule that it stands for.
    #[inline(always)]
    pub fn get(self) -> ScanOp<T, O> {
        ScanOp { op: self.op, initial: self.initial.get(), is_exclusive: self.is_exclusive }
    }
}

impl<T: Element, O: BinaryOp<T>> BinaryOp<T> for ScanOp<T, O> {
    const COMMUTES: bool = O::COMMUTES;
    const MAY_ROUND: bool = O::MAY_ROUND;

    #[inline(always)]
    fn apply(&self, left: T, right: T) -> T {
        self.op.apply(left, right)
    }
}

impl<T: Element, O: BinaryOp<T>> Rule<T> for ScanOp<T, O> {
    type Result = T;

    #[inline(always)]
    fn initial(&self) -> Option<T> {
        self.initial
    }

    #[inline(always)]
    fn result(&self, before: Option<T>, _: T, through: T) -> T {
        before.filter(|_| self.is_exclusive).unwrap_or(through)
    }

    #[inline(always)]
    fn project(result: T) -> T {
        result
    }
}

/// A scan of `(is_head, item)` that starts anew at each head, of which the first item is one. The rule inside is either
/// inclusive with no initial value, or exclusive.
#[derive(Clone, Copy)]
pub struct ByHeads<T, O>(pub ScanOp<T, O>);

impl<T: Element, O: BinaryOp<T>> BinaryOp<(bool, T)> for ByHeads<T, O> {
    #[inline(always)]
    fn apply(&self, left: (bool, T), right: (bool, T)) -> (bool, T) {
        if right.0 { right } else { (left.0, self.0.apply(left.1, right.1)) }
    }
}

impl<T: Element, O: BinaryOp<T>> Rule<(bool, T)> for ByHeads<T, O> {
    type Result = T;

    #[inline(always)]
    fn initial(&self) -> Option<(bool, T)> {
        None
    }

    #[inline(always)]
    fn result(&self, before: Option<(bool, T)>, (is_head, _): (bool, T), through: (bool, T)) -> (bool, T) {
        let in_run = before.filter(|_| !is_head).map(|before| before.1);
        self.0
            .initial
            .and_then(|initial| self.0.join(Some(initial), in_run))
            .map_or(through, |result| (is_head, result))
    }

    #[inline(always)]
    fn project((_, result): (bool, T)) -> T {
        result
    }
}

/// What is done to each result as it is written: nothing, or the closure of a `map`.
pub trait Finish<T>: Sync {
    /// What is written.
    type Output: Element;

    /// Makes that of a result.
    fn finish(&self, result: T) -> Self::Output;
}

/// Writes each result as it is.
pub struct Identity;

impl<T: Element> Finish<T> for Identity {
    type Output = T;

    #[inline(always)]
    fn finish(&self, result: T) -> T {
        result
    }
}

impl<T, U: Element, F: Fn(T) -> U + Sync> Finish<T> for F {
    type Output = U;

    #[inline(always)]
    fn finish(&self, result: T) -> U {
        self(result)
    }
}

/// Scans a source by a [`Rule`].
#[must_use = "a pipeline runs only the step that it returns"]
pub struct Scan<S, R, F = Identity> {
    #[doc(hidden)]
    pub source: S,
    #[doc(hidden)]
    pub rule: R,
    #[doc(hidden)]
    pub finish: F,
    pending: Pending,
}

/// The launch plan.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan<T> {
    /// Scans the tiles.
    pub lookback: Lookback,
    /// Cuts the input.
    pub tiling: StageTiling,
    /// Room for all the results.
    pub output: *mut T,
}

impl<S, R> Scan<S, R> {
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    pub fn new(source: S, rule: R) -> Self {
        Self { source, rule, finish: Identity, pending: Pending::here() }
    }
}

impl<S: IndexedSource<Item: Element>, R: Rule<S::Item>, F: Finish<R::Result>> Scan<S, R, F> {
    /// Applies a function to each result as it is written.
    #[inline(always)]
    pub fn map<U: Element>(
        self,
        function: impl Fn(F::Output) -> U + Sync,
    ) -> Scan<S, R, impl Finish<R::Result, Output = U>> {
        let Self { source, rule, finish, pending } = self;
        Scan { source, rule, finish: move |result| function(finish.finish(result)), pending }
    }

    /// Writes the results to a slice of their length.
    #[inline(always)]
    pub fn write_to(self, output: SliceMut<'_, F::Output>) -> To<Self, SliceMut<'_, F::Output>, ()> {
        To::new(self, output)
    }
}

impl<S: IndexedSource<Item: Element>, R: Rule<S::Item>, F: Finish<R::Result>> Program for Scan<S, R, F> {
    type Value = ();
    type Items = (F::Output,);
    type Plan = Plan<F::Output>;
    const PHASES: &'static [Bounds] = &[StageTiling::bounds::<S::Item>(R::COMMUTES, 7)];
    const LAYOUT: Fingerprint = F::Output::LAYOUT.room_for::<S::Item>().room_for::<Option<S::Item>>();

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        self.source.check()
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.source.positions(), 0]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, Plan { lookback, tiling, output }: Self::Plan) {
        let (rule, items) = (&self.rule, Shared::at(Lookback::shared_bytes::<S::Item>(StageTiling::THREADS)));
        // SAFETY: passed on to the caller. A tile is never empty, so thread 0 has a value.
        unsafe {
            let (tile, start, stage) = tiling.load(&self.source, lookback, items);
            let run = stage.run_of(crate::simt::lane());
            let earlier = lookback.scan(tile, stage.fold(run.clone(), rule), rule);
            let mut before = rule.join(rule.initial(), earlier);
            stage.walk::<true>(run, |item| rule.advance(&mut before, item));
            stage.store(output.add(start), |result| self.finish.finish(R::project(result)));
        }
    }
}
