//! What devvec makes of drivers that are not at hand: old, new, failing and stubs. They are `mock/libcuda.rs`.

#![cfg(all(target_os = "linux", not(miri)))]

use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use devvec::dlpack::Tensor;
use devvec::prelude::*;
use devvec::{Error, Result};
use devvec_tests::files::*;

const DRIVER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/driver.so"));
const STUB: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/stub.so"));

/// Runs `test` in a process whose library path has a stub under each of these names, and after them the mock.
fn with_mock(stubs: &[&str], test: impl FnOnce() -> Result<()>) {
    let (first, second) = (Folder::create(), Folder::create());
    stubs.iter().for_each(|name| drop(first.file(name, STUB)));
    second.file("libcuda.so.1", DRIVER);
    in_child(&format!("export LD_LIBRARY_PATH='{}:{}'", first.path().display(), second.path().display()), test);
}

/// One of the mock's statics.
fn mock(name: &str) -> &'static AtomicU32 {
    // SAFETY: the library is the mock, which is never unloaded, and all its statics have this type.
    unsafe {
        let library = Box::leak(Box::new(libloading::Library::new("libcuda.so.1").unwrap()));
        *library.get::<&AtomicU32>(name).unwrap()
    }
}

#[test]
fn a_stub_does_not_hide_the_driver() {
    for stubs in [&["libcuda.so"][..], &["libcuda.so", "libcuda.so.1"]] {
        with_mock(stubs, || Device::gpus().map(|gpus| assert_eq!(gpus[0].name, "Mock")));
    }
}

#[test]
fn a_driver_before_11_4_is_refused_by_its_version() {
    with_mock(&[], || {
        mock("VERSION").store(11_030, Relaxed);
        let message = Device::cuda(0).unwrap_err().to_string();
        assert!(message.contains("CUDA 11.3") && message.contains("11.4 or later"), "{message}");
        mock("VERSION").store(11_040, Relaxed);
        Device::cuda(0)?.synchronize()
    });
}

#[test]
fn only_sticky_errors_lose_the_device() {
    with_mock(&[], || {
        let sticky = [226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911];
        // The bindings lack many of these codes.
        for code in (1..1100).chain([u32::MAX]) {
            let device = Device::cuda(0)?;
            mock("NEXT_ERROR").store(code, Relaxed);
            match (device.synchronize(), device.synchronize(), sticky.contains(&code)) {
                (Err(Error::DeviceLost { .. }), Err(Error::DeviceLost { code: told, .. }), true)
                | (Err(Error::Driver { code: told, .. }), Ok(()), false) => assert_eq!(told, code),
                outcomes => panic!("{code} gave {outcomes:?}"),
            }
        }
        Ok(())
    });
}

#[test]
fn an_unknown_error_and_a_missing_function_are_named() {
    with_mock(&[], || {
        let device = Device::cuda(0)?;
        mock("NEXT_ERROR").store(54_321, Relaxed);
        let message = device.synchronize().unwrap_err().to_string();
        assert!(message.contains("54321") && message.contains("unknown error"), "{message}");
        let message = DeviceVec::from_slice(&device, &[1u8])?.to_vec().unwrap_err().to_string();
        assert!(message.contains("cuMemcpyDtoHAsync"), "{message}");
        Ok(())
    });
}

/// Any call might break a graph that another library is capturing.
#[test]
fn a_tensors_deleter_leaves_the_driver_alone() {
    with_mock(&[], || {
        let device = Device::cuda(0)?;
        let tensor = Tensor::from(DeviceVec::<f32>::with_capacity(&device, 1000)?).into_raw()?.as_ptr();
        let before = mock("CALLS").load(Relaxed);
        // SAFETY: the deleter follows the version and the context, and this is its one call.
        unsafe { tensor.byte_add(16).cast::<unsafe extern "C" fn(*mut c_void)>().read()(tensor) };
        assert_eq!(mock("CALLS").load(Relaxed), before);

        device.synchronize()?;
        assert_eq!((mock("CONTEXT_WAITS").load(Relaxed), mock("FREES").load(Relaxed)), (1, 1));
        Ok(())
    });
}

#[test]
fn a_capture_takes_only_what_it_can_replay() {
    with_mock(&[], || {
        let device = Device::cuda(0)?;
        let (mut x, spare) = (DeviceVec::filled(&device, 100, 1u32)?, DeviceVec::filled(&device, 100, 1u32)?);
        assert!(device.cuda_stream().is_some());
        mock("CAPTURING").store(1, Relaxed);
        mock("LAUNCHES").store(0, Relaxed);
        x.fill(2)?;
        let refused = [
            x.sort().and(x.inclusive_scan_in_place(op::Sum)),
            x.sum().map(drop),
            spare.gather_into(&spare, &mut x),
            x.try_clone().map(drop),
            x.set(0, 1),
            device.synchronize(),
        ];
        for outcome in refused {
            assert!(outcome.is_err_and(|error| error.to_string().contains("capturing")));
        }
        drop(spare);
        // A sort of a few items is one kernel, which needs no scratch.
        assert_eq!((mock("LAUNCHES").load(Relaxed), mock("FREES").load(Relaxed)), (2, 0));
        mock("CAPTURING").store(0, Relaxed);
        device.trim()?;
        assert_eq!(mock("FREES").load(Relaxed), 1);
        Ok(())
    });
}

/// The mock has none of the functions for graphs.
#[test]
fn a_loop_falls_back_to_plain_launches() {
    with_mock(&[], || {
        let device = Device::cuda(0)?;
        let mut x = DeviceVec::filled(&device, 100, 1u32)?;
        device.repeat(200, || x.fill(2))?;
        assert_eq!((mock("LAUNCHES").load(Relaxed), device.counters().launches), (201, 201));
        Ok(())
    });
}
