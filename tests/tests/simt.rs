//! Block kernels against sequential Rust, in blocks of any size.

#![cfg(not(miri))]

#[path = "../kernels/simt.rs"]
mod kernels;

use devvec::prelude::*;
use devvec::{Grid, Result};
use devvec_tests::*;
use kernels::{Affine, IDENTITY, compose};
use proptest::prelude::*;

/// A launch in one dimension, in which the groups that work together are blocks or warps.
#[derive(Clone, Copy, Debug)]
struct Launch {
    blocks: usize,
    threads: usize,
    by_warps: bool,
    offset: usize,
    seed: u64,
}

impl Launch {
    fn grid(self) -> Grid {
        Grid::new(self.blocks, self.threads)
    }

    /// So many items for each thread, but with the last tile cut short.
    fn ragged(self, each: usize) -> usize {
        self.blocks * self.threads * each - self.seed as usize % (self.threads * each)
    }

    /// Each group's items, of which a thread has so many.
    fn groups<T>(self, items: &[T], each: usize) -> impl Iterator<Item = &[T]> {
        items
            .chunks(self.threads * each)
            .flat_map(move |block| block.chunks(if self.by_warps { 32 * each } else { usize::MAX }))
    }
}

fn check_launches(cases: u32, property: impl Fn(Launch) -> Result<()>) {
    for threads in [1, 1024] {
        property(Launch { blocks: 1, threads, by_warps: false, offset: 0, seed: 0 }).unwrap();
    }
    let threads = prop_oneof![1..300usize, (1..9usize).prop_map(|warps| 32 * warps)];
    let launches = (1..4usize, threads, any::<bool>(), prop_oneof![Just(0), 0..17usize], any::<u64>());
    check(cases, launches, |(blocks, threads, by_warps, offset, seed)| {
        property(Launch { blocks, threads, by_warps, offset, seed })
    });
}

fn affine(bits: u64) -> Affine {
    Affine { a: bits as u32 | 1, b: (bits >> 32) as u16 % 50, is_odd: bits >> 63 == 1 }
}

#[test]
fn threads_know_their_places_in_three_dimensions() -> Result<()> {
    type Kernel = fn(Grid, &mut DeviceSlice<[[usize; 3]; 5]>) -> Result<()>;
    let cases: [(Kernel, _, _); 4] = [
        (kernels::places, [3, 1, 1], [70, 1, 1]),
        (kernels::places, [2, 3, 1], [16, 9, 1]),
        (kernels::places, [1, 2, 3], [3, 2, 64]),
        (kernels::fixed_places, [2, 2, 2], [5, 3, 7]),
    ];
    let all = |[x, y, z]: [usize; 3]| (0..x * y * z).map(move |at| [at % x, at / x % y, at / x / y]);
    for (kernel, blocks, threads) in cases {
        let expected = Vec::from_iter(all(blocks).flat_map(|block| {
            all(threads).map(move |own| {
                [own, threads, block, blocks, [0, 1, 2].map(|axis| block[axis] * threads[axis] + own[axis])]
            })
        }));
        let mut out = Guarded::blank(expected.len(), 1, [[9; 3]; 5]);
        kernel(Grid::new(<(_, _, _)>::from(blocks), <(_, _, _)>::from(threads)), &mut out.view_mut())?;
        out.assert_holds(&expected);
    }
    Ok(())
}

#[test]
fn reductions_and_scans_keep_the_order_of_their_operands() {
    check_launches(24, |launch| {
        let (items, initial) = (random(launch.seed, launch.blocks * launch.threads, affine), affine(!launch.seed));
        let mut out = Guarded::blank(items.len(), launch.offset, [IDENTITY; 5]);
        kernels::combine(launch.grid(), &upload(&items), initial, launch.by_warps, &mut out.view_mut())?;
        let expected = launch.groups(&items, 1).flat_map(|group| {
            let (total, last) = (group.iter().copied().fold(IDENTITY, compose), group[group.len() - 1]);
            group.iter().scan(IDENTITY, move |through, &item| {
                let before = std::mem::replace(through, compose(*through, item));
                Some([*through, compose(initial, before), compose(initial, total), total, last])
            })
        });
        out.assert_holds(&Vec::from_iter(expected));
        Ok(())
    });
}

#[test]
fn blocks_of_a_fixed_size_reduce_in_order() -> Result<()> {
    fn of<const THREADS: usize>() -> Result<()> {
        let items = random(THREADS as u64, 6 * THREADS, affine);
        let fold = |items: &[Affine]| items.iter().copied().fold(IDENTITY, compose);
        let mut out = upload(&[[IDENTITY; 2]; THREADS]);
        kernels::reduce_fixed::<THREADS>(Grid::new(1, THREADS), &upload(&items), &mut out)?;
        assert_eq!(out.to_vec()?, [[fold(&items[..THREADS]), fold(&items)]; THREADS]);
        Ok(())
    }
    of::<64>().and(of::<100>()).and(of::<1024>())
}

