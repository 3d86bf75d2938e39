//! Binary search for many needles on one thread of the CPU back end.

use std::hint::select_unpredictable;

use devvec_gpu::order::Order;

use crate::Integer;

/// So many searches go in lockstep, so that their loads are in flight together.
const TOGETHER: usize = 8;

/// Gives `visit` the bounds of the needles, a few at a time, with the number of the first. A bound is how many of the sorted
/// items are less than the needle, or if `IS_UPPER` not greater.
#[inline(never)]
pub fn each_bound<K: Integer, const IS_UPPER: bool>(
    sorted: &[K],
    needles: &[K],
    order: Order<K>,
    mut visit: impl FnMut(usize, &[usize]),
) {
    for (number, group) in needles.chunks(TOGETHER).enumerate() {
        // The bits that turn a needle into its key do for every item too: one of the other sign differs in the top bit.
        let needles: [K; TOGETHER] = std::array::from_fn(|lane| group[lane.min(group.len() - 1)]);
        let (keys, flips) = (needles.map(|needle| order.key(needle)), needles.map(|needle| order.key(needle) ^ needle));
        let is_before = |lane: usize, index: usize| {
            // SAFETY: a search looks only at the `len` items from its start, which are inside the slice.
            let key = unsafe { *sorted.get_unchecked(index) } ^ flips[lane];
            if IS_UPPER { key <= keys[lane] } else { key < keys[lane] }
        };
        let (mut starts, mut len) = ([0; TOGETHER], sorted.len());
        while len > 1 {
            let half = len / 2;
            for (lane, start) in starts.iter_mut().enumerate() {
                *start = select_unpredictable(is_before(lane, *start + half), *start + half, *start);
            }
            len -= half;
        }
        let bounds: [_; TOGETHER] =
            std::array::from_fn(|lane| starts[lane] + usize::from(len > 0 && is_before(lane, starts[lane])));
        visit(number * TOGETHER, &bounds[..group.len()]);
    }
}
