//! Compiles the kernels for Rust-CUDA that `tests/cuda_std.rs` launches.

fn main() {
    devvec_build::compile_cuda_std("kernels/lib.rs");
}
