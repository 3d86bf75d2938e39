//! The paths of the CPU back end that only long inputs, many threads or short memory reach.

use std::fmt::Debug;

use devvec::prelude::*;
use devvec::{DeviceKind, Number, Result, Storable, Stream};
use devvec_tests::*;

/// Runs a test on the CPU in pools of several sizes. The other back ends have nothing to add.
fn in_pools(test: impl Fn(&Device) -> Result<()> + Sync) -> Result<()> {
    for threads in [1, 2, 16].into_iter().filter(|_| device().kind() == DeviceKind::Cpu) {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| test(&Device::cpu()))?;
    }
    Ok(())
}

/// Runs `work` with no memory to spare beyond so many bytes.
fn within<R>(device: &Device, spare: usize, work: impl FnOnce() -> Result<R>) -> Result<R> {
    device.set_memory_limit(Some(device.memory_usage()?.in_use + spare))?;
    let outcome = work();
    device.set_memory_limit(None).and(outcome)
}

#[track_caller]
fn holds<T: Storable + PartialEq + Debug>(actual: &DeviceSlice<T>, expected: &[T]) -> Result<()> {
    actual.to_vec().map(|actual| assert_same(&actual, expected))
}

fn triple(bits: u64) -> [u8; 3] {
    [bits as u8, (bits >> 8) as u8, (bits >> 16) as u8]
}

#[test]
fn items_move_over_each_other_by_any_distance() -> Result<()> {
    let (items, len) = (random(1, 4 * longest() + 1, triple), 4 * longest() + 1);
    in_pools(|device| {
        for distance in [1, 700, 5000, 10_922, 10_923, 40_001, len / 3, len / 2, len / 8 * 5].map(|far| far % len) {
            let (mut x, mut expected) = (DeviceVec::from_slice(device, &items)?, items.clone());
            within(device, 0, || {
                x.rotate_left(distance).map(|()| expected.rotate_left(distance))?;
                x.slice_mut(1..)?.rotate_right(distance).map(|()| expected[1..].rotate_right(distance))?;
                holds(&x, &expected)?;
                x.copy_within(distance.., 0).map(|()| expected.copy_within(distance.., 0))?;
                holds(&x, &expected)?;
                x.copy_within(..len - distance, distance).map(|()| expected.copy_within(..len - distance, distance))?;
                x.reverse().map(|()| expected.reverse())?;
                holds(&x, &expected)
            })?;
        }
        Ok(())
    })
}

#[test]
fn a_shuffle_follows_the_permutation() -> Result<()> {
    in_pools(|device| {
        for len in [1, 3, 1025, 4097, longest() / 2] {
            let mut x = DeviceVec::sequence(device, len, 0usize, 1)?;
            x.shuffle(9)?;
            holds(&x, &Vec::from_iter((0..len).map(|index| devvec::kernel::Random::new(9).permuted(index, len))))?;
        }
        Ok(())
    })
}

#[test]
fn an_expansion_is_cut_anywhere() -> Result<()> {
    let mut counts = random(2, longest() / 3, |bits| [0, 0, 1, 2, 9, 40][bits as usize % 6]);
    counts[100] = 5 * longest() as u32;
    counts[200..longest() / 4].fill(0);
    let items = random(3, counts.len(), u32::sample);
    let expected = Vec::from_iter(items.iter().zip(&counts).flat_map(|(&item, &count)| vec![item; count as usize]));
    in_pools(|device| {
        holds(&DeviceVec::from_slice(device, &items)?.expand(&DeviceVec::from_slice(device, &counts)?)?, &expected)
    })
}

#[test]
fn a_filter_in_place_goes_in_waves() -> Result<()> {
    let items = random(4, 3 * longest(), |bits| bits % 5);
    let (triples, mask) = (random(5, items.len(), triple), Vec::from_iter(items.iter().map(|&item| item > 0)));
    in_pools(|device| {
        let (mut x, mut expected) = (DeviceVec::from_slice(device, &items)?, items.clone());
        x.retain_range(..)?;
        x.retain_range(1..).map(|_| expected.retain(|&item| item >= 1))?;
        x.dedup().map(|_| expected.dedup())?;
        holds(&x, &expected)?;

        let (mut x, flags) = (DeviceVec::from_slice(device, &triples)?, DeviceVec::from_slice(device, &mask)?);
        let expected = Vec::from_iter(triples.iter().zip(&mask).filter_map(|(&item, flag)| flag.then_some(item)));
        holds(&x.filter_mask(&flags)?, &expected)?;
        x.retain_mask(&flags).and_then(|_| holds(&x, &expected))
    })
}

