//! Reduce and scan within segments, at a cost that does not depend on how uneven they are.
//!
//! Offsets and items are merged into one sequence, and each tile takes an equal share of that ([`corners`]). A scan, or a
//! reduction of short segments, then goes through shared memory ([`staged`]). A reduction of long ones reads them as a plain
//! one would ([`long`]). Where they are known to be of about one length, it needs no merge, and each has its own threads
//! ([`whole`]).

use super::To;
use super::scan::{Finish, Identity, ScanOp};
use crate::collective::scanner::Scanner;
use crate::collective::stage::StageTiling;
use crate::element::Element;
use crate::fault::{Gate, Misuse};
use crate::fingerprint::Fingerprint;
use crate::indices::Segments;
use crate::machine;
use crate::op::BinaryOp;
use crate::pending::Pending;
use crate::program::{Bounds, Program};
use crate::slice::SliceMut;
use crate::source::IndexedSource;

pub mod corners;
pub mod long;
pub mod staged;
pub mod whole;

/// The phase that checks the offsets and stores the corners, with blocks of any size.
pub const PREPARE: usize = 0;
/// The phase of [`staged`], with a block for each tile.
pub const STAGED: usize = 1;
/// The phase of [`long`], with a warp for each tile.
pub const LONG: usize = 2;
/// The phase of [`whole`].
pub const WHOLE: usize = 3;

/// Reduces each segment to one item if `REDUCES`, and else scans each.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct Segmented<'a, S, T, O, const REDUCES: bool, F = Identity> {
    #[doc(hidden)]
    pub source: S,
    #[doc(hidden)]
    pub segments: Segments<'a>,
    /// For a reduction, it has an initial value.
    #[doc(hidden)]
    pub rule: ScanOp<T, O>,
    #[doc(hidden)]
    pub finish: F,
    pending: Pending,
}

impl<'a, S, T, O, const REDUCES: bool> Segmented<'a, S, T, O, REDUCES> {
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    pub fn new(source: S, segments: Segments<'a>, rule: ScanOp<T, O>) -> Self {
        Self { source, segments, rule, finish: Identity, pending: Pending::here() }
    }
}

/// The launch plan.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan<T> {
    /// Scans the tiles.
    pub scanner: Scanner,
    /// Shut if the offsets have failed their check.
    pub gate: Gate,
    /// The runs of [`STAGED`].
    pub tiling: StageTiling,
    /// Cuts the merged sequence.
    pub shares: corners::Shares,
    /// For even segments, the heads among 32 positions that start with one.
    pub pattern: u32,
    /// The threads of each segment in [`WHOLE`].
    pub teams: whole::Teams,
    /// Room for all the results.
    pub output: *mut T,
}

impl<'a, S: IndexedSource<Item = T>, T: Element, O: BinaryOp<T> + Copy, const REDUCES: bool, F: Finish<T>>
    Segmented<'a, S, T, O, REDUCES, F>
{
    /// Applies a function to each result as it is written.
    #[inline(always)]
    pub fn map<U: Element>(
        self,
        function: impl Fn(F::Output) -> U + Sync,
    ) -> Segmented<'a, S, T, O, REDUCES, impl Finish<T, Output = U>> {
        let Self { source, segments, rule, finish, pending } = self;
        Segmented { source, segments, rule, finish: move |result| function(finish.finish(result)), pending }
    }

    /// What is written for a segment whose items have this total.
    #[inline(always)]
    fn result(&self, total: Option<T>) -> Option<F::Output> {
        self.rule.join(self.rule.initial, total).map(|result| self.finish.finish(result))
    }

    /// Writes the results to a slice of their length.
    #[inline(always)]
    pub fn write_to(self, output: SliceMut<'_, F::Output>) -> To<Self, SliceMut<'_, F::Output>, ()> {
        To::new(self, output)
    }
}

impl<S: IndexedSource<Item = T>, T: Element, O: BinaryOp<T> + Copy, const REDUCES: bool, F: Finish<T>> Program
    for Segmented<'_, S, T, O, REDUCES, F>
{
    type Value = ();
    type Items = (F::Output,);
    type Plan = Plan<F::Output>;
    const PHASES: &'static [Bounds] = const {
        &[
            Bounds { threads: StageTiling::THREADS, blocks: 1 },
            StageTiling::bounds::<T>(O::COMMUTES),
            Bounds { threads: StageTiling::THREADS, blocks: if size_of::<T>() <= 8 { 5 } else { 2 } },
            Bounds { threads: whole::THREADS, blocks: if size_of::<T>() <= 8 { 4 } else { 1 } },
        ]
    }
    .split_at(2 + REDUCES as usize + (REDUCES && O::COMMUTES) as usize)
    .0;
    const LAYOUT: Fingerprint = F::Output::LAYOUT
        .room_for::<T>()
        .room_for::<staged::Carry<T>>()
        .room_for::<Option<staged::Carry<T>>>()
        .room_for::<Option<long::Open<T>>>();

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        Misuse::unless(!REDUCES || self.rule.initial.is_some(), "an empty segment needs an initial value")?;
        self.source.check().and(self.segments.check(self.source.positions()))
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.source.positions(), self.segments.offsets().count()]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Plan<F::Output>) {
        // SAFETY: passed on to the caller.
        unsafe {
            if const { PHASE == PREPARE } {
                plan.shares.prepare(&self.segments, self.source.positions())
            } else if const { PHASE == WHOLE } {
                self.fold_whole(plan)
            } else if self.segments.to_check() > 0 && plan.gate.is_shut() {
                machine::mark("bad offsets")
            } else if const { PHASE == STAGED } {
                self.work_staged(plan)
            } else {
                self.fold_pieces(plan)
            }
        }
    }
}
