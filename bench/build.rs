//! Compiles the benchmark's pipelines and those of the examples that it times, and lists the generated cases.

use std::path::Path;
use std::{env, fs};

#[allow(dead_code)]
#[path = "src/catalog/mod.rs"]
mod catalog;

/// Names the only families to compile, with commas between them. That shortens the build while one is being tuned.
const ONLY_FAMILIES: &str = "DEVVEC_BENCH_FAMILIES";

fn main() -> std::io::Result<()> {
    devvec_build::compile("src/kernels/mod.rs");
    devvec_build::compile("src/rows/large/kernels.rs");
    for example in ["breadth_first_search", "conjugate_gradient", "heat", "k_means", "tiles", "tpch_q1", "tpch_q3"] {
        devvec_build::compile(format!("../examples/src/bin/{example}/kernels.rs"));
    }
    devvec_build::compile_cuda_std("../examples/cuda_std/src/cuda_kernels.rs");

    println!("cargo::rerun-if-env-changed={ONLY_FAMILIES}");
    let only = env::var(ONLY_FAMILIES).ok();
    let mut list = String::new();
    for (case, function) in catalog::cases() {
        let family = case.split('/').next().unwrap_or_default();
        if only.as_ref().is_none_or(|only| only.split(',').any(|name| name == family)) {
            list += &format!("({case:?}, {}::{}),\n", family.replace('-', "_"), function.replace('<', "::<"));
        }
    }
    fs::write(Path::new(&env::var_os("OUT_DIR").expect("cargo sets it")).join("cases.rs"), format!("&[\n{list}]"))
}
