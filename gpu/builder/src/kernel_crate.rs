//! The crate that is generated around a module of pipelines, and its build.
//!
//! It is a `staticlib` with fat LTO and one codegen unit, so the assembly that rustc emits for it is one whole PTX
//! module and no linker is needed. Its folder in the cache is named for all that goes into it and for nothing about
//! the outer build's profile, so cargo finds it fresh when another profile asks for it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use toml::{Table, Value};

use crate::environment::{Answers, Environment};
use crate::explain::explain;
use crate::files::{key, lock, read, utf8, write_if_changed};
use crate::freshness::{self, DepInfo};
use crate::manifest::Package;
use crate::messages::Messages;
use crate::toolchain::{TARGET, Toolchain};

/// A module of pipelines, with all that decides how it is compiled.
#[derive(Debug)]
pub struct KernelCrate {
    /// The module's file, as an absolute path.
    pub module: PathBuf,
    /// The folder of the package that the module belongs to.
    pub package_dir: PathBuf,
    /// The package's features, other `cfg` options and variables.
    pub environment: Environment,
    /// The package's dependencies that the module uses, each with its features.
    pub dependencies: Vec<(String, Vec<String>)>,
    /// Any folder within the outer build's target folder.
    pub out_dir: PathBuf,
    /// See [`Toolchain::cargo`].
    pub lane: usize,
}

/// What the crate is made of.
pub(crate) struct Recipe {
    pub manifest: Table,
    /// Its `lib.rs`, and any other sources, by their paths.
    pub files: Vec<(PathBuf, String)>,
    /// Flags for this crate alone.
    pub flags: Vec<String>,
}

/// The result of a build.
#[derive(Debug)]
pub struct Compiled {
    /// One module with all the entries.
    pub(crate) ptx: String,
    /// The LLVM IR that it was made from.
    pub(crate) ir: String,
    /// The files that went into it.
    pub(crate) inputs: BTreeSet<PathBuf>,
    /// The environment variables that went into it, or into a dependency.
    pub(crate) variables: BTreeSet<String>,
    pub(crate) answers: Answers,
    /// A lock file that named versions which are not on this machine, and so was left out.
    pub(crate) unused_lock: Option<PathBuf>,
}

impl KernelCrate {
    /// Compiles the module, unless the cache has it.
    pub fn compile(&self, toolchain: &Toolchain) -> Result<Compiled> {
        self.compile_with(toolchain, &[])
    }

    /// [`Self::compile`] with further flags, which override the toolchain's for this crate alone.
    pub(crate) fn compile_with(&self, toolchain: &Toolchain, further: &[&str]) -> Result<Compiled> {
        ensure!(self.module.is_file(), "there is no file {}", self.module.display());
        let package = Package::read(&self.package_dir)?;
        let mut recipe = self.recipe(&package)?;
        recipe.flags.extend(further.iter().map(|&flag| flag.to_owned()));
        self.build_recipe(toolchain, &package, recipe)
    }

    pub(crate) fn recipe(&self, package: &Package) -> Result<Recipe> {
        Ok(Recipe {
            manifest: self.manifest(package)?,
            files: vec![("lib.rs".into(), self.root()?)],
            flags: self.flags(package)?,
        })
    }

    pub(crate) fn build_recipe(&self, toolchain: &Toolchain, package: &Package, recipe: Recipe) -> Result<Compiled> {
        let Recipe { mut manifest, mut files, flags } = recipe;
        let paths = Vec::from_iter(files.iter().map(|(path, _)| path));
        let name =
            format!("kernels_{}", key((manifest.to_string(), &self.module, self.environment.macros(), paths, &flags)));
        manifest["package"]["name"] = name.as_str().into();
        let (dir, target_dir) = (toolchain.dir().join("crates").join(&name), toolchain.target_dir(self.lane));
        let _locks = (lock(&dir)?, lock(&target_dir)?);
        files.extend([
            ("Cargo.toml".into(), manifest.to_string()),
            ("__runtime.rs".into(), include_str!("runtime.rs").into()),
        ]);
        for (path, text) in files {
            fs::create_dir_all(dir.join(&path).with_file_name(""))?;
            write_if_changed(&dir.join(path), text)?;
        }

        // The outer lock file gives both sides the same versions, which are also the ones that have been downloaded.
        let (outer_lock, own_lock) = (self.outer_lock(package), dir.join("Cargo.lock"));
        if let Some(path) = &outer_lock {
            write_if_changed(&own_lock, read(path)?)?;
        }

        // Cargo looks for its configuration, and so for vendored sources, from the folder that it runs in.
        let outer_dir = outer_lock.as_deref().and_then(Path::parent).unwrap_or(&self.package_dir);
        let [ptx, ir] = ["ptx", "ll"].map(|extension| format!("lane-{}.{extension}", self.lane));
        let mut cargo = toolchain.cargo("rustc", self.lane)?;
        cargo
            .current_dir(outer_dir)
            .envs([("DEVVEC_PACKAGE_DIR", &self.package_dir), ("DEVVEC_MODULE", &self.module)])
            .args(["--offline", "--quiet", "--color=never", "--message-format=json", "--profile=kernels"])
            .arg("--manifest-path")
            .arg(dir.join("Cargo.toml"))
            .args(["--", &format!("--emit=asm={ptx},llvm-ir={ir}")])
            .args(flags);

        let mut build = || self.build(&mut cargo, &name, &dir, &target_dir.join(TARGET));
        let (mut messages, mut unused_lock) = (build()?, None);
        // `cargo install` ignores a package's lock file, and takes the newest versions. Offline and without the file,
        // cargo takes the newest that have been downloaded, which are the same.
        if messages.failure.as_ref().is_some_and(|errors| errors.contains("--offline")) && !messages.has_compiler_errors
        {
            _ = fs::remove_file(own_lock);
            if let retried @ Messages { failure: None, .. } | retried @ Messages { has_compiler_errors: true, .. } =
                build()?
            {
                (messages, unused_lock) = (retried, outer_lock.clone());
            }
        }
        if let Some(errors) = &messages.failure {
            bail!("cargo failed\n\n{}", explain(errors));
        }

        // Cargo's own list also has the files of the dependencies. What a build script has written needs no watching.
        let listed = DepInfo::read(&target_dir.join(TARGET).join("kernels").join(format!("lib{name}.d")))?.files;
        let mut inputs: BTreeSet<_> = listed.iter().map(|path| outer_dir.join(path)).collect();
        inputs.retain(|path| !path.starts_with(toolchain.cache()) && !path.starts_with(&self.out_dir) && path.exists());
        inputs.extend(package.manifest_paths().into_iter().chain(outer_lock));

        let own = DepInfo::of_kernel_crate(&name, &target_dir.join(TARGET))?.variables;
        let others = messages.artifacts.iter().filter_map(DepInfo::of_dependency).flat_map(|info| info.variables);
        let variables = own.keys().cloned().chain(others.map(|(name, _)| name)).collect();
        let conditions = messages.conditions.iter().map(|text| (text.clone(), self.environment.is_set(text))).collect();
        let answers = Answers { conditions, variables: own.into_iter().collect() };
        Ok(Compiled { ptx: read(&dir.join(ptx))?, ir: read(&dir.join(ir))?, inputs, variables, answers, unused_lock })
    }

