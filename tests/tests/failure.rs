//! What is left after a failed allocation or copy, a kill, or a fault that lasts.

use std::fmt::Debug;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::ptr;
use std::time::{Duration, Instant};

use cudarc::driver::sys;
use devvec::prelude::*;
use devvec::{Error, PinnedVec, Result, Storable, Stream};
use devvec_tests::files::*;
use devvec_tests::*;

/// Fails each allocation and each copy of `work` in turn, on a new device each time. `work` checks its own result.
fn fail_each_step(least_steps: usize, work: impl Fn(&Device) -> Result<()>) {
    let kept_after_trim = |device: &Device| {
        assert_eq!(DeviceVec::filled(device, 100, 2u32).and_then(|twos| twos.sum()).unwrap(), 200);
        let usage = device.trim().and_then(|()| device.memory_usage()).unwrap();
        (usage.in_use, usage.staging)
    };
    let (idle, mut errors) = (kept_after_trim(&Device::auto().unwrap()), 0);
    for step in 1.. {
        let device = Device::auto().unwrap();
        device.inject_failure(step);
        let (outcome, has_failed) = (work(&device), device.inject_failure(0));
        match outcome {
            Ok(()) if !has_failed => break,
            // A refusal to pin, or to double a capacity, has a way round.
            Ok(()) => {}
            Err(error) => {
                assert!(
                    matches!(error, Error::OutOfMemory { .. }) || error.to_string().contains("injected"),
                    "{error}"
                );
                errors += 1;
                work(&device).unwrap();
            }
        }
        assert_eq!(kept_after_trim(&device), idle, "step {step} leaked");
    }
    assert!(errors >= least_steps, "only {errors} steps failed");
}

#[test]
fn a_vector_is_as_it_was_after_any_failure() {
    // The CPU back end moves items over each other with no scratch.
    fail_each_step(if device().kind() == devvec::DeviceKind::Cpu { 7 } else { 8 }, |device| {
        let mut x = DeviceVec::from_slice(device, &[1u32, 2, 3])?;
        x.extend_from_slice(&[4, 5]).inspect_err(|_| assert_eq!(x.to_vec().unwrap(), [1, 2, 3]))?;
        x.copy_within(0..4, 1).inspect_err(|_| assert_eq!(x.to_vec().unwrap(), [1, 2, 3, 4, 5]))?;
        x.swap(0, 4).inspect_err(|_| assert_eq!(x.to_vec().unwrap(), [1, 1, 2, 3, 4]))?;
        x.shrink_to_fit().inspect_err(|_| assert_eq!(x.len(), 5))?;
        assert_eq!(x.dot(&DeviceVec::<u32>::zeros(device, 5)?)?, 0);
        assert_eq!(x.on_device().sum()?.to_device(&Device::cpu())?.to_vec()?, [11]);
        Ok(())
    });
}

/// Gives `change` a new device with no memory to spare, and then one with more each time, until it succeeds.
fn is_whole_or_undone<T: Storable + PartialEq + Debug>(
    before: &[T],
    change: impl Fn(&mut DeviceVec<T>) -> Result<()>,
    after: &[T],
) -> Result<()> {
    for spare in (0..).step_by(200_000) {
        let device = Device::auto()?;
        let mut x = DeviceVec::with_capacity(&device, 2 * before.len())?;
        x.extend_from_slice(before)?;
        device.set_memory_limit(Some(device.memory_usage()?.in_use + spare))?;
        match change(&mut x) {
            Err(Error::OutOfMemory { .. }) => assert_same(&x.to_vec()?, before),
            outcome => return outcome.and_then(|()| x.to_vec()).map(|items| assert_same(&items, after)),
        }
    }
    unreachable!("the steps have no end")
}

