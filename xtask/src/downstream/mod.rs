//! `cargo xtask downstream`: builds and runs the crates of `tests/downstream` outside the checkout.

mod cuda_std;
mod places;
mod settings;

use std::fs;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::outside::{Origin, Project, home};
use crate::workspace::{Run, children, root};

const EXAMPLE_OUTPUT: &str = "50 inside, x.x = 14, sum = 6";

type Check = fn(&Origin) -> Result<()>;

const CHECKS: [(&str, Check); 13] = [
    ("archives", example),
    ("bare", places::bare),
    ("mistakes", mistakes),
    ("seals", seals),
    ("cuda-std", cuda_std::cuda_std),
    ("unnamed", settings::unnamed),
    ("settings", settings::settings),
    ("install", places::install),
    ("clone", |_| example(&Origin::clone_beside()?)),
    ("git", |_| example(&Origin::git()?)),
    ("workspace", places::workspace),
    ("linked-cudarc", places::linked_cudarc),
    ("next-rust", places::next_rust),
];

pub fn run(names: &[String]) -> Result<()> {
    for name in names {
        ensure!(CHECKS.iter().any(|check| check.0 == name), "`{name}` is none of {:?}", CHECKS.map(|check| check.0));
    }
    let archives = Origin::archives()?;
    for (name, check) in CHECKS.iter().filter(|check| names.is_empty() || names.iter().any(|name| name == check.0)) {
        let start = Instant::now();
        check(&archives).with_context(|| format!("`{name}` failed; its files are in {}", home().display()))?;
        eprintln!("{name}: ok in {:.0?}", start.elapsed());
    }
    Ok(())
}

fn expect_output(command: &mut Command, expected: &str) -> Result<()> {
    let output = command.read()?;
    ensure!(output.trim_end() == expected, "expected `{expected}`, but the program printed `{output}`");
    Ok(())
}

fn expect_errors(command: &mut Command, phrases: &[&str]) -> Result<()> {
    let output = command.output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    let is_expected = !output.status.success() && phrases.iter().all(|phrase| errors.contains(phrase));
    ensure!(is_expected, "expected a failure with {phrases:?}, but got {}:\n{errors}", output.status);
    Ok(())
}

/// The guide's program works with plain `cargo run`.
fn example(origin: &Origin) -> Result<()> {
    expect_output(&mut Project::new("example", "example", origin)?.cargo("run"), EXAMPLE_OUTPUT)
}

/// Each file has a line that ends in `// error: WORDS`. The build must point at that line, and say those words. With
/// `// error in devvec: WORDS` it points into devvec, since the compiler finds the mistake in a constant there.
fn mistakes(origin: &Origin) -> Result<()> {
    let project = Project::new("example", "example", origin)?;
    project.write("src/main.rs", "mod kernels;\n\nfn main() {}\n")?;
    for path in children(&root().join("tests/downstream/mistakes"))? {
        let text = fs::read_to_string(&path)?;
        let mut marks = text
            .lines()
            .zip(1..)
            .filter_map(|(line, number)| Some((line.split_once(" // error")?.1.split_once(": ")?, number)));
        let ((place, words), line) = marks.next().with_context(|| format!("{} expects no error", path.display()))?;
        let place = if place.is_empty() { format!("src/kernels.rs:{line}:") } else { "devvec-gpu".into() };
        // The compiler quotes the line, so the words must not stay on it.
        project.write("src/kernels.rs", text.replace(words, ""))?;
        expect_errors(&mut project.cargo("build"), &[&place, words])?;
    }
    Ok(())
}

/// A crate that depends on devvec-gpu too cannot implement the traits that `unsafe` code relies on.
fn seals(origin: &Origin) -> Result<()> {
    let traits = ["Ring", "Primitive", "Bitwise", "Position", "Fields", "Source", "Sink"];
    let phrases = traits.map(|name| format!("`{name}` is a \"sealed trait\""));
    expect_errors(&mut Project::new("seals", "seals", origin)?.cargo("build"), &phrases.each_ref().map(String::as_str))
}

#[cfg(test)]
fn text(path: &str) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

/// Fails unless a guide has the sources of a crate in `tests/downstream`, whose kernels are in this file.
#[cfg(test)]
fn assert_shows(guide: &str, project: &str, kernels: &str) {
    for file in ["build.rs", kernels, "src/main.rs"] {
        assert!(guide.contains(&text(&format!("tests/downstream/{project}/{file}"))), "the guide's {file} differs");
    }
}

#[test]
fn the_guide_shows_the_example_that_is_checked() {
    let guide = text("docs/pipelines.md");
    assert_shows(&guide, "example", "src/kernels.rs");
    assert!(guide.contains(EXAMPLE_OUTPUT));
    let [library, builder] = crate::outside::CLONE_LINES;
    assert!(guide.contains(library) && guide.contains(builder) && text("README.md").contains(library));
}
