//! Values and lengths that stay on the device.

#[path = "../kernels/on_device.rs"]
mod kernels;

use std::sync::Mutex;

use devvec::prelude::*;
use devvec::{Error, Number, Result};
use devvec_tests::waits::*;
use devvec_tests::*;
use kernels::HostRows;

/// Checks a property on a device of its own, for inputs of which none, few, half and all are kept.
fn check_filtered(cases: u32, property: impl Fn(&Device, DeviceVec<u32>, Vec<u32>) -> Result<()>) {
    let (device, turn) = (Device::auto().unwrap(), Mutex::new(0));
    check_cases(cases, |Case { len, seed, .. }| {
        let mut turn = turn.lock().unwrap();
        *turn += 1;
        let bound = [1 << 31, u32::MAX >> 8, u32::MAX, 0][*turn % 4];
        let mut items = random(seed, len, |bits| bits as u32 | 1);
        let all = DeviceVec::from_slice(&device, &items)?;
        items.retain(|&item| item <= bound);
        property(&device, without_waiting(&device, || all.on_device().filter_range(..=bound))?, items)
    });
}

fn scanned<T: Copy>(items: impl IntoIterator<Item = T>, op: impl Fn(T, T) -> T) -> Vec<T> {
    let step = |total: &mut Option<T>, item| Some(*total.insert(total.map_or(item, |total| op(total, item))));
    items.into_iter().scan(None, step).collect()
}

#[test]
fn a_reduction_feeds_a_pipeline_with_no_wait() -> Result<()> {
    let device = &Device::auto()?;
    let mut x = DeviceVec::from_slice(device, &[1.0, 3.0])?;
    without_waiting(device, || {
        let sum = x.on_device().sum()?;
        kernels::divide(&mut x, &sum)?;
        let squares = kernels::squares(&x)?;
        kernels::divide(&mut x, &squares)
    })?;
    assert_eq!(x.to_vec()?, [0.4, 1.2]);

    let (two, none) = (x.try_clone()?, DeviceVec::new(device).on_device().max()?);
    assert_fails(kernels::divide(&mut x, &two), &["`Scalar`", "1 item, not 2"]);
    assert_fails(kernels::divide(&mut x, &none), &["1 item, not 0"]);
    assert_fails(kernels::eager(&mut x, &two.slice(1..)?), &["outside a closure"]);
    assert_fails(kernels::divide(&mut x, &DeviceVec::filled(&Device::cpu(), 1, 1.0)?), &["two devices"]);
    Ok(())
}

#[test]
fn maps_and_reductions_take_a_length_on_the_device() {
    check_filtered(8, |device, mut x, items| {
        let mut greatest = DeviceVec::zeros(device, 1)?;
        let (wide, len, sum, least, last, counts) = without_waiting(device, || {
            let (wide, own) = (kernels::widen(&x)?, x.on_device());
            let made = (wide, own.len()?, own.sum_as::<u64>()?, own.min()?, kernels::last(&x)?, x.histogram(2, ..)?);
            kernels::increment(&mut x).map(|()| made)
        })?;
        let (waits, bins) = waits_of(device, || {
            device.deferred(|| kernels::note_greatest(&x, &mut greatest).and_then(|()| kernels::sums_by_residue(&x)))
        })?;
        assert!(waits <= 1);
        let (later, total) = (Vec::from_iter(items.iter().map(|a| a.wrapping_add(1))), x.sum()?);
        assert_eq!(total, later.iter().fold(0, |sum, a| a.wrapping_add(sum)));
        let residues = (0..5).map(|bin| later.iter().filter(|&a| a % 5 == bin).map(|&a| u64::from(a)).sum::<u64>());
        assert_same(&bins.to_vec()?, &Vec::from_iter(residues));
        assert_eq!((len.get(0)?, sum.get(0)?), (items.len(), items.iter().map(|&a| u64::from(a)).sum()));
        assert_eq!(
            (least.first()?, greatest.get(0)?),
            (items.iter().min().copied(), *later.iter().max().unwrap_or(&0))
        );
        assert_eq!((last.get(0)?, counts.sum()?), (*items.last().unwrap_or(&7), items.len() as u64));
        assert_same(
            &wide.to_vec()?,
            &Vec::from_iter(items.iter().map(|&a| [a, items.len() as u32, 0, 0, 0, 0, 0, 0, !a])),
        );
        assert_same(&x.to_vec()?, &later);
        Ok(())
    });
}

