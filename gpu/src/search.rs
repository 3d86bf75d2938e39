//! Binary search, by one thread.

use core::ops::Range;

/// The first index of the range at which `is_before` is false, if it is true for a start of the range and false for the
/// rest. Whatever it answers, it is asked only about the range, and the result is inside it or its end.
#[inline(always)]
pub fn partition_point(Range { mut start, mut end }: Range<usize>, is_before: impl Fn(usize) -> bool) -> usize {
    while start < end {
        let middle = start + (end - start) / 2;
        (start, end) = if is_before(middle) { (middle + 1, end) } else { (start, middle) };
    }
    start
}
