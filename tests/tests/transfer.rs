//! Staged and overlapped transfers, pinned memory, the memory limit, and wiping.

use std::panic::{AssertUnwindSafe, catch_unwind};

use devvec::prelude::*;
use devvec::{DeviceKind, Error, PinnedVec, Result};
use devvec_tests::*;

const MIB: usize = 1 << 20;

/// Bytes that repeat with a period that no piece's length is a multiple of.
fn pattern(len: usize) -> Vec<u8> {
    let mut bytes = random(7, 10_007, |bits| bits as u8 | 1).repeat(len.div_ceil(10_007));
    bytes.truncate(len);
    bytes
}

#[test]
fn staged_transfers_move_every_byte_and_no_other() -> Result<()> {
    let bytes = pattern(21 * MIB);
    for (len, offset) in [(4 * MIB - 1, 0), (4 * MIB, 1), (6 * MIB + 1, 3), (20 * MIB + 12_345, 7)] {
        let (items, mut x) = (&bytes[offset..offset + len], DeviceVec::<u8>::zeros(device(), len + 20)?);
        x.slice_mut(9..9 + len)?.copy_from_slice(items)?;
        assert!(x.to_vec()? == [&[0; 9], items, &[0; 11]].concat(), "{len} bytes");
        let mut host = vec![0; len + 8];
        x.slice(9..9 + len)?.copy_to_slice(&mut host[5..5 + len])?;
        assert!(host == [&[0; 5], items, &[0; 3]].concat(), "{len} bytes");
    }
    Ok(())
}

#[test]
fn a_staged_transfer_follows_the_calls_before_it() -> Result<()> {
    let (bytes, mut x) = (pattern(5 * MIB), DeviceVec::<u8>::zeros(device(), 5 * MIB)?);
    for _ in 0..4 {
        (0..50).try_for_each(|_| x.fill_zero())?;
        x.copy_from_slice(&bytes)?;
        assert!(x.to_vec()? == bytes);
        (0..50).try_for_each(|_| x.slice_mut(1..)?.fill_zero())?;
        assert!(x.slice(1..)?.to_vec()? == vec![0; 5 * MIB - 1]);
    }
    Ok(())
}

#[test]
fn the_ring_is_small_reused_and_shared_by_threads() -> Result<()> {
    let (device, bytes) = (Device::auto()?, pattern(9 * MIB));
    let round_trip = || assert!(DeviceVec::from_slice(&device, &bytes).unwrap().to_vec().unwrap() == bytes);
    round_trip();
    let ring = device.memory_usage()?.staging;
    assert_eq!(ring == 0, device.kind() == DeviceKind::Cpu);
    round_trip();
    assert_eq!(device.memory_usage()?.staging, ring);
    std::thread::scope(|scope| (0..6).for_each(|_| drop(scope.spawn(round_trip))));
    assert!(device.memory_usage()?.staging <= 128 * MIB);
    device.trim()?;
    assert_eq!(device.memory_usage()?.staging, 0);
    Ok(())
}

#[test]
fn transfers_go_on_where_pinning_fails() -> Result<()> {
    let (device, bytes) = (Device::auto()?, pattern(9 * MIB));
    device.refuse_pinning();
    let host = PinnedVec::from_slice(&device, &bytes)?;
    assert!(!host.is_pinned());
    let mut x = DeviceVec::zeros(&device, bytes.len())?;
    device.overlap(|transfers| transfers.upload(&host, &mut x))?;
    assert!(x.to_vec()? == bytes);
    Ok(())
}

#[test]
fn a_pinned_vector_is_a_vector() -> Result<()> {
    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(align(8192))]
    struct Aligned(u8);

    let mut host = PinnedVec::filled(device(), 2, Aligned(1))?;
    assert_eq!(host.is_pinned(), device().kind() != DeviceKind::Cpu);
    host.push(Aligned(2))?;
    host.extend_from_slice(&[Aligned(3), Aligned(4)])?;
    host.truncate(4);
    host.resize(6, Aligned(5))?;
    host[0].0 = 0;
    assert!(host.as_ptr().is_aligned() && host.capacity() >= 6);
    assert_eq!(upload(&host).to_vec()?, [0, 1, 2, 3, 5, 5].map(Aligned));
    assert_fails(host.resize(usize::MAX / 2, Aligned(0)), &["overflow"]);
    assert_fails(host.resize(1 << 45, Aligned(0)), &["out of memory"]);
    assert_eq!(host.len(), 6);
    host.clear();
    assert!(host.is_empty());
    assert_eq!(upload(&PinnedVec::filled(device(), 9, ())?).len(), 9);
    Ok(())
}

#[test]
fn overlapped_transfers_follow_earlier_calls_and_end_with_the_scope() -> Result<()> {
    let len = longest();
    let (input, mut output) = (PinnedVec::filled(device(), len, 3u32)?, PinnedVec::filled(device(), len, 0u32)?);
    let (mut next, mut last) = (DeviceVec::zeros(device(), len)?, DeviceVec::zeros(device(), len)?);
    let current = DeviceVec::filled(device(), len, 2u32)?;
    for round in 0..4 {
        next.fill(9)?;
        last.fill(round)?;
        let sum = device().overlap(|transfers| {
            transfers.upload(&input, &mut next)?;
            transfers.download(&last, &mut output)?;
            current.sum()
        })?;
        assert_eq!((sum, next.count(3)?), (2 * len as u32, len));
        assert_same(&output, &vec![round; len]);
    }
    Ok(())
}

