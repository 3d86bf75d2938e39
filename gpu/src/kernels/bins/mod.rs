//! Combines `(bin, value)` items into their bins, with any operator that commutes.
//!
//! One launch fills several copies of the table of bins, and a second folds the copies. The first is one of three, by how
//! large the table is. Each keeps threads off each other's bins in a cheaper way than the next:
//!
//! | Phase | A copy for each | Two values for one bin |
//! |---|---|---|
//! | [`PER_THREAD`] | thread, in shared memory | never meet |
//! | [`PER_WARP`] | warp, in shared memory | take turns, or are combined by shuffles if they are many |
//! | [`GLOBAL`] | few of all the warps, in global memory | meet in a [`Cell`]. A warp keeps busy bins in a small cache |

use core::mem::MaybeUninit;
use core::panic::Location;

use self::cell::Cell;
use super::To;
use super::then::Then;
use crate::collective::{block, warp};
use crate::element::Element;
use crate::fault::{self, Cause, Misuse};
use crate::fingerprint::Fingerprint;
use crate::number::Index;
use crate::op::BinaryOp;
use crate::pending::Pending;
use crate::program::{Bounds, Program, expands_as};
use crate::simt::{self, LANES, Lane, Shared, piece_bytes};
use crate::slice::SliceMut;
use crate::source::{Shape, Source};

pub mod cell;

/// The phase for at most [`PER_THREAD_BINS`] bins. Each block writes one table.
pub const PER_THREAD: usize = 0;
/// The phase for a table that fits a warp's share of shared memory. Each block writes one table.
pub const PER_WARP: usize = 1;
/// The phase for any table. The tables start as zeros.
pub const GLOBAL: usize = 2;
/// The phase that folds the tables, with a block for each bin if there are more than [`LANES`] and else a thread.
pub const FINISH: usize = 3;

/// The most threads in a block of a phase. Those of [`GLOBAL`] join their caches at the end, so the larger the blocks are,
/// the fewer compete for a bin that all of them have.
pub const fn threads<T>(phase: usize) -> u32 {
    match (phase, size_of::<T>()) {
        (GLOBAL, ..=32) | (FINISH, ..=64) => 512,
        _ => 128,
    }
}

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
    /// Room for a result for each bin.
    pub output: *mut T,
}

/// The bytes from one value to the next in shared memory: an odd number of its pieces, so that neighbouring lanes' values
/// are in different banks.
const fn stride<T>() -> u32 {
    let piece = piece_bytes(size_of::<T>());
    (((size_of::<T>() / piece) | 1) * piece) as u32
}

/// The bins in a warp's cache, in [`GLOBAL`]: a power of two.
const fn cached<T>() -> u32 {
    1 << (2048 / (stride::<T>() + 16)).ilog2()
}

/// A block's shared memory in a phase. The number of bins is small enough for that phase.
pub const fn shared_bytes<T>(phase: usize, bins: u32, threads: u32) -> u32 {
    match phase {
        PER_THREAD => threads * (bins * stride::<T>() + 4),
        PER_WARP => threads / LANES * bins * (stride::<T>() + 4),
        GLOBAL => threads / LANES * cached::<T>() * (stride::<T>() + 8),
        _ => threads / LANES * size_of::<Option<T>>() as u32,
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
        unsafe {
            // If a predicated load met the other case in one store, each copy of this would keep registers of its own.
            if is_full {
                self.value(index).write(0, op.apply(self.value(index).read(0), value));
            } else {
                simt::aside(|| self.value(index).write(0, value));
            }
        }
    }
}

/// A thread's batch in a phase. The kernel has a copy of its work for each position, so the longer work has the fewer.
const fn shape<S: Source, T>(phase: usize) -> Shape {
    let most = match (phase, size_of::<T>()) {
        (PER_THREAD, ..=64) => 16,
        (PER_WARP, ..=16) => 8,
        (PER_WARP, ..=64) => 2,
        _ => 1,
    };
    let width = if Shape::of::<S, ()>(1).width < most { Shape::of::<S, ()>(1).width } else { most };
    Shape { width, rows: 1 << Shape::with_width::<S, ()>(width, most / width).rows.ilog2() }
}

/// The positions that a warp takes at a time in a phase.
pub const fn step<S: Source, T>(phase: usize) -> usize {
    shape::<S, T>(phase).slots() * LANES as usize
}

/// An item's bin and value, or any bin and no value.
#[inline(always)]
fn split<T>(item: Option<(usize, T)>) -> (usize, MaybeUninit<T>) {
    item.map_or((0, MaybeUninit::uninit()), |(bin, value)| (bin, MaybeUninit::new(value)))
}

