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
use self::global::cached;
use self::slots::stride;
use super::To;
use super::then::Then;
use crate::collective::{block, warp};
use crate::element::Element;
use crate::fault::{self, Cause, Misuse};
use crate::fingerprint::Fingerprint;
use crate::machine::{self, LANES, Shared};
use crate::number::Index;
use crate::op::BinaryOp;
use crate::pending::Pending;
use crate::program::{Bounds, Program, expands_as};
use crate::slice::SliceMut;
use crate::source::{Shape, Source, batch_of_one};

pub mod cell;
mod global;
mod private;
mod slots;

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

/// A thread's batch in a phase. The kernel has a copy of its work for each position, so the longer work has the fewer.
const fn shape<S: Source, T>(phase: usize) -> Shape {
    let most = match (phase, size_of::<T>()) {
        _ if machine::is_large::<T>() => 1,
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

/// Keeps a value of very many narrow fields in local memory at this point. In registers it would spill, and the driver's
/// compiler would need many seconds to allocate them.
#[inline(always)]
fn set_down<T>(value: &mut MaybeUninit<T>) {
    if const { align_of::<T>() < 4 && machine::is_large::<T>() } {
        core::hint::black_box(value);
    }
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
        (total, first) = (op.join(total, item_at(first)), first + machine::rolled(stride as u32) as usize);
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
        let (source, step, lane) = (&self.source, const { step::<S, T>(PHASE) }, machine::lane());
        let (warp, warps) =
            (machine::grid_thread() / LANES as usize, machine::blocks() as usize * machine::warps() as usize);
        // Large values all go through the second loop, so that the kernel has one copy of the visit.
        let is_large = const { machine::is_large::<T>() };
        let (mut start, whole) = (warp * step, if is_large { 0 } else { source.positions() / step * step });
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
                visit(self.checked(match position < source.positions() {
                    true if is_large => batch_of_one(source, position),
                    true => source.item_at(position),
                    false => None,
                }));
                start += warps * LANES as usize;
            }
        }
    }

    #[inline(always)]
    unsafe fn finish(&self, plan: Plan<T>) {
        let is_by_blocks = plan.copies > LANES as usize;
        let (bin, first, stride) = match is_by_blocks {
            true => (machine::block() as usize, machine::thread() as usize, machine::threads() as usize),
            false => (machine::grid_thread(), 0, 1),
        };
        if bin >= self.bins {
            return;
        }
        // SAFETY: the launch before has filled the tables, and one thread writes each bin's result.
        unsafe {
            let of = |copy: usize| machine::load(plan.tables.add(copy * self.bins + bin)).get();
            let mut total = fold_strided((first, plan.copies, stride), &self.op, of);
            if is_by_blocks {
                total = block::reduce_warps(warp::reduce(total, &self.op), LANES, &self.op, Shared::at(0));
            }
            if first == 0 {
                let total = total.map_or(self.initial, |total| self.op.apply(self.initial, total));
                machine::store(plan.output.add(bin), total);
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
        Bounds {
            threads: threads::<T>(PER_WARP),
            blocks: if size_of::<T>() <= 128 && !machine::is_large::<T>() { 4 } else { 0 },
        },
        Bounds { threads: threads::<T>(GLOBAL), blocks: 0 },
        Bounds { threads: threads::<T>(FINISH), blocks: 0 },
    ];
    const LAYOUT: Fingerprint = {
        assert!(size_of::<T>() <= 1024, "a bin's value is at most 1024 bytes");
        T::LAYOUT.room_for::<Cell<T>>()
    };
    const IS_ELASTIC: bool = S::EXPANSION.is_none();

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
