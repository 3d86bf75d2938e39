//! The first position that yields an item. Warps take steps in order, and stop once an earlier hit is known.

use crate::collective::block;
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::machine::{self, LANES, Shared};
use crate::pending::Pending;
use crate::program::{Bounds, Program, expands_as};
use crate::source::{Shape, Source};

/// Threads in a block.
pub const THREADS: u32 = 256;
/// Loads that a thread has in flight.
const ROWS: usize = 4;

/// Finds the first position that yields, and makes a result of it.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct Find<S, F> {
    #[doc(hidden)]
    pub source: S,
    #[doc(hidden)]
    pub finish: F,
    #[doc(hidden)]
    pub pending: Pending,
}

/// The launch plan. The grid should be no larger than what runs at once.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan {
    /// The complement of the first hit so far. Zero before and after the launch.
    pub best: *mut u64,
    /// Zero before and after the launch.
    pub counter: *mut u32,
    /// Gets the first hit, or `usize::MAX`.
    pub result: *mut usize,
}

/// Positions that a warp takes at a time.
pub const fn step<S: Source>() -> usize {
    Shape::of::<S, ()>(ROWS).slots() * LANES as usize
}

impl<S: Source, R: Element, F: Fn(Option<usize>) -> R> Program for Find<S, F> {
    type Value = R;
    type Items = ();
    type Plan = Plan;
    const PHASES: &'static [Bounds] = &[Bounds { threads: THREADS, blocks: 0 }];
    /// The kernel gives a position, of which the host makes the result.
    const LAYOUT: Fingerprint = usize::LAYOUT;

    expands_as!(source: S);

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        crate::source::check_rereadable(&self.source)
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.source.positions(), 0]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Plan) {
        let (len, lane) = (self.source.positions(), machine::lane());
        let mut start = machine::grid_thread() / LANES as usize * step::<S>();
        let (mut hit, mut asks) = (usize::MAX, machine::warp().is_multiple_of(2));
        // SAFETY: every position read is below the length, and the plan's addresses are valid.
        unsafe {
            while start < len {
                // One lane asks at every second step, or the one word would be the limit.
                asks = !asks;
                let best = if asks & (lane == 0) { !machine::load_relaxed(plan.best) as usize } else { usize::MAX };
                if len - start >= step::<S>() {
                    let batch = const { Shape::of::<S, ()>(ROWS) }.striped(start, lane, LANES);
                    let (fetched, mut hits) = (self.source.fetch(batch), [0u32; ROWS]);
                    batch.each(|entry| {
                        hits[entry.row % ROWS] |=
                            u32::from(self.source.unpack(&fetched, entry).is_some()) << entry.column
                    });
                    for row in (0..ROWS).rev() {
                        if hits[row] != 0 {
                            hit = batch.first + row * batch.stride + hits[row].trailing_zeros() as usize;
                        }
                    }
                } else {
                    let mut rest = (start + lane as usize..len).step_by(LANES as usize);
                    hit = rest.find(|&position| self.source.item_at(position).is_some()).unwrap_or(hit);
                }
                start += (machine::blocks() * (THREADS / LANES)) as usize * step::<S>();
                if machine::ballot(hit.min(best) < start) != 0 {
                    break;
                }
            }
            let first = crate::collective::warp::reduce_full(hit, &usize::min);
            if lane == 0 && first != usize::MAX {
                machine::atomic_max(plan.best, !first as u64);
            }
            machine::barrier();
            if block::is_last(plan.counter, Shared::at(0)) && machine::thread() == 0 {
                machine::store(plan.result, !machine::load_relaxed(plan.best) as usize);
                machine::store_relaxed(plan.best, 0);
            }
        }
    }
}
