//! Histograms and bins.

use std::ops::AddAssign;

use devvec::Stream;
use rayon::prelude::*;

use super::inputs::*;
use super::trial::{By::*, *};
use super::{BOTH, Work};
use crate::{Result, kernels};

pub const WORKS: &[Work] = &[
    ("histogram/even/u8 bins=256", BOTH, bytes),
    ("histogram/even/u32 bins=256", BOTH, integers::<8>),
    ("histogram/even/u32 bins=1048576", BOTH, integers::<20>),
    ("histogram/even/f32 bins=100", BOTH, floats),
    ("histogram/edges/u32 bins=100", BOTH, by_edges),
    ("bins/sum/f32 bins=256", BOTH, bin_sums::<256>),
    ("bins/sum/f32 bins=1000000", BOTH, bin_sums::<1_000_000>),
    ("stream/histogram/u32 bins=256", BOTH, streamed),
];

/// The baselines. `add` adds a part of the items to a table, and with rayon each thread has one part and one table.
fn tally<C: Plain + Default + AddAssign>(
    by: By,
    (n, bins): (usize, usize),
    add: impl Fn(std::ops::Range<usize>, &mut [C]) + Sync,
) -> Result<Trial> {
    let table = |part| {
        let mut table = vec![C::default(); bins];
        add(part, &mut table);
        table
    };
    let join = |mut left: Vec<C>, right: Vec<C>| {
        left.iter_mut().zip(right).for_each(|(left, right)| *left += right);
        left
    };
    let threads = rayon::current_num_threads();
    let part = |thread| n * thread / threads..n * (thread + 1) / threads;
    match by {
        Std => made(|| Ok(table(0..n))),
        _ => made(|| Ok((0..threads).into_par_iter().map(part).map(table).reduce_with(join))),
    }
}

fn count<T: Plain>(by: By, items: &[T], bins: usize, bin: impl Fn(T) -> usize + Sync) -> Result<Trial> {
    tally::<u64>(by, (items.len(), bins), |part, table| items[part].iter().for_each(|&item| table[bin(item)] += 1))
}

fn bytes(n: usize, by: By) -> Result<Trial> {
    let items = uniform::<u8>(0, n);
    match (by, upload(&items)?) {
        (Devvec, x) => made(|| x.histogram(256, ..)),
        _ => count(by, &items, 256, usize::from),
    }
}

fn integers<const BITS: u32>(n: usize, by: By) -> Result<Trial> {
    let items = uniform::<u32>(0, n);
    match (by, upload(&items)?) {
        (Devvec, x) => made(|| x.histogram(1 << BITS, ..)),
        _ => count(by, &items, 1 << BITS, |item| (item >> (32 - BITS)) as usize),
    }
}

fn streamed(n: usize, by: By) -> Result<Trial> {
    let items = uniform::<u32>(0, n);
    match by {
        Devvec => made(|| Stream::from_slice(device(), &items).histogram(256, ..)),
        _ => count(by, &items, 256, |item| (item >> 24) as usize),
    }
}

/// The baseline's product is exact in `f64`, so both sides have the same edges.
fn floats(n: usize, by: By) -> Result<Trial> {
    let items = uniform::<f32>(0, n);
    match (by, upload(&items)?) {
        (Devvec, x) => made(|| x.histogram(100, 0.0..1.0)),
        _ => count(by, &items, 100, |item| (f64::from(item) * 100.0) as u32 as usize),
    }
}

fn by_edges(n: usize, by: By) -> Result<Trial> {
    let (items, edges) = (below(10_000, n), tabulated(101, |edge| (edge * edge) as u32));
    match (by, upload(&items)?) {
        (Devvec, x) => made(|| x.histogram_by_edges(&edges)),
        _ => count(by, &items, 100, |item| edges.partition_point(|&edge| edge <= item) - 1),
    }
}

fn bin_sums<const BINS: usize>(n: usize, by: By) -> Result<Trial> {
    let (bins, values) = (below(BINS, n), steps(0, n));
    if by == Devvec {
        let (bins, values) = (upload(&bins)?, upload(&values)?);
        return made(|| kernels::cpu::bin_sums(&bins, &values, BINS));
    }
    tally::<f32>(by, (n, BINS), |part, table| {
        bins[part.clone()].iter().zip(&values[part]).for_each(|(&bin, value)| table[bin as usize] += value)
    })
}
