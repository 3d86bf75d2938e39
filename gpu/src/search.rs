//! Binary search, by one thread.

use core::ops::Range;

use num_traits::PrimInt;

/// The first index of the range at which `is_before` is false, if it is true for a start of the range and false for the
/// rest. Whatever it answers, it is asked only about the range, and the result is inside it or its end.
#[inline(always)]
pub fn partition_point<N: PrimInt>(Range { mut start, mut end }: Range<N>, is_before: impl Fn(N) -> bool) -> N {
    while start < end {
        let middle = start + ((end - start) >> 1);
        (start, end) = if is_before(middle) { (middle + N::one(), end) } else { (start, middle) };
    }
    start
}
