//! The pipelines of `tests/search.rs`.

use devvec::kernel::*;

type Tagged = (u8, u32);

#[pipeline]
pub fn first_with_tag(sorted: Slice<Tagged>, tags: u8) -> impl Collection<usize> {
    sorted.search_sorted(range(0..tags), |item, &tag| item.0 < tag).collect()
}

#[pipeline]
pub fn odd_by_tag(items: Slice<Tagged>, tags: usize) -> impl Collection<u64> {
    items.filter(|item| item.1 % 2 == 1).map(|item| u32::from(item.0)).histogram(tags)
}

#[pipeline]
pub fn is_sorted(items: Slice<Tagged>) -> impl Reduction<bool> {
    items.is_sorted_by(|left, right| left <= right)
}

#[pipeline]
pub fn tags_below(items: Slice<Tagged>, bound: u8) -> impl Reduction<usize> {
    items.partition_point(move |item| item.0 < bound)
}

#[pipeline]
pub fn repeated(items: Slice<Tagged>, offsets: Slice<u32>, len: usize) -> impl Collection<Tagged> {
    items.expand(offsets, len).collect()
}
