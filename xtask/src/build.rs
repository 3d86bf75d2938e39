//! `cargo xtask build`: compiles the built-in kernels, and the example of `cuda_std` kernels.

use std::fs;
use std::time::Instant;

use anyhow::{Result, ensure};
use devvec_build::internal::{Archives, Environment, KernelCrate, Toolchain};
use rayon::prelude::*;

use crate::shipped::{self, Family};
use crate::tools;
use crate::workspace::{CUDA_STD_EXAMPLE, Run, root, target_dir};

/// How many families are compiled at once. Each lane has its own copy of the dependencies.
const LANES: usize = 2;

pub fn run(names: &[String]) -> Result<()> {
    let families = Family::all()?;
    for name in names {
        ensure!(
            families.iter().any(|family| family.name == *name),
            "there is no host/src/algorithms/{name}/shipped.rs"
        );
    }
    for orphan in shipped::orphans(&families)? {
        fs::remove_dir_all(orphan)?;
    }

    let mut stale = Vec::new();
    for family in families {
        if (names.is_empty() || names.contains(&family.name)) && !family.is_fresh()? {
            stale.push(family);
        }
    }
    if !stale.is_empty() {
        compile_all(&stale)?;
    }
    eprintln!("host/kernels holds {} kB", shipped::size(&shipped::kernels_dir())? / 1000);
    if names.is_empty() {
        tools::cargo_with_rust_src("build")?.arg(CUDA_STD_EXAMPLE).run()?;
    }
    Ok(())
}

fn compile_all(families: &[Family]) -> Result<()> {
    let toolchain = tools::toolchain()?;
    tools::rust_src(&toolchain)?;

    let lanes = rayon::ThreadPoolBuilder::new().num_threads(LANES.min(families.len())).build()?;
    let failed = |family: &&Family| {
        let result = compile(family, &toolchain, rayon::current_thread_index().unwrap_or(0));
        result.inspect_err(|error| eprintln!("error: cannot compile {}: {error:#}\n", family.name)).is_err()
    };
    let failures: Vec<_> =
        lanes.install(|| families.iter().par_bridge().filter(failed).map(|family| &*family.name).collect());
    ensure!(failures.is_empty(), "these families did not compile: {}", failures.join(", "));
    Ok(())
}

fn compile(family: &Family, toolchain: &Toolchain, lane: usize) -> Result<()> {
    let start = Instant::now();
    // Taken first, so that an edit made during the build leaves the family stale.
    let hash = family.sources_hash()?;
    let kernel_crate = KernelCrate {
        module: family.source.clone(),
        package_dir: root().join("host"),
        environment: Environment::default(),
        dependencies: Vec::new(),
        out_dir: target_dir(),
        lane,
    };
    let mut archives = Archives::new();
    archives.add(&kernel_crate.compile(toolchain)?)?;
    archives.write(&family.dir())?;
    fs::write(family.hash_file(), hash + "\n")?;
    eprintln!("{}: {} kB in {:.1?}", family.name, shipped::size(&family.dir())? / 1000, start.elapsed());
    Ok(())
}
