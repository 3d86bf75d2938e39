//! `cargo xtask downstream`: builds and runs the crates of `tests/downstream` outside the checkout.

use std::fs;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::outside::{Origin, Project, home};
use crate::tools;
use crate::workspace::{Run, children, root};

/// The release after the oldest one that devvec supports.
const NEXT_RUST: &str = "1.96.0";

const EXAMPLE_OUTPUT: &str = "50 inside, x.x = 14, sum = 6";

type Check = fn(&Origin) -> Result<()>;

const CHECKS: [(&str, Check); 6] = [
    ("archives", example),
    ("bare", bare),
    ("mistakes", mistakes),
    ("git", |_| example(&Origin::git()?)),
    ("workspace", workspace),
    ("next-rust", next_rust),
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

/// Without `rust-src` the built-in algorithms work, and a pipeline's build says what to do and installs nothing.
fn bare(origin: &Origin) -> Result<()> {
    let (rustc, cache) = (home().join("rustc-without-src"), home().join("empty-cache"));
    fs::write(
        &rustc,
        "#!/bin/sh\nif [ \"$*\" = '--print sysroot' ]; then echo /nowhere; else exec rustc \"$@\"; fi\n",
    )?;
    Command::new("chmod").arg("+x").arg(&rustc).run()?;
    let run = |template| {
        let mut command = Project::new(template, "bare", origin)?.cargo("run");
        command.env("RUSTC", &rustc).env("DEVVEC_CACHE_DIR", &cache).env_remove("RUST_SRC_PATH");
        anyhow::Ok(command)
    };
    expect_output(&mut run("builtins")?, "2980 Some((10, 1))")?;
    expect_errors(&mut run("example")?, &["    rustup component add rust-src\n"])
}

/// Each file has a line that ends in `// error: WORDS`. The build must point at that line, and say those words.
fn mistakes(origin: &Origin) -> Result<()> {
    let project = Project::new("example", "example", origin)?;
    for path in children(&root().join("tests/downstream/mistakes"))? {
        let text = fs::read_to_string(&path)?;
        let mut marks =
            text.lines().zip(1..).filter_map(|(line, number)| Some((line.split_once(" // error: ")?, number)));
        let ((_, words), line) = marks.next().with_context(|| format!("{} expects no error", path.display()))?;
        // The compiler quotes the line, so the words must not stay on it.
        project.write("src/kernels.rs", text.replace(words, ""))?;
        expect_errors(&mut project.cargo("build"), &[&format!("src/kernels.rs:{line}:"), words])?;
    }
    Ok(())
}

/// A library of edition 2021 whose pipelines use glam, and a program that calls them, in a path with a space.
fn workspace(origin: &Origin) -> Result<()> {
    let project = Project::new("workspace", "a workspace", origin)?;
    project.cargo("fetch").run()?;
    let run_both = |expected| {
        let run = |args| expect_output(&mut project.cargo(args), expected);
        let (debug, release) = rayon::join(|| run("run --offline"), || run("run --offline --release"));
        debug.and(release)
    };
    run_both("7 [3, 6]")?;
    // With all else built, the two builds now reach the kernels at the same time.
    project.write("shapes/src/kernels/units.rs", "pub const PER_METRE: f32 = 100.0;\n")?;
    run_both("700 [3, 6]")?;
    project.cargo("clippy --offline --workspace -- -D warnings").run()?;
    project.cargo("doc --offline --workspace --no-deps").env("RUSTDOCFLAGS", "-D warnings").run()
}

fn next_rust(origin: &Origin) -> Result<()> {
    let bin = tools::rust(NEXT_RUST)?;
    let mut command = Project::new("example", "example", origin)?.cargo("run");
    command.env("PATH", tools::path_without("nvcc", Some(&bin))).env("RUSTC", bin.join("rustc"));
    expect_output(command.env_remove("RUST_SRC_PATH"), EXAMPLE_OUTPUT)
}

#[test]
fn the_guide_shows_the_example_that_is_checked() {
    let text = |path: &str| fs::read_to_string(root().join(path)).unwrap();
    let guide = text("docs/pipelines.md");
    for file in ["build.rs", "src/kernels.rs", "src/main.rs"] {
        assert!(guide.contains(&text(&format!("tests/downstream/example/{file}"))), "the guide's {file} differs");
    }
    assert!(guide.contains(EXAMPLE_OUTPUT));
}
