//! Forces each path of the radix sort, the segmented sort and the radix select. The emulator also says which paths its kernels took.

use std::fmt::Debug;

use devvec::prelude::*;
use devvec::{DeviceKind, DeviceSegments, Number, Result, Storable};
use devvec_tests::paths::*;
use devvec_tests::*;

fn stable_order<T: Ord>(keys: &[T]) -> Vec<usize> {
    let mut indices: Vec<usize> = (0..keys.len()).collect();
    indices.sort_by_key(|&index| &keys[index]);
    indices
}

fn permuted<T: Copy>(items: &[T], indices: &[usize]) -> Vec<T> {
    indices.iter().map(|&index| items[index]).collect()
}

fn sorts<T: Number + Ord, V: Storable + PartialEq + Debug>(
    device: &Device,
    keys: &[T],
    value: impl Fn(u64) -> V,
) -> Result<()> {
    let (values, order) = (random(9, keys.len(), value), stable_order(keys));
    let (mut x, mut y) = (misaligned(device, keys)?, misaligned(device, &values)?);
    x.slice_mut(1..)?.sort_with_values(&mut *y.slice_mut(1..)?)?;
    assert_same(&x.to_vec()?, &[&keys[..1], &permuted(keys, &order)].concat());
    assert_same(&y.to_vec()?, &[&values[..1], &permuted(&values, &order)].concat());
    Ok(())
}

fn argsorts<T: Number + Ord>(device: &Device, keys: &[T]) -> Result<()> {
    assert_same(&misaligned(device, keys)?.slice(1..)?.argsort()?.to_vec()?, &stable_order(keys));
    Ok(())
}

/// Sorts the keys alone, with values of one unit and of three, and for their indices.
fn sorts_every_way<T: Number + Ord>(device: &Device, keys: &[T]) -> Result<()> {
    sorts(device, keys, |_| ())?;
    sorts(device, keys, |bits| bits as u16)?;
    sorts(device, keys, |bits| [bits as u32, (bits >> 32) as u32, 7])?;
    argsorts(device, keys)
}

/// A few of the emulator's tiles, or on a GPU hundreds.
fn several_tiles() -> usize {
    if device().kind() == DeviceKind::Emulator { 11_111 } else { longest() + 1111 }
}

/// Keys of which half are the greatest, which is also the padding.
fn half_greatest(len: usize) -> Vec<i16> {
    random(2, len, |bits| if bits >> 63 == 0 { i16::MAX } else { bits as i16 })
}

#[test]
fn atomic_ranks_need_no_repair_where_lanes_go_in_order() {
    let repairs = ["radix repair", "radix small repair"];
    forced(&[IN_ORDER], [&["radix small", "radix common digit"], &repairs], |device| {
        sorts_every_way(device, &random(1, several_tiles(), |bits| bits as u16))?;
        sorts(device, &half_greatest(several_tiles()), |bits| bits as u32)?;
        sorts_every_way(device, &half_greatest(700))
    });
}

#[test]
fn a_tile_that_is_ranked_unstably_is_repaired() {
    forced(&["radix repair", IN_ORDER], [&["radix repair"], &[]], |device| {
        sorts_every_way(device, &random(1, several_tiles(), |bits| bits as u16))?;
        sorts(device, &half_greatest(several_tiles()), |_| ())?;
        sorts(device, &half_greatest(several_tiles()), |bits| bits as u32)?;
        sorts(device, &random(3, several_tiles(), |bits| bits), |_| ())
    });
}

#[test]
fn a_short_sort_that_is_ranked_unstably_is_repaired() {
    forced(&["radix repair", IN_ORDER], [&["radix small repair"], &[]], |device| {
        sorts_every_way(device, &half_greatest(1700))?;
        sorts(device, &random(3, 4000, |bits| bits as u32), |_| ())
    });
}