/// Keys that are uniform, few, skewed, alike in their high bits, alike in their middle ones, sorted and reversed.
fn shapes(len: usize) -> Vec<Vec<i64>> {
    let shapes: [fn(u64) -> u64; 5] = [
        |bits| bits,
        |bits| (bits % 3) << 40,
        |bits| bits >> (bits % 64),
        |bits| bits % 5000,
        |bits| bits & 0xf000_0000_0000_0fff,
    ];
    let ordered = [Vec::from_iter(0..len as i64), Vec::from_iter((0..len as i64).rev().map(|key| key / 2))];
    shapes.iter().map(|shape| random(6, len, |bits| shape(bits) as i64)).chain(ordered).collect()
}

#[test]
fn keys_of_any_shape_are_sorted_with_and_without_spare_room() -> Result<()> {
    for keys in shapes(longest() / 2) {
        let mut order = Vec::from_iter(0..keys.len());
        order.sort_by_key(|&index| keys[index]);
        let sorted = Vec::from_iter(order.iter().map(|&index| keys[index]));
        in_pools(|device| {
            let (mut x, mut y) = (DeviceVec::from_slice(device, &keys)?, DeviceVec::from_slice(device, &keys)?);
            holds(&x.argsort()?, &order)?;
            x.sort().and_then(|()| holds(&x, &sorted))?;
            within(device, 0, || y.sort()).and_then(|()| holds(&y, &sorted))
        })?;
    }
    Ok(())
}

#[test]
fn a_rank_is_found_with_and_without_a_sample() -> Result<()> {
    for keys in shapes(longest() / 3).into_iter().filter(|_| device().kind() == DeviceKind::Cpu) {
        let (device, len, mut order) = (&Device::cpu(), keys.len(), Vec::from_iter(0..keys.len()));
        order.sort_by_key(|&index| keys[index]);
        let x = DeviceVec::from_slice(device, &keys)?;
        for rank in [0, 1, 99, len / 3, len / 2, len - 2] {
            assert_eq!(x.kth_smallest(rank)?, keys[order[rank]]);
            holds(&x.bottom_k_with_indices(rank + 1)?.1, &order[..=rank])?;
        }
        if len > 10_000 {
            assert_eq!(within(device, 8, || x.kth_smallest(len / 2))?, keys[order[len / 2]]);
        }
    }
    Ok(())
}

#[test]
fn histograms_count_in_tables_and_without() -> Result<()> {
    let samples = random(7, longest(), |bits| bits as i32 >> 11);
    in_pools(|device| {
        let x = DeviceVec::from_slice(device, &samples)?;
        for bins in [1, 255, 1000, longest() / 3, 8 * longest()] {
            let mut expected = vec![0; bins];
            for &sample in samples.iter().filter(|sample| (-1000..999_000).contains(*sample)) {
                expected[(sample + 1000) as usize * bins / 1_000_000] += 1;
            }
            let mut counts = x.histogram(bins, -1000..999_000)?;
            holds(&counts, &expected)?;
            within(device, 0, || x.histogram_into(-1000..999_000, &mut counts))?;
            holds(&counts, &expected)?;
        }
        Ok(())
    })
}

/// Many samples are compared with a table of the edges, and a few are each placed by exact arithmetic.
fn float_bins_agree<T: Number>(device: &Device, narrow: fn(f64) -> T, beside: fn(T) -> [T; 3]) -> Result<()> {
    for (start, end, bins) in [(0.0, 1.0, 10), (-3.0, 3.0, 6), (-0.1, 0.7, 37), (1.0, 1.000_001, 50), (-1e30, 1e-30, 9)]
    {
        let edges = (0..=bins).map(|edge| start + (end - start) * edge as f64 / bins as f64);
        let odd = [end, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0];
        let samples = Vec::from_iter(edges.chain(odd).map(narrow).flat_map(beside));
        let (few, many) =
            (DeviceVec::from_slice(device, &samples)?, DeviceVec::from_slice(device, &samples.repeat(20))?);
        use std::ops::Bound::{Excluded, Included};
        let (start, end) = (narrow(start), narrow(end));
        for range in [(Included(start), Excluded(end)), (Excluded(start), Included(end))] {
            let expected = Vec::from_iter(few.histogram(bins, range)?.to_vec()?.iter().map(|count| 20 * count));
            holds(&many.histogram(bins, range)?, &expected)?;
        }
    }
    Ok(())
}

