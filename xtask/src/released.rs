//! `cargo xtask released`: checks that programs written against a release still build and run.
//!
//! `tests/released/` holds what was promised: `api.txt` lists the public items, and each release has an archive of its
//! examples. They are archives so that no edit of today's examples can reach them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::api;
use crate::outside::{Origin, Project};
use crate::workspace::{Run, children, has_extension, root};

pub fn run(args: &[String]) -> Result<()> {
    match args {
        [] => check_api().and_then(|()| run_examples()),
        [flag] if flag == "--record" => record(),
        _ => bail!("usage: cargo xtask released [--record]"),
    }
}

fn dir() -> PathBuf {
    root().join("tests/released")
}

fn promised() -> Result<BTreeSet<String>> {
    Ok(fs::read_to_string(dir().join("api.txt"))?.lines().map(str::to_owned).collect())
}

/// The promised lines as today's manual spells them. `respelled.txt` has a line `OLD => NEW` for each change.
fn respelled() -> Result<BTreeSet<String>> {
    let table = fs::read_to_string(dir().join("respelled.txt"))?;
    let changes = Vec::from_iter(table.lines().filter_map(|line| line.split_once(" => ")));
    Ok(promised()?
        .into_iter()
        .map(|line| changes.iter().fold(line, |line, (old, new)| line.replace(old, new)))
        .collect())
}

fn check_api() -> Result<()> {
    let (promised, today) = (respelled()?, api::listing()?);
    let lost: Vec<_> = promised.difference(&today).map(String::as_str).collect();
    ensure!(lost.is_empty(), "these lines of tests/released/api.txt have gone or changed:\n\n{}", lost.join("\n"));
    eprintln!("All {} released declarations stand, and {} are new", promised.len(), today.len() - promised.len());
    Ok(())
}

fn run_examples() -> Result<()> {
    let origin = Origin::archives()?;
    for archive in children(&dir())?.iter().filter(|path| has_extension(path, "gz")) {
        run_archive(archive, &origin).with_context(|| format!("an example of {} failed", archive.display()))?;
    }
    Ok(())
}

fn run_archive(archive: &Path, origin: &Origin) -> Result<()> {
    let project = Project::new("released", "released", origin)?;
    // `examples/` becomes the package, and `host/examples/` its examples.
    Command::new("tar").arg("-xmzf").arg(archive).arg("--strip-components=1").current_dir(project.dir()).run()?;
    let examples = project.cargo("build --bins --examples").executables()?;
    ensure!(!examples.is_empty(), "it holds none");
    for example in &examples {
        Command::new(&example.path).env("DEVVEC_DEVICE", "cpu").read()?;
        // Those with pipelines also run on the emulator, which looks their kernels up as a GPU would.
        if project.dir().join("src/bin").join(&example.name).join("kernels.rs").exists() {
            Command::new(&example.path).env("DEVVEC_DEVICE", "emulator").read()?;
        }
    }
    eprintln!("The {} examples of {} pass", examples.len(), archive.display());
    Ok(())
}

/// Makes the commit that is checked out a release.
fn record() -> Result<()> {
    let git = |args: &[&str]| Command::new("git").args(args).current_dir(root()).read();
    let archive = format!("--output=tests/released/{}.tar.gz", git(&["rev-parse", "--short", "HEAD"])?.trim_end());
    git(&["archive", &archive, "HEAD", "examples/build.rs", "examples/src", "host/examples"])?;
    let lines: String = respelled()?.union(&api::listing()?).map(|line| format!("{line}\n")).collect();
    fs::write(dir().join("respelled.txt"), "")?;
    Ok(fs::write(dir().join("api.txt"), lines)?)
}
