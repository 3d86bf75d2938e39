//! Moves items of any size to other places, as a [`Route`] says: a gather, a scatter, or a swap.
//!
//! An item is one or more *units*, and neighbouring threads move neighbouring units. So the side that is in order always
//! coalesces, and so do the parts of a large item on the other side. A thread has several units, and takes each of three
//! steps for all of them before the next, so that their loads are in flight together: it reads the indices, it reads the
//! units, and it writes them.

use core::mem::MaybeUninit;

use crate::divisor::Divisor;
use crate::element::Element;
use crate::fault::{Gate, Misuse};
use crate::fingerprint::Fingerprint;
use crate::machine;
use crate::program::{Bounds, Program};
use crate::slice::SliceMut;

/// Threads in a block.
pub const THREADS: u32 = 256;
/// The phase that moves the items.
pub const MOVE: usize = 0;
/// The phase that checks every index first, and shows it to [`Route::note`].
pub const INSPECT: usize = 1;
/// The phase that does both for a few items, in one launch and with a thread for each unit. Every block checks all the indices.
/// Only a route that [checks its moves](Route::CHECKS_MOVES) has it.
pub const FEW: usize = 2;
/// Threads in a block of [`FEW`].
pub const FEW_THREADS: u32 = 512;
/// The indices that a thread of [`FEW`] has in flight.
const FEW_ROWS: usize = 20;

const MOST_ROWS: usize = 8;

/// The units that a thread moves.
const fn rows<U>() -> usize {
    if size_of::<U>() <= 4 { MOST_ROWS } else { MOST_ROWS / 2 }
}

/// The units that a block moves.
pub const fn tile<U>() -> usize {
    rows::<U>() * THREADS as usize
}

/// The items that a block inspects.
pub const INSPECTED_TILE: usize = MOST_ROWS * THREADS as usize;

/// Where each of a number of moves reads and writes.
///
/// # Safety
/// For every move that a [`Transfer`] is given, the origin and the target are items of its input and its output, once any
/// check of its index has passed. No two moves have one target.
pub unsafe trait Route: Sync {
    /// What is read from memory to find the way.
    type Index: Copy;

    /// Whether the item at the target goes to the origin.
    const SWAPS: bool = false;

    /// Whether there is an [`INSPECT`] phase.
    const INSPECTS: bool = false;

    /// Whether the moves check their indices, since they may come without an inspection. Such a route has no search, and no
    /// notes to take.
    const CHECKS_MOVES: bool = false;

    /// # Safety
    /// This is one of the moves, as it is for the other methods, which get what this gave.
    unsafe fn index(&self, number: usize) -> Self::Index;

    /// [`Self::index`] during the inspection, which must not read what that notes.
    ///
    /// # Safety
    /// See [`Self::index`].
    #[inline(always)]
    unsafe fn inspected_index(&self, number: usize) -> Self::Index {
        // SAFETY: the two methods have one condition.
        unsafe { self.index(number) }
    }

    /// Whether the origin has still to be searched for.
    #[inline(always)]
    fn is_open(&self, _: Self::Index) -> bool {
        false
    }

    /// Takes one step of that search, or none if it is over. A thread's searches go in lockstep.
    #[inline(always)]
    fn narrow(&self, _number: usize, _: &mut Self::Index) {}

    /// The part of an index that has a bound.
    #[inline(always)]
    fn bounded(&self, _: Self::Index) -> usize {
        0
    }

    /// Faults if this is past the bound. A thread checks only the greatest of its indices, so that no branch stands between
    /// its loads.
    #[inline(always)]
    fn check(&self, _greatest: usize) {}

    /// The item of the input that is read, once the search is over.
    #[inline(always)]
    fn origin(&self, number: usize, _: Self::Index) -> usize {
        number
    }

    /// The item of the output that is written, if any.
    #[inline(always)]
    fn target(&self, number: usize, _: Self::Index) -> Option<usize> {
        Some(number)
    }

    /// Notes something for the moves.
    ///
    /// # Safety
    /// See [`Self::index`]. The index has passed [`Self::check`].
    #[inline(always)]
    unsafe fn note(&self, _number: usize, _: Self::Index) {}
}

/// What a [`Transfer`] is to do.
#[derive(Clone, Copy, crate::Element)]
#[repr(C)]
pub struct Work {
    /// The units of an item.
    pub per_item: Divisor,
    /// The number of moves that are inspected first: all or none.
    pub inspected: usize,
    /// The number of moves that are made.
    pub moved: usize,
    /// Whether the inspection can fail, so that the call waits for it.
    pub may_fail: bool,
}

