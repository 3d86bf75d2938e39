//! The accuracy of floats: long sums, sequences, histogram edges and `%`.

#[path = "../kernels/floats.rs"]
mod kernels;

use devvec::prelude::*;
use devvec::{DeviceKind, Result, Stream};
use devvec_tests::files::Folder;
use devvec_tests::*;

/// Checks a total of `count` copies of `item`.
#[track_caller]
fn assert_near(total: f32, count: usize, item: f32, tolerance: f64) {
    let exact = count as f64 * f64::from(item);
    assert!((f64::from(total) - exact).abs() <= tolerance * exact, "{count} times {item} is {exact}, not {total}");
}

/// Checks the running totals of copies of `item`, of which the first has `first`, at up to 100,000 places.
#[track_caller]
fn assert_running(totals: &[f32], first: usize, item: f32) {
    let places = (0..totals.len()).rev().step_by((totals.len() / 50_000) | 1);
    places.for_each(|place| assert_near(totals[place], place + first, item, 1e-5));
}

fn totals_are_accurate(device: &Device, len: usize, item: f32) -> Result<()> {
    let (x, keys) = (DeviceVec::filled(device, len, item)?, DeviceVec::filled(device, len, 7u32)?);
    let whole = DeviceVec::from_slice(device, &[0, len])?;
    assert_near(x.sum()?, len, item, 1e-6);
    assert_near(x.slice(3..)?.sum()?, len - 3, item, 1e-6);
    assert_near(kernels::sum_of_positive(&x)?, len, item, 1e-6);
    assert_near(kernels::sum_in_order(&x)?, len, item, 1e-5);
    assert_near(x.dot(&x)?, len, item * item, 1e-5);
    assert_near(keys.reduce_by_key(&x, op::Sum)?.1.get(0)?, len, item, 1e-5);
    assert_near(x.reduce_segments(&whole, 0.0, op::Sum)?.get(0)?, len, item, 1e-5);

    let running = x.inclusive_scan(op::Sum)?;
    assert!(running.equals(&x.inclusive_scan(op::Sum)?)? && x.sum()? == x.sum()?, "the bits differ between runs");
    assert_running(&running.to_vec()?, 1, item);
    assert_running(&x.exclusive_scan(0.0, op::Sum)?.to_vec()?, 0, item);
    assert_running(&keys.inclusive_scan_by_key(&x, op::Sum)?.to_vec()?, 1, item);
    assert_running(&x.inclusive_scan_segments(&whole, op::Sum)?.to_vec()?, 1, item);
    Ok(())
}

#[test]
fn long_totals_stay_accurate() -> Result<()> {
    let len = if longest() > 100_000 { 1 << 22 } else { longest() };
    totals_are_accurate(device(), len, 0.1)
}

#[test]
#[ignore = "takes gigabytes"]
fn totals_of_2_to_the_28_items_stay_accurate() -> Result<()> {
    [0.1, 1.0 / 3.0, 0.7, 1.0, 1.000_000_1]
        .into_iter()
        .try_for_each(|item| totals_are_accurate(device(), 1 << 28, item))
}

#[test]
#[ignore = "takes gigabytes"]
fn the_cpu_keeps_totals_of_2_to_the_28_items_accurate() -> Result<()> {
    totals_are_accurate(&Device::cpu(), 1 << 28, 0.1)
}

fn streams_are_accurate(len: usize, chunk_len: usize) -> Result<()> {
    let (items, folder) = (vec![0.1f32; len], Folder::create());
    let (stream, path) = (|| Stream::from_slice(device(), &items).chunk_len(chunk_len), folder.path().join("out"));
    let written =
        || Vec::from_iter(std::fs::read(&path).unwrap().as_chunks().0.iter().copied().map(f32::from_ne_bytes));
    assert_near(stream().sum()?, len, 0.1, 1e-6);
    stream().inclusive_scan_to_file(op::Sum, &path)?;
    assert_running(&written(), 1, 0.1);
    stream().exclusive_scan_to_file(0.0, op::Sum, &path)?;
    assert_running(&written(), 0, 0.1);
    Ok(())
}

