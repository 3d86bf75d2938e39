//! Merge and the set operations, on two sorted sources.
//!
//! The first phase cuts the sources into tiles. In the second a block brings its tile into shared memory, each thread
//! merges a few items of it, and each warp writes those of its threads. A set operation keeps only some, so its warps
//! pack them and get their place in the output from the scanner.

use core::cmp::Ordering;
use core::marker::PhantomData;

use super::To;
use crate::collective::merge_path::{self, Held, MergeTiling, Picks, Tile};
use crate::collective::scanner::Scanner;
use crate::collective::warp;
use crate::columns::{Columns, Split, Starts, Unzipped, Zipped};
use crate::comparison::Comparison;
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::machine::{self, LANES, Lane};
use crate::op::Sum;
use crate::pending::Pending;
use crate::program::{Bounds, Program};
use crate::source::{IndexedSource, check_rereadable};

pub mod pairs;

/// The phase that cuts, with one thread or one warp per cut.
pub const CUT: usize = 0;
/// The phase that merges, with one block per tile.
pub const MERGE: usize = 1;
/// Threads in a block of [`CUT`]. They only wait for memory, so they are spread widely.
pub const CUT_THREADS: u32 = 64;

/// Which items a set operation keeps.
#[derive(Clone, Copy, crate::Element)]
#[repr(C)]
pub struct Keep {
    /// Those on the left that have no partner.
    pub left: bool,
    /// The left one of each pair.
    pub both: bool,
    /// Those on the right that have no partner.
    pub right: bool,
}

#[allow(missing_docs)]
impl Keep {
    pub const UNION: Self = Self { left: true, both: true, right: true };
    pub const INTERSECTION: Self = Self { left: false, both: true, right: false };
    pub const DIFFERENCE: Self = Self { left: true, both: false, right: false };
    pub const SYMMETRIC_DIFFERENCE: Self = Self { left: true, both: false, right: true };

    /// Whether to keep the lesser of two items, given how the left compares with the right.
    #[inline(always)]
    pub fn lesser(self, order: Ordering) -> bool {
        match order {
            Ordering::Less => self.left,
            Ordering::Equal => self.both,
            Ordering::Greater => self.right,
        }
    }
}

/// Merges two sorted sources. If `IS_SET`, equal items pair up, and `keep` says which remain.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct Merge<A, B, F, C, const IS_SET: bool> {
    #[doc(hidden)]
    pub left: A,
    #[doc(hidden)]
    pub right: B,
    #[doc(hidden)]
    pub compare: F,
    #[doc(hidden)]
    pub keep: Keep,
    columns: PhantomData<fn() -> C>,
    pending: Pending,
}

/// The launch plan.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan<C> {
    /// Scans the counts of a set operation.
    pub scanner: Scanner,
    /// The cut after each tile but the last.
    pub cuts: *mut [usize; 2],
    /// The number of tiles.
    pub tiles: u32,
    /// Items per tile: the threads' places, less one for a set operation, whose tile may take one more.
    pub tile: u32,
    /// How many tiles ahead to prefetch.
    pub ahead: u32,
    /// Whether each cut has a warp. That is quicker, but reads more.
    pub warps_cut: bool,
    /// Where the results go.
    pub outputs: Starts<C>,
    /// The items that the outputs have room for. Those of a set operation beyond it are counted and not written.
    pub room: usize,
    /// Gets the length of a set operation's result.
    pub count: *mut usize,
}

impl<A: IndexedSource<Item: Element>, B: IndexedSource<Item = A::Item>, F, const IS_SET: bool>
    Merge<A, B, F, Zipped, IS_SET>
{
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    pub fn new(left: A, right: B, keep: Keep, compare: F) -> Self {
        Self { left, right, compare, keep, columns: PhantomData, pending: Pending::here() }
    }

    /// Splits a result of tuples, such as keys with their values, into a vector for each field.
    #[inline(always)]
    pub fn unzip(self) -> Merge<A, B, F, Unzipped, IS_SET> {
        let Self { left, right, compare, keep, pending, .. } = self;
        Merge { left, right, compare, keep, columns: PhantomData, pending }
    }
}

impl<A, B, F, C> Merge<A, B, F, C, false> {
    /// Writes the result to a `SliceMut` as long as both inputs, or after `unzip` to a tuple of them.
    #[inline(always)]
    pub fn write_to<Slices>(self, output: Slices) -> To<Self, Slices, ()> {
        To::new(self, output)
    }
}

