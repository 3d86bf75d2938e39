//! The Markdown table and the CSV, both written line by line so that an interrupted run keeps its results.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use crate::{Result, summary};

/// The CSV's first line. Only the last column can hold a comma.
pub const CSV_HEADER: &str = "row,n,baseline,ours_us,baseline_us,ratio,target,verdict,machine";

/// How a comparison came out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// The results agree, and the row has no target.
    Right,
    /// The results agree, and the ratio reaches the target.
    Met,
    /// The results agree, and the ratio is below the target.
    Missed,
    /// The results differ.
    Wrong,
    /// One side gave an error.
    Failed,
}

impl Verdict {
    /// The word in the table and in the CSV.
    pub fn label(self) -> &'static str {
        match self {
            Self::Right => "right",
            Self::Met => "met",
            Self::Missed => "MISSED",
            Self::Wrong => "WRONG",
            Self::Failed => "FAILED",
        }
    }

    /// Whether the times cannot be trusted.
    pub fn is_fault(self) -> bool {
        matches!(self, Self::Wrong | Self::Failed)
    }
}

/// One row at one size against one baseline.
pub struct Record<'a> {
    pub(crate) row: &'a str,
    pub(crate) n: usize,
    pub(crate) baseline: &'a str,
    pub(crate) ours: Option<f64>,
    pub(crate) theirs: Option<f64>,
    pub(crate) target: Option<f64>,
    pub(crate) verdict: Verdict,
}

impl Record<'_> {
    fn cells(&self, n: String) -> [String; 8] {
        let number =
            |value: Option<f64>, digits: usize| value.map_or(String::new(), |value| format!("{value:.digits$}"));
        let ratio = self.theirs.zip(self.ours).map(|(theirs, ours)| theirs / ours);
        [
            self.row.replace(',', ";"),
            n,
            self.baseline.replace(',', ";"),
            number(self.ours, 1),
            number(self.theirs, 1),
            number(ratio, 3),
            number(self.target, 2),
            self.verdict.label().into(),
        ]
    }
}

/// A line of a CSV whose times can be trusted.
pub struct Line<'a> {
    pub(crate) row: &'a str,
    pub(crate) n: usize,
    pub(crate) baseline: &'a str,
    pub(crate) ours: f64,
    pub(crate) theirs: f64,
    pub(crate) ratio: f64,
    pub(crate) machine: &'a str,
}

/// Reads a CSV that the benchmark wrote. Wrong and failed rows are left out.
pub fn parse(csv: &str) -> Result<Vec<Line<'_>>> {
    let mut lines = csv.lines();
    if lines.next() != Some(CSV_HEADER) {
        return Err(format!("the CSV does not start with `{CSV_HEADER}`").into());
    }
    let mut parsed = Vec::new();
    for line in lines {
        let malformed = || format!("malformed CSV line `{line}`");
        let [row, n, baseline, ours, theirs, ratio, _, verdict, machine] = line.splitn(9, ',').collect::<Vec<_>>()[..]
        else {
            return Err(malformed().into());
        };
        if ![Verdict::Wrong, Verdict::Failed].map(Verdict::label).contains(&verdict) {
            let number = |text: &str| text.parse().ok().filter(|&value: &f64| value >= 0.0).ok_or_else(malformed);
            let (ours, theirs, ratio) = (number(ours)?, number(theirs)?, number(ratio)?);
            let n = n.parse().ok().filter(|&n| n > 0).ok_or_else(malformed)?;
            parsed.push(Line { row, n, baseline, ours, theirs, ratio, machine: machine.trim_matches('"') });
        }
    }
    Ok(parsed)
}

/// The output of one run.
pub struct Report {
    machine: String,
    csv: Option<File>,
    verdicts: Vec<Verdict>,
    /// The CSV so far, which the closing summary is made from.
    text: String,
}

impl Report {
    /// Writes the headings.
    pub fn start(machine: String, csv: Option<&Path>) -> Result<Self> {
        let create = |path: &Path| File::create(path).map_err(|error| format!("{}: {error}", path.display()));
        let mut csv = csv.map(create).transpose()?;
        if let Some(file) = &mut csv {
            writeln!(file, "{CSV_HEADER}")?;
        }
        println!("{machine}\n");
        println!("| Row | n | Baseline | Ours, µs | Baseline, µs | Ratio | Target | |");
        println!("|---|--:|---|--:|--:|--:|--:|---|");
        Ok(Self { machine, csv, verdicts: Vec::new(), text: format!("{CSV_HEADER}\n") })
    }

    /// Writes one line.
    pub fn add(&mut self, record: Record) -> Result<()> {
        println!("| {} |", record.cells(short_size(record.n)).join(" | "));
        let line = format!("{},\"{}\"\n", record.cells(record.n.to_string()).join(","), self.machine.replace('"', "'"));
        if let Some(file) = &mut self.csv {
            file.write_all(line.as_bytes())?;
        }
        self.text += &line;
        self.verdicts.push(record.verdict);
        Ok(())
    }

    /// Prints the summary and the totals. A wrong or failed row is an error; a missed target is not.
    pub fn finish(self) -> Result<()> {
        print!("{}", summary::closing(&parse(&self.text)?));
        let count = |wanted| self.verdicts.iter().filter(|&&verdict| verdict == wanted).count();
        println!("\n{} targets met, {} missed", count(Verdict::Met), count(Verdict::Missed));
        if self.verdicts.iter().any(|verdict| verdict.is_fault()) {
            return Err(format!("{} wrong, {} failed", count(Verdict::Wrong), count(Verdict::Failed)).into());
        }
        Ok(())
    }
}

/// `2^28` or `15×2^24` where that is shorter than the digits.
pub(crate) fn short_size(n: usize) -> String {
    let exponent = n.trailing_zeros();
    match n.checked_shr(exponent) {
        Some(1) if exponent >= 10 => format!("2^{exponent}"),
        Some(odd @ ..100) if exponent >= 20 => format!("{odd}×2^{exponent}"),
        _ => n.to_string(),
    }
}
