//! Items that take many registers, or do not fit them: their results, and the length of their kernels.

use devvec::prelude::*;
use devvec::{DeviceKind, Result};
use devvec_tests::*;

#[path = "../kernels/large.rs"]
mod kernels;

use kernels::{add, join, table_of};

/// Lengths from one item to several blocks' worth, each with an offset that leaves the items aligned in another way.
fn cases() -> impl Iterator<Item = (usize, usize)> {
    let most = longest() / if device().kind() == DeviceKind::Cuda { 8 } else { 25 };
    [1, 33, most / 3, most + 1].into_iter().zip(0..)
}

fn items<T: Sample, const N: usize>(len: usize) -> Vec<[T; N]> {
    random(N as u64, len * N, T::sample).as_chunks().0.to_vec()
}

#[test]
fn tables_are_reduced_in_order() {
    fn test<const N: usize>() {
        // The longest gives each warp of the emulator several runs.
        for len in [0, 1, 1025, 2 * longest() + 7] {
            let bytes = random(1, len, |bits| bits as u8);
            let expected = bytes.iter().filter(|&&byte| byte < 200).map(|&byte| table_of::<N>(byte)).reduce(join);
            assert_eq!(kernels::tally(&Guarded::new(&bytes, 3, 0).view()).unwrap(), expected);
        }
    }
    test::<24>();
    test::<72>();
}

#[test]
fn arrays_are_reduced_in_order() {
    fn test<T: Sample, const N: usize>() {
        for (len, offset) in cases() {
            let items = items::<T, N>(len);
            let total = kernels::reduce(&Guarded::new(&items, offset, [T::ONE; N]).view()).unwrap();
            assert_eq!(total, items.into_iter().reduce(join));
        }
    }
    test::<u8, 63>();
    test::<u32, 72>();
    test::<u64, 511>();
}

#[test]
fn arrays_are_scanned_in_order() {
    fn test<T: Sample, const N: usize>() {
        for (len, offset) in cases() {
            let mut items = items::<T, N>(len);
            let scanned = kernels::scan(&Guarded::new(&items, offset, [T::ONE; N]).view()).unwrap();
            (1..len).for_each(|index| items[index] = join(items[index - 1], items[index]));
            assert_same(&scanned.to_vec().unwrap(), &items);
        }
    }
    test::<u8, 255>();
    test::<u32, 256>();
}

#[test]
fn short_and_long_segments_are_reduced_in_order() {
    fn test<T: Sample, const N: usize>() {
        for ((len, _), step) in cases().flat_map(|case| [(case, 5), (case, 1100)]) {
            let (items, offsets) = (items::<T, N>(len), Vec::from_iter((0..len).step_by(step).chain([len, len])));
            let total = |ends: &[usize]| items[ends[0]..ends[1]].iter().copied().fold([T::ONE; N], join);
            let totals = kernels::segments(&upload(&items), &upload(&offsets)).unwrap();
            assert_same(&totals.to_vec().unwrap(), &Vec::from_iter(offsets.windows(2).map(total)));
        }
    }
    test::<u16, 129>();
    test::<u32, 36>();
}

/// The numbers of bins take a table for each thread, one for each warp, and those in global memory.
#[test]
fn arrays_are_added_to_their_bins() {
    fn test<const N: usize>() {
        for ((len, _), bins) in cases().flat_map(|case| [1, 2, 40, 3000].map(|bins| (case, bins))) {
            let (keys, items) = (random(2, len, |bits| (bits % bins * (bits >> 63)) as u32), items(len));
            let mut expected = vec![[1u8; N]; bins as usize];
            keys.iter()
                .zip(&items)
                .for_each(|(&key, &item)| expected[key as usize] = add(expected[key as usize], item));
            let totals = kernels::bins(&upload(&keys), &upload(&items), bins as usize).unwrap();
            assert_same(&totals.to_vec().unwrap(), &expected);
        }
    }
    test::<63>();
    test::<79>();
    test::<255>();
}

#[test]
fn arrays_are_sorted() {
    for (len, offset) in cases() {
        let mut items = items::<u8, 63>(len);
        let mut sorted = Guarded::new(&items, offset, [0; 63]);
        kernels::sort(&mut sorted.view_mut()).unwrap();
        items.sort();
        sorted.assert_holds(&items);
    }
}

/// Calls every pipeline, on the CPU back end, which lists all the phases of each.
fn call_all() -> Result<()> {
    fn one<T: Sample, const N: usize>(cpu: &Device) -> Result<DeviceVec<[T; N]>> {
        DeviceVec::from_slice(cpu, &items(1))
    }
    let cpu = &Device::cpu();
    let (keys, offsets) = (DeviceVec::from_slice(cpu, &[0])?, DeviceVec::from_slice(cpu, &[0, 1])?);
    kernels::tally::<72>(&DeviceVec::from_slice(cpu, &[0])?)?;
    kernels::reduce(&*one::<u8, 63>(cpu)?)?;
    kernels::reduce(&*one::<u32, 72>(cpu)?)?;
    kernels::reduce(&*one::<u64, 511>(cpu)?)?;
    kernels::scan(&*one::<u8, 255>(cpu)?)?;
    kernels::scan(&*one::<u32, 256>(cpu)?)?;
    kernels::segments(&*one::<u16, 129>(cpu)?, &offsets)?;
    kernels::bins(&keys, &*one::<u8, 63>(cpu)?, 1)?;
    kernels::bins(&keys, &*one::<u8, 255>(cpu)?, 1)?;
    kernels::sort(&mut *one(cpu)?)
}

/// The time that the driver takes over a first call follows the lines of PTX.
#[test]
#[cfg(all(unix, not(miri)))]
fn kernels_are_short_and_only_huge_items_leave_the_registers() {
    let Some(log) = files::errors_of_child("export DEVVEC_LOG=kernels", call_all) else { return };
    let expected = [
        ("tally<72>", 6500, Some(false)),
        ("reduce<u8, 63>", 6500, Some(false)),
        ("reduce<u32, 72>", 6500, Some(false)),
        ("reduce<u64, 511>", 5000, Some(true)),
        ("scan<u8, 255>", 8000, Some(true)),
        ("scan<u32, 256>", 8000, Some(true)),
        ("segments<u16, 129>", 18_000, Some(true)),
        ("bins<u8, 63>", 13_000, Some(false)),
        ("bins<u8, 255>", 18_000, Some(true)),
        ("sort", 18_000, None),
    ];
    for (pipeline, most_lines, is_compact) in expected {
        let phases = Vec::from_iter(log.lines().filter(|line| line.starts_with(&format!("devvec: {pipeline} at "))));
        let lines: u32 = phases.iter().map(|phase| files::number_before(phase, " lines of PTX")).sum();
        assert!((1..=most_lines).contains(&lines), "{pipeline}\n{log}");
        assert!(
            is_compact.is_none_or(|is| is == phases.iter().any(|phase| phase.contains("compact"))),
            "{pipeline}\n{log}"
        );
    }
}
