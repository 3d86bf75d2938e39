//! The worked examples that are whole programs, and a filter into a new vector.

use devvec::prelude::*;

use crate::Result;
use crate::bench::{Bench, approximate, checksummed, exact, verified};
use crate::data::{self, threshold};
use crate::examples::breadth_first_search::search;
use crate::examples::k_means::{self, Point};
use crate::examples::tpch_q1::{self, HostLineItems};
use crate::kernels::programs;
use crate::row::{Measurement, Row};
use crate::timing::Clock;

const LINE_ITEMS: usize = 50_000_000;
const CLUSTERS: usize = 64;

/// The dates and the prices, then the flags, statuses, quantities, discounts and taxes.
type Table = ([DeviceVec<u32>; 2], [DeviceVec<u8>; 5]);

fn line_items(bench: &Bench, n: usize) -> Result<Table> {
    let words = |stream, first, count| programs::column(&bench.device, stream, n, first, count);
    let bytes = |stream, first, count| programs::column(&bench.device, stream, n, first, count);
    let small = [bytes(2, 0, 3)?, bytes(3, 0, 2)?, bytes(4, 1, 50)?, bytes(5, 0, 11)?, bytes(6, 0, 9)?];
    Ok(([words(0, 0, 2500)?, words(1, 90_000, 10_000_000)?], small))
}

fn pricing_summary(bench: &Bench, n: usize) -> Result<(f64, u64)> {
    let ([ship_date, price], [return_flag, line_status, quantity, discount, tax]) = &line_items(bench, n)?;
    let (time, groups) = bench.time(Clock::Blocking, || {
        let items = HostLineItems { ship_date, return_flag, line_status, quantity, price, discount, tax };
        tpch_q1::pricing_summary(items, 2450, 3, 2)?.to_vec()
    })?;
    let sums = groups.iter().flat_map(|of| [of.count, of.quantity, of.price, of.discounted, of.charge, of.discount]);
    Ok((time, data::checksum(sums)))
}

fn read_columns(bench: &Bench, n: usize) -> Result<Measurement> {
    let ([date, price], [a, b, c, d, e]) = &line_items(bench, n)?;
    verified(bench.time(Clock::Blocking, || programs::read_columns(date, price, a, b, c, d, e))?.0, true)
}

fn k_means_step(bench: &Bench, n: usize) -> Result<Measurement> {
    let points = k_means_points(bench, n)?;
    let centres = points.slice(..CLUSTERS)?;
    let (time, next) = bench.time(Clock::Wall, || k_means::next_centres(&points, &centres))?;
    let coordinates = next.to_vec()?.into_iter().flat_map(|centre| centre.0);
    approximate(time, coordinates.map(|coordinate| f64::from(coordinate - 0.5).powi(2)).sum::<f64>())
}

fn k_means_points(bench: &Bench, n: usize) -> Result<DeviceVec<Point>> {
    let coordinates = bench.uniform::<f32>(0, n * k_means::DIMENSIONS)?;
    let points = coordinates.as_arrays()?.to_vec()?.into_iter().map(Point);
    Ok(DeviceVec::from_slice(&bench.device, &Vec::from_iter(points))?)
}

fn breadth_first_search(bench: &Bench, n: usize) -> Result<Measurement> {
    let offsets = programs::degrees(&bench.device, n)?.exclusive_scan(0, op::Sum)?;
    let targets = programs::targets(&bench.device, offsets.get(n)? as usize, n as u64)?;
    let (time, levels) = bench.time(Clock::Blocking, || search::levels(&offsets, &targets))?;
    checksummed(time, &levels)
}

fn filter_new(bench: &Bench, n: usize, percent: u64) -> Result<Measurement> {
    let items = bench.uniform(0, n)?;
    let (time, kept) = bench.time(Clock::Wall, || programs::collect_below(&items, threshold(percent)))?;
    checksummed(time, &kept)
}

fn filter_into(bench: &Bench, n: usize, percent: u64) -> Result<Measurement> {
    let (items, mut output) = (bench.uniform(0, n)?, bench.filled(n, 0)?);
    let (time, count) = bench.time(Clock::Wall, || programs::write_below(&items, threshold(percent), &mut output))?;
    checksummed(time, &*output.slice(..count)?)
}

pub fn rows(bench: &Bench) -> Vec<Row<'_>> {
    let mut rows = vec![
        Row::new("tpch-q1", &[LINE_ITEMS], |n| pricing_summary(bench, n).and_then(|(time, sum)| exact(time, sum)))
            .target(1.0)
            .against("cuda/tpch-q1"),
        Row::new("tpch-q1", &[LINE_ITEMS], |n| verified(pricing_summary(bench, n)?.0, true))
            .target(0.5)
            .against_rust("only reading", |n| read_columns(bench, n)),
        Row::new("k-means", &[10_000_000], |n| k_means_step(bench, n)).target(0.9).against("cuda/k-means"),
        Row::new("breadth-first-search", &[1 << 22], |n| breadth_first_search(bench, n))
            .target(0.9)
            .against("cuda/breadth-first-search"),
    ];
    rows.extend([1, 50, 99].map(|percent| {
        Row::new(format!("filter-new-{percent}"), &super::LARGE, move |n| filter_new(bench, n, percent))
            .target(0.95)
            .against_rust("into a buffer", move |n| filter_into(bench, n, percent))
    }));
    rows
}
