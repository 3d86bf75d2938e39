//! A stable rustc, made able to compile for the GPU.
//!
//! The back end is in every rustc, but what kernels need of it is unstable, so `RUSTC_BOOTSTRAP` is set for the child
//! processes alone. `core` is built from source: the one that rustup offers is compiled without [`FLAGS`].

use std::env;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::files::{key, lock, utf8};

pub const TARGET: &str = "nvptx64-nvidia-cuda";

/// Flags for every crate that runs on the GPU.
const FLAGS: &[&str] = &[
    "-Ctarget-cpu=sm_75",
    "-Ctarget-feature=+ptx70",
    // Jump threading can copy a barrier into both arms of a branch, which deadlocks (rust-lang/rust#137086).
    "-Zmir-enable-passes=-JumpThreading",
    // LLVM does the same to a call of one of our wrappers before it is inlined, since rustc marks only the intrinsic inside
    // as convergent. The warp then runs the two copies apart, with every shuffle on a slow path.
    "-Cllvm-args=-simplifycfg-max-small-block-size=0",
    "-Cllvm-args=-callsite-splitting-duplication-threshold=0",
    // A register tile whose loops are not fully unrolled goes to local memory and loses its vector loads.
    "-Cllvm-args=-unroll-threshold=4000",
    // The back end has no library calls, and aborts on a cast from a 128-bit integer to a float unless it is
    // expanded in line.
    "-Cllvm-args=-expand-fp-convert-bits=64",
];

/// Every `no_std` crate links to this one. LLVM emits no calls into it for this target, so it can be empty.
const COMPILER_BUILTINS: &str = "#![feature(compiler_builtins)]\n#![compiler_builtins]\n#![no_std]\n";

/// Prefixes of the variables by which the outer build would steer the inner one, or pose as it to build scripts.
const OUTER_VARIABLES: &[&str] = &[
    "CARGO_BUILD_",
    "CARGO_CFG_",
    "CARGO_FEATURE_",
    "CARGO_INCREMENTAL",
    "CARGO_MANIFEST_",
    "CARGO_PKG_",
    "CARGO_PRIMARY_PACKAGE",
    "CARGO_PROFILE_",
    "CLIPPY_",
    "RUSTC_LINKER",
    "RUSTFLAGS",
];

/// The compiler of the running build, and the cache of what it has built for the GPU.
#[derive(Debug)]
pub struct Toolchain {
    rustc: OsString,
    version: String,
    cache: PathBuf,
}

impl Toolchain {
    /// Finds the compiler and the cache, which is put under `fallback` if the shared one cannot be written.
    pub fn new(fallback: &Path) -> Result<Self> {
        let rustc = env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
        let version = run(Command::new(&rustc).arg("-vV"))?;
        let cache = shared_cache().filter(|dir| lock(dir).is_ok()).unwrap_or_else(|| fallback.join("devvec-cache"));
        Ok(Self { rustc, version, cache: std::path::absolute(cache)? })
    }

    /// The root of the cache.
    pub fn cache(&self) -> &Path {
        &self.cache
    }

    /// The compiler's version, such as `1.95.0`.
    pub fn release(&self) -> &str {
        self.version.lines().find_map(|line| line.strip_prefix("release: ")).unwrap_or("unknown")
    }

    /// Where `rust-src` is looked for, laid out as in a sysroot, when rustup has not installed it.
    pub fn rust_src_prefix(&self) -> PathBuf {
        self.cache.join(format!("rust-src-{}", self.release()))
    }

    /// The `library` folder of this compiler's `rust-src`.
    pub fn rust_src(&self) -> Result<PathBuf> {
        const LIBRARY: &str = "lib/rustlib/src/rust/library";
        let sysroot = run(Command::new(&self.rustc).args(["--print", "sysroot"]))?;
        let candidates = [
            Some(Path::new(sysroot.trim_end()).join(LIBRARY)),
            env::var_os("RUST_SRC_PATH").map(PathBuf::from),
            Some(self.rust_src_prefix().join(LIBRARY)),
        ];
        candidates.into_iter().flatten().find(|library| library.join("core/src/lib.rs").is_file()).with_context(|| {
            format!(
                "the sources of Rust's `core` library are not installed. Run:\n\n    rustup component add rust-src\n\n\
                 Without rustup, set RUST_SRC_PATH to the `library` folder of the sources of Rust {}.",
                self.release()
            )
        })
    }

    /// The part of the cache that belongs to this compiler and these flags.
    pub(crate) fn dir(&self) -> PathBuf {
        self.cache.join(format!("rustc-{}-{}", self.release(), key((&self.version, FLAGS))))
    }

