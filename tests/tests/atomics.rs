//! Atomics, and closures that run exactly once.

#[path = "../kernels/atomics.rs"]
mod kernels;

use devvec::Integer;
use devvec::kernel::Atomic;
use devvec::prelude::*;
use devvec_tests::*;

/// Folds each value into the item that it names.
fn folded<T: Copy>(pairs: &[(u32, T)], len: usize, initial: T, op: impl Fn(T, T) -> T) -> Vec<T> {
    let mut items = vec![initial; len];
    pairs.iter().for_each(|&(at, value)| items[at as usize] = op(items[at as usize], value));
    items
}

/// Items, and so many slots that a few share each.
fn pairs<T: Sample>(Case { len, seed, offsets }: Case) -> (Vec<(u32, T)>, usize) {
    let (len, slots) = (len.min(5000), len.min(5000) / (offsets[1] + 1) + 1);
    (random(seed, len, |bits| ((bits >> 40) as u32 % slots as u32, T::sample(bits))), slots)
}

#[test]
fn arithmetic_matches_a_loop() {
    fn of<T: Sample + Atomic>() {
        check_cases(3, |case| {
            let (pairs, slots) = pairs::<T>(case);
            let mut outputs = [(); 5].map(|()| Guarded::blank(slots, case.offsets[0], T::ONE));
            let [a, b, c, d, e] = &mut outputs.each_mut().map(Guarded::view_mut);
            kernels::arithmetic(&upload(&pairs), a, b, c, d, e)?;
            let ops: [fn(T, T) -> T; 5] =
                [T::add_to, T::minus, |a, b| if b < a { b } else { a }, |a, b| if b > a { b } else { a }, T::add_to];
            outputs.iter().zip(ops).for_each(|(output, op)| output.assert_holds(&folded(&pairs, slots, T::ONE, op)));
            Ok(())
        });
    }
    for_each_type!(of: u32, i32, u64, i64, f32, f64);
}

#[test]
fn float_extremes_skip_nan_and_order_the_zeros() -> devvec::Result<()> {
    let pairs = upload(&[(0, f32::NAN), (0, -1.5), (1, 0.0), (1, -0.0), (0, -7.0)]);
    let [a, b, least, greatest, e] = &mut [(); 5].map(|()| upload(&[f32::NAN; 2]));
    kernels::arithmetic(&pairs, a, b, least, greatest, e)?;
    let bits = |items: &DeviceVec<f32>| items.to_vec().map(|items| [items[0].to_bits(), items[1].to_bits()]);
    assert_eq!([bits(least)?, bits(greatest)?], [[-7.0, -0.0], [-1.5, 0.0]].map(|pair| pair.map(f32::to_bits)));
    Ok(())
}

#[test]
fn bit_operations_match_a_loop() {
    fn of<T: Sample + Atomic + Integer>() {
        check_cases(3, |case| {
            let ((pairs, slots), start) = (pairs::<T>(case), T::sample(77));
            let [all, any, odd] = &mut [(); 3].map(|()| upload(&vec![start; slots]));
            kernels::bitwise(&upload(&pairs), all, any, odd)?;
            assert_same(&all.to_vec()?, &folded(&pairs, slots, start, |a, b| a & b));
            assert_same(&any.to_vec()?, &folded(&pairs, slots, start, |a, b| a | b));
            assert_same(&odd.to_vec()?, &folded(&pairs, slots, start, |a, b| a ^ b));
            Ok(())
        });
    }
    for_each_type!(of: i32, u64);
}

#[test]
fn swaps_and_a_queue_lose_nothing() {
    check_cases(4, |Case { len, seed, .. }| {
        let sorted = |mut items: Vec<u64>| {
            items.sort();
            items
        };
        let x = random(seed, len, |bits| bits);
        let (mut slot, mut queue, mut queued) = (upload(&[7]), upload(&x), upload(&[0]));
        let found = kernels::take_turns(&upload(&x), &mut slot, &mut queue, &mut queued)?;
        assert_same(&sorted([found.to_vec()?, slot.to_vec()?].concat()), &sorted([&x[..], &[7]].concat()));
        let odd = x.iter().copied().filter(|item| item % 2 == 1).collect();
        assert_same(&sorted(queue.slice(..queued.get(0)?)?.to_vec()?), &sorted(odd));
        Ok(())
    });
}

#[test]
fn an_index_out_of_range_is_an_error() {
    let [all, any, odd] = &mut [(); 3].map(|()| Guarded::blank(4, 3, 0));
    let result =
        kernels::bitwise(&upload(&[(1, 1i32), (4, 1)]), &mut all.view_mut(), &mut any.view_mut(), &mut odd.view_mut());
    assert_fails(result, &["index 4", "length 4", "kernels/atomics.rs"]);
    assert_eq!(all.to_vec(), [0; 4]);
}