#[test]
fn the_small_tiles_of_sm_75_sort() {
    forced(&["sm_75", IN_ORDER], [&[], &["radix repair"]], |device| {
        // On a GPU this is enough for tiles as large as shared memory allows.
        let len = if device.kind() == DeviceKind::Cuda { 1 << 21 } else { several_tiles() };
        sorts_every_way(device, &random(1, len, |bits| bits as u16))?;
        sorts(device, &random(1, len, |bits| bits as u8), |bits| [u128::from(bits); 2])?;
        sorts(device, &random(1, len, |bits| bits), |bits| bits)
    });
}

#[test]
fn each_portion_goes_on_where_the_last_ended() {
    forced(&["radix short portions", "sm_75", TWO_BLOCKS], [&["radix move home"], &[]], |device| {
        sorts(device, &random(1, several_tiles(), |bits| bits as u32 & 0xffff_00ff), |bits| [bits; 3])
    });
}

#[test]
fn an_argsort_can_carry_wide_positions() {
    forced(&["radix wide positions"], [&[], &[]], |device| {
        argsorts(device, &random(1, several_tiles(), |bits| bits as u32 >> 8))?;
        argsorts(device, &vec![7u8; several_tiles()])
    });
}

#[test]
fn bytes_are_filled_in_from_their_histogram() {
    forced(&[IN_ORDER], [&[], &[]], |device| {
        sorts(device, &random(1, several_tiles(), |bits| bits as i8), |_| ())?;
        sorts(device, &random(1, several_tiles(), |bits| (bits & bits >> 8 & bits >> 16) as u8 & 0xf1), |_| ())
    });
}

#[test]
fn long_keys_are_sorted_by_their_high_bytes_and_then_finished() {
    // Each key comes twice on average, so the finish has to be stable.
    let keys = |mask: u64| {
        let distinct = random(1, 6000, |bits| (bits & mask) as i64);
        random(2, 6000, |bits| distinct[bits as usize % 6000])
    };
    let [in_place, moves_home] = ["radix finish in place", "radix finish moves home"];
    forced(&[IN_ORDER], [&[in_place], &[moves_home, "radix repair"]], |device| sorts_every_way(device, &keys(!0)));
    // These keys need three bytes to tell them apart.
    forced(&[IN_ORDER], [&[moves_home], &[]], |device| sorts_every_way(device, &keys(!0 >> 7)));
    forced(&[IN_ORDER], [&[], &[]], |device| {
        let mut keys = random(3, several_tiles(), f64::from_bits);
        let mut x = DeviceVec::from_slice(device, &keys)?;
        x.sort_descending()?;
        keys.sort_by(|a, b| b.total_cmp(a));
        let bits = |keys: &[f64]| keys.iter().map(|key| key.to_bits()).collect::<Vec<_>>();
        x.to_vec().map(|sorted| assert_same(&bits(&sorted), &bits(&keys)))
    });
}

#[test]
fn long_keys_whose_high_bytes_are_correlated_get_all_their_passes() {
    // Every byte has an even histogram, but the six high ones are equal.
    let keys = random(1, 6000, |bits| ((bits >> 56) * 0x0101_0101_0101_0000) | bits & 0xffff);
    let finishes = ["radix finish in place", "radix finish moves home"];
    forced(&[IN_ORDER], [&[], &finishes], |device| sorts(device, &keys, |bits| bits as u32));
}

#[test]
fn runs_that_the_sample_missed_are_merge_sorted() {
    // Runs on both sides of the longest short one, which start and end beside the ends of tiles and of the input.
    let lens = [1791, 129, 128, 1, 127, 1663, 130, 2, 257, 1404, 128, 300];
    for prefix_step in [1 << 48, 0x0101 << 48] {
        let prefixes = lens.iter().zip(0u64..).flat_map(|(&len, run)| vec![run * prefix_step; len]);
        let keys: Vec<u64> = prefixes.zip(random(1, 9000, |bits| bits & 0x8100_0103)).map(|(a, b)| a | b).collect();
        let keys = permuted(&keys, &stable_order(&random(2, keys.len(), |bits| bits)));
        forced(&["radix long runs", IN_ORDER], [&["radix long run"], &[]], |device| sorts_every_way(device, &keys));
    }
    forced(&["radix long runs", IN_ORDER], [&["radix long run"], &[]], |device| {
        let one_run = random(1, 4500, |bits| bits % 3000);
        sorts(device, &one_run, |bits| bits as u8).and(argsorts(device, &one_run))
    });
}

