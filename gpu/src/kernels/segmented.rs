//! Reduce and scan within segments, at a cost that does not depend on how uneven they are.
//!
//! Offsets and items are merged into one sequence, in which an offset comes just before the item that it points to, and
//! each tile takes an equal share of that. The first phase checks the offsets and finds where the tiles start. In the
//! second, a block marks its offsets in a bitmap and stages its items; each thread scans its run, starting anew at each
//! mark; and the scanner carries in the segment that is still open.
//!
//! A reduction of segments that are long on average has a faster second phase, which stages nothing. Each warp takes a
//! share, in which an offset weighs as much as many items, and folds it piece by piece as a plain reduction would.

use super::To;
use super::reduce;
use super::scan::{Finish, Identity, ScanOp};
use crate::collective::heads::Heads;
use crate::collective::scanner::Scanner;
use crate::collective::stage::{Stage, StageTiling};
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::indices::{AnyIndices, Segments};
use crate::op::{BinaryOp, ByHeads};
use crate::pending::Pending;
use crate::program::{Bounds, Program};
use crate::search::partition_point;
use crate::simt::{self, Lane, Shared};
use crate::slice::SliceMut;
use crate::source::{self, IndexedSource};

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

/// How many offsets and how many items come before a tile.
pub type Corner = [usize; 2];

/// What is scanned across the grid: whether a segment has started, and the items since, if the tile has any.
pub type Carry<T> = Option<(bool, T)>;

/// The launch plan.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan<T> {
    /// Scans the tiles.
    pub scanner: Scanner,
    /// Cuts the merged sequence. Blocks of the first phase may be of any size.
    pub tiling: StageTiling,
    /// The steps of the merge that a tile takes: at most [`share`], unless the segments are long.
    pub share: usize,
    /// The steps that an offset counts as.
    pub weight: u32,
    /// A tile starts at a multiple of this power of two where it can.
    pub alignment: u32,
    /// The number of tiles.
    pub tiles: usize,
    /// One more than there are tiles.
    pub corners: *mut Corner,
    /// Room for all the results.
    pub output: *mut T,
}

/// The corner that so many steps of the merge lead to.
///
/// # Safety
/// The offsets have passed their check.
#[inline(always)]
pub unsafe fn corner(offsets: &AnyIndices, len: usize, steps: usize, weight: usize) -> Corner {
    // SAFETY: the search keeps below the count.
    let offset = |at| if at < offsets.count() { unsafe { offsets.get(at) } } else { len };
    let taken = partition_point(0..offsets.count(), |at| offset(at).saturating_add((at + 1) * weight) <= steps);
    [taken, (steps - taken * weight).min(offset(taken))]
}

/// Whether a range of the merged sequence has an offset, and its items after the last one, if any.
pub type Open<T> = (bool, Option<T>);

/// Joins two such ranges.
#[inline(always)]
pub fn follow<T>(op: &impl BinaryOp<T>) -> impl BinaryOp<Open<T>> {
    |left: Open<T>, right: Open<T>| if right.0 { right } else { (left.0, op.join(left.1, right.1)) }
}

/// A tile's share, which leaves it room to start at an aligned item.
pub const fn share<T: Copy>(tile_len: u32) -> u32 {
    tile_len - (Stage::<T>::GROUP - 1)
}

const fn carry_in_offset<T: Copy>() -> u32 {
    Scanner::shared_bytes::<Carry<T>>(StageTiling::THREADS)
}

const fn marks_offset<T: Copy>() -> u32 {
    carry_in_offset::<T>() + Shared::<Carry<T>>::bytes(1)
}

