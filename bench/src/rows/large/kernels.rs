//! Pipelines with large items. They are a module apart, since theirs is compiled twice.

use devvec::kernel::*;

pub fn add<T: Number, const N: usize>(left: [T; N], right: [T; N]) -> [T; N] {
    core::array::from_fn(|field| left[field].plus(right[field]))
}

#[pipeline((T, N) = [(u8, 1021), (f64, 128), (u32, 72)])]
pub fn scan<T: Number, const N: usize>(items: Slice<[T; N]>) -> impl Collection<[T; N]> {
    items.inclusive_scan(add)
}

/// Counts bytes in a table of 288 bytes.
#[pipeline]
pub fn tally(bytes: Slice<u8>) -> impl Reduction<[u32; 72]> {
    bytes.map(|byte| core::array::from_fn(|field| u32::from(field == usize::from(byte)))).reduce([0; 72], add)
}

#[pipeline]
pub fn reduce(items: Slice<[u32; 1023]>) -> impl Reduction<Option<[u32; 1023]>> {
    items.reduce_with(add)
}

#[pipeline]
pub fn segments(items: Slice<[u8; 63]>, len: usize) -> impl Collection<[u8; 63]> {
    items.reduce_segments(Segments::even(items.len(), len), [0; 63], add)
}

#[pipeline]
pub fn bins(items: Slice<[u8; 63]>, bins: usize) -> impl Collection<[u8; 63]> {
    items.enumerate().map(move |(index, item)| (index % bins, item)).reduce_bins(bins, [0; 63], add)
}

#[pipeline]
pub fn sort(items: SliceMut<[u8; 63]>) -> impl Action {
    items.sort_by(Ord::cmp)
}
