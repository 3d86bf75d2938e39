//! Checks the build of kernels that were written for Rust-CUDA.

use std::fs;

use anyhow::{Result, ensure};

use super::expect_errors;
use crate::outside::{Origin, Project};
use crate::workspace::{Run, root};

/// A kernel's parameters and body, and the words that its build must fail with.
const UNSUPPORTED: [(&str, &str, &[&str]); 7] = [
    ("n: u32", "println!(\"{}\", n);", &["the kernel `unsupported` needs", "`println!`"]),
    ("x: *mut f32", "*x = cuda_std::FloatExt::j0(*x);", &["`__nv_j0f`", "`FloatExt`"]),
    ("", "cuda_std::misc::profiler_counter(1);", &["`cuda_std::misc::profiler_counter`"]),
    (
        "n: *mut u32",
        "#[cuda_std::address_space(shared)] static mut SEEN: u32 = 1; SEEN += *n; *n = SEEN;",
        &["`SEEN`", "no initial value"],
    ),
    (
        "",
        "#[cuda_std::address_space(local)] static OWN: u32 = 1;",
        &["src/cuda_kernels.rs:2:", "`#[address_space(local)]`"],
    ),
    ("names: &[&str]", "", &["`unsupported`", "its parameter `names`"]),
    ("", "cuda_std::warp::warp_shuffle_down(0, 0u32, 1, 32);", &["src/cuda_kernels.rs:2:", "`warp_shuffle_down`"]),
];

pub fn cuda_std(origin: &Origin) -> Result<()> {
    let project = Project::new("cuda_std", "example", origin)?;
    // The program builds and gets as far as its launch, also from a file as Windows editors save it.
    let kernels = fs::read_to_string(root().join("tests/downstream/cuda_std/src/cuda_kernels.rs"))?;
    project.write("src/cuda_kernels.rs", format!("\u{feff}{}", kernels.replace('\n', "\r\n")))?;
    expect_errors(project.cargo("run").env("DEVVEC_DEVICE", "cpu"), &["this needs a GPU"])?;

    for (parameters, body, words) in UNSUPPORTED {
        let kernel = format!(
            "extern crate alloc; use cuda_std::prelude::*;\n#[kernel] pub unsafe fn unsupported({parameters}) {{ {body} }}\n"
        );
        project.write("src/cuda_kernels.rs", kernel)?;
        expect_errors(&mut project.cargo("build"), words)?;
    }

    let without = Project::new("example", "example", origin)?;
    ensure!(!without.cargo("tree").read()?.contains("cuda_std"), "a crate that does not ask for cuda_std gets it");
    without.write("build.rs", "fn main() { devvec_build::compile_cuda_std(\"src/kernels.rs\") }")?;
    expect_errors(&mut without.cargo("build"), &["`cuda_std` is not in the [dependencies]"])
}

#[test]
fn the_guide_shows_the_programs_that_are_checked() {
    use super::{assert_shows, text};

    let guide = text("docs/kernels.md");
    let first = guide.split("```").nth(1).unwrap().trim_start_matches("rust\n");
    assert!(text("examples/src/bin/tiles/kernels.rs").starts_with(first), "the guide's transposition differs");
    assert_shows(&guide, "cuda_std", "src/cuda_kernels.rs");
}
