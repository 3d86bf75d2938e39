//! The built-in reductions.

use devvec::prelude::*;
use devvec::{Integer, Number, Result};
use devvec_tests::*;

/// The first item that no other beats.
fn extreme<T: Number>(items: &[T], beats: impl Fn(T, T) -> bool) -> Option<(usize, T)> {
    items.iter().copied().enumerate().reduce(|best, next| if beats(next.1, best.1) { next } else { best })
}

fn reductions<T: Sample>() {
    check_cases(5, |Case { len, offsets, seed }| {
        let (items, others) = (random(seed, len, T::sample), random(!seed, len, T::sample));
        let (x, y) = (Guarded::new(&items, offsets[0], T::sample(1)), Guarded::new(&others, offsets[1], T::sample(1)));
        let (x, y) = (x.view(), y.view());
        let sum = |items: &mut dyn Iterator<Item = T>| items.fold(T::default(), T::add_to);
        assert_eq!(x.sum()?, sum(&mut items.iter().copied()));
        assert_eq!(x.dot(&y)?, sum(&mut items.iter().zip(&others).map(|(&x, &y)| x.multiply(y))));

        let (least, greatest) = (extreme(&items, |a, b| a < b), extreme(&items, |a, b| a > b));
        assert_eq!((x.argmin()?, x.argmax()?), (least, greatest));
        let (least, greatest) = (least.map(|pair| pair.1), greatest.map(|pair| pair.1));
        assert_eq!((x.min()?, x.max()?, x.minmax()?), (least, greatest, least.zip(greatest)));

        let value = T::sample(seed % 3);
        assert_eq!(x.count(value)?, items.iter().filter(|&&item| item == value).count());
        let mut copy = x.to_device(device())?;
        assert!(x.equals(&copy)?);
        if let Some(index) = (seed as usize).checked_rem(len) {
            copy.set(index, others[index])?;
            assert_eq!(x.equals(&copy)?, items[index] == others[index]);
            assert!(!x.equals(&x.slice(1..)?)?);
        }
        Ok(())
    });
}

#[test]
fn unsigned_reductions_match_sequential_rust() {
    for_each_type!(reductions: u8, u16, u32, u64, usize);
}

#[test]
fn signed_and_float_reductions_match_sequential_rust() {
    for_each_type!(reductions: i8, i16, i32, i64, isize, f32, f64);
}

fn bitwise<T: Sample + Integer>() {
    check_cases(3, |Case { len, offsets, seed }| {
        // Odd, so that the product does not sink to zero; alike but for one item, so that and and or do not saturate.
        let odd = random(seed, len, |bits| T::sample(bits) | T::sample(1 << 47));
        let mut alike = vec![T::sample(seed); len];
        alike.iter_mut().skip(seed as usize % len.max(1)).take(1).for_each(|item| *item = T::sample(!seed));
        let (x, y, start) = (Guarded::new(&odd, offsets[0], T::default()), upload(&alike), T::sample(seed / 3));
        assert_eq!(x.view().reduce(start, op::Product)?, odd.iter().fold(start, |a, &b| a.multiply(b)));
        assert_eq!(x.view().reduce(start, op::BitXor)?, odd.iter().fold(start, |a, &b| a ^ b));
        assert_eq!(y.reduce(start, op::BitAnd)?, alike.iter().fold(start, |a, &b| a & b));
        assert_eq!(y.reduce(start, op::BitOr)?, alike.iter().fold(start, |a, &b| a | b));
        assert_eq!(y.reduce(start, op::Max)?, alike.iter().fold(start, |a, &b| a.max(b)));
        Ok(())
    });
}

#[test]
fn products_and_bitwise_reductions_match_sequential_rust() -> Result<()> {
    for_each_type!(bitwise: u8, i16, i32, u64);
    assert_eq!(upload(&[0.5f32, -4.0, 3.0]).product()?, -6.0);
    assert_eq!(upload::<f64>(&[]).product()?, 1.0);
    Ok(())
}

fn widening<T: Sample, Wide: Sample + From<T>>() {
    let items = random(7, 250, T::sample);
    assert_eq!(
        upload(&items).sum_as::<Wide>().unwrap(),
        items.iter().fold(Wide::default(), |sum, &item| sum.add_to(item.into()))
    );
}

