//! Compaction, and moving items of any type.

use std::fmt::Debug;
use std::ops::{Bound, RangeBounds};

use devvec::prelude::*;
use devvec::{Result, Storable};
use devvec_tests::*;

fn by_range<T: Sample>() {
    check_cases(8, |Case { len, offsets, seed }| {
        let bound = |bits: u64| {
            [Bound::Included(T::sample(bits)), Bound::Excluded(T::sample(bits)), Bound::Unbounded][bits as usize % 3]
        };
        let (items, range, guard) =
            (random(seed, len, T::sample), (bound(seed), bound(seed.rotate_left(29))), T::sample(5));
        let (inside, outside): (Vec<T>, Vec<T>) = items.iter().partition(|&item| range.contains(item));
        let mut x = Guarded::new(&items, offsets[0], guard);
        assert_same(&x.view().filter_range(range)?.to_vec()?, &inside);

        let mut sides = (Guarded::blank(inside.len(), offsets[1], guard), Guarded::blank(len, 3, guard));
        assert_eq!(
            x.view().partition_range_into(range, &mut sides.0.view_mut(), &mut sides.1.view_mut())?,
            inside.len()
        );
        sides.0.assert_holds(&inside);
        sides.1.assert_holds(&outside);
        assert_same(
            &x.view().nonzero_indices()?.to_vec()?,
            &Vec::from_iter((0..len).filter(|&at| items[at] != T::default())),
        );

        assert_eq!(x.view_mut().retain_range(range)?, inside.len());
        x.assert_holds(&[&inside, &items[inside.len()..]].concat());

        let mut keys = random(seed, len, |bits| T::sample(2 + bits % (1 + seed % 5)));
        let mut deduped = upload(&keys);
        keys.dedup();
        assert_eq!(deduped.dedup()?, keys.len());
        assert_same(&deduped.to_vec()?, &keys);
        Ok(())
    });
}

#[test]
fn compaction_by_value_matches_sequential_rust() {
    for_each_type!(by_range: i8, u32, f64);
}

fn dedups_pairs<K: Sample, V: Storable + PartialEq + Debug>(make: fn(u64) -> V) {
    check_cases(3, |Case { len, offsets, seed }| {
        let (keys, values) =
            (random(seed, len / 2, |bits| K::sample(2 + bits % (1 + seed % 5))), random(!seed, len / 2, make));
        let (mut x, mut y) =
            (Guarded::new(&keys, offsets[0], K::default()), Guarded::new(&values, offsets[1], make(0)));
        let heads = Vec::from_iter((0..keys.len()).filter(|&at| at == 0 || keys[at - 1] != keys[at]));
        assert_eq!(x.view_mut().dedup_with_values(&mut y.view_mut())?, heads.len());
        assert_same(&x.to_vec()[..heads.len()], &Vec::from_iter(heads.iter().map(|&at| keys[at])));
        assert_same(&y.to_vec()[..heads.len()], &Vec::from_iter(heads.iter().map(|&at| values[at])));
        Ok(())
    });
}

#[test]
fn the_first_value_of_each_run_moves_with_its_key() {
    dedups_pairs::<u8, _>(u128::from);
    dedups_pairs::<i16, _>(|bits| [bits as u32, (bits >> 32) as u32, 3]);
    dedups_pairs::<f32, _>(|bits| bits as u8);
    dedups_pairs::<u64, _>(|bits| [bits as u8; 5]);
}

#[test]
fn ranges_of_floats_contain_what_they_do_in_std() -> Result<()> {
    let floats = [f32::NEG_INFINITY, -1.0, -0.0, 0.0, 2.0, f32::INFINITY, f32::NAN, -f32::NAN];
    let bounds =
        || floats[..7].iter().flat_map(|&end| [Bound::Included(end), Bound::Excluded(end)]).chain([Bound::Unbounded]);
    let (x, bits) = (upload(&floats), |items: Vec<f32>| Vec::from_iter(items.into_iter().map(f32::to_bits)));
    for range in bounds().flat_map(|start| bounds().map(move |end| (start, end))) {
        let expected = floats.into_iter().filter(|item| range.contains(item)).collect();
        assert_eq!(bits(x.filter_range(range)?.to_vec()?), bits(expected), "{range:?}");
    }
    assert_eq!(x.nonzero_indices()?.to_vec()?, [0, 1, 4, 5, 6, 7]);
    Ok(())
}

