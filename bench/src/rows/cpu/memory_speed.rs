//! A fill and a sum of 1 GiB, which run at the speed of memory.

use std::hint::black_box;

use devvec::prelude::*;
use rayon::prelude::*;

use crate::bench::{exact, verified};
use crate::row::{Measurement, Row};
use crate::rows::GIB;
use crate::timing::{Clock, Timer};
use crate::{Result, data, kernels};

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

fn cpu_sum(n: usize) -> Result<Measurement> {
    let items = kernels::uniform::<u32>(&Device::cpu(), 0, n)?;
    exact(Timer::cpu().measure(Clock::Blocking, || Ok(items.sum().map(drop)?))?, items.sum()?.into())
}

fn rayon_sum(n: usize) -> Result<Measurement> {
    let items: Vec<u32> = (0..n).into_par_iter().map(|index| data::uniform(0, index)).collect();
    let sum = || black_box(black_box(&items).par_iter().copied().reduce(|| 0, u32::wrapping_add));
    exact(Timer::cpu().measure(Clock::Blocking, || Ok(_ = sum()))?, sum().into())
}

pub fn rows() -> [Row<'static>; 2] {
    [
        Row::new("cpu-fill", &[GIB / 4], cpu_fill).target(0.9).against_rust("rayon", rayon_fill),
        Row::new("cpu-sum", &[GIB / 4], cpu_sum).target(0.9).against_rust("rayon", rayon_sum),
    ]
}
