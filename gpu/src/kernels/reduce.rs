//! Reduce, in one launch. Each warp folds its share, each block folds its warps, and one block folds the blocks: the
//! grid's last, to which the others [post](posts) small totals, or else the last to finish. The grouping depends only on the plan,
//! so float results repeat.
//!
//! The error of a float sum grows with the longest chain of additions into one register. So where the operator
//! [rounds](op::rounds), a lane sums each row of a step apart, then [`CHAIN`] steps, and only then adds to its total.

use core::ops::Range;

use super::To;
use crate::collective::posts::{self, Posts};
use crate::collective::{block, warp};
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::machine::{self, LANES, Shared};
use crate::op::{self, BinaryOp};
use crate::pending::Pending;
use crate::program::{Bounds, Program, expands_as};
use crate::slice::SliceMut;
use crate::source::{Shape, Source, batch_of_one};

/// Threads in a block.
pub const THREADS: u32 = 256;
const WARPS: u32 = THREADS / LANES;
/// Blocks for each multiprocessor, which all run at once: a second wave would only add partial results and a ragged end.
/// Four keep memory busy, and fewer leave the registers that a wider batch or a larger operand needs.
pub const fn resident_blocks<S: Source<Item: Element>>() -> u32 {
    match size_of::<S::Item>() {
        ..=16 if is_compute_bound::<S>() => 3,
        ..=16 if S::BYTES >= 16 => 3,
        8..=16 if S::WIDTH > 4 && S::Item::LAYOUT.has_floats => 3,
        ..=16 => 4,
        _ => 1,
    }
}

/// Whether many narrow items each make an operand of several parts, which is bound by arithmetic and not by memory.
const fn is_compute_bound<S: Source>() -> bool {
    S::WIDTH > 4 && (size_of::<S::Item>() > align_of::<S::Item>() || size_of::<S::Item>() > 8)
}

/// Loads that a thread has in flight.
const ROWS: usize = 4;

/// The neighbouring positions that a lane folds by itself in [`fold_large`], before the warp joins its lanes.
const RUN: usize = 32;

/// The most steps that a lane sums in one register, if that rounds. A plan keeps a warp to so many such chains.
pub const CHAIN: usize = 16;

/// Folds a source with an operator, and makes a result of the outcome, which is `None` for no items.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct Reduce<S, O, F> {
    #[doc(hidden)]
    pub source: S,
    #[doc(hidden)]
    pub op: O,
    #[doc(hidden)]
    pub finish: F,
    #[doc(hidden)]
    pub pending: Pending,
}

/// The launch plan.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan<T, R> {
    /// Positions that the first warp takes as well, so that the spans start aligned.
    pub lead: usize,
    /// From one warp's start to the next one's. Unless the input is short, it is a multiple of [`step`].
    pub span: usize,
    /// From one of a warp's steps to its next. If that is more than a step the warps take turns, which memory likes
    /// better, and the operator must commute.
    pub hop: usize,
    /// For the blocks' totals, or [`Posts::NONE`] for the two fields below.
    pub posts: Posts,
    /// Room for one item per block.
    pub partials: *mut Option<T>,
    /// Zero before and after the launch.
    pub counter: *mut u32,
    /// Where the result goes.
    pub result: *mut R,
}

/// A thread's batch. Its rows are a power of two, for [`warp::reduce_rows`].
const fn shape<S: Source>() -> Shape {
    let Shape { width, rows } = Shape::of::<S, ()>(if is_compute_bound::<S>() { ROWS / 2 } else { ROWS });
    // The kernel has a copy of the operator for each position, so one long row of wide operands is enough.
    Shape { width, rows: if width * machine::registers_of::<S::Item>() > 256 { 1 } else { 1 << rows.ilog2() } }
}

/// Positions that a warp takes at a time.
pub const fn step<S: Source>() -> usize {
    shape::<S>().slots() * LANES as usize
}

/// Whether a grid that has a thread for every position is used so, whatever the plan's spans are. A short reduction lasts as long as
/// one warp's instructions do, and that way takes the fewest.
const fn can_spread<S: Source>() -> bool {
    size_of::<S::Item>() <= 16
}

/// The shared memory of a block.
pub const fn shared_bytes<T: Copy>() -> u32 {
    16 + Shared::<Option<T>>::bytes(WARPS)
}