#[test]
fn a_stream_of_many_chunks_stays_accurate() -> Result<()> {
    streams_are_accurate(longest() / 20, if device().kind() == DeviceKind::Cpu { 1 } else { 7 })
}

#[test]
#[ignore = "takes gigabytes"]
fn a_stream_of_2_to_the_28_items_stays_accurate() -> Result<()> {
    streams_are_accurate(1 << 28, 1 << 16)
}

/// The scanner adds the totals of floats in levels.
#[test]
fn a_scan_of_thousands_of_tiles_keeps_its_order_and_its_accuracy() -> Result<()> {
    let len = longest().min(80_000) as u32 / 4 * 7;
    for (stretch, end) in kernels::stretches_so_far(device(), len)?.to_vec()?.into_iter().zip(1..) {
        assert_eq!((stretch.start, stretch.end), (0, end));
        assert_near(stretch.weight, end as usize, 0.1, 2e-6);
    }
    Ok(())
}

#[test]
fn integers_summed_as_floats_round_once() -> Result<()> {
    let items = random(1, longest(), |bits| bits as u16);
    assert_eq!(upload(&items).sum_as::<f32>()?, items.iter().map(|&item| u64::from(item)).sum::<u64>() as f32);
    Ok(())
}

/// Checks the last thousand items of a sequence in which every sum and product is exact as an `f64`.
fn sequence_is_rounded_once(len: usize, start: f32, step: f32) -> Result<()> {
    let exact = (len - 1000..len).map(|index| (f64::from(start) + index as f64 * f64::from(step)) as f32);
    let sequence = DeviceVec::sequence(device(), len, start, step)?;
    assert_same(&sequence.slice(len - 1000..)?.to_vec()?, &Vec::from_iter(exact));
    Ok(())
}

#[test]
fn a_sequence_rounds_each_item_once() -> Result<()> {
    sequence_is_rounded_once(longest(), 0.3, 0.1)?;
    sequence_is_rounded_once(1000, -7.7, 0.7)?;
    // 1 + 2^-24 is halfway between two floats, so the start decides, though an `f64` has no room for it.
    let last = |start| DeviceVec::sequence(device(), 674, start, 24_929.0 / (1 << 24) as f32)?.get(673);
    assert_eq!((last(1e-30)?, last(-1e-30)?), (1.0 + f32::EPSILON, 1.0));
    Ok(())
}

#[test]
#[ignore = "takes gigabytes"]
fn a_sequence_rounds_once_where_its_index_is_no_float() -> Result<()> {
    sequence_is_rounded_once(1 << 28, 0.5, 3.0)
}

#[test]
fn a_sample_just_below_an_edge_is_in_the_bin_before_it() -> Result<()> {
    let bin_of = |sample: f64, bins, range| -> Result<_> {
        Ok(upload(&[sample]).histogram(bins, range)?.to_vec()?.iter().position(|&count| count == 1))
    };
    // As floats, 0.3 and 0.7 are a little less than they are written, and 0.1 is a little more.
    assert_eq!([0.1, 0.3, 0.5, 0.7, 1.0].map(|x| bin_of(x, 10, 0.0..=1.0).unwrap()), [1, 2, 5, 6, 9].map(Some));
    let least = f64::from_bits(1);
    assert_eq!([-least, 0.0].map(|x| bin_of(x, 2, -f64::MAX..=f64::MAX).unwrap()), [Some(0), Some(1)]);
    assert_eq!([-least, least].map(|x| bin_of(0.5, 2, x..=1.0).unwrap()), [Some(1), Some(0)]);
    assert_eq!(bin_of(2.0 * least, 3, 0.0..=7.0 * least)?, Some(0));
    Ok(())
}

