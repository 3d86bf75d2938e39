//! Checks that devvec builds wherever people build, and beside whatever they build it with.

use std::fs;
use std::process::Command;

use anyhow::Result;

use super::{EXAMPLE_OUTPUT, expect_errors, expect_output};
use crate::outside::{Origin, Project, home};
use crate::tools;
use crate::workspace::{Run, target_dir};

/// The release after the oldest one that devvec supports.
const NEXT_RUST: &str = "1.96.0";

/// Without `rust-src` the built-in algorithms work, and a pipeline's build says what to do and installs nothing.
/// Its documentation builds, as on docs.rs.
pub fn bare(origin: &Origin) -> Result<()> {
    let (rustc, cache) = (home().join("rustc-without-src"), home().join("empty-cache"));
    fs::write(
        &rustc,
        "#!/bin/sh\nif [ \"$*\" = '--print sysroot' ]; then echo /nowhere; else exec rustc \"$@\"; fi\n",
    )?;
    Command::new("chmod").arg("+x").arg(&rustc).run()?;
    let cargo = |template, args| {
        let mut command = Project::new(template, "bare", origin)?.cargo(args);
        command.env("RUSTC", &rustc).env("DEVVEC_CACHE_DIR", &cache).env_remove("RUST_SRC_PATH");
        anyhow::Ok(command)
    };
    expect_output(&mut cargo("builtins", "run")?, "2980 Some((10, 1))")?;
    expect_errors(&mut cargo("example", "run")?, &["    rustup component add rust-src\n"])?;
    cargo("example", "doc --no-deps")?.env("DOCS_RS", "1").run()
}

/// A library of edition 2021 whose pipelines use glam, and a program that calls them, in a path with a space.
pub fn workspace(origin: &Origin) -> Result<()> {
    let project = Project::new("workspace", "a workspace", origin)?;
    project.cargo("fetch").run()?;
    let run_both = |expected| {
        let run = |args| expect_output(&mut project.cargo(args), expected);
        let (debug, release) = rayon::join(|| run("run --offline"), || run("run --offline --release"));
        debug.and(release)
    };
    run_both("7 [3, 6]")?;
    // With all else built, the two builds now reach the kernels at the same time.
    project.write("shapes/src/kernels/units.rs", "pub const PER_METRE: f32 = 100.0;\n")?;
    run_both("700 [3, 6]")?;
    project.cargo("clippy --offline --workspace -- -D warnings").run()?;
    project.cargo("doc --offline --workspace --no-deps").env("RUSTDOCFLAGS", "-D warnings").run()
}

pub fn next_rust(origin: &Origin) -> Result<()> {
    let bin = tools::rust(NEXT_RUST)?;
    let mut command = Project::new("example", "example", origin)?.cargo("run");
    command.env("PATH", tools::path_without("nvcc", Some(&bin))).env("RUSTC", bin.join("rustc"));
    expect_output(command.env_remove("RUST_SRC_PATH"), EXAMPLE_OUTPUT)
}

/// `cargo install` ignores the lock file, so the versions that it names may never be downloaded.
pub fn install(origin: &Origin) -> Result<()> {
    let (project, root) = (Project::new("example", "example", origin)?, home().join("installed"));
    project.cargo("update unicode-ident --precise 1.0.3").run()?;
    project.cargo("install --offline --debug --force --path . --root").arg(&root).run()?;
    expect_output(&mut Command::new(root.join("bin/example")), EXAMPLE_OUTPUT)
}

/// Candle, among others, has cudarc link to the driver. Nothing is linked here, so an empty toolkit will do.
pub fn linked_cudarc(origin: &Origin) -> Result<()> {
    let (project, toolkit) = (Project::new("builtins", "linked", origin)?, target_dir().join("no-cuda"));
    fs::create_dir_all(toolkit.join("lib64"))?;
    project.cargo("add --offline cudarc --no-default-features --features dynamic-linking,cuda-12080").run()?;
    project.cargo("check --features devvec/cudarc").env("CUDA_HOME", toolkit).run()
}
