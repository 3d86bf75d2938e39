//! The vector and its views, fill and copy.

use std::fmt::Debug;

use devvec::prelude::*;
use devvec::{DeviceKind, Error, Result, Storable};
use devvec_tests::*;
use proptest::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Padded(u8, u64, u16);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    Dot,
    Circle(f32),
    Named(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(align(1024))]
struct OverAligned(u32);

fn bytes<const N: usize>(seed: u64) -> [u8; N] {
    std::array::from_fn(|index| (seed as usize).wrapping_add(index * 7 + index / 251) as u8)
}

/// Fills a view, then copies it to another that is offset differently.
fn moves<T: Storable + PartialEq + Debug>(make: impl Fn(u64) -> T) {
    check_cases(6, |Case { len, offsets, seed }| {
        let len = len % (longest() * 8 / size_of::<T>().max(1) + 3);
        let mut filled = Guarded::blank(len, offsets[0], make(0));
        filled.view_mut().fill(make(seed | 1))?;
        filled.assert_holds(&vec![make(seed | 1); len]);

        let items = random(seed, len, &make);
        let mut copy = Guarded::blank(len, offsets[1], make(0));
        filled.view_mut().copy_from_slice(&items)?;
        copy.view_mut().copy_from(&filled.view())?;
        copy.assert_holds(&items);
        Ok(())
    });
}

#[test]
fn items_of_every_size_are_filled_and_copied() {
    moves(bytes::<1>);
    moves(|bits| bits as u16);
    moves(bytes::<3>);
    moves(|bits| bits as u32);
    moves(|bits| bits);
    moves(bytes::<12>);
    moves(bytes::<100>);
    moves(bytes::<256>);
    moves(bytes::<257>);
}

#[test]
fn items_of_every_kind_are_filled_and_copied() {
    moves(|_| ());
    moves(|bits| bits % 2 == 1);
    moves(|bits| Padded(bits as u8, bits, !bits as u16));
    moves(|bits| [Shape::Dot, Shape::Circle(bits as f32), Shape::Named("square")][bits as usize % 3]);
    moves(|bits| OverAligned(bits as u32));
}

#[test]
fn items_of_64_kib_are_filled_and_copied() {
    let test = || {
        moves(bytes::<65536>);
        moves(bytes::<65537>);
    };
    std::thread::Builder::new().stack_size(64 << 20).spawn(test).unwrap().join().unwrap();
}

#[test]
fn views_at_every_offset_touch_nothing_else() -> Result<()> {
    for (from, to) in (0..16).flat_map(|from| (0..16).map(move |to| (from, to))) {
        let items = random(from as u64, 150 + from * 17 + to, |bits| bits as u8);
        let mut copy = Guarded::blank(items.len(), to, 0xee);
        copy.view_mut().copy_from(&Guarded::new(&items, from, 0).view())?;
        copy.assert_holds(&items);
    }
    for offset in 0..16 {
        let mut pixels = Guarded::blank(1500 + offset, offset, [0u8; 3]);
        pixels.view_mut().fill([1, 2, 3])?;
        pixels.assert_holds(&vec![[1, 2, 3]; 1500 + offset]);
        let mut numbers = Guarded::blank(99, offset, 7i16);
        numbers.view_mut().fill_zero()?;
        numbers.assert_holds(&[0; 99]);
    }
    Ok(())
}

#[derive(Clone, Debug)]
enum Step {
    Resize(usize, u16),
    Reserve(usize),
    Truncate(usize),
    Clear,
    Shrink,
    Push(u16),
    Pop,
    Extend(usize),
    ExtendFromClone,
    Set(usize, u16),
    Swap(usize, usize),
    CopyWithin(usize, usize, usize),
    FillChunks(usize),
    CopyHalf,
}

fn steps() -> impl Strategy<Value = Step> {
    let (at, item) = (|| 0..3000usize, any::<u16>);
    prop_oneof![
        3 => (at(), item()).prop_map(|(len, item)| Step::Resize(len, item)),
        1 => at().prop_map(Step::Reserve),
        1 => at().prop_map(Step::Truncate),
        1 => prop::sample::select(vec![Step::Clear, Step::Shrink, Step::Pop, Step::ExtendFromClone, Step::CopyHalf]),
        1 => item().prop_map(Step::Push),
        2 => at().prop_map(Step::Extend),
        1 => (at(), item()).prop_map(|(index, item)| Step::Set(index, item)),
        1 => (at(), at()).prop_map(|(first, second)| Step::Swap(first, second)),
        3 => (at(), at(), at()).prop_map(|(start, len, to)| Step::CopyWithin(start / 4, len / 2, to / 4)),
        1 => (300..900usize).prop_map(Step::FillChunks),
    ]
}

