//! What devvec keeps on the host's heap: no more than a limit allows, and no item once it is freed.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use devvec::prelude::*;
use devvec::{Error, Result, Stream};
use devvec_tests::files::*;
use devvec_tests::*;

const SECRET: u64 = 0x5ec2_e7da_7a5e_c2e7;

/// Counts the bytes in use, and the blocks that are freed with the secret in them.
struct Watcher;

static IN_USE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);
static IS_SEARCHING: AtomicBool = AtomicBool::new(false);
static SPILLS: AtomicUsize = AtomicUsize::new(0);

/// The counts are the whole process's, so the tests take turns.
static TURN: Mutex<()> = Mutex::new(());

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Watcher {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: passed on to the caller. Zeroing keeps an earlier block's secret from being found in this one.
        let address =
            unsafe { if IS_SEARCHING.load(Relaxed) { System.alloc_zeroed(layout) } else { System.alloc(layout) } };
        if !address.is_null() {
            PEAK.fetch_max(IN_USE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        }
        address
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        IN_USE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the block is the caller's. C may read its bytes whether or not they were written.
        unsafe {
            let find = || libc::memmem(address.cast(), layout.size(), SECRET.to_ne_bytes().as_ptr().cast(), 8);
            SPILLS.fetch_add(usize::from(IS_SEARCHING.load(Relaxed) && !find().is_null()), Relaxed);
            System.dealloc(address, layout)
        }
    }
}

#[global_allocator]
static ALLOCATOR: Watcher = Watcher;

#[test]
fn with_wiping_no_item_is_freed_unwiped() {
    let (_turn, folder, items) = (TURN.lock(), Folder::create(), [SECRET, 1, 2].repeat(2000));
    let (raw, npy) = (folder.path().join("raw"), folder.path().join("items.npy"));
    for path in [&raw, &npy] {
        Stream::from_slice(device(), &items).map_to_file(path, |chunk| chunk.to_device(device())).unwrap();
    }
    type Use<'a> = &'a dyn Fn(&Device, &mut DeviceVec<u64>) -> Result<()>;
    let uses: [(&str, Use); 12] = [
        ("a raw file", &|device, _| Stream::<u64>::open(device, &raw)?.sum().map(drop)),
        ("a .npy file", &|device, _| Stream::<u64>::open(device, &npy)?.sum().map(drop)),
        ("extend", &|_, x| x.extend(items.iter().copied())),
        ("extend by an unknown number", &|_, x| x.extend(items.iter().copied().filter(|&item| item != 1))),
        ("max", &|_, x| x.max().map(drop)),
        ("fill", &|_, x| x.fill(SECRET)),
        ("filter", &|_, x| x.partition_range(2..).map(drop)),
        ("runs", &|_, x| x.run_length_encode().map(drop)),
        ("sets", &|_, x| x.sort().and_then(|()| x.union(x)).map(drop)),
        ("top k", &|_, x| x.top_k(2500).map(drop)),
        ("segments", &|device, x| x.sort_segments(&DeviceVec::from_slice(device, &[0u32, 10, 6000])?)),
        ("scatter", &|device, x| x.try_clone()?.scatter(&DeviceVec::sequence(device, 6000, 0u32, 1)?, x)),
    ];
    for (name, work) in uses {
        let spills = |is_wiping| {
            // The emulator keeps a GPU's registers and shared memory on the heap, and those are not wiped.
            let device = if device().kind() == devvec::DeviceKind::Emulator { Device::cpu() } else { Device::auto()? };
            device.set_wiping(is_wiping);
            IS_SEARCHING.store(true, Relaxed);
            let done = DeviceVec::from_slice(&device, &items).and_then(|mut x| work(&device, &mut x));
            IS_SEARCHING.store(false, Relaxed);
            done.map(|()| SPILLS.swap(0, Relaxed))
        };
        assert!(spills(false).unwrap() > 0 || device().kind() != devvec::DeviceKind::Cpu, "{name} shows nothing");
        assert_eq!(spills(true).unwrap(), 0, "{name}");
    }
}

#[test]
fn results_of_unknown_length_keep_to_the_cpus_limit() -> Result<()> {
    let (_turn, device, len) = (TURN.lock(), Device::cpu(), 400_000);
    let (x, some) = (DeviceVec::sequence(&device, len, 0u64, 1)?, DeviceVec::sequence(&device, 1000, 0u64, 300)?);
    let (spare, before) = (300_000, IN_USE.load(Relaxed));
    device.set_memory_limit(Some(device.memory_usage()?.in_use + spare))?;
    PEAK.store(0, Relaxed);

    let too_large = [
        x.filter_range(1..).map(drop),
        x.partition_range(1..).map(drop),
        x.union(&some).map(drop),
        x.difference(&some).map(drop),
        x.run_length_encode().map(drop),
        x.nonzero_indices().map(drop),
    ];
    assert!(too_large.iter().all(|outcome| matches!(outcome, Err(Error::OutOfMemory { .. }))), "{too_large:?}");
    assert_same(&x.filter_range(5000..9000)?.to_vec()?, &Vec::from_iter(5000..9000));
    assert!(x.intersection(&some)?.equals(&some)?);
    assert!(PEAK.load(Relaxed) < before + spare, "the heap grew by {} bytes", PEAK.load(Relaxed) - before);
    Ok(())
}

#[test]
fn a_compaction_in_place_needs_no_spare_memory_on_the_cpu() {
    let _turn = TURN.lock();
    check_cases(6, |Case { len, seed, .. }| {
        let (device, mut items) = (Device::cpu(), random(seed, len, |bits| bits as u32 % 5));
        let mut x = DeviceVec::from_slice(&device, &items)?;
        device.set_memory_limit(Some(device.memory_usage()?.in_use))?;
        x.retain_range(1..).and_then(|_| x.dedup())?;
        items.retain(|&item| item >= 1);
        items.dedup();
        x.to_vec().map(|kept| assert_same(&kept, &items))
    });
}

#[test]
fn extending_by_more_than_fits_is_an_error() -> Result<()> {
    let (_turn, device) = (TURN.lock(), Device::auto()?);
    let mut x = DeviceVec::from_slice(&device, &[1u64, 2])?;
    assert_fails(x.extend(0..1 << 40), &["out of memory"]);
    device.set_memory_limit(Some(10 << 20))?;
    assert_fails(x.extend(std::iter::from_fn(|| Some(7))), &["out of memory"]);
    x.extend((3..9).filter(|item| item % 2 == 1))?;
    assert_eq!(x.to_vec()?, [1, 2, 3, 5, 7]);
    Ok(())
}

#[test]
fn extending_takes_any_number_of_blocks_whatever_the_size_hint() -> Result<()> {
    let (_turn, items) = (TURN.lock(), random(1, 5000, |bits| [bits; 512]));
    for known in [0, 2048, 3000, 5000] {
        let mut x = upload(&items[..1]);
        x.extend(items[..known].iter().chain(items[known..].iter().filter(|_| true)).copied())?;
        assert!(x.get(0)? == items[0] && x.slice(1..)?.to_vec()? == items);
    }
    Ok(())
}
