//! Filling, copying and arranging.

use std::hint::black_box;
use std::iter;

use rayon::prelude::*;

use super::inputs::*;
use super::trial::{By::*, *};
use super::{BOTH, STD, Work};
use crate::{Result, data};

pub const WORKS: &[Work] = &[
    ("fill-copy/fill/u32", BOTH, fill::<u32>),
    ("fill-copy/fill/b3", BOTH, fill::<B3>),
    ("fill-copy/copy/u32", BOTH, copy),
    ("fill-copy/insert/u32", STD, insert::<u32>),
    ("fill-copy/insert/b3", STD, insert::<B3>),
    ("fill-copy/remove/u32", STD, remove),
    ("arrange/reverse/u8", STD, reverse::<u8>),
    ("arrange/reverse/u32", STD, reverse::<u32>),
    ("arrange/reverse/b3", STD, reverse::<B3>),
    ("arrange/rotate/u32", STD, rotate::<u32>),
    ("arrange/rotate/b3", STD, rotate::<B3>),
    ("arrange/gather/u32", BOTH, gather::<u32>),
    ("arrange/gather/b3", BOTH, gather::<B3>),
    ("arrange/scatter/u32", STD, scatter::<u32>),
    ("arrange/scatter/b3", STD, scatter::<B3>),
    ("arrange/scatter/b12", STD, scatter::<B12>),
    ("arrange/expand/u32 count=2", BOTH, expand::<u32, 2>),
    ("arrange/expand/u32 count=100", BOTH, expand::<u32, 100>),
    ("arrange/expand/b3 count=8", BOTH, expand::<B3, 8>),
    ("arrange/shuffle/u32", STD, shuffle::<u32>),
    ("arrange/shuffle/b3", STD, shuffle::<B3>),
];

fn fill<T: Plain>(n: usize, by: By) -> Result<Trial> {
    let item = black_box(data::uniform::<T>(0, 0));
    match by {
        Devvec => written(blank(n)?, |output| output.fill(item)),
        Std => written_on_host(n, |output| output.fill(item)),
        Rayon => written_on_host(n, |output| output.par_iter_mut().for_each(move |slot| *slot = item)),
    }
}

fn copy(n: usize, by: By) -> Result<Trial> {
    let items = uniform::<u32>(0, n);
    match (by, upload(&items)?) {
        (Devvec, x) => written(blank(n)?, |output| output.copy_from(&x)),
        (Std, _) => written_on_host(n, |output| output.copy_from_slice(&items)),
        (Rayon, _) => written_on_host(n, |output| output.par_iter_mut().zip(&items).for_each(|(to, from)| *to = *from)),
    }
}

fn insert<T: Plain>(n: usize, by: By) -> Result<Trial> {
    let items = uniform::<T>(0, n);
    match by {
        Devvec => changed_on_device(&items, |x| x.insert(5, items[0])),
        _ => changed_on_host(&items, |x| x.insert(5, items[0])),
    }
}

fn remove(n: usize, by: By) -> Result<Trial> {
    match by {
        Devvec => changed_on_device(&uniform::<u32>(0, n), |x| x.remove(5)),
        _ => changed_on_host(&uniform::<u32>(0, n), |x| x.remove(5)),
    }
}

fn reverse<T: Plain>(n: usize, by: By) -> Result<Trial> {
    match by {
        Devvec => changed_on_device(&uniform::<T>(0, n), |x| x.reverse()),
        _ => changed_on_host(&uniform::<T>(0, n), |x| x.reverse()),
    }
}

fn rotate<T: Plain>(n: usize, by: By) -> Result<Trial> {
    match by {
        Devvec => changed_on_device(&uniform::<T>(0, n), |x| x.rotate_left(n / 100 * 37)),
        _ => changed_on_host(&uniform::<T>(0, n), |x| x.rotate_left(n / 100 * 37)),
    }
}

fn gather<T: Plain>(n: usize, by: By) -> Result<Trial> {
    let (items, indices) = (uniform::<T>(0, n), below(n, n));
    let fetch = |(to, &index): (&mut T, &u32)| *to = items[index as usize];
    match by {
        Devvec => {
            let (x, indices) = (upload(&items)?, upload(&indices)?);
            written(blank(n)?, |output| x.gather_into(&indices, output))
        }
        Std => written_on_host(n, |output| output.iter_mut().zip(&indices).for_each(fetch)),
        Rayon => written_on_host(n, |output| output.par_iter_mut().zip(&indices).for_each(fetch)),
    }
}

fn scatter<T: Plain>(n: usize, by: By) -> Result<Trial> {
    let (items, indices) = (uniform::<T>(0, n), tabulated(n, |index| data::permuted(index, n)));
    if by == Devvec {
        let (x, indices) = (upload(&items)?, upload(&indices)?);
        return written(blank(n)?, |output| x.scatter(&indices, output));
    }
    written_on_host(n, |output| indices.iter().zip(&items).for_each(|(&index, &item)| output[index as usize] = item))
}

/// Makes about `n` items, from counts of up to twice the mean.
fn expand<T: Plain, const MEAN: usize>(n: usize, by: By) -> Result<Trial> {
    let (items, counts) = (uniform::<T>(0, n / MEAN), below(2 * MEAN + 1, n / MEAN));
    let copies = |(&item, &count): (&T, &u32)| iter::repeat_n(item, count as usize);
    match by {
        Devvec => {
            let (x, counts) = (upload(&items)?, upload(&counts)?);
            made(|| x.expand(&counts))
        }
        Std => made(|| {
            let mut output = Vec::with_capacity(counts.iter().map(|&count| count as usize).sum());
            items.iter().zip(&counts).for_each(|pair| output.extend(copies(pair)));
            Ok(output)
        }),
        Rayon => made(|| Ok(items.par_iter().zip(&counts).flat_map_iter(copies).collect::<Vec<_>>())),
    }
}

/// Shuffled items. The two sides give different orders, so the checksum covers which items there are, and whether nearly
/// all have moved.
struct Shuffled<'a, S, T>(S, &'a [T]);

impl<T: Plain> Digest for Shuffled<'_, Vec<T>, T> {
    fn digest(&self) -> Result<u64> {
        let stayed = self.0.par_iter().zip(self.1).filter(|(after, before)| after.bits() == before.bits()).count();
        let sum = self.0.par_iter().map(|item| data::mix(0, item.bits())).reduce(|| 0, u64::wrapping_add);
        (stayed < self.1.len() / 1000, sum).digest()
    }
}

impl<T: Plain> Digest for Shuffled<'_, devvec::DeviceVec<T>, T> {
    fn digest(&self) -> Result<u64> {
        Shuffled(self.0.to_vec()?, self.1).digest()
    }
}

/// The baseline is Fisher and Yates's, with SplitMix64 and no rejection.
fn shuffle<T: Plain>(n: usize, by: By) -> Result<Trial> {
    let items = uniform::<T>(0, n);
    if by == Devvec {
        return written(Shuffled(upload(&items)?, &items), |x| x.0.shuffle(7));
    }
    written(Shuffled(items.clone(), &items), |Shuffled(x, _)| {
        for last in (1..n).rev() {
            x.swap(last, ((u128::from(data::uniform::<u64>(7, last)) * (last as u128 + 1)) >> 64) as usize);
        }
        Ok(())
    })
}
