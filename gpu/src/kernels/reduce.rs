//! Reduce, in one launch. Each warp folds one unbroken span, each block folds its warps, and the last block to finish
//! folds the blocks. The grouping depends only on the plan, so float results repeat.

use core::ops::Range;

use super::To;
use crate::collective::{block, warp};
use crate::element::{Element, Fingerprint};
use crate::fault::Misuse;
use crate::op::Operator;
use crate::program::{Bounds, Program};
use crate::simt::{self, LANES, Shared};
use crate::slice::SliceMut;
use crate::source::{Shape, Source};

/// Threads in a block.
pub const THREADS: u32 = 256;
/// Loads that a thread has in flight.
const ROWS: usize = 4;
/// Positions that a lane takes at a time where there is no whole batch.
const LOOSE: usize = 4;

/// Folds a source with an operator, and makes a result of the outcome, which is `None` for no items.
pub struct Reduce<S, O, F> {
    #[doc(hidden)]
    pub source: S,
    #[doc(hidden)]
    pub op: O,
    #[doc(hidden)]
    pub finish: F,
}

/// The launch plan.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan<T, R> {
    /// Positions that the first warp takes as well, so that the spans start aligned.
    pub lead: usize,
    /// Positions per warp: a multiple of [`step`].
    pub span: usize,
    /// Room for one item per block.
    pub partials: *mut Option<T>,
    /// Zero before and after the launch.
    pub counter: *mut u32,
    /// Where the result goes.
    pub result: *mut R,
}

/// Positions that a warp takes at a time.
pub const fn step<S: Source>() -> usize {
    Shape::of::<S, ()>(ROWS).slots() * LANES as usize
}

/// The shared memory of a block.
pub const fn shared_bytes<T: Copy>() -> u32 {
    16 + Shared::<Option<T>>::bytes(THREADS / LANES)
}

/// A warp folds a range of a source. Lane 0 gets the result.
///
/// # Safety
/// The source has passed its check, and has these positions.
#[inline(always)]
pub unsafe fn fold<S: Source<Item: Copy>, O: Operator<S::Item>>(
    source: &S,
    mut range: Range<usize>,
    lead: usize,
    op: &O,
) -> Option<S::Item> {
    let (shape, lane) = (const { Shape::of::<S, ()>(ROWS) }, simt::lane());
    // SAFETY: passed on to the caller.
    let item_at = |position| unsafe { source.item_at(position) };
    let (mut folded, mut loose) = (None, range.start..range.start + lead);
    range.start += lead;
    // The loose positions before the batches and after them share one copy of the code.
    loop {
        folded = op.join(folded, fold_loose(loose, op, item_at));
        if range.is_empty() {
            return folded;
        }
        let mut batches = None;
        while range.end - range.start >= step::<S>() {
            // To keep the order a lane needs an unbroken run, and the warp must be folded after each.
            let batch =
                if O::COMMUTES { shape.striped(range.start, lane, LANES) } else { shape.blocked(range.start, lane) };
            let mut run = None;
            // SAFETY: the warp's whole step is inside the range, and a run of a dense source has items.
            unsafe {
                let fetched = source.fetch(batch);
                batch.each(|spot| run = op.join(run, source.unpack(&fetched, spot)));
                if !O::COMMUTES {
                    run = if S::DENSE {
                        Some(warp::reduce_full(run.unwrap_unchecked(), op))
                    } else {
                        warp::reduce(run, op)
                    };
                }
            }
            if O::COMMUTES || lane == 0 {
                batches = op.join(batches, run);
            }
            range.start += step::<S>();
        }
        folded = op.join(folded, if O::COMMUTES { warp::reduce(batches, op) } else { batches });
        (loose, range.start) = (range.clone(), range.end);
    }
}

/// A warp folds a range of any length. Lane 0 gets the result, and the others `None`.
#[inline(always)]
fn fold_loose<T: Copy>(
    mut range: Range<usize>,
    op: &impl Operator<T>,
    item_at: impl Fn(usize) -> Option<T>,
) -> Option<T> {
    let mut folded = None;
    while range.start < range.end {
        let (first, mut items) = (range.start + simt::lane() as usize * LOOSE, [None; LOOSE]);
        for (offset, item) in items.iter_mut().enumerate() {
            if first + offset < range.end {
                *item = item_at(first + offset);
            }
        }
        let run = warp::reduce(items.iter().fold(None, |run, &item| op.join(run, item)), op);
        folded = op.join(folded, run.filter(|_| simt::lane() == 0));
        range.start += LOOSE * LANES as usize;
    }
    folded
}

impl<S: Source<Item: Element>, O: Operator<S::Item>, R: Element, F: Fn(Option<S::Item>) -> R> Reduce<S, O, F> {
    /// Folds `source` with `op`, and returns what `finish` makes of that.
    #[doc(hidden)]
    #[inline(always)]
    pub fn new(source: S, op: O, finish: F) -> Self {
        Self { source, op, finish }
    }

    /// Leaves the result on the device, in a slice of one item, so that the call need not wait for it.
    #[inline(always)]
    pub fn write_to(self, result: SliceMut<'_, R>) -> To<Self, SliceMut<'_, R>, ()> {
        To::new(self, result)
    }
}

impl<S: Source<Item: Element>, O: Operator<S::Item>, R: Element, F: Fn(Option<S::Item>) -> R> Program
    for Reduce<S, O, F>
{
    type Value = R;
    type Items = (R,);
    type Plan = Plan<S::Item, R>;
    const PHASES: &'static [Bounds] =
        &[Bounds { threads: THREADS, blocks: if size_of::<S::Item>() <= 16 { 4 } else { 0 } }];
    const LAYOUT: Fingerprint = {
        assert!(size_of::<S::Item>() <= 4096 && size_of::<R>() <= 4096, "a reduction's items are at most 4096 bytes");
        R::LAYOUT.field::<Option<S::Item>>(step::<S>())
    };

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        self.source.check()
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.source.positions(), 0]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Self::Plan) {
        let (len, rank) = (self.source.positions(), simt::grid_thread() / LANES as usize);
        let (slots, blocks) = (Shared::at(16), simt::blocks() as usize);
        let lead = if rank == 0 { plan.lead } else { 0 };
        let span = (plan.lead + rank * plan.span - lead).min(len)..(plan.lead + (rank + 1) * plan.span).min(len);
        // SAFETY: the span is inside the source. Each block writes its own partial, and `is_last` orders that before
        // the reads; its barrier also stands between the two uses of the slots.
        unsafe {
            let mut total = block::reduce_warps(fold(&self.source, span, lead, &self.op), &self.op, slots);
            if blocks > 1 {
                if simt::thread() == 0 {
                    simt::store(plan.partials.add(simt::block() as usize), total);
                }
                if !block::is_last(plan.counter, Shared::at(0)) {
                    return;
                }
                let (share, warp) = (blocks.div_ceil((THREADS / LANES) as usize), simt::warp() as usize);
                let partials = warp * share..((warp + 1) * share).min(blocks);
                let folded = fold_loose(partials, &self.op, |block| simt::load(plan.partials.add(block)));
                total = block::reduce_warps(folded, &self.op, slots);
            }
            if simt::thread() == 0 {
                simt::store(plan.result, (self.finish)(total));
            }
        }
    }
}
