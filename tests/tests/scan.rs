//! Scans, and the algorithms by key and by segment.

#[path = "../kernels/scan.rs"]
mod kernels;

use devvec::op::Operator;
use devvec::prelude::*;
use devvec::{Index, Result};
use devvec_tests::*;
use kernels::{Matrix, Span};

fn inclusive<T: Copy>(items: &[T], op: impl Fn(T, T) -> T) -> Vec<T> {
    items.iter().scan(None, |total, &item| Some(*total.insert(total.map_or(item, |total| op(total, item))))).collect()
}

fn exclusive<T: Copy>(items: &[T], initial: T, op: impl Fn(T, T) -> T) -> Vec<T> {
    inclusive(&[&[initial], items].concat(), op)[..items.len()].to_vec()
}

/// Keys in runs whose mean length is anything from 1 to the whole.
fn runs<K: Sample>(seed: u64, len: usize) -> Vec<K> {
    let mut key = K::default();
    random(seed, len, |bits| {
        key = if bits % (1 << (seed % 7 * 2)) == 0 { K::sample(bits >> 20) } else { key };
        key
    })
}

/// The values of each run of equal keys.
fn by_run<'a, K: PartialEq + Copy, V>(keys: &'a [K], mut values: &'a [V]) -> impl Iterator<Item = (K, &'a [V])> {
    keys.chunk_by(K::eq).map(move |run| (run[0], values.split_off(..run.len()).unwrap()))
}

/// Offsets of few or many segments, even or crowded into a corner, many of them empty.
fn offsets(seed: u64, len: usize) -> Vec<usize> {
    let count = [1, 2, 7, len / 500 + 2, len / 6 + 2, len + 50][seed as usize % 6];
    let mut offsets = random(seed, count, |bits| match seed / 6 % 3 {
        0 => bits as usize % (len + 1),
        1 => len / (1 + bits as usize % 3000),
        _ => (bits as usize % (len + 1)) & !255,
    });
    offsets.sort();
    offsets
}

/// The segments, and the items before and after them.
fn pieces<'a, T>(items: &'a [T], offsets: &[usize]) -> Vec<&'a [T]> {
    [&[0], offsets, &[items.len()]].concat().windows(2).map(|ends| &items[ends[0]..ends[1]]).collect()
}

fn scans<T: Sample>(op: impl Operator<T>, apply: fn(T, T) -> T) {
    check_cases(6, |Case { len, offsets, seed }| {
        let (items, start) = (random(seed, len, T::sample), T::sample(seed));
        let (mut x, mut y) = (Guarded::new(&items, offsets[0], start), Guarded::blank(len, offsets[1], start));
        assert_same(&x.view().inclusive_scan(op)?.to_vec()?, &inclusive(&items, apply));
        x.view().exclusive_scan_into(start, op, &mut y.view_mut())?;
        y.assert_holds(&exclusive(&items, start, apply));
        x.view_mut().inclusive_scan_from_in_place(start, op)?;
        x.assert_holds(&inclusive(&[&[start], &items[..]].concat(), apply)[1..]);
        Ok(())
    });
}

#[test]
fn sums_match_sequential_rust() {
    scans(op::Sum, u8::add_to);
    scans(op::Sum, i16::add_to);
    scans(op::Sum, u32::add_to);
    scans(op::Sum, i64::add_to);
    scans(op::Sum, f32::add_to);
    scans(op::Sum, f64::add_to);
}

#[test]
fn other_operators_match_sequential_rust() -> Result<()> {
    scans(op::Min, i8::min);
    scans(op::Max, u16::max);
    scans(op::Max, i32::max);
    scans(op::Min, f32::min);
    scans(op::Max, f64::max);
    scans(op::BitXor, |a: u64, b| a ^ b);
    let x = upload(&[7u32, 5, 12]);
    assert_eq!(x.inclusive_scan(op::Product)?.to_vec()?, [7, 35, 420]);
    assert_eq!(x.inclusive_scan(op::BitAnd)?.to_vec()?, [7, 5, 4]);
    assert_eq!(x.exclusive_scan(16, op::BitOr)?.to_vec()?, [16, 23, 23]);
    assert_eq!(upload(&[0.5f32, -4.0]).inclusive_scan(op::Product)?.to_vec()?, [0.5, -2.0]);
    assert_eq!(upload(&[f64::NAN, 2.0, f64::NAN, 1.0]).inclusive_scan(op::Min)?.to_vec()?[1..], [2.0, 2.0, 1.0]);
    Ok(())
}

