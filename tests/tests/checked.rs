//! Indices and segments that are checked once, and those of signed types.

#[path = "../kernels/checked.rs"]
mod kernels;

use devvec::prelude::*;
use devvec::{DeviceIndices, DeviceSegments, Index};
use devvec_tests::paths::*;
use devvec_tests::*;

fn typed<I: Index + TryFrom<usize>>(indices: &[usize]) -> DeviceVec<I> {
    upload(&Vec::from_iter(indices.iter().filter_map(|&index| I::try_from(index).ok())))
}

/// Checks that each index has one of the items that were sent to it, and the others the guard.
fn assert_scattered<T: Copy + PartialEq>(found: &[T], indices: &[usize], items: &[T], guard: T) {
    let mut is_right = Vec::from_iter(found.iter().map(|item| *item == guard));
    indices.iter().for_each(|&index| is_right[index] = false);
    indices.iter().zip(items).for_each(|(&index, item)| is_right[index] |= found[index] == *item);
    assert!(is_right.iter().all(|&is_right| is_right));
}

#[test]
fn indices_of_every_type_gather_and_scatter() {
    fn of<I: Index + TryFrom<usize>>() {
        check_cases(3, |Case { len, offsets, seed }| {
            let bound = len / 2 + 1;
            let (indices, x) =
                (random(seed, len, |bits| bits as usize % bound), random(!seed, bound, |bits| bits as u32));
            let (raw, words, triples) =
                (typed::<I>(&indices), upload(&x), upload(&Vec::from_iter(x.iter().map(|&x| [x; 3]))));
            let (checked, expected) =
                (DeviceIndices::new(&raw, bound)?, Vec::from_iter(indices.iter().map(|&at| x[at])));
            assert_same(&words.gather(&raw)?.to_vec()?, &expected);
            assert_same(&checked.gather(&words)?.to_vec()?, &expected);
            let mut out = Guarded::blank(len, offsets[0], [9; 3]);
            checked.gather_into(&triples, &mut out.view_mut())?;
            out.assert_holds(&Vec::from_iter(expected.iter().map(|&x| [x; 3])));

            let items = random(seed ^ 1, len, |bits| bits as u32);
            let wide = Vec::from_iter(items.iter().map(|&item| [item; 3]));
            let mut outputs = [(); 3].map(|()| Guarded::blank(bound, offsets[1], [9; 3]));
            upload(&wide).scatter(&raw, &mut outputs[0].view_mut())?;
            checked.scatter(&upload(&wide), &mut outputs[1].view_mut())?;
            kernels::spread(&upload(&items), &checked, &mut outputs[2].view_mut())?;
            outputs.iter().for_each(|out| assert_scattered(&out.to_vec(), &indices, &wide, [9; 3]));
            let mut out = Guarded::blank(bound, offsets[1], 9);
            checked.scatter(&upload(&items), &mut out.view_mut())?;
            assert_scattered(&out.to_vec(), &indices, &items, 9);
            Ok(())
        });
    }
    for_each_type!(of: u32, usize, i32, i64);
}

/// Checks every method against a loop over the segments.
fn check_segments(segments: &DeviceSegments, offsets: &[usize], x: &[u32]) -> devvec::Result<()> {
    let (items, ranges) = (upload(x), || offsets.windows(2).map(|pair| pair[0]..pair[1]));
    let sums = Vec::from_iter(ranges().map(|range| x[range].iter().copied().fold(0, u32::wrapping_add)));
    assert_eq!(segments.len(), sums.len());
    assert_same(&segments.reduce(&items, 0, op::Sum)?.to_vec()?, &sums);
    let columns = DeviceIndices::new(&*DeviceVec::<u32>::zeros(device(), x.len())?, 1)?;
    assert_same(&kernels::products(&items, &columns, &upload(&[1]), segments)?.to_vec()?, &sums);

    let (mut maxima, mut before, mut sorted) =
        (x.to_vec(), vec![7; x.len()], Vec::from_iter(x.iter().copied().zip(0u32..)));
    for range in ranges() {
        for at in range.clone().skip(1) {
            (maxima[at], before[at]) = (maxima[at - 1].max(x[at]), x[at - 1].wrapping_add(before[at - 1]));
        }
        sorted[range].sort();
    }
    assert_same(&segments.inclusive_scan(&items, op::Max)?.to_vec()?, &maxima);
    let mut out = Guarded::blank(x.len(), 1, 9);
    segments.exclusive_scan_into(&items, 7, op::Sum, &mut out.view_mut())?;
    out.assert_holds(&before);
    let (mut alone, mut keys, mut values) = (upload(x), items, DeviceVec::sequence(device(), x.len(), 0u32, 1)?);
    segments.sort(&mut alone)?;
    segments.sort_with_values(&mut keys, &mut values)?;
    assert!(alone.equals(&keys)? && (keys.to_vec()?, values.to_vec()?) == sorted.into_iter().unzip());
    Ok(())
}

