//! The bulk sources of random numbers: their bits, which are promised like those of `seeds.rs`, and their distributions.

#[path = "../kernels/random.rs"]
mod kernels;

use std::f64::consts::{FRAC_PI_4, SQRT_2};

use devvec::Result;
use devvec::kernel::{Integer, Normal, Random, Uniform};
use devvec::prelude::*;
use devvec_tests::*;

/// The stream's blocks, end to end, in words of so many bytes.
fn words(random: Random, bytes: usize, len: usize) -> Vec<u64> {
    let blocks = (0..(len * bytes).div_ceil(16)).flat_map(|index| random.bits(index));
    let all = Vec::from_iter(blocks.flat_map(u32::to_le_bytes));
    let word = |bytes: &[u8]| bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
    all.chunks(bytes).map(word).take(len).collect()
}

/// A statistic is within five standard errors of its mean.
#[track_caller]
fn assert_likely(actual: f64, mean: f64, variance: f64) {
    assert!((actual - mean).abs() <= 5.0 * variance.sqrt(), "{actual} is far from {mean}, at a variance of {variance}");
}

#[test]
fn uniform_values_use_every_bit_of_each_block() {
    fn check<T: Uniform>(make: fn(u64) -> T) {
        check_cases(4, |Case { len, offsets: [skip, _], seed }| {
            let random = Random::new(seed).stream(3);
            let expected = Vec::from_iter(words(random, size_of::<T>(), len + skip).into_iter().skip(skip).map(make));
            assert_same(&kernels::uniform::<T>(device(), random, len, skip)?.to_vec()?, &expected);
            Ok(())
        });
    }
    check(|word| word as u8);
    check(|word| word as i16);
    check(|word| word as u32);
    check(|word| word);
    check(|word| (word >> 8) as f32 / 2f32.powi(24));
    check(|word| (word >> 11) as f64 / 2f64.powi(53));
}

#[test]
fn every_kernel_sees_the_same_values() {
    check_cases(4, |Case { len, seed, .. }| {
        let (random, mut sum) = (Random::new(seed), 0);
        let sums = words(random, 1, len).into_iter().map(|byte| (sum += byte, sum).1);
        assert_same(&kernels::running_sums(device(), random, len)?.to_vec()?, &Vec::from_iter(sums));
        let small = words(random, 4, len).into_iter().map(|word| word as u32).filter(|&item| item < 1 << 30);
        assert_same(&kernels::small_ones(device(), random, len)?.to_vec()?, &Vec::from_iter(small));
        Ok(())
    });
}

#[test]
fn uniform_floats_have_their_moments_and_tails() -> Result<()> {
    let items = kernels::uniform::<f32>(device(), Random::new(1), longest(), 0)?.to_vec()?;
    let len = items.len() as f64;
    let mean = |of: fn(f64) -> f64| items.iter().map(|&x| of(x.into())).sum::<f64>() / len;
    assert!(items.iter().all(|x| (0.0..1.0).contains(x)));
    assert_likely(mean(|x| x), 0.5, 1.0 / 12.0 / len);
    assert_likely(mean(|x| (x - 0.5).powi(2)), 1.0 / 12.0, 1.0 / 180.0 / len);
    assert_likely(mean(|x| (x < 0.002).into()), 0.002, 0.002 / len);
    assert_likely(mean(|x| (x >= 0.998).into()), 0.002, 0.002 / len);
    Ok(())
}

#[test]
fn normal_values_are_the_box_muller_transform_of_the_bits() {
    fn check<T: Normal + Into<f64>>(epsilon: f64) {
        check_cases(4, |Case { len, offsets: [skip, _], seed }| {
            let (random, range) = (Random::new(seed), 256f64.powi(size_of::<T>() as i32));
            let words = words(random, size_of::<T>(), len + skip + 1);
            for (x, at) in kernels::normal::<T>(device(), random, len, skip)?.to_vec()?.into_iter().zip(skip..) {
                let radius = (-2.0 * ((words[at & !1] as f64 + 0.5) / range).ln()).sqrt();
                // The top bits are a sign and whether the two change places, and the rest are a signed part of a quadrant.
                let turn = words[at | 1] << (64 - 8 * size_of::<T>());
                let angle = (turn << 2) as i64 as f64 / 2f64.powi(63) * FRAC_PI_4;
                let unit = if at as u64 % 2 == turn >> 62 & 1 { angle.cos() } else { angle.sin() };
                let expected = if turn >> 63 == 0 { radius * unit } else { -radius * unit };
                assert!(
                    (x.into() - expected).abs() <= 8.0 * epsilon * (radius + 1.0 / radius),
                    "{x:?} is not {expected}"
                );
            }
            Ok(())
        });
    }
    check::<f32>(f32::EPSILON.into());
    check::<f64>(f64::EPSILON);
}