#[test]
fn scans_and_further_filters_take_one() {
    check_filtered(8, |device, mut x, items| {
        let (mut reversed, by_key, wide, fewer) = without_waiting(device, || {
            let (mut reversed, by_key) =
                (x.inclusive_scan(op::Max)?, x.inclusive_scan(op::Max)?.inclusive_scan_by_key(&x, op::Min)?);
            kernels::running_xor(&x, &mut reversed)?;
            let made = (reversed, by_key, x.inclusive_sum_as::<u64>()?, x.on_device().filter_range(1 << 20..)?);
            x.inclusive_scan_in_place(op::Sum).map(|()| made)
        })?;
        let positions = without_waiting(device, || fewer.on_device().nonzero_indices())?;
        let kept = Vec::from_iter(items.iter().copied().filter(|&a| a >= 1 << 20));
        assert_same(&positions.to_vec()?, &Vec::from_iter(0..kept.len()));
        assert_same(&fewer.to_vec()?, &kept);
        assert_same(&x.to_vec()?, &scanned(items.clone(), u32::wrapping_add));
        assert_same(&wide.to_vec()?, &scanned(items.iter().map(|&a| u64::from(a)), u64::wrapping_add));
        let pairs = scanned(items.clone(), u32::max).into_iter().zip(items.clone());
        let expected = scanned(pairs, |a, b| if a.0 == b.0 { (a.0, a.1.min(b.1)) } else { b });
        assert_same(&by_key.to_vec()?, &Vec::from_iter(expected.iter().map(|pair| pair.1)));
        reversed.push(5)?;
        assert_same(&reversed.to_vec()?, &[scanned(items.into_iter().rev(), |a, b| a ^ b), vec![5]].concat());
        Ok(())
    });
}

#[test]
fn sorts_take_one() {
    check_filtered(8, |device, x, items| {
        let (mut copies, mut wide) = without_waiting(device, || {
            Ok(([x.try_clone()?, x.try_clone()?, x.try_clone()?, x.try_clone()?], kernels::widen(&x)?))
        })?;
        let order = without_waiting(device, || x.argsort_descending())?;
        let [falling, by_byte, by_words, keys] = &mut copies;
        without_waiting(device, || {
            kernels::sort_falling(falling)?;
            kernels::sort_by_low_byte(by_byte)?;
            kernels::sort_by_two_words(by_words)?;
            keys.sort_with_values(&mut wide)
        })?;
        let mut expected = Vec::from_iter(0..items.len());
        expected.sort_by_key(|&index| !items[index]);
        assert_same(&order.to_vec()?, &expected);
        let orders: [fn(&u32) -> _; 4] = [|&a| (0, !a), |&a| (a % 256, 0), |&a| (a % 3, a), |&a| (0, a)];
        for (sorted, key) in copies.iter().zip(orders) {
            let mut expected = items.clone();
            expected.sort_by_key(key);
            assert_same(&sorted.to_vec()?, &expected);
        }
        assert_same(&Vec::from_iter(wide.to_vec()?.iter().map(|item| !item[8])), &copies[3].to_vec()?);
        Ok(())
    });
}

#[test]
fn numbers_of_every_width_are_masked_sorted_and_counted() {
    fn check<T: Sample + Number + Ord>() {
        let device = &Device::auto().unwrap();
        check_cases(3, |Case { len, seed, .. }| {
            let (items, flags) = (random(seed, len, T::sample), random(!seed, len, |bits| bits % 64 < seed % 65));
            let (x, mask) = (DeviceVec::from_slice(device, &items)?, DeviceVec::from_slice(device, &flags)?);
            let (distinct, (keys, lengths)) = without_waiting(device, || {
                let mut kept = x.on_device().filter_mask(&mask)?;
                kept.sort()?;
                Ok((kept.on_device().dedup()?, kept.on_device().run_length_encode()?))
            })?;
            let mut kept = Vec::from_iter(items.iter().zip(flags).filter_map(|(&item, flag)| flag.then_some(item)));
            kept.sort();
            let (expected_keys, expected_lengths): (Vec<_>, Vec<_>) =
                kept.chunk_by(T::eq).map(|run| (run[0], run.len())).unzip();
            assert_same(&distinct.to_vec()?, &expected_keys);
            assert_same(&keys.to_vec()?, &expected_keys);
            assert_same(&lengths.to_vec()?, &expected_lengths);
            Ok(())
        });
    }
    for_each_type!(check: u8, i16, u32, i64);
}

