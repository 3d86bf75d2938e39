//! Searches.

use devvec::__gpu::order::Order;
use devvec::__gpu::search::partition_point;
use devvec::__gpu::simt;
use devvec::kernel::*;

/// The items between two samples: two cache lines, and at least 64 items.
pub const fn stride<B>() -> usize {
    if size_of::<B>() < 4 { 256 / size_of::<B>() } else { 64 }
}

/// The last item of each whole stride.
#[pipeline(shipped = "search", B = [u8, u16, u32, u64])]
pub fn samples<B: Integer>(sorted: Slice<B>) -> impl Collection<B> {
    sorted.skip(stride::<B>() - 1).step_by(stride::<B>()).collect()
}

/// How many of the sorted items have a key below `key`, or not above it if `is_upper`. Where there are samples they are
/// searched first, since they are dense enough to stay in the cache. Out of line, so that the PTX has one copy.
///
/// # Safety
/// The arrays have these lengths, and there is a sample for each stride or none at all.
#[inline(never)]
unsafe fn search<B: Integer>(
    sorted: (*const B, usize),
    samples: (*const B, usize),
    order: Order<B>,
    key: B,
    is_upper: bool,
) -> usize {
    let within = |items: *const B, range| {
        partition_point(range, |index| {
            // SAFETY: the search keeps inside the range, which is inside the array.
            let found = order.key(unsafe { simt::load(items.add(index)) });
            (found < key) | (is_upper & (found == key))
        })
    };
    let start = within(samples.0, 0..samples.1) * stride::<B>();
    within(sorted.0, start..if samples.1 == 0 { sorted.1 } else { sorted.1.min(start + stride::<B>() - 1) })
}

#[inline(always)]
fn searcher<'a, B: Integer>(
    sorted: Slice<'a, B>,
    samples: Slice<'a, B>,
    order: Order<B>,
) -> impl Fn(B, bool) -> usize + Sync {
    let sampled = if samples.len() == sorted.len() / stride::<B>() { samples.len() } else { 0 };
    // SAFETY: just checked.
    move |needle, is_upper| unsafe {
        search((sorted.as_ptr(), sorted.len()), (samples.as_ptr(), sampled), order, order.key(needle), is_upper)
    }
}

#[pipeline(shipped = "search", B = [u8, u16, u32, u64])]
pub fn bounds<B: Integer>(
    sorted: Slice<B>,
    samples: Slice<B>,
    needles: Slice<B>,
    order: Order<B>,
    is_upper: bool,
) -> impl Collection<usize> {
    let search = searcher(sorted, samples, order);
    needles.map(move |needle| search(needle, is_upper)).collect()
}

#[pipeline(shipped = "search", B = [u8, u16, u32, u64])]
pub fn members<B: Integer>(
    sorted: Slice<B>,
    samples: Slice<B>,
    needles: Slice<B>,
    order: Order<B>,
) -> impl Collection<bool> {
    /// Out of line, so that a thread's many answers do not wait in registers together.
    #[inline(never)]
    unsafe fn is_at<B: Integer>(sorted: *const B, len: usize, index: usize, needle: B) -> bool {
        // SAFETY: the caller gives the array's length.
        index < len && unsafe { simt::load(sorted.add(index)) } == needle
    }
    let search = searcher(sorted, samples, order);
    // SAFETY: that is the slice's length.
    needles.map(move |needle| unsafe { is_at(sorted.as_ptr(), sorted.len(), search(needle, false), needle) }).collect()
}

#[pipeline(shipped = "search", T = [u8, u16, u32, u64, f32, f64])]
pub fn position<T: Number>(items: Slice<T>, value: T) -> impl Reduction<Option<usize>> {
    items.position(move |item| item == value)
}

#[pipeline(shipped = "search", T = [u8, u16, u32, u64, f32, f64])]
pub fn mismatch<T: Number>(left: Slice<T>, right: Slice<T>) -> impl Reduction<Option<usize>> {
    left.mismatch_by(right, |left, right| left == right)
}

#[pipeline(shipped = "search", B = [u8, u16, u32, u64])]
pub fn sorted_len<B: Integer>(items: Slice<B>, order: Order<B>) -> impl Reduction<usize> {
    items.map(move |item| order.key(item)).with_previous().partition_point(|&(previous, key)| previous <= Some(key))
}
