//! Merge sort, merge, the set operations and segmented sort.

#[path = "../kernels/merge.rs"]
mod kernels;

use std::cmp::Ordering;
use std::fmt::Debug;

use devvec::prelude::*;
use devvec::{DeviceKind, Result, Storable};
use devvec_tests::paths::*;
use devvec_tests::*;
use kernels::{Judge, Record};

const FAIR: Judge = Judge { is_erratic: false, reach: u32::MAX };
const ERRATIC: Judge = Judge { is_erratic: true, ..FAIR };

/// The number of distributions that [`keys`] has.
const SHAPES: u64 = 7;

/// Enough items for several passes, and few enough for an unoptimised reference.
fn many() -> usize {
    longest().min(150_000)
}

/// Uniform, sorted, reversed, few distinct, all equal, skewed, or with short runs of equal keys.
fn keys(shape: u64, seed: u64, len: usize) -> Vec<u32> {
    let mut index = 0;
    random(seed, len, |bits| {
        index += 1;
        match shape % SHAPES {
            0 => bits as u32,
            1 => index / 3,
            2 => u32::MAX - index / 3,
            3 => (bits % 5) as u32 * (u32::MAX / 4),
            4 => u32::MAX,
            5 => (bits & bits >> 8 & bits >> 19 & bits >> 32) as u32,
            _ => (bits % (len as u64 / 2 + 1)) as u32,
        }
    })
}

fn records<const N: usize>(keys: &[u32], first: usize) -> Vec<Record<N>> {
    keys.iter().enumerate().map(|(index, &key)| Record::new(key, first + index)).collect()
}

fn sorted(mut keys: Vec<u32>) -> Vec<u32> {
    keys.sort();
    keys
}

/// Checks a property on each shape of keys at a length with many tiles, and on a few more cases.
fn check_shapes(longest: usize, cases: u32, property: impl Fn(u64, Case) -> Result<()>) {
    for shape in 0..SHAPES {
        property(shape, Case { len: longest >> (shape % 3), offsets: [shape as usize, 1], seed: shape }).unwrap();
    }
    check_cases(cases, |case| property(case.seed, Case { len: case.len % longest, ..case }));
}

/// Offsets into `len` items: of tiny, middling or huge segments or a mix, with empty ones, and sometimes with margins.
fn offsets(seed: u64, len: usize) -> Vec<usize> {
    let (mut end, last) = if seed.is_multiple_of(3) { (len / 5, len - len / 7) } else { (0, len) };
    let mut offsets = vec![end];
    for bits in random(!seed, len + 1, |bits| bits as usize) {
        let most = [4, 100, len / 3 + 2, 1 << ((bits >> 40) % 16), 2 * len + 2][seed as usize % 5];
        end = last.min(end + bits % most);
        offsets.extend(std::iter::repeat_n(end, if bits >> 58 == 0 { 50 } else { 1 }));
        if end == last {
            break;
        }
    }
    offsets
}

fn sort_each<T>(items: &mut [T], offsets: &[usize], compare: impl Fn(&T, &T) -> Ordering) {
    offsets.windows(2).for_each(|ends| items[ends[0]..ends[1]].sort_by(&compare));
}

/// A set operation, by whether it keeps unpaired items on the left, pairs, and unpaired items on the right.
fn combined<T: Copy>(left: &[T], right: &[T], keep: [bool; 3], compare: impl Fn(&T, &T) -> Ordering) -> Vec<T> {
    let (mut result, mut a, mut b) = (Vec::new(), 0, 0);
    while a < left.len() && b < right.len() {
        let order = compare(&left[a], &right[b]);
        result.extend(keep[(order as i8 + 1) as usize].then_some(if order.is_gt() { right[b] } else { left[a] }));
        (a, b) = (a + usize::from(order.is_le()), b + usize::from(order.is_ge()));
    }
    [&result[..], if keep[0] { &left[a..] } else { &[] }, if keep[2] { &right[b..] } else { &[] }].concat()
}

const UNION: [bool; 3] = [true; 3];
const INTERSECTION: [bool; 3] = [false, true, false];
const DIFFERENCE: [bool; 3] = [true, false, false];
const SYMMETRIC_DIFFERENCE: [bool; 3] = [true, false, true];

