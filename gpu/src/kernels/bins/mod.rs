//! Combines `(bin, value)` items into their bins, with any operator that commutes.
//!
//! One launch fills several copies of the table of bins, and a second folds the copies. The first is one of three, by how
//! large the table is. Each keeps threads off each other's bins in a cheaper way than the next:
//!
//! | Phase | A copy for each | Two values for one bin |
//! |---|---|---|
//! | [`PER_THREAD`] | thread, in shared memory | never meet |
//! | [`PER_WARP`] | warp, in shared memory | are found by votes, and combined by shuffles |
//! | [`GLOBAL`] | few of all the warps, in global memory | also meet in a [`Cell`]. A warp keeps busy bins in a small cache |

use core::mem::MaybeUninit;
use core::panic::Location;

use self::cell::Cell;
use super::To;
use super::reduce::fold_loose;
use super::then::Then;
use crate::collective::warp;
use crate::element::Element;
use crate::fault::{self, Cause, Misuse};
use crate::fingerprint::Fingerprint;
use crate::number::Index;
use crate::op::BinaryOp;
use crate::pending::Pending;
use crate::program::{Bounds, Program, expands_as};
use crate::simt::{self, LANES, Shared, piece_bytes};
use crate::slice::SliceMut;
use crate::source::{Shape, Source};

pub mod cell;

/// The phase for at most [`PER_THREAD_BINS`] bins. Each block writes one table.
pub const PER_THREAD: usize = 0;
/// The phase for a table that fits a warp's share of shared memory. Each block writes one table.
pub const PER_WARP: usize = 1;
/// The phase for any table. The tables start as zeros.
pub const GLOBAL: usize = 2;
/// The phase that folds the tables, with a warp for each bin if there are more than [`LANES`] and else a thread.
pub const FINISH: usize = 3;

/// The most threads in a block.
pub const THREADS: u32 = 128;
/// A thread notes which of its bins have a value in one register.
pub const PER_THREAD_BINS: usize = 32;

/// Combines the values of each bin.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct ReduceBins<S, T, O> {
    #[doc(hidden)]
    pub source: S,
    #[doc(hidden)]
    pub bins: usize,
    #[doc(hidden)]
    pub initial: T,
    #[doc(hidden)]
    pub op: O,
    #[doc(hidden)]
    pub at: &'static Location<'static>,
    #[doc(hidden)]
    pub pending: Pending,
}

/// The launch plan.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan<T: Copy> {
    /// The tables, one after the other.
    pub tables: *mut Cell<T>,
    /// Their number, which for [`GLOBAL`] is a power of two.
    pub copies: usize,
    /// Positions for each warp. It is fastest as a multiple of [`SPAN_UNIT`].
    pub span: usize,
    /// Room for a result for each bin.
    pub output: *mut T,
}

/// A multiple of the positions that a warp takes at a time, in any phase.
pub const SPAN_UNIT: usize = 16 * LANES as usize;

/// The bytes from one value to the next in shared memory: an odd number of its pieces, so that neighbouring lanes' values
/// are in different banks.
const fn stride<T>() -> u32 {
    let piece = piece_bytes(size_of::<T>());
    (((size_of::<T>() / piece) | 1) * piece) as u32
}

/// The bins in a warp's cache, in [`GLOBAL`]: a power of two.
const fn cached<T>() -> u32 {
    1 << (4096 / (stride::<T>() + 16)).ilog2()
}

/// A block's shared memory in a phase that reads the source. The number of bins is small enough for that phase.
pub const fn shared_bytes<T>(phase: usize, bins: u32, threads: u32) -> u32 {
    match phase {
        PER_THREAD => threads * (bins * stride::<T>() + 4),
        PER_WARP => threads / LANES * bins * (stride::<T>() + 1),
        _ => threads / LANES * cached::<T>() * (stride::<T>() + 8),
    }
    .next_multiple_of(16)
        + 16
}