#[test]
fn widening_sums_and_differences_match_sequential_rust() {
    check_cases(5, |Case { len, offsets, seed }| {
        let items = random(seed, len, i8::sample);
        let (x, wide) =
            (Guarded::new(&items, offsets[0], 1), Vec::from_iter(items.iter().map(|&item| i64::from(item))));
        let mut sums = x.view().inclusive_sum_as::<i64>()?;
        assert_same(&sums.to_vec()?, &inclusive(&wide, i64::add_to));
        assert_same(&sums.adjacent_difference()?.to_vec()?, &wide);
        sums.adjacent_difference()?.exclusive_scan_into(0, op::Sum, &mut sums)?;
        assert!(x.view().exclusive_sum_as::<i64>()?.equals(&sums)?);
        Ok(())
    });
}

#[test]
fn float_scans_repeat_bit_for_bit() -> Result<()> {
    let (len, runs) =
        if device().kind() == devvec::DeviceKind::Emulator { (40_000, 3) } else { (250_000.min(longest()), 100) };
    let (tenths, keys) = (DeviceVec::filled(device(), len, 0.1f32)?, DeviceVec::filled(device(), len, 1u32)?);
    let first = (tenths.inclusive_scan(op::Sum)?, keys.inclusive_scan_by_key(&tenths, op::Sum)?);
    assert!((first.1.get(len - 1)? / len as f32 - 0.1).abs() < 1e-3);
    for _ in 0..runs {
        assert!(tenths.inclusive_scan(op::Sum)?.equals(&first.0)?);
        assert!(keys.inclusive_scan_by_key(&tenths, op::Sum)?.equals(&first.1)?);
    }
    Ok(())
}

fn by_key<K: Sample, V: Sample>(op: impl Operator<V>, apply: fn(V, V) -> V) {
    check_cases(8, |Case { len, offsets, seed }| {
        let (keys, values, start) = (runs::<K>(seed, len), random(!seed, len, V::sample), V::sample(seed));
        let (x, y) = (Guarded::new(&keys, offsets[0], K::default()), Guarded::new(&values, offsets[1], start));
        let (x, y, runs) = (x.view(), y.view(), || by_run(&keys, &values));
        let (firsts, totals): (Vec<K>, Vec<V>) =
            runs().map(|(key, run)| (key, run.iter().copied().reduce(apply).unwrap())).unzip();
        let reduced = x.reduce_by_key(&y, op)?;
        assert_same(&reduced.0.to_vec()?, &firsts);
        assert_same(&reduced.1.to_vec()?, &totals);

        let mut outputs = (Guarded::blank(firsts.len(), 1, K::default()), Guarded::blank(firsts.len() + 1, 2, start));
        assert_eq!(x.reduce_by_key_into(&y, op, &mut outputs.0.view_mut(), &mut outputs.1.view_mut())?, firsts.len());
        outputs.0.assert_holds(&firsts);
        outputs.1.assert_holds(&totals);

        let scanned: Vec<V> = runs().flat_map(|(_, run)| inclusive(run, apply)).collect();
        assert_same(&x.inclusive_scan_by_key(&y, op)?.to_vec()?, &scanned);
        let scanned: Vec<V> = runs().flat_map(|(_, run)| exclusive(run, start, apply)).collect();
        assert_same(&x.exclusive_scan_by_key(&y, start, op)?.to_vec()?, &scanned);
        Ok(())
    });
}

#[test]
fn runs_of_keys_match_sequential_rust() {
    by_key::<u32, u32>(op::Sum, u32::add_to);
    by_key::<u8, f64>(op::Sum, f64::add_to);
    by_key::<f64, i16>(op::Min, i16::min);
}