#[test]
fn a_change_in_several_steps_is_whole_or_undone() -> Result<()> {
    let others = DeviceVec::from_slice(&Device::cpu(), &[8, 9])?;
    is_whole_or_undone(&[1, 2, 3], |x| x.insert(1, 9), &[1, 9, 2, 3])?;
    is_whole_or_undone(&[1, 2, 3], |x| x.insert_from(1, &others), &[1, 8, 9, 2, 3])?;
    is_whole_or_undone(&[1, 2, 3], |x| x.remove(0).map(drop), &[2, 3])?;
    is_whole_or_undone(&[1, 2, 3], |x| x.rotate_left(1), &[2, 3, 1])?;
    is_whole_or_undone(&[1, 2, 3], |x| x.swap(2, 0), &[3, 2, 1])?;
    is_whole_or_undone(&[[1u8; 5000]; 3], |x| x.fill([2; 5000]), &[[2; 5000]; 3])
}

#[test]
fn algorithms_with_scratch_survive_any_failure() {
    let items = random(3, longest() / 4, u32::sample);
    let mut sorted = items.clone();
    sorted.sort_unstable();
    fail_each_step(5, |device| {
        let mut x = DeviceVec::from_slice(device, &items)?;
        x.sort().inspect_err(|_| assert_same(&x.to_vec().unwrap(), &items))?;
        assert_same(&x.inclusive_scan(op::Max)?.filter_range(..)?.to_vec()?, &sorted);
        assert_eq!(x.histogram(1, ..)?.to_vec()?, [items.len() as u64]);
        Ok(())
    });
}

#[test]
fn a_map_is_as_it_was_after_any_failure() {
    fail_each_step(20, |device| {
        let (first, more) = (DeviceVec::from_slice(device, &[1u32, 0])?, DeviceVec::sequence(device, 30, 1, 1)?);
        let mut map = DeviceMap::from_pairs(&first, &first)?;
        let assert_sum = |map: &DeviceMap<u32, u32>, expected| {
            assert_eq!((map.len(), map.values().unwrap().sum().unwrap()), expected)
        };
        map.insert_pairs(&more, &more).inspect_err(|_| assert_sum(&map, (2, 1)))?;
        map.remove_each(&first).inspect_err(|_| assert_sum(&map, (31, 465)))?;
        assert_eq!(map.values()?.join_len(&more)?, 29);
        Ok(())
    });
}

#[test]
fn staged_and_overlapped_transfers_survive_any_failure() {
    let items = random(1, 1009, u64::sample).repeat(520);
    fail_each_step(4, |device| {
        let (mut x, mut host) = (DeviceVec::from_slice(device, &items)?, PinnedVec::filled(device, 9, 0)?);
        assert!(x.to_vec()? == items);
        x.truncate(9);
        device.overlap(|transfers| transfers.download(&x, &mut host))?;
        assert_eq!(host[..], items[..9]);
        Ok(())
    });
}

#[test]
fn a_stream_survives_any_failure() {
    let (items, inputs) = (random(2, 40, u32::sample), Folder::create());
    let input = inputs.file("in", &raw(&items));
    fail_each_step(15, |device| {
        let folder = Folder::create();
        let stream = Stream::<u32>::open(device, &input)?.chunk_len(10);
        let written = stream.map_to_file(folder.file("out", b"old"), |chunk| chunk.to_device(device));
        folder.assert_holds_only(&if written.is_ok() { raw(&items) } else { b"old".into() });
        written.map(drop)
    });
}

#[test]
#[ignore = "needs a GPU"]
fn after_a_kill_the_next_run_is_right_and_has_all_the_memory() -> Result<()> {
    const HELD: usize = 4 << 30;
    let device = Device::cuda(0)?;
    if is_child() {
        let _held = DeviceVec::filled(&device, HELD, 1u8)?;
        let endless = Stream::<u8>::from_reader(&device, std::io::repeat(1));
        return endless.on_progress(|_| println!("streaming")).sum().map(drop);
    }
    let before = device.free_memory()?;
    let mut victim = child("").stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(victim.stdout.take().unwrap()).lines();
    let (is_streaming, during) = (lines.any(|line| line.unwrap().ends_with("streaming")), device.free_memory());
    victim.kill().and_then(|()| victim.wait()).unwrap();
    assert!(is_streaming && during? + HELD <= before);

    let deadline = Instant::now() + Duration::from_secs(10);
    while device.free_memory()? < before {
        assert!(Instant::now() < deadline, "{} of {before} bytes came back", device.free_memory()?);
        std::thread::sleep(Duration::from_millis(20));
    }
    assert_eq!(Stream::from_slice(&Device::cuda(0)?, &vec![3u8; 1 << 28]).sum_as::<u64>()?, 3 << 28);
    Ok(())
}