impl<A, B, F, C> Merge<A, B, F, C, true> {
    /// Writes the result to the start of a `SliceMut`, or after `unzip` of a tuple of them, and returns its length. If
    /// it does not fit, the call is an error and nothing is written.
    #[inline(always)]
    pub fn write_to<Slices>(self, output: Slices) -> To<Self, Slices, usize> {
        To::new(self, output)
    }
}

impl<A, B, F, C, T, const IS_SET: bool> Merge<A, B, F, C, IS_SET>
where
    A: IndexedSource<Item = T>,
    B: IndexedSource<Item = T>,
    F: Comparison<T>,
    C: Split<T>,
    T: Element,
{
    /// A thread's search is costly, so it takes up to 128 bytes of items for one.
    #[doc(hidden)]
    pub const TILING: MergeTiling = match size_of::<T>() {
        // With more, the driver takes longer still to compile a set operation at its first call.
        0..=2 if IS_SET => MergeTiling { threads: 256, items: 21 },
        0..=4 => MergeTiling { threads: 256, items: 31 },
        5..=8 => MergeTiling { threads: 256, items: 15 },
        9..=16 => MergeTiling { threads: 256, items: 7 },
        17..=40 => MergeTiling { threads: 256, items: 3 },
        41..=128 => MergeTiling { threads: 256, items: 1 },
        _ => MergeTiling { threads: 32, items: 1 },
    };

    /// Where the tile starts in shared memory.
    #[doc(hidden)]
    pub const TILE_OFFSET: u32 = if IS_SET { Scanner::shared_bytes::<usize>(Self::TILING.threads) } else { 0 };

    #[doc(hidden)]
    #[inline(always)]
    pub fn lens(&self) -> [usize; 2] {
        [self.left.positions(), self.right.positions()]
    }

    /// If `by_warp`, all the lanes of a warp search together.
    ///
    /// # Safety
    /// The check has passed, and the sources have `rank` items between them.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn cut(&self, rank: usize, by_warp: bool) -> [usize; 2] {
        // SAFETY: a search stays inside the lengths.
        let (left_at, right_at) = unsafe { (|at| self.left.indexed_at(at), |at| self.right.indexed_at(at)) };
        let (lens, compare) = (self.lens(), |a: &T, b: &T| self.compare.compare(a, b));
        let overtakes = |left, right| compare(&right_at(right), &left_at(left)).is_lt();
        let cut =
            if by_warp { merge_path::warp_cut(lens, rank, overtakes) } else { merge_path::cut(lens, rank, overtakes) };
        if const { IS_SET } { merge_path::balance(lens, cut, (left_at, right_at), compare) } else { cut }
    }

    #[inline(always)]
    unsafe fn store_cut(&self, plan: Plan<C::Columns>) {
        let number = machine::grid_thread() >> if plan.warps_cut { LANES.ilog2() } else { 0 };
        if number + 1 < plan.tiles as usize {
            machine::mark(if plan.warps_cut { "cut by a warp" } else { "cut by a thread" });
            // SAFETY: every tile but the last ends inside the sources, and has room for its cut.
            unsafe {
                let cut = self.cut((number + 1) * plan.tile as usize, plan.warps_cut);
                machine::store_if(!plan.warps_cut || machine::lane() == 0, plan.cuts.add(number), cut);
            }
        }
    }

    /// Where a tile starts in each source, and its items of each. Cuts that cross still give a tile inside the sources,
    /// and for a merge a full one.
    #[inline(always)]
    unsafe fn extent_of(&self, plan: Plan<C::Columns>, number: u32) -> ([usize; 2], [u32; 2]) {
        let (lens, tile) = (self.lens(), plan.tile as usize);
        // SAFETY: the first phase wrote these cuts.
        let (starts, ends) = unsafe {
            let start = if number > 0 { machine::load(plan.cuts.add(number as usize - 1)) } else { [0; 2] };
            (start, if number + 1 < plan.tiles { machine::load(plan.cuts.add(number as usize)) } else { lens })
        };
        let between = |side: usize, most: usize| ends[side].saturating_sub(starts[side]).min(most);
        if IS_SET {
            let left = between(0, tile + 1);
            (starts, [left as u32, between(1, tile + 1 - left) as u32])
        } else {
            let len = (lens[0] + lens[1] - number as usize * tile).min(tile);
            let left = between(0, len).max(len.saturating_sub(lens[1] - starts[1]));
            (starts, [left as u32, (len - left) as u32])
        }
    }

    #[inline(always)]
    unsafe fn merge_tile(&self, plan: Plan<C::Columns>, values: Option<pairs::Values>) {
        let (tile, mut held) = (Tile::at(Self::TILE_OFFSET, Self::TILING, &self.compare), Held::new());
        // SAFETY: the tile is inside the sources. Barriers stand between filling it, merging and overwriting it, and
        // then each warp keeps to its own places. Each index of the output below its room has one writer.
        unsafe {
            if IS_SET && machine::block() + plan.ahead < plan.tiles {
                let (starts, lens) = self.extent_of(plan, machine::block() + plan.ahead);
                crate::source::prefetch(&self.left, starts[0], lens[0], 128);
                crate::source::prefetch(&self.right, starts[1], lens[1], 128);
            }
            let Some(number) = (if IS_SET { plan.scanner.next_tile::<usize>(&Sum) } else { Some(machine::block()) })
            else {
                return;
            };
            let (starts, lens) = self.extent_of(plan, number);
            let len = lens[0] + lens[1];
            let left = |at: usize| self.left.indexed_at(starts[0] + at);
            tile.fill_both(lens, left, |at| self.right.indexed_at(starts[1] + at));
            let values = values.map(|values| values.of_tile(starts, lens));
            machine::barrier();

            let (before, count);
            if const { IS_SET } {
                let keeps = |order| self.keep.lesser(order);
                let (kept, picks) =
                    if tile.first() < len { tile.pair_up(lens, keeps, &mut held) } else { Default::default() };
                let through = warp::scan_full(kept.count_ones(), &Sum);
                let (mut place, in_warp) =
                    (tile.warp_first() + through - kept.count_ones(), machine::shuffle(through, Lane::At(LANES - 1)));
                if let Some(values) = values {
                    values.note(Self::TILING.items, picks, kept, place);
                }
                machine::barrier();
                for slot in 0..Self::TILING.items {
                    if kept >> slot & 1 == 1 {
                        tile.set(place, held.get(slot as usize));
                        place += 1;
                    }
                }
                before = plan.scanner.scan_warps(number, Some(in_warp as usize), &Sum).unwrap_or(0);
                count = plan.room.saturating_sub(before).min(in_warp as usize) as u32;
                if number == plan.tiles - 1 && machine::thread() == machine::threads() - 1 {
                    machine::store(plan.count, before + in_warp as usize);
                }
            } else {
                let mut picks = Picks::default();
                if tile.first() < len {
                    picks = tile.merge(([0, lens[0]], lens), tile.first(), (None, len - 1), &mut held);
                }
                if let Some(values) = values {
                    values.note(Self::TILING.items, picks, !0, tile.first());
                }
                machine::barrier();
                tile.write_own(&held);
                machine::warp_barrier();
                before = number as usize * plan.tile as usize + tile.warp_first() as usize;
                count = len.saturating_sub(tile.warp_first()).min(LANES * Self::TILING.items);
            }
            let (outputs, first) = (plan.outputs, before + machine::lane() as usize);
            tile.drain(
                count,
                #[inline(always)]
                move |distance, item| {
                    outputs.put(first + distance as usize, C::row(item));
                },
            );
            if let Some(values) = values {
                values.gather(tile.warp_first(), count, before);
            }
        }
    }
}

