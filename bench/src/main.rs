//! The benchmark's command line.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use devvec_bench::bench::Bench;
use devvec_bench::peer::Peer;
use devvec_bench::report::Report;
use devvec_bench::{Result, chart, rows};

const USAGE: &str = "\
usage: devvec-bench [--sweep] [--csv FILE] [FILTER]...
       devvec-bench --chart CSV SVG

  FILTER           run the rows whose name contains any of these
  --sweep          run the size sweep instead of the rows that have a target
  --csv FILE       also write the results to FILE
  --chart CSV SVG  draw a sweep's CSV; needs no GPU";

#[derive(Default)]
struct Options {
    filters: Vec<String>,
    sweep: bool,
    csv: Option<PathBuf>,
}

enum Action {
    Measure(Options),
    Chart { csv: PathBuf, svg: PathBuf },
    FirstSum,
    Help,
}

fn parse(mut arguments: impl Iterator<Item = String>) -> Result<Action> {
    let mut options = Options::default();
    let mut chart = None;
    while let Some(argument) = arguments.next() {
        let mut path = || arguments.next().map(PathBuf::from).ok_or(format!("{argument} lacks a file\n\n{USAGE}"));
        match argument.as_str() {
            "--sweep" => options.sweep = true,
            "--csv" => options.csv = Some(path()?),
            "--chart" => chart = Some(Action::Chart { csv: path()?, svg: path()? }),
            rows::FIRST_SUM => return Ok(Action::FirstSum),
            "--help" | "-h" => return Ok(Action::Help),
            _ if argument.starts_with('-') => return Err(format!("unknown option {argument}\n\n{USAGE}").into()),
            _ => options.filters.push(argument),
        }
    }
    match chart {
        None => Ok(Action::Measure(options)),
        Some(chart) if !options.sweep && options.csv.is_none() && options.filters.is_empty() => Ok(chart),
        Some(_) => Err(format!("--chart takes no other arguments\n\n{USAGE}").into()),
    }
}

fn measure(options: &Options) -> Result<()> {
    let bench = Bench::open()?;
    let mut rows = if options.sweep { rows::sweep(&bench) } else { rows::targets(&bench) };
    rows.retain(|row| options.filters.is_empty() || options.filters.iter().any(|part| row.name().contains(part)));
    if rows.is_empty() {
        return Err(format!("no row matches {:?}", options.filters).into());
    }

    let mut peer = Peer::beside_executable()?;
    let machine = peer.describe().unwrap_or_else(|error| format!("No peer ({error})"));
    let mut report = Report::start(machine, options.csv.as_deref())?;
    for row in &rows {
        row.run(&mut peer, |record| report.add(record))?;
    }
    report.finish()
}

fn draw(csv: &Path, svg: &Path) -> Result<()> {
    let text = fs::read_to_string(csv).map_err(|error| format!("{}: {error}", csv.display()))?;
    Ok(fs::write(svg, chart::render(&text)?).map_err(|error| format!("{}: {error}", svg.display()))?)
}

fn run() -> Result<()> {
    match parse(std::env::args().skip(1))? {
        Action::Measure(options) => measure(&options)?,
        Action::Chart { csv, svg } => draw(&csv, &svg)?,
        Action::FirstSum => println!("{}", rows::first_sum()?),
        Action::Help => println!("{USAGE}"),
    }
    Ok(())
}

fn main() -> ExitCode {
    let Err(error) = run() else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}