fn merged<T: Copy>(left: &[T], right: &[T], compare: impl Fn(&T, &T) -> Ordering) -> Vec<T> {
    let mut all = [left, right].concat();
    all.sort_by(compare);
    all
}

/// Two sorted inputs of `len` keys in all, split evenly or not at all.
fn sides(shape: u64, Case { len, seed, .. }: Case) -> [Vec<u32>; 2] {
    let split = [len / 2, len / 3, len - len / 50, len / 2, len / 4, len / 2, len / 2, 0, len][seed as usize % 9];
    [keys(shape, seed, split), keys(shape, !seed, len - split)].map(sorted)
}

fn sorts<const N: usize>(longest: usize, cases: u32) {
    check_shapes(longest, cases, |shape, Case { len, offsets, seed }| {
        let mut expected = records::<N>(&keys(shape, seed, len), 0);
        let mut items = Guarded::new(&expected, offsets[0], Record::new(1, 1 << 24));
        kernels::sort(&mut items.view_mut(), FAIR)?;
        expected.sort_by_key(|record| record.key);
        items.assert_holds(&expected);
        Ok(())
    });
}

#[test]
fn sort_is_stable_for_items_of_every_size() {
    sorts::<0>(many(), 8);
    sorts::<2>(many() / 2, 2);
    sorts::<7>(many() / 8, 2);
    sorts::<70>(many() / 4, 2);
}

#[test]
fn sort_follows_the_comparison() {
    check_shapes(many(), 6, |shape, Case { len, offsets, seed }| {
        let mut expected = keys(shape, seed, len);
        let mut items = Guarded::new(&expected, offsets[0], 7);
        kernels::sort_by_high_byte(&mut items.view_mut())?;
        expected.sort_by_key(|item| !item >> 24);
        items.assert_holds(&expected);
        Ok(())
    });
}

fn sorts_segments<const N: usize>(longest: usize, cases: u32) {
    check_shapes(longest, cases, |shape, Case { len, offsets: [offset, _], seed }| {
        let (mut expected, offsets) = (records::<N>(&keys(shape, seed, len), 0), offsets(seed, len));
        let mut items = Guarded::new(&expected, offset, Record::new(1, 1 << 24));
        kernels::sort_segments(&mut items.view_mut(), &upload(&offsets), FAIR)?;
        sort_each(&mut expected, &offsets, |a, b| a.key.cmp(&b.key));
        items.assert_holds(&expected);
        Ok(())
    });
}

#[test]
fn segments_are_sorted_stably() {
    sorts_segments::<2>(many(), 16);
    sorts_segments::<70>(many() / 4, 2);
}

#[test]
fn segments_may_end_anywhere_near_a_tile() -> Result<()> {
    // Tile lengths are multiples of 32.
    let (len, mut expected) = (16_000, keys(0, 0, 16_000));
    for (step, shift) in [(32, 0), (32, 1), (32, 31), (1, 0)] {
        let (mut items, offsets) = (upload(&expected), Vec::from_iter((shift..=len).step_by(step)));
        items.sort_segments(&upload(&offsets))?;
        sort_each(&mut expected, &offsets, u32::cmp);
        assert_same(&items.to_vec()?, &expected);
    }
    Ok(())
}

#[test]
fn bad_offsets_change_nothing() -> Result<()> {
    let before = keys(0, 1, 9000);
    let (mut items, mut values) = (upload(&before), upload(&before));
    assert_fails(items.sort_segments(&upload(&[0u32, 8000, 70, 9000])), &["70", "8000"]);
    assert_fails(items.sort_segments(&upload(&[0u64, 5, 1 << 40])), &["1099511627776", "9000"]);
    assert_fails(items.sort_segments(&upload::<u32>(&[])), &["offsets", "at least one"]);
    assert_fails(items.slice_mut(..0)?.sort_segments(&upload(&[0u32, 1])), &["1", "0"]);
    assert_fails(items.sort_segments_with_values(&mut values, &upload(&[9u32, 9001])), &["9001", "9000"]);
    assert_fails(items.sort_segments_with_values(&mut values.slice_mut(1..)?, &upload(&[0u32, 9])), &["9000", "8999"]);
    assert_same(&items.to_vec()?, &before);
    assert_same(&values.to_vec()?, &before);
    Ok(())
}

