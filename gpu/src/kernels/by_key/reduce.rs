//! Reduce by key.
//!
//! Each thread scans its part of the staged values in place, starting anew at each head. The total of a run is then in the
//! item before the next head, and lacks only what came before the thread's part, which the scan across the grid gives.

use super::Span;
use super::runs::{self, Plan, Progress, shared_before_heads};
use crate::collective::stage::StageTiling;
use crate::collective::warp;
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::kernels::To;
use crate::kernels::then::Then;
use crate::machine;
use crate::op::{BinaryOp, ByHeads};
use crate::pending::Pending;
use crate::program::{Bounds, Program};
use crate::slice::SliceMut;
use crate::source::{self, IndexedSource};

/// Combines the values of each run whose neighbouring keys are the same.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct ReduceByKey<K, E, S, O> {
    #[doc(hidden)]
    pub keys: K,
    #[doc(hidden)]
    pub same: E,
    #[doc(hidden)]
    pub values: S,
    #[doc(hidden)]
    pub op: O,
    #[doc(hidden)]
    pub pending: Pending,
}

impl<Keys: IndexedSource<Item = K>, K: Element, E, S: IndexedSource<Item = V>, V: Element, O> ReduceByKey<Keys, E, S, O>
where
    Self: Program<Items = (K, V)>,
{
    /// Applies a function to each run's `(key, value)`, for one vector, or for several after `unzip`.
    #[inline(always)]
    pub fn map<U: Element, F: Fn((K, V)) -> U + Sync>(self, function: F) -> Then<Self, F, usize> {
        Then::new(self, function)
    }

    /// Writes the keys and the values to the starts of two slices, and returns the number of runs.
    #[inline(always)]
    pub fn write_to<'a>(
        self,
        keys: SliceMut<'a, K>,
        values: SliceMut<'a, V>,
    ) -> To<Self, (SliceMut<'a, K>, SliceMut<'a, V>), usize> {
        To::new(self, (keys, values))
    }
}

impl<Keys, K, E, S, V, O> Program for ReduceByKey<Keys, E, S, O>
where
    Keys: IndexedSource<Item = K>,
    K: Element,
    E: Fn(&K, &K) -> bool + Sync,
    S: IndexedSource<Item = V>,
    V: Element,
    O: BinaryOp<V>,
{
    type Value = ();
    type Items = (K, V);
    type Plan = Plan<K, V>;
    const PHASES: &'static [Bounds] = &[match StageTiling::bounds::<(K, V)>(O::COMMUTES) {
        // The scanner holds four counts and four values in each thread.
        Bounds { threads, blocks: 6 } if size_of::<V>() >= 8 => Bounds { threads, blocks: 5 },
        bounds => bounds,
    }];
    const LAYOUT: Fingerprint = K::LAYOUT.and(V::LAYOUT).room_for::<Progress<V>>().room_for::<Option<Progress<V>>>();
    const IS_ELASTIC: bool = true;

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        // The values are read twice where the runs must be counted first.
        source::check_rereadable(&self.values).and(super::check(&self.keys, &self.values))
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.keys.positions(), 0]
    }

    #[inline(always)]
    unsafe fn fit<const PHASE: usize>(&self, plan: &mut Self::Plan) -> bool {
        // SAFETY: the plan has tiles for at least these positions, and room for the count.
        unsafe { plan.scanner.fit(self.keys.positions(), plan.tiling.run * machine::threads(), plan.count) }
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Self::Plan) {
        let (Self { keys, same, values, op, .. }, tiling) = (self, plan.tiling);
        let (follow, by_heads) = (runs::follow(op), ByHeads(op));
        tiling.prefetch(keys);
        tiling.prefetch(values);
        // SAFETY: the host's plan has room for the lists, the bitmaps and a tile. A tile is never empty, so warp 0 has a
        // value. A warp barrier stands between the lanes' writes to the stage and other lanes' reads.
        unsafe {
            let Some(tile) = plan.scanner.next_tile(&follow) else { return };
            let span = Span::load((keys, same), values, (tiling, tile), shared_before_heads::<V>());
            let (stage, heads) = (span.values, span.heads);
            let run = stage.run_of(machine::lane());
            let (open, first_head) = (stage.fold::<true>(run.clone(), Some(heads), op), heads.first_in(run.clone()));
            let in_warp = warp::scan(open.map(|open| (first_head < run.end, open)), &by_heads);
            let count = heads.count(stage.len);
            let own = in_warp.total.map(|(_, open)| (count as usize, open));
            let (before, listed) = plan.scanner.scan_warps_while(tile, own, &follow, || span.list::<V>(0));
            span.finish(plan, follow.join(before, own));

            let carried = before.map(|(_, open)| open);
            let before_run = by_heads.join(carried.map(|open| (true, open)), in_warp.before);
            stage.carry_into(run.start..first_head, before_run.map(|(_, open)| open), op);
            machine::warp_barrier();
            span.write(plan, (listed, before.map_or(0, |(rank, _)| rank)), |head, _| {
                let in_span = stage.items.read(head.saturating_sub(1));
                carried.filter(|_| head == 0).unwrap_or(in_span)
            });
        }
    }
}
