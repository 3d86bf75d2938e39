//! Users' types and closures.

#[path = "../kernels/pipelines.rs"]
mod kernels;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fmt::Debug;

use devvec::kernel::Random;
use devvec::prelude::*;
use devvec::{DeviceKind, Element, Error};
use devvec_tests::*;
use half::{bf16, f16};
use kernels::{Padded, Point, Shape};
use num_complex::Complex32;

fn padded(bits: u64) -> Padded {
    Padded { tag: bits as u8, value: bits >> 1, small: (bits >> 40) as u16 }
}

fn shape(bits: u64) -> Shape {
    let rectangle = Shape::Rectangle { width: (bits >> 8) as u16, is_filled: bits & 4 == 0 };
    [Shape::Dot, Shape::Circle((bits >> 8) as u32), rectangle][bits as usize % 3]
}

fn wide(bits: u64) -> u128 {
    u128::from(bits) * u128::from(bits.rotate_left(9))
}

/// Checks that a call panicked on the line of the kernels' file that has `code`, and that the device still works.
#[track_caller]
fn assert_panics_at<T>(result: devvec::Result<T>, code: &str) {
    let line = include_str!("../kernels/pipelines.rs").lines().position(|line| line.contains(code)).unwrap() + 1;
    assert!(matches!(result, Err(Error::Panic { .. })), "`{code}` gave {:?}", result.err());
    let place = format!("kernels/pipelines.rs:{line}");
    assert_fails(result, &[&place]);
}

#[test]
fn the_design_examples_work() {
    check_cases(8, |Case { len, offsets, seed }| {
        let points = random(seed, len, |bits| Point { x: (bits % 9) as f32, y: (bits / 9 % 9) as f32 });
        assert_eq!(
            kernels::count_inside(&upload(&points), 5.0)?,
            points.iter().filter(|p| p.x.hypot(p.y) < 5.0).count()
        );
        let x = random(seed, len, |bits| i64::from(bits as i16));
        assert_eq!(kernels::dot(&upload(&x), &Guarded::new(&x, offsets[0], 9).view())?, x.iter().map(|x| x * x).sum());
        Ok(())
    });
}

