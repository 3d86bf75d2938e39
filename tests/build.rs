//! Compiles the pipelines that the tests use, and a mock of the driver. Each file under `kernels/` belongs to the test
//! executable of its name.
//!
//! To work on one executable, `DEVVEC_TEST_KERNELS=NAME` leaves out the others' kernels.

use std::env;
use std::path::Path;
use std::process::Command;

use devvec_build::Kernels;

fn main() {
    compile_mock("driver.so", &[]);
    compile_mock("stub.so", &["--cfg=stub"]);

    println!("cargo::rerun-if-changed=kernels");
    println!("cargo::rerun-if-env-changed=DEVVEC_TEST_KERNELS");
    let only = env::var_os("DEVVEC_TEST_KERNELS");
    for entry in std::fs::read_dir("kernels").expect("the kernels folder") {
        let path = entry.expect("a kernel file").path();
        if only.is_some() && only.as_deref() != path.file_stem() {
            continue;
        }
        match path.file_stem().and_then(|stem| stem.to_str()) {
            Some("pipelines") => Kernels::new(path).dependency("half", &[]).dependency("num-complex", &[]).compile(),
            Some("math") => Kernels::new(path).dependency("libm", &[]).compile(),
            _ => devvec_build::compile(path),
        }
    }
}

fn compile_mock(file: &str, flags: &[&str]) {
    println!("cargo::rerun-if-changed=mock");
    let variable = |name| env::var_os(name).expect("cargo sets it");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["mock/libcuda.rs", "--edition=2024", "--crate-type=cdylib", "-Cstrip=symbols"]).args(flags);
    rustc.arg("--target").arg(variable("TARGET")).arg("-o").arg(Path::new(&variable("OUT_DIR")).join(file));
    assert!(rustc.status().is_ok_and(|status| status.success()), "the mock did not compile");
}
