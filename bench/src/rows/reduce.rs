//! The built-in reductions.

use std::hint::black_box;
use std::process::Command;
use std::time::Instant;

use devvec::Number;
use devvec::prelude::*;
use rayon::prelude::*;

use super::{GIB, sweep_row};
use crate::bench::{Bench, approximate, exact, verified};
use crate::data::{self, Item};
use crate::row::{Measurement, Row};
use crate::timing::{Clock, Timer};
use crate::{Result, kernels};

/// The option that makes the benchmark print [`first_sum`] and exit.
pub const FIRST_SUM: &str = "--first-sum";

fn typed_rows<T: Item + Number + Into<f64>>(bench: &Bench) -> [Row<'_>; 3] {
    let (name, is_float) = (std::any::type_name::<T>(), std::any::type_name::<T>().starts_with('f'));
    let sum = move |n| {
        let items = bench.uniform::<T>(0, n)?;
        let (time, sum) = bench.time(Clock::Device, || items.on_device().sum())?;
        if is_float { approximate(time, sum.get(0)?) } else { exact(time, sum.get(0)?.bits()) }
    };
    let min = |n| {
        let items = bench.uniform::<T>(0, n)?;
        let (time, least) = bench.time(Clock::Device, || items.on_device().min())?;
        exact(time, least.get(0)?.bits())
    };
    let argmin = |n| {
        let items = bench.uniform::<T>(0, n)?;
        let (time, place) = bench.time(Clock::Device, || items.on_device().argmin())?;
        let (index, least) = place.get(0)?;
        exact(time, data::mix(index as u64, least.bits()))
    };
    let sizes = [GIB / size_of::<T>()];
    let rows = [
        Row::new(format!("sum-{name}"), &sizes, sum),
        Row::new(format!("min-{name}"), &sizes, min),
        Row::new(format!("argmin-{name}"), &sizes, argmin),
    ];
    rows.map(|row| (format!("cub/{}", row.name()), row)).map(|(case, row)| row.target(1.0).against(case))
}

fn sum_to_host(bench: &Bench, n: usize) -> Result<Measurement> {
    let items = bench.uniform::<u32>(0, n)?;
    let (time, sum) = bench.time(Clock::Blocking, || items.sum())?;
    exact(time, sum.into())
}

/// The microseconds from a device having opened to the result of its first sum, with the upload.
pub fn first_sum() -> Result<f64> {
    let (device, start) = (Device::auto()?, Instant::now());
    let sum = DeviceVec::from_slice(&device, &[1u32; 4096])?.sum()?;
    if sum == 4096 { Ok(start.elapsed().as_secs_f64() * 1e6) } else { Err(format!("the sum is {sum}").into()) }
}

/// Runs [`first_sum`] in a process of its own, without the driver's cache of compiled kernels.
fn cold_sum(_: usize) -> Result<Measurement> {
    let output = Command::new(std::env::current_exe()?).arg(FIRST_SUM).env("CUDA_CACHE_DISABLE", "1").output()?;
    verified(str::from_utf8(&output.stdout)?.trim().parse()?, output.status.success())
}

fn cpu_sum(n: usize) -> Result<Measurement> {
    let items = kernels::uniform::<u32>(&Device::cpu(), 0, n)?;
    exact(Timer::cpu().measure(Clock::Blocking, || Ok(items.sum().map(drop)?))?, items.sum()?.into())
}

fn rayon_sum(n: usize) -> Result<Measurement> {
    let items: Vec<u32> = (0..n).into_par_iter().map(|index| data::uniform(0, index)).collect();
    let sum = || black_box(black_box(&items).par_iter().copied().reduce(|| 0, u32::wrapping_add));
    exact(Timer::cpu().measure(Clock::Blocking, || Ok(_ = sum()))?, sum().into())
}

pub fn rows(bench: &Bench) -> Vec<Row<'_>> {
    let typed = [typed_rows::<u8>, typed_rows::<u32>, typed_rows::<f32>, typed_rows::<f64>];
    let others = [
        Row::new("sum-to-host", &[1 << 12], |n| sum_to_host(bench, n)).target(1.8).against("thrust/sum-wall"),
        Row::new("sum-to-host", &[1 << 20], |n| sum_to_host(bench, n)).target(2.5).against("thrust/sum-wall"),
        Row::new("first-sum-cold", &[1 << 12], cold_sum).target(1.0).against_rust("0.5 s", |_| verified(5e5, true)),
        Row::new("cpu-sum", &[GIB / 4], cpu_sum).target(0.9).against_rust("rayon", rayon_sum),
    ];
    typed.iter().flat_map(|rows| rows(bench)).chain(others).collect()
}

pub fn sweep(bench: &Bench) -> Row<'_> {
    sweep_row("sum", ["thrust/sum-wall", "cub/sum-wall"], |n| sum_to_host(bench, n))
}