fn by_mask<T: Storable + PartialEq + Debug>(make: fn(u64) -> T) {
    check_cases(4, |Case { len, offsets, seed }| {
        let (items, flags) = (random(seed, len / 4, make), random(!seed, len / 4, |bits| bits % 8 < seed % 9));
        let side =
            |wanted| Vec::from_iter(items.iter().zip(&flags).filter(|pair| *pair.1 == wanted).map(|pair| *pair.0));
        let (mut x, mask, kept) = (Guarded::new(&items, offsets[0], make(0)), upload(&flags), side(true));
        let (accepted, rejected) = x.view().partition_mask(&mask)?;
        assert_same(&accepted.to_vec()?, &kept);
        assert_same(&rejected.to_vec()?, &side(false));
        let mut output = Guarded::blank(kept.len() + 1, offsets[1], make(0));
        assert_eq!(x.view().filter_mask_into(&mask, &mut output.view_mut())?, kept.len());
        output.assert_holds(&kept);
        assert_eq!(x.view_mut().retain_mask(&mask)?, kept.len());
        x.assert_holds(&[&kept, &items[kept.len()..]].concat());
        Ok(())
    });
}

fn moves<T: Storable + PartialEq + Debug>(make: fn(u64) -> T) {
    by_mask(make);
    check_cases(4, |Case { len, offsets, seed }| {
        let (len, guard) = (len.div_ceil(4), make(0));
        let (mut items, indices) = (random(seed, len, make), random(!seed, len, |bits| bits as usize % len));
        let (mut x, mut y) = (Guarded::new(&items, offsets[0], guard), Guarded::blank(len, offsets[1], guard));
        x.view().gather_into(&upload(&indices), &mut y.view_mut())?;
        y.assert_holds(&Vec::from_iter(indices.iter().map(|&index| items[index])));

        // Indices come twice, and each place must hold one of its items, whole.
        let mut candidates = vec![Vec::new(); len];
        indices.iter().zip(&items).for_each(|(&index, &item)| candidates[index].push(item));
        y.view_mut().fill(guard)?;
        x.view().scatter(&upload(&Vec::from_iter(indices.iter().map(|&index| index as u32))), &mut y.view_mut())?;
        let mut others = y.to_vec();
        assert!(
            others.iter().zip(&candidates).all(|(item, any)| any.contains(item) || any.is_empty() && *item == guard)
        );

        let counts = random(seed, len, |bits| if bits % 4096 == 0 { 3000 } else { bits as u32 % 3 });
        let expanded = items.iter().zip(&counts).flat_map(|(&item, &count)| std::iter::repeat_n(item, count as usize));
        assert_same(&x.view().expand(&upload(&counts))?.to_vec()?, &Vec::from_iter(expanded));

        let turn = seed as usize % (len + 1);
        x.view_mut().reverse().map(|()| items.reverse())?;
        x.view_mut().swap_with(&mut y.view_mut()).map(|()| items.swap_with_slice(&mut others))?;
        y.view_mut().rotate_left(turn).map(|()| others.rotate_left(turn))?;
        x.view_mut().rotate_right(turn).map(|()| items.rotate_right(turn))?;
        x.assert_holds(&items);
        y.assert_holds(&others);

        let mut order = DeviceVec::sequence(&Device::cpu(), len, 0usize, 1)?;
        order.shuffle(seed)?;
        x.view_mut().shuffle(seed)?;
        x.assert_holds(&Vec::from_iter(order.to_vec()?.into_iter().map(|index| items[index])));
        Ok(())
    });
}

#[test]
fn items_of_one_unit_are_moved() {
    moves(|bits| bits as u8);
    moves(|bits| bits as u16);
    moves(|bits| bits as u32);
    moves(|bits| (bits as u8, (bits >> 8) as u32));
    moves(|bits| u128::from(bits) * 0x1_0000_0001);
}

