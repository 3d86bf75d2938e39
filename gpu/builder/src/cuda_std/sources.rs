//! The copies of `cuda_std` and of the user's files that are compiled. Each keeps its lines where they are.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use toml::Table;
use walkdir::WalkDir;

use crate::files::{key, lock, read, write_if_changed};
use crate::toolchain::{TARGET, Toolchain, cargo_program, run};

/// Texts, each with its path.
type Files = Vec<(PathBuf, String)>;

/// The one release that the changes below are for.
const VERSION: &str = "0.2.2";

/// In a file of `cuda_std`, a text and what takes its place.
const CHANGES: [(&str, &str, &str); 6] = [
    // devvec's handler makes a panic an error, where this one would end the context. So would these two assertions.
    ("lib.rs", "#[panic_handler]", "#[cfg(any())]"),
    ("lib.rs", "crate::{assert_eq, assert_ne, print, println};", "crate::{print, println};"),
    ("thread.rs", "unsafe { __nvvm_block_barrier() }", "devvec::cuda_std::barrier()"),
    ("cfg.rs", "env!(\"CUDA_ARCH\")", "\"750\""),
    // `GpuFloat::log2` gives the logarithm to base 10.
    (
        "float.rs",
        "log2(self) -> f32 {\n        f32_intrinsic!(self, log10",
        "log2(self) -> f32 {\n        f32_intrinsic!(self, log2",
    ),
    (
        "float.rs",
        "log2(self) -> f64 {\n        f64_intrinsic!(self, log10",
        "log2(self) -> f64 {\n        f64_intrinsic!(self, log2",
    ),
];

/// A crate's root for today's compiler. `register_attr` has been removed from Rust, so a feature and an attribute that do nothing take
/// its places, and the attribute that it registered is imported as a macro.
fn adapted_root(text: &str, items: &str) -> String {
    let text = text.trim_start_matches('\u{feff}');
    let text = text.replace("register_attr(nvvm_internal)", "allow()").replace("register_attr", "rust1");
    let features =
        ["abi_ptx", "asm_experimental_arch"].map(|feature| if text.contains(feature) { "" } else { feature });
    let features = String::from_iter(features.map(|feature| format!("#![feature({feature})]")));
    format!("#![no_std]{features}{text}\n#[macro_use(asm, nvvm_internal)]\nextern crate devvec;\n{items}")
}

/// The `.rs` files under a folder, by their paths within it.
fn sources_under(dir: &Path) -> Result<Files> {
    let paths = WalkDir::new(dir).follow_links(true).into_iter().filter_map(Result::ok).map(|entry| entry.into_path());
    let sources = paths.filter(|path| path.is_file() && path.extension().is_some_and(|extension| extension == "rs"));
    sources.map(|path| Ok((path.strip_prefix(dir)?.to_owned(), read(&path)?))).collect()
}

/// The folder that has the submodules of a crate's root or of a module.
pub fn submodules_dir(file: &Path) -> PathBuf {
    if file.ends_with("lib.rs") || file.ends_with("mod.rs") { file.with_file_name("") } else { file.with_extension("") }
}

/// The user's files as those of a crate, with the originals. Kernels for Rust-CUDA are a crate, so `crate::` starts at their file.
pub fn crate_files(module: &Path) -> Result<(Files, BTreeSet<PathBuf>)> {
    let dir = submodules_dir(module);
    let mut files = sources_under(&dir)?;
    let originals = files.iter().map(|(path, _)| dir.join(path)).chain([module.to_owned()]).collect();
    files.retain(|(path, _)| path != Path::new("lib.rs"));
    files.push(("lib.rs".into(), adapted_root(&read(module)?, "mod __runtime;\n")));
    Ok((files, originals))
}

/// The folder of an adapted copy of the `cuda_std` that this dependency names.
pub fn adapted_cuda_std(dependency: &Table, package_dir: &Path, toolchain: &Toolchain) -> Result<PathBuf> {
    let dir = toolchain.dir().join(format!("cuda_std-{}", key((CHANGES, devvec_gpu::SOURCE_DIR))));
    let _lock = lock(&dir)?;
    let original = find(dependency, package_dir, &dir.join("probe"))?;
    for (path, text) in sources_under(&original.join("src"))? {
        let mut text = text.replace("\r\n", "\n");
        for (_, from, to) in CHANGES.iter().filter(|(file, ..)| path == Path::new(file)) {
            ensure!(
                text.contains(from),
                "{} is not that of cuda_std {VERSION}",
                original.join("src").join(&path).display()
            );
            text = text.replace(from, to);
        }
        let copy = dir.join("src").join(&path);
        fs::create_dir_all(copy.parent().unwrap_or(&dir))?;
        write_if_changed(&copy, if path == Path::new("lib.rs") { adapted_root(&text, "") } else { text })?;
    }
    let (manifest, gpu_dir) = (read(&original.join("Cargo.toml"))?, devvec_gpu::SOURCE_DIR);
    let devvec = toml::toml! {
        [dependencies.devvec]
        package = "devvec-gpu"
        path = gpu_dir
    };
    write_if_changed(&dir.join("Cargo.toml"), format!("{manifest}\n{devvec}"))?;
    Ok(dir)
}

/// Asks cargo where it has put the crate, by way of a package in `probe` that depends on nothing else.
fn find(dependency: &Table, package_dir: &Path, probe: &Path) -> Result<PathBuf> {
    let cuda_std = dependency.clone();
    let manifest = toml::toml! {
        package = { name = "probe", edition = "2024" }
        lib = { path = "lib.rs" }
        workspace = {}
        dependencies = { cuda_std = cuda_std }
    };
    fs::create_dir_all(probe)?;
    write_if_changed(&probe.join("Cargo.toml"), manifest.to_string())?;
    _ = fs::remove_file(probe.join("Cargo.lock"));
    let mut cargo = Command::new(cargo_program());
    cargo.current_dir(package_dir).args(["metadata", "--offline", "--format-version=1", "--filter-platform", TARGET]);
    let listed = run(cargo.arg("--manifest-path").arg(probe.join("Cargo.toml")))
        .context("cannot find cuda_std; run `cargo fetch`")?;
    let listed: Value = serde_json::from_str(&listed)?;
    let mut packages = listed["packages"].as_array().into_iter().flatten();
    let found = packages.find(|package| package["name"] == "cuda_std").context("cargo does not list cuda_std")?;
    let (version, is_released) =
        (&found["version"], found["source"].as_str().is_some_and(|source| !source.starts_with("git")));
    ensure!(
        version == VERSION && is_released,
        "devvec supports cuda_std {VERSION} from the registry, but Cargo.toml names {}",
        found["id"]
    );
    Ok(Path::new(found["manifest_path"].as_str().context("cargo gives no path for cuda_std")?).with_file_name(""))
}
