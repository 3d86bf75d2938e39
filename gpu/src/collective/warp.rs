//! What a warp does together. Every lane must make the call.

use core::mem::MaybeUninit;
use core::ops::Range;

use crate::machine::{self, LANES, Lane};
use crate::op::BinaryOp;

/// Combines the lanes' values in order. Lane 0 gets the result.
#[inline(always)]
pub fn reduce<T: Copy>(value: Option<T>, op: &impl BinaryOp<T>) -> Option<T> {
    reduce_first(value, LANES, op)
}

/// [`reduce`] where only so many lanes, a power of two, can have a value.
///
/// One vote tells which lanes have one, so that no tag is shuffled and no test has to wait for a shuffle.
#[inline(always)]
pub fn reduce_first<T: Copy>(value: Option<T>, lanes: u32, op: &impl BinaryOp<T>) -> Option<T> {
    let present = machine::ballot(value.is_some()) >> machine::lane();
    let mut value = value.map_or(MaybeUninit::uninit(), MaybeUninit::new);
    // For a small value, a loop's own instructions would take longer than the steps do.
    let steps = if const { size_of::<T>() <= 8 } { lanes.ilog2() } else { machine::rolled(lanes.ilog2()) };
    // SAFETY: before each step, a lane has a value if any of the `distance` lanes from it on had one at the start.
    unsafe {
        for distance in (0..steps).map(|step| 1 << step) {
            let (later, window) = (machine::shuffle(value, Lane::After(distance)), (1 << distance) - 1);
            if present >> distance & window != 0 {
                value.write(op.after((present & window != 0).then(|| value.assume_init()), later.assume_init()));
            }
        }
        (present != 0).then(|| value.assume_init())
    }
}

/// [`reduce`] where every lane has a value.
#[inline(always)]
pub fn reduce_full<T: Copy>(mut value: T, op: &impl BinaryOp<T>) -> T {
    for step in 0..LANES.ilog2() {
        let later = machine::shuffle(value, Lane::After(1 << step));
        if machine::lane() + (1 << step) < LANES {
            value = op.apply(value, later);
        }
    }
    value
}

/// Combines the first `count` rows, a power of two, where a row is one value from each lane: all of row 0 in order, then
/// all of row 1, and so on. Lane 0 gets the result.
///
/// Neighbours first trade rows, halving those that each has, so four rows take 8 shuffles and not 20.
#[inline(always)]
pub fn reduce_rows<T: Copy, const N: usize>(mut rows: [T; N], count: usize, op: &impl BinaryOp<T>) -> T {
    let (lane, trades) = (machine::lane(), count.ilog2());
    for step in 0..trades {
        let is_later = lane >> step & 1 == 1;
        for row in 0..count >> (step + 1) {
            let (even, odd) = (rows[2 * row % N], rows[(2 * row + 1) % N]);
            let got = machine::shuffle(if is_later { even } else { odd }, Lane::At(lane ^ 1 << step));
            rows[row % N] = op.apply(if is_later { got } else { even }, if is_later { odd } else { got });
        }
    }
    // Lane `n` now has a part of row `n % count`. The parts of each row come together first, and then the rows.
    let mut value = rows[0];
    for turn in 0..LANES.ilog2() {
        let distance = 1 << ((turn + trades) % LANES.ilog2());
        let later = machine::shuffle(value, Lane::After(distance));
        let is_spent = if distance < count as u32 {
            !(count as u32 - 1) | (2 * distance - 1)
        } else {
            (2 * distance - 1) & !(count as u32 - 1)
        };
        if lane & is_spent == 0 {
            value = op.apply(value, later);
        }
    }
    value
}

/// What [`scan`] gives a lane.
#[derive(Clone, Copy)]
pub struct Scanned<T> {
    /// The values of the lanes before it.
    pub before: Option<T>,
    /// The values of all the lanes.
    pub total: Option<T>,
}

