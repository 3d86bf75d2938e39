//! Sharing memory with other libraries, without a copy. Each library has a feature, and builds on [`raw`]. [`ptx`] needs none.

#[cfg(feature = "cudarc")]
mod cudarc;
#[cfg(feature = "cust")]
mod cust;
#[cfg(feature = "dlpack")]
pub mod dlpack;
pub mod ptx;
mod raw;

/// Runs `work`, and then `finish` even if that panics. A guard would not do, since it has no way to give an error.
#[cfg(any(feature = "cudarc", feature = "cust"))]
fn finally<R>(work: impl FnOnce() -> R, finish: impl FnOnce() -> crate::Result<()>) -> crate::Result<R> {
    let (outcome, finished) = (std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)), finish());
    let value = outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    finished.map(|()| value)
}