/// Makes the moves of a route. If `IS_WHOLE`, an item is one unit.
pub struct Transfer<U, R, const IS_WHOLE: bool> {
    input: *const U,
    output: *mut U,
    route: R,
    work: Work,
}

// SAFETY: the addresses stand for slices, whose items the route shares out among the threads.
unsafe impl<U: Sync, R: Sync, const IS_WHOLE: bool> Sync for Transfer<U, R, IS_WHOLE> {}

/// The launch plan.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan {
    /// Shut if the inspection has failed.
    pub gate: Gate,
    /// The items, and the units left over, in [`THREADS`] units.
    pub row: [usize; 2],
}

impl<U: Element, R: Route, const IS_WHOLE: bool> Transfer<U, R, IS_WHOLE> {
    /// The bound of [`MOVE`]. With none, ptxas squeezes the gated variant of a narrow gather into 32 registers, and spills.
    const MOVING_BLOCKS: u32 = if R::CHECKS_MOVES && IS_WHOLE && rows::<U>() == MOST_ROWS { 4 } else { 0 };

    /// # Safety
    /// The route has the work's moves, and they keep inside `input` and the output. The input can be written if the route
    /// swaps, and the work has one unit for each item if `IS_WHOLE`.
    #[inline(always)]
    pub unsafe fn new(input: *const U, output: SliceMut<'_, U>, route: R, work: Work) -> Self {
        Self { input, output: output.as_ptr(), route, work }
    }

    /// What it is to do.
    #[inline(always)]
    pub fn work(&self) -> Work {
        self.work
    }

    #[inline(always)]
    fn per_item(&self) -> usize {
        if IS_WHOLE { 1 } else { self.work.per_item.get() }
    }

    /// Makes one whole move, as the CPU does.
    ///
    /// # Safety
    /// It is one of the work's, no other thread makes it, and any inspection has passed.
    #[inline(always)]
    pub unsafe fn move_item(&self, number: usize) {
        // SAFETY: the route keeps inside both slices, and gives this move a target of its own.
        unsafe {
            let (mut index, units) = (self.route.index(number), self.per_item());
            if R::CHECKS_MOVES {
                self.route.check(self.route.bounded(index));
            }
            while self.route.is_open(index) {
                self.route.narrow(number, &mut index);
            }
            let from = self.input.add(self.route.origin(number, index) * units);
            match self.route.target(number, index).map(|target| self.output.add(target * units)) {
                Some(to) if R::SWAPS => (0..units).for_each(|unit| to.add(unit).swap(from.add(unit).cast_mut())),
                Some(to) => to.copy_from_nonoverlapping(from, units),
                None => {}
            }
        }
    }

    /// Inspects one move, as the CPU does.
    ///
    /// # Safety
    /// It is one of those that the work inspects, and no other thread inspects it.
    #[inline(always)]
    pub unsafe fn inspect_item(&self, number: usize) {
        // SAFETY: the index is that of a move, and is checked before it is noted.
        unsafe {
            let index = self.route.inspected_index(number);
            self.route.check(self.route.bounded(index));
            self.route.note(number, index);
        }
    }

    /// The number of the move that each of this thread's units belongs to, and its place in the item. Past the end, the
    /// last move stands in, so that no load needs a condition.
    #[inline(always)]
    fn units(&self, first: usize, [items, rest]: [usize; 2]) -> [(usize, usize); MOST_ROWS] {
        let (mut number, mut place) = if IS_WHOLE { (first, 0) } else { self.work.per_item.divide(first) };
        core::array::from_fn(|_| {
            let unit = (number.min(self.work.moved - 1), place);
            (number, place) = match place + rest {
                _ if IS_WHOLE => (number + THREADS as usize, 0),
                place if place >= self.per_item() => (number + items + 1, place - self.per_item()),
                place => (number + items, place),
            };
            unit
        })
    }

