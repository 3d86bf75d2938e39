//! Reductions and scans: of all the items, by key, within segments and of a stream.

use devvec::op::{self, Operator};
use devvec::{Number, Stream};
use rayon::prelude::*;

use super::inputs::*;
use super::trial::{By::*, *};
use super::{BOTH, STD, Work};
use crate::{Result, kernels};

pub const WORKS: &[Work] = &[
    ("reduce/sum/u32", BOTH, |n, by| reduce(by, uniform(0, n), op::Sum, (|| 0, u32::wrapping_add))),
    ("reduce/sum/f32", BOTH, |n, by| reduce(by, steps(0, n), op::Sum, (|| 0.0, |a, b| a + b))),
    ("reduce/max/u8", BOTH, |n, by| reduce(by, uniform(0, n), op::Max, (|| 0, u8::max))),
    ("reduce/min/f32", BOTH, |n, by| reduce(by, uniform(0, n), op::Min, (|| f32::INFINITY, f32::min))),
    ("reduce/max/f64", BOTH, |n, by| reduce(by, uniform(0, n), op::Max, (|| f64::NEG_INFINITY, f64::max))),
    ("reduce/minmax/f32", BOTH, minmax),
    ("reduce/argmin/f32", BOTH, argmin),
    ("reduce/count/u8", BOTH, count),
    ("reduce/dot/f32", BOTH, dot),
    ("reduce/filtered-sum/u32", BOTH, filtered_sum),
    ("scan/sum/u32", STD, |n, by| scan(by, uniform(0, n), op::Sum, u32::wrapping_add)),
    ("scan/sum/f32", STD, |n, by| scan(by, steps(0, n), op::Sum, |a, b| a + b)),
    ("scan/max/i32", STD, |n, by| scan(by, uniform(0, n), op::Max, i32::max)),
    ("scan/max/f32", STD, |n, by| scan(by, uniform(0, n), op::Max, f32::max)),
    ("scan/min/u64", STD, |n, by| scan(by, uniform(0, n), op::Min, u64::min)),
    ("scan/xor/u8", STD, |n, by| scan(by, uniform::<u8>(0, n), op::BitXor, |a, b| a ^ b)),
    ("by-key/reduce/sum/u32/f32 run=16", BOTH, reduce_by_key::<16>),
    ("by-key/reduce/sum/u32/f32 run=1000", BOTH, reduce_by_key::<1000>),
    ("by-key/run-lengths/u32 run=16", BOTH, run_lengths),
    ("by-key/scan/sum/u32/u32 run=16", STD, scan_by_key),
    ("segmented-reduce/sum/f32 length=16", BOTH, |n, by| {
        reduce_segments(by, (steps(0, n), 16), op::Sum, (0.0, |a, b| a + b))
    }),
    ("segmented-reduce/max/i32 length=1000", BOTH, |n, by| {
        reduce_segments(by, (uniform(0, n), 1000), op::Max, (i32::MIN, i32::max))
    }),
    ("segmented-scan/sum/u32 length=16", BOTH, |n, by| {
        scan_segments(by, (uniform(0, n), 16), op::Sum, u32::wrapping_add)
    }),
    ("segmented-scan/sum/f32 length=1000", BOTH, |n, by| scan_segments(by, (steps(0, n), 1000), op::Sum, |a, b| a + b)),
    ("stream/sum/u32", BOTH, streamed_sum),
];

/// The baselines of a reduction.
fn fold<T: Copy + Send + Sync + Digest>(
    by: By,
    items: &[T],
    (identity, apply): (impl Fn() -> T + Send + Sync, impl Fn(T, T) -> T + Send + Sync),
) -> Result<Trial> {
    match by {
        Std => made(|| Ok(items.iter().copied().fold(identity(), &apply))),
        _ => made(|| Ok(items.par_iter().copied().reduce(&identity, &apply))),
    }
}

