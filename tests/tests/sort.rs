//! Radix sort, top-k and the k-th item.

use std::cmp::{Ordering, Reverse};
use std::fmt::Debug;

use devvec::prelude::*;
use devvec::{DeviceKind, Number, Result, Storable};
use devvec_tests::*;

#[path = "../kernels/sort.rs"]
mod kernels;
use kernels::Record;

/// A number as bits, which tell apart all that `==` does not.
trait Key: Number {
    fn from_word(word: u64) -> Self;
    fn word(self) -> u64;
    fn order(&self, other: &Self) -> Ordering;
}

macro_rules! keys {
    ($compare:ident: $($type:ty),*) => {$(
        impl Key for $type {
            fn from_word(word: u64) -> Self {
                Self::from_le_bytes(*word.to_le_bytes().first_chunk().unwrap())
            }

            fn word(self) -> u64 {
                self.to_le_bytes().iter().rfold(0, |word, &byte| word << 8 | u64::from(byte))
            }

            fn order(&self, other: &Self) -> Ordering {
                self.$compare(other)
            }
        }
    )*};
}

keys!(cmp: u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);
keys!(total_cmp: f32, f64);

fn words<T: Key>(items: &[T]) -> Vec<u64> {
    items.iter().map(|item| item.word()).collect()
}

const PATTERNS: u64 = 8;

fn pattern<T: Key>(kind: u64, seed: u64, len: usize) -> Vec<T> {
    let top = 1 << (8 * size_of::<T>() - 1);
    let mut keys = random(seed, len, |bits| {
        T::from_word(match kind % PATTERNS {
            0 => seed,
            // The extremes of every type, which are also what a tile is padded with.
            1 => [0, top, top - 1, u64::MAX][bits as usize % 4],
            2 => bits & bits.rotate_left(11) & bits.rotate_left(23) & bits.rotate_left(37),
            // Some bytes are the same in all the keys.
            3 => {
                bits & u64::from_le_bytes((seed | 1).to_le_bytes().map(|byte| byte % 2 * 255))
                    .rotate_left(seed as u32 & 56)
            }
            4 => !(bits % 300),
            _ => bits,
        })
    });
    match kind % PATTERNS {
        5 => keys.sort_by(T::order),
        6 => keys.sort_by(|a, b| b.order(a)),
        _ => {}
    }
    keys
}

/// The indices of the keys after the standard library's stable sort.
fn stable_order<T: Key>(keys: &[T], is_descending: bool) -> Vec<usize> {
    let mut indices: Vec<usize> = (0..keys.len()).collect();
    indices.sort_by(|&a, &b| if is_descending { keys[b].order(&keys[a]) } else { keys[a].order(&keys[b]) });
    indices
}

fn permuted<T: Copy>(items: &[T], indices: &[usize]) -> Vec<T> {
    indices.iter().map(|&index| items[index]).collect()
}

/// Several tiles and a part of one. The reference sort is unoptimised, so this is well below `longest`.
fn many_tiles() -> usize {
    if device().kind() == DeviceKind::Emulator { longest() - 3333 } else { longest().min(100_003) }
}

fn cases(count: u32, property: impl Fn(Case) -> Result<()>) {
    check_cases(count, |case| property(Case { len: case.len % many_tiles(), ..case }));
}

fn sorts_keys<T: Key>(keys: &[T], offset: usize, is_descending: bool) -> Result<()> {
    let mut x = Guarded::new(keys, offset, T::from_word(1));
    if is_descending { x.view_mut().sort_descending() } else { x.view_mut().sort() }?;
    assert_same(&words(&x.to_vec()), &words(&permuted(keys, &stable_order(keys, is_descending))));
    Ok(())
}

fn sorts_pairs<T: Key, V: Storable + PartialEq + Debug>(
    keys: &[T],
    case: Case,
    value: impl Fn(u64) -> V,
) -> Result<()> {
    let (values, is_descending) = (random(!case.seed, keys.len(), &value), case.seed & 64 != 0);
    let (mut x, mut y) =
        (Guarded::new(keys, case.offsets[0], T::from_word(1)), Guarded::new(&values, case.offsets[1], value(0)));
    match is_descending {
        true => x.view_mut().sort_descending_with_values(&mut y.view_mut())?,
        false => x.view_mut().sort_with_values(&mut y.view_mut())?,
    }
    let order = stable_order(keys, is_descending);
    assert_same(&words(&x.to_vec()), &words(&permuted(keys, &order)));
    assert_same(&y.to_vec(), &permuted(&values, &order));
    Ok(())
}

