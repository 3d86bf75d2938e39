//! The kernels of devvec, written in Rust for NVIDIA GPUs.
#![no_std]
#[cfg(not(target_arch = "nvptx64"))]
extern crate std;
#[cfg(not(target_arch = "nvptx64"))]
pub mod archive;
/// Where this crate's sources are, for `devvec-build` to compile them again for the GPU.
#[cfg(not(target_arch = "nvptx64"))]
pub const SOURCE_DIR: &str = env!("CARGO_MANIFEST_DIR");
/// Where the macro crate's sources are.
#[cfg(not(target_arch = "nvptx64"))]
pub const MACROS_DIR: &str = devvec_macros::source_dir!();
