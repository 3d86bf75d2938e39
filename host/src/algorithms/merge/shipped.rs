//! Merge and the set operations, on the bits of numbers.

use devvec::__gpu::kernels::fill::Byte;
use devvec::__gpu::kernels::merge::pairs::MergePairs;
use devvec::__gpu::kernels::merge::{Keep, Merge};
use devvec::__gpu::order::Order;
use devvec::kernel::*;

#[pipeline(shipped = "merge", K = [u8, u16, u32, u64], IS_SET = [false, true])]
pub fn merge<K: Integer, const IS_SET: bool>(
    left: Slice<K>,
    right: Slice<K>,
    order: Order<K>,
    keep: Keep,
) -> impl Collection<K> {
    Merge::<_, _, _, _, IS_SET>::new(left, right, keep, order)
}

#[pipeline(shipped = "merge", K = [u8, u16, u32, u64], IS_SET = [false, true])]
#[allow(clippy::too_many_arguments)]
pub fn merge_pairs<K: Integer, const IS_SET: bool>(
    left: Slice<K>,
    left_values: Slice<Byte>,
    right: Slice<K>,
    right_values: Slice<Byte>,
    value_size: usize,
    order: Order<K>,
    keep: Keep,
) -> impl Collections<K, Byte> {
    MergePairs::<_, IS_SET> {
        keys: Merge::new(left, right, keep, order),
        values: [left_values, right_values],
        value_size,
    }
}
