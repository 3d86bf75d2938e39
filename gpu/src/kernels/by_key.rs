//! Reduce by key, in one pass.
//!
//! An item whose key differs from the one before it is a head. Each head gives its own run's key, and closes the run
//! before it. A thread goes over its items once, and packs a key and a closed value for each head at the front of its
//! part of the stage. The look-back then gives it the number of heads before it and the value still open, which only
//! its first closed value needs.

use super::To;
use super::then::Then;
use crate::collective::lookback::Lookback;
use crate::collective::stage::{Stage, StageTiling};
use crate::collective::warp;
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::op::{BinaryOp, Sum};
use crate::pending::Pending;
use crate::program::{Bounds, Program};
use crate::simt::{self, LANES, Lane, Shared};
use crate::slice::SliceMut;
use crate::source::IndexedSource;

/// Combines the values of each run of `(key, value)` whose neighbouring keys are the same.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct ReduceByKey<S, E, O> {
    #[doc(hidden)]
    pub source: S,
    #[doc(hidden)]
    pub same: E,
    #[doc(hidden)]
    pub op: O,
    #[doc(hidden)]
    pub pending: Pending,
}

/// What the look-back scans: a number of heads, and the value of the run that is still open.
pub type Progress<V> = (usize, V);

/// The launch plan.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan<K, V> {
    /// Scans the tiles.
    pub lookback: Lookback,
    /// Cuts the input.
    pub tiling: StageTiling,
    /// Gets each run's first key.
    pub keys: *mut K,
    /// Gets each run's value.
    pub values: *mut V,
    /// The runs that both have room for. Those beyond are counted and not written.
    pub room: usize,
    /// Gets the number of runs.
    pub count: *mut usize,
}

impl<S: IndexedSource<Item = (K, V)>, K: Element, V: Element, E: Fn(&K, &K) -> bool + Sync, O: BinaryOp<V>>
    ReduceByKey<S, E, O>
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

/// The warp writes what its lanes have packed. Where runs are short, several lanes share each lane's heads, so that the
/// stores coalesce.
#[inline(always)]
unsafe fn flush<K: Copy, V: Copy>(plan: Plan<K, V>, stage: Stage<(K, V)>, first_rank: usize, heads: u32) {
    let per_lane = simt::shuffle(warp::reduce_full(heads, &Sum), Lane::At(0)) / LANES;
    let (shift, lane) = ((per_lane | 1).ilog2().min(LANES.ilog2()), simt::lane());
    simt::warp_barrier();
    for turn in 0..1 << shift {
        let owner = (turn * LANES + lane) >> shift;
        let (first_rank, heads) = (simt::shuffle(first_rank, Lane::At(owner)), simt::shuffle(heads, Lane::At(owner)));
        let mut head = lane & !(!0 << shift);
        while head < heads {
            let rank = first_rank + head as usize;
            // SAFETY: the owner packed that many, and nothing is written beyond the room.
            unsafe {
                let (key, closed) = stage.items.read(stage.run_of(owner).start + head);
                if rank < plan.room {
                    simt::store(plan.keys.add(rank), key);
                }
                if rank.wrapping_sub(1) < plan.room {
                    simt::store(plan.values.add(rank - 1), closed);
                }
            }
            head += 1 << shift;
        }
    }
}

impl<S: IndexedSource<Item = (K, V)>, K: Element, V: Element, E: Fn(&K, &K) -> bool + Sync, O: BinaryOp<V>> Program
    for ReduceByKey<S, E, O>
{
    type Value = ();
    type Items = (K, V);
    type Plan = Plan<K, V>;
    const PHASES: &'static [Bounds] =
        &[StageTiling::bounds::<(K, V)>(O::COMMUTES && size_of::<K>() == size_of::<V>(), 7)];
    const LAYOUT: Fingerprint =
        K::LAYOUT.and(V::LAYOUT).room_for::<(K, V)>().room_for::<Progress<V>>().room_for::<Option<Progress<V>>>();

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        crate::source::check_rereadable(&self.source)
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.source.positions(), 0]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Self::Plan) {
        let (Self { source, same, op, .. }, items) =
            (self, Shared::at(Lookback::shared_bytes::<Progress<V>>(StageTiling::THREADS)));
        let follow = |left: Progress<V>, right: Progress<V>| {
            (left.0 + right.0, if right.0 > 0 { right.1 } else { op.apply(left.1, right.1) })
        };
        // SAFETY: passed on to the caller. A lane packs no more heads than it has read items, and the warp barrier keeps
        // it from doing so before the next lane has read its last key.
        unsafe {
            let (tile, start, stage) = plan.tiling.load(source, plan.lookback, items);
            let (run, start) = (stage.run_of(simt::lane()), start + stage.offset as usize);
            let mut previous = match run.start {
                _ if run.is_empty() => None,
                0 => start.checked_sub(1).map(|position| source.indexed_at(position).0),
                index => Some(stage.items.read(index - 1).0),
            };
            simt::warp_barrier();

            // `has_lead` says whether any item comes before the first head.
            let (mut heads, mut open, mut has_lead) = (0, None, true);
            stage.walk::<false>(run.clone(), |&mut (key, value)| {
                if previous.is_none_or(|previous| !same(&previous, &key)) {
                    stage.items.write(run.start + heads, (key, open.unwrap_or(value)));
                    has_lead &= open.is_some();
                    (heads, open) = (heads + 1, None);
                }
                (previous, open) = (Some(key), Some(op.after(open, value)));
            });

            let own = open.map(|open| (heads as usize, open));
            let before = plan.lookback.scan(tile, own, &follow);
            if let Some((_, carried)) = before.filter(|_| heads > 0) {
                let (key, lead) = stage.items.read(run.start);
                stage.items.write(run.start, (key, if has_lead { op.apply(carried, lead) } else { carried }));
            }
            flush(plan, stage, before.map_or(0, |before| before.0), heads);

            if let Some(own) = own.filter(|_| start + run.end as usize == source.positions()) {
                let (runs, last) = follow.after(before, own);
                simt::store(plan.count, runs);
                if runs <= plan.room {
                    simt::store(plan.values.add(runs - 1), last);
                }
            }
        }
    }
}
