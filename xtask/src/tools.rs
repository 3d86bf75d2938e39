//! Finds `rust-src` and the CUDA tools, and installs into devvec's cache those that are missing.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use devvec_build::internal::{Toolchain, lock};

use crate::workspace::{Run, cargo, target_dir};

const CUDA_VERSION: &str = "13.0";

/// The wheel that holds the headers of CCCL 3.5.0, which the benchmark's peer is built against, and its SHA-256.
const CCCL_WHEEL: &str = "nvidia-cuda-cccl==13.3.5.0.6";
const CCCL_HASH: &str = "d5230098fa2df5021e1a00c0c4eee41797671a91119d31e892463e5ccf3ee326";

pub fn toolchain() -> Result<Toolchain> {
    Toolchain::new(&target_dir())
}

/// The `library` folder of `rust-src`, from rustup or else from conda-forge.
pub fn rust_src(toolchain: &Toolchain) -> Result<PathBuf> {
    let _lock = lock(&toolchain.cache().join("installing"))?;
    toolchain
        .rust_src()
        .or_else(|_| {
            eprintln!("Installing rust-src with rustup");
            Command::new("rustup").args(["component", "add", "rust-src"]).run()?;
            toolchain.rust_src()
        })
        .or_else(|_| {
            let package = format!("rust-src={}", toolchain.release());
            if let Err(error) = conda_install(&toolchain.rust_src_prefix(), &["--no-deps", &package]) {
                eprintln!("warning: {error:#}");
            }
            toolchain.rust_src()
        })
}

/// A cargo command whose build scripts can compile kernels, wherever `rust-src` has had to be installed.
pub fn cargo_with_rust_src(subcommand: &str) -> Result<Command> {
    let mut command = cargo(subcommand);
    command.env("RUST_SRC_PATH", rust_src(&toolchain()?)?);
    Ok(command)
}

/// The `bin` folder of another release of Rust with its `rust-src`, from rustup or else from conda-forge.
pub fn rust(release: &str) -> Result<PathBuf> {
    let cache = toolchain()?.cache().to_owned();
    let _lock = lock(&cache.join("installing"))?;
    let prefix = cache.join(format!("rust-{release}"));
    if program_in(&prefix.join("bin"), "rustc").is_none() {
        let install =
            ["toolchain", "install", release, "--profile=minimal", "--component=rust-src", "--no-self-update"];
        if Command::new("rustup").args(install).run().is_ok() {
            let sysroot = Command::new("rustup").args(["run", release, "rustc", "--print", "sysroot"]).read()?;
            return Ok(Path::new(sysroot.trim_end()).join("bin"));
        }
        let std = format!("rust-std-{}-unknown-linux-gnu", env::consts::ARCH);
        let [rust, std, src] = ["rust", &std, "rust-src"].map(|package| format!("{package}={release}"));
        conda_install(&prefix, &["--no-deps", &rust, &std, &src])?;
    }
    Ok(prefix.join("bin"))
}

pub fn ptxas() -> Result<PathBuf> {
    cuda_tool("ptxas", &["cuda-nvcc-tools"])
}

pub fn nvcc() -> Result<PathBuf> {
    let libraries = ["cuda-cudart-static", "cuda-cudart-dev", "cuda-driver-dev", "cuda-cccl", "libcurand-dev"];
    cuda_tool("nvcc", &[&["cuda-nvcc-impl"], &libraries[..]].concat())
}

/// The folder of the pinned CCCL's headers, which pip fetches.
pub fn cccl() -> Result<PathBuf> {
    let cache = toolchain()?.cache().to_owned();
    let _lock = lock(&cache.join("installing"))?;
    let prefix = cache.join(CCCL_WHEEL.replace("==", "-"));
    if !prefix.exists() {
        eprintln!("Installing {CCCL_WHEEL} into {}", prefix.display());
        let (partial, requirements) = (prefix.with_added_extension("partial"), prefix.with_added_extension("txt"));
        fs::write(&requirements, format!("{CCCL_WHEEL} --hash=sha256:{CCCL_HASH}\n"))?;
        // The headers are the same for every platform, so all fetch the one wheel whose hash is known.
        Command::new("python3")
            .args(["-m", "pip", "install", "--quiet", "--upgrade", "--no-deps", "--require-hashes"])
            .args(["--only-binary=:all:", "--platform=manylinux2014_x86_64", "--requirement"])
            .args([&requirements, Path::new("--target"), &partial])
            .run()
            .context("fetching CCCL needs python3 with pip")?;
        fs::rename(partial, &prefix)?;
    }
    Ok(prefix.join("nvidia/cu13/include/cccl"))
}

fn cuda_tool(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let cuda_home = env::var_os("CUDA_HOME").and_then(|home| program_in(&Path::new(&home).join("bin"), name));
    if let Some(tool) = on_path(name).or(cuda_home) {
        return Ok(tool);
    }

    let cache = toolchain()?.cache().to_owned();
    let _lock = lock(&cache.join("installing"))?;
    let prefix = cache.join(format!("{name}-{CUDA_VERSION}"));
    let missing = || format!("{name} is not on PATH or in CUDA_HOME; install the CUDA toolkit, or micromamba");
    if program_in(&prefix.join("bin"), name).is_none() {
        let version = format!("cuda-version={CUDA_VERSION}");
        conda_install(&prefix, &[packages, &[&version]].concat()).with_context(missing)?;
    }
    program_in(&prefix.join("bin"), name).with_context(missing)
}

fn conda_install(prefix: &Path, args: &[&str]) -> Result<()> {
    let installer = ["micromamba", "mamba", "conda"].into_iter().find_map(on_path);
    let installer = installer.context("there is no micromamba, mamba or conda to install from conda-forge with")?;
    eprintln!("Installing from conda-forge into {}", prefix.display());
    Command::new(installer)
        .args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"])
        .arg(prefix)
        .args(args)
        .run()
}

pub fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).find_map(|dir| program_in(&dir, name))
}

/// PATH without the folders that hold a program, and with another folder `first`.
pub fn path_without(name: &str, first: Option<&Path>) -> OsString {
    let path = env::var_os("PATH").unwrap_or_default();
    // A folder that also has the linker cannot be spared.
    let rest = env::split_paths(&path).filter(|dir| program_in(dir, name).is_none() || program_in(dir, "cc").is_some());
    env::join_paths(first.map(Path::to_owned).into_iter().chain(rest)).unwrap_or(path)
}

fn program_in(dir: &Path, name: &str) -> Option<PathBuf> {
    Some(dir.join(format!("{name}{}", env::consts::EXE_SUFFIX))).filter(|path| path.is_file())
}
