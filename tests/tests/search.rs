//! Searches and histograms.

#[path = "../kernels/search.rs"]
mod kernels;

use std::cmp::Ordering;

use devvec::prelude::*;
use devvec::{Integer, Result};
use devvec_tests::paths::*;
use devvec_tests::*;

fn searches<T: Sample>(compare: fn(&T, &T) -> Ordering) {
    check_cases(5, |Case { len, offsets, seed }| {
        let (mut items, value) = (random(seed, len, T::sample), T::sample(seed % 5));
        let x = Guarded::new(&items, offsets[0], value);
        assert_eq!(x.view().position(value)?, items.iter().position(|&item| item == value));
        let sorted_len = items.chunk_by(|a, b| compare(a, b).is_le()).next().map_or(0, <[T]>::len);
        assert_eq!(x.view().sorted_len()?, sorted_len);

        let mut needles = random(!seed, len / 20 + 3, T::sample);
        needles.extend(items.iter().take(50));
        assert!(x.view().lower_bounds(&upload(&needles))?.max()?.unwrap() <= len, "unsorted input stays in range");
        items.sort_by(compare);
        let (sorted, wanted) = (Guarded::new(&items, offsets[1], value), upload(&needles));
        let bounds = |is_before: fn(Ordering) -> bool| -> Vec<usize> {
            needles.iter().map(|needle| items.partition_point(|item| is_before(compare(item, needle)))).collect()
        };
        assert!(sorted.view().is_sorted()?);
        assert_same(&sorted.view().lower_bounds(&wanted)?.to_vec()?, &bounds(Ordering::is_lt));
        assert_same(&sorted.view().upper_bounds(&wanted)?.to_vec()?, &bounds(Ordering::is_le));
        let found = needles.iter().map(|needle| items.binary_search_by(|item| compare(item, needle)).is_ok());
        assert_same(&sorted.view().binary_search_each(&wanted)?.to_vec()?, &Vec::from_iter(found));

        let (mut other, place) = (upload(&items[..len / 2]), seed as usize % (len + 1));
        other.resize(len + 1, value)?;
        other.slice_mut(..place)?.copy_from(&sorted.view().slice(..place)?)?;
        assert_eq!(sorted.view().mismatch(&other)?, items.iter().zip(other.to_vec()?).position(|(&a, b)| a != b));
        Ok(())
    });
}

#[test]
fn searches_match_sequential_rust() -> Result<()> {
    searches(i8::cmp);
    searches(u16::cmp);
    searches(i32::cmp);
    searches(u64::cmp);
    searches(f32::total_cmp);
    let floats = upload(&[-f64::NAN, f64::NEG_INFINITY, -0.0, 0.0, f64::NAN]);
    assert_eq!(floats.lower_bounds(&floats)?.to_vec()?, [0, 1, 2, 3, 4]);
    assert!(floats.is_sorted()? && !floats.contains(f64::NAN)?);
    assert_eq!(upload(&[true, true, false]).partition_point()?, 2);
    Ok(())
}

#[test]
fn a_long_table_is_searched_by_way_of_samples() {
    paths::forced(&["search samples"], [&[], &[]], |device| {
        // The lengths leave no samples, one, a last stride that is whole, and one that is not.
        for len in [63, 64, 4096, longest() + 37] {
            let (mut items, needles) =
                (random(1, len, |bits| bits as i32 >> 18), random(2, 700, |bits| bits as i32 >> 17));
            items.sort();
            let (sorted, wanted) = (DeviceVec::from_slice(device, &items)?, DeviceVec::from_slice(device, &needles)?);
            let bounds =
                |step| Vec::from_iter(needles.iter().map(|needle| items.partition_point(|&item| item < needle + step)));
            assert_same(&sorted.lower_bounds(&wanted)?.to_vec()?, &bounds(0));
            assert_same(&sorted.upper_bounds(&wanted)?.to_vec()?, &bounds(1));
            let found = Vec::from_iter(needles.iter().map(|needle| items.binary_search(needle).is_ok()));
            assert_same(&sorted.binary_search_each(&wanted)?.to_vec()?, &found);
        }
        Ok(())
    });
}

fn counted(bins: usize, samples: impl Iterator<Item = Option<usize>>) -> Vec<u64> {
    let mut counts = vec![0; bins];
    samples.flatten().for_each(|bin| counts[bin] += 1);
    counts
}

