//! Compiles devvec's pipelines and block kernels, and kernels that were written for Rust-CUDA, from Rust to PTX in a build script.
//!
//! ```no_run
//! // In `main` of build.rs:
//! devvec_build::compile("src/kernels.rs");
//! ```
//!
//! The module is compiled a second time, as a `no_std` crate of its own, by rustc's `nvptx64-nvidia-cuda` back end.
//! That takes stable Rust and its `rust-src` component: no nightly, no CUDA toolkit and no network.
//!
//! # What the GPU's compiler sees
//! It gets the package's features, the `--cfg` options in `RUSTFLAGS`, the environment, `OUT_DIR` and cargo's variables
//! for the package. What a build script prints reaches only the host, so set options and variables with
//! [`Kernels::cfg`] and [`Kernels::env`]. A module that asks about one that differs between the two does not compile.
//!
//! On docs.rs, where `DOCS_RS` is set, nothing is compiled.
//!
//! # The cache
//! `core` for the GPU, the module's dependencies and its PTX are kept in a folder that all of a user's builds share,
//! so that debug, release, clippy and doc builds compile the kernels once between them. It is `DEVVEC_CACHE_DIR` if
//! that is set, else `devvec` in the user's cache folder, else the build script's `OUT_DIR` where neither can be
//! written. It can be deleted whenever no build is running.

mod compact;
mod copies;
mod cuda_std;
mod environment;
mod explain;
mod files;
mod freshness;
mod kernel_crate;
mod manifest;
mod messages;
mod output;
mod ptx;
mod toolchain;

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};

use crate::environment::{Answers, Environment, split_option};
use crate::files::write_if_changed;
use crate::kernel_crate::{Compiled, KernelCrate};
use crate::output::Archives;
use crate::toolchain::Toolchain;

/// What devvec's own `xtask` needs. Not part of the public API.
#[doc(hidden)]
pub mod internal {
    pub use crate::environment::Environment;
    pub use crate::files::{lock, write_if_changed};
    pub use crate::kernel_crate::KernelCrate;
    pub use crate::output::Archives;
    pub use crate::toolchain::Toolchain;
}

/// Compiles the pipelines and block kernels in the module at `path`, which is relative to the package's `Cargo.toml`.
///
/// Call it once for each module that has pipelines. [`Kernels`] does the same for a module that uses other crates.
///
/// If the module does not compile, this prints the compiler's errors and ends the build script with a failure.
pub fn compile(path: impl AsRef<Path>) {
    Kernels::new(path).compile();
}

/// Compiles the kernels at `path` that were written for Rust-CUDA, and writes the launchers that `devvec::include_cuda_std!` defines.
///
/// The package must have `cuda_std = "0.2.2"` in its `[dependencies]`. The file is compiled as a crate's root, and only for the GPU, so
/// it can be the `lib.rs` of a Rust-CUDA kernel crate as it is. [`Kernels::compile_cuda_std`] does the same for one that uses other crates.
///
/// If it does not compile, or uses a part of `cuda_std` that is not supported, this says so and ends the build script with a failure.
pub fn compile_cuda_std(path: impl AsRef<Path>) {
    Kernels::new(path).compile_cuda_std();
}

/// A module of pipelines, and the crates that it uses.
///
/// ```no_run
/// devvec_build::Kernels::new("src/kernels.rs").dependency("glam", &["libm"]).compile();
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is built until `compile` is called"]
pub struct Kernels {
    path: PathBuf,
    dependencies: Vec<(String, Vec<String>)>,
    environment: Environment,
}

