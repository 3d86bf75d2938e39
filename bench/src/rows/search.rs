//! Histogram, gather, scatter and lower bound.

use devvec::prelude::*;
use devvec::{DeviceIndices, Number};

use super::scan::large;
use crate::Result;
use crate::bench::{Bench, checksummed, exact};
use crate::kernels::scan;
use crate::row::{Measurement, Row};
use crate::timing::Clock;

/// One bin for each value from 0 to `last`.
fn histogram<T: Number + Default + Into<u64>>(bench: &Bench, samples: &DeviceSlice<T>, last: T) -> Result<Measurement> {
    let (time, counts) =
        bench.time(Clock::Device, || samples.histogram(last.into() as usize + 1, T::default()..=last))?;
    checksummed(time, &counts)
}

fn histogram_u32(bench: &Bench, n: usize) -> Result<Measurement> {
    let mut samples = bench.uniform(0, n)?;
    scan::below_4096(&mut samples)?;
    histogram(bench, &samples, 4095)
}

fn gather(bench: &Bench, n: usize) -> Result<Measurement> {
    let (items, indices) = (bench.uniform::<u32>(0, n)?, scan::permutation(&bench.device, n)?);
    let (time, output) = bench.time(Clock::Device, || items.gather(&indices))?;
    checksummed(time, &output)
}

fn scatter(bench: &Bench, n: usize) -> Result<Measurement> {
    let (items, indices, mut output) =
        (bench.uniform::<u32>(0, n)?, scan::permutation(&bench.device, n)?, bench.filled(n, 0)?);
    checksummed(bench.time(Clock::Device, || items.scatter(&indices, &mut output))?.0, &output)
}

/// Moves `n` items of `N` words through a permutation that has been checked.
fn permute<const N: usize>(bench: &Bench, n: usize, scatters: bool) -> Result<Measurement> {
    let (words, mut output) = (bench.uniform::<u32>(0, N * n)?, bench.filled(n, [0; N])?);
    let (items, indices) = (words.as_arrays()?, DeviceIndices::new(&*scan::permutation(&bench.device, n)?, n)?);
    let permute = if scatters { DeviceIndices::scatter } else { DeviceIndices::gather_into };
    checksummed(bench.time(Clock::Device, || permute(&indices, &items, &mut output))?.0, &output.as_flattened())
}

fn lower_bound(bench: &Bench, n: usize) -> Result<Measurement> {
    let (mut sorted, needles) = (bench.uniform::<u32>(0, n)?, bench.uniform(1, n / 4)?);
    sorted.sort()?;
    let (time, bounds) = bench.time(Clock::Device, || sorted.lower_bounds(&needles))?;
    exact(time, scan::checksum_indices(&bounds)?)
}

pub fn rows(bench: &Bench) -> Vec<Row<'_>> {
    let checked = |case: &str, ours: fn(&Bench, usize, bool) -> Result<Measurement>, scatters| {
        let row = Row::new(format!("checked-{case}"), &[1 << 28, 1 << 22], move |n| ours(bench, n, scatters));
        row.target(0.97).against(format!("thrust/{case}"))
    };
    vec![
        checked("gather", permute::<1>, false),
        checked("scatter", permute::<1>, true),
        checked("gather-12", permute::<3>, false),
        checked("scatter-12", permute::<3>, true),
        large("cub/histogram-u8", 1.3, |n| histogram(bench, &*bench.uniform(0, n)?, u8::MAX)),
        large("cub/histogram-u32", 3.0, |n| histogram_u32(bench, n)),
        large("cub/histogram-u8-equal", 1.0, |n| histogram(bench, &*bench.filled(n, 7)?, u8::MAX)),
        large("cub/histogram-u32-equal", 1.0, |n| histogram(bench, &*bench.filled(n, 7u32)?, 4095)),
        large("thrust/gather", 1.0, |n| gather(bench, n)),
        large("thrust/scatter", 1.0, |n| scatter(bench, n)),
        large("thrust/lower-bound", 1.0, |n| lower_bound(bench, n)),
    ]
}
