//! cudarc in both directions, and raw addresses and streams.

mod common;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use common::*;
use cudarc::driver::{
    CudaContext, CudaFunction, CudaStream, CudaViewMut, DevicePtrMut, DriverError, LaunchConfig, PushKernelArg,
};
use devvec::prelude::*;
use devvec::{View, ViewMut};

const GRID: LaunchConfig = LaunchConfig { grid_dim: (BLOCKS, 1, 1), block_dim: (THREADS, 1, 1), shared_mem_bytes: 0 };

/// Opens GPU 0 twice, and loads every kernel that the tests use, since loading one waits for all streams.
fn open() -> (Device, Arc<CudaContext>, CudaFunction) {
    let (device, context) = (Device::cuda(0).unwrap(), CudaContext::new(0).unwrap());
    assert_eq!(DeviceVec::filled(&device, LEN, 1u32).unwrap().sum().unwrap(), LEN as u32);
    let kernel = context.load_module(PTX.into()).unwrap().load_function("slowly_add").unwrap();
    (device, context, kernel)
}

fn add(
    stream: &CudaStream,
    kernel: &CudaFunction,
    mut items: CudaViewMut<u32>,
    amount: u32,
) -> Result<(), DriverError> {
    assert_eq!(items.len(), LEN);
    // SAFETY: the kernel takes these arguments, and the grid has a thread for each item.
    unsafe { stream.launch_builder(kernel).arg(&mut items).arg(&amount).launch(GRID) }.map(drop)
}

#[test]
#[ignore = "needs a GPU"]
fn a_users_kernel_runs_on_our_memory() -> Outcome {
    let (device, context, kernel) = open();
    // SAFETY: the device is dropped last.
    let ours = unsafe { device.cudarc_stream(&context) }?;
    assert_eq!(Some(ours.cu_stream().cast()), device.cuda_stream());
    let other = context.new_stream()?;
    // The last pair lends to one stream and launches on another, which cudarc orders.
    for (lent_to, launched_on) in [(&ours, &ours), (&other, &other), (&context.default_stream(), &other)] {
        let mut x = DeviceVec::filled(&device, LEN + 2, 0u32)?;
        keep_busy(&device)?;
        x.fill(1)?;
        x.slice_mut(1..=LEN)?.lend_to_cudarc_mut(lent_to, |items| add(launched_on, &kernel, items, 2))??;
        assert_eq!(x.sum()?, 3 * LEN as u32 + 2);
        assert_eq!(x.slice(..2)?.lend_to_cudarc(lent_to, |items| lent_to.clone_dtoh(&items))??, [1, 3]);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn our_algorithms_run_on_cudarcs_memory() -> Outcome {
    let (device, context, kernel) = open();
    for stream in [context.default_stream(), context.new_stream()?] {
        let mut theirs = stream.alloc_zeros::<u32>(LEN)?;
        add(&stream, &kernel, theirs.as_view_mut(), 2)?;
        assert_eq!(device.borrow_from_cudarc(theirs.as_view(), |items| items.sum())?, 2 * LEN as u32);
        keep_busy(&device)?;
        device.borrow_from_cudarc_mut(theirs.slice_mut(1..), |items| items.fill(7))?;
        assert_eq!(stream.clone_dtoh(&theirs)?[..3], [2, 7, 7]);
        assert_eq!(device.borrow_from_cudarc(theirs.slice(0..0), |items| items.min())?, None);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_panic_ends_a_loan_in_good_order() -> Outcome {
    let (device, context, kernel) = open();
    let (stream, mut x) = (context.new_stream()?, DeviceVec::filled(&device, LEN, 1u32)?);
    let work = |items: CudaViewMut<u32>| panic!("after the launch: {:?}", add(&stream, &kernel, items, 2));
    assert!(catch_unwind(AssertUnwindSafe(|| x.lend_to_cudarc_mut::<()>(&stream, work))).is_err());
    assert_eq!(x.sum()?, 3 * LEN as u32);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn another_device_is_refused() -> Outcome {
    let context = CudaContext::new(0)?;
    let theirs = context.default_stream().clone_htod(&[1u32])?;
    assert_fails(Device::cpu().borrow_from_cudarc(theirs.as_view(), |items| items.sum()), "needs a GPU");
    let on_host = DeviceVec::filled(&Device::cpu(), 1, 1u32)?;
    assert_fails(on_host.lend_to_cudarc(&context.default_stream(), |_| ()), "needs a GPU");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn raw_addresses_and_streams_work_and_are_checked() -> Outcome {
    let (device, context, kernel) = open();
    let (stream, mut x) = (context.new_stream()?, DeviceVec::filled(&device, LEN, 0u32)?);
    let mut theirs = stream.clone_htod(&[4u32, 5])?;
    let address = theirs.device_ptr_mut(&stream).0 as *mut u32;
    keep_busy(&device)?;
    x.fill(1)?;
    // SAFETY: the streams are ordered around the kernel, and the views that are made are of live memory.
    unsafe {
        device.signal_stream(stream.cu_stream().cast())?;
        stream.launch_builder(&kernel).arg(&(x.as_mut_ptr() as u64)).arg(&2u32).launch(GRID)?;
        device.wait_for_stream(stream.cu_stream().cast())?;
        assert_eq!(x.sum()?, 3 * LEN as u32);
        assert_eq!(ViewMut::from_raw_parts(&device, address, 2)?.sum()?, 9);
        assert_fails(View::from_raw_parts(&device, address, 1 << 40), "pass the end");
        assert_fails(View::from_raw_parts(&device, [1u32].as_ptr(), 1), "the memory is on the host");
    }
    Ok(())
}

#[test]
fn the_cpu_takes_raw_addresses_but_has_no_stream() -> Outcome {
    let (device, mut items) = (Device::cpu(), [1u32, 2, 3]);
    // SAFETY: the views that are made are of `items`, and the CPU's calls are done when they return.
    unsafe {
        ViewMut::from_raw_parts(&device, items.as_mut_ptr(), 2)?.fill(9)?;
        assert_eq!(View::from_raw_parts(&device, items.as_ptr(), 3)?.as_ptr(), items.as_ptr());
        assert_eq!(View::<u32>::from_raw_parts(&device, std::ptr::null(), 0)?.sum()?, 0);
        assert_fails(View::<u32>::from_raw_parts(&device, std::ptr::null(), 1), "null");
        assert_fails(View::from_raw_parts(&device, items.as_ptr().byte_add(1), 1), "not aligned to 4 bytes");
        assert_fails(View::from_raw_parts(&device, items.as_ptr(), usize::MAX), "size overflow");
        assert_fails(device.wait_for_stream(std::ptr::null_mut()), "needs a GPU");
    }
    assert_eq!(items, [9, 9, 3]);
    Ok(())
}
