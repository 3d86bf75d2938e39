//! The first phase: each block sorts one tile.

use super::{Plan, segments};
use crate::collective::merge_path::{MergeTiling, Tile, sort_held};
use crate::comparison::Comparison;
use crate::indices::AnyIndices;
use crate::machine::{self, LANES, Shared};

/// Sorts each segment's part of the block's tile, and writes it to the buffer from which its passes end at home.
///
/// All comparing is done before the first write, so a tile whose comparator panics stays as it was.
///
/// # Safety
/// As for `Program::run`. `item_at` can give every item of the tile.
#[inline(always)]
pub unsafe fn sort<T: Copy, const SEGMENTED: bool>(
    (plan, tiling, offsets): (Plan, MergeTiling, AnyIndices),
    item_at: impl Fn(usize) -> T,
    order: &impl Comparison<T>,
) {
    let (tile, items) = (Tile::at(0, tiling, order), tiling.items);
    let is_less = &|a: &T, b: &T| order.compare_keys(a, b).is_lt();
    let start = machine::block() as usize * plan.tile as usize;
    let (first, len) = (tile.first(), (plan.whole.end - start).min(plan.tile as usize) as u32);
    let local = |position: usize| position.saturating_sub(start).min(len as usize) as u32;
    // For each thread, the places of the segment that crosses its first.
    let crossings = Shared::<[u16; 2]>::at(tiling.shared_bytes::<T>(machine::threads()));
    // SAFETY: the tile is inside the items, and its runs inside the tile. A warp alone fills and drains its places, and
    // barriers stand on both sides of each merge.
    unsafe {
        tile.fill(len, |place| item_at(start + place as usize));
        let mut links = !(!0 << len.saturating_sub(first + 1).min(items - 1));
        if SEGMENTED {
            let (low, high) =
                (plan.crossing::<true>(machine::block()).past, plan.crossing::<true>(machine::block() + 1).past);
            let position = start + first.min(len) as usize;
            let past = segments::first_past(offsets, position, low, high);
            let (from, to) = segments::across(offsets, position, past);
            crossings.write(machine::thread(), [local(from) as u16, local(to) as u16]);
            links &= segments::links(offsets, position, items.min(len.saturating_sub(first)), past, high);
        }
        machine::warp_barrier();
        let mut held = tile.read_own();
        if !SEGMENTED && machine::ballot(links != !(!0 << (items - 1)) && links != 0) == 0 {
            if links != 0 {
                sort_held(&mut held, items, None, is_less);
            }
        } else {
            sort_held(&mut held, items, Some(links), is_less);
        }

        // Runs of `span` threads' items become runs of twice as many. Only the segment across their middle changes.
        let mut span = 1;
        loop {
            tile.write_own(&held);
            if span * items >= len {
                break;
            }
            let barrier = || if span < LANES { machine::warp_barrier() } else { machine::barrier() };
            barrier();
            let leader = machine::thread() & !(2 * span - 1);
            let (left, middle, limit) = (leader * items, (leader + span) * items, len.min((leader + 2 * span) * items));
            let [from, to] =
                if SEGMENTED && middle < len { crossings.read(leader + span).map(u32::from) } else { [0, len] };
            let end = to.min(limit);
            if first + items > from && first < end && end > middle {
                let runs = ([left, middle], [span * items, end - middle]);
                tile.merge(runs, first - left, (SEGMENTED.then_some(from), limit - 1), &mut held);
            }
            barrier();
            span *= 2;
        }

        machine::barrier();
        let (head, tail) =
            (plan.crossing::<SEGMENTED>(machine::block()), plan.crossing::<SEGMENTED>(machine::block() + 1));
        let (head_end, tail_start) = (local(head.end), local(tail.start));
        let [head, inner, tail] = [plan.buffer::<T>(head.passes), plan.buffer(0), plan.buffer(tail.passes)];
        let first = tile.warp_first() + machine::lane();
        tile.drain(
            len.saturating_sub(tile.warp_first()),
            #[inline(always)]
            move |distance, item| {
                let to = match first + distance {
                    place if !SEGMENTED || place < head_end => head,
                    place if place >= tail_start => tail,
                    _ => inner,
                };
                machine::store(to.add(start + first as usize + distance as usize), item);
            },
        );
    }
}
