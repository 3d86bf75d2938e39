//! Segmented sort, on the bits of numbers.

use devvec::__gpu::argument::Ready;
use devvec::__gpu::kernels::merge_sort::MergeSort;
use devvec::__gpu::order::Order;
use devvec::__gpu::pending::Pending;
use devvec::kernel::*;

#[pipeline(shipped = "merge_sort", K = [u8, u16, u32, u64])]
pub fn sort_segments<K: Integer>(items: SliceMut<K>, segments: Ready<Segments<'_>>, order: Order<K>) -> impl Action {
    MergeSort::<_, _, true> { items, segments: segments.0, compare: order, pending: Pending::here() }
}

/// Each number's key beside its index.
#[pipeline(shipped = "merge_sort", (K, W) = [
    (u8, u32), (u16, u32), (u32, u32), (u8, u64), (u16, u64), (u32, u64), (u64, u64),
])]
pub fn rank<K: Integer, W: Integer>(items: Slice<K>, order: Order<K>, ranked: SliceMut<[W; 2]>) -> impl Action {
    items.enumerate().map(move |(index, bits)| [W::convert(order.key(bits)), W::convert(index)]).write_to(ranked)
}

/// Sorts what `rank` made.
#[pipeline(shipped = "merge_sort", W = [u32, u64])]
pub fn sort_ranked<W: Integer>(items: SliceMut<[W; 2]>, segments: Ready<Segments<'_>>) -> impl Action {
    let compare = |a: &[W; 2], b: &[W; 2]| a[0].cmp(&b[0]);
    MergeSort::<_, _, true> { items, segments: segments.0, compare, pending: Pending::here() }
}

/// The numbers and indices of what `rank` made.
#[pipeline(shipped = "merge_sort", (K, W) = [
    (u8, u32), (u16, u32), (u32, u32), (u8, u64), (u16, u64), (u32, u64), (u64, u64),
])]
pub fn unrank<K: Integer, W: Integer>(
    ranked: Slice<[W; 2]>,
    order: Order<K>,
    items: SliceMut<K>,
    indices: SliceMut<W>,
) -> impl Action {
    ranked.map(move |[key, index]| (order.bits_of(K::convert(key)), index)).write_to((items, indices))
}