fn assert_permutes<const N: usize>(mut after: Vec<Record<N>>, before: &[Record<N>]) {
    after.sort_by_key(Record::index);
    assert_same(&after, before);
}

#[test]
fn a_panic_leaves_a_permutation() -> Result<()> {
    let len = many();
    let (before, large) = (records::<2>(&keys(0, 2, len), 0), records::<70>(&keys(0, 2, len / 4), 0));
    let offsets = upload(&[3, 100, len / 8, len / 8 + 5, len]);
    // These fail within a tile, and in each pass.
    for reach in [40, 3000.min(len / 4), len / 3, len * 3 / 4] {
        let (judge, mut items) = (Judge { reach: reach as u32, ..FAIR }, upload(&before));
        assert_fails(kernels::sort(&mut items, judge), &["panicked", "merge.rs"]);
        assert_permutes(items.to_vec()?, &before);
        items.copy_from_slice(&before)?;
        assert_fails(kernels::sort_segments(&mut items, &offsets, judge), &["panicked", "merge.rs"]);
        assert_permutes(items.to_vec()?, &before);
    }
    let (judge, mut items) = (Judge { reach: len as u32 / 5, ..FAIR }, upload(&large));
    assert_fails(kernels::sort(&mut items, judge), &["panicked"]);
    assert_permutes(items.to_vec()?, &large);

    let side = |first| upload(&records::<0>(&Vec::from_iter(0..len as u32), first));
    let judge = Judge { reach: 9, ..FAIR };
    assert_fails(kernels::merge(&side(0), &side(len), judge), &["panicked"]);
    assert_fails(kernels::union(&side(0), &side(len), judge), &["panicked"]);
    Ok(())
}

#[test]
fn nonsense_gives_only_real_items() -> Result<()> {
    let len = many();
    let (before, ends) = (records::<2>(&keys(0, 3, len), 0), [10, len / 3, len - 10]);
    let segment = |index: usize| ends.partition_point(|&end| end <= index);
    for is_segmented in [false, true] {
        let mut items = Guarded::new(&before, 3, Record::new(1, 1 << 24));
        let outcome = match is_segmented {
            true => kernels::sort_segments(&mut items.view_mut(), &upload(&ends), ERRATIC),
            false => kernels::sort(&mut items.view_mut(), ERRATIC),
        };
        // The standard library's sort may notice.
        assert!(outcome.is_ok() || device().kind() == DeviceKind::Cpu, "{outcome:?}");
        for (index, item) in items.to_vec().iter().enumerate() {
            assert_eq!(*item, before[item.index()]);
            assert!(!is_segmented || segment(index) == segment(item.index()));
        }
    }

    let all = records::<0>(&keys(6, 4, len), 0);
    let (left, right) = all.split_at(len / 3);
    let [left, right] = [left, right].map(|side| Guarded::new(side, 1, Record::new(1, 1 << 24)));
    for judge in [FAIR, ERRATIC] {
        let merged = kernels::merge(&left.view(), &right.view(), judge)?.to_vec()?;
        let united = kernels::union(&left.view(), &right.view(), judge)?.to_vec()?;
        assert!(merged.len() == len && united.len() <= len);
        assert!(merged.iter().chain(&united).all(|item| *item == all[item.index()]));
    }

    let few = keys(3, 5, len);
    let mut output = Guarded::blank(50, 2, 9);
    let count = upload(&few).intersection_into(&upload(&few[..50]), &mut output.view_mut())?;
    assert!(output.to_vec()[..count].iter().all(|key| few.contains(key)));
    Ok(())
}

#[test]
fn pipelines_merge_and_pair_stably() {
    check_shapes(many(), 8, |shape, case| {
        let [left, right] = sides(shape, case);
        let (a, b) = (records::<0>(&left, 0), records::<0>(&right, left.len()));
        let by_key = |a: &Record<0>, b: &Record<0>| a.key.cmp(&b.key);
        assert_same(&kernels::merge(&upload(&a), &upload(&b), FAIR)?.to_vec()?, &merged(&a, &b, by_key));
        assert_same(&kernels::union(&upload(&a), &upload(&b), FAIR)?.to_vec()?, &combined(&a, &b, UNION, by_key));
        Ok(())
    });
}

