//! `cargo xtask lint`: checks without a GPU that the shipped kernels will load and stay in registers.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use devvec_gpu::archive::{self, Start};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_128;

use crate::shipped::{self, Kernel};
use crate::tools;
use crate::workspace::{CUDA_STD_EXAMPLE, Run, root};

/// The architectures of NVIDIA's GPUs from the oldest that the kernels run on. `DEVVEC_LINT` can name fewer, with commas.
const ARCHITECTURES: &str = "sm_75,sm_80,sm_86,sm_89,sm_90,sm_100,sm_120";

/// The gated variants differ in few lines, so they are assembled for one architecture, which keeps all of those.
const GATED_ARCHITECTURE: &str = "sm_90";

pub fn run(args: &[String]) -> Result<()> {
    let (flags, filters): (Vec<_>, Vec<_>) = args.iter().partition(|arg| *arg == "-v");
    let verbose = !flags.is_empty();
    match filters[..] {
        [] => {
            assemble_shipped("", verbose)?;
            // Their authors may use local memory.
            assemble_all(&cuda_std_kernels()?, verbose, |_| Ok(()))?;
            clippy_for_the_gpu()
        }
        [filter] => assemble_shipped(filter, verbose),
        _ => bail!("usage: cargo xtask lint [-v] [FILTER]"),
    }
}

/// Those of the example and of the tests.
fn cuda_std_kernels() -> Result<Vec<Kernel>> {
    let dirs = tools::cargo_with_rust_src("check")?.args([CUDA_STD_EXAMPLE, "--package=devvec-interop"]).out_dirs()?;
    let kernels = dirs.iter().map(|dir| shipped::kernels(dir, "")).collect::<Result<Vec<_>>>()?;
    let kernels = Vec::from_iter(kernels.into_iter().flatten());
    ensure!(
        kernels.iter().any(|kernel| kernel.name.contains("/matrix_product")),
        "the example's kernels were not found"
    );
    Ok(kernels)
}

fn assemble_shipped(filter: &str, verbose: bool) -> Result<()> {
    let kernels = shipped::kernels(&shipped::kernels_dir(), filter)?;
    ensure!(!kernels.is_empty(), "no shipped kernel has `{filter}` in its name");
    assemble_all(&kernels, verbose, without_local_memory)
}

/// Assembles each variant of each kernel, and lets `check` refuse ptxas's report.
fn assemble_all(kernels: &[Kernel], verbose: bool, check: fn(&str) -> Result<()>) -> Result<()> {
    let named = std::env::var("DEVVEC_LINT").unwrap_or_else(|_| ARCHITECTURES.to_owned());
    let (architectures, ptxas) = (Vec::from_iter(named.split(',')), Ptxas::find()?);
    let gated = architectures.iter().filter(|&&arch| arch == GATED_ARCHITECTURE).map(|&arch| (arch, Start::Gated));
    let variants = Vec::from_iter(architectures.iter().map(|&arch| (arch, Start::Plain)).chain(gated));
    fs::create_dir_all(&ptxas.cache)?;
    let verdict = |kernel, (arch, start)| {
        ptxas.report(kernel, arch, start).and_then(|report| check(&report).and(registers(&report)))
    };
    let verdicts: Vec<_> = kernels
        .par_iter()
        .map(|kernel| Vec::from_iter(variants.iter().map(|&variant| verdict(kernel, variant))))
        .collect();

    let mut failures = 0;
    for (kernel, verdicts) in kernels.iter().zip(verdicts) {
        failures += usize::from(verdicts.iter().any(Result::is_err));
        for ((arch, start), verdict) in variants.iter().zip(verdicts) {
            match verdict {
                Ok(registers) if verbose => println!("{registers:>3} registers  {arch}  {start:?}  {}", kernel.name),
                Ok(_) => {}
                Err(error) => eprintln!("error: {} for {arch}, {start:?}: {error:#}", kernel.name),
            }
        }
    }
    ensure!(failures == 0, "{failures} of {} kernels failed", kernels.len());
    eprintln!("{} kernels assemble for {}", kernels.len(), architectures.join(", "));
    Ok(())
}

struct Ptxas {
    path: PathBuf,
    /// The reports of this version of ptxas, by the hash of their input.
    cache: PathBuf,
}

impl Ptxas {
    fn find() -> Result<Self> {
        let path = tools::ptxas()?;
        let version = xxh3_128(Command::new(&path).arg("--version").read()?.as_bytes());
        Ok(Self { path, cache: tools::toolchain()?.cache().join(format!("lint-{version:032x}")) })
    }

    /// What `ptxas -v` says of a kernel. An undefined symbol makes it fail.
    fn report(&self, kernel: &Kernel, arch: &str, start: Start) -> Result<String> {
        let number = arch.trim_start_matches("sm_").parse::<u32>().unwrap_or(0);
        let code = archive::adapted(&kernel.ptx, (number / 10, number % 10), number >= 90, start);
        let hash = xxh3_128(format!("{arch} {} {code}", kernel.name).as_bytes());
        let report = self.cache.join(format!("{hash:032x}.txt"));
        if !report.exists() {
            // The report appears whole or not at all, so several runs can share the cache.
            let scratch = tempfile::tempdir_in(&self.cache)?;
            let [partial, ptx, cubin] = ["report", "kernel.ptx", "kernel.cubin"].map(|name| scratch.path().join(name));
            fs::write(&ptx, code.as_bytes())?;
            let output = Command::new(&self.path).args(["-v", "-arch", arch, "-o"]).args([&cubin, &ptx]).output()?;
            ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim_end());
            fs::write(&partial, [output.stdout, output.stderr].concat())?;
            fs::rename(&partial, &report)?;
        }
        Ok(fs::read_to_string(report)?)
    }
}

fn without_local_memory(report: &str) -> Result<()> {
    const CLEAN: &str = "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads";
    if let Some(line) = report.lines().map(str::trim).find(|line| line.contains("stack frame") && *line != CLEAN) {
        bail!("{line}");
    }
    Ok(())
}

fn registers(report: &str) -> Result<u32> {
    let count = report.split_once("Used ").and_then(|(_, rest)| rest.split_once(" registers")?.0.parse().ok());
    count.with_context(|| format!("ptxas gave no register count:\n{report}"))
}

/// The host's clippy never sees the code under `cfg(target_arch = "nvptx64")`.
fn clippy_for_the_gpu() -> Result<()> {
    let toolchain = tools::toolchain()?;
    tools::rust_src(&toolchain)?;
    let mut clippy = toolchain.cargo("clippy", 0)?;
    clippy
        .current_dir(root())
        .args(["--quiet", "--package", "devvec-gpu", "--features=cuda-std", "--", "-D", "warnings"])
        .run()
}

#[test]
fn local_memory_is_refused() {
    let report = |frame| {
        format!(
            "  {frame} bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\nptxas info : Used 24 registers"
        )
    };
    assert_eq!(registers(&report(0)).unwrap(), 24);
    assert!(without_local_memory(&report(0)).is_ok() && without_local_memory(&report(80)).is_err());
}
