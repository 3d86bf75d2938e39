//! Run-length encoding. A run's length is the distance between two heads, so there are no values.

use super::Span;
use super::runs::{self, Plan, Progress, shared_before_heads};
use crate::collective::stage::StageTiling;
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::machine;
use crate::op::{BinaryOp, Sum};
use crate::pending::Pending;
use crate::program::{Bounds, Program};
use crate::source::{self, IndexedSource};

/// The first key and the length of each run whose neighbouring keys are the same.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct RunLengths<K, E> {
    #[doc(hidden)]
    pub keys: K,
    #[doc(hidden)]
    pub same: E,
    #[doc(hidden)]
    pub pending: Pending,
}

impl<K: IndexedSource<Item: Element>, E: Fn(&K::Item, &K::Item) -> bool + Sync> Program for RunLengths<K, E> {
    type Value = ();
    type Items = (K::Item, usize);
    type Plan = Plan<K::Item, usize>;
    const PHASES: &'static [Bounds] = &[StageTiling::bounds::<usize>(true)];
    const LAYOUT: Fingerprint = K::Item::LAYOUT.room_for::<Option<Progress<usize>>>();
    const IS_ELASTIC: bool = true;

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        source::check_rereadable(&self.keys)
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
        let (Self { keys, same, .. }, follow) = (self, runs::follow::<usize>(&Sum));
        plan.tiling.prefetch(keys);
        // SAFETY: the host's plan has room for the lists, the bitmaps and a tile. A tile is never empty, so warp 0 has a value.
        unsafe {
            let Some(tile) = plan.scanner.next_tile(&follow) else { return };
            let (nothing, offset) = (source::repeat((), keys.positions()), shared_before_heads::<usize>());
            let span = Span::load((keys, same), &nothing, (plan.tiling, tile), offset);
            let len = span.keys.len;
            let (count, last) = (span.heads.count(len), span.heads.last(len));
            let own = (len > 0).then_some((count as usize, (len - last) as usize));
            let (before, listed) = plan.scanner.scan_warps_while(tile, own, &follow, || span.list::<usize>(0));
            span.finish(plan, follow.join(before, own));

            let (rank, open) = before.unwrap_or((0, 0));
            span.write(plan, (listed, rank), |head, previous| {
                previous.get().map_or(open + head as usize, |previous| (head - previous) as usize)
            });
        }
    }
}