#[test]
fn tiles_are_loaded_scanned_and_stored() {
    fn of<T: Sample, const N: usize>() {
        check_launches(12, |launch| {
            let (items, one) = (random(launch.seed, launch.ragged(N), T::sample), T::ONE);
            let (input, mut out) =
                (Guarded::new(&items, launch.offset / 2, one), Guarded::blank(items.len(), launch.offset, one));
            kernels::sum_tiles::<T, N>(launch.grid(), &input.view(), launch.by_warps, &mut out.view_mut())?;
            let expected = launch.groups(&items, N).flat_map(|tile| {
                let total = tile.iter().fold(T::ZERO, |total, &item| total.add_to(item));
                tile.iter().scan(T::ZERO, move |through, &item| {
                    let before = std::mem::replace(through, through.add_to(item));
                    [before, one, one, total, total].into_iter().fold(*through, T::add_to).into()
                })
            });
            out.assert_holds(&Vec::from_iter(expected));
            Ok(())
        });
    }
    [of::<u8, 3>, of::<i16, 16>, of::<u32, 4>, of::<f32, 8>, of::<i64, 7>].iter().for_each(|check| check());
}

#[test]
fn tiles_of_numbers_are_sorted() {
    fn of<T: Sample, const N: usize>(greatest: T) {
        check_launches(10, |launch| {
            let items = random(launch.seed, launch.ragged(N), T::sample);
            let mut sorted = Guarded::new(&items, launch.offset, T::ONE);
            kernels::sort_tiles::<T, N>(launch.grid(), &mut sorted.view_mut(), greatest, launch.by_warps)?;
            let mut tiles = Vec::from_iter(launch.groups(&items, N).map(<[T]>::to_vec));
            tiles.iter_mut().for_each(|tile| tile.sort_by(|a, b| a.partial_cmp(b).unwrap()));
            sorted.assert_holds(&tiles.concat());
            Ok(())
        });
    }
    of::<i8, 1>(i8::MAX);
    of::<u8, 2>(u8::MAX);
    of::<i16, 12>(i16::MAX);
    of::<u32, 8>(u32::MAX);
    of::<f32, 6>(f32::INFINITY);
    of::<i64, 5>(i64::MAX);
}

#[test]
fn floats_sort_by_their_total_order() -> Result<()> {
    let mut floats = [f32::NAN, 0.0, -0.0, f32::INFINITY, -f32::NAN, -1.5, f32::NEG_INFINITY, 1e-45].repeat(30);
    let mut sorted = upload(&floats);
    kernels::sort_tiles::<f32, 6>(Grid::new(1, 40), &mut sorted, 0.0, false)?;
    floats.sort_by(f32::total_cmp);
    assert!(sorted.to_vec()?.iter().zip(floats).all(|(actual, expected)| actual.to_bits() == expected.to_bits()));
    Ok(())
}

#[test]
fn tiles_of_records_are_sorted_stably() {
    fn of<const N: usize>() {
        check_launches(12, |launch| {
            let items = random(launch.seed, launch.ragged(N), affine);
            let mut out = Guarded::blank(items.len(), launch.offset, IDENTITY);
            kernels::sort_records::<N>(launch.grid(), &upload(&items), launch.by_warps, &mut out.view_mut())?;
            let mut tiles = Vec::from_iter(launch.groups(&items, N).map(<[Affine]>::to_vec));
            tiles.iter_mut().for_each(|tile| tile.sort_by_key(|item| item.b));
            out.assert_holds(&tiles.concat());
            Ok(())
        });
    }
    [of::<1>, of::<4>, of::<5>].iter().for_each(|check| check());
}

#[test]
fn a_striped_tile_leaves_out_what_is_past_the_end() -> Result<()> {
    let items = random(0, 1000, |bits| [bits as u8, (bits >> 8) as u8, 1]);
    let mut out = Guarded::blank(items.len(), 3, [0; 3]);
    kernels::copy_striped(Grid::new(4, 96), &upload(&items), &mut out.view_mut())?;
    out.assert_holds(&items);
    Ok(())
}

