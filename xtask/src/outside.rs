//! Crates outside the checkout, which get devvec as its users do.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use devvec_build::internal::write_if_changed;
use xxhash_rust::xxh3::xxh3_64;

use crate::tools;
use crate::workspace::{Run, cargo, files_under, read, root, target_dir};

/// The crates that are published.
const CRATES: [&str; 4] = ["devvec", "devvec-build", "devvec-gpu", "devvec-macros"];
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What the manual has a crate depend on, beside a clone.
pub const CLONE_LINES: [&str; 2] =
    [r#"devvec = { path = "../devvec/host" }"#, r#"devvec-build = { path = "../devvec/gpu/builder" }"#];

/// Where a crate gets devvec from.
pub enum Origin {
    /// The archives of `cargo package`, unpacked in this folder, in place of the registry.
    Archives(PathBuf),
    /// A repository at this URL.
    Git(String),
    /// A clone in the folder beside the crate's.
    Clone,
}

/// The folder for all of this. It keeps its name from run to run, so that cargo finds its work fresh.
pub fn home() -> PathBuf {
    env::temp_dir().join(format!("devvec-outside-{:x}", xxh3_64(root().as_os_str().as_encoded_bytes())))
}

fn empty_dir(name: &str) -> Result<PathBuf> {
    let dir = home().join(name);
    if dir.exists() {
        fs::remove_dir_all(&dir)?;
    }
    fs::create_dir_all(&dir)?;
    Ok(dir)
}

fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::create_dir_all(path.parent().context("a file needs a folder")?)?;
    write_if_changed(path, contents)
}

impl Origin {
    /// Packages the working tree.
    pub fn archives() -> Result<Self> {
        let packages = CRATES.map(|name| format!("--package={name}"));
        cargo("package").args(["--quiet", "--no-verify", "--allow-dirty"]).args(packages).run()?;
        let (fresh, dir) = (empty_dir("unpacking")?, home().join("archives"));
        for name in CRATES {
            let archive = target_dir().join(format!("package/{name}-{VERSION}.crate"));
            ensure!(archive.metadata()?.len() < 10_000_000, "{name} is larger than crates.io allows");
            Command::new("tar").arg("-xzf").arg(archive).current_dir(&fresh).run()?;
            for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
                ensure!(fresh.join(format!("{name}-{VERSION}/{file}")).is_file(), "{name}'s archive has no {file}");
            }
        }
        // The archives' files all have one date, so only a copy tells cargo which of them have changed.
        for path in files_under(&dir)? {
            if !fresh.join(path.strip_prefix(&dir)?).exists() {
                fs::remove_file(path)?;
            }
        }
        for path in files_under(&fresh)? {
            write(&dir.join(path.strip_prefix(&fresh)?), read(&path)?)?;
        }
        Ok(Self::Archives(dir))
    }

    /// Lets the working tree stand for a clone.
    pub fn clone_beside() -> Result<Self> {
        Command::new("ln").arg("-sfn").arg(root()).arg(home().join("devvec")).run().map(|()| Self::Clone)
    }

    /// Commits the working tree to a repository of its own.
    pub fn git() -> Result<Self> {
        let dir = empty_dir("repository")?;
        let listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
        let files = Command::new("git").args(listing).current_dir(root()).read()?;
        for file in files.split_terminator('\0').filter(|file| root().join(file).is_file()) {
            write(&dir.join(file), read(&root().join(file))?)?;
        }
        for args in [&["init", "--quiet"][..], &["add", "--all"], &["commit", "--quiet", "--no-verify", "-m", "devvec"]]
        {
            let mut git = Command::new("git");
            // The same files then make the same commit, which cargo has built before.
            for role in ["AUTHOR", "COMMITTER"] {
                let values = [("NAME", "xtask"), ("EMAIL", "xtask@invalid"), ("DATE", "2000-01-01T00:00:00Z")];
                git.envs(values.map(|(name, value)| (format!("GIT_{role}_{name}"), value)));
            }
            git.args(["-c", "commit.gpgsign=false"]).args(args).current_dir(&dir).run()?;
        }
        Ok(Self::Git(format!("file://{}", dir.display())))
    }

    /// Makes a manifest that asks the registry for devvec get it from here.
    fn redirect(&self, manifest: &str) -> String {
        match self {
            Self::Archives(dir) => {
                let patches = CRATES.map(|name| format!("{name}.path = {:?}\n", dir.join(format!("{name}-{VERSION}"))));
                format!("{manifest}\n[patch.crates-io]\n{}", patches.concat())
            }
            Self::Git(url) => CRATES.iter().fold(manifest.to_owned(), |manifest, name| {
                manifest.replace(&format!("{name} = \"0.1\""), &format!("{name}.git = {url:?}"))
            }),
            Self::Clone => {
                manifest.replace("devvec = \"0.1\"", CLONE_LINES[0]).replace("devvec-build = \"0.1\"", CLONE_LINES[1])
            }
        }
    }
}

/// A copy of a folder of `tests/downstream`.
pub struct Project {
    dir: PathBuf,
    rust_src: PathBuf,
}

impl Project {
    /// Copies `template` to the folder `name`.
    pub fn new(template: &str, name: &str, origin: &Origin) -> Result<Self> {
        let template = root().join("tests/downstream").join(template);
        let project = Self { dir: empty_dir(name)?, rust_src: tools::rust_src(&tools::toolchain()?)? };
        for path in files_under(&template)? {
            project.write(path.strip_prefix(&template)?, read(&path)?)?;
        }
        project.write("Cargo.toml", origin.redirect(&fs::read_to_string(template.join("Cargo.toml"))?))?;
        // This pins the other crates to the versions that are tested.
        project.write("Cargo.lock", read(&root().join("Cargo.lock"))?)?;
        Ok(project)
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn write(&self, file: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<()> {
        write(&self.dir.join(file), contents)
    }

    /// The `cargo` on PATH, as on a machine that has no CUDA toolkit. All projects share a target folder.
    pub fn cargo(&self, args: &str) -> Command {
        let mut command = Command::new("cargo");
        for (name, _) in env::vars_os() {
            let prefixes = ["CARGO_PKG_", "CARGO_MANIFEST_", "CUDA_", "LD_LIBRARY_PATH"];
            if name.to_str().is_some_and(|name| prefixes.iter().any(|prefix| name.starts_with(prefix))) {
                command.env_remove(name);
            }
        }
        command
            .args(args.split(' '))
            .current_dir(&self.dir)
            .env("PATH", tools::path_without("nvcc", None))
            .env("RUST_SRC_PATH", &self.rust_src)
            .env("CARGO_TARGET_DIR", target_dir().join("outside"))
            .env("CARGO_PROFILE_DEV_DEBUG", "false")
            .env("CARGO_TERM_QUIET", "true");
        command
    }
}
