//! Compiles the pipelines that the tests use. Each file under `kernels/` belongs to the test executable of its name.

fn main() {
    println!("cargo::rerun-if-changed=kernels");
    for entry in std::fs::read_dir("kernels").expect("the kernels folder") {
        devvec_build::compile(entry.expect("a kernel file").path());
    }
}