/// Sorts segments of these lengths, which have a few items before and after them that must stay as they are.
fn sorts_segments<T: Sample + Ord, V: Storable + PartialEq + Debug>(
    device: &Device,
    lens: &[usize],
    value: impl Fn(u64) -> V,
) -> Result<()> {
    let offsets =
        Vec::from_iter([3].iter().chain(lens).scan(0, |end, len| Some(*end + len).inspect(|&next| *end = next)));
    let len = offsets[lens.len()] + 2;
    // Each key comes several times, and the greatest, which is also the padding, often.
    let keys =
        random(
            1,
            len,
            |bits| if bits % 9 == 0 { T::max_value() } else { T::sample((bits % 999).wrapping_mul(!0 / 1001)) },
        );
    let (values, mut order) = (random(2, len, value), Vec::from_iter(0..len));
    offsets.windows(2).for_each(|ends| order[ends[0]..ends[1]].sort_by_key(|&index| keys[index]));

    let (mut x, mut y) = (misaligned(device, &keys)?, misaligned(device, &values)?);
    let offsets = DeviceVec::from_slice(device, &offsets)?;
    match lens.len() % 2 {
        0 => x.slice_mut(1..)?.sort_segments_with_values(&mut *y.slice_mut(1..)?, &offsets)?,
        _ => DeviceSegments::new(&offsets, len)?.sort_with_values(&mut *x.slice_mut(1..)?, &mut *y.slice_mut(1..)?)?,
    }
    assert_same(&x.to_vec()?, &[&keys[..1], &permuted(&keys, &order)].concat());
    assert_same(&y.to_vec()?, &[&values[..1], &permuted(&values, &order)].concat());
    Ok(())
}

/// Each width of keys, alone and with values of one unit and of several.
fn sorts_segments_every_way(device: &Device, lens: &[usize]) -> Result<()> {
    sorts_segments::<i8, _>(device, lens, |_| ())?;
    sorts_segments::<u8, _>(device, lens, |bits| bits)?;
    sorts_segments::<i16, _>(device, lens, |bits| [bits as u8; 3])?;
    sorts_segments::<u32, _>(device, lens, |_| ())?;
    sorts_segments::<i32, _>(device, lens, u128::from)?;
    sorts_segments::<u64, _>(device, lens, |_| ())?;
    sorts_segments::<i64, _>(device, lens, |bits| bits as u16)
}

const SEGMENT_REPAIR: &str = "segmented sort repair";

#[test]
fn short_segments_of_every_width_are_sorted_by_a_network() {
    let beside_each_width = (0..10).flat_map(|power| [(1 << power) - 1, 1 << power, (1 << power) % 512 + 1]);
    let lens = Vec::from_iter(beside_each_width.chain(random(1, 300, |bits| bits as usize % 12)));
    forced(&[IN_ORDER], [&["segmented sort network"], &["segmented sort tile"]], |device| {
        sorts_segments_every_way(device, &lens)?;
        sorts_segments::<u16, _>(device, &lens[1..], |_| ())
    });
}

#[test]
fn a_segment_of_up_to_a_tile_is_sorted_in_shared_memory() {
    forced(&[IN_ORDER], [&["segmented sort tile"], &[SEGMENT_REPAIR, "segmented sort passes"]], |device| {
        sorts_segments_every_way(device, &[513, 5, 1025, 0, 1500])
    });
}

#[test]
fn long_segments_are_sorted_in_passes_by_one_block_or_by_several() {
    let paths = ["segmented sort passes", "segmented sort split"];
    forced(&["segmented sort small tiles", IN_ORDER], [&paths, &[SEGMENT_REPAIR]], |device| {
        sorts_segments_every_way(device, &[1025, 7, 3073, 600])?;
        sorts_segments::<u32, _>(device, &[2048, 5000, 3072], |bits| bits as u32)
    });
    forced(&["sm_75", IN_ORDER], [&paths[..1], &[]], |device| sorts_segments::<u16, _>(device, &[2000, 2], u128::from));
}

