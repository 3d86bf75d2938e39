//! The forms that write to the caller's slices, top-k with indices and values, and sums in the widest types.

use std::cmp::Reverse;
use std::fmt::Debug;

use devvec::prelude::*;
use devvec::{Result, Storable};
use devvec_tests::*;

/// Checks that `write` fills a slice with the vector's items, and leaves one that is too short as it was.
#[track_caller]
fn assert_writes<T: Storable + PartialEq + Debug + Default>(
    expected: DeviceVec<T>,
    write: impl Fn(&mut DeviceSlice<T>) -> Result<()>,
) -> Result<()> {
    let mut out = Guarded::blank(expected.len(), 1, T::default());
    if let Some(short) = expected.len().checked_sub(1) {
        assert_fails(
            write(&mut *out.view_mut().slice_mut(..short)?),
            &[&short.to_string(), &expected.len().to_string()],
        );
        out.assert_holds(&[]);
    }
    write(&mut out.view_mut())?;
    out.assert_holds(&expected.to_vec()?);
    Ok(())
}

#[test]
fn each_gives_what_its_new_vector_would_hold() {
    check_cases(2, |Case { len, seed, .. }| {
        let len = len % 5000;
        let (x, y) =
            (upload(&random(seed, len, |bits| bits as u16 % 3)), upload(&random(!seed, len, |bits| bits as u16)));
        let (offsets, mut sorted) = (upload(&[0, len / 3, len]), y.try_clone()?);
        sorted.sort()?;
        assert_writes(x.inclusive_scan_by_key(&y, op::Sum)?, |out| x.inclusive_scan_by_key_into(&y, op::Sum, out))?;
        assert_writes(x.exclusive_scan_by_key(&y, 2, op::Max)?, |out| {
            x.exclusive_scan_by_key_into(&y, 2, op::Max, out)
        })?;
        assert_writes(y.inclusive_scan_segments(&offsets, op::Sum)?, |out| {
            y.inclusive_scan_segments_into(&offsets, op::Sum, out)
        })?;
        assert_writes(y.exclusive_scan_segments(&offsets, 1, op::Sum)?, |out| {
            y.exclusive_scan_segments_into(&offsets, 1, op::Sum, out)
        })?;
        assert_writes(y.inclusive_sum_as::<u64>()?, |out| y.inclusive_sum_into(out))?;
        assert_writes(y.exclusive_sum_as::<u32>()?, |out| y.exclusive_sum_into(out))?;
        assert_writes(x.run_starts()?, |out| x.run_starts_into(out))?;
        assert_writes(sorted.lower_bounds(&y)?, |out| sorted.lower_bounds_into(&y, out))?;
        assert_writes(sorted.upper_bounds(&y)?, |out| sorted.upper_bounds_into(&y, out))?;
        assert_writes(sorted.binary_search_each(&x)?, |out| sorted.binary_search_each_into(&x, out))?;
        assert_writes(y.argsort()?, |out| y.argsort_into(out))?;
        assert_writes(x.argsort_descending()?, |out| x.argsort_descending_into(out))?;
        assert_writes(x.histogram_by_edges(&[0, 1, 5])?, |out| x.histogram_by_edges_into(&[0, 1, 5], out))?;
        let (mut counts, mut top) = (upload(&[9; 7]), Guarded::blank(10, 1, 9));
        y.histogram_into(.., &mut counts)?;
        assert!(counts.equals(&*y.histogram(7, ..)?)?);
        assert_eq!(y.top_k_into(&mut top.view_mut())?, len.min(10));
        top.assert_holds(&y.top_k(10)?.to_vec()?);
        y.bottom_k_into(&mut top.view_mut())?;
        top.assert_holds(&y.bottom_k(10)?.to_vec()?);
        Ok(())
    });
}

