//! Radix sort and select. Keys are the bits of numbers, and values are any bits.

use core::mem::MaybeUninit;

use devvec::__gpu::kernels::radix::select::Select;
use devvec::__gpu::kernels::radix::{Order, Sort};
use devvec::__gpu::number::Index;
use devvec::kernel::*;

#[pipeline(shipped = "radix", K = [u8, u16, u32, u64])]
pub fn radix_sort<K: Integer>(keys: SliceMut<K>, order: Order<K>) -> impl Action {
    Sort::<_, _, 0>::keys(keys, order)
}

#[pipeline(shipped = "radix", K = [u8, u16, u32, u64], V = [u8, u16, u32, u64])]
pub fn radix_sort_pairs<K: Integer, V: Integer>(
    keys: SliceMut<K>,
    values: SliceMut<MaybeUninit<V>>,
    order: Order<K>,
) -> impl Action {
    Sort::<_, _, 0> { keys, values, order }
}

#[pipeline(shipped = "radix", K = [u8, u16, u32, u64])]
pub fn radix_select<K: Integer>(
    keys: Slice<K>,
    order: Order<K>,
    rank: usize,
    keeps_lesser: bool,
) -> impl Collection<K> {
    Select { keys, order, rank, keeps_lesser }
}

#[pipeline(shipped = "radix", I = [u32, u64])]
pub fn radix_positions<I: Index>(output: SliceMut<I>) -> impl Action {
    from_fn(output.len(), |position| I::truncate(position as u64)).write_to(output)
}

#[pipeline(shipped = "radix")]
pub fn radix_widen(indices: Slice<u32>, output: SliceMut<usize>) -> impl Action {
    indices.map(|index| index as usize).write_to(output)
}