fn sorts<T: Key>() {
    cases(3, |Case { len, offsets, seed }| sorts_keys(&pattern::<T>(seed >> 8, seed, len), offsets[0], seed & 64 != 0));
}

#[test]
fn every_number_sorts_as_in_std() {
    for_each_type!(sorts);
}

#[test]
fn every_pattern_sorts_stably_across_tiles() -> Result<()> {
    for kind in 0..PATTERNS {
        let case = Case { len: many_tiles(), offsets: [1, 3], seed: kind * 0x0101_0100_0001_0140 };
        sorts_keys(&pattern::<u32>(kind, case.seed, case.len), 1, false)?;
        sorts_pairs(&pattern::<i32>(kind, case.seed, case.len / 2), case, |bits| bits as u32)?;
    }
    Ok(())
}

#[test]
fn lengths_beside_the_first_that_takes_several_launches_sort() -> Result<()> {
    (4095..=4097).try_for_each(|len| sorts_keys(&pattern::<i64>(7, 1, len), 0, false))?;
    (5119..=5121).try_for_each(|len| sorts_keys(&pattern::<i16>(7, 1, len), 0, false))
}

#[test]
fn floats_sort_by_total_order_and_keep_their_bits() -> Result<()> {
    let special =
        [0.0, f64::INFINITY, f64::NAN, f64::from_bits(f64::NAN.to_bits() + 5), f64::from_bits(1), f64::MAX, 1.5];
    for len in [100, 6000] {
        let keys = random(1, len, |bits| special[bits as usize % 7].copysign(bits as i64 as f64));
        sorts_keys(&keys, 0, false)?;
        sorts_keys(&keys.iter().map(|&key| key as f32).collect::<Vec<_>>(), 0, true)?;
    }
    Ok(())
}

fn sorts_with_words<T: Key>() {
    let keys = |case: Case| pattern::<T>(case.seed >> 8, case.seed, case.len);
    let across_tiles = Case { len: many_tiles() / 4, offsets: [2, 1], seed: 0x740 };
    sorts_pairs(&keys(across_tiles), across_tiles, |bits| bits as u8).unwrap();
    sorts_pairs(&keys(across_tiles), across_tiles, |bits| bits as u16).unwrap();
    sorts_pairs(&keys(across_tiles), across_tiles, |bits| bits as u32).unwrap();
    sorts_pairs(&keys(across_tiles), across_tiles, |bits| bits).unwrap();
    cases(2, |case| sorts_pairs(&keys(case), case, |bits| bits));
}

#[test]
fn values_of_each_width_follow_keys_of_each_width() {
    for_each_type!(sorts_with_words: u8, i16, f32, i64);
}

#[test]
fn values_of_any_type_follow_their_keys() {
    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(align(512))]
    struct Aligned(u8);

    cases(3, |case| {
        let keys = pattern::<u16>(case.seed >> 8, case.seed, case.len / 4);
        sorts_pairs(&keys, case, |_| ())?;
        sorts_pairs(&keys, case, |bits| [bits as u8; 3])?;
        sorts_pairs(&keys, case, |bits| (bits as u8, bits as u32))?;
        sorts_pairs(&keys, case, |bits| [bits as u32, (bits >> 32) as u32, 7])?;
        sorts_pairs(&keys, case, |bits| (bits % 3 > 0).then_some([bits; 5]))?;
        sorts_pairs(&keys[..keys.len() / 16], case, |bits| Aligned(bits as u8))
    });
}

#[test]
fn argsort_is_stable_and_leaves_the_keys() {
    cases(4, |Case { len, offsets, seed }| {
        let keys = pattern::<f32>(seed >> 8, seed, len / 2);
        let x = Guarded::new(&keys, offsets[0], 1.0);
        assert_same(&x.view().argsort()?.to_vec()?, &stable_order(&keys, false));
        assert_same(&x.view().argsort_descending()?.to_vec()?, &stable_order(&keys, true));
        assert_same(&words(&x.to_vec()), &words(&keys));
        Ok(())
    });
}