fn even_bins<T: Sample + Integer + Into<i128>>() {
    check_cases(8, |Case { len, offsets, seed }| {
        let (mut ends, bins) =
            ([T::sample(seed), T::sample(!seed)], [1, 7, 256, 4096, 16_385, 70_001][seed as usize % 6]);
        ends.sort();
        let ([first, last], mut items) = (ends.map(T::into), random(seed, len, T::sample));
        // Samples on both sides of edges, where rounding would show.
        for (bin, pair) in items.chunks_exact_mut(2).take(200).enumerate() {
            let edge = first + ((last - first + 1) as u128 * (bin % bins) as u128).div_ceil(bins as u128) as i128;
            pair.copy_from_slice(&[edge - 1, edge].map(|sample| T::convert(sample as u64)));
        }
        let bin = |&item: &T| {
            (first..=last)
                .contains(&item.into())
                .then(|| ((item.into() - first) * bins as i128 / (last - first + 1)) as usize)
        };
        let counts = Guarded::new(&items, offsets[0], ends[0]).view().histogram(bins, ends[0]..=ends[1])?;
        assert_same(&counts.to_vec()?, &counted(bins, items.iter().map(bin)));
        Ok(())
    });
}

#[test]
fn integer_bins_have_exact_edges() -> Result<()> {
    for_each_type!(even_bins: i8, u16, i32, u64, i64);
    let all = DeviceVec::sequence(device(), 1 << 16, i16::MIN, 1)?;
    assert_same(
        &all.histogram(100, ..)?.to_vec()?,
        &counted(100, (0..1 << 16).map(|index| Some(index * 100 / 65_536))),
    );
    assert_eq!(upload(&[0, u64::MAX / 2, u64::MAX / 2 + 1, u64::MAX]).histogram(2, ..)?.to_vec()?, [2, 2]);
    assert_eq!(DeviceVec::filled(device(), longest(), 5u32)?.histogram(20_000, 0..20_000)?.get(5)?, longest() as u64);
    Ok(())
}

#[test]
fn bins_whose_width_is_a_power_of_two_leave_out_both_sides() -> Result<()> {
    let all = DeviceVec::sequence(device(), 1 << 16, i16::MIN, 1)?;
    for (bins, width) in [(1, 1), (300, 1), (5, 64), (3, 1 << 13)] {
        assert_eq!(all.histogram(bins as usize, -77..bins * width - 77)?.to_vec()?, vec![width as u64; bins as usize]);
    }
    assert_eq!(upload(&[0, u32::MAX / 2, u32::MAX / 2 + 1, u32::MAX]).histogram(2, ..)?.to_vec()?, [2, 2]);
    assert_eq!(upload(&[0, u32::MAX]).histogram(1, ..)?.to_vec()?, [2]);
    Ok(())
}

#[test]
fn float_bins_skip_nan_and_what_is_outside() -> Result<()> {
    let x = upload(&[f32::NAN, f32::INFINITY, -1.0, -0.0, 6.9, 7.0, 48.0, 49.0]);
    assert_eq!(x.histogram(7, 0.0..49.0)?.to_vec()?, [2, 1, 0, 0, 0, 0, 1]);
    assert_eq!(x.histogram(1, 0.0..=49.0)?.to_vec()?, [5]);
    assert_eq!(x.histogram_by_edges(&[0.0, 7.0, 7.0, f32::INFINITY])?.to_vec()?, [2, 0, 3]);
    assert_eq!(upload(&[f64::MIN, -1e300, 1e300, f64::MAX]).histogram(2, f64::MIN..=f64::MAX)?.to_vec()?, [2, 2]);
    Ok(())
}

#[test]
fn given_edges_match_sequential_rust() {
    check_cases(6, |Case { len, offsets, seed }| {
        let (items, mut edges) =
            (random(seed, len, i32::sample), random(!seed, [2, 9, 20_000][seed as usize % 3], i32::sample));
        edges.sort();
        let bin =
            |item: &i32| edges.partition_point(|edge| edge <= item).checked_sub(1).filter(|&bin| bin < edges.len() - 1);
        let counts = Guarded::new(&items, offsets[0], 0).view().histogram_by_edges(&edges)?;
        assert_same(&counts.to_vec()?, &counted(edges.len() - 1, items.iter().map(bin)));
        Ok(())
    });
}

/// Counts by edges that are samples themselves, so that many samples lie on one.
fn by_edges<T: Sample>(device: &Device, items: &[T], count: usize) -> Result<()> {
    let mut edges = Vec::from_iter(items.iter().copied().filter(|item| item.partial_cmp(item).is_some()).take(count));
    edges.sort_by(|a, b| a.partial_cmp(b).unwrap());
    let bin = |item: &T| edges.partition_point(|edge| edge <= item).checked_sub(1).filter(|&bin| bin < count - 1);
    let counts = misaligned(device, items)?.slice(1..)?.histogram_by_edges(&edges)?;
    counts.to_vec().map(|counts| assert_same(&counts, &counted(count - 1, items.iter().map(bin))))
}