#[test]
fn lanes_shuffle_and_vote() {
    check_launches(24, |launch| {
        let (items, by) = (random(launch.seed, launch.blocks * launch.threads, |bits| bits), launch.seed as usize % 40);
        let mut out = upload(&vec![Default::default(); items.len()]);
        kernels::shuffle_and_vote(launch.grid(), &upload(&items), by, &mut out)?;
        let count = |items: &[u64]| items.iter().filter(|&item| item % 3 == 0).count();
        let mut expected = Vec::new();
        for (block, warp) in
            items.chunks(launch.threads).flat_map(|block| block.chunks(32).map(move |warp| (block, warp)))
        {
            let ballot = warp.iter().rfold(0, |bits, item| bits << 1 | u32::from(item % 3 == 0));
            let votes = [count(warp) > 0, count(warp) == warp.len(), count(block) > 0, count(block) == 0];
            expected.extend((0..warp.len()).map(|lane| {
                let others = [by % warp.len(), lane.wrapping_sub(by), lane + by, lane ^ by];
                (
                    others.map(|other| *warp.get(other).unwrap_or(&warp[lane])),
                    ballot,
                    [count(warp), count(block)],
                    votes,
                )
            }));
        }
        assert_same(&out.to_vec()?, &expected);
        Ok(())
    });
}

#[test]
fn atomics_work_in_static_and_sized_shared_memory() {
    check_launches(12, |launch| {
        let (items, bins) =
            (random(launch.seed, launch.ragged(1), |bits| bits as i64 >> 20), 1 + launch.seed as usize % 700);
        let (mut counts, mut least, mut sum) = (upload(&vec![0; bins]), upload(&[0]), upload(&[0.0]));
        kernels::histogram(launch.grid(), &upload(&items), bins, &mut counts, &mut least, &mut sum)?;
        let mut expected = vec![0; bins];
        items.iter().for_each(|item| expected[item.unsigned_abs() as usize % bins] += 1);
        assert_same(&counts.to_vec()?, &expected);
        assert_eq!((least.get(0)?, sum.get(0)?), (items.iter().copied().fold(0, i64::min), items.len() as f64 / 2.0));
        Ok(())
    });
}

#[test]
fn shared_memory_starts_as_zeros_in_every_block() -> Result<()> {
    let blocks = if device().kind() == devvec::DeviceKind::Cuda && !is_small() { 2000 } else { 8 };
    // The second is past the 48 KiB that a kernel gets without asking.
    for len in [3, 9001] {
        let mut found = upload(&[0, 0]);
        kernels::dirty(Grid::new(blocks, 100), len, &mut found)?;
        assert_eq!(found.to_vec()?, [(blocks * len) as u32, 0]);
    }
    Ok(())
}

#[test]
fn enums_with_data_go_through_shared_memory() -> Result<()> {
    let items = random(0, 192, |bits| Some(bits).filter(|bits| bits % 5 == 0));
    let mut reversed = upload(&items);
    kernels::reverse_options(Grid::new(3, 64), &mut reversed)?;
    let filled = items
        .chunks(64)
        .flat_map(|tile| tile.iter().rev().scan(None, |last, item| (*last = item.or(*last), Some(*last)).1));
    assert_same(&reversed.to_vec()?, &Vec::from_iter(filled));
    Ok(())
}

#[test]
fn kernels_run_in_loops_with_scalars_and_views() -> Result<()> {
    let (device, items) = (Device::auto()?, random(0, 35, |bits| bits as i32 % 100));
    let (input, mut sum) = (DeviceVec::from_slice(&device, &items)?, DeviceVec::zeros(&device, 50)?);
    let (by, mut grids) =
        (DeviceVec::from_slice(&device, &[1, 2])?.on_device().sum()?, [(4, 2), (8, 8), (1, 3)].into_iter().cycle());
    let (before, rounds) = (device.counters(), 150);
    device.repeat(rounds, || {
        let scaled = kernels::HostScaled { input: input.as_matrix(5, 7)?, by: &by };
        kernels::add_scaled(Grid::covering((7, 5), grids.next().unwrap()), scaled, sum.as_pitched_matrix_mut(5, 7, 10)?)
    })?;
    assert!(device.counters().waits - before.waits <= 1);
    let rows = items.chunks(7).flat_map(|row| row.iter().map(|item| item * 3 * rounds as i32).chain([0; 3]));
    assert_same(&sum.to_vec()?, &Vec::from_iter(rows));
    Ok(())
}

#[test]
fn a_closure_can_store_by_index_but_a_pipelines_body_cannot() -> Result<()> {
    let items = random(0, 5000, |bits| bits as u32);
    let mut out = Guarded::blank(items.len(), 1, 0);
    kernels::reversed(&upload(&items), &mut out.view_mut())?;
    assert_fails(kernels::eager_store(&upload(&items), &mut out.view_mut()), &["outside a closure", "simt.rs"]);
    out.assert_holds(&Vec::from_iter(items.into_iter().rev()));
    Ok(())
}
