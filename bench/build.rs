//! Compiles the benchmark's pipelines.

fn main() {
    devvec_build::compile("src/kernels/mod.rs");
}
