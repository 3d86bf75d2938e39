//! `cargo xtask bench`: builds the benchmark and its Thrust and CUB peer, and runs them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use devvec_build::internal::lock;
use rayon::prelude::*;

use crate::tools;
use crate::workspace::{
    Executable, Run, cargo, copy, files_under, has_extension, hash_sources, root, stem, take_option,
};

pub fn run(args: &[String]) -> Result<()> {
    let mut args = args.to_vec();
    let arch = take_arch(&mut args)?;
    let (benchmark, _) = build(&arch)?;
    Command::new(benchmark.path).args(args).run()
}

/// Removes `--arch ARCH` from `args`, and returns the architecture to build the peer for.
pub fn take_arch(args: &mut Vec<String>) -> Result<String> {
    Ok(take_option(args, "--arch")?.pop().unwrap_or_else(|| "sm_90".to_owned()))
}

/// The benchmark, and the peer beside it.
pub fn build(arch: &str) -> Result<(Executable, PathBuf)> {
    tools::rust_src(&tools::toolchain()?)?;
    let mut executables = cargo("build").args(["--release", "--package", "devvec-bench"]).executables()?;
    let benchmark = executables.pop().context("devvec-bench has no executable")?;
    let peer = benchmark.path.with_file_name("peer");
    build_peer(arch, &peer)?;
    Ok((benchmark, peer))
}

/// nvcc, and the flags that the peers are built with.
pub fn nvcc(arch: &str) -> Result<(PathBuf, Vec<&str>)> {
    let mut flags = vec!["-O3", "-std=c++17", "--extended-lambda", "-arch", arch];
    // The nvcc of conda-forge otherwise looks for that distribution's own host compiler.
    if tools::on_path("g++").is_some() && std::env::var_os("NVCC_CCBIN").is_none() {
        flags.extend(["-ccbin", "g++"]);
    }
    Ok((tools::nvcc()?, flags))
}

fn build_peer(arch: &str, destination: &Path) -> Result<()> {
    let (path, flags) = nvcc(arch)?;
    let salt = Command::new(&path).arg("--version").read()? + &flags.join(" ");
    let cache = tools::toolchain()?.cache().join("peer");
    let _lock = lock(&cache)?;
    let nvcc = |output: &Path, mode: &[&str], inputs: &[PathBuf]| -> Result<()> {
        if !output.exists() {
            eprintln!("Building {} with nvcc", stem(output));
            let partial = output.with_added_extension("partial");
            Command::new(&path).args(&flags).args(mode).args(inputs).arg("-o").arg(&partial).run()?;
            fs::rename(partial, output)?;
        }
        Ok(())
    };

    let files = files_under(&root().join("bench/peer"))?;
    let (sources, headers): (Vec<_>, Vec<_>) = files.iter().partition(|path| has_extension(path, "cu"));
    ensure!(!sources.is_empty(), "there is no .cu file in bench/peer");
    let compile = |source: &PathBuf| {
        let hash = hash_sources(&salt, headers.iter().copied().chain([source]))?;
        let object = cache.join(format!("{}-{hash}.o", stem(source)));
        nvcc(&object, &["-c"], std::slice::from_ref(source)).map(|()| object)
    };
    let objects = sources.into_par_iter().map(compile).collect::<Result<Vec<_>>>()?;

    let peer = cache.join(format!("peer-{}", hash_sources(&salt, &files)?));
    nvcc(&peer, &[], &objects)?;
    copy(&peer, destination)
}