#[test]
fn every_number_is_counted_by_edges() -> Result<()> {
    fn integers<T: Sample>() {
        [2, 300].into_iter().for_each(|count| by_edges(device(), &random(1, 5000, T::sample), count).unwrap());
    }
    for_each_type!(integers: u8, i8, u16, i16, u32, u64, i64);
    let special = [0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, -f64::NAN];
    let floats =
        random(2, 5000, |bits| special.get(bits as usize % 40).copied().unwrap_or(f64::from((bits >> 32) as i32)));
    for count in [9, 300] {
        by_edges(device(), &floats, count)?;
        by_edges(device(), &Vec::from_iter(floats.iter().map(|&item| item as f32)), count)?;
    }
    Ok(())
}

#[test]
fn bins_that_do_not_fit_in_shared_memory_go_through_a_cache() {
    // A third of the samples are in one busy bin.
    let items = random(1, longest(), |bits| if bits % 3 == 0 { 77 } else { (bits >> 32) as u32 % 5100 });
    let expected = counted(5000, items.iter().map(|&item| (item < 5000).then_some(item as usize)));
    forced(&["histogram small tallies"], [&["histogram cache hit", "histogram cache miss"], &[]], |device| {
        assert_same(&DeviceVec::from_slice(device, &items)?.histogram(5000, 0..5000)?.to_vec()?, &expected);
        let floats = DeviceVec::from_slice(device, &Vec::from_iter(items.iter().map(|&item| item as f32)))?;
        assert_same(&floats.histogram(5000, 0.0..5000.0)?.to_vec()?, &expected);
        by_edges(device, &items, 3000)
    });
}

#[test]
fn pipelines_search_and_count_their_own_types() -> Result<()> {
    let pairs: Vec<(u8, u32)> = (0..9000).map(|index| ((index / 100) as u8, index)).collect();
    let mut x = upload(&pairs);
    assert_eq!(kernels::first_with_tag(&x, 92)?.to_vec()?, Vec::from_iter((0..92).map(|tag| (tag * 100).min(9000))));
    assert_eq!(kernels::odd_by_tag(&x, 3)?.to_vec()?, [50; 3]);
    assert_eq!(
        (kernels::is_sorted(&x)?, kernels::tags_below(&x, 40)?, kernels::tags_below(&x, 99)?),
        (true, 4000, 9000)
    );
    x.set(7777, (0, 0))?;
    assert!(!kernels::is_sorted(&x)?);
    assert_eq!(kernels::repeated(&x.slice(..3)?, &upload(&[0, 2, 2]), 3)?.to_vec()?, [(0, 0), (0, 0), (0, 2)]);
    assert_fails(kernels::odd_by_tag(&x, 0), &["not 0"]);
    Ok(())
}

#[test]
#[expect(clippy::reversed_empty_ranges)]
fn misuse_is_an_error_that_names_the_numbers() {
    let (x, floats) = (upload(&[1i32]), upload(&[1.0f32]));
    assert_fails(x.histogram(0, 0..8), &["1 bin", "not 0"]);
    assert_fails(x.histogram(4, 3..3), &["3..3", "empty"]);
    assert_fails(x.histogram(4, 5..-2), &["5..-2", "empty"]);
    assert_fails(x.histogram(usize::MAX, ..), &["overflow"]);
    assert_fails(x.histogram_by_edges(&[1]), &["2 edges", "not 1"]);
    assert_fails(x.histogram_by_edges(&[1, 8, 4]), &["4 follows 8"]);
    assert_fails(floats.histogram(4, 2.0..2.0), &["2..2", "empty"]);
    assert_fails(floats.histogram(4, 0.0..), &["finite"]);
    assert_fails(floats.histogram(4, 0.0..f32::NAN), &["finite", "NaN"]);
    assert_fails(floats.histogram_by_edges(&[0.0, f32::NAN]), &["NaN follows 0"]);
}

#[test]
#[ignore = "takes gigabytes"]
fn searches_and_counts_pass_2_to_the_32() -> Result<()> {
    let len = (1 << 32) + 5;
    let mut bytes = DeviceVec::filled(device(), len, 1u8)?;
    bytes.slice_mut(len - 2..)?.fill(3)?;
    assert_eq!(bytes.histogram(2, 0..4)?.to_vec()?, [len as u64 - 2, 2]);
    assert_eq!((bytes.position(3)?, bytes.sorted_len()?), (Some(len - 2), len));
    assert_eq!(bytes.lower_bounds(&upload(&[3, 4]))?.to_vec()?, [len - 2, len]);
    let bins = 40_000_000;
    assert_eq!(DeviceVec::sequence(device(), 3 * bins, 0u32, 1)?.histogram(bins, 0..3 * bins as u32)?.count(3)?, bins);
    Ok(())
}