/// A warp folds the step that begins at `start`. If the operator commutes each lane gets a part, and else lane 0 all.
#[inline(always)]
unsafe fn fold_step<S: Source<Item: Element>, O: BinaryOp<S::Item>>(
    source: &S,
    start: usize,
    op: &O,
) -> Option<S::Item> {
    let (batch, mut rows) = (const { shape::<S>() }.striped(start, machine::lane(), LANES), [None; ROWS]);
    // SAFETY: the caller gives a whole step inside the source, and the rows of an indexed source have items.
    unsafe {
        let fetched = source.fetch(batch);
        batch.each(|entry| {
            let row =
                &mut rows[if const { O::COMMUTES && !op::rounds::<S::Item, O>() } { 0 } else { entry.row % ROWS }];
            *row = op.join(*row, source.unpack(&fetched, entry));
        });
        if const { O::COMMUTES && op::rounds::<S::Item, O>() } {
            op.join(op.join(rows[0], rows[1]), op.join(rows[2], rows[3]))
        } else if O::COMMUTES {
            rows[0]
        } else if S::IS_INDEXED {
            let rows: [_; ROWS] = core::array::from_fn(|row| rows[row % batch.shape.rows].unwrap_unchecked());
            Some(warp::reduce_rows(rows, batch.shape.rows, op)).filter(|_| machine::lane() == 0)
        } else {
            warp::reduce_rows(rows, batch.shape.rows, &|left, right| op.join(left, right))
                .filter(|_| machine::lane() == 0)
        }
    }
}

/// A warp folds `lead` positions of a range, then a step at every `hop`, and what is left of the last one. Lane 0 gets
/// the result.
///
/// # Safety
/// The source has passed its check and has these positions, of which there are at least `lead`.
#[inline(always)]
pub unsafe fn fold<S: Source<Item: Element>, O: BinaryOp<S::Item>>(
    source: &S,
    Range { mut start, end }: Range<usize>,
    lead: usize,
    hop: usize,
    op: &O,
) -> Option<S::Item> {
    if const { machine::is_large::<S::Item>() && !O::COMMUTES } {
        // SAFETY: the range is inside the source, and the steps of an operator that does not commute leave no gaps in it.
        return unsafe { fold_large(source, start..end, op) };
    }
    let (mut folded, mut loose) = (None, start..start + lead);
    start += lead;
    // SAFETY: the caller gives a range inside the source, and every position is inside that.
    unsafe {
        // The loose positions before the steps and after them share one copy of the code.
        loop {
            if !loose.is_empty() {
                folded = op.join(folded, fold_loose(loose, op, |position| source.item_at(position)));
            }
            if start >= end {
                return folded;
            }
            let (mut steps, mut chains, mut count) = (None, None, 0);
            while start + step::<S>() <= end {
                steps = op.join(steps, fold_step(source, start, op));
                start += hop;
                if const { op::rounds::<S::Item, O>() } {
                    count = (count + 1) % CHAIN as u32;
                    if count == 0 || start + step::<S>() > end {
                        chains = op.join(chains, steps.take());
                    }
                }
            }
            let steps = if const { op::rounds::<S::Item, O>() } { chains } else { steps };
            folded = op.join(
                folded,
                if O::COMMUTES { warp::reduce(steps, &Merging(op)).filter(|_| machine::lane() == 0) } else { steps },
            );
            (loose, start) = (start..end, end);
        }
    }
}

/// [`fold`] for [large](machine::is_large) items, with one copy of the source's code and three of the operator's. Moving such
/// an item between lanes costs about as much as the operator does, so each lane first folds a run of its own.
#[inline(always)]
unsafe fn fold_large<S: Source<Item: Element>>(
    source: &S,
    Range { mut start, end }: Range<usize>,
    op: &impl BinaryOp<S::Item>,
) -> Option<S::Item> {
    let mut folded = None;
    while start < end {
        let stop = end.min(start + RUN * LANES as usize);
        // SAFETY: the positions are in the caller's range.
        let piece = fold_loose(
            start..stop,
            op,
            #[inline(always)]
            |position| unsafe { batch_of_one(source, position) },
        );
        (folded, start) = (op.join(folded, piece), stop);
    }
    folded
}

/// A warp folds a range of any length. Lane 0 gets the result, and the others `None`.
#[inline(always)]
fn fold_loose<T: Copy>(range: Range<usize>, op: &impl BinaryOp<T>, item_at: impl Fn(usize) -> Option<T>) -> Option<T> {
    warp::reduce(fold_lane(range, op, item_at), op).filter(|_| machine::lane() == 0)
}

/// Each lane folds an unbroken part of a range, with a few loads in flight.
#[inline(always)]
fn fold_lane<T: Copy>(range: Range<usize>, op: &impl BinaryOp<T>, item_at: impl Fn(usize) -> Option<T>) -> Option<T> {
    let at_once = match size_of::<T>() {
        ..=8 => ROWS,
        _ if machine::is_large::<T>() => 1,
        _ => 2,
    };
    let share = range.len().div_ceil(LANES as usize);
    let mut first = range.start + machine::lane() as usize * share;
    let (end, mut folded) = (range.end.min(first + share), None);
    while first < end {
        let items: [_; ROWS] =
            core::array::from_fn(
                |offset| if offset < at_once && first + offset < end { item_at(first + offset) } else { None },
            );
        folded = items.iter().fold(folded, |folded, &item| op.join(folded, item));
        first += at_once;
    }
    folded
}

