//! Merge and the set operations, on the bits of numbers.

use core::mem::MaybeUninit;

use devvec::__gpu::kernels::merge::{Keep, Merge};
use devvec::__gpu::order::Order;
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
