//! The crate that is generated around a module of pipelines, and its build.
//!
//! It is a `staticlib` with fat LTO and one codegen unit, so the assembly that rustc emits for it is one whole PTX
//! module and no linker is needed. Its folder in the cache is named for all that goes into it and for nothing about
//! the outer build's profile, so cargo finds it fresh when another profile asks for it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use toml::{Table, Value};

use crate::explain::explain;
use crate::files::{key, lock, read, utf8, write_if_changed};
use crate::manifest::Package;
use crate::toolchain::{TARGET, Toolchain, run};

/// A module of pipelines, with all that decides how it is compiled.
#[derive(Debug)]
pub struct KernelCrate {
    /// The module's file, as an absolute path.
    pub module: PathBuf,
    /// The folder of the package that the module belongs to.
    pub package_dir: PathBuf,
    /// The package's enabled features.
    pub features: Vec<String>,
    /// The package's dependencies that the module uses, each with its features.
    pub dependencies: Vec<(String, Vec<String>)>,
    /// Any folder within the outer build's target folder.
    pub out_dir: PathBuf,
    /// See [`Toolchain::cargo`].
    pub lane: usize,
}

/// The result of a build.
#[derive(Debug)]
pub struct Compiled {
    /// One module with all the entries.
    pub ptx: String,
    /// The files that it was made from.
    pub inputs: BTreeSet<PathBuf>,
}

impl KernelCrate {
    /// Compiles the module, unless the cache has it.
    pub fn compile(&self, toolchain: &Toolchain) -> Result<Compiled> {
        ensure!(self.module.is_file(), "there is no file {}", self.module.display());
        let package = Package::read(&self.package_dir)?;
        let mut manifest = self.manifest(&package)?;
        let root = self.root()?;
        let flags = self.flags(&package)?;

        let name = format!("kernels_{}", key((manifest.to_string(), &root, &flags)));
        manifest["package"]["name"] = name.as_str().into();
        let dir = toolchain.dir().join("crates").join(&name);
        let _lock = lock(&dir)?;
        write_if_changed(&dir.join("Cargo.toml"), manifest.to_string())?;
        write_if_changed(&dir.join("lib.rs"), root)?;
        write_if_changed(&dir.join("libc.rs"), include_str!("libc.rs"))?;

        // The outer lock file gives both sides the same versions, which are also the ones that have been downloaded.
        let outer_lock = self.outer_lock(&package);
        if let Some(path) = &outer_lock {
            write_if_changed(&dir.join("Cargo.lock"), read(path)?)?;
        }

        // Cargo looks for its configuration, and so for vendored sources, from the folder that it runs in.
        let outer_dir = outer_lock.as_deref().and_then(Path::parent).unwrap_or(&self.package_dir);
        // The cache outlives `cargo clean`, so checksums are safer than modification times. But cargo loses the
        // checksum of a file that has a space in its path, and would build it again every time.
        let sources = [outer_dir, &self.module, &dir, Path::new(devvec_gpu::SOURCE_DIR)];
        let use_checksums = sources.iter().all(|path| !path.to_string_lossy().contains(' '));
        let ptx = format!("lane-{}.ptx", self.lane);
        run(toolchain
            .cargo("rustc", self.lane)?
            .current_dir(outer_dir)
            .env("CARGO_UNSTABLE_CHECKSUM_FRESHNESS", use_checksums.to_string())
            .args(["--offline", "--quiet", "--color=never", "--profile=kernels", "--manifest-path"])
            .arg(dir.join("Cargo.toml"))
            .args(["--", &format!("--emit=asm={ptx}")])
            .args(flags))
        .map_err(|error| anyhow!(explain(&format!("{error:#}"))))?;

        let dep_info = toolchain.target_dir(self.lane).join(TARGET).join("kernels").join(format!("lib{name}.d"));
        let mut inputs: BTreeSet<_> = prerequisites(&read(&dep_info)?).map(|path| outer_dir.join(path)).collect();
        inputs.retain(|path| !path.starts_with(toolchain.cache()) && path.exists());
        inputs.extend(package.manifest_paths().into_iter().chain(outer_lock));
        Ok(Compiled { ptx: read(&dir.join(ptx))?, inputs })
    }

