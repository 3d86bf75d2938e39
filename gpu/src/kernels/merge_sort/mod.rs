//! Stable merge sort, of a whole slice or of each of its segments.
//!
//! Blocks sort tiles, and then passes merge four runs at a time. That halves the trips through memory of merging
//! two. Tiles ignore segments, which keeps the work even: a segment that crosses tiles has a run in each,
//! and takes part in as many passes as it needs. A whole slice is one such segment.
//!
//! A pass reads one buffer and writes the other. Each segment starts in the one from which it ends at home, and if the
//! comparator panics, the pass's input is whole and can be moved there.
//!
//! Large items stay where they are while their indices are sorted, and are then moved twice.

use core::mem::MaybeUninit;

use crate::collective::merge_path::MergeTiling;
use crate::comparison::Comparison;
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::indices::{AnyIndices, Segments};
use crate::machine;
use crate::pending::Pending;
use crate::program::{Bounds, Program};
use crate::slice::SliceMut;

mod pass;
mod segments;
mod tile;

pub use pass::Cut;
pub use segments::Crossing;

/// The phase that sorts tiles, with one block for each.
pub const SORT: usize = 0;
/// The phase that cuts the runs of a pass, with one thread or one warp per tile.
pub const CUT: usize = 1;
/// The phase that merges, with one block per tile, or two in a segmented sort.
pub const MERGE: usize = 2;
/// The phase that does an [`AuxiliaryTask`], with a grid of any size.
pub const AUXILIARY: usize = 3;
/// Threads in a block of [`CUT`]. They only wait for memory, so they are spread widely.
pub const CUT_THREADS: u32 = 64;
/// Threads in a block of [`AUXILIARY`].
pub const AUXILIARY_THREADS: u32 = 256;

/// The work before and after the sort itself.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum AuxiliaryTask {
    /// Checks the offsets, and finds the crossings and the most passes that any needs.
    Locate,
    /// Moves large items to the spare buffer, in the order of the sorted indices.
    Gather,
    /// Moves them back.
    Return,
}

/// The launch plan.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan {
    /// Where the sorted items end, or the sorted indices of large ones.
    pub home: *mut u8,
    /// Room for all the items, unless they are small and one tile.
    pub spare: *mut u8,
    /// One for each tile.
    pub cuts: *mut Cut,
    /// One for each tile of a segmented sort, and one for the end.
    pub crossings: *mut Crossing,
    /// Zero before [`AuxiliaryTask::Locate`], and the most passes after it.
    pub most_passes: *mut u64,
    /// All the items as one segment.
    pub whole: Crossing,
    /// The number of tiles.
    pub tiles: u32,
    /// Items per tile. Unless there is one tile, this leaves the places of three threads free.
    pub tile: u32,
    /// The passes that are done.
    pub pass: u32,
    /// Whether [`MERGE`] only moves the input of this pass home.
    pub is_undoing: bool,
    /// Whether each cut has a warp. That is quicker, but reads more.
    pub warps_cut: bool,
    /// What [`AUXILIARY`] does.
    pub task: AuxiliaryTask,
}

impl Plan {
    /// Where a segment is while it has so many passes left.
    #[inline(always)]
    fn buffer<T>(self, passes: u32) -> *mut T {
        // An `if` would choose between the fields' addresses, which puts the plan in local memory.
        core::hint::select_unpredictable(passes.is_multiple_of(2), self.home, self.spare).cast()
    }

    #[inline(always)]
    unsafe fn crossing<const SEGMENTED: bool>(self, tile: u32) -> Crossing {
        // SAFETY: the caller gives a tile, or the end.
        if SEGMENTED { unsafe { machine::load(self.crossings.add(tile as usize)) } } else { self.whole }
    }
}

/// Sorts a slice, or if `SEGMENTED` each of its segments.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct MergeSort<'a, T, F, const SEGMENTED: bool> {
    #[doc(hidden)]
    pub items: SliceMut<'a, T>,
    #[doc(hidden)]
    pub segments: Segments<'a>,
    #[doc(hidden)]
    pub compare: F,
    #[doc(hidden)]
    pub pending: Pending,
}

impl<'a, T, F> MergeSort<'a, T, F, false> {
    #[inline(always)]
    #[track_caller]
    pub(crate) fn whole(items: SliceMut<'a, T>, compare: F) -> Self {
        Self { items, segments: Segments::unchecked(AnyIndices::none()), compare, pending: Pending::here() }
    }
}

