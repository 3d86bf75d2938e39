//! The end of a select: writes the keys below the final range, and then as many of those inside it as the rank leaves room
//! for, each kind in the order of the input.

use super::span::{Counts, Span};
use super::{PAIRS, Plan, Select, THREADS, WARPS};
use crate::collective::{block, warp};
use crate::machine::{self, Lane, Shared};
use crate::number::Integer;
use crate::op::Sum;

/// The flag of a block's status. Below it are the block's lesser keys, and in the low half those inside the range.
const PUBLISHED: u64 = 1 << 63;
/// Nanoseconds between two looks at a status.
const PAUSE: u32 = 40;

/// # Safety
/// The plan is as its type says, the select keeps the lesser keys, and all the rounds have been launched.
#[inline(always)]
pub(super) unsafe fn run<K: Integer>(select: &Select<K>, plan: &Plan<K>) {
    // SAFETY: each ticket is one block's spans. The counts are exact, so each key has a place of its own, and only those up to
    // the rank are written.
    unsafe {
        let progress = machine::load(&raw const (*plan.search).progress);
        // Spans are handed out as blocks ask, so a block only waits for running ones.
        let block = block::broadcast(Shared::at(0), || machine::take_ticket(plan.counter, machine::blocks()));
        let mut span = Span::new(select, plan, &progress, block);
        if !progress.is_counted {
            span.sweep(&progress, |_, _| ());
        }
        let [lesser, inside] = counts_before(plan, block, span.counts);

        let (low, len) = (progress.range::<K>().0, select.output.len());
        let (mut next_lesser, mut next_inside) = (lesser as usize, (progress.lesser + inside) as usize);
        let lesser_end = next_lesser + span.counts.lesser as usize;
        let inside_end = len.min(next_inside + span.counts.inside as usize);
        if (next_lesser == lesser_end) & (next_inside >= inside_end) {
            return;
        }
        let write = |place: usize, index: u32| {
            if place < len {
                machine::store(select.output.as_ptr().add(place), span.bits(index));
                if !select.positions.is_empty() {
                    machine::store(select.positions.as_ptr().add(place), span.position(index));
                }
            }
        };
        span.each_batch(
            #[inline(always)]
            |batch| {
                let (below, first) = (batch.below(low), next_lesser);
                next_lesser += batch.enumerate(below, |number, index| write(first + number as usize, index)) as usize;
                if next_inside < inside_end {
                    let (inside, first) = (batch.candidates ^ below, next_inside);
                    next_inside +=
                        batch.enumerate(inside, |number, index| write(first + number as usize, index)) as usize;
                }
                (next_lesser < lesser_end) | (next_inside < inside_end)
            },
        );
    }
}

/// How many keys below the range, and how many inside it, the spans before this warp's have. The grid has about as many
/// blocks as a block has threads, so each block reads the statuses of all those before it.
///
/// # Safety
/// The whole block calls this once, with its ticket.
#[inline(always)]
unsafe fn counts_before<K>(plan: &Plan<K>, block: u32, own: Counts) -> [u64; 2] {
    let (of_warps, of_blocks) = (Shared::<u64>::at(PAIRS), Shared::<[u64; 2]>::at(PAIRS).skip(WARPS));
    let unpack = |status: u64| [(status & !PUBLISHED) >> 32, status & u64::from(u32::MAX)];
    let (lane, warp) = (machine::lane(), machine::warp());
    // SAFETY: each warp writes its own slots before a barrier. The earlier tickets are taken, so their statuses will come.
    unsafe {
        if lane == 0 {
            of_warps.write(warp, u64::from(own.lesser) << 32 | u64::from(own.inside));
        }
        machine::barrier();
        let through = warp::scan_full(if lane < WARPS { of_warps.read(lane) } else { 0 }, &Sum);
        if machine::thread() == WARPS - 1 {
            machine::store_relaxed(plan.statuses.add(block as usize), PUBLISHED | through);
        }
        let in_block = unpack(machine::shuffle(through, Lane::At(warp)) - of_warps.read(warp));

        let (mut earlier, mut sums) = (machine::thread(), [0; 2]);
        while earlier < block {
            match machine::load_relaxed(plan.statuses.add(earlier as usize)) {
                0 => machine::pause(PAUSE),
                status => {
                    (earlier, sums) = (earlier + THREADS, [sums[0] + unpack(status)[0], sums[1] + unpack(status)[1]])
                }
            }
        }
        let sums = [warp::reduce_full(sums[0], &Sum), warp::reduce_full(sums[1], &Sum)];
        if lane == 0 {
            of_blocks.write(warp, sums);
        }
        machine::barrier();
        (0..machine::rolled(WARPS))
            .map(|warp| of_blocks.read(warp))
            .fold(in_block, |sum, part| [sum[0] + part[0], sum[1] + part[1]])
    }
}