    fn manifest(&self, package: &Package) -> Result<Table> {
        let edition = package.edition();
        let features = package.devvec_features(&self.features)?;
        let (gpu_dir, macros_dir) = (devvec_gpu::SOURCE_DIR, devvec_gpu::MACROS_DIR);
        let remap = format!("--remap-path-prefix={gpu_dir}=devvec-gpu");
        let mut manifest = toml::toml! {
            cargo-features = ["profile-rustflags", "trim-paths"]

            [package]
            name = ""
            edition = edition

            [lib]
            path = "lib.rs"
            crate-type = ["staticlib"]

            [workspace]
            resolver = "2"

            [dependencies]
            devvec = { package = "devvec-gpu", path = gpu_dir, features = features }

            [profile.kernels]
            inherits = "release"
            opt-level = 3
            lto = "fat"
            codegen-units = 1
            panic = "abort"
            debug = false
            debug-assertions = false
            overflow-checks = false
            incremental = false
            trim-paths = "object"

            [profile.kernels.package.devvec-gpu]
            rustflags = [remap]
        };

        for (name, features) in &self.dependencies {
            section(&mut manifest, "dependencies")?.insert(name.clone(), package.dependency(name, features)?.into());
        }
        // A packaged devvec-gpu asks the registry for its macros, which may not be where the outer build got them.
        let mut patches = package.patches()?;
        section(&mut patches, "crates-io")?.insert("devvec-macros".into(), toml::toml! { path = macros_dir }.into());
        manifest.insert("patch".into(), patches.into());
        Ok(manifest)
    }

    /// The crate's `lib.rs`.
    fn root(&self) -> Result<String> {
        let module = if self.module.ends_with("mod.rs") { self.module.parent() } else { Some(&*self.module) };
        let (dir, name) = module
            .and_then(|module| Some((module.parent()?, module.file_stem()?.to_str()?)))
            .with_context(|| format!("{} is not the path of a module", self.module.display()))?;

        // `#[path]` on the module itself would make rustc look for its submodules beside it, not in its own folder.
        let is_identifier =
            name.chars().all(|c| c.is_alphanumeric() || c == '_') && !name.starts_with(char::is_numeric);
        let declaration = if is_identifier && self.module.extension().is_some_and(|extension| extension == "rs") {
            format!("#[path = {:?}]\nmod __parent {{ pub mod r#{name}; }}\nuse __parent::r#{name};", utf8(dir)?)
        } else {
            format!("#[path = {:?}]\nmod kernels;", utf8(&self.module)?)
        };
        Ok(format!(
            "#![no_std]\n#![feature(abi_ptx)]\nextern crate devvec;\n#[path = \"libc.rs\"]\nmod __libc;\n{declaration}\n"
        ))
    }

    /// Flags for this crate alone. Its warnings are left to the host's compilation of the same module.
    fn flags(&self, package: &Package) -> Result<Vec<String>> {
        let remap = format!("--remap-path-prefix={}=", utf8(package.workspace_dir())?);
        let features = self.features.iter().map(|feature| format!("--cfg=feature={feature:?}"));
        Ok(["--cap-lints=allow".to_owned(), remap].into_iter().chain(features).collect())
    }

    /// The lock file of the running build. A build script is not told where it is, but the target folder is usually
    /// beside it even when the package is someone else's dependency.
    fn outer_lock(&self, package: &Package) -> Option<PathBuf> {
        let entry = format!("name = {:?}", package.name());
        let dirs = self.out_dir.ancestors().chain([package.workspace_dir()]);
        dirs.map(|dir| dir.join("Cargo.lock")).find(|path| read(path).is_ok_and(|lock| lock.contains(&entry)))
    }
}

fn section<'a>(table: &'a mut Table, name: &str) -> Result<&'a mut Table> {
    let section = table.entry(name).or_insert(Value::Table(Table::new()));
    section.as_table_mut().with_context(|| format!("`{name}` in Cargo.toml is not a table"))
}

/// The files that a Makefile rule written by cargo depends on.
fn prerequisites(rule: &str) -> impl Iterator<Item = PathBuf> {
    let files = rule.lines().next().and_then(|line| line.split_once(": ")).map_or("", |(_, files)| files);
    let files: Vec<_> = files.replace("\\ ", "\0").split(' ').map(|file| file.replace('\0', " ")).collect();
    files.into_iter().filter(|file| !file.is_empty()).map(PathBuf::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_paths_with_spaces_from_dep_info() {
        let files: Vec<_> = prerequisites("/a\\ b/lib.a: /a\\ b/k.rs /c.rs\n").collect();
        assert_eq!(files, [Path::new("/a b/k.rs"), Path::new("/c.rs")]);
    }
}
