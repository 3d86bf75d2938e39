//! Maps and searches.

use rayon::prelude::*;

use super::inputs::*;
use super::trial::{By::*, *};
use super::{BOTH, RAYON, Work};
use crate::{Result, kernels};

pub const WORKS: &[Work] = &[
    ("map/saxpy/f32", BOTH, saxpy),
    ("map/update/u32", BOTH, update),
    ("map/replace/u8", BOTH, replace),
    ("map/adjacent-difference/u32", BOTH, adjacent_difference),
    ("map/flat-map/u32", BOTH, flat_map),
    ("search/position/u32", BOTH, position),
    ("search/is-sorted/u32", BOTH, is_sorted),
    ("search/lower-bounds/u32 table=1000", RAYON, lower_bounds::<1000>),
    ("search/lower-bounds/u32 table=1000000", RAYON, lower_bounds::<1_000_000>),
];

fn saxpy(n: usize, by: By) -> Result<Trial> {
    let (x, y) = (uniform::<f32>(0, n), uniform::<f32>(1, n));
    let put = |((to, x), y): ((&mut f32, &f32), &f32)| *to = 2.5 * x + y;
    match by {
        Devvec => {
            let (x, y) = (upload(&x)?, upload(&y)?);
            written(blank(n)?, |output| kernels::pipeline::saxpy(2.5, &x, &y, output))
        }
        Std => written_on_host(n, |output| output.iter_mut().zip(&x).zip(&y).for_each(put)),
        Rayon => written_on_host(n, |output| output.par_iter_mut().zip(&x).zip(&y).for_each(put)),
    }
}

fn update(n: usize, by: By) -> Result<Trial> {
    let (items, scramble) = (uniform::<u32>(0, n), |item: &mut u32| *item ^= *item >> 7);
    match by {
        Devvec => changed_on_device(&items, |x| kernels::cpu::scramble(x)),
        Std => changed_on_host(&items, |x| x.iter_mut().for_each(scramble)),
        Rayon => changed_on_host(&items, |x| x.par_iter_mut().for_each(scramble)),
    }
}

fn replace(n: usize, by: By) -> Result<Trial> {
    let (items, replace) = (uniform::<u8>(0, n), |item: &mut u8| *item = if *item == 3 { 9 } else { *item });
    match by {
        Devvec => changed_on_device(&items, |x| x.replace(3, 9)),
        Std => changed_on_host(&items, |x| x.iter_mut().for_each(replace)),
        Rayon => changed_on_host(&items, |x| x.par_iter_mut().for_each(replace)),
    }
}

fn adjacent_difference(n: usize, by: By) -> Result<Trial> {
    let items = uniform::<u32>(0, n);
    let put = |(to, pair): (&mut u32, &[u32])| *to = pair[1].wrapping_sub(pair[0]);
    if by == Devvec {
        let x = upload(&items)?;
        return written(blank(n)?, |output| x.adjacent_difference_into(output));
    }
    written_on_host(n, |output| {
        output[0] = items[0];
        match by {
            Std => output[1..].iter_mut().zip(items.windows(2)).for_each(put),
            _ => output[1..].par_iter_mut().zip(items.par_windows(2)).for_each(put),
        }
    })
}

fn flat_map(n: usize, by: By) -> Result<Trial> {
    let (items, count_up) = (uniform::<u32>(0, n / 3 * 2), |&item: &u32| (0..item % 4).map(move |rank| item ^ rank));
    match (by, upload(&items)?) {
        (Devvec, x) => made(|| kernels::cpu::count_up(&x)),
        (Std, _) => made(|| Ok(items.iter().flat_map(count_up).collect::<Vec<_>>())),
        (Rayon, _) => made(|| Ok(items.par_iter().flat_map_iter(count_up).collect::<Vec<_>>())),
    }
}

fn position(n: usize, by: By) -> Result<Trial> {
    let items = rising(0, n);
    let wanted = items[n / 10 * 9];
    match (by, upload(&items)?) {
        (Devvec, x) => made(|| x.position(wanted)),
        (Std, _) => made(|| Ok(items.iter().position(|&item| item == wanted))),
        (Rayon, _) => made(|| Ok(items.par_iter().position_first(|&item| item == wanted))),
    }
}

fn is_sorted(n: usize, by: By) -> Result<Trial> {
    let items = rising(0, n);
    match (by, upload(&items)?) {
        (Devvec, x) => made(|| x.is_sorted()),
        (Std, _) => made(|| Ok(items.is_sorted())),
        (Rayon, _) => made(|| Ok(items.par_windows(2).all(|pair| pair[0] <= pair[1]))),
    }
}

fn lower_bounds<const TABLE: usize>(n: usize, by: By) -> Result<Trial> {
    let (table, needles) = (rising(0, TABLE), below(2 * TABLE, n));
    if by == Devvec {
        let (table, needles) = (upload(&table)?, upload(&needles)?);
        return written(blank(n)?, |output| table.lower_bounds_into(&needles, output));
    }
    written_on_host(n, |output| {
        output.par_iter_mut().zip(&needles).for_each(|(to, needle)| *to = table.partition_point(|item| item < needle))
    })
}