/// The operator for partial results, whose items interleave if it commutes.
struct Merging<'a, O>(&'a O);

impl<T, O: BinaryOp<T>> BinaryOp<T> for Merging<'_, O> {
    #[inline(always)]
    fn apply(&self, left: T, right: T) -> T {
        if O::COMMUTES { self.0.merge(left, right) } else { self.0.apply(left, right) }
    }
}

impl<S: Source<Item: Element>, O: BinaryOp<S::Item>, R: Element, F: Fn(Option<S::Item>) -> R> Reduce<S, O, F> {
    /// Folds `source` with `op`, and returns what `finish` makes of that.
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    pub fn new(source: S, op: O, finish: F) -> Self {
        Self { source, op, finish, pending: Pending::here() }
    }

    /// Leaves the result on the device, in a slice of one item, so that the call need not wait for it.
    #[inline(always)]
    pub fn write_to(self, result: SliceMut<'_, R>) -> To<Self, SliceMut<'_, R>, ()> {
        To::new(self, result)
    }

    /// Lane 0 gets the total of its warp's share.
    ///
    /// # Safety
    /// The source has passed its check, and the plan is for it.
    #[inline(always)]
    unsafe fn fold_share(&self, plan: &Plan<S::Item, R>) -> Option<S::Item> {
        let (len, position) =
            (self.source.positions(), machine::block() as usize * THREADS as usize + machine::thread() as usize);
        // SAFETY: every position is below the length.
        unsafe {
            if const { can_spread::<S>() } && machine::blocks() as usize * THREADS as usize >= len {
                return warp::reduce(if position < len { self.source.item_at(position) } else { None }, &self.op);
            }
            let rank = position / LANES as usize;
            let (lead, start) = (if rank == 0 { plan.lead } else { 0 }, plan.lead + rank * plan.span);
            let end = if plan.hop > step::<S>() { len } else { len.min(start + plan.span) };
            fold(&self.source, (start - lead).min(len)..end, lead, plan.hop, &self.op)
        }
    }
}

impl<S: Source<Item: Element>, O: BinaryOp<S::Item>, R: Element, F: Fn(Option<S::Item>) -> R> Program
    for Reduce<S, O, F>
{
    type Value = R;
    type Items = (R,);
    type Plan = Plan<S::Item, R>;
    const PHASES: &'static [Bounds] = &[Bounds { threads: THREADS, blocks: resident_blocks::<S>() }];
    const LAYOUT: Fingerprint = {
        assert!(size_of::<S::Item>() <= 4096 && size_of::<R>() <= 4096, "a reduction's items are at most 4096 bytes");
        R::LAYOUT.room_for::<Option<S::Item>>().number(step::<S>() as u64)
    };
    const IS_ELASTIC: bool = S::EXPANSION.is_none();

    expands_as!(source: S);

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
        plan.lead = plan.lead.min(self.source.positions());
        true
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Self::Plan) {
        let (slots, blocks, merging) = (Shared::at(16), machine::blocks() as usize, Merging(&self.op));
        // SAFETY: the plan is for this source. Each block writes its own partial, and `is_last` orders that before
        // the reads; a barrier also stands between the two uses of the slots.
        unsafe {
            let mut total = block::reduce_warps(self.fold_share(&plan), WARPS, &merging, slots);
            if blocks > 1 {
                let folded = if const { posts::carry::<S::Item>() } && plan.posts.is_used() {
                    if machine::thread() == 0 {
                        plan.posts.send(total);
                    }
                    if machine::block() + 1 < machine::blocks() {
                        return;
                    }
                    machine::barrier();
                    plan.posts.receive(&merging)
                } else {
                    if machine::thread() == 0 {
                        machine::store(plan.partials.add(machine::block() as usize), total);
                    }
                    if !block::is_last(plan.counter, Shared::at(0)) {
                        return;
                    }
                    let (share, warp) = (blocks.div_ceil(WARPS as usize), machine::warp() as usize);
                    let partials = warp * share..((warp + 1) * share).min(blocks);
                    fold_lane(partials, &merging, |block| machine::load(plan.partials.add(block)))
                };
                total = block::reduce_warps(warp::reduce(folded, &merging), WARPS, &merging, slots);
            }
            if machine::thread() == 0 {
                machine::store(plan.result, (self.finish)(total));
            }
        }
    }
}