#[test]
fn pipelines_take_lazy_and_large_inputs() -> Result<()> {
    let [left, right] = sides(6, Case { len: many() / 2, offsets: [0; 2], seed: 0 });
    let falling = |keep| Vec::from_iter(combined(&left, &right, keep, u32::cmp).into_iter().rev());
    assert_same(&kernels::only_left(&upload(&left), &upload(&right))?.to_vec()?, &falling(DIFFERENCE));
    assert_same(&kernels::only_one(&upload(&left), &upload(&right))?.to_vec()?, &falling(SYMMETRIC_DIFFERENCE));

    let firsts = (0..left.len()).filter(|&at| left[at].is_multiple_of(3) && (at == 0 || left[at - 1] != left[at]));
    let (indices, values): (Vec<_>, Vec<_>) = firsts.map(|at| (at, left[at])).unzip();
    let (mut found, mut keys) = (Guarded::blank(indices.len() + 1, 1, 1), Guarded::blank(indices.len(), 2, 1));
    let count = kernels::multiples(&upload(&left), 3, many() as u32, &mut found.view_mut(), &mut keys.view_mut())?;
    assert_eq!(count, indices.len());
    found.assert_holds(&indices);
    keys.assert_holds(&values);

    let (a, b) = (records::<70>(&left[..left.len().min(700)], 0), records::<70>(&right[..right.len().min(500)], 700));
    assert_same(&kernels::merge(&upload(&a), &upload(&b), FAIR)?.to_vec()?, &merged(&a, &b, |a, b| a.key.cmp(&b.key)));
    Ok(())
}

type New = fn(&DeviceSlice<u32>, &DeviceSlice<u32>) -> Result<DeviceVec<u32>>;
type Into = fn(&DeviceSlice<u32>, &DeviceSlice<u32>, &mut DeviceSlice<u32>) -> Result<usize>;

#[test]
fn built_ins_match_the_sequential_forms() {
    let operations: [(_, New, Into); 4] = [
        (UNION, DeviceSlice::union, DeviceSlice::union_into),
        (INTERSECTION, DeviceSlice::intersection, DeviceSlice::intersection_into),
        (DIFFERENCE, DeviceSlice::difference, DeviceSlice::difference_into),
        (SYMMETRIC_DIFFERENCE, DeviceSlice::symmetric_difference, DeviceSlice::symmetric_difference_into),
    ];
    check_shapes(many(), 5, |shape, case @ Case { len, offsets, seed }| {
        let [left, right] = sides(shape, case);
        let (a, b) = (Guarded::new(&left, offsets[0], 1), Guarded::new(&right, offsets[1], 1));
        let mut output = Guarded::blank(len, offsets[1], 1);
        a.view().merge_into(&b.view(), &mut output.view_mut())?;
        output.assert_holds(&merged(&left, &right, u32::cmp));
        for (keep, new, into) in operations {
            let expected = combined(&left, &right, keep, u32::cmp);
            assert_same(&new(&a.view(), &b.view())?.to_vec()?, &expected);
            let mut output = Guarded::blank(if seed % 2 == 0 { len } else { expected.len() }, offsets[0], 1);
            assert_eq!(into(&a.view(), &b.view(), &mut output.view_mut())?, expected.len());
            output.assert_holds(&expected);
        }
        Ok(())
    });
}

#[test]
fn misuse_writes_nothing() -> Result<()> {
    let (x, y, mut output) = (upload(&[1u32, 2, 3]), upload(&[3u32, 4]), Guarded::blank(3, 1, 9));
    assert_fails(x.merge_into(&y, &mut output.view_mut()), &["5", "3"]);
    assert_fails(x.union_into(&y, &mut output.view_mut()), &["room for 3", "4"]);
    assert_fails(x.merge_with_values(&y, &y, &y), &["3", "2"]);
    assert_fails(x.union_with_values(&x, &y, &x), &["2", "3"]);
    assert_fails(x.merge(&DeviceVec::new(&Device::cpu())), &["two devices"]);
    output.assert_holds(&[]);
    Ok(())
}

