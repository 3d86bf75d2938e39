//! Sorts, and the selection of the greatest items.

use std::cmp::{Ordering, Reverse};

use devvec::Number;
use rayon::prelude::*;

use super::inputs::*;
use super::trial::{By::*, *};
use super::{BOTH, RAYON, STD, Work};
use crate::{Result, kernels};

pub const WORKS: &[Work] = &[
    ("radix-sort/keys/u32", BOTH, |n, by| sort(by, uniform(0, n), u32::cmp)),
    ("radix-sort/keys/u64", RAYON, |n, by| sort(by, uniform(0, n), u64::cmp)),
    ("radix-sort/keys/f32", RAYON, |n, by| sort(by, uniform(0, n), f32::total_cmp)),
    ("radix-sort/keys/u32 keys=few", BOTH, |n, by| sort(by, below(16, n), u32::cmp)),
    ("radix-sort/pairs/u32/u32", RAYON, sort_pairs),
    ("top-k/keys/u32 k=100", STD, top_k),
    ("top-k/median/f32", STD, median),
    ("segmented-sort/keys/u32 length=16", RAYON, sort_segments::<16>),
    ("segmented-sort/keys/u32 length=1000", RAYON, sort_segments::<1000>),
    ("merge-sort/u32", RAYON, merge_sort),
];

fn sort<T: Plain + Number>(by: By, items: Vec<T>, compare: impl Fn(&T, &T) -> Ordering + Sync) -> Result<Trial> {
    match by {
        Devvec => changed_on_device(&items, |x| x.sort()),
        Std => changed_on_host(&items, |x| x.sort_unstable_by(&compare)),
        Rayon => changed_on_host(&items, |x| x.par_sort_unstable_by(&compare)),
    }
}

/// Pairs that are stored side by side, with the checksum of their two columns.
struct Pairs(Vec<(u32, u32)>);

impl Digest for Pairs {
    fn digest(&self) -> Result<u64> {
        self.0.par_iter().copied().collect::<(Vec<_>, Vec<_>)>().digest()
    }
}

fn sort_pairs(n: usize, by: By) -> Result<Trial> {
    let (keys, values) = (uniform::<u32>(0, n), uniform::<u32>(1, n));
    if by == Devvec {
        return changed(|| Ok((upload(&keys)?, upload(&values)?)), |(keys, values)| keys.sort_with_values(values));
    }
    let sort = |pairs: &mut Pairs| {
        pairs.0.par_sort_by_key(|pair| pair.0);
        Ok(())
    };
    changed(|| Ok(Pairs(tabulated(n, |index| (keys[index], values[index])))), sort)
}

/// The baseline keeps the greatest so far in a heap.
fn top_k(n: usize, by: By) -> Result<Trial> {
    let (items, k) = (uniform::<u32>(0, n), 100);
    match (by, upload(&items)?) {
        (Devvec, x) => made(|| x.top_k(k)),
        _ => made(|| {
            let mut heap = std::collections::BinaryHeap::from_iter(items[..k].iter().copied().map(Reverse));
            for &item in &items[k..] {
                if let Some(mut least) = heap.peek_mut().filter(|least| least.0 < item) {
                    *least = Reverse(item);
                }
            }
            Ok(Vec::from_iter(heap.into_sorted_vec().into_iter().map(|item| item.0)))
        }),
    }
}

/// Both sides leave the items as they are, so the baseline selects in a copy, whose memory it has already.
fn median(n: usize, by: By) -> Result<Trial> {
    let (items, mut copy) = (uniform::<f32>(0, n), Vec::new());
    match (by, upload(&items)?) {
        (Devvec, x) => made(|| x.kth_smallest(n / 2)),
        _ => made(|| {
            copy.clone_from(&items);
            Ok(*copy.select_nth_unstable_by(n / 2, f32::total_cmp).1)
        }),
    }
}

fn sort_segments<const MEAN: usize>(n: usize, by: By) -> Result<Trial> {
    let (items, offsets) = (uniform::<u32>(0, n), offsets(MEAN, n));
    match (by, upload(&offsets)?) {
        (Devvec, offsets) => changed_on_device(&items, |x| x.sort_segments(&offsets)),
        _ => changed_on_host(&items, |x| {
            Vec::from_iter(segments_mut(x, &offsets)).into_par_iter().for_each(<[u32]>::sort_unstable)
        }),
    }
}

fn merge_sort(n: usize, by: By) -> Result<Trial> {
    match by {
        Devvec => changed_on_device(&uniform::<u32>(0, n), |x| kernels::sort::merge_sort_numbers::<u32>(x)),
        _ => changed_on_host(&uniform::<u32>(0, n), |x| x.par_sort_by(u32::cmp)),
    }
}
