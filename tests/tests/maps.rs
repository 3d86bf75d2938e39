//! `DeviceMap` and `DeviceSet`, by their methods and in pipelines.

#[path = "../kernels/maps.rs"]
mod kernels;

use std::collections::{HashMap, HashSet};
use std::fmt::Debug;
use std::hash::Hash;

use devvec::kernel::{HashKey, Hashing};
use devvec::prelude::*;
use devvec::{Element, Error, Integer, Result, Storable};
use devvec_tests::*;
use proptest::collection::vec;
use proptest::prelude::*;

/// So many keys among `count`, of which the first two are zero and all ones.
fn keys<K: Integer>(seed: u64, len: usize, count: u64) -> Vec<K> {
    random(seed, len, |bits| match bits % count {
        1 => K::convert(u64::MAX),
        number => K::convert(number.wrapping_mul(0x9e37_79b9_7f4a_7c15)),
    })
}

#[track_caller]
fn assert_holds<K: Element + Eq + Hash + Debug, V: Storable + PartialEq + Debug, H: Hashing>(
    map: &DeviceMap<K, V, H>,
    expected: &HashMap<K, V>,
) -> Result<()> {
    let (keys, values) = map.entries()?;
    let (keys, values) = (keys.to_vec()?, values.to_vec()?);
    assert_eq!((map.len(), keys.len(), map.is_empty()), (expected.len(), expected.len(), expected.is_empty()));
    assert!(keys == map.keys()?.to_vec()? && values == map.values()?.to_vec()?);
    assert!(HashMap::from_iter(keys.into_iter().zip(values)) == *expected);
    Ok(())
}

/// Inserts and removes at random, and compares everything with a `HashMap` after each step.
fn check_steps<K: Integer + Hash, V: Storable + PartialEq + Debug>(cases: u32, most: usize, value: fn(u64) -> V) {
    check(cases, (vec((0..4u8, 0..most, any::<u64>()), 1..5), 1..22u32), |(steps, bits)| {
        let (mut map, mut expected) = (DeviceMap::<K, V>::new(device()), HashMap::new());
        for (kind, len, seed) in steps {
            let (some, values, before) = (keys::<K>(seed, len, 1 << bits), random(!seed, len, value), expected.len());
            let (on_device, offset) = (Guarded::new(&some, len % 3, K::ONE), len % 2);
            if kind == 0 {
                some.iter().for_each(|key| _ = expected.remove(key));
                assert_eq!(map.remove_each(&on_device.view())?, before - expected.len());
            } else {
                let new = map.insert_pairs(&on_device.view(), &Guarded::new(&values, offset, value(1)).view())?;
                expected.extend(some.iter().copied().zip(values));
                assert_eq!(new, expected.len() - before);
            }
            assert_holds(&map, &expected)?;
            let needles = [keys(!seed, len / 2 + 9, 2 << bits), some[..len / 2].to_vec()].concat();
            let found = Vec::from_iter(needles.iter().map(|key| expected.get(key).copied()));
            let mut output = Guarded::blank(needles.len(), offset, None);
            map.get_each_into(&upload(&needles), &mut output.view_mut())?;
            output.assert_holds(&found);
            assert_same(
                &map.contains_each(&upload(&needles))?.to_vec()?,
                &Vec::from_iter(found.iter().map(Option::is_some)),
            );
        }
        Ok(())
    });
}

#[test]
fn words_match_a_hash_map() {
    check_steps::<u32, u32>(6, longest() / 4, |bits| bits as u32);
    check_steps::<i64, f64>(4, longest() / 8, |bits| bits as f64);
    check_steps::<i32, u64>(2, 2000, |bits| bits);
    check_steps::<usize, i32>(2, 2000, |bits| bits as i32);
}

#[test]
fn narrow_keys_and_any_values_match_a_hash_map() {
    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(align(32))]
    struct Aligned(&'static str, u8);

    check_steps::<u8, u16>(2, 600, |bits| bits as u16);
    check_steps::<i16, char>(2, 2000, |bits| char::from(bits as u8));
    check_steps::<u32, [u8; 5]>(2, 2000, |bits| [bits as u8, 1, 2, 3, (bits >> 8) as u8]);
    check_steps::<u64, Option<bool>>(2, 2000, |bits| [None, Some(false), Some(true)][bits as usize % 3]);
    check_steps::<u32, Aligned>(2, 1000, |bits| Aligned(["a", "bc"][bits as usize % 2], (bits >> 8) as u8));
    check_steps::<u64, ()>(2, 2000, |_| ());
}

