//! The pipelines of `tests/stream.rs`.

use devvec::kernel::*;

#[pipeline]
pub fn squares_above(x: Slice<u32>, least: u32) -> impl Collection<u64> {
    x.filter(move |&item| item > least).map(|item| u64::from(item) * u64::from(item)).collect()
}

#[pipeline]
pub fn sum_of_quotients(x: Slice<u32>) -> impl Reduction<u32> {
    x.map(|item| 1000 / item).sum()
}
