//! The joins on equal keys.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use devvec::prelude::*;
use devvec::{Error, Integer, Result};
use devvec_tests::paths::{MANY_BLOCKS, forced};
use devvec_tests::*;
use proptest::prelude::*;

/// The pairs of the left join, in its order.
fn left_pairs<K: Integer + Hash>(left: &[K], right: &[K]) -> Vec<(usize, Option<usize>)> {
    let mut rows = HashMap::<K, Vec<usize>>::new();
    right.iter().enumerate().for_each(|(row, &key)| rows.entry(key).or_default().push(row));
    let matches = |(row, key)| {
        rows.get(key).map_or(vec![(row, None)], |rows| rows.iter().map(|&other| (row, Some(other))).collect())
    };
    left.iter().enumerate().flat_map(matches).collect()
}

fn check_inner<K: Integer + Hash>(device: &Device, left: &[K], right: &[K]) -> Result<()> {
    let inner = Vec::from_iter(left_pairs(left, right).into_iter().filter_map(|(row, other)| Some((row, other?))));
    let (left, right) = (DeviceVec::from_slice(device, left)?, DeviceVec::from_slice(device, right)?);
    let mut given = (DeviceVec::zeros(device, inner.len())?, DeviceVec::zeros(device, inner.len())?);
    assert_eq!(
        (left.join_len(&right)?, left.join_into(&right, &mut given.0, &mut given.1)?),
        (inner.len(), inner.len())
    );
    for (lefts, rights) in [left.join(&right)?, given] {
        let mut pairs = Vec::from_iter(lefts.to_vec()?.into_iter().zip(rights.to_vec()?));
        pairs.sort();
        assert_same(&pairs, &inner);
    }
    Ok(())
}

fn check_joins<K: Integer + Hash>(device: &Device, left: &[K], right: &[K]) -> Result<()> {
    check_inner(device, left, right)?;
    let (outer, keys) = (left_pairs(left, right), HashSet::<&K>::from_iter(right));
    let (semi, anti): (Vec<_>, Vec<_>) = (0..left.len()).partition(|&row| keys.contains(&left[row]));
    let (left, right) = (DeviceVec::from_slice(device, left)?, DeviceVec::from_slice(device, right)?);
    let (lefts, rights) = left.left_join(&right)?;
    assert_same(&Vec::from_iter(lefts.to_vec()?.into_iter().zip(rights.to_vec()?)), &outer);
    assert_eq!(left.left_join_len(&right)?, outer.len());
    assert_same(&left.semi_join(&right)?.to_vec()?, &semi);
    assert_same(&left.anti_join(&right)?.to_vec()?, &anti);
    Ok(())
}

fn repeating<K: Integer>(seed: u64, len: usize, count: usize) -> Vec<K> {
    random(seed, len, |bits| K::convert((bits % count as u64).wrapping_neg()))
}

fn unique<K: Integer>(len: usize) -> Vec<K> {
    (0..len as u64).map(|number| K::convert((2 * number).wrapping_neg())).collect()
}

#[test]
fn repeats_on_both_sides_match_nested_loops() {
    check(6, (0..longest() / 8, 0..longest() / 8, 1..9usize, any::<u64>()), |(left, right, repeats, seed)| {
        let count = left.max(right) / repeats + 1;
        check_joins::<i32>(device(), &repeating(seed, left, count), &repeating(!seed, right, count))
    });
}

#[test]
fn unique_keys_on_either_side_match_nested_loops() -> Result<()> {
    for (few, many) in [(0, 0), (0, 5), (1, 1), (700, longest() / 4), (3000, 900)] {
        let (unique, repeating) = (unique::<u64>(few), repeating(1, many, 2 * few + 3));
        check_joins(device(), &unique, &repeating).and_then(|()| check_joins(device(), &repeating, &unique))?;
    }
    Ok(())
}

#[test]
fn one_key_may_have_most_of_the_pairs() -> Result<()> {
    let side = |seed| [vec![7u8; 130], repeating(seed, 300, 256)].concat();
    check_joins(device(), &side(1), &side(2))
}