#[test]
fn floats_are_keys_by_the_stated_rule() -> Result<()> {
    let mut map = DeviceMap::from_pairs(&upload(&[-0.0, f32::NAN, 2.5, 0.0]), &upload(&[1usize, 2, 3, 4]))?;
    assert_eq!(kernels::count_into(&upload(&[-f32::NAN, 7.0, -0.0, 7.0]), &mut map)?, 1);
    let found = map.get_each(&upload(&[0.0, -0.0, f32::from_bits(0xffc0_0123), 7.0, 1e-45]))?;
    assert_eq!(found.to_vec()?, [Some(5), Some(5), Some(3), Some(2), None]);
    Ok(())
}

#[test]
fn a_map_of_u32_pairs_takes_at_most_24_bytes_an_entry() -> Result<()> {
    let device = Device::auto()?;
    let (unique, repeated) =
        (DeviceVec::sequence(&device, 6000, 0u32, 7)?, DeviceVec::from_slice(&device, &keys(1, 30_000, 2000))?);
    DeviceMap::from_pairs(&repeated, &repeated)?.remove_each(&repeated)?;
    let before = device.memory_usage()?.in_use;
    let is_small = |map: &DeviceMap<u32, u32>| device.memory_usage().unwrap().in_use - before <= 24 * map.len();
    assert!(is_small(&DeviceMap::from_pairs(&unique, &unique)?));
    let mut map = DeviceMap::from_pairs(&repeated, &repeated)?;
    for some in unique.chunks(1000)? {
        assert!(is_small(&map));
        map.insert_pairs(&some, &some)?;
    }
    map.remove_each(&unique)?;
    assert!(is_small(&map));
    Ok(())
}

#[test]
fn a_map_that_cannot_grow_keeps_what_it_held() -> Result<()> {
    let device = Device::auto()?;
    let all = DeviceVec::sequence(&device, 8000, 1u32, 2)?;
    let (mut set, held) =
        (DeviceSet::from_keys(&*all.slice(..3000)?)?, HashMap::from_iter((0..3000).map(|row| (2 * row + 1, ()))));
    let (mut failures, in_use) = (0, device.memory_usage()?.in_use);
    for spare in (0..12).map(|step| step * 20_000) {
        device.set_memory_limit(Some(in_use + spare))?;
        let outcomes = [set.insert_keys(&all), kernels::insert_odd(&all, &mut set)];
        device.set_memory_limit(None)?;
        if outcomes.iter().any(Result::is_ok) {
            break;
        }
        assert!(
            outcomes
                .iter()
                .all(|outcome| matches!(outcome, Err(Error::OutOfMemory { requested, free, .. }) if requested > free))
        );
        assert_holds(&set, &held)?;
        failures += 1;
    }
    assert!(failures >= 2);
    assert!(matches!(set.reserve(usize::MAX / 2), Err(Error::SizeOverflow { .. })));
    set.insert_keys(&all)?;
    assert_eq!(set.contains_each(&all)?.count_true()?, 8000);
    Ok(())
}

#[test]
fn room_can_be_reserved_and_a_map_cleared() -> Result<()> {
    let mut set = DeviceSet::new(device());
    set.reserve(500)?;
    let capacity = set.capacity();
    assert_eq!(set.insert_keys(&upload(&Vec::from_iter((0..900).map(|key| key % 500))))?, 500);
    assert!(capacity >= 500 && set.capacity() == capacity);
    set.reserve(5000)?;
    assert_holds(&set, &HashMap::from_iter((0..500i32).map(|key| (key, ()))))?;
    set.clear();
    assert_eq!((set.len(), set.capacity(), set.contains_each(&upload(&[0, 1]))?.count_true()?), (0, 0, 0));
    Ok(())
}

#[test]
fn a_pipeline_looks_keys_up_also_in_a_loop() -> Result<()> {
    let (some, skipped, needles) =
        (keys::<i16>(1, 3000, 4000), keys::<i16>(2, 500, 4000), keys::<i16>(3, longest(), 5000));
    let values = random(4, some.len(), |bits| bits >> 32);
    let (map, set) =
        (DeviceMap::from_pairs(&upload(&some), &upload(&values))?, DeviceSet::from_keys(&upload(&skipped))?);
    let (expected, skipped) =
        (HashMap::<_, _>::from_iter(some.into_iter().zip(values)), HashSet::<i16>::from_iter(skipped));
    let sum = needles.iter().filter(|key| !skipped.contains(key)).filter_map(|key| expected.get(key)).sum();
    let on_device = upload(&needles);
    assert_eq!(kernels::sum_found(&on_device, &map, &set)?, sum);
    assert_eq!(kernels::sum_found(&on_device, &DeviceMap::new(device()), &set)?, 0);
    let mut found = DeviceVec::filled(device(), needles.len(), None)?;
    device().repeat(2, || map.get_each_into(&on_device, &mut found))?;
    assert_same(&found.to_vec()?, &Vec::from_iter(needles.iter().map(|key| expected.get(key).copied())));
    Ok(())
}

