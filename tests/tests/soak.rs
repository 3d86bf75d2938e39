//! Eight threads of random operations on one device that is short of memory, each against a `Vec` as its model.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use devvec::prelude::*;
use devvec::{DeviceKind, Error, Result, Stream};
use devvec_tests::waits::block_on;
use devvec_tests::*;

const THREADS: u64 = 8;

/// How long one step may take before it counts as a hang.
const PATIENCE: Duration = Duration::from_secs(60);

fn sum(items: &[u32]) -> u32 {
    items.iter().fold(0, |sum, &item| item.wrapping_add(sum))
}

/// One random operation. The model changes only if it succeeds, so a failure must leave the vector as it was.
fn step(x: &mut DeviceVec<u32>, model: &mut Vec<u32>, seed: u64, longest: usize) -> Result<()> {
    let [choice, a, b, item] = random(seed, 4, |bits| bits as usize >> 8).try_into().unwrap();
    let (start, end) = (a % (model.len() + 1), b % (model.len() + 1));
    let (range, item, device) = (start.min(end)..start.max(end), item as u32, x.device().clone());
    match choice % 19 {
        0 => x.resize(a % longest, item).map(|()| model.resize(a % longest, item))?,
        1 | 2 => {
            let added = random(seed, a % (longest - model.len()), u32::sample);
            x.extend_from_slice(&added).map(|()| model.extend(added))?;
        }
        3 => {
            x.truncate(start);
            model.truncate(start);
            x.shrink_to_fit()?;
        }
        4 => x.slice_mut(range.clone())?.fill(item).map(|()| model[range].fill(item))?,
        5 => x.copy_within(range.clone(), 0).map(|()| model.copy_within(range, 0))?,
        6 => *x = x.try_clone()?,
        7 => assert_eq!(x.slice(range.clone())?.sum()?, sum(&model[range])),
        8 => assert_eq!(x.argmin()?, model.iter().copied().enumerate().min_by_key(|pair| pair.1)),
        9 => {
            *x = x.exclusive_scan(item, op::Sum)?;
            model.iter_mut().fold(item, |sum, slot| std::mem::replace(slot, sum).wrapping_add(sum));
        }
        10 => {
            *x = x.filter_range(item / 4..)?;
            model.retain(|&own| own >= item / 4);
        }
        11 => assert_eq!(Stream::from_slice(&device, model).chunk_len(longest / 5).sum()?, sum(model)),
        12 => x.slice_mut(range.clone())?.sort().map(|()| model[range].sort_unstable())?,
        13 if a % 8 == 0 => device.trim()?,
        15 => {
            let mut next = x.try_clone()?;
            device.repeat(a % 24, || next.inclusive_scan(op::BitXor).map(|scanned| next = scanned))?;
            (0..a % 24).for_each(|_| (1..model.len()).for_each(|index| model[index] ^= model[index - 1]));
            *x = next;
        }
        16 => {
            let mut kept = device.deferred(|| x.on_device().filter_range(item / 4..))?;
            kept.sort()?;
            *x = kept;
            model.retain(|&own| own >= item / 4);
            model.sort_unstable();
        }
        17 => {
            // The fill comes after a fault, and so does nothing.
            let indices = DeviceVec::filled(&device, 1 + a % 3000, model.len() + b % 9)?;
            match device.repeat(1 + b % 60, || x.gather(&indices).and_then(|_| x.fill(item))) {
                Err(Error::IndexOutOfBounds { index, .. }) => assert_eq!(index, model.len() + b % 9),
                Err(error) => return Err(error),
                Ok(()) => panic!("the fault was lost"),
            }
        }
        18 => {
            let (mut count, mut flag) = (DeviceVec::from_slice(&device, &[1u32, 0])?, DeviceVec::zeros(&device, 1)?);
            let rounds = device.repeat_until(100, &mut flag, |flag| {
                count.inclusive_scan_in_place(op::Sum)?;
                flag.copy_from(&count.slice(1..)?.on_device().count(1 + item % 50)?)
            })?;
            assert_eq!(rounds as u32, 1 + item % 50);
            assert_same(&block_on(x.to_vec_async())?, model);
        }
        _ => assert_same(&x.to_vec()?, model),
    }
    Ok(())
}

