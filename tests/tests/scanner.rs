//! Drives the scanner block through each of its paths, under every algorithm that scans across its grid.

use std::collections::BTreeSet;

use devvec::op::Operator;
use devvec::prelude::*;
use devvec::{DeviceKind, Integer, Result};
use devvec_tests::paths::*;
use devvec_tests::*;

/// A tile is one warp with one load for each lane, which is 128 items of 4 bytes.
const SMALL_TILES: &str = "small tiles";

/// So many small tiles of 4-byte items, or on a GPU enough for several waves of them, and a few items more.
fn tiles(count: usize) -> usize {
    if device().kind() == DeviceKind::Cuda { longest() * 3 + 5 } else { count * 128 + 5 }
}

fn scanned<T: Copy>(items: &[T], apply: fn(T, T) -> T) -> impl Iterator<Item = T> {
    items.iter().scan(None, move |total, &item| Some(*total.insert(total.map_or(item, |total| apply(total, item)))))
}

/// Odd integers, whose products do not vanish, or floats that any grouping multiplies exactly.
fn operands<T: Sample>(seed: u64, len: usize, is_product: bool) -> Vec<T> {
    random(seed, len, |bits| match is_product {
        false => T::sample(bits),
        true if T::IS_FLOAT => T::sample(2 + bits % 2 * 2),
        true => T::sample(bits).multiply(T::ONE + T::ONE).add_to(T::ONE),
    })
}

/// A scan, and a scan and a reduction by key and by segment, of runs with this mean length.
fn scans<T: Sample>(device: &Device, items: &[T], run: u64, op: impl Operator<T>, apply: fn(T, T) -> T) -> Result<()> {
    let keys = Vec::from_iter(scanned(&random(2, items.len(), |bits| u32::from(bits % run == 0)), u32::add_to));
    let ends = keys.chunk_by(u32::eq).map(<[u32]>::len);
    let offsets = Vec::from_iter(scanned(&Vec::from_iter([0].into_iter().chain(ends)), usize::add_to));
    let runs = || offsets.windows(2).map(|ends| &items[ends[0]..ends[1]]);
    let within = Vec::from_iter(runs().flat_map(|run| scanned(run, apply)));
    let totals =
        |initial: Option<T>| Vec::from_iter(runs().filter_map(|run| initial.iter().chain(run).copied().reduce(apply)));

    let (x, by_key) = (DeviceVec::from_slice(device, items)?, DeviceVec::from_slice(device, &keys)?);
    let by_segment = DeviceVec::from_slice(device, &offsets)?;
    assert_same(&x.inclusive_scan(op)?.to_vec()?, &Vec::from_iter(scanned(items, apply)));
    assert_same(&by_key.inclusive_scan_by_key(&x, op)?.to_vec()?, &within);
    assert_same(&x.inclusive_scan_segments(&by_segment, op)?.to_vec()?, &within);
    assert_same(&by_key.reduce_by_key(&x, op)?.1.to_vec()?, &totals(None));
    assert_same(&x.reduce_segments(&by_segment, items[0], op)?.to_vec()?, &totals(Some(items[0])));
    Ok(())
}

/// Every other algorithm that has a scanner.
fn compacts(device: &Device, len: usize) -> Result<()> {
    let items = random(3, len, |bits| bits as u32 % 3);
    let (x, (low, high)) =
        (DeviceVec::from_slice(device, &items)?, items.iter().partition::<Vec<u32>, _>(|&&item| item < 1));
    assert_same(&x.filter_range(1..)?.to_vec()?, &high);
    let sides = x.partition_range(..1)?;
    assert_same(&sides.0.to_vec()?, &low);
    assert_same(&sides.1.to_vec()?, &high);
    assert_same(&x.run_length_encode()?.1.to_vec()?, &Vec::from_iter(items.chunk_by(u32::eq).map(<[u32]>::len)));

    let sets = [4, 5].map(|seed| BTreeSet::from_iter(random(seed, len, |bits| bits % len as u64)));
    let [left, right] = sets.each_ref().map(|set| DeviceVec::from_slice(device, &Vec::from_iter(set.iter().copied())));
    assert_same(&left?.difference(&*right?)?.to_vec()?, &Vec::from_iter(sets[0].difference(&sets[1]).copied()));
    Ok(())
}