/// Takes a step on both. A step that is out of bounds must fail and change nothing.
fn take(step: Step, vector: &mut DeviceVec<u16>, model: &mut Vec<u16>) -> Result<()> {
    let len = model.len();
    match step {
        Step::Resize(len, item) => vector.resize(len, item).map(|()| model.resize(len, item))?,
        Step::Reserve(more) => vector.reserve(more).map(|()| assert!(vector.capacity() >= len + more))?,
        Step::Truncate(len) => _ = (vector.truncate(len), model.truncate(len)),
        Step::Clear => _ = (vector.clear(), model.clear()),
        Step::Shrink => vector.shrink_to_fit().map(|()| assert_eq!(vector.capacity(), len))?,
        Step::Push(item) => vector.push(item).map(|()| model.push(item))?,
        Step::Pop => assert_eq!(vector.pop()?, model.pop()),
        Step::Extend(count) => vector.extend(0..count as u16).map(|()| model.extend(0..count as u16))?,
        Step::ExtendFromClone => vector.extend_from(&vector.try_clone()?).map(|()| model.extend_from_within(..))?,
        Step::Set(index, item) if index < len => vector.set(index, item).map(|()| model[index] = item)?,
        Step::Set(index, item) => assert!(vector.set(index, item).is_err()),
        Step::Swap(first, second) if first.max(second) < len => {
            vector.swap(first, second).map(|()| model.swap(first, second))?
        }
        Step::Swap(first, second) => assert!(vector.swap(first, second).is_err()),
        Step::CopyWithin(start, count, to) if start.max(to) + count <= len => {
            vector.copy_within(start..start + count, to).map(|()| model.copy_within(start..start + count, to))?;
        }
        Step::CopyWithin(start, count, to) => assert!(vector.copy_within(start..start + count, to).is_err()),
        Step::FillChunks(size) => {
            (0..).zip(vector.chunks_mut(size)?).try_for_each(|(number, mut chunk)| chunk.fill(number))?;
            (0..).zip(model.chunks_mut(size)).for_each(|(number, chunk)| chunk.fill(number));
        }
        Step::CopyHalf => {
            let (mut front, back) = vector.split_at_mut(len / 2)?;
            front.copy_from(&back.slice(..len / 2)?).map(|()| model.copy_within(len / 2..len / 2 * 2, 0))?;
        }
    }
    Ok(())
}

#[test]
fn a_vector_behaves_like_vec() {
    check(30, prop::collection::vec(steps(), 1..30), |steps| {
        let (mut vector, mut model) = (DeviceVec::new(device()), Vec::new());
        for step in steps {
            take(step, &mut vector, &mut model)?;
            assert_same(&vector.to_vec()?, &model);
        }
        Ok(())
    });
}

#[test]
fn no_old_value_is_ever_visible() -> Result<()> {
    for _ in 0..3 {
        drop(DeviceVec::filled(device(), 9000, u32::MAX)?);
        let mut zeros = DeviceVec::<u32>::zeros(device(), 4000)?;
        zeros.reserve(5000)?;
        assert!(zeros.get(4000).is_err());
        zeros.resize(9000, 0)?;
        assert_eq!(zeros.max()?, Some(0));
    }
    Ok(())
}

#[test]
fn a_vector_takes_its_capacity_and_no_more() -> Result<()> {
    let mut vector = DeviceVec::filled(device(), 1001, 1u8)?;
    assert_eq!((vector.capacity(), vector.try_clone()?.capacity()), (1001, 1001));
    vector.reserve_exact(4)?;
    assert_eq!(vector.capacity(), 1005);
    Ok(())
}

#[test]
fn items_are_copied_between_devices() -> Result<()> {
    let items = random(1, 5000, |bits| Padded(bits as u8, bits, 3));
    let mut copy = upload(&items);
    for other in [Device::cpu(), Device::emulator(1), device().clone(), Device::auto()?, device().clone()] {
        copy = copy.to_device(&other)?;
        assert_eq!(copy.device(), &other);
        assert_same(&copy.to_vec()?, &items);
    }
    Ok(())
}

