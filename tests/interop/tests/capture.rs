//! Calls while cudarc captures a graph from the device's stream, and cudarc's kernels inside devvec's loops.

mod common;

use common::*;
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode, CUstreamCaptureStatus};
use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use devvec::prelude::*;

#[test]
#[ignore = "needs a GPU"]
fn a_call_in_a_capture_is_right_on_every_replay_or_refused() -> Outcome {
    let (device, context) = (Device::cuda(0)?, CudaContext::new(0)?);
    let (mut x, mut y) = (DeviceVec::sequence(&device, LEN, 0u32, 1)?, DeviceVec::<u32>::zeros(&device, LEN)?);
    let (spare, mut roomy) = (x.inclusive_scan(op::Max)?, DeviceVec::with_capacity(&device, 9)?);
    let pending = x.on_device().filter_range(..5)?;
    x.gather_into(&spare, &mut y)?;
    // SAFETY: the device and the vectors outlive the stream and the graph.
    let stream = unsafe { device.cudarc_stream(&context) }?;

    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    let assert_fails = |outcome: devvec::Result<()>, words: &str| {
        assert_eq!(stream.capture_status(), Ok(CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_ACTIVE), "{outcome:?}");
        assert_fails(outcome, words);
    };
    y.copy_from(&x)?;
    device.repeat(9, || x.reverse())?;
    device.deferred(|| x.slice_mut(..2)?.fill_zero())?;
    assert_fails(x.inclusive_scan_into(op::Sum, &mut y), "scratch");
    assert_fails(y.sort(), "capturing");
    assert_fails(x.sum().map(drop), "scratch");
    assert_fails(x.gather_into(&spare, &mut y), "can fault");
    assert_fails(device.deferred(|| x.scatter(&spare, &mut y)), "can fault");
    assert_fails(x.try_clone().map(drop), "capturing");
    assert_fails(roomy.resize(5, 1u32), "grows");
    assert_fails(x.to_vec().map(drop), "waits");
    assert_fails(pending.to_vec().map(drop), "waits");
    assert_fails(x.set(0, 1), "waits");
    assert_fails(device.synchronize().or(device.trim()), "waits");
    drop(spare);
    let graph = stream
        .end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)?
        .expect("a graph");

    let mut expected = Vec::from_iter(0..LEN as u32);
    assert_eq!((x.to_vec()?, pending.len()), (expected.clone(), 5));
    for _ in 0..3 {
        graph.launch()?;
        assert_eq!(y.to_vec()?, expected);
        expected.reverse();
        expected[..2].fill(0);
        assert_eq!(x.to_vec()?, expected);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn another_librarys_kernel_keeps_its_place_in_a_loop() -> Outcome {
    let (device, context) = (Device::cuda(0)?, CudaContext::new(0)?);
    let (stream, kernel) = (context.new_stream()?, context.load_module(PTX.into())?.load_function("slowly_add")?);
    let grid = LaunchConfig { grid_dim: (BLOCKS, 1, 1), block_dim: (THREADS, 1, 1), shared_mem_bytes: 0 };
    let mut x = DeviceVec::<u32>::zeros(&device, LEN)?;
    let mut round = 0;
    device.repeat(3, || {
        x.replace(10 * round, 10 * round + 3)?;
        round += 1;
        let launched = x.lend_to_cudarc_mut(&stream, |mut items| {
            // SAFETY: the kernel has a thread for each item.
            unsafe { stream.launch_builder(&kernel).arg(&mut items).arg(&7u32).launch(grid) }
        })?;
        launched.map(drop).map_err(devvec::Error::other)
    })?;
    assert_eq!(x.count(30)?, LEN);
    Ok(())
}
