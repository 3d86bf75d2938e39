//! `cargo xtask rebuild`: times a release build after an edit to five pipelines, beside nvcc on the same in Thrust.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};

use crate::bench;
use crate::outside::{Origin, Project, home};
use crate::workspace::{Run, read, root};

const ROUNDS: usize = 3;

pub fn run(args: &[String]) -> Result<()> {
    let mut args = args.to_vec();
    let arch = bench::take_arch(&mut args)?;
    ensure!(args.is_empty(), "usage: cargo xtask rebuild [--arch ARCH]");

    let (sources, project) = (root().join("bench/rebuild"), Project::new("example", "rebuild", &Origin::archives()?)?);
    let kernels = fs::read_to_string(sources.join("kernels.rs"))?;
    project.write("src/main.rs", read(&sources.join("main.rs"))?)?;
    project.write("src/kernels.rs", &kernels)?;
    let output = project.cargo("run --release").read()?;
    ensure!(output == "4000 1000 4 4\n", "the program printed `{output}`");

    let ours = median(|| {
        // An edit that no cache has seen.
        let number = SystemTime::UNIX_EPOCH.elapsed()?.as_secs() % 1_000_000;
        project.write("src/kernels.rs", kernels.replace("item < bound", &format!("item < bound + {number}.0")))?;
        project.cargo("build --release").run()
    })?;
    let (nvcc, flags) = bench::nvcc(&arch)?;
    let theirs = median(|| {
        Command::new(&nvcc).args(&flags).arg(sources.join("thrust.cu")).arg("-o").arg(home().join("thrust")).run()
    })?;
    println!("devvec {ours:.2?}, nvcc {theirs:.2?}: {:.2}x (medians of {ROUNDS})", theirs.div_duration_f64(ours));
    Ok(())
}

fn median(work: impl Fn() -> Result<()>) -> Result<Duration> {
    let time = |_| {
        let start = Instant::now();
        work().map(|()| start.elapsed())
    };
    let mut times = (0..ROUNDS).map(time).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[ROUNDS / 2])
}
