//! Our side of the generated rows. Each family's file has the same functions as its namesake in `peer/families/`.

// A build for only some families leaves the others' functions unused.
#![allow(dead_code, unused_imports)]

mod arrange;
mod by_key;
mod fill_copy;
mod histogram;
mod map;
mod merge;
mod merge_sort;
mod radix_sort;
mod reduce;
mod scan;
mod search;
mod segmented_reduce;
mod segmented_scan;
mod segmented_sort;
mod select;
mod top_k;
mod trial;
mod types;

use std::process::Command;

use devvec::op::{BitAnd, BitOr, BitXor, Max, Min, Product, Sum};
use devvec::prelude::*;
use merge::{Difference, Intersection, SymmetricDifference, Union};
pub(crate) use trial::Trial;
use trial::{Order, Recipe, digest, digest_pairs};
use types::{B12, B16, Sample};
pub(crate) use types::{Numeric, Operation};

use crate::bench::{Bench, exact, verified};
use crate::kernels::recipe::Pattern;
use crate::row::{Measurement, Row};
use crate::timing::Clock;
use crate::{Result, catalog};

/// The option that makes the benchmark print [`first_call`] and exit.
pub const FIRST_CALL: &str = "--first-call";

/// The most microseconds that a first call may take, with the driver compiling its kernels.
pub(crate) const FIRST_CALL_LIMIT: f64 = 5e5;

/// Sets up, times and checks one case.
type Case = fn(Trial) -> Result<Measurement>;

/// The build script lists these from the catalog.
const CASES: &[(&str, Case)] = include!(concat!(env!("OUT_DIR"), "/cases.rs"));

fn find(case: &str) -> Option<Case> {
    CASES.iter().find(|(name, _)| *name == case).map(|&(_, run)| run)
}

/// A case against the peer's, unless this build left its family out.
pub(crate) fn row<'a>(bench: &'a Bench, name: String, case: &str, shape: &str, sizes: &[usize]) -> Option<Row<'a>> {
    let (run, settings) = (find(case)?, shape.to_owned());
    Some(Row::new(name, sizes, move |n| run(Trial { bench, n, shape: &settings })).against_generated(case, shape))
}

/// The generated rows.
pub fn rows(bench: &Bench) -> Vec<Row<'_>> {
    let of_entry = |entry: catalog::Entry| {
        let name = format!("{} {}", entry.case, entry.shape).trim_end().to_owned();
        Some(row(bench, name, &entry.case, &entry.shape, &entry.sizes)?.target(entry.target))
    };
    catalog::entries().into_iter().filter_map(of_entry).collect()
}

/// The microseconds of a case's first call on a newly opened device.
pub fn first_call(case: &str, n: usize, shape: &str) -> Result<f64> {
    let mut bench = Bench::open()?;
    bench.timer.times_first_call = true;
    if let Some(outcome) =
        crate::rows::large::first_call(&bench, case, n).or_else(|| crate::rows::keys::first_call(&bench, case, n))
    {
        return outcome;
    }
    Ok(find(case).ok_or_else(|| format!("no case is named {case}"))?(Trial { bench: &bench, n, shape })?.microseconds)
}

/// [`first_call`] in a process of its own, without the driver's cache of compiled kernels.
pub(crate) fn first_call_apart(case: &str, n: usize, shape: &str) -> Result<Measurement> {
    let mut child = Command::new(std::env::current_exe()?);
    let output = child.args([FIRST_CALL, case, &n.to_string(), shape]).env("CUDA_CACHE_DISABLE", "1").output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    verified(str::from_utf8(&output.stdout)?.trim().parse()?, true)
}

/// For each family, the first call of its heaviest work on its widest types.
pub fn first_calls(_: &Bench) -> Vec<Row<'_>> {
    let entries = catalog::entries();
    let of_family = |family| {
        let heaviest = entries.iter().filter(|entry| entry.family == family && entry.is_heaviest);
        let entry = heaviest.max_by_key(|entry| catalog::item_bytes(&entry.case))?;
        find(&entry.case)?;
        let (case, shape) = (entry.case.clone(), entry.shape.clone());
        let ours = move |n| first_call_apart(&case, n, &shape);
        let row = Row::new(format!("first-call/{}", entry.case), &entry.sizes[..1], ours);
        Some(row.target(1.0).against_rust("0.5 s", |_| verified(FIRST_CALL_LIMIT, true)))
    };
    catalog::families().filter_map(of_family).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_case_runs_in_each_of_its_shapes() {
        let mut timer = crate::timing::Timer::cpu();
        timer.times_first_call = true;
        let bench = Bench { timer, device: Device::cpu() };
        for entry in catalog::entries() {
            let shape = &entry.shape.replace("table=10000000", "table=10");
            if let Some(Err(error)) = find(&entry.case).map(|run| run(Trial { bench: &bench, n: 500, shape })) {
                panic!("{} {shape}: {error}", entry.case);
            }
        }
    }
}
