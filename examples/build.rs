//! Compiles each example's pipelines for the GPU.

fn main() {
    println!("cargo::rerun-if-changed=src/bin");
    for example in std::fs::read_dir("src/bin").expect("the examples' folder") {
        let kernels = example.expect("an example").path().join("kernels.rs");
        if kernels.exists() {
            devvec_build::compile(kernels);
        }
    }
}