#[test]
fn run_lengths_are_encoded_and_decoded() -> Result<()> {
    check_cases(8, |Case { len, offsets, seed }| {
        let keys = runs::<i16>(seed, len);
        let (firsts, lengths) = Guarded::new(&keys, offsets[0], 0).view().run_length_encode()?;
        assert_same(&lengths.to_vec()?, &Vec::from_iter(keys.chunk_by(i16::eq).map(<[i16]>::len)));
        assert_same(&firsts.expand(&lengths)?.to_vec()?, &keys);
        Ok(())
    });
    let floats = upload(&[0.0f32, -0.0, f32::NAN, f32::NAN]);
    assert_eq!(floats.run_length_encode()?.1.to_vec()?, [2, 1, 1]);
    assert_eq!(floats.inclusive_scan_by_key(&upload(&[1u32; 4]), op::Sum)?.to_vec()?, [1, 2, 1, 1]);
    Ok(())
}

fn segments<T: Sample, I: Index>(op: impl Operator<T>, apply: fn(T, T) -> T, index: fn(usize) -> I) {
    check_cases(18, |Case { len, offsets: shifts, seed }| {
        let (items, offsets, start) = (random(seed, len, T::sample), offsets(seed, len), T::sample(seed));
        let (x, cuts) =
            (Guarded::new(&items, shifts[0], start), upload(&Vec::from_iter(offsets.iter().copied().map(index))));
        let (pieces, mut totals) = (pieces(&items, &offsets), Guarded::blank(offsets.len() - 1, shifts[1], start));
        x.view().reduce_segments_into(&cuts, start, op, &mut totals.view_mut())?;
        totals.assert_holds(&Vec::from_iter(
            pieces[1..offsets.len()].iter().map(|piece| piece.iter().copied().fold(start, apply)),
        ));
        let scanned: Vec<T> = pieces.iter().flat_map(|piece| inclusive(piece, apply)).collect();
        assert_same(&x.view().inclusive_scan_segments(&cuts, op)?.to_vec()?, &scanned);
        let scanned: Vec<T> = pieces.iter().flat_map(|piece| exclusive(piece, start, apply)).collect();
        assert_same(&x.view().exclusive_scan_segments(&cuts, start, op)?.to_vec()?, &scanned);
        Ok(())
    });
}

#[test]
fn segments_match_sequential_rust() {
    segments(op::Sum, u32::add_to, |offset| offset as u32);
    segments(op::Max, i8::max, |offset| offset);
}

#[test]
fn operands_keep_their_order() {
    check_cases(6, |Case { len, seed, .. }| {
        let items =
            random(seed, len, |bits| Matrix([1, bits as u32, 0, 1]).times(Matrix([1, 0, (bits >> 32) as u32, 1])));
        let mut x = upload(&items);
        kernels::running_product(&mut x)?;
        assert_same(&x.to_vec()?, &inclusive(&items, Matrix::times));
        Ok(())
    });
}

/// The operator joins two spans of positions, and asserts that they meet.
#[test]
fn operators_see_only_real_neighbours() {
    let span = |start: usize, end: usize| Span { start: start as u32, end: end as u32 };
    check_cases(10, |Case { len, seed, .. }| {
        assert_same(
            &kernels::spans_before(device(), len)?.to_vec()?,
            &Vec::from_iter((0..len).map(|end| span(0, end))),
        );

        let (keys, positions) = (runs::<u32>(seed, len), Vec::from_iter(0..len));
        let whole: Vec<Span> = by_run(&keys, &positions).map(|(_, run)| span(run[0], run[0] + run.len())).collect();
        assert_same(&kernels::spans_of_runs(&upload(&keys))?.1.to_vec()?, &whole);
        let growing = whole.iter().flat_map(|&run| (run.start + 1..=run.end).map(move |end| Span { end, ..run }));
        assert_same(&kernels::spans_in_runs(&upload(&keys))?.to_vec()?, &Vec::from_iter(growing));

        let offsets = offsets(seed, len);
        let segments = offsets.windows(2).map(|ends| Some(span(ends[0], ends[1])).filter(|span| span.start < span.end));
        assert_same(&kernels::spans_of_segments(&upload(&offsets), len)?.to_vec()?, &Vec::from_iter(segments));
        Ok(())
    });
}

