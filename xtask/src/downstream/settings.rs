//! Checks that a program's kernels are compiled from the same code, and with the same settings, as the program is.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};

use super::expect_errors;
use crate::outside::{Origin, Project};
use crate::shipped;
use crate::workspace::Run;

/// Runs the program, and checks that both it and its kernels have these numbers.
fn expect_numbers(run: &mut Command, expected: [u32; 4]) -> Result<()> {
    let output = run.read()?;
    let (dir, printed) = output.split_once('\n').context("the program printed nothing")?;
    let ptx = String::from_iter(shipped::kernels(Path::new(dir), "")?.into_iter().map(|kernel| kernel.ptx));
    for number in expected.into_iter().chain([7_005_001]).map(|number| number.to_string()) {
        ensure!(printed.contains(&number), "the host lacks {number}: it has\n{printed}");
        ensure!(ptx.contains(&number), "the host has {number}, and the kernels do not");
    }
    Ok(())
}

/// Variables, `cfg` options and edits reach both sides, or the build says how to make them.
pub fn settings(origin: &Origin) -> Result<()> {
    let project = Project::new("settings", "settings", origin)?;
    let run = |variable, value| {
        let mut command = project.cargo("run");
        command.env(variable, value);
        command
    };
    expect_numbers(&mut run("SEED", "7001002"), [7_001_002, 7_002_001, 7_003_001, 7_004_001])?;
    expect_numbers(&mut run("SEED", "7001003"), [7_001_003, 7_002_001, 7_003_001, 7_004_001])?;
    expect_errors(&mut run("MODE", "cfg for the host"), &["`cfg(fast)` differs", ".cfg(\"fast\")"])?;
    expect_errors(&mut run("MODE", "variable for the host"), &["the variable `SCALE` differs", ".env(\"SCALE\""])?;
    expect_numbers(&mut run("MODE", "both"), [7_001_001, 7_002_002, 7_003_002, 7_004_001])?;

    // The kernels' cache outlives `cargo clean`, and an unpacked file may be older than what it holds.
    project.write("src/kernels/helper.rs", "pub const NUMBER: u32 = 7_004_002;\n")?;
    let helper = File::options().write(true).open(project.dir().join("src/kernels/helper.rs"))?;
    helper.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30))?;
    project.cargo("clean --package settings").run()?;
    expect_numbers(&mut run("MODE", "both"), [7_001_001, 7_002_002, 7_003_002, 7_004_002])
}

/// A pipeline that build.rs has not compiled does not get the kernel of one that looks like it.
pub fn unnamed(origin: &Origin) -> Result<()> {
    let project = Project::new("example", "example", origin)?;
    let text = |file| fs::read_to_string(project.dir().join(file));
    let (main, kernels) = (text("src/main.rs")?, text("src/kernels.rs")?);

    project.write("src/other.rs", &kernels)?;
    project.write("src/main.rs", format!("mod other;\n{main}"))?;
    expect_errors(&mut project.cargo("build"), &["src/other.rs:", "build.rs must call `devvec_build::compile`"])?;

    project.write("src/main.rs", main)?;
    project.write("src/kernels.rs", kernels.replacen("#[pipeline]", "#[cfg(test)]\n#[pipeline]", 1))?;
    expect_errors(&mut project.cargo("test"), &["`count_inside` was not compiled", "cannot be under `#[cfg(test)]`"])
}
