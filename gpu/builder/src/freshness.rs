//! Makes sure that what the cache holds was built from today's sources.
//!
//! Cargo goes by modification times, and the cache outlives `cargo clean`. So a file that is replaced by an older one,
//! as `mv`, `tar` and `rsync` leave it, would keep its old kernels. Each crate therefore gets a *stamp* when it is
//! compiled, a hash of its sources, and one that cargo finds fresh with another stamp is compiled again.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::files::{key, read, write_if_changed};
use crate::messages::Artifact;

/// What rustc read to compile a crate.
pub struct DepInfo {
    pub files: Vec<PathBuf>,
    /// The variables that `env!` and `option_env!` asked for, with their values.
    pub variables: BTreeMap<String, Option<String>>,
}

impl DepInfo {
    /// Reads the Makefile rule that rustc or cargo has written.
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::parse(&read(path)?))
    }

    fn parse(rule: &str) -> Self {
        let files = rule.lines().next().and_then(|line| line.split_once(": ")).map_or("", |(_, files)| files);
        let files = files.replace("\\ ", "\0");
        let unescape = |text: &str| {
            text.split("\\\\").map(|part| part.replace("\\n", "\n").replace("\\r", "\r")).collect::<Vec<_>>().join("\\")
        };
        let variables = rule.lines().filter_map(|line| line.strip_prefix("# env-dep:")).map(|variable| {
            let (name, value) = variable.split_once('=').map_or((variable, None), |(name, value)| (name, Some(value)));
            (unescape(name), value.map(unescape))
        });
        Self {
            files: files
                .split(' ')
                .filter(|file| !file.is_empty())
                .map(|file| file.replace('\0', " ").into())
                .collect(),
            variables: variables.collect(),
        }
    }

    /// The dependency's, which lies beside its library. A build script has none there.
    pub fn of_dependency(artifact: &Artifact) -> Option<Self> {
        let library = artifact.files.first()?;
        let name = library.file_name()?.to_str()?;
        Self::read(&library.with_file_name(name.strip_prefix("lib").unwrap_or(name)).with_extension("d")).ok()
    }

    /// That of the kernel crate's last compilation. Cargo does not say where it puts it.
    pub fn of_kernel_crate(name: &str, target_dir: &Path) -> Result<Self> {
        let files = WalkDir::new(target_dir).into_iter().filter_map(Result::ok).filter(|entry| {
            entry.file_name().to_str().is_some_and(|file| file.starts_with(name) && file.ends_with(".d"))
        });
        let newest = files.max_by_key(|entry| entry.metadata().ok().and_then(|metadata| metadata.modified().ok()));
        Self::read(newest.with_context(|| format!("rustc left no list of the sources of {name}"))?.path())
    }

    /// A hash of the sources, whose relative paths start from the kernel crate's folder.
    fn hash(&self, crate_dir: &Path) -> String {
        key(Vec::from_iter(self.files.iter().map(|file| fs::read(crate_dir.join(file)).ok())))
    }
}

/// Stamps a crate that has just been compiled. Otherwise says whether its stamp holds.
fn is_current(artifact: &Artifact, file: &Path, stamp: &str) -> Result<bool> {
    if !artifact.is_fresh {
        write_if_changed(file, stamp)?;
    }
    Ok(read(file).is_ok_and(|old| old == stamp))
}

/// Whether all the dependencies are current. Those that are not are removed, so that cargo builds them again.
pub fn check_dependencies(dependencies: &[Artifact], crate_dir: &Path) -> Result<bool> {
    let mut are_current = true;
    for artifact in dependencies {
        let Some(sources) = DepInfo::of_dependency(artifact) else { continue };
        if !is_current(artifact, &artifact.files[0].with_added_extension("stamp"), &sources.hash(crate_dir))? {
            artifact.files.iter().try_for_each(fs::remove_file).context("cannot clear the cache")?;
            are_current = false;
        }
    }
    Ok(are_current)
}

/// The same for the kernel crate. Its stamp also names the dependencies, because cargo keeps a build for each set of
/// their versions, and the one PTX file is from whichever was compiled last.
pub fn check_kernel_crate(
    artifact: &Artifact,
    sources: &DepInfo,
    dependencies: &[Artifact],
    stamp_file: &Path,
    crate_dir: &Path,
) -> Result<bool> {
    let mut libraries = Vec::from_iter(dependencies.iter().map(|dependency| &dependency.files));
    libraries.sort();
    let is_current = is_current(artifact, stamp_file, &key((sources.hash(crate_dir), libraries)))?;
    if !is_current {
        let root = File::options().write(true).open(crate_dir.join("lib.rs"));
        root.and_then(|root| root.set_modified(SystemTime::now())).context("cannot clear the cache")?;
    }
    Ok(is_current)
}

#[test]
fn reads_paths_with_spaces_and_variables() {
    let DepInfo { files, variables } =
        DepInfo::parse("/a\\ b/lib.a: /a\\ b/k.rs /c.rs\n\n# env-dep:SET=a=b\\n\\\\n\n# env-dep:UNSET\n");
    assert_eq!(files, [Path::new("/a b/k.rs"), Path::new("/c.rs")]);
    assert_eq!(variables, [("SET".into(), Some("a=b\n\\n".into())), ("UNSET".into(), None)].into());
}