fn carries<V: Storable + PartialEq + Debug>(value: impl Fn(usize) -> V) -> Result<()> {
    let len = many() / 4;
    let [left, right] = sides(6, Case { len, offsets: [0; 2], seed: 1 });
    let pairs = |keys: &[u32], first| Vec::from_iter(keys.iter().copied().zip((first..).map(&value)));
    let (a, b, by_key) = (pairs(&left, 0), pairs(&right, left.len()), |a: &(u32, V), b: &(u32, V)| a.0.cmp(&b.0));
    let values = |pairs: &[(u32, V)]| upload(&Vec::from_iter(pairs.iter().map(|pair| pair.1)));
    let (x, xs, y, ys) = (upload(&left), values(&a), upload(&right), values(&b));
    let expect = |(keys, values): (DeviceVec<u32>, DeviceVec<V>), expected: Vec<(u32, V)>| {
        assert_eq!(keys.len(), values.len());
        assert_same(&Vec::from_iter(keys.to_vec().unwrap().into_iter().zip(values.to_vec().unwrap())), &expected);
    };
    expect(x.merge_with_values(&xs, &y, &ys)?, merged(&a, &b, by_key));
    expect(x.union_with_values(&xs, &y, &ys)?, combined(&a, &b, UNION, by_key));
    expect(x.intersection_with_values(&xs, &y)?, combined(&a, &b, INTERSECTION, by_key));
    expect(x.difference_with_values(&xs, &y)?, combined(&a, &b, DIFFERENCE, by_key));
    expect(x.symmetric_difference_with_values(&xs, &y, &ys)?, combined(&a, &b, SYMMETRIC_DIFFERENCE, by_key));

    let (unsorted, offsets) = (keys(3, 2, len), offsets(3, len));
    let mut expected = pairs(&unsorted, 0);
    let (mut keys, mut values) = (upload(&unsorted), values(&expected));
    keys.sort_segments_with_values(&mut values, &upload(&offsets))?;
    sort_each(&mut expected, &offsets, by_key);
    expect((keys, values), expected);
    Ok(())
}

#[test]
fn values_of_any_type_follow_their_keys() -> Result<()> {
    carries(|index| index as f32)?;
    carries(|index| index)?;
    carries(|index| index as u8)?;
    carries(|index| [index as u32; 3])?;
    carries(|index| [index as u8, (index >> 8) as u8, 7])?;
    carries(|index| (index as u128) << 60)?;
    carries(|index| (index as u16, index % 3 == 0, [7u8; 7]))?;
    carries(|_| ())
}

/// Sorts by a comparison, merges, and unites keys that have values of three words.
fn cuts(device: &Device, shape: u64) -> Result<()> {
    let mut expected = records::<0>(&keys(shape, 1, many()), 0);
    let mut items = DeviceVec::from_slice(device, &expected)?;
    kernels::sort(&mut items, FAIR)?;
    expected.sort_by_key(|record| record.key);
    assert_same(&items.to_vec()?, &expected);

    let [left, right] = sides(shape, Case { len: many(), offsets: [0; 2], seed: 1 });
    let (x, y) = (DeviceVec::from_slice(device, &left)?, DeviceVec::from_slice(device, &right)?);
    assert_same(&x.merge(&y)?.to_vec()?, &merged(&left, &right, u32::cmp));
    let values = |keys: &[u32], side| Vec::from_iter(keys.iter().zip(0..).map(|(&key, index)| [key, side, index]));
    let (a, b) = (values(&left, 0), values(&right, 1));
    let (xs, ys) = (misaligned(device, &a)?, misaligned(device, &b)?);
    let united = x.union_with_values(&*xs.slice(1..)?, &y, &*ys.slice(1..)?)?.1;
    united.to_vec().map(|united| assert_same(&united, &combined(&a, &b, UNION, |a, b| a[0].cmp(&b[0]))))
}