/// The shared memory that comes before the items.
pub const fn header_bytes<T: Copy>(tile_len: u32) -> u32 {
    marks_offset::<T>() + Shared::<u32>::bytes(tile_len / 32)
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

    /// The first phase.
    #[inline(always)]
    unsafe fn find_corners(&self, plan: Plan<F::Output>) {
        let (offsets, len, count) = (self.segments.offsets(), self.source.positions(), self.segments.to_check());
        let (tile, threads) = (simt::grid_thread(), simt::blocks() as usize * simt::threads() as usize);
        // SAFETY: each position is below the count, and the caller has a thread for each corner.
        unsafe {
            if tile <= plan.tiles {
                let [taken, item] = corner(offsets, len, tile * plan.share, plan.weight as usize);
                let floor = taken.checked_sub(1).map_or(0, |last| offsets.get(last));
                let aligned = if item == len { item } else { item & !(plan.alignment as usize - 1) };
                simt::store(plan.corners.add(tile), [taken, aligned.max(floor)]);
            }
            let mut position = tile;
            while position < count {
                offsets.check_offset(position, len);
                position += threads;
            }
        }
    }

    /// The second phase for long segments, in which each warp has a tile.
    #[inline(always)]
    unsafe fn fold_pieces(&self, plan: Plan<F::Output>) {
        let (Self { source, rule, .. }, offsets) = (self, self.segments.offsets());
        // SAFETY: the first phase found the offsets in order, so the pieces are inside the source, and each segment is
        // closed by one tile.
        unsafe {
            let finish = |cut: usize, total| {
                if cut > 0 && simt::lane() == 0 {
                    simt::store(plan.output.add(cut - 1), self.result(total).unwrap_unchecked());
                }
            };
            let Some(block) = plan.scanner.next_tile(&follow(rule)) else { return };
            let tile = (block * simt::warps() + simt::warp()) as usize;
            let [[first, mut start], [last, end]] = simt::load(plan.corners.add(tile).cast::<[Corner; 2]>());
            let (mut cut, mut lead) = (first, None);
            let open = loop {
                let stop = if cut < last { offsets.get(cut) } else { end };
                let unaligned = (start.wrapping_neg() % S::WIDTH).min(stop - start);
                let total = simt::shuffle(
                    reduce::fold(source, start..stop, unaligned, reduce::step::<S>(), &rule.op),
                    Lane::At(0),
                );
                match cut {
                    _ if cut == last => break total,
                    _ if cut == first => lead = total,
                    _ => finish(cut, total),
                }
                (cut, start) = (cut + 1, stop);
            };
            let carry = plan.scanner.scan_warps(block, Some((first < last, open)), &follow(rule));
            if first < last {
                finish(first, rule.join(carry.and_then(|carry| carry.1), lead));
            }
        }
    }

    /// The second phase.
    #[inline(always)]
    unsafe fn work(&self, plan: Plan<F::Output>) {
        let (Self { source, rule, .. }, offsets) = (self, self.segments.offsets());
        let (thread, threads) = (simt::thread(), simt::threads());
        let (marks, tile_len) = (Shared::<u32>::at(marks_offset::<T>()), plan.tiling.run * threads);
        let (items, carry_in) = (Shared::at(header_bytes::<T>(tile_len)), Shared::at(carry_in_offset::<T>()));
        let carry_on = |left: Carry<T>, right: Carry<T>| ByHeads(rule).join(left, right);
        // SAFETY: the first phase found the offsets in order, so each corner is a point of the merge, and a tile has at
        // most `tile_len` items. Barriers stand between clearing, setting and reading the marks, and between the lanes'
        // writes to the stage and other threads' reads.
        unsafe {
            (thread..tile_len / 32).step_by(threads as usize).for_each(|word| marks.write(word, 0));
            let [_, ahead] =
                simt::load(plan.corners.add((simt::block() + plan.tiling.ahead).min(plan.scanner.tiles) as usize));
            let Some(tile) = plan.scanner.next_tile(&carry_on) else { return };
            let [[first, start], [last, end]] = simt::load(plan.corners.add(tile as usize).cast::<[Corner; 2]>());
            source::prefetch_bulk(source, ahead, plan.share as u32);
            let stage = Stage::new(items, (end - start) as u32, plan.tiling.run);
            stage.load(source, start);
            let mut position = first.saturating_sub(1) + thread as usize;
            while position < last {
                let index = offsets.get(position).wrapping_sub(start);
                if index < end - start {
                    simt::shared_or(marks.address(index as u32 / 32), 1 << (index % 32));
                }
                position += threads as usize;
            }
            simt::barrier();

            // A reduction leaves each segment's total in its last item.
            let (run, heads) = (stage.run_of(simt::lane()), Heads(marks.skip(stage.offset / 32)));
            let (total, first_head) =
                (stage.fold::<REDUCES>(run.clone(), Some(heads), rule), heads.first_in(run.clone()));
            let own = total.map(|total| (first_head < run.end, total));
            let carry = plan.scanner.scan(tile, Some(own), &carry_on).flatten();
            let open = carry.map(|carry| carry.1);

            if !REDUCES {
                rule.scan_run(stage, run, Some(heads), open);
                return stage.store(plan.output.add(start), |result| self.finish.finish(result));
            }
            stage.carry_into(run.start..first_head, open, rule);
            if thread == 0 {
                carry_in.write(0, carry);
            }
            simt::barrier();
            let mut position = first.max(1) + thread as usize;
            while position < last {
                let total = match (offsets.get(position - 1), offsets.get(position)) {
                    (from, to) if from == to => None,
                    (_, to) if to == start => carry_in.read(0).map(|carry: (bool, T)| carry.1),
                    (_, to) => Some(items.read((to - start - 1) as u32)),
                };
                simt::store(plan.output.add(position - 1), self.result(total).unwrap_unchecked());
                position += threads as usize;
            }
        }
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
            StageTiling::bounds::<T>(O::COMMUTES),
        ]
    }
    .split_at(2 + REDUCES as usize)
    .0;
    const LAYOUT: Fingerprint = F::Output::LAYOUT
        .room_for::<T>()
        .room_for::<Carry<T>>()
        .room_for::<Option<Carry<T>>>()
        .room_for::<Option<Open<T>>>();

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
            if const { PHASE == 0 } {
                self.find_corners(plan)
            } else if const { PHASE == 1 } {
                self.work(plan)
            } else {
                self.fold_pieces(plan)
            }
        }
    }
}
