//! A radix sort between the items and as much spare room.
//!
//! All threads split the items by the highest bits in which their keys differ, until the buckets fit in a core's cache.
//! One thread then sorts a bucket by enough of its next bits to tell nearly all its keys apart, the lowest digit first.

use std::ops::Range;
use std::slice;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Address, each_range, team};

const DIGIT_BITS: u32 = 8;
const DIGITS: usize = 1 << DIGIT_BITS;

/// So many items are sorted by comparisons.
pub const FEW: usize = 96;
/// So many bytes stay in the second cache, beside their spare room.
const CACHED_BYTES: usize = 256 << 10;
/// The fewest items that are worth a thread.
const LEAST_SHARE: usize = 1 << 14;

/// Sorts items whose order is that of their keys, and among equal keys that in which they stand.
///
/// # Safety
/// `spare` has room for the items, and nothing else uses it. `key` gives the same for an item every time.
pub unsafe fn sort<T: Ord + Copy>(items: &mut [T], spare: *mut T, key: impl Fn(&T) -> u64 + Copy + Sync) {
    // SAFETY: both arrays have room for so many, and the first has the items.
    unsafe { sort_between([items.as_mut_ptr(), spare], items.len(), 0, key) }
}

/// Sorts the `len` items of the first array into the array numbered `home`.
///
/// # Safety
/// As for [`sort`].
unsafe fn sort_between<T: Ord + Copy>(
    arrays: [*mut T; 2],
    len: usize,
    home: usize,
    key: impl Fn(&T) -> u64 + Copy + Sync,
) {
    // SAFETY: each step has the caller's arrays, and says which of them it left the items in.
    unsafe {
        let place = if len <= FEW {
            slice::from_raw_parts_mut(arrays[0], len).sort_unstable();
            0
        } else if len * size_of::<T>() <= CACHED_BYTES {
            sort_in_cache(arrays, len, key)
        } else if let Some(ends) = split(arrays, len, key) {
            let [from, to] = arrays.map(Address);
            return each_range(DIGITS, 1, &|digit, _| {
                let start = digit.checked_sub(1).map_or(0, |before| ends[before]);
                sort_between([to.at(start), from.at(start)], ends[digit] - start, 1 - home, key)
            });
        } else {
            0
        };
        if place != home {
            super::copy(arrays[place].cast(), arrays[home].cast(), len * size_of::<T>());
        }
    }
}

/// The bits in which any key differs from `model`.
fn differences<T>(items: &[T], model: u64, key: impl Fn(&T) -> u64) -> u64 {
    items.iter().fold(0, |bits, item| bits | (key(item) ^ model))
}

#[inline(always)]
fn digit(key: u64, shift: u32) -> usize {
    (key >> shift) as usize % DIGITS
}

fn count<T>(items: &[T], shift: u32, key: impl Fn(&T) -> u64) -> [usize; DIGITS] {
    let mut counts = [0; DIGITS];
    items.iter().for_each(|item| counts[digit(key(item), shift)] += 1);
    counts
}

/// Turns the counts of consecutive parts of the items into the places where each part's items of each digit start.
fn counts_to_places(parts: &mut [[usize; DIGITS]]) {
    let mut next = 0;
    for digit in 0..DIGITS {
        parts.iter_mut().for_each(|part| next += std::mem::replace(&mut part[digit], next));
    }
}

/// # Safety
/// The places are those that were counted for these items and this digit, in an array that has them.
unsafe fn distribute<T: Copy>(
    items: &[T],
    to: *mut T,
    mut places: [usize; DIGITS],
    shift: u32,
    key: impl Fn(&T) -> u64,
) {
    for item in items {
        let place = &mut places[digit(key(item), shift)];
        // SAFETY: the place was counted for this item.
        unsafe { to.add(*place).write(*item) };
        *place += 1;
    }
}

/// Moves the items to the second array in the order of their highest digit, and gives where each digit's end. If their
/// keys are all equal, it leaves them.
///
/// # Safety
/// As for [`sort`].
unsafe fn split<T: Copy>(
    arrays: [*mut T; 2],
    len: usize,
    key: impl Fn(&T) -> u64 + Copy + Sync,
) -> Option<[usize; DIGITS]> {
    let ([from, to], step) = (arrays.map(Address), len.div_ceil(4 * team::threads()).max(LEAST_SHARE));
    // SAFETY: only parts of the items are asked for, which nothing changes meanwhile.
    let items = |part: Range<usize>| unsafe { slice::from_raw_parts(from.at(part.start), part.len()) };
    let (model, differing) = (key(&items(0..1)[0]), AtomicU64::new(0));
    each_range(len, step, &|_, part| _ = differing.fetch_or(differences(items(part), model, key), Relaxed));
    let shift = (differing.into_inner().checked_ilog2()? + 1).saturating_sub(DIGIT_BITS);

    let mut places = vec![[0; DIGITS]; len.div_ceil(step)];
    let counts = Address(places.as_mut_ptr());
    // SAFETY: each part has its own counts.
    each_range(len, step, &|number, part| unsafe { *counts.at(number) = count(items(part), shift, key) });
    counts_to_places(&mut places);
    // SAFETY: these are the same parts, and no two have a place in common.
    each_range(len, step, &|number, part| unsafe { distribute(items(part), to.at(0), places[number], shift, key) });
    Some(std::array::from_fn(|digit| places[0].get(digit + 1).copied().unwrap_or(len)))
}

/// Sorts on this thread, and gives the number of the array that then has the items.
///
/// # Safety
/// As for [`sort`], and there are items.
unsafe fn sort_in_cache<T: Ord + Copy>(
    arrays: [*mut T; 2],
    len: usize,
    key: impl Fn(&T) -> u64 + Copy + Sync,
) -> usize {
    // SAFETY: `place` is always the array that has the items. A run is a part of that, with the same part of the other.
    unsafe {
        let items = |place: usize| slice::from_raw_parts(arrays[place], len);
        let (differing, mut place) = (differences(items(0), key(&*arrays[0]), key), 0);
        // With these bits, about one uniform key in 16 or fewer has another beside it that they do not tell from it.
        let wanted = (len.ilog2() + 5).next_multiple_of(DIGIT_BITS);
        let top = u64::BITS - differing.leading_zeros();
        let lowest = top.saturating_sub(wanted);
        for shift in (lowest..top).step_by(DIGIT_BITS as usize).filter(|&shift| digit(differing, shift) != 0) {
            let mut places = [count(items(place), shift, key)];
            counts_to_places(&mut places);
            distribute(items(place), arrays[1 - place], places[0], shift, key);
            place = 1 - place;
        }
        let (sorted, spare) = (arrays[place], arrays[1 - place]);
        let (prefix, mut end) = (|at| key(&*sorted.add(at)) >> lowest, 1);
        while lowest > differing.trailing_zeros() && end < len {
            // Only a run of one prefix can be out of order.
            let Some(fall) = (end..len).find(|&at| key(&*sorted.add(at)) < key(&*sorted.add(at - 1))) else { break };
            let start = (0..fall).rfind(|&at| prefix(at) != prefix(fall)).map_or(0, |before| before + 1);
            end = (fall..len).find(|&at| prefix(at) != prefix(fall)).unwrap_or(len);
            sort_between([sorted.add(start), spare.add(start)], end - start, 0, key);
        }
        place
    }
}
