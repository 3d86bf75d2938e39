//! Searches.

use core::marker::PhantomData;

use devvec::__gpu::kernels::search_sorted::SearchSorted;
use devvec::__gpu::kernels::search_sorted::tuning::stride;
use devvec::__gpu::order::Order;
use devvec::kernel::*;

/// The last item of each whole stride.
#[pipeline(shipped = "search", B = [u8, u16, u32, u64])]
pub fn samples<B: Integer>(sorted: Slice<B>) -> impl Collection<B> {
    sorted.skip(stride::<B>() - 1).step_by(stride::<B>()).collect()
}

#[pipeline(shipped = "search", B = [u8, u16, u32, u64])]
pub fn bounds<B: Integer>(
    sorted: Slice<B>,
    samples: Slice<B>,
    needles: Slice<B>,
    order: Order<B>,
    is_upper: bool,
) -> impl Collection<usize> {
    SearchSorted { sorted, samples, needles, order, is_upper, answer: PhantomData }
}

#[pipeline(shipped = "search", B = [u8, u16, u32, u64])]
pub fn members<B: Integer>(
    sorted: Slice<B>,
    samples: Slice<B>,
    needles: Slice<B>,
    order: Order<B>,
) -> impl Collection<bool> {
    SearchSorted { sorted, samples, needles, order, is_upper: false, answer: PhantomData }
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