#[test]
fn many_threads_share_a_device_and_drop_each_others_vectors() {
    let make = |thread: u32| {
        let vectors = (0..10).map(|round| DeviceVec::filled(device(), 3000, thread + round).unwrap());
        (0..)
            .zip(vectors)
            .map(|(round, vector)| (assert_eq!(vector.sum().unwrap(), 3000 * (thread + round)), vector).1)
            .collect()
    };
    let threads: Vec<std::thread::JoinHandle<Vec<_>>> =
        (0..8).map(|thread| std::thread::spawn(move || make(thread))).collect();
    for (thread, vectors) in (0..).zip(threads) {
        assert_eq!(vectors.join().unwrap()[9].get(2999).unwrap(), thread + 9);
    }
}

#[test]
#[expect(clippy::reversed_empty_ranges)]
fn misuse_is_an_error_that_names_the_numbers() -> Result<()> {
    let mut vector = upload(&[1u32, 2, 3]);
    assert_fails(vector.slice(2..7), &["2..7", "length 3"]);
    assert_fails(vector.slice(2..1), &["2..1"]);
    assert_fails(vector.slice(..=usize::MAX), &["out of bounds"]);
    assert_fails(vector.split_at_mut(4), &["0..4"]);
    assert_fails(vector.chunks(0), &["above 0"]);
    assert_fails(vector.get(3), &["index 3", "length 3"]);
    assert_fails(vector.copy_within(0..2, usize::MAX), &["out of bounds"]);
    assert_fails(vector.copy_from(&upload(&[0; 5])), &["3 and 5"]);
    assert_fails(vector.copy_from_slice(&[0; 2]), &["3 and 2"]);
    assert_fails(vector.copy_to_slice(&mut [0; 4]), &["3 and 4"]);
    assert_fails(vector.reserve(usize::MAX), &["overflow"]);
    assert_fails(vector.resize(usize::MAX / 2, 0), &["overflow", "4 bytes"]);
    assert_fails(vector.resize(1 << 48, 0), &["out of memory", &(1u64 << 50).to_string()]);
    assert_fails(vector.dot(&vector.to_device(&Device::cpu())?), &["two devices"]);
    assert_eq!(vector.to_vec()?, [1, 2, 3]);
    Ok(())
}

#[test]
fn a_device_describes_itself() -> Result<()> {
    assert!((1..=device().total_memory()).contains(&device().free_memory()?));
    let gpus = Device::gpus()?;
    assert_eq!(device().kind() == DeviceKind::Cuda, gpus.iter().any(|gpu| gpu.name == device().name()));
    let missing = Device::cuda(gpus.len()).unwrap_err();
    assert!(matches!(missing, Error::NoDriver { .. } | Error::NoSuchGpu { .. }), "{missing}");
    assert_fails(Device::named("cuda:x"), &["cuda:x", "cuda:N"]);
    assert_eq!(format!("{:?}", upload(&[1, 2])), format!("[1, 2] (2 on {})", device()));
    assert!(format!("{:?}", upload(&[7; 99])).contains("7, ..] (99 on"));
    device().synchronize()
}

#[test]
#[ignore = "takes gigabytes"]
fn more_than_2_to_the_32_bytes_are_filled_and_copied() -> Result<()> {
    let len = (1 << 32) + 5;
    let mut bytes = DeviceVec::filled(device(), len, 3u8)?;
    bytes.slice_mut(len - 4..)?.fill(9)?;
    bytes.set(1 << 31, 1)?;
    bytes.copy_within(3.., 0)?;
    let copy = bytes.slice(1..)?.to_device(device())?;
    assert_eq!((copy.count(3)?, copy.count(9)?, copy.argmin()?), (len - 9, 7, Some(((1 << 31) - 4, 1))));

    let len = (1 << 30) + 1000;
    let mut words = DeviceVec::filled(device(), len, [1u8, 2, 3, 4, 5])?;
    words.set(len - 9, [0; 5])?;
    words.copy_within(..len - 7, 7)?;
    assert_eq!(words.slice(len - 3..)?.to_vec()?, [[1, 2, 3, 4, 5], [0; 5], [1, 2, 3, 4, 5]]);
    Ok(())
}