/// The process's resident bytes.
fn host_memory() -> usize {
    let pages = std::fs::read_to_string("/proc/self/statm").expect("Linux's process files");
    pages.split(' ').nth(1).unwrap().parse::<usize>().unwrap() * 4096
}

fn soak(duration: Duration) {
    let device = Device::auto().unwrap();
    let longest = if device.kind() == DeviceKind::Emulator { 6000 } else { longest().min(100_000) };
    let settled = || {
        assert_eq!(DeviceVec::filled(&device, 9, 1u32).and_then(|ones| ones.sum()).unwrap(), 9);
        device.trim().and_then(|()| device.memory_usage()).unwrap().in_use
    };
    // Room for half of the threads to have their longest vector, and for the scans' scratch.
    let idle = settled();
    let limit = idle + THREADS as usize / 2 * longest * 4 + (16 << 10);
    device.set_memory_limit(Some(limit)).unwrap();

    let (start, (reporter, reports)) = (Instant::now(), mpsc::sync_channel(64));
    let spawn = |thread: u64| {
        let (mut x, mut model, reporter) = (DeviceVec::new(&device), Vec::new(), reporter.clone());
        std::thread::spawn(move || {
            // However slow the machine, there are enough steps to run out of memory.
            for (_, seed) in
                (thread << 48..).enumerate().take_while(|&(steps, _)| steps < 40 || start.elapsed() < duration)
            {
                let outcome = step(&mut x, &mut model, seed, longest);
                assert!(matches!(outcome, Ok(()) | Err(Error::OutOfMemory { .. })), "seed {seed}: {outcome:?}");
                if outcome.is_err() {
                    assert_same(&x.to_vec().unwrap(), &model);
                }
                reporter.send(outcome.is_ok()).unwrap();
            }
            assert_same(&x.to_vec().unwrap(), &model);
        })
    };
    let threads: Vec<_> = (0..THREADS).map(spawn).collect();
    drop(reporter);

    let (mut done, mut refused, mut warm) = (0, 0, None);
    loop {
        match reports.recv_timeout(PATIENCE) {
            Ok(true) => done += 1,
            Ok(false) => refused += 1,
            Err(mpsc::RecvTimeoutError::Timeout) => panic!("no step has ended for {PATIENCE:?}"),
            Err(mpsc::RecvTimeoutError::Disconnected) => break,
        }
        if done % 64 == 0 {
            assert!(device.memory_usage().unwrap().in_use <= limit);
        }
        if warm.is_none() && start.elapsed() > duration / 4 {
            warm = Some(host_memory());
        }
    }
    threads.into_iter().for_each(|thread| thread.join().unwrap());
    let growth = warm.map_or(0, |warm| host_memory().saturating_sub(warm));
    println!("{done} steps, {refused} refused for lack of memory; the host's memory grew by {} KiB", growth >> 10);
    assert!(done > refused && refused > 0);
    assert_eq!(settled(), idle);
    // In a short run the driver is still compiling kernels.
    assert!(growth < if duration.as_secs() < 10 { 512 << 20 } else { 64 << 20 });
}

#[test]
fn a_second_of_random_operations_under_a_tight_limit() {
    soak(Duration::from_secs(1));
}

#[test]
#[ignore = "takes two minutes, or DEVVEC_SOAK_SECONDS"]
fn two_minutes_of_random_operations_under_a_tight_limit() {
    let seconds = std::env::var("DEVVEC_SOAK_SECONDS").map_or(120, |text| text.parse().expect("a number of seconds"));
    soak(Duration::from_secs(seconds));
}
