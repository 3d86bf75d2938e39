//! The pipelines of `tests/liveness.rs`.

use devvec::kernel::*;

#[pipeline]
pub fn position_among_all(wanted: u64) -> impl Reduction<Option<usize>> {
    range(0..1u64 << 62).position(move |number| number >= wanted)
}

#[pipeline]
pub fn sum_of_quotients(x: Slice<u32>) -> impl Reduction<u32> {
    x.map(|item| 1000 / item).sum()
}

/// Counts the items for which a call of devvec from the closure fails.
#[pipeline]
pub fn failed_inner_calls(x: Slice<u32>) -> impl Reduction<usize> {
    #[cfg(not(target_arch = "nvptx64"))]
    let fails = |&item: &u32| devvec::DeviceVec::filled(devvec_tests::device(), 9, item).and_then(|x| x.sum()).is_err();
    #[cfg(target_arch = "nvptx64")]
    let fails = |_: &u32| true;
    x.filter(fails).count()
}
