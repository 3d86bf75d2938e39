//! Builds kernels that were written for Rust-CUDA, with the real `cuda_std` and rustc's own back end.
//!
//! | What Rust-CUDA's compiler does | What stands in for it |
//! |---|---|
//! | Takes the features of a nightly from 2021 | [`sources`] adapts copies of `cuda_std` and of the user's file, in the cache |
//! | Reads `#[nvvm_internal]` | A macro of that name in `devvec-macros` |
//! | Links the `__nvvm_` symbols and libdevice | `devvec_gpu::cuda_std` |
//! | Puts statics in shared memory | [`shared`], in the PTX |
//!
//! [`mend`] corrects that crate's inline PTX, and [`launchers`] then writes the host's functions.

mod launchers;
mod mend;
mod shared;
mod sources;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use toml::Value;

use crate::files::{key, utf8, write_if_changed};
use crate::kernel_crate::{Compiled, KernelCrate, section};
use crate::manifest::Package;
use crate::output::Archives;
use crate::ptx;
use crate::toolchain::Toolchain;

/// The variable that tells `include_cuda_std!` where the launchers of the file at this path are.
pub fn variable(path: &Path) -> String {
    format!("DEVVEC_CUDA_STD {}", path.display())
}

/// The file that they are written to.
pub fn launchers_file(out_dir: &Path, path: &Path) -> Result<PathBuf> {
    let dir = out_dir.join("devvec-cuda-std").join(key(path));
    fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
    Ok(dir.join("launchers.rs"))
}

/// Compiles the kernels, and writes them beside their launchers. `path` is the module's as the build script has it.
pub fn compile(kernel_crate: &KernelCrate, toolchain: &Toolchain, path: &Path) -> Result<Compiled> {
    ensure!(kernel_crate.module.is_file(), "there is no file {}", kernel_crate.module.display());
    let package = Package::read(&kernel_crate.package_dir)?;
    let cuda_std = package.dependency("cuda_std", &[])?;
    let adapted = sources::adapted_cuda_std(&cuda_std, &kernel_crate.package_dir, toolchain)?;
    let (files, originals) = sources::crate_files(&kernel_crate.module)?;

    let mut recipe = kernel_crate.recipe(&package)?;
    let (manifest, alloc) = (&mut recipe.manifest, format!("-L{}", utf8(&toolchain.alloc()?)?));
    // The file may be that of a crate of its own, beside the package.
    let own = kernel_crate.module.ancestors().find_map(|dir| Package::read(dir).ok());
    manifest["package"]["edition"] = own.as_ref().unwrap_or(&package).edition().into();
    let dependencies = section(manifest, "dependencies")?;
    dependencies["devvec"]["features"].as_array_mut().into_iter().for_each(|features| features.push("cuda-std".into()));
    dependencies.insert("cuda_std".into(), cuda_std.into());
    let adapted = utf8(&adapted)?;
    section(section(manifest, "patch")?, "crates-io")?.insert("cuda_std".into(), toml::toml! { path = adapted }.into());
    let flags = Value::from(vec![&*alloc, "--cap-lints=allow", &format!("--remap-path-prefix={adapted}=cuda_std")]);
    let overrides = section(section(section(manifest, "profile")?, "kernels")?, "package")?;
    section(overrides, "cuda_std")?.insert("rustflags".into(), flags);
    // A panic then names the user's files, and not their copies.
    let tree = sources::submodules_dir(path);
    recipe.flags.extend([alloc, format!("--remap-path-prefix=={}", utf8(&tree)?)]);
    recipe.flags.push(format!("--remap-path-prefix=lib.rs={}", utf8(path)?));
    recipe.files = files;

    let built = kernel_crate.build_recipe(toolchain, &package, recipe);
    let mut compiled = built.map_err(|error| {
        anyhow::anyhow!(format!("{error:#}").replace("--> lib.rs", &format!("--> {}", path.display())))
    })?;
    compiled.inputs.extend::<BTreeSet<_>>(originals);
    let entries = ptx::split(&mend::mended(&compiled.ptx, &compiled.ir)?, &compiled.ir).map_err(mend::explain)?;
    ensure!(!entries.is_empty(), "it has no function under `cuda_std`'s `#[kernel]`");
    entries.iter().try_for_each(mend::refuse_broken)?;

    let file = launchers_file(&kernel_crate.out_dir, path)?;
    let dir = file.parent().unwrap_or(&file);
    write_if_changed(&file, launchers::all(&entries, &compiled.ptx, path, dir)?)?;
    let mut archives = Archives::new();
    archives.add_entries(entries)?;
    archives.write(dir)?;
    Ok(compiled)
}
