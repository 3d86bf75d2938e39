//! Users' closures.

use super::GIB;
use crate::Result;
use crate::bench::{Bench, approximate, checksummed, exact, verified};
use crate::data::{mix, pack, threshold};
use crate::kernels::pipeline::{self, Point};
use crate::row::{Measurement, Row};
use crate::timing::Clock;

fn saxpy(bench: &Bench, n: usize) -> Result<Measurement> {
    let (x, y, mut output) = (bench.uniform(0, n)?, bench.uniform(1, n)?, bench.filled(n, 0.0)?);
    checksummed(bench.time(Clock::Device, || pipeline::saxpy(2.0, &x, &y, &mut output))?.0, &output)
}

fn dot(bench: &Bench, n: usize) -> Result<Measurement> {
    let (x, y, mut result) = (bench.uniform(0, n)?, bench.uniform(1, n)?, bench.filled(1, 0.0)?);
    approximate(bench.time(Clock::Device, || pipeline::dot(&x, &y, &mut result))?.0, result.get(0)?)
}

fn filter_count(bench: &Bench, n: usize) -> Result<Measurement> {
    let (items, mut result) = (bench.uniform(0, n)?, bench.filled(1, 0)?);
    exact(
        bench.time(Clock::Device, || pipeline::count_below(&items, threshold(50), &mut result))?.0,
        result.get(0)? as u64,
    )
}

fn bounding_box(bench: &Bench, n: usize) -> Result<Measurement> {
    let (points, mut result) = (pipeline::points(&bench.device, n)?, bench.filled(1, None)?);
    let (time, ()) = bench.time(Clock::Device, || pipeline::bounding_box(&points, &mut result))?;
    let ((low, high), bits) =
        (result.get(0)?.ok_or("no box")?, |corner: Point| pack(corner.y.to_bits(), corner.x.to_bits()));
    exact(time, mix(bits(low), bits(high)))
}

fn mean_variance(bench: &Bench, n: usize) -> Result<Measurement> {
    let (items, mut result) = (bench.uniform(0, n)?, bench.filled(1, None)?);
    let (time, ()) = bench.time(Clock::Device, || pipeline::moments(&items, &mut result))?;
    let moments = result.get(0)?.ok_or("no moments")?;
    approximate(time, moments.mean + moments.squares / n as f32)
}

fn closure_sum(bench: &Bench, n: usize) -> Result<Measurement> {
    let (items, mut result) = (bench.uniform(0, n)?, bench.filled(1, 0.0)?);
    approximate(bench.time(Clock::Device, || pipeline::closure_sum(&items, &mut result))?.0, result.get(0)?)
}

fn built_in_sum(bench: &Bench, n: usize) -> Result<Measurement> {
    let items = bench.uniform::<f32>(0, n)?;
    let (time, sum) = bench.time(Clock::Device, || items.on_device().sum())?;
    approximate(time, sum.get(0)?)
}

/// Looks for the one item that is at `hit`.
fn position(bench: &Bench, n: usize, hit: usize) -> Result<Measurement> {
    let mut items = bench.filled(n, 0)?;
    items.set(hit, 1)?;
    let (time, found) = bench.time(Clock::Blocking, || pipeline::position_of(&items, 1))?;
    verified(time, found == Some(hit))
}

pub fn rows(bench: &Bench) -> Vec<Row<'_>> {
    let row =
        |name: &str, n, ours: fn(&Bench, usize) -> Result<Measurement>| Row::new(name, &[n], move |n| ours(bench, n));
    let against_thrust = |name, n, ours| row(name, n, ours).target(1.0).against(format!("thrust/{name}"));
    let against_both = |name, n, ours| against_thrust(name, n, ours).against(format!("cub/{name}"));
    vec![
        against_both("saxpy", GIB / 4, saxpy),
        against_both("dot", GIB / 4, dot),
        against_both("filter-count", GIB / 4, filter_count),
        against_thrust("bounding-box", GIB / 8, bounding_box),
        row("bounding-box", GIB / 8, bounding_box).against("cub/bounding-box"),
        against_thrust("mean-variance", GIB / 4, mean_variance),
        row("mean-variance", GIB / 4, mean_variance).against("cub/mean-variance"),
        row("closure-sum", GIB / 4, closure_sum).target(0.97).against_rust("our sum", |n| built_in_sum(bench, n)),
        row("position-early", GIB / 4, |bench, n| position(bench, n, n / 100 - 1))
            .target(10.0)
            .against_rust("our full pass", |n| position(bench, n, n - 1)),
    ]
}