/// Runs one thread that traps, as another library in the process might.
fn trap(device: &Device) {
    let ptx = c".version 6.3\n.target sm_75\n.address_size 64\n.visible .entry stop() { trap; }";
    let (mut context, mut module, mut kernel) = (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
    let (stream, none) = (device.cuda_stream().unwrap().cast(), ptr::null_mut());
    // SAFETY: the calls take addresses of locals, and the kernel has no parameters.
    unsafe {
        sys::cuDevicePrimaryCtxRetain(&mut context, 0).result().unwrap();
        sys::cuCtxSetCurrent(context).result().unwrap();
        sys::cuModuleLoadData(&mut module, ptx.as_ptr().cast()).result().unwrap();
        sys::cuModuleGetFunction(&mut kernel, module, c"stop".as_ptr()).result().unwrap();
        sys::cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, none, none).result().unwrap();
    }
}

#[test]
#[ignore = "needs a GPU"]
fn after_a_sticky_fault_each_call_says_to_restart() {
    in_child("", || {
        let (device, other, large) = (Device::cuda(0)?, Device::cuda(0)?, vec![1u32; 2 << 20]);
        let (mut x, host) = (DeviceVec::from_slice(&device, &large)?, PinnedVec::from_slice(&device, &large)?);
        trap(&device);
        let outcomes = [
            device.synchronize(),
            x.sum().map(drop),
            x.fill(1),
            x.get(0).map(drop),
            x.to_vec().map(drop),
            x.copy_from_slice(&large),
            device.overlap(|transfers| transfers.upload(&host, &mut x)),
            PinnedVec::filled(&device, 1, 1).map(drop),
            DeviceVec::<u8>::with_capacity(&device, 1).map(drop),
            Stream::from_slice(&device, &large).sum().map(drop),
            device.memory_usage().map(drop),
            device.trim(),
            DeviceVec::filled(&other, 9, 1).map(drop),
            Device::cuda(0).map(drop),
        ];
        for (number, outcome) in outcomes.into_iter().enumerate() {
            let message = outcome.err().map(|error| error.to_string()).unwrap_or_default();
            assert!(message.contains("restart the process"), "call {number}: `{message}`");
        }
        assert_eq!(DeviceVec::from_slice(&Device::cpu(), &host)?.sum()?, 2 << 20);
        Ok(())
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_drop_on_another_thread_restores_its_context() -> Result<()> {
    let device = Device::cuda(0)?;
    let owned = (DeviceVec::from_slice(&device, &vec![1u8; 8 << 20])?, PinnedVec::filled(&device, 9, 1u8)?);
    let current = || cudarc::driver::result::ctx::get_current().unwrap();
    let dropper = move || {
        assert_eq!((device.memory_usage().unwrap().in_use, current()), (8 << 20, None));
        let mut own = ptr::null_mut();
        // SAFETY: takes the address of a local, and no parameters. The new context becomes current.
        unsafe { sys::cuCtxCreate_v4(&mut own, ptr::null_mut(), 0, 0) }.result().unwrap();
        drop(owned);
        assert_eq!((device.memory_usage().unwrap().in_use, current()), (0, Some(own)));
        drop(device);
        assert_eq!(current(), Some(own));
        // SAFETY: nothing else has the context.
        unsafe { sys::cuCtxDestroy_v2(own) }.result().unwrap();
    };
    std::thread::spawn(dropper).join().unwrap();
    Ok(())
}