/// Values in shared memory, with an array of tags after them that says which are in use.
#[derive(Clone, Copy)]
struct Slots<T, Tag> {
    values: Shared<T>,
    tags: Shared<Tag>,
}

impl<T: Copy, Tag: Copy> Slots<T, Tag> {
    /// The block's `len` values.
    #[inline(always)]
    fn new(len: u32) -> Self {
        Self { values: Shared::at(0), tags: Shared::at((len * stride::<T>()).next_multiple_of(16)) }
    }

    #[inline(always)]
    fn value(self, index: u32) -> Shared<T> {
        self.values.cast::<u8>().skip(index * stride::<T>()).cast()
    }

    /// # Safety
    /// As for [`Shared`], and the slot has a value if `is_full`.
    #[inline(always)]
    unsafe fn get(self, index: u32, is_full: bool) -> Option<T> {
        // SAFETY: the caller vouches for the slot.
        if is_full { Some(unsafe { self.value(index).read(0) }) } else { None }
    }

    /// # Safety
    /// As for [`Self::get`].
    #[inline(always)]
    unsafe fn combine(self, index: u32, is_full: bool, value: T, op: &impl BinaryOp<T>) {
        // SAFETY: the caller vouches for the slot.
        unsafe { self.value(index).write(0, op.after(self.get(index, is_full), value)) }
    }
}

/// A thread's batch of at most `most` positions, for each of which the kernel has a copy of its work.
const fn shape<S: Source, T>(most: usize) -> Shape {
    let most = if size_of::<T>() > 64 { 1 } else { most };
    let width = if Shape::of::<S, ()>(1).width < most { Shape::of::<S, ()>(1).width } else { most };
    Shape { width, rows: 1 << Shape::with_width::<S, ()>(width, most / width).rows.ilog2() }
}

impl<S: Source<Item = (I, T)>, I: Index, T: Element, O: BinaryOp<T>> ReduceBins<S, T, O> {
    /// Applies a function to each bin's result.
    #[inline(always)]
    pub fn map<U: Element, F: Fn(T) -> U + Sync>(self, function: F) -> Then<Self, F, ()> {
        Then::new(self, function)
    }