impl Kernels {
    /// The module at `path`, which is relative to the package's `Cargo.toml`.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self { path: path.as_ref().to_owned(), dependencies: Vec::new(), environment: Environment::of_build_script() }
    }

    /// Lets the module use a `no_std` crate that the package has under `name` in its `[dependencies]`.
    ///
    /// The GPU gets the same version as the host, with default features off and `features` on.
    pub fn dependency(mut self, name: &str, features: &[&str]) -> Self {
        self.dependencies.push((name.to_owned(), features.iter().map(|&feature| feature.to_owned()).collect()));
        self
    }

    /// Sets a `cfg` option, such as `fast` or `mode="wide"`, for the module on the GPU and for the whole package on the
    /// host. Use it in place of printing `cargo::rustc-cfg`.
    pub fn cfg(mut self, option: &str) -> Self {
        let (name, value) = split_option(option);
        println!("cargo::rustc-check-cfg=cfg({name}, values({}))", value.unwrap_or("none()"));
        println!("cargo::rustc-cfg={option}");
        self.environment.options.push(option.to_owned());
        self
    }

    /// Sets a variable for `env!` and `option_env!`, for the module on the GPU and for the whole package on the host. Use
    /// it in place of printing `cargo::rustc-env`.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        println!("cargo::rustc-env={name}={value}");
        self.environment.variables.insert(name.to_owned(), value.to_owned());
        self
    }

    /// Compiles the module, as [`compile`] does.
    pub fn compile(self) {
        self.exit_on_error(self.try_compile());
    }

    /// Compiles the file as kernels for Rust-CUDA, as [`compile_cuda_std`] does.
    pub fn compile_cuda_std(self) {
        self.exit_on_error(self.try_compile_cuda_std());
    }

    fn exit_on_error(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            eprintln!("error: cannot compile {} for the GPU: {error:#}", self.path.display());
            std::process::exit(1);
        }
    }

    fn kernel_crate(&self) -> Result<KernelCrate> {
        let variable = |name| env::var_os(name).with_context(|| format!("{name} is not set: call this from build.rs"));
        let package_dir = PathBuf::from(variable("CARGO_MANIFEST_DIR")?);
        Ok(KernelCrate {
            module: package_dir.join(&self.path),
            package_dir,
            environment: self.environment.clone(),
            dependencies: self.dependencies.clone(),
            out_dir: variable("OUT_DIR")?.into(),
            lane: 0,
        })
    }

    fn try_compile(&self) -> Result<()> {
        /// What has come of every module that this build script has compiled so far.
        static SO_FAR: Mutex<(Archives, Answers)> = Mutex::new((Archives::new(), Answers::new()));

        if is_on_docs_rs() {
            println!("cargo::rustc-env=DEVVEC_KERNELS=");
            return Ok(());
        }
        let kernel_crate = self.kernel_crate()?;
        let toolchain = Toolchain::new(&kernel_crate.out_dir)?;
        let mut compiled = kernel_crate.compile(&toolchain)?;
        let mut entries = ptx::split(&compiled.ptx, &compiled.ir)?;
        if let Err(error) = compact::shorten(&mut entries, || compact::entries(&kernel_crate, &toolchain)) {
            // The long kernels give the right results all the same.
            let (path, error) = (self.path.display(), format!("{error:#}").replace('\n', " "));
            println!("cargo::warning=some first calls in {path} will be slow, since its compact build failed: {error}");
        }

        let kernels_dir = kernel_crate.out_dir.join("devvec-kernels");
        let (archives, answers) = &mut *SO_FAR.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        archives.add_entries(entries)?;
        archives.write(&kernels_dir)?;
        answers.conditions.append(&mut compiled.answers.conditions);
        answers.variables.append(&mut compiled.answers.variables);
        write_if_changed(&kernels_dir.join("environment.rs"), answers.check())?;

        println!("cargo::rustc-env=DEVVEC_KERNELS={}", kernels_dir.display());
        tell_cargo(compiled);
        Ok(())
    }

    fn try_compile_cuda_std(&self) -> Result<()> {
        let kernel_crate = self.kernel_crate()?;
        let launchers = cuda_std::launchers_file(&kernel_crate.out_dir, &self.path)?;
        println!("cargo::rustc-env={}={}", cuda_std::variable(&self.path), launchers.display());
        if is_on_docs_rs() {
            return write_if_changed(&launchers, "");
        }
        cuda_std::compile(&kernel_crate, &Toolchain::new(&kernel_crate.out_dir)?, &self.path).map(tell_cargo)
    }
}

/// docs.rs has no `rust-src`, and runs no kernel.
fn is_on_docs_rs() -> bool {
    println!("cargo::rerun-if-env-changed=DOCS_RS");
    env::var_os("DOCS_RS").is_some()
}

/// Tells cargo when to run the build script again, and what to warn of.
fn tell_cargo(compiled: Compiled) {
    for input in compiled.inputs {
        println!("cargo::rerun-if-changed={}", input.display());
    }
    for name in compiled.variables {
        println!("cargo::rerun-if-env-changed={name}");
    }
    if let Some(lock) = compiled.unused_lock {
        let lock = lock.display();
        println!(
            "cargo::warning={lock} names versions that are not downloaded, so the kernels use the newest that are"
        );
    }
}