#[test]
fn rows_can_be_numbered_in_64_bits() {
    forced(&["wide join rows"], [&[], &[]], |device| {
        check_joins::<i16>(device, &repeating(1, 900, 300), &repeating(2, 500, 400))?;
        check_joins::<u64>(device, &repeating(1, 900, 300), &unique(100))
    });
}

#[test]
fn a_partition_and_a_bet_that_every_row_has_a_match_give_the_same_pairs() {
    let (parts, bet) = ("join in parts", "join by a bet");
    for switches in [&[parts, MANY_BLOCKS][..], &[bet], &[parts, bet], &[parts, bet, "wide join rows", "sm_75"]] {
        forced(switches, [&[], &[]], |device| {
            let built = unique::<u64>(500);
            let mut probing = random(3, 9000, |bits| built[bits as usize % built.len()]);
            let narrow = |keys: &[u64]| Vec::from_iter(keys.iter().map(|&key| key as u32));
            // The bet is won, then lost, and then not made.
            for miss in [8999, 0] {
                check_inner(device, &probing, &built)?;
                check_inner(device, &narrow(&built), &narrow(&probing))?;
                probing[miss] = 1;
            }
            check_joins(device, &probing, &built).and_then(|()| check_joins::<u32>(device, &[], &[]))
        });
    }
}

#[test]
fn a_partition_or_a_bet_that_does_not_fit_gives_way() {
    forced(&["join in parts", "join by a bet"], [&[], &[]], |device| {
        let len = 1 << 16;
        let (probing, built) = (Vec::from_iter(0..len as u64), Vec::from_iter(0..300));
        let (probing, built) = (DeviceVec::from_slice(device, &probing)?, DeviceVec::from_slice(device, &built)?);
        probing.join(&built)?;
        device.set_memory_limit(Some(device.memory_usage()?.in_use + 10 * len))?;
        let (lefts, rights) = probing.join(&built)?;
        assert_eq!((lefts.len(), lefts.sum()?, lefts.mismatch(&rights)?), (300, 299 * 150, None));
        Ok(())
    });
}

#[test]
#[ignore = "takes gigabytes"]
fn a_table_beyond_the_cache_matches_nested_loops() -> Result<()> {
    let built = unique::<u32>(2_500_000);
    let mut probing = random(3, 6_000_000, |bits| built[bits as usize % built.len()]);
    for miss in [5_000_000, 0, 1] {
        check_inner(device(), &probing, &built)?;
        probing[miss] = 1;
    }
    Ok(())
}

#[test]
fn nans_match_each_other_and_so_do_the_zeros() -> Result<()> {
    let (_, right) = upload(&[f64::NAN, -0.0, 1.0]).left_join(&upload(&[0.0, -f64::NAN]))?;
    assert_eq!(right.to_vec()?, [Some(1), Some(0), None]);
    Ok(())
}

#[test]
fn an_output_that_cannot_fit_is_an_error_with_the_numbers() -> Result<()> {
    let (left, right) = (upload(&[5u32, 6, 5]), upload(&[4, 5, 9, 9, 5]));
    let (mut lefts, mut rights) = (Guarded::blank(6, 1, 99), Guarded::blank(3, 0, 99));
    assert_fails(left.join_into(&right, &mut lefts.view_mut(), &mut rights.view_mut()), &["room for 3", "has 4"]);
    lefts.assert_holds(&[]);
    let mut rights = Guarded::blank(4, 3, 99);
    assert_eq!(left.join_into(&right, &mut lefts.view_mut(), &mut rights.view_mut())?, 4);
    let mut pairs = Vec::from_iter(lefts.to_vec().into_iter().zip(rights.to_vec()));
    pairs.sort();
    assert_eq!((pairs, &lefts.to_vec()[4..]), (vec![(0, 1), (0, 4), (2, 1), (2, 4)], &[99, 99][..]));

    let device = Device::auto()?;
    let same = DeviceVec::filled(&device, 10_000, 1u32)?;
    device.set_memory_limit(Some(64 << 20))?;
    assert_eq!(same.join_len(&same)?, 100_000_000);
    assert!(matches!(same.join(&same), Err(Error::OutOfMemory { requested: 800_000_000.., .. })));
    assert_fails(left.join(&same), &["two devices"]);
    Ok(())
}