#[test]
fn checked_and_even_segments_match_a_loop() {
    check_cases(5, |Case { len, offsets: [few, _], seed }| {
        let x = random(seed, len, |bits| bits as u32);
        let mut offsets = random(!seed, len >> few, |bits| bits as usize % (len + 1));
        offsets.extend([0, len]);
        offsets.sort();
        let mut raw = typed::<i32>(&offsets);
        let segments = DeviceSegments::new(&raw, len)?;
        assert!(upload(&x).reduce_segments(&typed::<i64>(&offsets), 0, op::Sum)?.equals(&*segments.reduce(
            &upload(&x),
            0,
            op::Sum
        )?)?);
        // The segments have a copy of their own.
        raw.fill(-1)?;
        check_segments(&segments, &offsets, &x)?;

        let step = (seed as usize >> 8) % (4 << few) + 1;
        let x = &x[..if seed % 2 == 0 { len } else { len / step * step }];
        let offsets = Vec::from_iter((0..x.len()).step_by(step).chain([x.len()]));
        check_segments(&DeviceSegments::even(device(), x.len(), step)?, &offsets, x)?;
        let (mut items, mut expected) = (upload(x), x.to_vec());
        kernels::sort_evenly(&mut items, step)?;
        expected.chunks_mut(step).for_each(|chunk| chunk.sort_by(|a, b| b.cmp(a)));
        assert_same(&items.to_vec()?, &expected);
        Ok(())
    });
}

#[test]
fn negative_indices_offsets_and_counts_are_errors() -> devvec::Result<()> {
    fn of<I: Index + From<i32>>() {
        let (x, mut out) = (upload(&[5u32, 6, 7]), upload(&[9; 3]));
        let bad = upload(&[0, -2, 2].map(Into::<I>::into));
        let results = [
            x.gather(&bad).map(drop),
            x.gather_into(&bad, &mut out),
            x.scatter(&bad, &mut out),
            upload(&[[1u8; 3]; 3]).scatter(&bad, &mut upload(&[[0; 3]; 3])),
            DeviceIndices::new(&bad, 3).map(drop),
            DeviceIndices::new(&bad, usize::MAX).map(drop),
        ];
        results.into_iter().for_each(|result| assert_fails(result, &["index -2 is negative"]));
        let results = [
            x.reduce_segments(&bad, 0, op::Sum).map(drop),
            x.inclusive_scan_segments_into(&bad, op::Sum, &mut out),
            out.sort_segments(&bad),
            DeviceSegments::new(&bad, usize::MAX).map(drop),
        ];
        results.into_iter().for_each(|result| assert_fails(result, &["offset -2 is negative"]));
        assert_fails(x.expand(&bad), &["count -2 is negative"]);
        assert_eq!(x.expand(&upload(&[2, 0, 1].map(Into::<I>::into))).unwrap().to_vec().unwrap(), [5, 5, 7]);
        assert_eq!(out.to_vec().unwrap(), [9; 3]);
    }
    for_each_type!(of: i32, i64);

    let (x, mut out) = (upload(&[5, 6]), upload(&[0, 0]));
    assert_fails(
        kernels::moved(&x, &upload(&[0, -1]), &upload(&[1, 0]), &mut out),
        &["index -1 is negative", "checked.rs"],
    );
    assert_fails(
        kernels::moved(&x, &upload(&[0, 1]), &upload(&[1, -9]), &mut out),
        &["index -9 is negative", "checked.rs"],
    );
    kernels::moved(&x, &upload(&[0]), &upload(&[1]), &mut out)?;
    assert_eq!(out.to_vec()?, [0, 5]);
    Ok(())
}

#[test]
fn what_was_checked_fits_only_its_own_lengths() -> devvec::Result<()> {
    assert_fails(DeviceIndices::new(&upload(&[1u64, 4]), 4), &["index 4", "length 4"]);
    assert_fails(DeviceSegments::new(&upload(&[0u32, 3, 2]), 4), &["2 follows 3"]);
    assert_fails(DeviceSegments::new(&upload(&[0u32, 5]), 4), &["offset 5", "length 4"]);
    assert_fails(DeviceSegments::new(&upload::<u32>(&[]), 4), &["at least one"]);
    assert_fails(DeviceSegments::even(device(), 4, 0), &["above 0"]);
    let (indices, segments) = (DeviceIndices::new(&upload(&[3u32, 0]), 4)?, DeviceSegments::even(device(), 2, 2)?);
    let (two, mut three, four) = (upload(&[1, 2]), upload(&[0; 3]), upload(&[0; 4]));
    assert_fails(indices.gather(&three), &["4", "3"]);
    assert_fails(indices.scatter(&two, &mut three), &["4", "3"]);
    assert_fails(indices.gather_into(&four, &mut three), &["2", "3"]);
    assert_fails(indices.gather(&*DeviceVec::<u8>::zeros(&Device::cpu(), 4)?), &["two devices"]);
    assert_fails(segments.reduce(&four, 0, op::Sum), &["2", "4"]);
    assert_fails(segments.sort(&mut three), &["2", "3"]);
    assert_fails(kernels::products(&two, &indices, &three, &segments), &["4", "3"]);
    assert_fails(kernels::spread(&two, &indices, &mut upload(&[[0; 3]; 3])), &["4", "3"]);
    assert_fails(kernels::sort_evenly(&mut three, 0), &["above 0"]);

    // A bound past 32 bits keeps the indices wide, and items of no size need no memory to try that with.
    let far = DeviceIndices::new(&upload(&[1u64 << 40, 2]), 1 << 41)?;
    assert_eq!(far.gather(&*DeviceVec::filled(device(), 1 << 41, ())?)?.len(), 2);
    Ok(())
}