#[test]
fn a_segment_that_is_ranked_unstably_is_repaired() {
    forced(&[SEGMENT_REPAIR, "segmented sort small tiles", IN_ORDER], [&[SEGMENT_REPAIR], &[]], |device| {
        sorts_segments::<u32, _>(device, &[700, 1100], |_| ())?;
        sorts_segments::<i16, _>(device, &[700, 1100, 3100], |bits| bits as u32)
    });
}

#[test]
fn a_key_whose_low_bytes_match_the_padding_is_not_lost() {
    forced(&[SEGMENT_REPAIR, "segmented sort small tiles"], [&[SEGMENT_REPAIR], &[]], |device| {
        let mut keys = random(1, 1101, |bits| bits as u32 | 0xffff);
        let mut x = DeviceVec::from_slice(device, &keys)?;
        x.sort_segments(&*DeviceVec::from_slice(device, &[0, keys.len()])?)?;
        keys.sort();
        x.to_vec().map(|sorted| assert_same(&sorted, &keys))
    });
}

/// Checks the `k` least keys with their indices and without, and the last of them alone.
fn selects<T: Number + Ord>(device: &Device, keys: &[T], k: usize) -> Result<()> {
    let (x, order) = (misaligned(device, keys)?, stable_order(keys));
    let (x, least) = (x.slice(1..)?, permuted(keys, &order[..k]));
    let (taken, indices) = x.bottom_k_with_indices(k)?;
    assert_same(&indices.to_vec()?, &order[..k]);
    assert_same(&taken.to_vec()?, &least);
    assert_same(&x.bottom_k(k)?.to_vec()?, &least);
    assert_eq!(x.kth_smallest(k - 1)?, least[k - 1]);
    Ok(())
}

/// Enough for each warp of two blocks to have several batches.
const SPANS: usize = 40_000;

#[test]
fn a_select_gathers_its_candidates_in_order() {
    forced(&["radix long spans", TWO_BLOCKS], [&["radix select list"], &[]], |device| {
        selects(device, &random(1, SPANS, |bits| bits as u8), 400)?;
        selects(device, &random(2, SPANS, |bits| bits as i16), 1)?;
        selects(device, &random(3, SPANS, |bits| (bits % 5000 * 0x1_0001) as u32), 777)?;
        selects(device, &random(4, SPANS, |bits| (bits % 300) << (bits >> 60) << 40), 500)
    });
}

#[test]
fn a_span_with_too_many_candidates_is_read_again() {
    forced(&["radix long spans"], [&["radix select full list"], &[]], |device| {
        selects(device, &Vec::from_iter((0..SPANS as u32).rev().map(|index| index / 3 * 0x1_0001)), 1000)
    });
}

#[test]
fn a_select_takes_the_earliest_of_many_ties() {
    forced(&["radix long spans"], [&[], &[]], |device| {
        selects(device, &random(1, SPANS, |bits| [0, u32::MAX, 5][bits as usize % 3]), 100)?;
        selects(device, &random(1, SPANS, |bits| if bits % 99 == 0 { bits } else { u64::MAX }), 900)
    });
}

#[test]
fn a_select_starts_from_a_guess_and_survives_a_wrong_one() {
    let (switches, wrong) = (["radix guess", "radix long spans"], ["radix select wrong guess"]);
    forced(&switches, [&[], &wrong], |device| {
        selects(device, &random(1, SPANS, |bits| bits as i32), 100)?;
        selects(device, &random(2, SPANS, |bits| bits as u8 % 16), 100)
    });
    // The sample is the start of each span of 1280 keys, and has only keys that are less than all the others.
    let keys = Vec::from_iter(random(3, SPANS, |bits| bits).iter().zip(1..).map(|(bits, at)| match at % 1280 {
        ..256 => bits >> 1,
        _ => bits | 1 << 63,
    }));
    forced(&switches, [&wrong, &[]], |device| selects(device, &keys, 3000));
}