    /// Writes the results to a slice with one item for each bin.
    #[inline(always)]
    pub fn write_to(self, output: SliceMut<'_, T>) -> To<Self, SliceMut<'_, T>, ()> {
        To::new(self, output)
    }

    /// An item with its bin as a position. This faults if there is no such bin.
    #[doc(hidden)]
    #[inline(always)]
    pub fn checked(&self, item: Option<(I, T)>) -> Option<(usize, T)> {
        let (bin, value) = item?;
        Some((fault::position_below(bin, self.bins, [Cause::Bin, Cause::NegativeBin], self.at), value))
    }

    /// Visits what each position of this warp's span yields. All its lanes make the same number of visits.
    #[inline(always)]
    unsafe fn each(&self, shape: Shape, span: usize, mut visit: impl FnMut(Option<(usize, T)>)) {
        let (source, step, lane) = (&self.source, shape.slots() * LANES as usize, simt::lane());
        let mut start = (simt::grid_thread() / LANES as usize * span).min(source.positions());
        let end = source.positions().min(start + span);
        // SAFETY: every position is below the length.
        unsafe {
            while start + step <= end {
                let batch = shape.striped(start, lane, LANES);
                let fetched = source.fetch(batch);
                batch.each(
                    #[inline(always)]
                    |entry| visit(self.checked(source.unpack(&fetched, entry))),
                );
                start += step;
            }
            while start < end {
                let position = start + lane as usize;
                visit(self.checked(if position < end { source.item_at(position) } else { None }));
                start += LANES as usize;
            }
        }
    }

    /// Combines the warp's items for each bin. The first lane that has a bin gets it, its value, and whether others had it.
    #[inline(always)]
    fn merged(&self, item: Option<(usize, T)>) -> Option<(usize, T, bool)> {
        let (bin, mut value) = item.map_or((0, MaybeUninit::uninit()), |(bin, value)| (bin, MaybeUninit::new(value)));
        let peers = warp::matching(item.is_some(), bin, usize::BITS - self.bins.saturating_sub(1).leading_zeros());
        // SAFETY: only lanes that have a value are in a set.
        unsafe {
            warp::reduce_matching(peers, &mut value, &self.op);
            (peers.trailing_zeros() == simt::lane()).then(|| (bin, value.assume_init(), !peers.is_power_of_two()))
        }
    }

    #[inline(always)]
    unsafe fn per_thread(&self, plan: Plan<T>) {
        let (bins, thread, threads, mut full) = (self.bins as u32, simt::thread(), simt::threads(), 0u32);
        let slots = Slots::<T, u32>::new(bins * threads);
        // SAFETY: until the barrier a thread keeps to its own slots, and its bits say which have values.
        unsafe {
            self.each(
                const { shape::<S, T>(16) },
                plan.span,
                #[inline(always)]
                |item| {
                    if let Some((bin, value)) = item {
                        slots.combine(bin as u32 * threads + thread, full >> bin as u32 & 1 == 1, value, &self.op);
                        full |= 1 << bin as u32;
                    }
                },
            );
            slots.tags.write(thread, full);
            simt::barrier();
            let mut bin = simt::warp();
            while bin < bins {
                let of = |thread: usize| {
                    slots.get(bin * threads + thread as u32, slots.tags.read(thread as u32) >> bin & 1 == 1)
                };
                let total = fold_loose(0..threads as usize, &self.op, of);
                if simt::lane() == 0 {
                    simt::store(plan.tables.add(simt::block() as usize * self.bins + bin as usize), Cell::new(total));
                }
                bin += simt::warps();
            }
        }
    }

    #[inline(always)]
    unsafe fn per_warp(&self, plan: Plan<T>) {
        let (bins, own) = (self.bins as u32, simt::warp() * self.bins as u32);
        let slots = Slots::<T, bool>::new(bins * simt::warps());
        // SAFETY: until the barrier a warp keeps to its own slots, in which one lane has each bin between warp barriers.
        unsafe {
            (simt::lane()..bins).step_by(LANES as usize).for_each(|bin| slots.tags.write(own + bin, false));
            self.each(
                const { shape::<S, T>(if size_of::<T>() <= 16 { 8 } else { 2 }) },
                plan.span,
                #[inline(always)]
                |item| {
                    let merged = self.merged(item);
                    simt::warp_barrier();
                    if let Some((bin, value, _)) = merged {
                        slots.combine(own + bin as u32, slots.tags.read(own + bin as u32), value, &self.op);
                        slots.tags.write(own + bin as u32, true);
                    }
                },
            );
            simt::barrier();
            let mut bin = simt::thread();
            while bin < bins {
                let of = |warp: u32| slots.get(warp * bins + bin, slots.tags.read(warp * bins + bin));
                let total = (0..simt::warps()).fold(None, |total, warp| self.op.join(total, of(warp)));
                simt::store(plan.tables.add(simt::block() as usize * self.bins + bin as usize), Cell::new(total));
                bin += simt::threads();
            }
        }
    }

    #[inline(always)]
    unsafe fn global(&self, plan: Plan<T>) {
        const UNUSED: usize = usize::MAX;
        let (len, own) = (cached::<T>(), simt::warp() * cached::<T>());
        let cache = Slots::<T, usize>::new(len * simt::warps());
        let copy = (simt::grid_thread() / LANES as usize) & (plan.copies - 1);
        let table = plan.tables.wrapping_add(copy * self.bins);
        // SAFETY: bins have been checked. A warp keeps to its own cache, in which one lane changes each slot between warp
        // barriers, and a slot whose tag is a bin has a value.
        unsafe {
            let commit = |bin: usize, value: T| {
                while !Cell::try_combine(table.add(bin), value, &self.op) {
                    simt::pause(64);
                }
            };
            let resident = |slot: u32| {
                let bin = cache.tags.read(slot);
                cache.get(slot, bin != UNUSED).map(|value| (bin, value))
            };
            (simt::lane()..len).step_by(LANES as usize).for_each(|slot| cache.tags.write(own + slot, UNUSED));
            self.each(
                const { shape::<S, T>(1) },
                plan.span,
                #[inline(always)]
                |item| {
                    let (merged, mut left) = (self.merged(item), None);
                    let slot = merged.map_or(0, |(bin, ..)| (bin as u32).wrapping_mul(0x9e37_79b9) >> 16 & (len - 1));
                    simt::warp_barrier();
                    if let Some((bin, value, is_repeated)) = merged {
                        if cache.tags.read(own + slot) == bin {
                            cache.combine(own + slot, true, value, &self.op);
                        } else if is_repeated || !Cell::try_combine(table.add(bin), value, &self.op) {
                            left = Some((bin, value));
                        }
                    }
                    // The bins that are left are busy ones. Each takes its slot in the cache, unless another lane's does.
                    if simt::ballot(left.is_some()) != 0 {
                        let is_first =
                            warp::matching(left.is_some(), slot as usize, len.ilog2()).trailing_zeros() == simt::lane();
                        simt::warp_barrier();
                        if let Some((bin, value)) = left.filter(|_| is_first) {
                            left = resident(own + slot);
                            cache.tags.write(own + slot, bin);
                            cache.combine(own + slot, false, value, &self.op);
                        }
                        if let Some((bin, value)) = left {
                            commit(bin, value);
                        }
                    }
                },
            );
            simt::warp_barrier();
            let slots = (simt::lane()..len).step_by(LANES as usize);
            slots.filter_map(|slot| resident(own + slot)).for_each(|(bin, value)| commit(bin, value));
        }
    }

    #[inline(always)]
    unsafe fn finish(&self, plan: Plan<T>) {
        let is_by_warps = plan.copies > LANES as usize;
        let bin = if is_by_warps { simt::grid_thread() / LANES as usize } else { simt::grid_thread() };
        if bin >= self.bins {
            return;
        }
        // SAFETY: the launch before has filled the tables, and one thread writes each bin's result.
        unsafe {
            let of = |copy: usize| simt::load(plan.tables.add(copy * self.bins + bin)).get();
            let total = match is_by_warps {
                true => fold_loose(0..plan.copies, &self.op, of),
                false => (0..plan.copies).fold(None, |total, copy| self.op.join(total, of(copy))),
            };
            if !is_by_warps | (simt::lane() == 0) {
                simt::store(
                    plan.output.add(bin),
                    total.map_or(self.initial, |total| self.op.apply(self.initial, total)),
                );
            }
        }
    }
}

impl<S: Source<Item = (I, T)>, I: Index, T: Element, O: BinaryOp<T>> Program for ReduceBins<S, T, O> {
    type Value = ();
    type Items = (T,);
    type Plan = Plan<T>;
    const PHASES: &'static [Bounds] = &[Bounds { threads: THREADS, blocks: 0 }; 4];
    const LAYOUT: Fingerprint = {
        assert!(size_of::<T>() <= 1024, "a bin's value is at most 1024 bytes");
        T::LAYOUT.room_for::<Cell<T>>()
    };

    expands_as!(source: S);

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        self.source.check()
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.source.positions(), self.bins]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Plan<T>) {
        // SAFETY: the caller's plan, grid and shared memory are those of this phase.
        unsafe {
            if const { PHASE == PER_THREAD } {
                self.per_thread(plan);
            } else if const { PHASE == PER_WARP } {
                self.per_warp(plan);
            } else if const { PHASE == GLOBAL } {
                self.global(plan);
            } else {
                self.finish(plan);
            }
        }
    }
}