#[test]
fn a_warp_and_a_thread_find_the_same_cuts() {
    let (by_warp, by_thread) = ("cut by a warp", "cut by a thread");
    for shape in [0, 3] {
        forced(&[IN_ORDER], [&[by_warp, "values of several units"], &[by_thread]], |device| cuts(device, shape));
        forced(&["threads cut", "sm_75"], [&[by_thread], &[by_warp]], |device| cuts(device, shape));
    }
}

#[test]
fn a_warp_finds_a_cut_whatever_the_comparator_answers() {
    forced(&[IN_ORDER], [&["inconsistent samples"], &[]], |device| {
        let before = records::<0>(&keys(0, 1, many()), 0);
        let mut items = DeviceVec::from_slice(device, &before)?;
        // The standard library's sort, which the CPU uses, may notice the comparator and panic.
        let outcome = kernels::sort(&mut items, ERRATIC);
        assert!(outcome.is_ok() || device.kind() == DeviceKind::Cpu, "{outcome:?}");
        assert!(items.to_vec()?.iter().all(|record| *record == before[record.index()]));
        Ok(())
    });
}

/// Floats are compared by their bits, so that NaNs and zeros count.
fn orders<T: Sample>(make: impl Fn(u64) -> T, compare: impl Fn(&T, &T) -> Ordering) -> Result<()> {
    let assert_same = |actual: &DeviceSlice<T>, expected: &[T]| {
        let actual = actual.to_vec().unwrap();
        assert!(actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, b)| compare(a, b).is_eq()));
    };
    let (mut expected, offsets) = (random(0, 9000, make), upload(&[0u32, 4000, 9000]));
    let (mut items, mut keys, mut values) = (upload(&expected), upload(&expected), upload(&expected));
    items.sort_segments(&offsets)?;
    keys.sort_segments_with_values(&mut values, &offsets)?;
    sort_each(&mut expected, &[0, 4000, 9000], &compare);
    [&items, &keys, &values].iter().for_each(|sorted| assert_same(sorted, &expected));

    let ((x, y), (left, right)) = (items.split_at(4000)?, expected.split_at(4000));
    let (all, common) = (merged(left, right, &compare), combined(left, right, INTERSECTION, &compare));
    assert_same(&x.merge(&y)?, &all);
    assert_same(&x.intersection(&y)?, &common);
    assert_same(&x.merge_with_values(&x, &y, &y)?.1, &all);
    assert_same(&x.intersection_with_values(&x, &y)?.1, &common);
    Ok(())
}

#[test]
fn every_number_has_its_order() -> Result<()> {
    fn integers<T: Sample + Ord>() {
        orders(T::sample, T::cmp).unwrap();
    }
    for_each_type!(integers: u8, i8, u16, i16, u32, i32, u64, i64, usize, isize);
    let special = [0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, -f64::NAN];
    let pick = |bits: u64| special.get(bits as usize % 20).copied();
    orders(|bits| pick(bits).map_or(f32::from_bits((bits >> 32) as u32), |value| value as f32), f32::total_cmp)?;
    orders(|bits| pick(bits).unwrap_or(f64::from_bits(bits)), f64::total_cmp)
}

#[test]
#[ignore = "takes 13 GB"]
fn more_than_four_billion_items() -> Result<()> {
    let len = (1 << 32) + 100_005;
    let mut items = kernels::scrambled_bytes(device(), len)?;
    let contents = kernels::contents(&items)?;
    let is_sorted =
        |items: &DeviceSlice<u8>| Ok(kernels::descents(items)? == 0 && kernels::contents(items)? == contents);

    let split = len - 50_000;
    items.sort_segments(&upload(&[0, split, len]))?;
    assert_eq!((kernels::descents(&items)?, kernels::contents(&items)?), (1, contents));
    let (long, short) = items.split_at(split)?;
    assert!(is_sorted(&short.merge(&long)?)?);
    assert!(short.union(&long)?.equals(&long)?);
    assert!(long.intersection(&short)?.equals(&short)?);
    assert_eq!(long.difference(&short)?.len(), split - short.len());

    items = kernels::scrambled_bytes(device(), len)?;
    kernels::sort_bytes(&mut items)?;
    assert!(is_sorted(&items)?);
    Result::Ok(())
}