#[test]
fn float_bins_follow_exact_arithmetic() {
    // Every float here is a whole number of these units.
    const UNITS: f64 = (1u128 << 90) as f64;
    check(24, (-1000..1000, 1..100_000, 1..300usize), |(start, width, bins)| {
        let (start, end) = (f64::from(start) / 10.0, f64::from(start) / 10.0 + f64::from(width) / 70.0);
        let edges = (1..bins).map(|edge| start + (end - start) * edge as f64 / bins as f64);
        let samples = edges.flat_map(|edge| [edge.next_down(), edge, edge.next_up()]).filter(|x| x.abs() > 1e-9);
        let (samples, mut expected) = (Vec::from_iter(samples), vec![0; bins]);
        let distance = |x: f64| (x * UNITS) as i128 - (start * UNITS) as i128;
        samples.iter().for_each(|&x| expected[(distance(x) * bins as i128 / distance(end)) as usize] += 1);
        assert_same(&upload(&samples).histogram(bins, start..end)?.to_vec()?, &expected);
        Ok(())
    });
}

#[test]
fn single_precision_bins_follow_exact_arithmetic() {
    const UNITS: f64 = (1u128 << 60) as f64;
    check(24, (-1000i16..1000, 1..30_000i16, 1..3000usize), |(start, width, bins)| {
        let (start, end) = (f32::from(start) / 10.0, f32::from(start) / 10.0 + f32::from(width) / 70.0);
        let edges = (0..=bins).map(|edge| start + (end - start) * edge as f32 / bins as f32);
        let samples = edges.flat_map(|edge| [edge.next_down(), edge, edge.next_up()]).filter(|x| x.abs() > 1e-9);
        let (samples, mut expected) = (Vec::from_iter(samples), vec![0; bins]);
        let distance = |x: f32| (f64::from(x) * UNITS) as i128 - (f64::from(start) * UNITS) as i128;
        for &x in samples.iter().filter(|x| (start..end).contains(x)) {
            expected[(distance(x) * bins as i128 / distance(end)) as usize] += 1;
        }
        assert_same(&upload(&samples).histogram(bins, start..end)?.to_vec()?, &expected);
        Ok(())
    });
}

/// Compares a pipeline with its function, bit for bit but for NaN, on special, everyday and arbitrary operands.
macro_rules! check_remainders {
    ($pipeline:ident, $function:ident, $float:ident) => {{
        let positive = [0.0, $float::from_bits(1), $float::MIN_POSITIVE, 0.1, 1.0, 3.0, 1e9, $float::MAX];
        let special = Vec::from_iter(positive.into_iter().chain([$float::INFINITY, $float::NAN]).flat_map(|x| [x, -x]));
        let mut pairs = Vec::from_iter(special.iter().flat_map(|&x| special.iter().map(move |&y| (x, y))));
        let count = longest() / 40;
        pairs.extend(random(1, count, |bits| ((bits as i32) as $float / 1000.0, (bits >> 50) as $float / 100.0)));
        pairs.extend(random(2, count, |bits| ((bits % 9999) as $float * 0.1, (bits >> 60) as $float * 0.1)));
        pairs
            .extend(random(3, count, |bits| ($float::from_bits(bits as _), $float::from_bits(bits.swap_bytes() as _))));
        let bits = |results: [$float; 16]| results.map(|result| (!result.is_nan()).then_some(result.to_bits()));
        for (&(x, y), results) in pairs.iter().zip(kernels::$pipeline(&upload(&pairs))?.to_vec()?) {
            assert_eq!(bits(results), bits(kernels::$function(x, y)), "for {x:e} and {y:e}: {results:?}");
        }
    }};
}

#[test]
fn the_remainder_is_rusts() -> Result<()> {
    let known = kernels::single_remainders(&upload(&[(1e9, std::f32::consts::PI), (1.0, 0.1)]))?.to_vec()?;
    assert_eq!((known[0][0], known[1][0]), (1.024_195, 0.099_999_99));
    check_remainders!(single_remainders, single_remainders_of, f32);
    check_remainders!(double_remainders, double_remainders_of, f64);
    Ok(())
}
