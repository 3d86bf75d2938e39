//! A row: our code, what it is compared with, and how the comparison is judged.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::Result;
use crate::peer::Peer;
use crate::report::{Record, Verdict};

const RELATIVE_TOLERANCE: f64 = 1e-4;

/// The evidence that a measured call gave the right result.
#[derive(Clone, Copy, Debug)]
pub enum Check {
    /// Must equal the baseline's value.
    Exact(u64),
    /// Must be close to the baseline's value: float additions may be grouped differently.
    Approximate(f64),
    /// Whether the row found its own result right, where the baseline does other work and gives only a time.
    Verified(bool),
}

impl Check {
    fn agrees_with(self, baseline: Self) -> bool {
        match (self, baseline) {
            (Self::Exact(ours), Self::Exact(theirs)) => ours == theirs,
            (Self::Approximate(ours), Self::Approximate(theirs)) => {
                theirs.is_finite() && (ours - theirs).abs() <= RELATIVE_TOLERANCE * theirs.abs()
            }
            (Self::Verified(ours), theirs) => ours && !matches!(theirs, Self::Verified(false)),
            _ => false,
        }
    }
}

/// One side's time and result.
#[derive(Clone, Copy, Debug)]
pub struct Measurement {
    /// The median time of one call.
    pub microseconds: f64,
    /// What the call computed.
    pub check: Check,
}

type Side<'a> = Box<dyn Fn(&mut Peer, usize) -> Result<Measurement> + 'a>;

/// One piece of work, measured at each of its sizes against each of its baselines.
pub struct Row<'a> {
    name: String,
    sizes: Vec<usize>,
    target: Option<f64>,
    ours: Side<'a>,
    baselines: Vec<(String, Side<'a>)>,
}

impl<'a> Row<'a> {
    /// A row whose `ours` sets up, times and checks the work at a given size.
    pub fn new(name: impl Into<String>, sizes: &[usize], ours: impl Fn(usize) -> Result<Measurement> + 'a) -> Self {
        let ours = Box::new(move |_: &mut Peer, n| ours(n));
        Self { name: name.into(), sizes: sizes.to_vec(), target: None, ours, baselines: Vec::new() }
    }

    /// The least ratio of the baseline's time to ours. It holds against every baseline, so against the best.
    pub fn target(self, ratio: f64) -> Self {
        Self { target: Some(ratio), ..self }
    }

    /// Adds a case of the peer as a baseline.
    pub fn against(self, case: impl Into<String>) -> Self {
        let case = case.into();
        self.with_baseline(&case.clone(), Box::new(move |peer, n| peer.measure(&case, n, "")))
    }

    /// Adds a generated case of the peer as a baseline.
    pub fn against_generated(self, case: &str, shape: &str) -> Self {
        self.against_shaped("cccl", case, shape)
    }

    /// Adds a case of the peer that takes settings as a baseline of this name.
    pub fn against_shaped(self, name: &str, case: &str, shape: &str) -> Self {
        let (case, shape) = (case.to_owned(), shape.to_owned());
        self.with_baseline(name, Box::new(move |peer, n| peer.measure(&case, n, &shape)))
    }

    /// Adds as a baseline the rate of a case of the peer: it runs on `items`, and its time is scaled to the row's size.
    pub fn against_rate(self, case: &'a str, items: usize) -> Self {
        let scaled = move |peer: &mut Peer, n| {
            let measured = peer.measure(case, items, "")?;
            Ok(Measurement { microseconds: measured.microseconds * n as f64 / items as f64, ..measured })
        };
        self.with_baseline(case, Box::new(scaled))
    }

    /// Adds Rust code as a baseline.
    pub fn against_rust(self, name: &'a str, baseline: impl Fn(usize) -> Result<Measurement> + 'a) -> Self {
        self.with_baseline(name, Box::new(move |_, n| baseline(n)))
    }

    fn with_baseline(mut self, name: &str, side: Side<'a>) -> Self {
        self.baselines.push((name.into(), side));
        self
    }

    /// The name that filters match.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Measures the row and hands on each record as it is made. Only an error from `report` stops it.
    pub fn run(&self, peer: &mut Peer, mut report: impl FnMut(Record) -> Result<()>) -> Result<()> {
        for &n in &self.sizes {
            let ours = self.attempt("devvec", &self.ours, peer, n);
            for (baseline, side) in &self.baselines {
                let theirs = self.attempt(baseline, side, peer, n);
                let verdict = judge(ours, theirs, self.target);
                if let (Verdict::Wrong, Some(ours), Some(theirs)) = (verdict, ours, theirs) {
                    eprintln!("{} at {n}: devvec gave {:?}, {baseline} gave {:?}", self.name, ours.check, theirs.check);
                }
                report(Record {
                    row: &self.name,
                    n,
                    baseline,
                    ours: ours.map(|side| side.microseconds),
                    theirs: theirs.map(|side| side.microseconds),
                    target: self.target,
                    verdict,
                })?;
            }
        }
        Ok(())
    }

    fn attempt(&self, who: &str, side: &Side, peer: &mut Peer, n: usize) -> Option<Measurement> {
        catch_unwind(AssertUnwindSafe(|| side(peer, n)))
            .unwrap_or_else(|_| Err("panicked".into()))
            .inspect_err(|error| eprintln!("{} at {n}: {who}: {error}", self.name))
            .ok()
    }
}

fn judge(ours: Option<Measurement>, theirs: Option<Measurement>, target: Option<f64>) -> Verdict {
    let (Some(ours), Some(theirs)) = (ours, theirs) else { return Verdict::Failed };
    match target {
        _ if !ours.check.agrees_with(theirs.check) => Verdict::Wrong,
        None => Verdict::Right,
        Some(target) if theirs.microseconds / ours.microseconds >= target => Verdict::Met,
        Some(_) => Verdict::Missed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_size_gets_its_verdict_whatever_came_before() {
        let took = |microseconds, value| Ok(Measurement { microseconds, check: Check::Exact(value) });
        let ours = |n| match n {
            0 => Err("no memory".into()),
            1 => panic!("a bug"),
            2 => took(1.0, 8),
            3 => took(6.0, 7),
            _ => took(5.0, 7),
        };
        let row = Row::new("work", &[0, 1, 2, 3, 4], ours).target(2.0).against_rust("other", |_| took(10.0, 7));
        let mut verdicts = Vec::new();
        let collect = |record: Record| {
            verdicts.push(record.verdict);
            Ok(())
        };
        row.run(&mut Peer::beside_executable().unwrap(), collect).unwrap();
        assert_eq!(verdicts, [Verdict::Failed, Verdict::Failed, Verdict::Wrong, Verdict::Missed, Verdict::Met]);
    }

    #[test]
    fn checks_that_must_disagree() {
        assert!(Check::Approximate(1.00001).agrees_with(Check::Approximate(1.0)));
        assert!(!Check::Approximate(1.001).agrees_with(Check::Approximate(1.0)));
        assert!(!Check::Approximate(f64::NAN).agrees_with(Check::Approximate(1.0)));
        assert!(!Check::Exact(1).agrees_with(Check::Approximate(1.0)));
        assert!(!Check::Verified(false).agrees_with(Check::Exact(1)));
    }
}