#[test]
fn normal_singles_are_the_same_on_every_back_end() -> Result<()> {
    let draw = |on| kernels::normal::<f32>(on, Random::new(6), 8 * longest(), 0)?.to_vec();
    assert_same(&draw(device())?, &draw(&Device::cpu())?);
    Ok(())
}

fn check_normal<T: Normal + Into<f64>>(len: usize) -> Result<()> {
    let ((sums, tails), len) = (kernels::summary::<T>(device(), Random::new(9), len)?, len as f64);
    for (sum, (mean, variance)) in sums.into_iter().zip([(0.0, 1.0), (1.0, 2.0), (0.0, 15.0), (3.0, 96.0), (0.0, 1.0)])
    {
        assert_likely(sum / len, mean, variance / len);
    }
    for (at, count) in tails.into_iter().enumerate() {
        let expected = len * 0.5 * libm::erfc((at % 6 + 1) as f64 / SQRT_2);
        assert_likely(count.into(), expected, expected + 0.1);
    }
    Ok(())
}

#[test]
fn normal_values_have_their_moments_and_tails() -> Result<()> {
    check_normal::<f32>(longest()).and(check_normal::<f64>(longest()))
}

#[test]
#[ignore = "takes an hour without a GPU"]
fn normal_values_have_their_tails_beyond_six_sigma() -> Result<()> {
    check_normal::<f32>(26_000_000_000).and(check_normal::<f64>(26_000_000_000))
}

/// With a count of three quarters of the type, a product alone would give every third value twice as often.
#[test]
fn integers_are_even_in_any_range() {
    fn check<T: Integer + Into<i128>>(start: T, end: T) {
        let draw = |on| kernels::integers(on, Random::new(4), longest(), start, end).unwrap().to_vec().unwrap();
        let (items, len, count) = (draw(device()), longest() as f64, end.into() - start.into());
        assert_same(&items, &draw(&Device::cpu()));
        assert!(items.iter().all(|item| (start..end).contains(item)));
        let offsets = || items.iter().map(|&item| item.into() - start.into());
        for third in 0..3 {
            assert_likely(offsets().filter(|offset| offset % 3 == third).count() as f64, len / 3.0, len * 2.0 / 9.0);
            assert_likely(
                offsets().filter(|offset| offset * 3 / count == third).count() as f64,
                len / 3.0,
                len * 2.0 / 9.0,
            );
        }
    }
    check(10u8, 202);
    check(-3, 3);
    check(0u32, 3 << 30);
    check(i32::MIN, i32::MAX);
    check(i64::MIN, 1 << 62);
    check(-300i64, 0);
}

/// A view of the source starts inside a block, and so takes its items from two.
#[test]
fn integers_do_not_depend_on_where_they_are_read_from() {
    check_cases(4, |Case { len, offsets: [skip, _], seed }| {
        let all = kernels::integers(device(), Random::new(seed), len + skip, 1u8, 7)?.to_vec()?;
        assert_same(&kernels::dice(device(), Random::new(seed), len, skip)?.to_vec()?, &all[skip..]);
        Ok(())
    });
}

#[test]
fn an_empty_range_gives_its_start() -> Result<()> {
    for (start, end) in [(7, 7), (7, -7), (7, 8)] {
        assert_eq!(kernels::integers(device(), Random::new(1), 3000, start, end)?.to_vec()?, [7; 3000]);
    }
    Ok(())
}

#[test]
fn values_never_change() -> Result<()> {
    let random = Random::new(2024).stream(3);
    assert_eq!(
        kernels::normal::<f32>(device(), random, 5, 0)?.to_vec()?,
        [0.77550924, -0.06041634, -0.7958844, -2.1979246, -0.035560574]
    );
    assert_eq!(kernels::integers(device(), random, 8, 10u8, 140)?.to_vec()?, [106, 40, 18, 114, 136, 110, 107, 81]);
    assert_eq!(
        kernels::integers(device(), random, 4, 0u32, 3 << 30)?.to_vec()?,
        [2218368544, 1757092899, 209634325, 2594032164]
    );
    Ok(())
}
