//! An unstable sort in place on all threads. Rayon's own waits in the way that [`team`](super::team) avoids.

use std::ops::Range;

use super::{Address, each_range, team};

/// One thread sorts up to so many items by itself.
const LEAST_SPLIT: usize = 1 << 13;
/// A pivot is the median of so many keys.
const SAMPLES: usize = 255;

/// Splits the items as a quicksort does, a level at a time, until there are a few pieces for each thread, and gives each
/// piece to the standard library.
pub fn sort_unstable_by_key<T: Send, K: Ord + Copy>(items: &mut [T], key: impl Fn(&T) -> K + Sync) {
    if items.len() <= LEAST_SPLIT || team::threads() == 1 {
        return items.sort_unstable_by_key(key);
    } else if items.is_sorted_by_key(&key) {
        return;
    } else if items.iter().rev().is_sorted_by_key(&key) {
        return items.reverse();
    }
    let (start, mut pieces) = (Address(items.as_mut_ptr()), vec![0..items.len(); 1]);
    // SAFETY: the pieces are disjoint parts of the items, and each is given to one thread at a time.
    let part = |piece: &Range<usize>| unsafe { std::slice::from_raw_parts_mut(start.at(piece.start), piece.len()) };
    for _ in 0..(4 * team::threads()).next_power_of_two().ilog2() {
        if pieces.iter().all(|piece| piece.len() <= LEAST_SPLIT) {
            break;
        }
        let mut halves = vec![[0..0, 0..0]; pieces.len()];
        let slots = Address(halves.as_mut_ptr());
        each_range(pieces.len(), 1, &|number, _| {
            let piece = &pieces[number];
            let middle = piece.start + if piece.len() > LEAST_SPLIT { split(part(piece), &key) } else { 0 };
            // SAFETY: each piece has its own slot.
            unsafe { *slots.at(number) = [piece.start..middle, middle..piece.end] };
        });
        pieces = halves.into_iter().flatten().filter(|piece| !piece.is_empty()).collect();
    }
    each_range(pieces.len(), 1, &|number, _| part(&pieces[number]).sort_unstable_by_key(&key));
}

/// Moves the lesser half of the items, roughly, to the front, and gives their number.
fn split<T, K: Ord + Copy>(items: &mut [T], key: impl Fn(&T) -> K) -> usize {
    let mut samples: [K; SAMPLES] = std::array::from_fn(|sample| key(&items[items.len() / SAMPLES * sample]));
    samples.sort_unstable();
    // Where the pivot is also the least key, its equals must go to the front, or nothing would.
    let (pivot, takes_equals, mut front) = (samples[SAMPLES / 2], samples[0] == samples[SAMPLES / 2], 0);
    for index in 0..items.len() {
        let key = key(&items[index]);
        items.swap(front, index);
        front += usize::from((key < pivot) | (takes_equals & (key == pivot)));
    }
    front
}