    /// A cargo command that compiles for the GPU, whatever the environment says.
    ///
    /// All builds that name the same `lane` share a target folder, and so their dependencies, but take turns.
    pub fn cargo(&self, subcommand: &str, lane: usize) -> Result<Command> {
        let sysroot = format!("--sysroot={}", utf8(&self.sysroot()?)?);
        // Rust has had several ABIs for LLVM's intrinsics, so `machine` is told whether this compiler has the newest.
        let conventions = run(Command::new(&self.rustc).args(["--print", "calling-conventions"]))?;
        let abi = conventions.lines().any(|abi| abi == "llvm-intrinsic").then_some("--cfg=has_llvm_intrinsic_abi");
        let mut cargo = Command::new(cargo_program());
        for (name, _) in env::vars_os() {
            if name.to_str().is_some_and(|name| OUTER_VARIABLES.iter().any(|prefix| name.starts_with(prefix))) {
                cargo.env_remove(name);
            }
        }
        cargo
            .args([subcommand, "--target", TARGET])
            .env("RUSTC", &self.rustc)
            .env("RUSTC_BOOTSTRAP", "1")
            .env("CARGO_ENCODED_RUSTFLAGS", [FLAGS, &[&sysroot], abi.as_slice()].concat().join("\x1f"))
            // These four are set, not removed, so that they also override cargo's configuration files.
            .env("RUSTC_WRAPPER", "")
            .env("RUSTC_WORKSPACE_WRAPPER", "")
            .env("CARGO_TARGET_DIR", self.target_dir(lane))
            .env("CARGO_BUILD_BUILD_DIR", self.target_dir(lane));
        Ok(cargo)
    }

    pub(crate) fn target_dir(&self, lane: usize) -> PathBuf {
        self.dir().join(format!("target-{lane}"))
    }

    /// A sysroot with `core` for the GPU, built at first use.
    fn sysroot(&self) -> Result<PathBuf> {
        let sysroot = self.dir().join("sysroot");
        let _lock = lock(&self.dir())?;
        if sysroot.exists() {
            return Ok(sysroot);
        }

        let library = self.rust_src()?;
        let partial = sysroot.with_extension("partial");
        let lib = partial.join("lib/rustlib").join(TARGET).join("lib");
        let builtins = partial.join("compiler_builtins.rs");
        fs::create_dir_all(&lib)
            .and_then(|()| fs::write(&builtins, COMPILER_BUILTINS))
            .with_context(|| format!("cannot write to {}", partial.display()))?;

        self.build_library("core", &library.join("core/src/lib.rs"), &partial, &lib)?;
        self.build_library("compiler_builtins", &builtins, &partial, &lib)?;
        fs::rename(&partial, &sysroot).with_context(|| format!("cannot create {}", sysroot.display()))?;
        Ok(sysroot)
    }

    /// A folder with `alloc` for the GPU, built at first use. Only `cuda_std` needs that, so it is not in the sysroot.
    pub(crate) fn alloc(&self) -> Result<PathBuf> {
        let (sysroot, dir) = (self.sysroot()?, self.dir().join("alloc"));
        let (_lock, partial) = (lock(&self.dir())?, dir.with_extension("partial"));
        if !dir.exists() {
            self.build_library("alloc", &self.rust_src()?.join("alloc/src/lib.rs"), &sysroot, &partial)?;
            fs::rename(&partial, &dir).with_context(|| format!("cannot create {}", dir.display()))?;
        }
        Ok(dir)
    }

    fn build_library(&self, name: &str, source: &Path, sysroot: &Path, out_dir: &Path) -> Result<()> {
        let library = self.rust_src()?;
        run(Command::new(&self.rustc)
            .env("RUSTC_BOOTSTRAP", "1")
            .args(["--crate-name", name, "--crate-type=rlib", "--edition=2024", "--target", TARGET])
            .args(["-Copt-level=3", "-Cpanic=abort", "-Cembed-bitcode=yes", "--cap-lints=allow"])
            .args(FLAGS)
            .arg(format!("--remap-path-prefix={}=library", utf8(&library)?))
            .args(["--sysroot", utf8(sysroot)?, "--out-dir", utf8(out_dir)?, utf8(source)?]))
        .map(drop)
        .with_context(|| format!("cannot build `{name}`; is {} from Rust {}?", library.display(), self.release()))
    }
}

pub fn cargo_program() -> OsString {
    env::var_os("CARGO").unwrap_or_else(|| "cargo".into())
}

fn shared_cache() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    variable("DEVVEC_CACHE_DIR").or_else(|| {
        let user_cache = variable(if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_CACHE_HOME" });
        Some(user_cache.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("devvec"))
    })
}

/// The command's standard output, or its standard error as an error.
pub fn run(command: &mut Command) -> Result<String> {
    let program = PathBuf::from(command.get_program());
    let output = command.output().with_context(|| format!("cannot run {}", program.display()))?;
    let name = program.file_stem().unwrap_or_default().display();
    ensure!(output.status.success(), "{name} failed\n\n{}", String::from_utf8_lossy(&output.stderr).trim_end());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
