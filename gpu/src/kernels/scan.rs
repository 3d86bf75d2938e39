//! Scan, in one pass. A block stages a tile, each thread folds its run, the scanner gives it all that comes before,
//! and it goes over its run again to write the results. It is safe in place: a tile reads and writes only its own part.

use core::mem::MaybeUninit;
use core::ops::Range;

use super::To;
use crate::collective::heads::Heads;
use crate::collective::scanner::Scanner;
use crate::collective::stage::{Stage, StageTiling};
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::machine::{self, Shared};
use crate::number::Optional;
use crate::op::BinaryOp;
use crate::pending::Pending;
use crate::program::{Bounds, Program};
use crate::slice::SliceMut;
use crate::source::IndexedSource;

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

impl<T: Element, O: BinaryOp<T>> ScanOp<T, O> {
    /// Turns a lane's staged run into its results. `earlier` is the total of the items before the run, from the last head
    /// on and without the initial value. With heads, an inclusive scan has no initial value.
    ///
    /// # Safety
    /// As for [`Stage::walk`].
    #[inline(always)]
    pub(crate) unsafe fn scan_run(&self, stage: Stage<T>, run: Range<u32>, heads: Option<Heads>, earlier: Option<T>) {
        let before = self.join(self.initial, earlier);
        let mut total = before.map_or(MaybeUninit::uninit(), MaybeUninit::new);
        // SAFETY: the total is set, or else there is no initial value and the first item counts as a head, which sets it.
        unsafe {
            if let Some(initial) = self.initial.filter(|_| self.is_exclusive) {
                stage.walk::<true>(run, (heads, false), |item, is_head| {
                    let before = if is_head { initial } else { total.assume_init() };
                    total.write(self.apply(before, core::mem::replace(item, before)));
                });
            } else {
                stage.walk::<true>(run, (heads, before.is_none()), |item, is_head| {
                    *item = *total.write(if is_head { *item } else { self.apply(total.assume_init(), *item) });
                });
            }
        }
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

/// Scans a source by a [`ScanOp`].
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
    pub scanner: Scanner,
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

impl<S: IndexedSource<Item = T>, T: Element, O: BinaryOp<T>, F: Finish<T>> Scan<S, ScanOp<T, O>, F> {
    /// Applies a function to each result as it is written.
    #[inline(always)]
    pub fn map<U: Element>(
        self,
        function: impl Fn(F::Output) -> U + Sync,
    ) -> Scan<S, ScanOp<T, O>, impl Finish<T, Output = U>> {
        let Self { source, rule, finish, pending } = self;
        Scan { source, rule, finish: move |result| function(finish.finish(result)), pending }
    }

    /// Writes the results to a slice of their length.
    #[inline(always)]
    pub fn write_to(self, output: SliceMut<'_, F::Output>) -> To<Self, SliceMut<'_, F::Output>, ()> {
        To::new(self, output)
    }
}

impl<S: IndexedSource<Item = T>, T: Element, O: BinaryOp<T>, F: Finish<T>> Program for Scan<S, ScanOp<T, O>, F> {
    type Value = ();
    type Items = (F::Output,);
    type Plan = Plan<F::Output>;
    const PHASES: &'static [Bounds] = &[StageTiling::bounds::<T>(O::COMMUTES)];
    const LAYOUT: Fingerprint = F::Output::LAYOUT.room_for::<T>().room_for::<Option<T>>();
    const IS_ELASTIC: bool = true;

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        self.source.check()
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.source.positions(), 0]
    }

    #[inline(always)]
    unsafe fn fit<const PHASE: usize>(&self, plan: &mut Self::Plan) -> bool {
        // SAFETY: the plan has tiles for at least these positions.
        unsafe {
            plan.scanner.fit(self.source.positions(), plan.tiling.run * machine::threads(), core::ptr::null_mut())
        }
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, Plan { scanner, tiling, output }: Self::Plan) {
        let (rule, items) = (&self.rule, Shared::at(Scanner::shared_bytes::<T>(StageTiling::THREADS)));
        tiling.prefetch(&self.source);
        // SAFETY: the host's plan has room for a tile. A tile is never empty, so thread 0 has a value.
        unsafe {
            let Some(tile) = scanner.next_tile(rule) else { return };
            let (start, stage) = tiling.stage(tile, self.source.positions(), items);
            stage.load(&self.source, start);
            let run = stage.run_of(machine::lane());
            let earlier = scanner.scan(tile, stage.fold::<false>(run.clone(), None, rule), rule);
            rule.scan_run(stage, run, None, earlier);
            stage.store(output.add(start), |result| self.finish.finish(result));
        }
    }
}