#[test]
#[ignore = "takes gigabytes"]
fn wide_indices_and_offsets_work() -> devvec::Result<()> {
    let len = (1 << 32) + 9;
    let mut x = DeviceVec::sequence(device(), len, 0u8, 1)?;
    let indices = DeviceIndices::new(&upload(&[len - 1, 3, len - 2]), len)?;
    assert_eq!(indices.gather(&x)?.to_vec()?, [8, 3, 7]);
    indices.scatter(&upload(&[1, 2, 100]), &mut x)?;
    let segments = DeviceSegments::new(&upload(&[0, len as i64 - 2, len as i64]), len)?;
    assert_eq!(segments.reduce(&x, 0, op::Max)?.to_vec()?, [255, 100]);
    Ok(())
}

/// Reduces and scans misaligned items in segments of these lengths, which are checked once, or are even if there is one length.
fn folds<T: Sample>(device: &Device, count: usize, lens: std::ops::Range<usize>) -> devvec::Result<()> {
    let (mut offsets, is_even) = (vec![0], lens.len() == 1);
    for len in random(1, count, |bits| lens.start + bits as usize % lens.len()) {
        offsets.push(offsets[offsets.len() - 1] + len);
    }
    // The last of the even segments is one item short, so they are not the rows of a matrix.
    offsets[count] -= usize::from(is_even && lens.start > 1);
    let items = random(2, offsets[count], T::sample);
    let segments = match is_even {
        true => DeviceSegments::even(device, items.len(), lens.start)?,
        false => DeviceSegments::new(&*DeviceVec::from_slice(device, &offsets)?, items.len())?,
    };
    let (x, pieces) =
        (misaligned(device, &items)?, || offsets.windows(2).map(|ends| items[ends[0]..ends[1]].iter().copied()));
    let x = x.slice(1..)?;
    let sums = Vec::from_iter(pieces().map(|piece| piece.fold(T::ONE, T::add_to)));
    assert_same(&segments.reduce(&x, T::ONE, op::Sum)?.to_vec()?, &sums);
    let least = Vec::from_iter(pieces().map(|piece| piece.fold(T::ONE, |a, b| if b < a { b } else { a })));
    assert_same(&segments.reduce(&x, T::ONE, op::Min)?.to_vec()?, &least);
    let before =
        pieces().flat_map(|piece| piece.scan(T::ONE, |sum, item| Some(std::mem::replace(sum, sum.add_to(item)))));
    assert_same(&segments.exclusive_scan(&x, T::ONE, op::Sum)?.to_vec()?, &Vec::from_iter(before));
    Ok(())
}

#[test]
fn segments_of_about_one_length_each_get_a_team() {
    fn teams<T: Sample>() {
        let (lanes, warps) = (300 / size_of::<T>(), 9000 / size_of::<T>());
        forced(&[IN_ORDER], [&["teams of lanes"], &[]], |device| folds::<T>(device, 70, 0..2 * lanes));
        forced(&[IN_ORDER], [&["teams of warps"], &[]], |device| folds::<T>(device, 5, warps..2 * warps));
        forced(&[IN_ORDER], [&["teams of lanes", "even heads"], &[]], |device| {
            folds::<T>(device, 70, lanes..lanes + 1)
        });
    }
    for_each_type!(teams: u8, i16, f32, i64);
}

#[test]
fn even_segments_of_any_length_need_no_offsets() {
    for len in [1, 2, 3, 7, 31, 32, 33, 129, 1000] {
        forced(&["small tiles"], [&["even heads"], &["stored corners"]], |device| {
            folds::<u32>(device, 3000 / len, len..len + 1).and(folds::<i8>(device, 3000 / len, len..len + 1))
        });
    }
}

#[test]
fn few_tiles_search_for_their_corners_and_many_have_them_stored() {
    let (searched, stored) = ("searched corners", "stored corners");
    forced(&[IN_ORDER], [&[searched], &[stored]], |device| folds::<u32>(device, 1000, 0..4));
    forced(&["small tiles"], [&[stored], &[]], |device| folds::<u32>(device, longest() / 3, 0..4));
}

#[test]
fn long_segments_are_shared_among_warps() {
    forced(&[IN_ORDER], [&["long segments"], &[]], |device| folds::<u64>(device, 2, 40_000..70_000));
}