#[test]
fn overlap_waits_after_an_error_and_after_a_panic() -> Result<()> {
    let (x, mut host) = (DeviceVec::filled(device(), 5000, 7u32)?, PinnedVec::filled(device(), 5000, 0u32)?);
    let (mut short, mut foreign) = (upload(&[1u32]), DeviceVec::<u32>::zeros(&Device::cpu(), 1)?);
    let failed = device().overlap(|transfers| {
        transfers.download(&x, &mut host)?;
        transfers.upload(&[1, 2], &mut short)
    });
    assert_eq!(host[..], [7; 5000]);
    assert_fails(failed, &["1 and 2"]);
    assert_fails(device().overlap(|transfers| transfers.upload(&[1], &mut foreign)), &["two devices"]);

    host.fill(0);
    let panicked = catch_unwind(AssertUnwindSafe(|| {
        device().overlap::<()>(|transfers| transfers.download(&x, &mut host).map(|()| panic!("on purpose")))
    }));
    assert!(panicked.is_err());
    assert_eq!(host[..], [7; 5000]);
    Ok(())
}

#[test]
fn the_limit_holds_and_the_error_has_the_numbers() -> Result<()> {
    let device = Device::auto()?;
    device.set_memory_limit(Some(10_000))?;
    let mut x = DeviceVec::from_slice(&device, &[1u8; 6000])?;
    let usage = device.memory_usage()?;
    assert_eq!((usage.in_use, usage.free, usage.limit), (6000, 4000, Some(10_000)));
    assert!(usage.total == device.total_memory() && usage.total > MIB);
    assert_fails(DeviceVec::<u8>::with_capacity(&device, 4001), &["4001 bytes were asked for", "4000 are free"]);
    assert!(matches!(x.reserve(1), Err(Error::OutOfMemory { requested: 6001, free: 4000, .. })));
    assert_eq!(x.to_vec()?, [1; 6000]);
    drop((x, DeviceVec::<u8>::with_capacity(&device, 4000)?));
    assert_eq!(device.memory_usage()?.in_use, 0);

    device.set_memory_limit(None)?;
    assert_eq!(DeviceVec::<u8>::with_capacity(&device, MIB)?.capacity(), MIB);
    device.synchronize()?;
    assert_eq!(device.memory_usage()?.cached >= MIB, device.kind() == DeviceKind::Cuda);
    device.trim()?;
    assert_eq!((device.memory_usage()?.cached, device.memory_usage()?.limit), (0, None));
    Ok(())
}

#[test]
fn the_largest_vector_leaves_the_reserve_and_can_be_used() -> Result<()> {
    let device = Device::auto()?;
    device.set_memory_limit(Some(MIB))?;
    for reserve in [0, 1000, 300_001] {
        let mut x = DeviceVec::with_max_capacity(&device, reserve)?;
        assert!((reserve..reserve + 8).contains(&device.free_memory()?));
        x.resize(x.capacity(), 1u64)?;
        assert_eq!(x.sum()?, x.len() as u64);
    }
    assert_fails(DeviceVec::<u8>::with_max_capacity(&device, 2 * MIB), &["2097152 bytes were asked for"]);
    Ok(())
}

#[test]
#[ignore = "takes nearly all of a GPU's memory"]
fn the_largest_vector_fills_a_gpu() -> Result<()> {
    let (device, reserve) = (Device::cuda(0)?, 1 << 30);
    let mut x = DeviceVec::with_max_capacity(&device, reserve)?;
    assert!((reserve..reserve + 256 * MIB).contains(&device.free_memory()?));
    x.resize(x.capacity(), 1u64)?;
    assert_eq!(x.sum()?, x.len() as u64);
    assert_fails(DeviceVec::<u8>::with_capacity(&device, 2 * reserve), &["2147483648 bytes were asked for"]);

    drop(x);
    device.set_memory_limit(Some(reserve))?;
    assert!(device.memory_usage()?.cached <= reserve);
    Ok(())
}

#[test]
fn wiping_covers_capacity_growth_scratch_and_staging() -> Result<()> {
    type Use<'a> = &'a dyn Fn(&Device) -> Result<()>;
    let secret = pattern(4 * MIB);
    let uses: [(&str, bool, Use); 6] = [
        ("capacity", true, &|device| DeviceVec::from_slice(device, &secret[..999]).map(|mut x| x.clear())),
        ("growth", true, &|device| {
            let mut x = DeviceVec::from_slice(device, &secret[..999])?;
            x.extend_from_slice(&secret[..2000]).and_then(|()| x.fill_zero())
        }),
        ("pinned", true, &|device| PinnedVec::from_slice(device, &secret[..999]).map(|mut x| x.clear())),
        ("scratch", false, &|device| {
            let mut x = DeviceVec::from_slice(device, &secret[..20_000])?;
            x.sum_as::<u64>()?;
            x.inclusive_scan_in_place(op::Max).and_then(|()| x.fill_zero())
        }),
        ("staging", false, &|device| {
            let mut x = DeviceVec::from_slice(device, &secret)?;
            x.to_vec().and_then(|_| x.fill_zero())
        }),
        ("a small download to pinned memory", false, &|device| {
            let (mut x, mut host) = (DeviceVec::filled(device, 99, 7u8)?, PinnedVec::filled(device, 99, 0)?);
            x.copy_to_slice(&mut host)?;
            assert_eq!(host[..], [7; 99]);
            host.fill(0);
            x.fill_zero()
        }),
    ];
    for (name, is_on_cpu_too, work) in uses {
        let left = |is_wiping| {
            let device = Device::auto().unwrap();
            device.set_wiping(is_wiping);
            // SAFETY: each use writes the whole of what it allocates.
            unsafe { device.watch_releases(|| work(&device).unwrap()) }
        };
        assert_eq!(left(false) > 0, is_on_cpu_too || device().kind() != DeviceKind::Cpu, "{name}, not wiped");
        assert_eq!(left(true), 0, "{name}");
    }
    Ok(())
}
