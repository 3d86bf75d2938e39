//! The benchmark's pipelines: those that make and check its data here, and those that it times in the submodules.

use devvec::kernel::*;

pub mod data;
pub mod merge;
pub mod pipeline;
pub mod programs;
pub mod scan;
pub mod sort;

use data::Item;

#[pipeline(T = [u8, u32, u64, f32, f64])]
pub fn uniform<T: Item + Element>(stream: u64, len: usize) -> impl Collection<T> {
    from_fn(len, move |index| data::uniform(stream, index)).collect()
}

/// The checksum of items that stand from position `first` on.
#[pipeline(T = [u8, u32, u64, f32, f64])]
pub fn checksum<T: Item + Element>(items: Slice<T>, first: usize) -> impl Reduction<u64> {
    items.enumerate().map(move |(index, item)| data::mix((first + index) as u64, item.bits())).sum()
}

/// The checksum of `pack(high, low)`.
#[pipeline]
pub fn checksum_pairs(high: Slice<u32>, low: Slice<u32>) -> impl Reduction<u64> {
    high.zip(low).enumerate().map(|(index, (high, low))| data::mix(index as u64, data::pack(high, low))).sum()
}

#[pipeline(N = [1, 2, 3, 4, 8, 12, 20, 100])]
pub fn count_equal<const N: usize>(items: Slice<[u8; N]>, value: [u8; N]) -> impl Reduction<usize> {
    from_fn(items.len(), move |index| items[index]).filter(move |item| *item == value).count()
}