#[test]
fn a_pipeline_inserts_or_combines_with_any_key() {
    fn of<K: HashKey + Eq + Hash + Debug>(key: fn(u64) -> K) {
        check(3, (vec((0..longest() / 8, any::<u64>()), 1..4), 1..16u32), |(steps, bits)| {
            let (mut map, mut expected) = (DeviceMap::new(device()), HashMap::<K, [u32; 3]>::new());
            for (len, seed) in steps {
                let keys = random(seed, len, |number| key(number % (1 << bits)));
                let (values, before) = (random(!seed, len, |bits| bits as u32 % 1000), expected.len());
                for (&key, &value) in keys.iter().zip(&values) {
                    let total = expected.entry(key).or_default();
                    *total = [total[0] + value, total[1].max(value), total[2] + 1];
                }
                assert_eq!(kernels::add_up(&upload(&keys), &upload(&values), &mut map)?, expected.len() - before);
                assert_holds(&map, &expected)?;
            }
            let mask = Vec::from_iter(map.values()?.to_vec()?.iter().map(|total| total[0] % 3 > 0));
            expected.retain(|_, total| total[0] % 3 > 0);
            assert_eq!(map.retain_mask(&upload(&mask))?, expected.len());
            let needles = random(1, 3000, |number| key(number % (2 << bits)));
            let found = Vec::from_iter(needles.iter().map(|key| expected.get(key).copied()));
            assert_same(&kernels::get_each(&upload(&needles), &map)?.to_vec()?, &found);
            Ok(())
        });
    }
    of(|number| (number as u32 % 64, number as u32 / 64));
    of(|number| (number / 4, number as u8 % 4));
}

#[test]
fn a_map_with_its_own_hash_is_searched_by_what_its_keys_stand_for() -> Result<()> {
    let (text, mut map) = (random(1, 4001, |bits| bits as u8 % 40), DeviceMap::with_own_hash(device()));
    let (on_device, starts) = (upload(&text), DeviceVec::sequence(device(), 4000, 0, 1)?);
    for some in starts.chunks(1500)? {
        kernels::count_pairs(&some, &on_device, &mut map)?;
    }
    let pairs = Vec::from_iter((0..42).flat_map(|first| (0..42).map(move |second| [first, second])));
    let expected = Vec::from_iter(pairs.iter().map(|pair| text.windows(2).filter(|found| found == pair).count()));
    assert_same(&kernels::find_pairs(&upload(&pairs), &on_device, &map)?.to_vec()?, &expected);
    assert_eq!(map.len(), expected.iter().filter(|&&count| count > 0).count());
    Ok(())
}

#[test]
fn groups_that_all_equal_one_entry_lose_nothing() -> Result<()> {
    let mut map = DeviceMap::with_own_hash(device());
    kernels::count_loosely(&upload(&[0]), &mut map)?;
    kernels::count_loosely(&*DeviceVec::sequence(device(), 100, 1, 1)?, &mut map)?;
    assert_eq!(map.values()?.sum()?, 101);
    Ok(())
}

#[test]
fn misuse_and_panics_leave_the_map_as_it_was() -> Result<()> {
    let (edges, mut map) = (upload(&[(1, 2), (3, 4)]), DeviceMap::new(device()));
    kernels::add_up(&*edges.slice(..1)?, &upload(&[u32::MAX]), &mut map)?;
    assert!(matches!(kernels::add_up(&edges, &upload(&[1, 1]), &mut map), Err(Error::Panic { .. })));
    assert_fails(map.retain_mask(&upload(&[true, false])), &["1 and 2"]);
    assert_holds(&map, &HashMap::from([((1u32, 2u32), [u32::MAX, u32::MAX, 1])]))?;

    let (keys, elsewhere) = (upload(&[1u32, 3]), DeviceVec::from_slice(&Device::auto()?, &[1u32])?);
    let mut set = DeviceSet::from_keys(&*keys.slice(..1)?)?;
    assert_fails(DeviceMap::from_pairs(&keys, &upload(&[1u8])), &["2 and 1"]);
    assert_fails(set.insert_keys(&elsewhere), &["two devices"]);
    assert_fails(set.get_each(&elsewhere), &["two devices"]);
    assert_fails(set.remove_each(&elsewhere), &["two devices"]);
    assert_fails(kernels::insert_odd(&elsewhere, &mut set), &["two devices"]);
    assert_fails(kernels::reads_too_early(&keys, &set), &["outside a closure", "maps.rs"]);
    assert_fails(device().repeat(2, || set.insert_keys(&keys).map(drop)), &["insert_keys"]);
    let after_a_failure = device().deferred(|| {
        _ = keys.gather(&upload(&[9u32]));
        set.insert_keys(&keys).or_else(|_| kernels::insert_odd(&keys, &mut set)).or_else(|_| set.remove_each(&keys))
    });
    assert_fails(after_a_failure, &["index 9"]);
    assert_holds(&set, &HashMap::from([(1, ())]))
}
