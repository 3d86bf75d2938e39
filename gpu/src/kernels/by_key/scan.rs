//! Scan by key.

use super::Span;
use crate::collective::scanner::Scanner;
use crate::collective::stage::StageTiling;
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::kernels::To;
use crate::kernels::scan::{Finish, Identity, Plan, ScanOp};
use crate::machine;
use crate::op::{BinaryOp, ByHeads};
use crate::pending::Pending;
use crate::program::{Bounds, Program};
use crate::slice::SliceMut;
use crate::source::{IndexedSource, from_fn};

/// The room that a key takes in shared memory. A large one is compared where it is, and a flag is staged in its place.
pub const fn staged_key_bytes<K>() -> usize {
    if size_of::<K>() <= 16 { size_of::<K>() } else { size_of::<bool>() }
}

/// Scans the values within each run whose neighbouring keys are the same.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct ScanByKey<K, E, S, R, F = Identity> {
    #[doc(hidden)]
    pub keys: K,
    #[doc(hidden)]
    pub same: E,
    #[doc(hidden)]
    pub values: S,
    /// It is either inclusive with no initial value, or exclusive.
    #[doc(hidden)]
    pub rule: R,
    #[doc(hidden)]
    pub finish: F,
    pending: Pending,
}

impl<K, E, S, R> ScanByKey<K, E, S, R> {
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    pub fn new(keys: K, same: E, values: S, rule: R) -> Self {
        Self { keys, same, values, rule, finish: Identity, pending: Pending::here() }
    }
}

impl<K, E, S, V: Element, O, F: Finish<V>> ScanByKey<K, E, S, ScanOp<V, O>, F> {
    /// Where the bitmaps start in shared memory.
    #[doc(hidden)]
    pub const HEADS: u32 = Scanner::shared_bytes::<(bool, V)>(StageTiling::THREADS);

    /// Applies a function to each result as it is written.
    #[inline(always)]
    pub fn map<U: Element>(
        self,
        function: impl Fn(F::Output) -> U + Sync,
    ) -> ScanByKey<K, E, S, ScanOp<V, O>, impl Finish<V, Output = U>> {
        let Self { keys, same, values, rule, finish, pending } = self;
        ScanByKey { keys, same, values, rule, finish: move |result| function(finish.finish(result)), pending }
    }

    /// Writes the results to a slice of their length.
    #[inline(always)]
    pub fn write_to(self, output: SliceMut<'_, F::Output>) -> To<Self, SliceMut<'_, F::Output>, ()> {
        To::new(self, output)
    }
}

impl<K, E, S, V, O, F> Program for ScanByKey<K, E, S, ScanOp<V, O>, F>
where
    K: IndexedSource<Item: Element>,
    E: Fn(&K::Item, &K::Item) -> bool + Sync,
    S: IndexedSource<Item = V>,
    V: Element,
    O: BinaryOp<V>,
    F: Finish<V>,
{
    type Value = ();
    type Items = (F::Output,);
    type Plan = Plan<F::Output>;
    const PHASES: &'static [Bounds] = &[StageTiling::bounds::<V>(O::COMMUTES)];
    const LAYOUT: Fingerprint =
        F::Output::LAYOUT.room_for::<K::Item>().room_for::<V>().room_for::<(bool, V)>().room_for::<Option<(bool, V)>>();
    const IS_ELASTIC: bool = true;

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        super::check(&self.keys, &self.values)
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.keys.positions(), 0]
    }

    #[inline(always)]
    unsafe fn fit<const PHASE: usize>(&self, plan: &mut Self::Plan) -> bool {
        // SAFETY: the plan has tiles for at least these positions.
        unsafe { plan.scanner.fit(self.keys.positions(), plan.tiling.run * machine::threads(), core::ptr::null_mut()) }
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, Plan { scanner, tiling, output }: Self::Plan) {
        let (Self { keys, same, values, rule, .. }, by_heads) = (self, ByHeads(&self.rule.op));
        tiling.prefetch(keys);
        tiling.prefetch(values);
        // SAFETY: the host's plan has room for the bitmaps and a tile. A tile is never empty, so thread 0 has a value, and
        // the one run that nothing comes before starts with a head.
        unsafe {
            let Some(tile) = scanner.next_tile(&by_heads) else { return };
            let (stage, heads, tile_start) = if const { staged_key_bytes::<K::Item>() == size_of::<K::Item>() } {
                let span = Span::load((keys, same), values, (tiling, tile), Self::HEADS);
                (span.values, span.heads, span.tile_start)
            } else {
                let is_head = |at: usize| at == 0 || !same(&keys.indexed_at(at - 1), &keys.indexed_at(at));
                let flags = (&from_fn(keys.positions(), is_head), &|_: &bool, is_head: &bool| !is_head);
                let span = Span::load(flags, values, (tiling, tile), Self::HEADS);
                (span.values, span.heads, span.tile_start)
            };
            let run = stage.run_of(machine::lane());
            let open = stage.fold::<false>(run.clone(), Some(heads), &rule.op);
            let own = open.map(|open| (heads.first_in(run.clone()) < run.end, open));
            let before = scanner.scan(tile, own, &by_heads).map(|(_, open)| open);

            rule.scan_run(stage, run, Some(heads), before);
            stage.store(output.add(tile_start), |result| self.finish.finish(result));
        }
    }
}
