//! The two launches that come before any program that reads a `flat_map`. `source::flat_map` says what they make.
//!
//! They are the last two phases of every such program, whatever its own are.

use crate::collective::lookback::Lookback;
use crate::program::{Bounds, MAX_PHASES};
use crate::simt;
use crate::source::{Entry, Expansion, Group};

/// The phase that lists the entries, with a block for each [`tile`].
pub const LIST: usize = MAX_PHASES - 2;
/// The phase that makes the table, with a thread for each group.
pub const TABULATE: usize = MAX_PHASES - 1;
/// The launch bounds of both.
pub const BOUNDS: Bounds = Bounds { threads: 256, blocks: 0 };

/// The most neighbouring inputs that a thread takes.
const RUN: usize = 4;

/// What the look-back scans: a number of entries, and of their outputs. The second saturates.
pub type Totals = [usize; 2];

/// The launch plan.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan<T> {
    /// Scans the tiles.
    pub lookback: Lookback,
    /// Room for an entry for each input.
    pub entries: *mut Entry<T>,
    /// Gets the totals.
    pub result: *mut Totals,
    /// Those totals, once they are known.
    pub totals: Totals,
    /// Room for the table.
    pub table: *mut Group,
}

const fn run_len<T>() -> usize {
    if size_of::<T>() <= 32 { RUN } else { 1 }
}

/// The inputs that a block of [`LIST`] takes.
pub const fn tile<T>() -> usize {
    run_len::<T>() * BOUNDS.threads as usize
}

/// One thread's share of a phase.
///
/// # Safety
/// The source has passed its check, and the plan and the grid are as their descriptions say.
#[inline(always)]
pub unsafe fn run<const PHASE: usize, E: Expansion>(expansion: &E, plan: Plan<E::Item>) {
    let add = |left: Totals, right: Totals| [left[0] + right[0], left[1].saturating_add(right[1])];
    // SAFETY: each input has one thread, and there are no more entries than inputs. Each group has one thread too.
    unsafe {
        if const { PHASE == TABULATE } {
            let number = simt::grid_thread();
            if number < Group::count(plan.totals[1]) {
                simt::store(plan.table.add(number), Group::at(number, plan.entries, plan.totals[0]));
            }
            return;
        }
        let number = plan.lookback.next_tile();
        let first = number as usize * tile::<E::Item>() + simt::thread() as usize * run_len::<E::Item>();
        let (mut items, mut own) = ([None; RUN], [0; 2]);
        for (step, slot) in items.iter_mut().enumerate() {
            if step < run_len::<E::Item>() && first + step < expansion.inputs() {
                *slot = expansion.counted(first + step);
            }
            own = add(own, slot.map_or([0; 2], |(_, count)| [1, count]));
        }
        let mut before = plan.lookback.scan(number, Some(own), &add).unwrap_or([0; 2]);
        for slot in &items {
            if let Some((item, count)) = *slot {
                simt::store(plan.entries.add(before[0]), Entry { offset: before[1], item });
                before = add(before, [1, count]);
            }
        }
        if number == simt::blocks() - 1 && simt::thread() == simt::threads() - 1 {
            simt::store(plan.result, before);
        }
    }
}
