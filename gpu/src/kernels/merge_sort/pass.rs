//! One pass: every four runs of a segment become one.

use core::array::from_fn;

use super::{Crossing, Plan};
use crate::collective::merge_path::{self, Held, LANES_PER_RUN, MergeTiling, Tile};
use crate::comparison::Comparison;
use crate::machine::{self, LANES};

/// The runs that are merged at once.
const WAYS: usize = 4;

/// A position in each run.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Cut([usize; WAYS]);

/// Where one of the runs starts whose merge covers a tile.
#[inline(always)]
fn bound(plan: Plan, segment: Crossing, number: u32, run: usize) -> usize {
    let tiles_in_run = 1usize << (2 * plan.pass);
    let first = segment.first_tile as usize + ((number - segment.first_tile) as usize & !(WAYS * tiles_in_run - 1));
    ((first + run * tiles_in_run) * plan.tile as usize).max(segment.start).min(segment.end)
}

/// The starts and ends of all those runs.
#[inline(always)]
fn runs_around(plan: Plan, segment: Crossing, number: u32) -> ([usize; WAYS], [usize; WAYS]) {
    (from_fn(|run| bound(plan, segment, number, run)), from_fn(|run| bound(plan, segment, number, run + 1)))
}

/// Each thread, or each warp, finds the cut at the start of one tile.
///
/// # Safety
/// As for `Program::run`.
#[inline(always)]
pub unsafe fn cut<T: Copy, const SEGMENTED: bool>(plan: Plan, order: &impl Comparison<T>) {
    let number = machine::grid_thread() >> if plan.warps_cut { LANES.ilog2() } else { 0 };
    // SAFETY: each tile has a crossing and a cut, and the search stays inside the segment.
    unsafe {
        if number < plan.tiles as usize
            && let segment = plan.crossing::<SEGMENTED>(number as u32)
            && segment.passes > plan.pass
        {
            let (runs, from) =
                (runs_around(plan, segment, number as u32), plan.buffer::<T>(segment.passes - plan.pass));
            let rank = number * plan.tile as usize - runs.0[0];
            let is_less = |a: &T, b: &T| order.compare(a, b).is_lt();
            let (item_at, cut) = (|position| machine::load(from.add(position)), plan.cuts.add(number));
            machine::mark(if plan.warps_cut { "cut by a warp" } else { "cut by a thread" });
            if !plan.warps_cut {
                return machine::store(cut, Cut(merge_path::multiway_cut(runs, rank, item_at, is_less)));
            }
            let run = (machine::lane() / LANES_PER_RUN) as usize;
            let own = (bound(plan, segment, number as u32, run), bound(plan, segment, number as u32, run + 1));
            let position = merge_path::warp_multiway_cut(own, rank, item_at, is_less);
            machine::store_if(machine::lane().is_multiple_of(LANES_PER_RUN), cut.cast::<usize>().add(run), position);
        }
    }
}

/// Where the items that merge into `start..end` of a tile begin in each run, and how many they are.
#[inline(always)]
unsafe fn parts(plan: Plan, segment: Crossing, number: u32, start: usize, end: usize) -> ([usize; WAYS], [u32; WAYS]) {
    let (run_starts, run_ends) = runs_around(plan, segment, number);
    // SAFETY: a cut has been made wherever a tile starts inside a merge.
    let (starts, ends) = unsafe {
        let starts = if start > run_starts[0] { machine::load(plan.cuts.add(number as usize)).0 } else { run_starts };
        (starts, if end < run_ends[WAYS - 1] { machine::load(plan.cuts.add(number as usize + 1)).0 } else { run_ends })
    };
    // If the cuts cross, any items after the first will do.
    let do_cross = (0..WAYS).fold(false, |do_cross, run| do_cross | (ends[run] < starts[run]));
    let (mut lens, mut wanted) = ([0; WAYS], end - start);
    for run in 0..WAYS {
        lens[run] = wanted.min(if do_cross { run_ends[run] } else { ends[run] } - starts[run]) as u32;
        wanted -= lens[run] as usize;
    }
    (starts, lens)
}

/// A block makes one segment's part of one tile. In a segmented sort a second set of blocks takes the segments that
/// start inside their tiles.
///
/// # Safety
/// As for `Program::run`.
#[inline(always)]
pub unsafe fn merge<T: Copy, const SEGMENTED: bool>(plan: Plan, tiling: MergeTiling, order: &impl Comparison<T>) {
    let (tile, items, is_tail) =
        (Tile::at(0, tiling, order), tiling.items, SEGMENTED && machine::block() >= plan.tiles);
    let number = machine::block() - if is_tail { plan.tiles } else { 0 };
    // SAFETY: the parts are inside their runs, and leave three threads' places of the tile free. Barriers stand on both
    // sides of each merge, and then a warp alone drains its places.
    unsafe {
        let segment = plan.crossing::<SEGMENTED>(number + u32::from(is_tail));
        if segment.passes <= plan.pass || (is_tail && segment.first_tile != number) {
            return;
        }
        let (left, tile_start) = (segment.passes - plan.pass, number as usize * plan.tile as usize);
        let (start, end) = (tile_start.max(segment.start), (tile_start + plan.tile as usize).min(segment.end));
        let (starts, lens) = match plan.is_undoing {
            true if left.is_multiple_of(2) => return,
            true => ([start; WAYS], [(end - start) as u32, 0, 0, 0]),
            false => parts(plan, segment, number, start, end),
        };

        // The second pair of parts starts at a thread's first place, so that no thread has items of both merges. The
        // first merge fills the gap with real items.
        let (front, back) = (lens[0] + lens[1], lens[2] + lens[3]);
        let gap = front.next_multiple_of(items);
        let places = [0, lens[0], gap, gap + lens[2]];

        // Each part gets its share of the threads, so that a thread's loads need only one address.
        let (mut leader, mut own) = (0, (0, 0, 0, 0, 0));
        for run in 0..WAYS {
            let threads = lens[run].div_ceil(items);
            if machine::thread() >= leader {
                own = (starts[run], places[run], lens[run], machine::thread() - leader, threads);
            }
            leader += threads;
        }
        let (position, place, len, rank, threads) = own;
        let from = plan.buffer::<T>(left).wrapping_add(position).wrapping_sub(place as usize);
        if rank < threads {
            tile.fill_strided(place + rank, threads, place + len, |place| {
                machine::load(from.wrapping_add(place as usize))
            });
        }

        let mut runs = if tile.first() < gap {
            ([0, lens[0]], [lens[0], lens[1]])
        } else {
            ([gap, places[3]], [lens[2], lens[3]])
        };
        for _ in 0..machine::rolled(if back > 0 { 2 } else { 1 }) {
            let (mut held, rank) = (Held::new(), tile.first() - runs.0[0]);
            machine::barrier();
            if rank < runs.1[0] + runs.1[1] {
                tile.merge(runs, rank, (None, runs.0[1] + runs.1[1] - 1), &mut held);
            }
            machine::barrier();
            tile.write_own(&held);
            runs = ([0, gap], [front, back]);
        }

        machine::warp_barrier();
        let to = plan.buffer::<T>(left - 1).wrapping_add(start + (tile.warp_first() + machine::lane()) as usize);
        tile.drain(
            (front + back).saturating_sub(tile.warp_first()),
            #[inline(always)]
            move |distance, item| {
                machine::store(to.add(distance as usize), item);
            },
        );
    }
}
