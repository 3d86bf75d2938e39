//! Radix sort and top-k.

use devvec::Number;
use devvec::prelude::*;

use super::{LARGE, sweep_row};
use crate::bench::{Bench, checksummed, exact};
use crate::data::Item;
use crate::kernels::sort::{centered_keys, key_indices, narrow_keys, skewed_keys};
use crate::row::{Measurement, Row};
use crate::timing::Clock;
use crate::{Result, kernels};

fn sort<T: Item + Number>(bench: &Bench, clock: Clock, input: &DeviceSlice<T>) -> Result<Measurement> {
    let mut keys = input.to_device(&bench.device)?;
    let time =
        bench.timer.measure_prepared(clock, &mut keys, |keys| Ok(keys.copy_from(input)?), |keys| Ok(keys.sort()?))?;
    checksummed(time, &keys)
}

fn sorted(bench: &Bench, n: usize) -> Result<Measurement> {
    let mut input = bench.uniform::<u32>(0, n)?;
    input.sort()?;
    sort(bench, Clock::Device, &input)
}

fn pairs(bench: &Bench, n: usize) -> Result<Measurement> {
    let (input, indices) = (bench.uniform::<u32>(0, n)?, key_indices(&bench.device, n)?);
    let mut both = (bench.filled(n, 0)?, bench.filled(n, 0)?);
    let time = bench.timer.measure_prepared(
        Clock::Device,
        &mut both,
        |(keys, values)| Ok(keys.copy_from(&input).and_then(|()| values.copy_from(&indices))?),
        |(keys, values)| Ok(keys.sort_with_values(values)?),
    )?;
    exact(time, kernels::checksum_pairs(&both.0, &both.1)?)
}

fn top_1000(bench: &Bench, n: usize) -> Result<Measurement> {
    let items = bench.uniform::<u32>(0, n)?;
    let (time, top) = bench.time(Clock::Device, || items.top_k(1000))?;
    checksummed(time, &top)
}

fn whole_call(bench: &Bench, n: usize) -> Result<Measurement> {
    sort(bench, Clock::Wall, &bench.uniform::<u32>(0, n)?)
}

fn against_cub<'a>(name: &str, target: f64, ours: impl Fn(usize) -> Result<Measurement> + 'a) -> Row<'a> {
    Row::new(name, &LARGE, ours).target(target).against(format!("cub/{name}"))
}

pub fn rows(bench: &Bench) -> Vec<Row<'_>> {
    let (device, clock) = (&bench.device, Clock::Device);
    vec![
        against_cub("sort-u32", 1.25, move |n| sort(bench, clock, &bench.uniform::<u32>(0, n)?)),
        against_cub("sort-f32", 1.25, move |n| sort(bench, clock, &centered_keys(device, n)?)),
        against_cub("sort-u64", 1.1, move |n| sort(bench, clock, &bench.uniform::<u64>(0, n)?)),
        against_cub("sort-pairs", 1.1, |n| pairs(bench, n)),
        against_cub("sort-skewed", 1.0, move |n| sort(bench, clock, &skewed_keys(device, n)?)),
        against_cub("sort-sorted", 1.0, |n| sorted(bench, n)),
        against_cub("sort-u64-narrow", 2.0, move |n| sort(bench, clock, &narrow_keys(device, n)?)),
        against_cub("sort-top-1000", 5.0, |n| top_1000(bench, n)),
        Row::new("sort-whole-call", &[1 << 12], |n| whole_call(bench, n)).target(1.5).against("thrust/sort-wall"),
        Row::new("sort-whole-call", &[1 << 20], |n| whole_call(bench, n)).target(2.0).against("thrust/sort-wall"),
    ]
}

pub fn sweep(bench: &Bench) -> Row<'_> {
    sweep_row("sort", ["thrust/sort-wall", "cub/sort-wall"], |n| whole_call(bench, n))
}
