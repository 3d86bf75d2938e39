use std::{env, fs};

const GENERATED: &str = "#[pipeline] pub fn generated() -> impl Reduction<u32> { repeat(7_005_001, 1).sum() }";

fn main() {
    fs::write(env::var("OUT_DIR").unwrap() + "/generated.rs", GENERATED).unwrap();
    let kernels = devvec_build::Kernels::new("src/kernels.rs");
    println!("cargo::rerun-if-env-changed=MODE");
    match env::var("MODE").unwrap_or_default().as_str() {
        "cfg for the host" => println!("cargo::rustc-cfg=fast"),
        "variable for the host" => println!("cargo::rustc-env=SCALE=7002002"),
        "both" => return kernels.cfg("fast").env("SCALE", "7002002").compile(),
        _ => {}
    }
    kernels.compile();
}
