//! The pipelines of `tests/merge.rs`.

use core::cmp::Ordering;

use devvec::kernel::*;

/// A key, where it came from, and `N` words of ballast. Its mark tells it from padding.
#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
pub struct Record<const N: usize> {
    pub key: u32,
    pub origin: u32,
    pub ballast: [u32; N],
}

impl<const N: usize> Record<N> {
    pub const MARK: u32 = 0x5a00_0000;

    pub fn new(key: u32, index: usize) -> Self {
        Self { key, origin: Self::MARK | index as u32, ballast: [key ^ index as u32; N] }
    }

    pub fn index(&self) -> usize {
        (self.origin ^ Self::MARK) as usize
    }
}

/// How a comparison behaves.
#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct Judge {
    /// Whether it answers at random.
    pub is_erratic: bool,
    /// It panics on items that started at least so far apart.
    pub reach: u32,
}

impl Judge {
    #[inline(always)]
    fn compare<const N: usize>(self, a: &Record<N>, b: &Record<N>) -> Ordering {
        assert!(a.index() < 1 << 24 && b.index() < 1 << 24, "not a real item");
        assert!(a.origin.abs_diff(b.origin) < self.reach);
        if self.is_erratic {
            ((a.origin.wrapping_mul(0x9e37_79b9) ^ b.origin).wrapping_mul(0x85eb_ca6b) >> 30).cmp(&1)
        } else {
            a.key.cmp(&b.key)
        }
    }
}

#[pipeline(N = [0, 2, 7, 70])]
pub fn sort<const N: usize>(records: SliceMut<Record<N>>, judge: Judge) -> impl Action {
    records.sort_by(move |a, b| judge.compare(a, b))
}

#[pipeline(N = [2, 70])]
pub fn sort_segments<const N: usize>(records: SliceMut<Record<N>>, offsets: Slice<usize>, judge: Judge) -> impl Action {
    records.sort_segments_by(offsets, move |a, b| judge.compare(a, b))
}

#[pipeline]
pub fn sort_by_high_byte(items: SliceMut<u32>) -> impl Action {
    items.sort_by(|a, b| (b >> 24).cmp(&(a >> 24)))
}

#[pipeline]
pub fn sort_bytes(items: SliceMut<u8>) -> impl Action {
    items.sort_by(u8::cmp)
}

#[pipeline(N = [0, 70])]
pub fn merge<const N: usize>(
    left: Slice<Record<N>>,
    right: Slice<Record<N>>,
    judge: Judge,
) -> impl Collection<Record<N>> {
    left.merge_by(right, move |a, b| judge.compare(a, b))
}

#[pipeline]
pub fn union(left: Slice<Record<0>>, right: Slice<Record<0>>, judge: Judge) -> impl Collection<Record<0>> {
    left.union_by(right, move |a, b| judge.compare(a, b))
}

/// The keys, and their indices, that are multiples of `step` below `end`.
#[pipeline]
pub fn multiples(
    keys: Slice<u32>,
    step: u32,
    end: u32,
    found: SliceMut<usize>,
    values: SliceMut<u32>,
) -> impl Reduction<usize> {
    let wanted = range(0..end).step_by(step as usize).map(|key| (0, key));
    keys.enumerate().intersection_by(wanted, |a, b| a.1.cmp(&b.1)).unzip().write_to((found, values))
}

#[pipeline]
pub fn only_left(left: Slice<u32>, right: Slice<u32>) -> impl Collection<u32> {
    left.rev().difference_by(right.rev(), |a, b| b.cmp(a))
}

#[pipeline]
pub fn only_one(left: Slice<u32>, right: Slice<u32>) -> impl Collection<u32> {
    left.rev().symmetric_difference_by(right.rev(), |a, b| b.cmp(a))
}

#[pipeline]
pub fn scrambled_bytes(len: usize) -> impl Collection<u8> {
    from_fn(len, |index| ((index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8).collect()
}

/// A checksum that does not depend on the order.
#[pipeline]
pub fn contents(items: Slice<u8>) -> impl Reduction<u64> {
    items.map(|item| (u64::from(item) + 1).pow(3)).sum()
}

/// The number of items that are below the one before.
#[pipeline]
pub fn descents(items: Slice<u8>) -> impl Reduction<usize> {
    items.pairs().filter(|(before, item)| item < before).count()
}
