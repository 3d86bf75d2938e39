//! cust in both directions.

mod common;

use common::*;
use cust::memory::{CopyDestination, DeviceBuffer};
use cust::module::Module;
use cust::stream::{Stream, StreamFlags};
use devvec::prelude::*;

#[test]
#[ignore = "needs a GPU"]
fn a_users_kernel_runs_on_our_memory() -> Outcome {
    let (_context, device) = (cust::quick_init()?, Device::cuda(0)?);
    let (module, stream) = (Module::from_ptx(PTX, &[])?, Stream::new(StreamFlags::NON_BLOCKING, None)?);
    let (kernel, mut x) = (module.get_function("slowly_add")?, DeviceVec::filled(&device, LEN, 0u32)?);
    assert_eq!(x.sum()?, 0);
    keep_busy(&device)?;
    x.fill(1)?;
    // SAFETY: the closures keep nothing, the kernel takes these arguments, and the grid has a thread for each item.
    unsafe {
        x.lend_to_cust_mut(&stream, |items| {
            let address = items.as_device_ptr();
            cust::launch!(kernel<<<BLOCKS, THREADS, 0, stream>>>(address, 2u32))
        })??;
        assert_eq!(x.sum()?, 3 * LEN as u32);
        keep_busy(&device)?;
        x.fill(5)?;
        assert_eq!(x.slice(..2)?.lend_to_cust(&stream, |items| items.as_host_vec())??, [5, 5]);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn our_algorithms_run_on_custs_buffers() -> Outcome {
    let (_context, device) = (cust::quick_init()?, Device::cuda(0)?);
    let (module, stream) = (Module::from_ptx(PTX, &[])?, Stream::new(StreamFlags::DEFAULT, None)?);
    let mut theirs = DeviceBuffer::from_slice(&[1u32; LEN])?;
    assert_eq!(device.borrow_from_cust(&theirs, |items| items.sum())?, LEN as u32);

    let (kernel, address) = (module.get_function("slowly_add")?, theirs.as_device_ptr());
    // SAFETY: the kernel takes these arguments, and the grid has a thread for each item.
    unsafe { cust::launch!(kernel<<<BLOCKS, THREADS, 0, stream>>>(address, 2u32)) }?;
    assert_eq!(device.borrow_from_cust(&theirs, |items| items.sum())?, 3 * LEN as u32);

    keep_busy(&device)?;
    device.borrow_from_cust_mut(&mut theirs, |items| items.slice_mut(1..)?.fill(7))?;
    let mut items = [0; LEN];
    theirs.copy_to(&mut items)?;
    assert_eq!(items[..3], [3, 7, 7]);
    assert_fails(Device::cpu().borrow_from_cust(&theirs, |items| items.sum()), "needs a GPU");
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_buffer_of_another_context_is_refused() -> Outcome {
    use cust::context::legacy;
    let device = Device::cuda(0)?;
    let _apart =
        legacy::Context::create_and_push(legacy::ContextFlags::SCHED_AUTO, cust::device::Device::get_device(0)?)?;
    let theirs = DeviceBuffer::from_slice(&[1u32])?;
    assert_fails(device.borrow_from_cust(&theirs, |items| items.sum()), "not the primary one");
    Ok(())
}