fn selects<T: Key>(keys: &[T], offset: usize, ranks: &[usize]) -> Result<()> {
    let (x, rising) = (Guarded::new(keys, offset, T::from_word(1)), words(&permuted(keys, &stable_order(keys, false))));
    let falling: Vec<u64> = rising.iter().rev().copied().collect();
    for &k in ranks {
        assert_same(&words(&x.view().bottom_k(k)?.to_vec()?), &rising[..k.min(keys.len())]);
        assert_same(&words(&x.view().top_k(k)?.to_vec()?), &falling[..k.min(keys.len())]);
        assert_eq!(x.view().kth_smallest(k).ok().map(T::word), rising.get(k).copied());
        assert_eq!(x.view().kth_largest(k).ok().map(T::word), falling.get(k).copied());
    }
    Ok(())
}

fn selects_any_rank<T: Key>() {
    cases(3, |Case { len, offsets, seed }| {
        let rank = ((seed >> 16) as usize % (len + 2)) >> (seed % 8);
        selects(&pattern::<T>(seed >> 8, seed, len), offsets[0], &[rank])
    });
}

#[test]
fn top_k_and_the_kth_item_match_a_sort() -> Result<()> {
    for_each_type!(selects_any_rank: u8, i16, f32, u64, f64);
    for kind in 0..PATTERNS {
        selects(&pattern::<i32>(kind, 9, many_tiles()), 3, &[300])?;
    }
    selects(&pattern::<u16>(7, 1, 6000), 1, &[0, 1, 5999, 6000, usize::MAX])
}

#[test]
fn pipelines_sort_stably_by_extracted_keys() {
    cases(3, |Case { len, offsets, seed }| {
        let mut items = random(seed, len / 2, |bits| bits);
        let mut x = Guarded::new(&items, offsets[0], 7);
        kernels::by_low_bits(&mut x.view_mut())?;
        items.sort_by_key(|&item| (item as i8, item & 256 != 0));
        assert_same(&x.to_vec(), &items);

        let record = |bits: u64| Record {
            score: (bits % 9) as f32 - 4.0,
            id: (bits >> 8) as u32,
            time: (bits as i64 >> 61) << (bits >> 40 & 63),
            is_open: bits & 1 << 50 != 0,
        };
        let mut pairs = random(seed, len / 4, |bits| (record(bits), (bits >> 20) as u16));
        let (mut records, values): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        let (mut x, mut y) = (Guarded::new(&records, offsets[0], record(0)), Guarded::new(&values, offsets[1], 7));
        kernels::by_score(&mut x.view_mut(), &mut y.view_mut())?;
        pairs.sort_by(|(a, _), (b, _)| b.score.total_cmp(&a.score).then(a.is_open.cmp(&b.is_open)));
        assert_same(&x.to_vec().into_iter().zip(y.to_vec()).collect::<Vec<_>>(), &pairs);

        let mut x = upload(&records);
        kernels::by_everything(&mut x)?;
        records.sort_by_key(|record| (record.id % 2, Reverse(record.time), record.is_open));
        assert_same(&x.to_vec()?, &records);
        Ok(())
    });
}

#[test]
fn a_key_function_that_panics_leaves_the_items() -> Result<()> {
    let mut items = random(3, 9000, |bits| bits as u32 % 100);
    items[7777] = 100;
    let mut x = upload(&items);
    assert_fails(kernels::by_table(&mut x, &upload(&random(4, 100, |bits| bits as u16))), &["100", "out of bounds"]);
    assert_same(&x.to_vec()?, &items);
    Ok(())
}

#[test]
fn misuse_is_an_error_that_changes_nothing() -> Result<()> {
    let (mut keys, mut values) = (upload(&[3u32, 1, 2]), upload(&[[1u8; 3]; 2]));
    assert_fails(keys.sort_with_values(&mut values), &["3 and 2"]);
    assert_fails(keys.sort_with_values(&mut DeviceVec::filled(&Device::cpu(), 3, ())?), &["two devices"]);
    assert_fails(keys.kth_smallest(3), &["index 3", "length 3"]);
    assert_fails(kernels::by_score(&mut upload(&[]), &mut upload(&[1])), &["0 and 1"]);
    assert_eq!(keys.to_vec()?, [3, 1, 2]);
    Ok(())
}

