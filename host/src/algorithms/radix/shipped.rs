//! Radix sort and select. Keys are the bits of numbers, and values are any bytes.

use devvec::__gpu::kernels::radix::select::Select;
use devvec::__gpu::kernels::radix::{Byte, Sort};
use devvec::__gpu::order::Order;
use devvec::kernel::*;

#[pipeline(shipped = "radix", K = [u8, u16, u32, u64])]
pub fn radix_sort<K: Integer>(keys: SliceMut<K>, order: Order<K>) -> impl Action {
    Sort::keys(keys, order)
}

#[pipeline(shipped = "radix", K = [u8, u16, u32, u64])]
pub fn radix_sort_pairs<K: Integer>(
    keys: SliceMut<K>,
    order: Order<K>,
    values: SliceMut<Byte>,
    value_bytes: usize,
    unsorted: Slice<K>,
    unsorted_values: Slice<Byte>,
    scratch: SliceMut<Byte>,
) -> impl Action {
    Sort::<K, true> { keys, order, values, value_bytes, unsorted, unsorted_values, scratch }
}

#[pipeline(shipped = "radix", K = [u8, u16, u32, u64])]
pub fn radix_select<K: Integer>(
    keys: Slice<K>,
    order: Order<K>,
    rank: usize,
    output: SliceMut<K>,
    positions: SliceMut<usize>,
) -> impl Action {
    Select { keys, order, rank, output, positions }
}
