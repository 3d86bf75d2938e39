//! Programs of many small calls, on the wall clock.

use devvec::prelude::*;
use devvec::{DeviceKind, Element};

use crate::bench::{Bench, approximate, checksummed, exact};
use crate::data::{self, Item, threshold};
use crate::examples::conjugate_gradient::solver::{Laplacian, Solver};
use crate::examples::heat;
use crate::kernels::loops;
use crate::row::{Measurement, Row};
use crate::timing::Clock;
use crate::{Result, kernels};

/// The calls in a loop's body, and how often `repeat` runs that.
const CALLS: usize = 100;
const ROUNDS: usize = 1000;

const PLATE_WIDTH: usize = 256;
const GRID_WIDTH: usize = 400;
const ITERATIONS: usize = 200;
const CHAIN_KEYS: u32 = 10_000;

/// One call, which reads the first slice and writes the second.
type Step<'a, T> = &'a dyn Fn(&DeviceSlice<T>, &mut DeviceSlice<T>) -> devvec::Result<()>;

/// Times a body that goes back and forth between two vectors: once under `deferred`, or so many rounds under `repeat`.
fn ping_pong<T: Item + Element>(bench: &Bench, n: usize, rounds: Option<usize>, step: Step<T>) -> Result<Measurement> {
    let input = bench.uniform::<T>(0, n)?;
    let mut vectors = [input.try_clone()?, input.try_clone()?];
    let work = |[from, to]: &mut [DeviceVec<T>; 2]| {
        let mut body = || (0..CALLS).try_for_each(|_| step(from, to).map(|()| std::mem::swap(from, to)));
        Ok(match rounds {
            None => bench.device.deferred(body),
            Some(rounds) => bench.device.repeat(rounds, &mut body),
        }?)
    };
    let time =
        bench.timer.measure_prepared(Clock::Wall, &mut vectors, |[first, _]| Ok(first.copy_from(&input)?), work)?;
    checksummed(time, &vectors[0])
}

fn stencil(bench: &Bench, n: usize, rounds: Option<usize>) -> Result<Measurement> {
    let rows = n / PLATE_WIDTH;
    ping_pong(bench, n, rounds, &|from, to| {
        heat::fixed_step(from.as_matrix(rows, PLATE_WIDTH)?, to.as_matrix_mut(rows, PLATE_WIDTH)?)
    })
}

fn permutation(bench: &Bench, n: usize) -> Result<DeviceVec<u32>> {
    Ok(DeviceVec::from_slice(&bench.device, &Vec::from_iter((0..n).map(|index| data::permuted(index, n))))?)
}

fn gather(bench: &Bench, n: usize, rounds: Option<usize>) -> Result<Measurement> {
    let indices = permutation(bench, n)?;
    ping_pong::<u32>(bench, n, rounds, &|from, to| from.gather_into(&indices, to))
}

fn look_up(bench: &Bench, n: usize, rounds: Option<usize>) -> Result<Measurement> {
    let indices = permutation(bench, n)?;
    ping_pong(bench, n, rounds, &|from, to| loops::look_up(from, &indices, to))
}

fn map(bench: &Bench, n: usize, rounds: Option<usize>) -> Result<Measurement> {
    ping_pong(bench, n, rounds, &|from, to| loops::advance(from, to))
}

fn conjugate_gradient(bench: &Bench, n: usize) -> Result<Measurement> {
    let a = Laplacian::new(&bench.device, (n / GRID_WIDTH) as u32, GRID_WIDTH as u32)?;
    let b = DeviceVec::from_slice(&bench.device, &Vec::from_iter((0..n).map(|index| data::uniform::<f64>(0, index))))?;
    let (time, x) = bench.time(Clock::Wall, || {
        let mut solver = Solver::new(&b)?;
        bench.device.repeat(ITERATIONS, || solver.step(&a)).map(|()| solver.x)
    })?;
    approximate(time, x.sum()?)
}

/// Filters rows, sorts them by key, totals each key's values, and sums the totals.
fn chain(bench: &Bench, n: usize) -> Result<Measurement> {
    let keys = Vec::from_iter((0..n).map(|index| data::uniform::<u32>(0, index) % CHAIN_KEYS));
    let (keys, values) = (DeviceVec::from_slice(&bench.device, &keys)?, bench.uniform::<u32>(1, n)?);
    let (time, (waits, (distinct, totals, sum))) = bench.time(Clock::Blocking, || {
        let before = bench.device.counters().waits;
        let results = bench.device.deferred(|| {
            let (mut keys, mut values) = loops::rows_below(&keys, &values, threshold(50))?;
            keys.sort_with_values(&mut values)?;
            let (distinct, totals) = keys.on_device().reduce_by_key(&values, op::Sum)?;
            totals.sum().map(|sum| (distinct, totals, sum))
        })?;
        Ok((bench.device.counters().waits - before, results))
    })?;
    if waits != 1 && bench.device.kind() != DeviceKind::Cpu {
        return Err(format!("the chain waited {waits} times").into());
    }
    exact(time, kernels::checksum_pairs(&distinct, &totals)? ^ u64::from(sum))
}

pub fn rows(bench: &Bench) -> Vec<Row<'_>> {
    type Work = fn(&Bench, usize, Option<usize>) -> Result<Measurement>;
    let works: [(&str, &str, usize, Work); 4] = [
        ("stencil", "stencil", PLATE_WIDTH * PLATE_WIDTH, stencil),
        ("gather", "gather", 10_000, gather),
        ("look-up", "gather", 10_000, look_up),
        ("map", "map", 10_000, map),
    ];
    let mut rows = Vec::new();
    for (name, case, n, work) in works {
        let deferred = Row::new(format!("loop/deferred/{name}"), &[n], move |n| work(bench, n, None));
        let repeat = Row::new(format!("loop/repeat/{name}"), &[n], move |n| work(bench, n, Some(ROUNDS)));
        rows.push(deferred.target(1.0).against(format!("cuda/launches-{case}")));
        rows.push(repeat.target(0.9).against(format!("cuda/graph-{case}")).against(format!("cuda/overlapped-{case}")));
    }
    let solver =
        |target| Row::new("loop/conjugate-gradient", &[100_000], move |n| conjugate_gradient(bench, n)).target(target);
    rows.extend([
        solver(3.0).against("thrust/conjugate-gradient"),
        solver(0.9).against("cuda/graph-conjugate-gradient").against("cuda/overlapped-conjugate-gradient"),
        Row::new("loop/chain", &[100_000], move |n| chain(bench, n)).target(1.5).against("thrust/chain"),
    ]);
    rows
}
