//! The pipelines of `tests/large.rs`. Each instance with a huge item takes rustc seconds, so there are few.

use devvec::kernel::*;

pub fn add<T: Number, const N: usize>(mut left: [T; N], right: [T; N]) -> [T; N] {
    for field in 0..N {
        left[field] = left[field].plus(right[field]);
    }
    left
}

/// Keeps the first of the first fields and the last of the last, so it does not commute, and adds up the others.
pub fn join<T: Number, const N: usize>(left: [T; N], right: [T; N]) -> [T; N] {
    let mut joined = add(left, right);
    (joined[0], joined[N - 1]) = (left[0], right[N - 1]);
    joined
}

/// A table of counts that has seen one byte.
pub fn table_of<const N: usize>(byte: u8) -> [u32; N] {
    let mut table = [0; N];
    table[usize::from(byte) % N] = 1;
    table
}

#[pipeline(N = [24, 72])]
pub fn tally<const N: usize>(bytes: Slice<u8>) -> impl Reduction<Option<[u32; N]>> {
    bytes.filter(|&byte| byte < 200).map(table_of).reduce_with(join)
}

#[pipeline((T, N) = [(u8, 63), (u32, 72), (u64, 511)])]
pub fn reduce<T: Number, const N: usize>(items: Slice<[T; N]>) -> impl Reduction<Option<[T; N]>> {
    items.reduce_with(join)
}

#[pipeline((T, N) = [(u8, 255), (u32, 256)])]
pub fn scan<T: Number, const N: usize>(items: Slice<[T; N]>) -> impl Collection<[T; N]> {
    items.inclusive_scan(join)
}

#[pipeline((T, N) = [(u16, 129), (u32, 36)])]
pub fn segments<T: Number, const N: usize>(items: Slice<[T; N]>, offsets: Slice<usize>) -> impl Collection<[T; N]> {
    items.reduce_segments(offsets, [T::ONE; N], join)
}

#[pipeline((T, N) = [(u8, 63), (u8, 79), (u8, 255)])]
pub fn bins<T: Number, const N: usize>(keys: Slice<u32>, items: Slice<[T; N]>, bins: usize) -> impl Collection<[T; N]> {
    keys.zip(items).reduce_bins(bins, [T::ONE; N], add)
}

#[pipeline]
pub fn sort(items: SliceMut<[u8; 63]>) -> impl Action {
    items.sort_by(|a, b| a.iter().cmp(b))
}