#[test]
fn every_lossless_widening_is_summed() {
    macro_rules! each {
        ($($type:ty => $($wide:ty),*;)*) => {$($(widening::<$type, $wide>();)*)*};
    }
    each! {
        u8 => u8, u16, u32, u64, usize, i16, i32, i64, isize, f32, f64;
        i8 => i16, i32, i64, isize, f32, f64;
        u16 => u32, u64, usize, i32, i64, f32, f64;
        i16 => i32, i64, isize, f32, f64;
        u32 => u64, i64, f64;
        i32 => i32, i64, f64;
        f32 => f32, f64;
    }
}

#[test]
fn lengths_around_each_tile_boundary_and_every_offset() -> Result<()> {
    let items = random(3, 16_500, |bits| bits as u8);
    let x = upload(&items);
    let around = (5..=14).flat_map(|power| (1 << power) - 1..=(1 << power) + 1);
    for range in around.map(|len| 0..len).chain((1..=16).map(|offset| offset..4200)) {
        assert_eq!(
            x.slice(range.clone())?.sum_as::<u32>()?,
            items[range.clone()].iter().map(|&item| u32::from(item)).sum()
        );
        assert_eq!(x.slice(range.clone())?.argmax()?, extreme(&items[range], |a, b| a > b));
    }
    Ok(())
}

#[test]
fn nan_is_skipped_unless_all_are_nan() -> Result<()> {
    let mut x = DeviceVec::filled(device(), 9000, f32::NAN)?;
    assert!(x.min()?.unwrap().is_nan() && x.max()?.unwrap().is_nan() && !x.equals(&x)?);
    assert_eq!((x.argmin()?.unwrap().0, x.argmax()?.unwrap().0, x.count(f32::NAN)?), (0, 0, 0));
    x.set(5000, f32::INFINITY)?;
    x.set(7000, f32::INFINITY)?;
    assert_eq!((x.argmin()?, x.minmax()?), (Some((5000, f32::INFINITY)), Some((f32::INFINITY, f32::INFINITY))));
    for zeros in [[0.0f32, -0.0], [-0.0, 0.0]] {
        assert_eq!(
            upload(&zeros).minmax()?.map(|(least, greatest)| (least.to_bits(), greatest.to_bits())),
            Some((1 << 31, 0))
        );
    }
    assert_eq!(upload(&[0.0f64, -0.0]).argmin()?.map(|(index, zero)| (index, zero.to_bits())), Some((0, 0)));
    Ok(())
}

#[test]
fn float_sums_repeat_bit_for_bit() -> Result<()> {
    let items = random(5, longest(), |bits| (bits % 1000) as f32 * 0.1);
    let (x, exact) = (upload(&items), items.iter().map(|&item| f64::from(item)).sum::<f64>());
    let first = x.sum()?;
    assert!((f64::from(first) / exact - 1.0).abs() < 1e-4);
    (0..10).try_for_each(|_| x.try_clone()?.sum().map(|again| assert_eq!(again.to_bits(), first.to_bits())))
}

#[test]
fn results_can_stay_on_the_device() -> Result<()> {
    let x = upload(&[4i16, -2, 9, -2]);
    assert_eq!(x.on_device().sum()?.to_vec()?, [9]);
    assert_eq!(x.on_device().sum_as::<f32>()?.to_vec()?, [9.0]);
    assert_eq!(x.on_device().argmin()?.to_vec()?, [(1, -2)]);
    assert_eq!(x.on_device().minmax()?.to_vec()?, [(-2, 9)]);
    assert_eq!(x.on_device().equals(&x)?.to_vec()?, [true]);
    assert_eq!(x.slice(..0)?.on_device().reduce(7, op::Min)?.to_vec()?, [7]);
    assert!(x.slice(..0)?.on_device().max()?.is_empty());
    assert_fails(x.dot(&x.slice(1..)?), &["4 and 3"]);
    Ok(())
}

#[test]
#[ignore = "takes gigabytes"]
fn indices_and_counts_pass_2_to_the_32() -> Result<()> {
    let len = (1 << 32) + 5;
    let mut bytes = DeviceVec::filled(device(), len, 1u8)?;
    bytes.set(len - 2, 0)?;
    assert_eq!(
        (bytes.sum_as::<u64>()?, bytes.count(1)?, bytes.argmin()?),
        (len as u64 - 1, len - 1, Some((len - 2, 0)))
    );
    let len = (1 << 30) + 1000;
    let mut words = DeviceVec::filled(device(), len, 1u32)?;
    words.set(len - 1, 5)?;
    assert_eq!((words.sum()?, words.argmax()?), (len as u32 + 4, Some((len - 1, 5))));
    Ok(())
}