impl<A, B, F, C, T, const IS_SET: bool> Program for Merge<A, B, F, C, IS_SET>
where
    A: IndexedSource<Item = T>,
    B: IndexedSource<Item = T>,
    F: Comparison<T>,
    C: Split<T>,
    T: Element,
{
    type Value = ();
    type Items = C::Columns;
    type Plan = Plan<C::Columns>;
    const PHASES: &'static [Bounds] =
        &[Bounds { threads: CUT_THREADS, blocks: 0 }, Bounds { threads: Self::TILING.threads, blocks: 0 }];
    const LAYOUT: Fingerprint = {
        assert!(matches!(size_of::<T>(), 1..=1024), "a merged item has 1 to 1024 bytes: merge indices and gather");
        C::Columns::APART.room_for::<T>().number(Self::TILING.items as u64)
    };

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        let fits = self.left.positions().saturating_add(self.right.positions()) <= isize::MAX as usize;
        Misuse::unless(fits, "a pipeline has at most isize::MAX items")?;
        check_rereadable(&self.left).and(check_rereadable(&self.right))
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        self.lens()
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Plan<C::Columns>) {
        // SAFETY: passed on to the caller.
        unsafe { if const { PHASE == MERGE } { self.merge_tile(plan, None) } else { self.store_cut(plan) } }
    }
}