/// Runs a pipeline, and checks that each of its three closures ran once for each of `len` items.
#[track_caller]
fn once<R>(
    device: &Device,
    len: usize,
    run: impl FnOnce(&mut DeviceSlice<u32>) -> devvec::Result<R>,
) -> devvec::Result<R> {
    let mut runs = DeviceVec::zeros(device, len)?;
    let result = run(&mut runs);
    assert_same(&runs.to_vec()?, &vec![0x01_01_01; len]);
    result
}

#[test]
fn closures_run_once_whatever_ends_the_chain() {
    check_cases(4, |Case { len, offsets, seed }| {
        let (x, bound) = (random(seed, len, |bits| bits as u32 % 100), seed as u32 % 101);
        let (items, kept) =
            (Guarded::new(&x, offsets[0], 0), Vec::from_iter(x.iter().copied().filter(|&item| item < bound)));
        let (items, on) = (items.view(), device());
        let collected = once(on, len, |runs| kernels::once_collect(&items, bound, runs))?;
        assert_same(&collected.to_vec()?, &kept);
        assert!(collected.capacity() <= kept.len() + kept.len() / 8 + 1024);
        assert_eq!(once(on, len, |runs| kernels::once_max(&items, bound, runs))?, kept.iter().copied().max());
        assert_eq!(once(on, len, |runs| kernels::once_bins(&items, bound, runs))?.to_vec()?, [kept.len() as u32; 2]);
        let mut sum = upload(&[0]);
        once(on, len, |runs| kernels::once_for_each(&items, bound, runs, &mut sum))?;
        assert_eq!(sum.get(0)?, kept.iter().copied().map(u64::from).sum());
        once(on, len, |runs| kernels::once_write(&items, runs, &mut upload(&x), &mut upload(&x)))?;

        for room in [len, kept.len(), kept.len() / 2] {
            let mut output = Guarded::blank(room, offsets[1], 777);
            let count = once(on, len, |runs| kernels::once_into(&items, bound, runs, &mut output.view_mut()));
            if room < kept.len() {
                assert_fails(count, &[&format!("room for {room}"), &kept.len().to_string()]);
                output.assert_holds(&[]);
            } else {
                assert_eq!(count?, kept.len());
                output.assert_holds(&kept);
            }
        }
        Ok(())
    });
}

#[test]
fn a_long_filter_is_one_pass_however_its_results_are_spread() -> devvec::Result<()> {
    const LEN: usize = 18_000;
    let spreads: [fn(usize) -> bool; 5] =
        [|at| at * 7 % 10 == 0, |at| at > LEN * 9 / 10, |at| at < LEN / 10, |at| at % 6000 > 5000, |_| false];
    // The limit leaves room for the results and their growth, and for far from all the items.
    for (keeps, limit) in spreads.into_iter().flat_map(|keeps| [(keeps, None), (keeps, Some(12 << 20))]) {
        let device = Device::auto()?;
        device.set_memory_limit(limit)?;
        let x = Vec::from_iter((0..LEN).map(|at| (if keeps(at) { at } else { LEN }) as u32));
        let (items, kept) = (DeviceVec::from_slice(&device, &x)?, x.iter().copied().filter(|&item| item < LEN as u32));
        let (bytes, arrays) = once(&device, LEN, |runs| kernels::once_large(&items, LEN as u32, runs))?;
        assert_same(&bytes.to_vec()?, &Vec::from_iter(kept.clone().map(|item| item as u8)));
        assert_same(&arrays.to_vec()?, &Vec::from_iter(kept.map(|item| [item; 250])));
        assert!(arrays.capacity() <= arrays.len() + arrays.len() / 8 + 4, "{} for {}", arrays.capacity(), arrays.len());
        assert!(device.memory_usage()?.in_use <= 1001 * arrays.capacity() + (1 << 20));
    }
    Ok(())
}

#[test]
#[ignore = "takes gigabytes"]
fn a_filter_that_outgrows_its_spill_is_one_pass() -> devvec::Result<()> {
    let len = 700_000_000;
    // The first part has no results, and the rest more than the spill can hold.
    let items = DeviceVec::sequence(device(), len, len as u32, u32::MAX)?;
    let mut runs = DeviceVec::zeros(device(), len)?;
    let kept = kernels::once_collect(&items, 600_000_001, &mut runs)?;
    assert!(kept.equals(&*items.slice(len - 600_000_000..)?)? && kept.capacity() <= 675_001_024);
    assert_eq!(runs.count(0x01_01_01)?, len);
    Ok(())
}