#[test]
fn merges_and_set_operations_write_keys_and_values() -> Result<()> {
    fn of<V: Storable + PartialEq + Debug + Default>(make: fn(u8) -> V) -> Result<()> {
        let (a, b) = (upload(&[1u32, 3, 3, 5]), upload(&[2, 3, 6]));
        let (x, y) = (upload(&[1, 2, 3, 4].map(make)), upload(&[5, 6, 7].map(make)));
        type Write<'a, V> = &'a dyn Fn(&mut DeviceSlice<u32>, &mut DeviceSlice<V>) -> Result<usize>;
        let cases: [(Write<V>, &[u32], &[u8]); 5] = [
            (
                &|k, v| a.merge_with_values_into(&x, &b, &y, k, v).map(|()| 7),
                &[1, 2, 3, 3, 3, 5, 6],
                &[1, 5, 2, 3, 6, 4, 7],
            ),
            (&|k, v| a.union_with_values_into(&x, &b, &y, k, v), &[1, 2, 3, 3, 5, 6], &[1, 5, 2, 3, 4, 7]),
            (&|k, v| a.intersection_with_values_into(&x, &b, k, v), &[3], &[2]),
            (&|k, v| a.difference_with_values_into(&x, &b, k, v), &[1, 3, 5], &[1, 3, 4]),
            (&|k, v| a.symmetric_difference_with_values_into(&x, &b, &y, k, v), &[1, 2, 3, 5, 6], &[1, 5, 3, 4, 7]),
        ];
        for (write, keys, values) in cases {
            let (mut k, mut v) = (Guarded::blank(7, 1, 0), Guarded::blank(7, 1, V::default()));
            assert_fails(
                write(&mut k.view_mut(), &mut *v.view_mut().slice_mut(..keys.len() - 1)?),
                &[&keys.len().to_string()],
            );
            k.assert_holds(&[]);
            assert_eq!(write(&mut k.view_mut(), &mut v.view_mut())?, keys.len());
            k.assert_holds(keys);
            v.assert_holds(&Vec::from_iter(values.iter().copied().map(make)));
        }
        Ok(())
    }
    of(u64::from).and(of(|byte| [byte; 3]))
}

#[test]
fn top_k_takes_the_earliest_of_equal_items() {
    check_cases(6, |Case { len, offsets, seed }| {
        let x = random(seed, len, |bits| (bits as i32) >> (2 * offsets[0]).min(30));
        let (items, k) = (upload(&x), [0, 1, 100, len + 1][seed as usize % 4]);
        let values = upload(&Vec::from_iter((0..len).map(|at| [at as u16; 3])));
        let mut expected = Vec::from_iter(x.iter().copied().zip(0..));
        expected.sort();
        let (keys, indices) = items.bottom_k_with_indices(k)?;
        assert!((keys.to_vec()?, indices.to_vec()?) == expected.iter().copied().take(k).unzip());
        expected.sort_by_key(|&(item, at)| (Reverse(item), at));
        let (keys, values) = items.top_k_with_values(&values, k)?;
        assert!(
            (keys.to_vec()?, values.to_vec()?)
                == expected.iter().map(|&(item, at)| (item, [at as u16; 3])).take(k).unzip()
        );
        Ok(())
    });
    assert_fails(upload(&[1, 2, 3]).bottom_k_with_values(&upload(&['a'; 2]), 1), &["3", "2"]);
}

#[test]
fn integers_are_summed_exactly_or_rounded_once() {
    check_cases(6, |Case { len, offsets, seed }| {
        let x = random(seed, len, |bits| (bits as i64) >> (3 * offsets[0]));
        let (signed, unsigned) = (upload(&x), upload(&Vec::from_iter(x.iter().map(|&item| item as u64))));
        let (sum, total) =
            (x.iter().map(|&item| i128::from(item)).sum(), x.iter().map(|&item| u128::from(item as u64)).sum());
        assert_eq!((signed.sum_as::<i128>()?, signed.sum_as::<f64>()?), (sum, sum as f64));
        assert_eq!((unsigned.on_device().sum_as::<u128>()?.get(0)?, unsigned.sum_as::<f64>()?), (total, total as f64));
        assert_eq!(upload(&vec![-3i8; len]).sum_as::<i128>()?, -3 * len as i128);
        Ok(())
    });
}
