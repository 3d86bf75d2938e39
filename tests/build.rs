//! Compiles the pipelines that the tests use. Each file under `kernels/` belongs to the test executable of its name.
//!
//! To work on one executable, `DEVVEC_TEST_KERNELS=NAME` leaves out the others' kernels.

use devvec_build::Kernels;

fn main() {
    println!("cargo::rerun-if-changed=kernels");
    println!("cargo::rerun-if-env-changed=DEVVEC_TEST_KERNELS");
    let only = std::env::var_os("DEVVEC_TEST_KERNELS");
    for entry in std::fs::read_dir("kernels").expect("the kernels folder") {
        let path = entry.expect("a kernel file").path();
        if only.is_some() && only.as_deref() != path.file_stem() {
            continue;
        }
        match path.ends_with("pipelines.rs") {
            true => Kernels::new(path).dependency("half", &[]).dependency("num-complex", &[]).compile(),
            false => devvec_build::compile(path),
        }
    }
}