#[test]
fn a_filter_a_sort_a_reduction_by_key_and_a_sum_wait_once() {
    let device = &Device::auto().unwrap();
    check_cases(8, |Case { len, seed, .. }| {
        let (keys, values, least) =
            (random(seed, len, |bits| bits as u16 % 500), random(!seed, len, u64::sample), seed as u16 % 520);
        let mut rows = Vec::from_iter(keys.iter().copied().zip(values.iter().copied()).filter(|row| row.0 >= least));
        rows.sort_by_key(|row| row.0);
        let runs = |op: fn(u64, u64) -> u64| {
            rows.chunk_by(|a, b| a.0 == b.0).map(move |run| run.iter().map(|row| row.1).fold(0, op))
        };

        let (keys, values) = (&*DeviceVec::from_slice(device, &keys)?, &*DeviceVec::from_slice(device, &values)?);
        let least = &*DeviceVec::from_slice(device, &[least])?;
        let (waits, (sum, own)) = waits_of(device, || {
            let (mut keys, mut values) = kernels::from_least(HostRows { keys, values, least })?;
            keys.sort_with_values(&mut values)?;
            let (greatest, own) =
                (keys.on_device().reduce_by_key(&values, op::Max)?.1, kernels::totals(&keys, &values)?.1);
            Ok((greatest.sum()?, own))
        })?;
        assert_eq!(sum, runs(u64::max).fold(0, u64::wrapping_add));
        assert!(waits == 1 || len == 0, "{waits}");
        assert_same(&own.to_vec()?, &Vec::from_iter(runs(|a, b| a ^ b)));
        Ok(())
    });
}

#[test]
fn all_else_waits_once_for_the_length_and_is_right() -> Result<()> {
    let device = &Device::auto()?;
    let all = DeviceVec::sequence(device, 1000, 0u32, 3)?;
    let filtered = || all.on_device().filter_range(..12);
    let x = filtered()?;
    assert_eq!(waits_of(device, || Ok([x.len(), x.len()]))?, (on_gpu(device, 1), [4, 4]));
    assert_eq!(kernels::differences(&filtered()?)?.to_vec()?, [3, 3, 3]);
    assert_eq!(filtered()?.filter_range(4..)?.to_vec()?, [6, 9]);
    assert_eq!(filtered()?.dot(&filtered()?)?, 126);
    assert_eq!(filtered()?.dot(&x)?, 126);
    assert_eq!(filtered()?.merge(&filtered()?)?.to_vec()?, [0, 0, 3, 3, 6, 6, 9, 9]);
    assert_eq!(filtered()?.as_arrays::<2>()?.to_vec()?, [[0, 3], [6, 9]]);
    assert_eq!(filtered()?.slice(2..)?.to_vec()?, [6, 9]);
    assert_eq!(filtered()?.top_k(2)?.to_vec()?, [9, 6]);
    assert_eq!(all.gather(&filtered()?)?.to_vec()?, [0, 9, 18, 27]);
    assert_eq!(filtered()?.pop()?, Some(9));

    // The room beyond the length is never taken for items.
    assert!(matches!(filtered()?.dot(&all), Err(Error::LengthMismatch { left: 4, right: 1000, .. })));
    assert_fails(kernels::running_xor(&filtered()?, &mut all.try_clone()?), &["lengths", "1000"]);
    assert_fails(kernels::running_xor(&all, &mut filtered()?), &["lengths", "1000"]);
    assert_fails(filtered()?.get(4), &["out of bounds for length 4"]);
    assert_eq!(kernels::look_up(&filtered()?, &all.slice(..2)?)?.to_vec()?, [0, 9]);
    assert_fails(kernels::look_up(&filtered()?, &all.slice(..3)?), &["index 6", "length 4"]);
    Ok(())
}