#[test]
fn a_panic_in_one_tile_ends_the_others() -> Result<()> {
    for place in [1, longest() / 2, longest() - 1] {
        let mut x = DeviceVec::filled(device(), longest(), 1u32)?;
        x.set(place, u32::MAX)?;
        assert_fails(kernels::checked_sums(&x), &["kernels/scan.rs:"]);
        x.set(place, 1)?;
        assert_eq!(kernels::checked_sums(&x)?.get(longest() - 1)?, longest() as u32);
    }
    Ok(())
}

#[test]
fn misuse_is_an_error_that_names_the_numbers() -> Result<()> {
    let (x, mut two) = (upload(&[1u32, 2, 3]), upload(&[9u32, 9]));
    assert_fails(x.inclusive_scan_into(op::Sum, &mut two), &["3 and 2"]);
    assert_fails(x.inclusive_scan_into(op::Sum, &mut *x.to_device(&Device::cpu())?), &["two devices"]);
    assert_fails(x.reduce_by_key(&two, op::Sum), &["3 and 2"]);
    assert_fails(x.inclusive_scan_by_key(&two, op::Sum), &["3 and 2"]);
    assert_fails(x.reduce_by_key_into(&x, op::Sum, &mut *x.try_clone()?, &mut two), &["room for 2", "has 3"]);
    assert_fails(x.reduce_segments_into(&upload(&[0u32, 2, 1]), 0, op::Sum, &mut two), &["1 follows 2"]);
    assert_fails(x.reduce_segments_into(&upload(&[0u32, 7, 3]), 0, op::Sum, &mut two), &["offset 7", "length 3"]);
    assert_fails(x.reduce_segments_into(&upload(&[0u32, 3]), 0, op::Sum, &mut two), &["1 and 2"]);
    assert_fails(x.inclusive_scan_segments(&upload::<u32>(&[]), op::Sum), &["one more offset"]);
    assert_eq!(two.to_vec()?, [9, 9]);
    Ok(())
}

#[test]
fn threads_scan_at_once() {
    let scan = |step: u32| -> Result<()> {
        let (x, len) = (DeviceVec::filled(device(), longest() / 4, step)?, longest() / 4);
        for _ in 0..4 {
            let sums = x.inclusive_scan(op::Sum)?;
            assert!(sums.equals(&*DeviceVec::sequence(device(), len, step, step)?)?);
            assert_eq!(sums.reduce_by_key(&x, op::Sum)?.1.count(step)?, len);
        }
        Ok(())
    };
    std::thread::scope(|scope| (1..=6).for_each(|step| _ = scope.spawn(move || scan(step).unwrap())));
}

#[test]
#[ignore = "takes gigabytes"]
fn scans_pass_2_to_the_32() -> Result<()> {
    let len = (1 << 32) + 5;
    let mut ones = DeviceVec::filled(device(), len, 1u8)?;
    let offsets = upload(&[0, 3, 3, len - 1, len]);
    assert_eq!(ones.reduce_segments(&offsets, 0, op::Sum)?.to_vec()?, [3, 0, 1, 1]);
    assert_eq!(ones.run_length_encode()?.1.to_vec()?, [len]);
    ones.exclusive_scan_in_place(0, op::Sum)?;
    assert!(ones.equals(&*DeviceVec::sequence(device(), len, 0, 1)?)?);
    assert_eq!(ones.dedup()?, len);

    let len = (1 << 30) + 1000;
    let mut words = DeviceVec::filled(device(), len, 1u32)?;
    words.inclusive_scan_in_place(op::Sum)?;
    assert!(words.equals(&*DeviceVec::sequence(device(), len, 1, 1)?)?);

    let keys = upload(&[1u8, 2, 3, 4, 5, 6, 7, 8]).expand(&upload(&[1u32 << 28; 8]))?;
    assert_eq!(keys.reduce_by_key(&DeviceVec::filled(device(), 1 << 31, 1u32)?, op::Sum)?.1.to_vec()?, [1 << 28; 8]);

    let tenths = DeviceVec::filled(device(), 1 << 27, 0.1f32)?;
    let first = tenths.inclusive_scan(op::Sum)?;
    (0..100).try_for_each(|_| tenths.inclusive_scan(op::Sum)?.equals(&first).map(|is_same| assert!(is_same)))
}