fn reduce<T: Plain + Number>(
    by: By,
    items: Vec<T>,
    op: impl Operator<T>,
    plain: (impl Fn() -> T + Send + Sync, impl Fn(T, T) -> T + Send + Sync),
) -> Result<Trial> {
    match (by, upload(&items)?) {
        (Devvec, x) => made(|| x.reduce(plain.0(), op)),
        _ => fold(by, &items, plain),
    }
}

fn streamed_sum(n: usize, by: By) -> Result<Trial> {
    let items = uniform::<u32>(0, n);
    match by {
        Devvec => made(|| Stream::from_slice(device(), &items).sum()),
        _ => fold(by, &items, (|| 0, u32::wrapping_add)),
    }
}

fn minmax(n: usize, by: By) -> Result<Trial> {
    let (items, none) = (uniform::<f32>(0, n), || (f32::INFINITY, f32::NEG_INFINITY));
    let widen = |a: (f32, f32), b: (f32, f32)| (a.0.min(b.0), a.1.max(b.1));
    match (by, upload(&items)?) {
        (Devvec, x) => made(|| x.minmax()),
        (Std, _) => made(|| Ok(items.iter().map(|&item| (item, item)).fold(none(), widen))),
        (Rayon, _) => made(|| Ok(items.par_iter().map(|&item| (item, item)).reduce(none, widen))),
    }
}

fn argmin(n: usize, by: By) -> Result<Trial> {
    let (items, lesser) = (uniform::<f32>(0, n), |a: (usize, f32), b: (usize, f32)| if b.1 < a.1 { b } else { a });
    match (by, upload(&items)?) {
        (Devvec, x) => made(|| x.argmin()),
        (Std, _) => made(|| Ok(items.iter().copied().enumerate().reduce(lesser))),
        (Rayon, _) => made(|| Ok(items.par_iter().copied().enumerate().reduce(|| (0, f32::INFINITY), lesser))),
    }
}

fn count(n: usize, by: By) -> Result<Trial> {
    let items = uniform::<u8>(0, n);
    match (by, upload(&items)?) {
        (Devvec, x) => made(|| x.count(7)),
        (Std, _) => made(|| Ok(items.iter().filter(|&&item| item == 7).count())),
        (Rayon, _) => made(|| Ok(items.par_iter().filter(|&&item| item == 7).count())),
    }
}

fn dot(n: usize, by: By) -> Result<Trial> {
    let (x, y) = (steps(0, n), steps(1, n));
    match by {
        Devvec => {
            let (x, y) = (upload(&x)?, upload(&y)?);
            made(|| x.dot(&y))
        }
        Std => made(|| Ok(x.iter().zip(&y).map(|(x, y)| x * y).sum::<f32>())),
        Rayon => made(|| Ok(x.par_iter().zip(&y).map(|(x, y)| x * y).sum::<f32>())),
    }
}

fn filtered_sum(n: usize, by: By) -> Result<Trial> {
    let (items, if_odd) = (uniform::<u32>(0, n), |&item: &u32| (item % 2 == 1).then_some(u64::from(item)));
    match (by, upload(&items)?) {
        (Devvec, x) => made(|| kernels::cpu::sum_of_odd(&x)),
        (Std, _) => made(|| Ok(items.iter().filter_map(if_odd).sum::<u64>())),
        (Rayon, _) => made(|| Ok(items.par_iter().filter_map(if_odd).sum::<u64>())),
    }
}

/// An inclusive scan in a plain loop.
fn accumulate<T: Copy>(items: &[T], output: &mut [T], apply: impl Fn(T, T) -> T) {
    let Some(mut total) = items.first().copied() else { return };
    output[0] = total;
    for (to, &item) in output[1..].iter_mut().zip(&items[1..]) {
        total = apply(total, item);
        *to = total;
    }
}

fn scan<T: Plain + Number>(by: By, items: Vec<T>, op: impl Operator<T>, apply: impl Fn(T, T) -> T) -> Result<Trial> {
    match (by, upload(&items)?) {
        (Devvec, x) => written(blank(items.len())?, |output| x.inclusive_scan_into(op, output)),
        _ => written_on_host(items.len(), |output| accumulate(&items, output, &apply)),
    }
}