/// Folds what `item_at` has for `first` and every `stride` after it, up to `end`. Only one item is in registers at a time.
#[inline(always)]
fn fold_strided<T: Copy>(
    (mut first, end, stride): (usize, usize, usize),
    op: &impl BinaryOp<T>,
    item_at: impl Fn(usize) -> Option<T>,
) -> Option<T> {
    let mut total = None;
    while first < end {
        (total, first) = (op.join(total, item_at(first)), first + simt::rolled(stride as u32) as usize);
    }
    total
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

    /// Visits what each of this warp's positions yields. The warps take steps in turn, and all the lanes of one make the
    /// same number of visits.
    #[inline(always)]
    unsafe fn each<const PHASE: usize>(&self, mut visit: impl FnMut(Option<(usize, T)>)) {
        let (source, step, lane) = (&self.source, const { step::<S, T>(PHASE) }, simt::lane());
        let (warp, warps) = (simt::grid_thread() / LANES as usize, simt::blocks() as usize * simt::warps() as usize);
        let (mut start, whole) = (warp * step, source.positions() / step * step);
        // SAFETY: every position is below the length.
        unsafe {
            while start < whole {
                let batch = const { shape::<S, T>(PHASE) }.striped(start, lane, LANES);
                let fetched = source.fetch(batch);
                batch.each(
                    #[inline(always)]
                    |entry| visit(self.checked(source.unpack(&fetched, entry))),
                );
                start += warps * step;
            }
            // The last warps have had the fewest steps, so they take what is left.
            start = whole + (warps - 1 - warp) * LANES as usize;
            while start < source.positions() {
                let position = start + lane as usize;
                visit(self.checked(if position < source.positions() { source.item_at(position) } else { None }));
                start += warps * LANES as usize;
            }
        }
    }

    #[inline(always)]
    unsafe fn per_thread(&self, plan: Plan<T>) {
        let (bins, thread, threads, mut full) = (self.bins as u32, simt::thread(), simt::threads(), 0u32);
        let slots = Slots::<T, u32>::new(bins * threads);
        // SAFETY: until the barrier a thread keeps to its own slots, and its bits say which have values.
        unsafe {
            self.each::<PER_THREAD>(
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
                let own = fold_strided((simt::lane() as usize, threads as usize, LANES as usize), &self.op, of);
                let total = warp::reduce(own, &self.op);
                if simt::lane() == 0 {
                    simt::store(plan.tables.add(simt::block() as usize * self.bins + bin as usize), Cell::new(total));
                }
                bin += simt::warps();
            }
        }
    }

    /// In each round, the lanes that still have a value swap the round's number into their bins' tags. The one that gets
    /// an older number has the bin for that round, and if that is zero, the bin has no value yet.
    ///
    /// A bin that many lanes have would take as many rounds. So before each, the lanes that have the bin that last had to
    /// wait combine their values by shuffles.
    #[inline(always)]
    unsafe fn per_warp(&self, plan: Plan<T>) {
        let (bins, own, mut round, mut busy) = (self.bins as u32, simt::warp() * self.bins as u32, 1u32, 0);
        let slots = Slots::<T, u32>::new(bins * simt::warps());
        // SAFETY: until the barrier a warp keeps to its own slots, in which one lane has each bin between warp barriers.
        unsafe {
            (simt::lane()..bins).step_by(LANES as usize).for_each(|bin| slots.tags.write(own + bin, 0));
            self.each::<PER_WARP>(
                #[inline(always)]
                |item| {
                    let (mut is_waiting, (bin, mut value)) = (item.is_some(), split(item));
                    loop {
                        let is_busy = is_waiting & (bin as u32 == busy);
                        let peers = simt::ballot(is_busy);
                        if peers.count_ones() > 2 {
                            warp::reduce_matching(if is_busy { peers } else { 0 }, &mut value, &self.op);
                            is_waiting &= !is_busy | (peers.trailing_zeros() == simt::lane());
                        }
                        // The number stays odd, so it is never zero. One that has come round again only costs a round.
                        round = round.wrapping_add(2);
                        simt::warp_barrier();
                        if is_waiting {
                            let last = simt::shared_swap(slots.tags.address(own + bin as u32), round);
                            is_waiting = last == round;
                            if !is_waiting {
                                slots.combine(own + bin as u32, last != 0, value.assume_init(), &self.op);
                            }
                        }
                        let left = simt::ballot(is_waiting);
                        if left == 0 {
                            break;
                        }
                        busy = simt::shuffle(bin as u32, Lane::At(left.trailing_zeros()));
                    }
                },
            );
            simt::barrier();
            let mut bin = simt::thread();
            while bin < bins {
                let of = |slot: usize| slots.get(slot as u32, slots.tags.read(slot as u32) != 0);
                let total = fold_strided((bin as usize, (bins * simt::warps()) as usize, bins as usize), &self.op, of);
                simt::store(plan.tables.add(simt::block() as usize * self.bins + bin as usize), Cell::new(total));
                bin += simt::threads();
            }
        }
    }

    #[inline(always)]
    unsafe fn global(&self, plan: Plan<T>) {
        // A tag is a bin, with this bit if it has been used since another bin last wanted the slot.
        const USED: usize = 1 << 63;
        const UNUSED: usize = !USED;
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
                let bin = cache.tags.read(slot) & !USED;
                cache.get(slot, bin != UNUSED).map(|value| (bin, value))
            };
            (simt::lane()..len).step_by(LANES as usize).for_each(|slot| cache.tags.write(own + slot, UNUSED));
            self.each::<GLOBAL>(
                #[inline(always)]
                |item| {
                    let ((mut bin, mut value), mut is_left) = (split(item), false);
                    let bits = usize::BITS - self.bins.saturating_sub(1).leading_zeros();
                    let peers = warp::matching(item.is_some(), bin, bits);
                    warp::reduce_matching(peers, &mut value, &self.op);
                    let slot = (bin as u32).wrapping_mul(0x9e37_79b9) >> 16 & (len - 1);
                    simt::warp_barrier();
                    let tag = cache.tags.read(own + slot);
                    simt::warp_barrier();
                    if peers.trailing_zeros() == simt::lane() {
                        if tag & !USED == bin {
                            cache.tags.write(own + slot, bin | USED);
                            cache.combine(own + slot, true, value.assume_init(), &self.op);
                        } else {
                            is_left = !peers.is_power_of_two()
                                || !Cell::try_combine(table.add(bin), value.assume_init(), &self.op);
                        }
                    }
                    // The bins that are left are busy ones. Each takes its slot in the cache, unless that is in use.
                    if simt::ballot(is_left) != 0 {
                        let peers = warp::matching(is_left, slot as usize, len.ilog2());
                        simt::warp_barrier();
                        if peers.trailing_zeros() == simt::lane() {
                            let tag = cache.tags.read(own + slot);
                            if tag & USED == 0 {
                                let (new, evicted) = (value.assume_init(), resident(own + slot));
                                cache.tags.write(own + slot, bin);
                                cache.value(own + slot).write(0, new);
                                (is_left, (bin, value)) = (evicted.is_some(), split(evicted));
                            } else {
                                cache.tags.write(own + slot, tag & !USED);
                            }
                        }
                        if is_left {
                            commit(bin, value.assume_init());
                        }
                    }
                },
            );
            // A bin has the same slot in every warp's cache, so a thread goes through one slot of them all.
            simt::barrier();
            let mut slot = simt::thread();
            while slot < len {
                let mut held: Option<(usize, T)> = None;
                for warp in 0..=simt::warps() {
                    let is_end = warp == simt::warps();
                    match (held, if is_end { None } else { resident(warp * len + slot) }) {
                        (Some((bin, total)), Some((other, value))) if bin == other => {
                            held = Some((bin, self.op.apply(total, value)));
                        }
                        (_, None) if !is_end => {}
                        (_, next) => {
                            held.into_iter().for_each(|(bin, total)| commit(bin, total));
                            held = next;
                        }
                    }
                }
                slot += simt::threads();
            }
        }
    }

    #[inline(always)]
    unsafe fn finish(&self, plan: Plan<T>) {
        let is_by_blocks = plan.copies > LANES as usize;
        let (bin, first, stride) = match is_by_blocks {
            true => (simt::block() as usize, simt::thread() as usize, simt::threads() as usize),
            false => (simt::grid_thread(), 0, 1),
        };
        if bin >= self.bins {
            return;
        }
        // SAFETY: the launch before has filled the tables, and one thread writes each bin's result.
        unsafe {
            let of = |copy: usize| simt::load(plan.tables.add(copy * self.bins + bin)).get();
            let mut total = fold_strided((first, plan.copies, stride), &self.op, of);
            if is_by_blocks {
                total = block::reduce_warps(warp::reduce(total, &self.op), &self.op, Shared::at(0));
            }
            if first == 0 {
                let total = total.map_or(self.initial, |total| self.op.apply(self.initial, total));
                simt::store(plan.output.add(bin), total);
            }
        }
    }
}

impl<S: Source<Item = (I, T)>, I: Index, T: Element, O: BinaryOp<T>> Program for ReduceBins<S, T, O> {
    type Value = ();
    type Items = (T,);
    type Plan = Plan<T>;
    const PHASES: &'static [Bounds] = &[
        Bounds { threads: threads::<T>(PER_THREAD), blocks: 0 },
        Bounds { threads: threads::<T>(PER_WARP), blocks: if size_of::<T>() <= 128 { 4 } else { 0 } },
        Bounds { threads: threads::<T>(GLOBAL), blocks: 0 },
        Bounds { threads: threads::<T>(FINISH), blocks: 0 },
    ];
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
