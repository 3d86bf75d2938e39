//! The benchmark's pipelines: those that make and check its data here, and those that it times in the submodules.

use devvec::kernel::*;

pub mod blocks;
pub mod closures;
pub mod cpu;
pub mod data;
pub mod functions;
pub mod keys;
pub mod loops;
pub mod pipeline;
pub mod programs;
pub mod recipe;
pub mod scan;
pub mod sort;

use data::Item;

#[pipeline(T = [u8, u16, u32, u64, f32])]
pub fn uniform<T: Item + Element>(stream: u64, len: usize) -> impl Collection<T> {
    from_fn(len, move |index| data::uniform(stream, index)).collect()
}

#[pipeline(T = [u8, u16, u32, u64, f32])]
pub fn checksum<T: Item + Element>(items: Slice<T>) -> impl Reduction<u64> {
    items.enumerate().map(|(index, item)| data::mix(index as u64, item.bits())).sum()
}

/// The checksum of `pack(high, low)`.
#[pipeline]
pub fn checksum_pairs(high: Slice<u32>, low: Slice<u32>) -> impl Reduction<u64> {
    high.zip(low).enumerate().map(|(index, (high, low))| data::mix(index as u64, data::pack(high, low))).sum()
}

#[pipeline(N = [3, 20, 100])]
pub fn count_equal<const N: usize>(items: Slice<[u8; N]>, value: [u8; N]) -> impl Reduction<usize> {
    from_fn(items.len(), move |index| items[index]).filter(move |item| *item == value).count()
}