#[test]
fn a_gather_by_way_of_a_copy_keeps_its_output_on_error_and_needs_no_spare_memory() {
    paths::forced(&["gather by copy"], [&[], &[]], |device| {
        let (items, indices) = (random(1, 300, |bits| bits as u8), random(2, 5000, |bits| bits % 300));
        let expected = Vec::from_iter(indices.iter().map(|&index| items[index as usize]));
        let (x, good) = (DeviceVec::from_slice(device, &items)?, DeviceVec::from_slice(device, &indices)?);
        let (mut bad, mut output) = (good.try_clone()?, DeviceVec::filled(device, indices.len(), 7u8)?);
        bad.set(4321, 300)?;
        for has_room in [true, false] {
            output.fill(7)?;
            device.set_memory_limit((!has_room).then_some(device.memory_usage()?.in_use))?;
            assert_eq!(x.gather(&good).is_ok(), has_room);
            assert!(x.gather_into(&bad, &mut output).unwrap_err().to_string().contains("300"));
            assert_same(&output.to_vec()?, &vec![7; indices.len()]);
            x.gather_into(&good, &mut output)?;
            assert_same(&output.to_vec()?, &expected);
        }
        Ok(())
    });
}

#[test]
fn items_of_several_units_or_none_are_moved() {
    moves(|_| ());
    moves(|bits| [bits as u8, (bits >> 8) as u8, (bits >> 16) as u8]);
    moves(|bits| [bits as u32, (bits >> 32) as u32, 3]);
    moves(|bits| [bits as u32; 5]);
    moves(|bits| (["one", "two", "three"][bits as usize % 3], [bits; 2]));
}

#[test]
fn a_shuffle_gives_every_order_about_equally_often() -> Result<()> {
    let mut seen = std::collections::HashMap::new();
    for seed in 0..2400 {
        let mut x = DeviceVec::sequence(&Device::cpu(), 4, 0u8, 1)?;
        x.shuffle(seed)?;
        *seen.entry(x.to_vec()?).or_insert(0) += 1;
    }
    assert!(seen.len() == 24 && seen.values().all(|count| (60..150).contains(count)), "{seen:?}");
    let mut x = DeviceVec::sequence(device(), 5000, 0u32, 1)?;
    x.shuffle(1)?;
    assert!(x.sorted_len()? < 20 && x.histogram(5000, 0..5000)?.count(1)? == 5000);
    Ok(())
}

#[test]
fn numbers_are_rewritten() -> Result<()> {
    let mut x = Guarded::blank(3000, 3, 9i16);
    x.view_mut().fill_sequence(-5, 100)?;
    x.view_mut().replace(95, 0)?;
    x.assert_holds(&Vec::from_iter((0..3000).map(|n| if n == 1 { 0 } else { (n * 100 - 5) as i16 })));
    assert_eq!(DeviceVec::sequence(device(), 3, 0.5f32, 0.25)?.to_vec()?, [0.5, 0.75, 1.0]);

    let (mut keys, mut values) = (upload(&[4u32, 4, 1, 1, 4]), upload(&["a", "b", "c", "d", "e"]));
    assert_eq!(keys.dedup_with_values(&mut values)?, 3);
    assert_eq!((keys.to_vec()?, values.to_vec()?), (vec![4, 1, 4], vec!["a", "c", "e"]));
    Ok(())
}