#[test]
fn sources_and_adaptors_match_iterators() {
    check_cases(10, |Case { len, offsets: [skip, step], seed }| {
        let x = random(seed, len, |bits| bits as i32);
        let indices = random(!seed, len / 3, |bits| (bits % len as u64) as u32);
        let (step, take) = (step + 1, if seed % 3 == 1 { len / 2 } else { usize::MAX });
        let computed = (-3..40).chain(std::iter::repeat_n(7, skip)).chain((0..5).map(|index| -index));
        let gathered = indices.iter().map(|&index| x[index as usize]);
        let items = x.iter().copied().skip(skip).rev().step_by(step).chain(computed).chain(gathered);
        let actual = kernels::medley(&upload(&x), &upload(&indices), [skip, step, take])?;
        assert_same(&actual.to_vec()?, &items.take(take).enumerate().collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn pairs_of_a_window_keep_their_indices() {
    check_cases(10, |Case { len, offsets, seed }| {
        let (x, skip) = (random(seed, len, |bits| bits as u16), seed as usize % 5);
        let rises = x.windows(2).enumerate().map(|(at, pair)| u32::from(pair[1].wrapping_sub(pair[0])) + at as u32);
        let expected: Vec<u32> = rises.skip(skip).take(len.saturating_sub(skip + offsets[1])).collect();
        let mut output = Guarded::blank(expected.len(), offsets[1], 0);
        kernels::rises(&Guarded::new(&x, offsets[0], 0).view(), skip, &mut output.view_mut())?;
        output.assert_holds(&expected);
        Ok(())
    });
}

#[test]
fn six_kinds_of_element_zip_and_unzip() {
    check_cases(6, |Case { len, offsets, seed }| {
        let len = len.min(100_000);
        let (a, b) = (random(seed, len, |bits| bits as u8), random(seed ^ 1, len, |bits| bits & 1 == 0));
        let c = random(seed ^ 2, len, |bits| [bits as u16, (bits >> 16) as u16, (bits >> 32) as u16]);
        let (d, e, f) = (random(seed ^ 3, len, padded), random(seed ^ 4, len, shape), random(seed ^ 5, len, wide));
        let mut first = Guarded::blank(len, offsets[1], Some(9));
        let mut second = Guarded::blank(len, offsets[0], (Shape::Dot, padded(9)));
        let mut third = Guarded::blank(len, 0, 9);
        kernels::zip_and_unzip(
            &Guarded::new(&a, offsets[0], 0).view(),
            &upload(&b),
            &Guarded::new(&c, offsets[1], [0; 3]).view(),
            &upload(&d),
            &upload(&e),
            &upload(&f),
            &mut first.view_mut(),
            &mut second.view_mut(),
            &mut third.view_mut(),
        )?;
        let expected: (Vec<_>, Vec<_>, Vec<_>) =
            (0..len).map(|i| kernels::mix((a[i], b[i], c[i], d[i], e[i], f[i]))).collect();
        first.assert_holds(&expected.0);
        second.assert_holds(&expected.1);
        third.assert_holds(&expected.2);
        Ok(())
    });
}

fn compacts<T: Element + PartialEq + Debug>(make: impl Fn(u64) -> T) {
    check_cases(8, |Case { len, offsets, seed }| {
        let (items, mask) = (random(seed, len, &make), random(!seed, len, |bits| bits % 8 < seed % 9));
        let expected: Vec<T> = items.iter().zip(&mask).filter(|pair| *pair.1).map(|pair| *pair.0).collect();
        let (x, mut output) = (Guarded::new(&items, offsets[0], make(0)), Guarded::blank(len, offsets[1], make(0)));
        assert_eq!(kernels::masked(&x.view(), &upload(&mask), &mut output.view_mut())?, expected.len());
        output.assert_holds(&expected);
        Ok(())
    });
}

#[test]
fn a_generic_filter_serves_the_listed_types() {
    compacts(|bits| bits as u8);
    compacts(|bits| [bits as u8, 1, (bits >> 8) as u8]);
    compacts(padded);
    let unlisted = kernels::masked(&upload(&[1i8]), &upload(&[true]), &mut upload(&[0]));
    assert_fails(unlisted, &["`masked`", "<i8> is not among the types listed"]);
}

#[test]
fn updates_work_in_place() {
    check_cases(8, |Case { len, offsets, seed }| {
        let (x, y) = (random(seed, len, |bits| bits as i32 as f32), random(!seed, len, |bits| bits as i32 as f32));
        let mut actual = Guarded::new(&y, offsets[0], 0.5);
        kernels::saxpy(0.3, &Guarded::new(&x, offsets[1], 0.5).view(), &mut actual.view_mut())?;
        actual.assert_holds(&x.iter().zip(y).map(|(&x, y)| 0.3f32.mul_add(x, y)).collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn retain_partition_and_dedup_keep_the_order() {
    check_cases(8, |Case { len, offsets, seed }| {
        let (x, bound) = (random(seed, len, |bits| bits as u32), seed as u32);
        let (below, others): (Vec<u32>, Vec<u32>) = x.iter().partition(|&&item| item < bound);
        let mut actual = Guarded::new(&x, offsets[0], 0);
        let parts = kernels::split_at_bound(&actual.view(), bound)?;
        assert_same(&parts.0.to_vec()?, &below);
        assert_same(&parts.1.to_vec()?, &others);
        assert_eq!(kernels::retain_below(&mut actual.view_mut(), bound)?, below.len());
        actual.assert_holds(&[&below, &x[below.len()..]].concat());

        let runs = random(seed, len, |bits| u8::from(bits % 5 == 0));
        let starts: Vec<usize> = (0..len).filter(|&at| at == 0 || runs[at - 1] != runs[at]).collect();
        assert_same(&kernels::run_starts(&Guarded::new(&runs, offsets[1], 0).view())?.to_vec()?, &starts);
        Ok(())
    });
}

fn scatters<const N: usize>() {
    const BLANK: u32 = u32::MAX;
    check_cases(6, |Case { len, offsets, seed }| {
        let room = [3, len + 1][seed as usize % 2];
        let mut indices = random(seed, len, |bits| (bits % room as u64) as u32);
        let mut output = Guarded::blank(room, offsets[0], [BLANK; N]);
        kernels::scatter_positions(&upload(&indices), &mut output.view_mut())?;
        let written = output.to_vec();
        assert!(indices.iter().step_by(2).all(|&index| written[index as usize][0] != BLANK), "an item was lost");
        for (index, &item) in written.iter().enumerate() {
            assert_eq!(item, [item[0]; N], "an item was torn");
            assert!(item[0] == BLANK || item[0] % 2 == 0 && indices[item[0] as usize] as usize == index);
        }

        indices.extend([room as u32; 2]);
        let mut output = Guarded::blank(room, offsets[0], [BLANK; N]);
        assert_panics_at(kernels::scatter_positions(&upload(&indices), &mut output.view_mut()), ".scatter(output)");
        output.assert_holds(&[]);
        Ok(())
    });
}

#[test]
fn a_scatter_target_gets_one_whole_item() {
    scatters::<1>();
    scatters::<5>();
}

#[test]
fn searches_find_the_first() {
    check_cases(12, |Case { len, offsets, seed }| {
        let x = random(seed, len, |bits| bits as u32);
        let on_device = Guarded::new(&x, offsets[0], 0);
        let least = x.iter().copied().min().unwrap_or(0);
        for bound in [least, least + 1, u32::MAX / 3000] {
            let first = x.iter().position(|&item| item < bound);
            assert_eq!(kernels::first_below(&on_device.view(), bound)?, first);
            assert_eq!(kernels::all_from(&on_device.view(), bound)?, first.is_none());
            let any_odd = x.iter().any(|&item| item % 2 == 1 && item < bound);
            assert_eq!(kernels::any_odd_below(&on_device.view(), bound)?, any_odd);
        }
        Ok(())
    });
}

#[test]
fn extremes_are_the_first_of_their_kind() {
    check_cases(8, |Case { len, offsets, seed }| {
        let x = random(seed, len, padded);
        let actual = kernels::greatest_tag(&Guarded::new(&x, offsets[0], padded(255)).view())?;
        assert_eq!(actual, x.iter().copied().rev().max_by_key(|item| item.tag));

        let height = |bits| if bits % 3 == 0 { f32::NAN } else { (bits % 50) as f32 };
        let points = random(seed, len, |bits| Point { x: (bits >> 40) as f32, y: height(bits) });
        let expected = points.iter().filter(|p| !p.y.is_nan()).rev().max_by_key(|p| p.y as u32).or(points.first());
        assert_eq!(kernels::highest(&upload(&points))?.map(|p| p.x), expected.map(|p| p.x));

        let x = random(seed, len, |bits| wide(bits) as i128);
        assert_eq!(kernels::least_even(&upload(&x))?, x.iter().copied().filter(|item| item % 2 == 0).min());
        Ok(())
    });
}

#[test]
fn half_and_complex_numbers_add_up() {
    check_cases(6, |Case { len, seed, .. }| {
        let (re, im) = (random(seed, len, f32::sample), random(!seed, len, f32::sample));
        let real: Vec<f16> = re.iter().copied().map(f16::from_f32).collect();
        let imaginary: Vec<bf16> = im.iter().copied().map(bf16::from_f32).collect();
        let expected = Complex32::new(-im.iter().sum::<f32>(), 2.0 * re.iter().sum::<f32>());
        assert_eq!(kernels::signal(&upload(&real), &upload(&imaginary), Complex32::I)?, expected);
        Ok(())
    });
}

#[test]
fn float_functions_agree_with_std() -> devvec::Result<()> {
    let x = random(1, 3000, |bits| (bits % 40_000 + 1) as f64 / 1000.0);
    let mut single = upload(&vec![([0.0; 8], [0.0; 8]); x.len()]);
    let mut double = upload(&vec![([0.0; 8], [0.0; 8]); x.len()]);
    kernels::tabulate(&upload(&x), &mut single, &mut double)?;
    let assert_close = |actual: [f64; 8], expected: [f64; 8], epsilon: f64| {
        let is_close = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 4.0 * epsilon * b.abs());
        assert!(is_close, "{actual:?}, but expected {expected:?}");
    };
    for ((x, single), double) in x.into_iter().zip(single.to_vec()?).zip(double.to_vec()?) {
        let expected = kernels::functions(x);
        assert_eq!((single.0, double.0), (expected.0.0, expected.1.0));
        assert_close(single.1.map(f64::from), expected.0.1.map(f64::from), f32::EPSILON.into());
        assert_close(double.1, expected.1.1, f64::EPSILON);
    }
    Ok(())
}

fn draw(on: &Device, random: Random, first: usize, len: usize) -> devvec::Result<Vec<kernels::Draw>> {
    let mut output = DeviceVec::filled(on, len, Default::default())?;
    kernels::draw(random, first, &mut output)?;
    output.to_vec()
}

/// The known answers of Random123 for Philox4x32-10.
#[test]
#[cfg_attr(miri, ignore = "libm's square root is assembly")]
fn random_bits_are_philox() -> devvec::Result<()> {
    let bits = |seed, stream, index| Ok::<_, Error>(draw(device(), Random::new(seed).stream(stream), index, 1)?[0].0);
    assert_eq!(bits(0, 0, 0)?, [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
    assert_eq!(bits(!0, !0, !0)?, [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]);
    let of_pi = bits(0x299f31d0_a4093822, 0x03707344_13198a2e, 0x85a308d3_243f6a88)?;
    assert_eq!(of_pi, [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1]);
    Ok(())
}

#[test]
#[cfg_attr(miri, ignore = "libm's square root is assembly")]
fn random_streams_are_the_same_everywhere_and_well_spread() -> devvec::Result<()> {
    let (random, len) = (Random::new(7), 20_000);
    let draws = draw(device(), random, 0, len)?;
    assert_same(&draws, &draw(&Device::cpu(), random, 0, len)?);
    assert_eq!(draws[9], (random.bits(9), random.uniform_at(9), random.uniform_at(9), random.normal_at(9)));
    assert!(draws.iter().all(|draw| (0.0..1.0).contains(&draw.1)));

    let mean = |of: fn(&kernels::Draw) -> f64| draws.iter().map(of).sum::<f64>() / len as f64;
    assert!((mean(|draw| draw.1.into()) - 0.5).abs() < 0.01);
    assert!(mean(|draw| draw.2.into()).abs() < 600.0);
    assert!(mean(|draw| draw.3).abs() < 0.03 && (mean(|draw| draw.3.powi(2)) - 1.0).abs() < 0.05);
    assert!((mean(|draw| f64::from(draw.3.abs() < 1.0)) - 0.6827).abs() < 0.015);
    Ok(())
}

/// The operators also assert that their operands are real, which the guards and stale scratch are not.
#[test]
fn operators_see_real_operands_from_left_to_right() {
    check_cases(10, |Case { len, offsets, seed }| {
        let len = len.min(300_000);
        let matrices =
            random(seed, len, |bits| kernels::multiply([1, bits as u32, 0, 1], [1, 0, (bits >> 32) as u32, 1]));
        let actual = kernels::matrix_product(&Guarded::new(&matrices, offsets[0], [0; 4]).view(), [2, 1, 1, 1])?;
        assert_eq!(actual, matrices.into_iter().fold([2, 1, 1, 1], kernels::multiply));

        let permutations = random(seed, len, |bits| {
            let mut items = [0, 1, 2, 3, 4];
            (1..5).for_each(|at| items.swap(at, (bits >> (8 * at)) as usize % (at + 1)));
            items
        });
        let actual = kernels::compose_those_moving_zero(&Guarded::new(&permutations, offsets[1], [9; 5]).view())?;
        assert_eq!(actual, permutations.into_iter().filter(|items| items[0] != 0).reduce(kernels::compose));
        Ok(())
    });
}

#[test]
fn a_panic_in_an_operator_is_an_error() {
    for at in [0, longest() / 2, longest() - 1] {
        let mut matrices = vec![[1, 0, 0, 1]; longest()];
        matrices[at] = [0; 4];
        assert_panics_at(kernels::matrix_product(&upload(&matrices), [1, 0, 0, 1]), "assert!(is_unimodular");
    }
}

#[test]
fn a_panic_in_a_closure_is_an_error_with_its_place() -> devvec::Result<()> {
    let (len, entries) = (longest() - 3, random(1, kernels::OVERRUNS_THE_TABLE as usize, |bits| bits as u32 % 999));
    let (good, table) = (random(2, len, |bits| bits as u32 % 100), upload(&entries));
    let (shapes, look_up) = (random(3, len, shape), |item| kernels::risky(item, |index| entries[index]));
    let mistakes = [
        (kernels::DIVIDES_BY_ZERO, 0..1, "1000 / item"),
        (kernels::ASSERTS, len / 2..len / 2 + 1, "assert!(item != ASSERTS)"),
        (kernels::OVERRUNS_AN_ARRAY, len - 1..len, "[1, 2][usize"),
        (kernels::OVERRUNS_THE_TABLE, 0..len, "table[index]"),
    ];
    for (mistake, places, code) in mistakes {
        let mut bad = good.clone();
        bad[places].fill(mistake);
        let x = upload(&bad);
        assert_panics_at(kernels::risky_sum(&x, &table), code);
        assert_panics_at(kernels::risky_filter(&x, &table), code);
        assert_panics_at(kernels::risky_position(&x, &table), code);

        let before: Vec<(u32, Shape)> = bad.into_iter().zip(shapes.iter().copied()).collect();
        let mut items = Guarded::new(&before, 1, (0, Shape::Dot));
        assert_panics_at(kernels::risky_update(&mut items.view_mut(), &table), code);
        for (now, (item, shape)) in items.to_vec().into_iter().zip(before) {
            assert!(
                now == (item, shape) || now == (item, shape.grown(look_up(item))),
                "{now:?} is neither old nor new"
            );
        }
    }
    assert_fails(kernels::risky_sum(&upload(&[500]), &table), &["index 500", "length 103"]);

    // The kernels that failed work on good items.
    let x = upload(&good);
    assert_eq!(kernels::risky_sum(&x, &table)?, good.iter().map(|&item| look_up(item)).sum());
    assert_eq!(kernels::risky_position(&x, &table)?, None);
    let even: Vec<u32> = good.into_iter().filter(|&item| look_up(item) % 2 == 0).collect();
    assert_same(&kernels::risky_filter(&x, &table)?.to_vec()?, &even);
    Ok(())
}

#[test]
fn misuse_is_an_error_that_changes_nothing() -> devvec::Result<()> {
    assert_fails(kernels::dot(&upload(&[1, 2, 3]), &upload(&[1, 2])), &["3 and 2"]);
    assert_fails(kernels::dot(&upload(&[1]), &DeviceVec::from_slice(&Device::cpu(), &[1])?), &["two devices"]);
    assert_fails(kernels::medley(&upload(&[1]), &upload(&[0]), [0, 0, 9]), &["step_by"]);
    assert_panics_at(kernels::medley(&upload(&[1]), &upload(&[1]), [0, 1, 99]), ".gather(indices)");

    let mut output = Guarded::blank(2, 1, 7);
    assert_fails(kernels::rises(&upload(&[1, 2]), 0, &mut output.view_mut()), &["1 and 2"]);
    assert_panics_at(kernels::subtract_first(&upload(&[1, 2]), &mut output.view_mut()), "let first = x[0]");
    assert_fails(kernels::subtract_first(&upload(&[1, 2]), &mut output.view_mut()), &["only inside a closure"]);
    output.assert_holds(&[]);

    let mut output = Guarded::blank(2, 1, 7u8);
    assert_fails(kernels::masked(&upload(&[1; 3]), &upload(&[true; 3]), &mut output.view_mut()), &["2 items", "has 3"]);
    output.assert_holds(&[]);
    Ok(())
}

#[test]
fn a_layout_that_differs_on_the_gpu_is_an_error() {
    let mut output = Guarded::blank(1, 0, 0);
    let result = kernels::values(&upload(&[[kernels::TwoFaced { value: 1, other: 2 }]]), &mut output.view_mut());
    if device().kind() == DeviceKind::Cpu {
        result.unwrap();
        output.assert_holds(&[1]);
    } else {
        assert_fails(result, &["`values`", "different layout"]);
        output.assert_holds(&[]);
    }
}

/// Notes each thread's largest allocation. On the CPU and the emulator, that includes the device's.
struct Watcher;

thread_local!(static LARGEST: Cell<usize> = const { Cell::new(0) });

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Watcher {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST.set(LARGEST.get().max(layout.size()));
        // SAFETY: passed on to the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        // SAFETY: passed on to the caller.
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Watcher = Watcher;

fn odd_product(end: u64) -> u64 {
    (0..end).fold(1, |product, number| product.wrapping_mul(number | 1))
}

#[test]
fn no_vector_is_made_inside_a_pipeline() -> devvec::Result<()> {
    // The first call loads the kernel and makes the device's workspace.
    assert_eq!(kernels::odd_product(device(), 9)?, odd_product(9));
    LARGEST.set(0);
    assert_eq!(kernels::odd_product(device(), 400_000)?, odd_product(400_000));
    assert!(LARGEST.get() < 400_000, "{} bytes were allocated", LARGEST.get());
    Ok(())
}

#[test]
#[ignore = "for a GPU"]
fn a_pipeline_may_have_more_items_than_memory_could_hold() -> devvec::Result<()> {
    // Modulo 2^16, the odd numbers repeat with that period, and the product of a period is 1.
    let len = (device().total_memory() as u64).next_power_of_two() + 1001;
    assert_eq!(kernels::odd_product(device(), len)? as u16, odd_product(1001) as u16);
    Ok(())
}