/// Combines the values of the lanes up to the first that has none, in order.
#[inline(always)]
pub fn scan<T: Copy>(value: Option<T>, op: &impl BinaryOp<T>) -> Scanned<T> {
    let (lane, count) = (machine::lane(), machine::ballot(value.is_some()).trailing_ones());
    let (mut through, mut distance) = (value.map_or(MaybeUninit::uninit(), MaybeUninit::new), 1);
    // SAFETY: only what the lanes below the count have is looked at.
    unsafe {
        while distance < count {
            let earlier = machine::shuffle(through, Lane::Before(distance));
            if (distance..count).contains(&lane) {
                through.write(op.apply(earlier.assume_init(), through.assume_init()));
            }
            distance *= 2;
        }
        let before = machine::shuffle(through, Lane::At(lane.min(count).wrapping_sub(1)));
        let total = machine::shuffle(through, Lane::At(count.wrapping_sub(1)));
        Scanned {
            before: (lane.min(count) > 0).then(|| before.assume_init()),
            total: (count > 0).then(|| total.assume_init()),
        }
    }
}

/// Gives each lane the values up to and including its own, combined in order.
#[inline(always)]
pub fn scan_full<T: Copy>(value: T, op: &impl BinaryOp<T>) -> T {
    scan_by(value, op, machine::shuffle)
}

/// [`scan_full`] with this shuffle. Since each lane reads only earlier ones, the warp may lack its last lanes.
#[inline(always)]
pub fn scan_by<T: Copy>(mut value: T, op: &impl BinaryOp<T>, shuffle: impl Fn(T, Lane) -> T) -> T {
    for step in 0..LANES.ilog2() {
        let earlier = shuffle(value, Lane::Before(1 << step));
        if machine::lane() >= 1 << step {
            value = op.apply(earlier, value);
        }
    }
    value
}

/// For each lane that `takes_part`, one bit for each such lane whose `key` is the same. Keys have so many bits.
#[inline(always)]
pub fn matching(takes_part: bool, key: usize, bits: u32) -> u32 {
    // This is a vote on each bit, since `match.any` takes a turn for each distinct value.
    let (mut peers, mut bit) = (machine::ballot(takes_part), 0);
    while bit < bits {
        let is_set = key >> bit & 1 == 1;
        peers &= machine::ballot(is_set) ^ if is_set { 0 } else { !0 };
        bit += 1;
    }
    if takes_part { peers } else { 0 }
}

/// Combines the values of each set of lanes from [`matching`], as a tree. The first lane of each set gets the result.
///
/// # Safety
/// Every lane that is in a set has a value.
#[inline(always)]
pub unsafe fn reduce_matching<T: Copy>(peers: u32, value: &mut MaybeUninit<T>, op: &impl BinaryOp<T>) {
    // In each round the lanes of even rank take in their next peer, and those of odd rank drop out.
    let (mut rank, mut later) = ((peers & lanes_before()).count_ones(), peers & !lanes_before() << 1);
    while machine::ballot(later != 0) != 0 {
        let (next, drops_out) = (machine::shuffle(*value, Lane::At(later.trailing_zeros() % LANES)), rank & 1 == 1);
        if (later != 0) & !drops_out {
            // SAFETY: both lanes are in the set.
            value.write(unsafe { op.apply(value.assume_init(), next.assume_init()) });
        }
        later &= !machine::ballot(drops_out) & if drops_out { 0 } else { !0 };
        rank >>= 1;
    }
}

/// [`crate::search::partition_point`] with a probe for each lane, which waits for memory a fifth as often. All lanes give the
/// same range, and get the same result.
#[inline(always)]
pub fn partition_point(Range { mut start, mut end }: Range<usize>, is_before: impl Fn(usize) -> bool) -> usize {
    while start < end {
        let step = (end - start) / LANES as usize + 1;
        let probe = start + (machine::lane() as usize + 1) * step - 1;
        start += machine::ballot(probe < end && is_before(probe)).trailing_ones() as usize * step;
        end = end.min(start + step - 1);
    }
    start
}

/// One bit for each lane before this one.
#[inline(always)]
pub fn lanes_before() -> u32 {
    !(u32::MAX << machine::lane())
}