/// Sorts with at most so much scratch. A sort that fails for want of more must leave all as it was.
fn sorts_within<T: Key, V: Storable + PartialEq + Debug>(keys: &[T], values: &[V], scratch: usize) -> Result<bool> {
    let device = Device::auto()?;
    let (mut x, mut y) = (DeviceVec::from_slice(&device, keys)?, DeviceVec::from_slice(&device, values)?);
    // The first launch allocates the device's workspace.
    x.try_clone()?.slice_mut(..2)?.sort()?;
    device.set_memory_limit(Some(device.memory_usage()?.in_use + scratch))?;
    if let Err(error) = x.sort_with_values(&mut y) {
        assert!(matches!(error, devvec::Error::OutOfMemory { .. }), "{error}");
        assert!(words(&x.to_vec()?) == words(keys) && y.to_vec()? == values, "a sort that failed moved items");
        return Ok(false);
    }
    assert_same(&y.to_vec()?, &permuted(values, &stable_order(keys, false)));
    Ok(true)
}

#[test]
fn a_sort_without_room_for_its_scratch_changes_nothing() -> Result<()> {
    fn least_scratch<V: Storable + PartialEq + Debug>(value: impl Fn(u64) -> V) -> Result<usize> {
        let (keys, values, mut scratch) = (pattern::<u32>(7, 1, 6000), random(2, 6000, value), 0);
        while !sorts_within(&keys, &values, scratch)? {
            scratch += 12_000;
        }
        Ok(scratch)
    }
    assert!(least_scratch(|bits| bits as u8)? >= 6000 * 5);
    assert!(least_scratch(|bits| bits as u32)? >= 6000 * 8);
    assert!(least_scratch(|bits| [bits; 5])? >= 6000 * 44);
    Ok(())
}

#[test]
fn the_scratch_is_at_most_110_percent_of_the_keys_and_values() -> Result<()> {
    fn fits<T: Key, const BYTES: usize>() -> Result<()> {
        // On a GPU the tiles' statuses outgrow the device's own scratch at some millions of items.
        let lens = if device().kind() == DeviceKind::Cuda { &[6000, 1 << 23][..] } else { &[6000] };
        for &len in lens {
            // These keys are quick for the reference to sort.
            let keys: Vec<T> = (0..len).map(|index| T::from_word(index as u64 * 200 / len as u64)).collect();
            let scratch = len * (size_of::<T>() + BYTES) * 11 / 10;
            assert!(sorts_within(&keys, &vec![[7u8; BYTES]; len], scratch)?, "{len} of {} and {BYTES}", size_of::<T>());
        }
        Ok(())
    }
    // The CPU sorts pairs through a larger copy.
    if device().kind() == DeviceKind::Cpu {
        return Ok(());
    }
    fits::<u8, 0>().and(fits::<u8, 1>()).and(fits::<u8, 3>()).and(fits::<u8, 32>()).and(fits::<u8, 33>())?;
    fits::<u16, 0>().and(fits::<u16, 2>()).and(fits::<u32, 1>()).and(fits::<u32, 12>()).and(fits::<u32, 25>())?;
    fits::<u64, 0>().and(fits::<u64, 16>()).and(fits::<u64, 17>()).and(fits::<u64, 24>())
}

#[test]
#[ignore = "takes 43 GB"]
fn more_than_2_to_the_32_pairs_sort_stably() -> Result<()> {
    let laps = (1 << 32) / 250;
    let (mut keys, mut values) = (kernels::sawtooth(device(), 251 * laps)?, kernels::laps(device(), 251 * laps)?);
    assert_eq!((keys.kth_smallest(250 * laps - 1)?, keys.kth_smallest(250 * laps)?), (249, 250));
    assert_eq!(keys.top_k(3)?.to_vec()?, [250; 3]);
    keys.sort_with_values(&mut values)?;
    assert_eq!(kernels::misplaced(&keys, &values, laps)?, 0);
    Ok(())
}

#[test]
#[ignore = "takes 9 GB"]
fn keys_past_2_to_the_32_bytes_sort() -> Result<()> {
    let len = (1 << 30) + 1000;
    let mut keys = kernels::scrambled(device(), len)?;
    assert_eq!(keys.kth_smallest(len / 2)? as usize, len / 2);
    assert_eq!(kernels::off_their_index(&keys.bottom_k(1 << 20)?)?, 0);
    keys.sort()?;
    assert_eq!(kernels::off_their_index(&keys)?, 0);
    Ok(())
}