#[test]
fn float_bins_are_exact_for_many_samples() -> Result<()> {
    float_bins_agree(&Device::cpu(), |wide| wide as f32, |edge| [edge.next_down(), edge, edge.next_up()])?;
    float_bins_agree(&Device::cpu(), |wide| wide, |edge| [edge.next_down(), edge, edge.next_up()])
}

#[test]
fn extremes_skip_nan_and_take_the_first_in_any_chunk() -> Result<()> {
    let (len, mut items) = (longest(), random(8, longest(), |bits| [f32::NAN, 1.0, 2.0][bits as usize % 3]));
    items[..len / 4].fill(f32::NAN);
    (items[len / 2], items[len - 1], items[len / 3], items[len / 3 + 1]) = (0.0, -0.0, 5.0, 5.0);
    in_pools(|device| {
        let x = DeviceVec::from_slice(device, &items)?;
        assert_eq!(x.minmax()?.map(|(least, greatest)| (least.to_bits(), greatest)), Some(((-0.0f32).to_bits(), 5.0)));
        assert_eq!(x.argmin()?.map(|(index, least)| (index, least.to_bits())), Some((len / 2, 0)));
        assert_eq!(x.argmax()?, Some((len / 3, 5.0)));
        assert_eq!(x.slice(..len / 4)?.argmax()?.map(|(index, item)| (index, item.is_nan())), Some((0, true)));
        Ok(())
    })
}

#[test]
fn float_results_do_not_depend_on_the_threads() -> Result<()> {
    let (len, first) = (longest(), std::sync::OnceLock::new());
    let items = random(9, len, |bits| (bits % 1000) as f32 / 7.0 - 70.0);
    let offsets = [0, 3, 70, 500, len as u32 / 2, len as u32];
    let keys = Vec::from_iter((0..len as u32).map(|index| offsets.partition_point(|&offset| offset <= index)));
    in_pools(|device| {
        let (x, keys) = (DeviceVec::from_slice(device, &items)?, DeviceVec::from_slice(device, &keys)?);
        let offsets = DeviceVec::from_slice(device, &offsets)?;
        let results = [
            vec![x.sum()?, Stream::from_slice(device, &items).chunk_len(len / 3).sum()?],
            x.inclusive_scan(op::Sum)?.to_vec()?,
            keys.reduce_by_key(&x, op::Sum)?.1.to_vec()?,
            keys.exclusive_scan_by_key(&x, 0.5, op::Sum)?.to_vec()?,
            x.reduce_segments(&offsets, 0.0, op::Sum)?.to_vec()?,
            x.inclusive_scan_segments(&offsets, op::Sum)?.to_vec()?,
            x.as_matrix(len / 100, 100)?.reduce_columns(0.0, op::Sum)?.to_vec()?,
        ];
        let bits = Vec::from_iter(results.concat().into_iter().map(f32::to_bits));
        assert_same(&bits, first.get_or_init(|| bits.clone()));
        Ok(())
    })
}

#[test]
fn a_slice_is_reduced_where_it_lies() -> Result<()> {
    let items = random(10, longest(), u32::sample);
    in_pools(|device| {
        let mut reports = Vec::new();
        let stream =
            Stream::from_slice(device, &items).chunk_len(1000).on_progress(|progress| reports.push(progress.done));
        assert_eq!(stream.sum_as::<u64>()?, items.iter().map(|&item| u64::from(item)).sum());
        assert_eq!(within(device, 0, || Stream::from_slice(device, &[3u32, 9, 4]).minmax())?, Some((3, 9)));
        assert_same(
            &reports,
            &Vec::from_iter((1..=items.len().div_ceil(1000)).map(|done| items.len().min(1000 * done))),
        );
        Ok(())
    })
}
