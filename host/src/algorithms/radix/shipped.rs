//! Radix sort and select. Keys are the bits of numbers, and values are any bits.

use core::mem::MaybeUninit;

use devvec::__gpu::kernels::radix::Sort;
use devvec::__gpu::kernels::radix::select::Select;
use devvec::__gpu::order::Order;
use devvec::kernel::*;

#[pipeline(shipped = "radix", K = [u8, u16, u32, u64])]
pub fn radix_sort<K: Integer>(keys: SliceMut<K>, order: Order<K>) -> impl Action {
    Sort::keys(keys, order)
}

#[pipeline(shipped = "radix", K = [u8, u16, u32, u64], V = [u32, u64])]
pub fn radix_sort_pairs<K: Integer, V: Integer>(
    keys: SliceMut<K>,
    values: SliceMut<MaybeUninit<V>>,
    order: Order<K>,
) -> impl Action {
    Sort { keys, values, order }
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

/// The keys that do not come after `last`, with their indices.
#[pipeline(shipped = "radix", K = [u8, u16, u32, u64])]
pub fn up_to<K: Integer>(keys: Slice<K>, order: Order<K>, last: K) -> impl Collections<K, usize> {
    keys.enumerate().filter_map(move |(index, key)| (order.key(key) <= order.key(last)).then_some((key, index))).unzip()
}

#[pipeline(shipped = "radix")]
pub fn radix_widen(indices: Slice<u32>, output: SliceMut<usize>) -> impl Action {
    indices.map(|index| index as usize).write_to(output)
}

/// Gives narrow values the size of those that are shipped.
#[pipeline(shipped = "radix", V = [u8, u16])]
pub fn radix_pad<V: Integer>(values: Slice<MaybeUninit<V>>, output: SliceMut<MaybeUninit<u32>>) -> impl Action {
    let pad = |value| {
        let mut word = MaybeUninit::<u32>::uninit();
        // SAFETY: the value fits the word, which can hold anything.
        unsafe { word.as_mut_ptr().cast::<MaybeUninit<V>>().write(value) };
        word
    };
    values.map(pad).write_to(output)
}

#[pipeline(shipped = "radix", V = [u8, u16])]
pub fn radix_unpad<V: Integer>(words: Slice<MaybeUninit<u32>>, output: SliceMut<MaybeUninit<V>>) -> impl Action {
    // SAFETY: the value fits the word, and can hold anything.
    words.map(|word| unsafe { word.as_ptr().cast::<MaybeUninit<V>>().read() }).write_to(output)
}