    #[inline(always)]
    unsafe fn move_tile(&self, plan: Plan) {
        let (route, per_item) = (&self.route, self.per_item());
        let first = machine::block() as usize * tile::<U>() + machine::thread() as usize;
        let live = (self.work.moved * per_item).saturating_sub(first).min(tile::<U>()) as u32;
        let units = self.units(first, plan.row);
        let mut indices = [MaybeUninit::uninit(); MOST_ROWS];
        let (mut read, mut swapped) = ([MaybeUninit::uninit(); MOST_ROWS], [MaybeUninit::uninit(); MOST_ROWS]);
        // SAFETY: each step fills the rows that the next one uses. No index is followed after a failed inspection, and only
        // the live rows, which are this thread's alone, are written.
        unsafe {
            (0..rows::<U>()).for_each(|row| _ = indices[row].write(route.index(units[row].0)));
            if R::INSPECTS && plan.gate.is_shut() {
                return;
            }
            if R::CHECKS_MOVES {
                route.check((0..rows::<U>()).fold(0, |most, row| route.bounded(indices[row].assume_init()).max(most)));
            }
            while (0..rows::<U>()).fold(false, |any, row| any | route.is_open(indices[row].assume_init())) {
                (0..rows::<U>()).for_each(|row| route.narrow(units[row].0, indices[row].assume_init_mut()));
            }
            let from = |row: usize| {
                self.input.add(route.origin(units[row].0, indices[row].assume_init()) * per_item + units[row].1)
            };
            let to = |row: usize| {
                let target = route.target(units[row].0, indices[row].assume_init());
                target.map(|target| self.output.add(target * per_item + units[row].1))
            };
            for row in 0..rows::<U>() {
                read[row].write(machine::load(from(row)));
                if R::SWAPS {
                    swapped[row].write(machine::load(to(row).unwrap_unchecked()));
                }
            }
            for row in 0..rows::<U>() {
                if let Some(to) = to(row).filter(|_| row as u32 * THREADS < live) {
                    machine::store(to, read[row].assume_init());
                    if R::SWAPS {
                        machine::store(from(row).cast_mut(), swapped[row].assume_init());
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn move_few(&self) {
        let (route, per_item, last) = (&self.route, self.per_item(), self.work.moved - 1);
        let unit = machine::grid_thread();
        let (number, place) = if IS_WHOLE { (unit, 0) } else { self.work.per_item.divide(unit) };
        // SAFETY: every number is cut to the moves that there are. A thread follows its own index once it has checked that, and
        // writes only after the barrier, which no thread passes if any has faulted.
        unsafe {
            let greatest_from = |first: u32| {
                let number = |row: usize| (first + row as u32 * FEW_THREADS).min(last as u32) as usize;
                (0..FEW_ROWS).fold(0, |most, row| route.bounded(route.inspected_index(number(row))).max(most))
            };
            let (own, mut first) = (route.index(number.min(last)), machine::thread());
            route.check(greatest_from(first).max(route.bounded(own)));
            let read = machine::load(self.input.add(route.origin(number.min(last), own) * per_item + place));
            while (first + FEW_ROWS as u32 * FEW_THREADS) as usize <= last {
                machine::mark_few_rounds();
                first += FEW_ROWS as u32 * FEW_THREADS;
                route.check(greatest_from(first));
            }
            machine::barrier();
            if let Some(target) = route.target(number, own).filter(|_| number <= last) {
                machine::store(self.output.add(target * per_item + place), read);
            }
        }
    }

    #[inline(always)]
    unsafe fn inspect_tile(&self) {
        let (first, len) =
            (machine::block() as usize * INSPECTED_TILE + machine::thread() as usize, self.work.inspected);
        let number = |row: usize| first + row * THREADS as usize;
        // SAFETY: every number is cut to the moves that there are, and each is inspected once.
        unsafe {
            let indices: [_; MOST_ROWS] =
                core::array::from_fn(|row| self.route.inspected_index(number(row).min(len - 1)));
            self.route.check((0..MOST_ROWS).fold(0, |most, row| self.route.bounded(indices[row]).max(most)));
            for row in 0..MOST_ROWS {
                if number(row) < len {
                    self.route.note(number(row), indices[row % MOST_ROWS]);
                }
            }
        }
    }
}

impl<U: Element, R: Route, const IS_WHOLE: bool> Program for Transfer<U, R, IS_WHOLE> {
    type Value = ();
    type Items = ();
    type Plan = Plan;
    const PHASES: &'static [Bounds] = [
        Bounds { threads: THREADS, blocks: Self::MOVING_BLOCKS },
        Bounds { threads: THREADS, blocks: 4 },
        Bounds { threads: FEW_THREADS, blocks: 1 },
    ]
    .split_at(1 + R::INSPECTS as usize + R::CHECKS_MOVES as usize)
    .0;
    const LAYOUT: Fingerprint = U::LAYOUT.number(tile::<U>() as u64);

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        Ok(())
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.work.moved, self.work.inspected]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Plan) {
        // SAFETY: the caller's grid has a block for each tile of the phase.
        unsafe {
            if const { PHASE == MOVE } {
                self.move_tile(plan)
            } else if const { PHASE == INSPECT } {
                self.inspect_tile()
            } else {
                self.move_few()
            }
        }
    }
}