impl<T: Element, F: Comparison<T>, const SEGMENTED: bool> MergeSort<'_, T, F, SEGMENTED> {
    /// Whether indices are sorted in the items' place.
    #[doc(hidden)]
    pub const IS_LARGE: bool = size_of::<T>() > 96;

    /// The size of what is sorted.
    #[doc(hidden)]
    pub const SIZE: usize = if Self::IS_LARGE { size_of::<usize>() } else { size_of::<T>() };

    /// A thread's search is costly, so it takes many items for one.
    #[doc(hidden)]
    pub const TILING: MergeTiling = MergeTiling {
        threads: 256,
        items: match Self::SIZE {
            3..=4 => 31,
            0..=8 => 15,
            9..=16 => 11,
            17..=32 => 5,
            33..=64 => 3,
            _ => 1,
        },
    };

    /// The launch bounds of [`SORT`], which would otherwise spill to fit four blocks.
    const SORT_BOUNDS: Bounds = Bounds { threads: Self::TILING.threads, blocks: if Self::SIZE <= 16 { 3 } else { 0 } };

    /// The launch bounds of [`MERGE`]. More blocks hide more of each one's wait for its loads.
    const MERGE_BOUNDS: Bounds =
        Bounds { threads: Self::TILING.threads, blocks: if Self::SIZE == 4 && !SEGMENTED { 6 } else { 0 } };

    /// The shared memory of a block that sorts or merges.
    #[doc(hidden)]
    pub const fn shared_bytes(threads: u32) -> u32 {
        let tiling = Self::TILING;
        let tile =
            if Self::IS_LARGE { tiling.shared_bytes::<usize>(threads) } else { tiling.shared_bytes::<T>(threads) };
        tile + if SEGMENTED { 4 * threads } else { 0 }
    }

    #[inline(always)]
    unsafe fn locate(&self, plan: Plan) {
        // SAFETY: the indices are below the count, and each crossing has one thread.
        unsafe {
            each_index(self.segments.to_check(), |index| self.segments.offsets().check_offset(index, self.items.len()));
            each_index(plan.tiles as usize + 1, |number| {
                let position = self.items.len().min(number * plan.tile as usize);
                let past = segments::first_past(*self.segments.offsets(), position, 0, self.segments.offsets().count());
                let (start, end) = segments::across(*self.segments.offsets(), position, past);
                let crossing = Crossing::new(start, end, past, plan.tile);
                machine::store(plan.crossings.add(number), crossing);
                if crossing.first_tile as usize + 1 == number {
                    machine::atomic_max(plan.most_passes, crossing.passes.into());
                }
            });
        }
    }

    /// Moves large items as `Piece`s, a thread to each.
    #[inline(always)]
    unsafe fn move_items<Piece: Copy>(&self, plan: Plan) {
        let (items, spare) =
            (self.items.as_ptr().cast::<MaybeUninit<Piece>>(), plan.spare.cast::<MaybeUninit<Piece>>());
        let pieces = size_of::<T>() / size_of::<Piece>();
        // SAFETY: the sorted indices are all below the length, and each piece has one writer.
        each_index(self.items.len() * pieces, |piece| unsafe {
            if plan.task == AuxiliaryTask::Gather {
                let index = machine::load(plan.home.cast::<usize>().add(piece / pieces));
                machine::store(spare.add(piece), machine::load(items.add(index * pieces + piece % pieces)));
            } else {
                machine::store(items.add(piece), machine::load(spare.add(piece)));
            }
        });
    }

    #[inline(always)]
    unsafe fn sort<U: Copy, const PHASE: usize>(
        &self,
        plan: Plan,
        item_at: impl Fn(usize) -> U,
        order: &impl Comparison<U>,
    ) {
        // SAFETY: passed on to the caller.
        unsafe {
            if const { PHASE == SORT } {
                tile::sort::<U, SEGMENTED>((plan, Self::TILING, *self.segments.offsets()), item_at, order);
            } else if const { PHASE == CUT } {
                pass::cut::<U, SEGMENTED>(plan, order);
            } else {
                pass::merge::<U, SEGMENTED>(plan, Self::TILING, order);
            }
        }
    }
}

/// The grid shares out `0..len`.
#[inline(always)]
fn each_index(len: usize, visit: impl Fn(usize)) {
    let mut index = machine::grid_thread();
    while index < len {
        visit(index);
        index += machine::blocks() as usize * machine::threads() as usize;
    }
}

impl<T: Element, F: Comparison<T>, const SEGMENTED: bool> Program for MergeSort<'_, T, F, SEGMENTED> {
    type Value = ();
    type Items = ();
    type Plan = Plan;
    const PHASES: &'static [Bounds] = {
        let all: &[Bounds] = &[
            Self::SORT_BOUNDS,
            Bounds { threads: CUT_THREADS, blocks: 0 },
            Self::MERGE_BOUNDS,
            Bounds { threads: AUXILIARY_THREADS, blocks: 4 },
        ];
        all.split_at(if SEGMENTED || Self::IS_LARGE { AUXILIARY + 1 } else { AUXILIARY }).0
    };
    const LAYOUT: Fingerprint = T::LAYOUT.number(Self::TILING.items as u64);
    const IS_ELASTIC: bool = !SEGMENTED;

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        if SEGMENTED { self.segments.check(self.items.len()) } else { Ok(()) }
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.items.len(), self.segments.offsets().count()]
    }

    #[inline(always)]
    unsafe fn fit<const PHASE: usize>(&self, plan: &mut Self::Plan) -> bool {
        // The passes stay as many. Those that have become needless only move the items.
        (plan.whole.end, plan.tiles) = (self.items.len(), self.items.len().div_ceil(plan.tile.max(1) as usize) as u32);
        matches!(PHASE, CUT | AUXILIARY) || machine::block() < plan.tiles
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Plan) {
        // SAFETY: passed on to the caller. Large items do not change while their indices are sorted.
        unsafe {
            if const { PHASE != AUXILIARY && Self::IS_LARGE } {
                let items = self.items.alias().as_slice();
                let order =
                    |&a: &usize, &b: &usize| self.compare.compare(items.get_unchecked(a), items.get_unchecked(b));
                self.sort::<usize, PHASE>(plan, |index| index, &order);
            } else if const { PHASE != AUXILIARY } {
                self.sort::<T, PHASE>(plan, |index| machine::load(self.items.as_ptr().add(index)), &self.compare);
            } else if SEGMENTED && plan.task == AuxiliaryTask::Locate {
                self.locate(plan);
            } else if const { Self::IS_LARGE } {
                match align_of::<T>() {
                    1..4 => self.move_items::<u8>(plan),
                    4 => self.move_items::<u32>(plan),
                    8 => self.move_items::<u64>(plan),
                    _ => self.move_items::<u128>(plan),
                }
            }
        }
    }
}
