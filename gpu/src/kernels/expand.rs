//! The two launches that come before any program that reads a `flat_map`. `source::flat_map` says what they make.
//!
//! They are the last two phases of every such program, whatever its own are.

use core::mem::MaybeUninit;

use crate::collective::scanner::Scanner;
use crate::collective::warp;
use crate::machine::{self, LANES, Lane, Shared};
use crate::op::Sum;
use crate::program::{Bounds, MAX_PHASES};
use crate::simt::SharedArray;
use crate::source::{Batch, Entry, Expansion, Group, MOST_ROWS, Shape};

/// The phase that lists the entries, with a block for each tile of [`Plan::rows`] inputs for every thread.
pub const LIST: usize = MAX_PHASES - 2;
/// The phase that makes the table, with a thread for each group.
pub const TABULATE: usize = MAX_PHASES - 1;
/// The launch bounds of both.
pub const BOUNDS: Bounds = Bounds { threads: 256, blocks: 0 };

/// What is scanned across the grid: a number of entries, and of their outputs. The second saturates.
pub type Totals = [usize; 2];

/// The launch plan.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan<T> {
    /// Scans the tiles.
    pub scanner: Scanner,
    /// The inputs that a thread takes: at most [`Expansion::ROWS`].
    pub rows: usize,
    /// Room for an entry for each input.
    pub entries: *mut Entry<T>,
    /// Gets the totals.
    pub result: *mut Totals,
    /// Those totals, once they are known.
    pub totals: Totals,
    /// Room for the table.
    pub table: *mut Group,
}

/// The shared memory of a block of either phase.
pub const SHARED_BYTES: u32 = Scanner::shared_bytes::<Totals>(BOUNDS.threads) + 4 * BOUNDS.threads;

/// A warp makes 32 groups. It reads the entries that start among their outputs, and sets a bit in shared memory for each.
#[inline(always)]
unsafe fn tabulate<T>(Plan { entries, totals: [count, outputs], table, .. }: Plan<T>) {
    const SPAN: usize = LANES as usize * Group::LEN;
    let (number, lane) = (machine::grid_thread(), machine::lane());
    let start = number / LANES as usize * SPAN;
    if start >= outputs {
        return;
    }
    // SAFETY: only entries below the count are read, and each group has one thread. A warp keeps to its own words, with
    // barriers around the atomics.
    unsafe {
        let heads = SharedArray::<u32, { LANES as usize }>::at(machine::warp() * Shared::<u32>::bytes(LANES));
        heads.store(lane as usize, 0);
        machine::warp_barrier();
        let first = Entry::find(entries, count, start);
        let mut index = first + 1 + lane as usize;
        loop {
            let distance =
                if index < count { machine::load(&raw const (*entries.add(index)).offset) - start } else { SPAN };
            if distance < SPAN {
                heads.atomics().fetch_or(distance / Group::LEN, 1 << (distance % Group::LEN));
            }
            if machine::ballot(distance >= SPAN) != 0 {
                break;
            }
            index += LANES as usize;
        }
        machine::warp_barrier();
        let own = heads.load(lane as usize);
        let through_first = warp::scan_full(own.count_ones(), &Sum) - (own >> 1).count_ones();
        if number * Group::LEN < outputs {
            machine::store(table.add(1 + number), Group { first: first + through_first as usize, heads: own & !1 });
        }
        if number == 0 {
            machine::store(table, Group::at(0, entries, count));
        }
    }
}

/// One thread's share of a phase.
///
/// # Safety
/// The source has passed its check, and the plan and the grid are as their descriptions say.
#[inline(always)]
pub unsafe fn run<const PHASE: usize, E: Expansion>(expansion: &E, plan: Plan<E::Item>) {
    let add = |left: Totals, right: Totals| [left[0] + right[0], left[1].saturating_add(right[1])];
    // SAFETY: each input has one thread, and there are no more entries than inputs.
    unsafe {
        if const { PHASE == TABULATE } {
            return tabulate(plan);
        }
        let (Some(number), lane) = (plan.scanner.next_tile(&add), machine::lane()) else { return };
        let first =
            (number as usize * machine::warps() as usize + machine::warp() as usize) * plan.rows * LANES as usize;
        let (mut items, mut counts) = ([MaybeUninit::uninit(); MOST_ROWS], [0; MOST_ROWS]);
        let left = expansion.inputs().saturating_sub(first + lane as usize);
        let live = left.div_ceil(LANES as usize).min(plan.rows) as u32;
        let batch = Batch { live, ..Shape { width: 1, rows: E::ROWS }.striped(first, lane, LANES) };
        expansion.each_counted(batch, |row, item, count| (items[row], counts[row]) = (MaybeUninit::new(item), count));
        let own = counts.iter().fold([0; 2], |own, &count| add(own, [usize::from(count > 0), count]));
        let total = machine::shuffle(warp::reduce_full(own, &add), Lane::At(0));
        let mut before = plan.scanner.scan_warps(number, Some(total), &add).unwrap_or([0; 2]);
        if number == plan.scanner.tiles - 1 && machine::thread() == machine::threads() - 1 {
            machine::store(plan.result, add(before, total));
        }
        // If the offsets wrap, the total has saturated, and nobody reads them.
        for row in 0..E::ROWS {
            let (listed, through) = (machine::ballot(counts[row] > 0), warp::scan_full(counts[row], &Sum));
            if counts[row] > 0 {
                let offset = before[1].wrapping_add(through).wrapping_sub(counts[row]);
                let to = plan.entries.add(before[0] + (listed & warp::lanes_before()).count_ones() as usize);
                machine::store(to, Entry { offset, item: items[row].assume_init() });
            }
            before = add(before, [listed.count_ones() as usize, machine::shuffle(through, Lane::At(LANES - 1))]);
        }
    }
}
