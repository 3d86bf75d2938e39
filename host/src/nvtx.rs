//! Ranges that name our calls in NVIDIA's profilers. Without the `nvtx` feature they are nothing.

/// A range on this thread, which ends when dropped.
pub struct Range(());

impl Range {
    #[inline]
    #[cfg_attr(not(feature = "nvtx"), expect(unused_variables))]
    pub fn start<'a>(name: impl FnOnce() -> &'a str) -> Self {
        #[cfg(feature = "nvtx")]
        ::nvtx::range_push!("devvec::{}", name());
        Self(())
    }
}

#[cfg(feature = "nvtx")]
impl Drop for Range {
    fn drop(&mut self) {
        ::nvtx::range_pop!();
    }
}
