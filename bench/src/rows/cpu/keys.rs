//! Unsorted keys.

use std::collections::HashMap;

use devvec::prelude::*;
use rayon::prelude::*;

use super::inputs::*;
use super::trial::{By::*, *};
use super::{BOTH, RAYON, Work};
use crate::{Result, data};

pub const WORKS: &[Work] = &[
    ("keys/sum/u32 ids=1000", BOTH, sums::<1000>),
    ("keys/sum/u32 ids=1000000", BOTH, sums::<1_000_000>),
    ("keys/look-up/u32 ids=1000000", RAYON, look_up::<1_000_000>),
];

/// Groups, whose checksum does not depend on their order.
struct Groups<G>(G);

fn unordered(groups: impl IntoIterator<Item = (u32, u32)>) -> u64 {
    groups.into_iter().fold(0, |sum, (key, total)| sum.wrapping_add(data::mix(key.into(), total.into())))
}

impl Digest for Groups<HashMap<u32, u32>> {
    fn digest(&self) -> Result<u64> {
        Ok(unordered(self.0.clone()))
    }
}

impl Digest for Groups<(DeviceVec<u32>, DeviceVec<u32>)> {
    fn digest(&self) -> Result<u64> {
        Ok(unordered(self.0.0.to_vec()?.into_iter().zip(self.0.1.to_vec()?)))
    }
}

/// What a look-up has found.
struct Found<F>(F);

impl Digest for Found<Vec<Option<u32>>> {
    fn digest(&self) -> Result<u64> {
        Ok(data::checksum(self.0.iter().map(|found| found.map_or(u64::MAX, u64::from))))
    }
}

impl Digest for Found<DeviceVec<Option<u32>>> {
    fn digest(&self) -> Result<u64> {
        Found(self.0.to_vec()?).digest()
    }
}

fn keys(stream: u64, n: usize, ids: u32) -> Vec<u32> {
    uniform::<u32>(stream, n).into_iter().map(|word| (word % ids).wrapping_mul(0x9E37_79B1)).collect()
}

fn sums<const IDS: u32>(n: usize, by: By) -> Result<Trial> {
    let (keys, values) = (keys(0, n, IDS), uniform::<u32>(1, n));
    let add = |mut sums: HashMap<u32, u32>, (key, value): (u32, u32)| {
        let sum = sums.entry(key).or_default();
        *sum = sum.wrapping_add(value);
        sums
    };
    let of =
        |(keys, values): (&[u32], &[u32])| keys.iter().copied().zip(values.iter().copied()).fold(HashMap::new(), add);
    let part = n.div_ceil(rayon::current_num_threads());
    match (by, upload(&keys)?, upload(&values)?) {
        (Devvec, keys, values) => made(|| keys.group_by(&values, op::Sum).map(Groups)),
        (Std, ..) => made(|| Ok(Groups(of((&keys, &values))))),
        _ => made(|| {
            let parts = keys.par_chunks(part).zip(values.par_chunks(part)).map(of);
            Ok(Groups(parts.reduce_with(|left, right| right.into_iter().fold(left, add)).unwrap_or_default()))
        }),
    }
}

/// Builds a map, and looks up every item. Half of those are there.
fn look_up<const IDS: u32>(n: usize, by: By) -> Result<Trial> {
    let (table, needles) = (Vec::from_iter((0..IDS).map(|id| id.wrapping_mul(0x9E37_79B1))), keys(0, n, 2 * IDS));
    match (by, upload(&table)?, upload(&needles)?) {
        (Devvec, table, needles) => made(|| DeviceMap::from_pairs(&table, &table)?.get_each(&needles).map(Found)),
        _ => made(|| {
            let map: HashMap<u32, u32> = table.iter().map(|&key| (key, key)).collect();
            Ok(Found(needles.par_iter().map(|key| map.get(key).copied()).collect::<Vec<_>>()))
        }),
    }
}
