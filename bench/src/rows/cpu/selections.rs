//! Filters, merges and sets.

use std::cmp::Ordering;

use rayon::prelude::*;

use super::inputs::*;
use super::trial::{By::*, *};
use super::{BOTH, STD, Work};
use crate::{Result, data};

pub const WORKS: &[Work] = &[
    ("select/range/u32 kept=1", BOTH, filter::<1>),
    ("select/range/u32 kept=50", BOTH, filter::<50>),
    ("select/range/u32 kept=99", BOTH, filter::<99>),
    ("select/retain/u32 kept=99", STD, retain),
    ("select/partition/u32", BOTH, partition),
    ("select/mask/b3", BOTH, mask),
    ("select/dedup/u32 run=16", STD, dedup),
    ("merge/merge/u32", STD, merge),
    ("merge/intersection/u32", STD, intersection),
];

fn filter<const KEPT: u64>(n: usize, by: By) -> Result<Trial> {
    let (items, bound) = (uniform::<u32>(0, n), data::threshold(KEPT));
    match (by, upload(&items)?) {
        (Devvec, x) => made(|| x.filter_range(..bound)),
        (Std, _) => made(|| Ok(items.iter().copied().filter(|&item| item < bound).collect::<Vec<_>>())),
        (Rayon, _) => made(|| Ok(items.par_iter().copied().filter(|&item| item < bound).collect::<Vec<_>>())),
    }
}

fn retain(n: usize, by: By) -> Result<Trial> {
    let (items, bound) = (uniform::<u32>(0, n), data::threshold(99));
    match by {
        Devvec => changed_on_device(&items, |x| x.retain_range(..bound)),
        _ => changed_on_host(&items, |x| x.retain(|&item| item < bound)),
    }
}

fn partition(n: usize, by: By) -> Result<Trial> {
    let (items, bound) = (uniform::<u32>(0, n), data::threshold(50));
    match (by, upload(&items)?) {
        (Devvec, x) => made(|| x.partition_range(..bound)),
        (Std, _) => made(|| Ok(items.iter().partition::<Vec<u32>, _>(|&&item| item < bound))),
        (Rayon, _) => made(|| Ok(items.par_iter().partition::<Vec<u32>, Vec<u32>, _>(|&&item| item < bound))),
    }
}

fn mask(n: usize, by: By) -> Result<Trial> {
    let (items, mask) = (uniform::<B3>(0, n), uniform::<bool>(1, n));
    let kept = |(&item, &flag): (&B3, &bool)| flag.then_some(item);
    match by {
        Devvec => {
            let (x, mask) = (upload(&items)?, upload(&mask)?);
            made(|| x.filter_mask(&mask))
        }
        Std => made(|| Ok(items.iter().zip(&mask).filter_map(kept).collect::<Vec<_>>())),
        Rayon => made(|| Ok(items.par_iter().zip(&mask).filter_map(kept).collect::<Vec<_>>())),
    }
}

fn dedup(n: usize, by: By) -> Result<Trial> {
    match by {
        Devvec => changed_on_device(&runs(16, n), |x| x.dedup()),
        _ => changed_on_host(&runs(16, n), Vec::dedup),
    }
}

fn merge(n: usize, by: By) -> Result<Trial> {
    let (left, right) = (rising(0, n / 2), rising(1, n / 2));
    if by == Devvec {
        let (left, right) = (upload(&left)?, upload(&right)?);
        return made(|| left.merge(&right));
    }
    made(|| {
        let (mut merged, mut i, mut j) = (Vec::with_capacity(n), 0, 0);
        while i < left.len() && j < right.len() {
            let takes_right = right[j] < left[i];
            merged.push(if takes_right { right[j] } else { left[i] });
            (i, j) = (i + usize::from(!takes_right), j + usize::from(takes_right));
        }
        merged.extend(left[i..].iter().chain(&right[j..]));
        Ok(merged)
    })
}

fn intersection(n: usize, by: By) -> Result<Trial> {
    let (left, right) = (rising(0, n / 2), rising(1, n / 2));
    if by == Devvec {
        let (left, right) = (upload(&left)?, upload(&right)?);
        return made(|| left.intersection(&right));
    }
    made(|| {
        let (mut common, mut i, mut j) = (Vec::new(), 0, 0);
        while i < left.len() && j < right.len() {
            match left[i].cmp(&right[j]) {
                Ordering::Less => i += 1,
                Ordering::Greater => j += 1,
                Ordering::Equal => {
                    common.push(left[i]);
                    (i, j) = (i + 1, j + 1);
                }
            }
        }
        Ok(common)
    })
}