fn reduce_by_key<const RUN: usize>(n: usize, by: By) -> Result<Trial> {
    let (keys, values) = (runs(RUN, n), steps(0, n));
    let total = |run: &[u32]| {
        let start = (run.as_ptr().addr() - keys.as_ptr().addr()) / size_of::<u32>();
        (run[0], values[start..start + run.len()].iter().sum::<f32>())
    };
    match by {
        Devvec => {
            let (keys, values) = (upload(&keys)?, upload(&values)?);
            made(|| keys.reduce_by_key(&values, op::Sum))
        }
        Std => made(|| Ok(keys.chunk_by(u32::eq).map(total).collect::<(Vec<_>, Vec<_>)>())),
        Rayon => made(|| Ok(keys.par_chunk_by(u32::eq).map(total).collect::<(Vec<_>, Vec<_>)>())),
    }
}

fn run_lengths(n: usize, by: By) -> Result<Trial> {
    let (keys, encode) = (runs(16, n), |run: &[u32]| (run[0], run.len()));
    match (by, upload(&keys)?) {
        (Devvec, x) => made(|| x.run_length_encode()),
        (Std, _) => made(|| Ok(keys.chunk_by(u32::eq).map(encode).collect::<(Vec<_>, Vec<_>)>())),
        (Rayon, _) => made(|| Ok(keys.par_chunk_by(u32::eq).map(encode).collect::<(Vec<_>, Vec<_>)>())),
    }
}

fn scan_by_key(n: usize, by: By) -> Result<Trial> {
    let (keys, values) = (runs(16, n), uniform::<u32>(0, n));
    if by == Devvec {
        let (keys, values) = (upload(&keys)?, upload(&values)?);
        return written(blank(n)?, |output| keys.inclusive_scan_by_key_into(&values, op::Sum, output));
    }
    written_on_host(n, |output| {
        let (mut previous, mut total) = (keys[0], 0u32);
        for ((to, &key), &value) in output.iter_mut().zip(&keys).zip(&values) {
            total = if key == previous { total.wrapping_add(value) } else { value };
            (*to, previous) = (total, key);
        }
    })
}

fn reduce_segments<T: Plain + Number>(
    by: By,
    (items, mean): (Vec<T>, usize),
    op: impl Operator<T>,
    (initial, apply): (T, impl Fn(T, T) -> T + Sync),
) -> Result<Trial> {
    let offsets = offsets(mean, items.len());
    let total = |ends: &[u32]| items[between(ends)].iter().copied().fold(initial, &apply);
    match by {
        Devvec => {
            let (x, offsets) = (upload(&items)?, upload(&offsets)?);
            made(|| x.reduce_segments(&offsets, initial, op))
        }
        Std => made(|| Ok(offsets.windows(2).map(total).collect::<Vec<_>>())),
        Rayon => made(|| Ok(offsets.par_windows(2).map(total).collect::<Vec<_>>())),
    }
}

fn scan_segments<T: Plain + Number>(
    by: By,
    (items, mean): (Vec<T>, usize),
    op: impl Operator<T>,
    apply: impl Fn(T, T) -> T + Sync,
) -> Result<Trial> {
    let (n, offsets) = (items.len(), offsets(mean, items.len()));
    let scan = |(output, ends): (&mut [T], &[u32])| accumulate(&items[between(ends)], output, &apply);
    match by {
        Devvec => {
            let (x, offsets) = (upload(&items)?, upload(&offsets)?);
            written(blank(n)?, |output| x.inclusive_scan_segments_into(&offsets, op, output))
        }
        Std => written_on_host(n, |output| segments_mut(output, &offsets).zip(offsets.windows(2)).for_each(scan)),
        Rayon => written_on_host(n, |output| {
            Vec::from_iter(segments_mut(output, &offsets)).into_par_iter().zip(offsets.par_windows(2)).for_each(scan)
        }),
    }
}