#[test]
fn misuse_is_an_error_that_names_the_numbers() -> Result<()> {
    let (mut x, mut two, wild) = (upload(&[1u32, 2, 3]), upload(&[9u32, 9]), upload(&[0u32, 70, 1]));
    assert_fails(x.gather(&wild), &["index 70", "length 3"]);
    assert_fails(x.gather_into(&wild.slice(..2)?, &mut two), &["index 70", "length 3"]);
    assert_fails(x.gather_into(&wild, &mut two), &["3 and 2"]);
    assert_fails(x.scatter(&wild, &mut two), &["index 70", "length 2"]);
    assert_fails(upload(&[[1u8; 3]; 3]).scatter(&wild, &mut upload(&[[0; 3]; 5])), &["index 70", "length 5"]);
    assert_fails(upload(&[(); 3]).gather(&wild), &["index 70"]);
    assert_fails(x.filter_range_into(.., &mut two), &["room for 2", "has 3"]);
    assert_fails(x.dedup_into(&mut two), &["room for 2", "has 3"]);
    assert_fails(x.filter_mask_into(&upload(&[true; 3]), &mut two), &["room for 2", "has 3"]);
    assert_fails(x.partition_mask_into(&upload(&[false; 3]), &mut *x.try_clone()?, &mut two), &["room for 2", "has 3"]);
    assert_fails(x.retain_mask(&upload(&[true])), &["3 and 1"]);
    assert_fails(x.expand_into(&wild, &mut two), &["room for 2", "has 71"]);
    assert_fails(x.expand(&upload(&[u64::MAX, 2, 0])), &["overflow"]);
    assert_fails(x.swap_with(&mut two), &["3 and 2"]);
    assert_fails(x.rotate_left(4), &["0..4", "length 3"]);
    assert_eq!((x.to_vec()?, two.to_vec()?), (vec![1, 2, 3], vec![9, 9]));
    Ok(())
}

#[test]
#[ignore = "takes gigabytes"]
fn moves_pass_2_to_the_32() -> Result<()> {
    let none = DeviceVec::<u32>::zeros(device(), 1 << 31)?.nonzero_indices()?;
    assert_eq!((none.len(), none.capacity()), (0, 0));

    let len = (1 << 32) + 5;
    let mut bytes = DeviceVec::sequence(device(), len, 0u8, 1)?;
    let ends = upload(&[len - 1, 1]);
    assert_eq!(bytes.gather(&ends)?.to_vec()?, [4, 1]);
    bytes.reverse()?;
    assert!(bytes.equals(&*DeviceVec::sequence(device(), len, 4, 255)?)?);
    upload(&[8u8, 9]).scatter(&ends, &mut bytes)?;
    assert_eq!((bytes.get(len - 1)?, bytes.get(1)?), (8, 9));

    bytes.fill_sequence(0, 1)?;
    assert_eq!(bytes.retain_range(..128)?, (1 << 31) + 5);
    assert_eq!(bytes.adjacent_difference()?.count(1)?, (1 << 31) + 4 - (1 << 24));

    let mut sparse = DeviceVec::<u8>::zeros(device(), len)?;
    sparse.set(len - 2, 1)?;
    assert_eq!((sparse.nonzero_indices()?.to_vec()?, sparse.filter_range(..1)?.len()), (vec![len - 2], len - 1));
    Ok(())
}

#[test]
fn inserting_and_removing_follow_vec() {
    check_cases(6, |Case { len, offsets: [added, _], seed }| {
        let (mut items, more) =
            (random(seed, len, |bits| [bits as u8; 3]), random(!seed, added, |bits| [bits as u8; 3]));
        let (mut x, at) = (upload(&items), seed as usize % (len + 1));
        assert_eq!((x.first()?, x.last()?), (items.first().copied(), items.last().copied()));

        x.insert_from(at, &upload(&more))?;
        items.splice(at..at, more);
        x.insert(at / 2, [1, 2, 3])?;
        items.insert(at / 2, [1, 2, 3]);
        assert_same(&x.to_vec()?, &items);

        assert_eq!(x.remove(at)?, items.remove(at));
        x.erase(at / 3..at)?;
        items.drain(at / 3..at);

        let past = x.len() + 1;
        assert_fails(x.insert(past, [0; 3]), &[&past.to_string()]);
        assert_fails(x.insert_from(past, &upload(&[[0; 3]])), &[&past.to_string()]);
        assert_fails(x.remove(past), &[&past.to_string()]);
        assert_fails(x.erase(..past), &[&past.to_string()]);
        assert_same(&x.to_vec()?, &items);
        Ok(())
    });
}

#[test]
fn random_integers_fill_their_range_evenly() {
    let (random, mut counts) = (devvec::kernel::Random::new(3), [0; 200]);
    (0..100_000).for_each(|index| counts[(i32::from(random.integer_at(index, -100..100i8)) + 100) as usize] += 1);
    assert!(counts.iter().all(|count| (400..600).contains(count)), "{counts:?}");
    assert_eq!(random.integer_at(0, 7..7u64), 7);
}
