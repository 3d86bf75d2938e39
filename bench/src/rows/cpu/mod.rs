//! The CPU back end, against the obvious code with the standard library and with rayon.

use self::trial::{By, Trial};
use crate::Result;
use crate::bench::Bench;
use crate::row::Row;

mod counts;
mod folds;
mod inputs;
mod keys;
mod maps;
mod matrices;
mod memory_speed;
mod moves;
pub mod scaling;
mod selections;
mod sorts;
mod trial;

const LEN: usize = 10_000_000;
const TARGET: f64 = 0.8;

/// The baselines of a piece of work. The standard library is left out where it is several times slower than rayon.
const STD: &[By] = &[By::Std];
const RAYON: &[By] = &[By::Rayon];
const BOTH: &[By] = &[By::Std, By::Rayon];

/// A name, the baselines, and a function that sets up so many items and times one side.
type Work = (&'static str, &'static [By], fn(usize, By) -> Result<Trial>);

fn works() -> impl Iterator<Item = (String, Work)> {
    let groups = [
        moves::WORKS,
        maps::WORKS,
        folds::WORKS,
        selections::WORKS,
        counts::WORKS,
        keys::WORKS,
        sorts::WORKS,
        matrices::WORKS,
    ];
    groups.into_iter().flatten().map(|&work| (format!("cpu/{}", work.0), work))
}

pub fn rows(_: &Bench) -> Vec<Row<'_>> {
    let row = |(name, (_, baselines, run)): (String, Work)| {
        let side = move |by| move |n| run(n, by).map(|trial| trial.measurement);
        let row = Row::new(name, &[LEN], side(By::Devvec)).target(TARGET);
        baselines.iter().fold(row, |row, &by| row.against_rust(by.name(), side(by)))
    };
    memory_speed::rows().into_iter().chain(works().map(row)).collect()
}