fn everything(device: &Device, len: usize) -> Result<()> {
    scans(device, &operands(1, len, false), 300, op::Sum, u32::add_to).and(compacts(device, len))
}

#[test]
fn two_resident_blocks_get_through_hundreds_of_tiles() {
    // The scanner is one of the two, so each total arrives alone, and no tile could wait for a whole chunk.
    forced(&[SMALL_TILES, TWO_BLOCKS], [&["part of a chunk", "whole chunk"], &[]], |device| {
        everything(device, tiles(300))
    });
}

#[test]
fn totals_may_arrive_in_any_order() {
    forced(&[SMALL_TILES, MANY_BLOCKS], [&["part of a chunk", "whole chunk"], &[]], |device| {
        everything(device, tiles(400))
    });
}

#[test]
fn tiles_hand_their_prefixes_on_where_there_is_no_room_for_a_scanner() {
    let paths: [&[&str]; 2] = [&["no scanner"], &["part of a chunk", "whole chunk"]];
    forced(&[SMALL_TILES, "one resident block"], paths, |device| everything(device, 200 * 128 + 5));
}

#[test]
fn a_float_sum_of_thousands_of_tiles_is_added_in_levels() {
    forced(&[SMALL_TILES, MANY_BLOCKS], [&["chain ends"], &[]], |device| {
        let items = operands(1, tiles(2100), false);
        let sums = DeviceVec::from_slice(device, &items)?.inclusive_scan(op::Sum)?;
        sums.to_vec().map(|sums| assert_same(&sums, &Vec::from_iter(scanned(&items, f64::add_to))))
    });
}

#[test]
fn both_variants_of_the_kernels_agree_with_sequential_rust() {
    let (newer, len) = (["asynchronous copy", "bulk prefetch"], longest() + 5);
    forced(&["sm_75"], [&["whole chunk"], &newer], |device| everything(device, len));
    forced(&[IN_ORDER], [&newer, &[]], |device| everything(device, len));
}

#[test]
fn a_span_with_more_runs_than_its_list_holds_is_listed_in_parts() {
    forced(&[IN_ORDER], [&["another list"], &[]], |device| {
        scans(device, &operands(1, longest(), false), 1, op::Sum, u32::add_to)
    });
}

fn arithmetic<T: Sample>() {
    forced(&[SMALL_TILES], [&["whole chunk"], &[]], |device| {
        let len = tiles(5) * 4 / size_of::<T>().min(4);
        let (items, factors) = (operands::<T>(1, len, false), operands::<T>(1, len, true));
        scans(device, &items, 40, op::Sum, T::add_to)?;
        scans(device, &factors, 3, op::Product, T::multiply)?;
        scans(device, &items, 9, op::Min, |a, b| if b < a { b } else { a })?;
        scans(device, &items, 700, op::Max, |a, b| if b > a { b } else { a })
    });
}

fn bitwise<T: Sample + Integer>() {
    forced(&[SMALL_TILES], [&["whole chunk"], &[]], |device| {
        let items = operands::<T>(1, tiles(5) * 4 / size_of::<T>().min(4), false);
        scans(device, &items, 3, op::BitAnd, |a, b| a & b)?;
        scans(device, &items, 4, op::BitOr, |a, b| a | b)?;
        scans(device, &items, 200, op::BitXor, |a, b| a ^ b)
    });
}

#[test]
fn every_operator_is_carried_across_tiles_at_every_width() {
    for_each_type!(arithmetic: u8, i8, u16, i16, u32, i32, u64, i64, f32, f64);
    for_each_type!(bitwise: u8, i16, u32, i64);
}

#[test]
fn no_segment_is_touched_once_an_offset_has_failed_its_check() {
    forced(&[SMALL_TILES], [&[], &[]], |device| {
        let len = tiles(20);
        let (x, mut output) = (DeviceVec::filled(device, len, 1u32)?, DeviceVec::filled(device, len, 7u32)?);
        let mut offsets = DeviceVec::sequence(device, len / 2, 0u64, 2)?;
        offsets.set(len / 2 - 9, 1 << 40)?;
        assert!(x.inclusive_scan_segments_into(&offsets, op::Sum, &mut output).is_err());
        assert!(x.reduce_segments_into(&offsets, 0, op::Sum, &mut *output.slice_mut(..len / 2 - 1)?).is_err());
        output.count(7).map(|untouched| assert_eq!(untouched, len))
    });
}