    /// Runs cargo, and once more if it took anything stale for fresh.
    fn build(&self, cargo: &mut Command, name: &str, dir: &Path, target_dir: &Path) -> Result<Messages> {
        let stamp = dir.join(format!("lane-{}.stamp", self.lane));
        for _ in 0..3 {
            let mut messages = Messages::of(cargo)?;
            let own = messages.artifacts.extract_if(.., |artifact| artifact.name == name).last();
            let mut is_current = freshness::check_dependencies(&messages.artifacts, dir)?;
            match own {
                Some(own) => {
                    let sources = DepInfo::of_kernel_crate(name, target_dir)?;
                    is_current &= freshness::check_kernel_crate(&own, &sources, &messages.artifacts, &stamp, dir)?;
                }
                None if messages.has_compiler_errors => _ = fs::remove_file(&stamp),
                None => {}
            }
            if is_current {
                return Ok(messages);
            }
        }
        bail!("its sources kept changing during the build")
    }

    fn manifest(&self, package: &Package) -> Result<Table> {
        let edition = package.edition();
        let features = package.devvec_features(&self.environment.features())?;
        let options = Vec::from_iter(self.environment.global_options.iter().map(|option| format!("--cfg={option}")));
        let (gpu_dir, macros_dir) = (devvec_gpu::SOURCE_DIR, devvec_gpu::MACROS_DIR);
        let gpu_flags = [&options[..], &[format!("--remap-path-prefix={gpu_dir}=devvec-gpu")]].concat();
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
            rustflags = options

            [profile.kernels.package.devvec-gpu]
            rustflags = gpu_flags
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
            format!(
                "#[path = \".\"]\nmod __parent {{ #[path = {:?}] pub mod kernels; }}\nuse __parent::kernels;",
                utf8(&self.module)?
            )
        };
        Ok(format!(
            "#![no_std]\n#![feature(abi_ptx, asm_experimental_arch)]\nextern crate devvec;\n\
             mod __runtime;\n{}{declaration}\n",
            self.environment.macros()
        ))
    }

    /// Flags for this crate alone. Its warnings are left to the host's compilation of the same module, but for the one
    /// that tells which `cfg` options it asks about.
    fn flags(&self, package: &Package) -> Result<Vec<String>> {
        let remap = format!("--remap-path-prefix={}=", utf8(package.workspace_dir())?);
        let options = self.environment.options.iter().map(|option| format!("--cfg={option}"));
        let lints = ["--cap-lints=allow", "--force-warn=unexpected_cfgs"].map(str::to_owned);
        Ok(lints.into_iter().chain([remap]).chain(options).collect())
    }

    /// The lock file of the running build. A build script is not told where it is, but the target folder is usually
    /// beside it. Failing that, a published package was most likely asked for by the project that cargo was run in.
    fn outer_lock(&self, package: &Package) -> Option<PathBuf> {
        let entry = format!("name = {:?}", package.name());
        let started_in = env::var_os("PWD").filter(|_| package.is_published()).map(PathBuf::from);
        let dirs = self.out_dir.ancestors().chain(started_in.iter().flat_map(|dir| dir.ancestors()));
        let mut files = dirs.chain([package.workspace_dir()]).map(|dir| dir.join("Cargo.lock"));
        files.find(|path| read(path).is_ok_and(|lock| lock.contains(&entry)))
    }
}

pub(crate) fn section<'a>(table: &'a mut Table, name: &str) -> Result<&'a mut Table> {
    let section = table.entry(name).or_insert(Value::Table(Table::new()));
    section.as_table_mut().with_context(|| format!("`{name}` in Cargo.toml is not a table"))
}
