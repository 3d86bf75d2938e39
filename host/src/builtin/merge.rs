//! Merge, the set operations and segmented sort, on the bits of numbers.

use core::mem::MaybeUninit;

use devvec::__gpu::kernels::merge::{Keep, Merge};
use devvec::__gpu::kernels::merge_sort::MergeSort;
use devvec::__gpu::kernels::offsets::Indices;
use devvec::__gpu::order::Order;
use devvec::__gpu::pending::Pending;
use devvec::kernel::*;

/// Each key with its value or, if there are no values, with its index counted from `first`.
#[inline(always)]
fn tagged<K: Integer, V: Integer>(
    keys: Slice<K>,
    values: Slice<MaybeUninit<V>>,
    first: usize,
) -> impl Indexed<Item = (K, MaybeUninit<V>)> {
    let index = move |at: usize| MaybeUninit::new(V::truncate((first + at) as u64));
    keys.enumerate().map(move |(at, key)| (key, values.get(at).unwrap_or_else(|| index(at))))
}

#[pipeline(shipped = "merge", K = [u8, u16, u32, u64], IS_SET = [false, true])]
pub fn merge<K: Integer, const IS_SET: bool>(
    left: Slice<K>,
    right: Slice<K>,
    order: Order<K>,
    keep: Keep,
) -> impl Collection<K> {
    Merge::<_, _, _, _, IS_SET>::new(left, right, keep, order)
}

#[pipeline(shipped = "merge", K = [u8, u16, u32, u64], V = [u32, u64], IS_SET = [false, true])]
pub fn merge_pairs<K: Integer, V: Integer, const IS_SET: bool>(
    left: Slice<K>,
    left_values: Slice<MaybeUninit<V>>,
    right: Slice<K>,
    right_values: Slice<MaybeUninit<V>>,
    order: Order<K>,
    keep: Keep,
) -> impl Collections<K, MaybeUninit<V>> {
    let (right, left) = (tagged(right, right_values, left.len()), tagged(left, left_values, 0));
    Merge::<_, _, _, _, IS_SET>::new(left, right, keep, order).unzip()
}

#[pipeline(shipped = "merge", K = [u8, u16, u32, u64])]
pub fn sort_segments<K: Integer>(
    items: SliceMut<K>,
    offsets: Slice<u32>,
    is_wide: bool,
    order: Order<K>,
) -> impl Action {
    MergeSort::<_, _, true> { items, offsets: Indices::new(offsets, is_wide), compare: order, pending: Pending::here() }
}

/// Each number's key beside its index.
#[pipeline(shipped = "merge", (K, W) = [
    (u8, u32), (u16, u32), (u32, u32), (u8, u64), (u16, u64), (u32, u64), (u64, u64),
])]
pub fn rank<K: Integer, W: Integer>(items: Slice<K>, order: Order<K>, ranked: SliceMut<[W; 2]>) -> impl Action {
    items.enumerate().map(move |(index, bits)| [W::convert(order.key(bits)), W::convert(index)]).write_to(ranked)
}

/// Sorts what `rank` made.
#[pipeline(shipped = "merge", W = [u32, u64])]
pub fn sort_ranked<W: Integer>(items: SliceMut<[W; 2]>, offsets: Slice<u32>, is_wide: bool) -> impl Action {
    let compare = |a: &[W; 2], b: &[W; 2]| a[0].cmp(&b[0]);
    MergeSort::<_, _, true> { items, offsets: Indices::new(offsets, is_wide), compare, pending: Pending::here() }
}

/// The numbers and indices of what `rank` made.
#[pipeline(shipped = "merge", (K, W) = [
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
