//! Fill and copy.

use std::hint::black_box;

use devvec::Element;
use devvec::prelude::*;
use rayon::prelude::*;

use super::{GIB, sweep_row};
use crate::bench::{Bench, checksummed, verified};
use crate::data::Item;
use crate::row::{Measurement, Row};
use crate::timing::{Clock, Timer};
use crate::{Result, kernels};

/// Fills at least `bytes` bytes, from item `offset` of a vector.
fn fill<const N: usize>(bench: &Bench, bytes: usize, offset: usize) -> Result<Measurement> {
    let (len, item) = (bytes.div_ceil(N), std::array::from_fn(|index| index as u8 + 7));
    let mut items = bench.filled(offset + len, [0u8; N])?;
    let (time, ()) = bench.time(Clock::Device, || items.slice_mut(offset..)?.fill(item))?;
    verified(time, kernels::count_equal(&items, item)? == len)
}

fn fill_rows<const N: usize>(bench: &Bench) -> [Row<'_>; 2] {
    [("", 0), ("-offset", 1)].map(|(suffix, offset)| {
        Row::new(format!("fill-{N}{suffix}"), &[GIB], move |n| fill::<N>(bench, n, offset))
            .target(1.0)
            .against("cuda/memset")
    })
}

/// Copies from item `offset` of one vector to item `2 * offset` of another.
fn copy<T: Item + Element + Default>(bench: &Bench, n: usize, offset: usize) -> Result<Measurement> {
    let (input, mut output) = (bench.uniform::<T>(0, n + offset)?, bench.filled(n + 2 * offset, T::default())?);
    let (input, mut output) = (input.slice(offset..)?, output.slice_mut(2 * offset..)?);
    checksummed(bench.time(Clock::Device, || output.copy_from(&input))?.0, &output)
}

fn filled(bench: &Bench, n: usize) -> Result<Measurement> {
    let (time, sevens) = bench.time(Clock::Wall, || DeviceVec::filled(&bench.device, n, 7u32))?;
    checksummed(time, &sevens)
}

fn cpu_fill(n: usize) -> Result<Measurement> {
    let mut items = DeviceVec::filled(&Device::cpu(), n, 0u32)?;
    let time = Timer::cpu().measure(Clock::Blocking, || Ok(items.fill(0x0102_0304)?))?;
    verified(time, items.count(0x0102_0304)? == n)
}

fn rayon_fill(n: usize) -> Result<Measurement> {
    let (mut items, item) = (vec![1u32; n], black_box(0x0102_0304));
    let time = Timer::cpu().measure(Clock::Blocking, || {
        black_box(&mut items).par_iter_mut().for_each(|slot| *slot = item);
        Ok(())
    })?;
    verified(time, items[n - 1] == item)
}

pub fn rows(bench: &Bench) -> Vec<Row<'_>> {
    let fills = [
        fill_rows::<1>,
        fill_rows::<2>,
        fill_rows::<3>,
        fill_rows::<4>,
        fill_rows::<8>,
        fill_rows::<12>,
        fill_rows::<20>,
        fill_rows::<100>,
    ];
    let others = [
        Row::new("copy", &[GIB / 4], |n| copy::<u32>(bench, n, 0)).target(0.99).against("cuda/copy-u32"),
        Row::new("copy-u32-offset", &[GIB / 4], |n| copy::<u32>(bench, n, 1))
            .target(1.0)
            .against("cuda/copy-u32-offset"),
        Row::new("copy-u8-offset", &[GIB], |n| copy::<u8>(bench, n, 1)).target(1.0).against("cuda/copy-u8-offset"),
        Row::new("filled-and-drop", &[1 << 20], |n| filled(bench, n)).target(5.0).against("thrust/filled-wall"),
        Row::new("cpu-fill", &[GIB / 4], cpu_fill).target(0.9).against_rust("rayon", rayon_fill),
    ];
    fills.iter().flat_map(|rows| rows(bench)).chain(others).collect()
}

pub fn sweep(bench: &Bench) -> Row<'_> {
    sweep_row("fill", ["thrust/fill-wall", "cub/fill-wall"], |n| {
        let mut items = bench.filled(n, 0u32)?;
        checksummed(bench.time(Clock::Wall, || items.fill(7))?.0, &items)
    })
}
