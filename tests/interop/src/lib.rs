//! A shared library that works on Python's tensors through DLPack. `tensors.py` calls it with ctypes.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_void};
use std::ptr::{self, NonNull};

use devvec::dlpack::Tensor;
use devvec::{Device, Result, ViewMut, op};

thread_local!(static LAST_ERROR: RefCell<CString> = RefCell::default());

fn report<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| LAST_ERROR.set(CString::new(error.to_string()).unwrap_or_default())).ok()
}

/// Why this thread's last call failed. The text lasts until the next call.
#[unsafe(no_mangle)]
pub extern "C" fn last_error() -> *const c_char {
    LAST_ERROR.with_borrow(|message| message.as_ptr())
}

/// Opens a GPU, or the CPU for a negative number, for the rest of the process. Gives null on failure.
#[unsafe(no_mangle)]
pub extern "C" fn open_device(gpu: i32) -> Option<&'static Device> {
    let device = report(usize::try_from(gpu).map_or_else(|_| Ok(Device::cpu()), Device::cuda))?;
    Some(Box::leak(Box::new(device)))
}

/// The stream to pass to `__dlpack__`, or null for the CPU.
#[unsafe(no_mangle)]
pub extern "C" fn stream_of(device: &Device) -> *mut c_void {
    device.cuda_stream().unwrap_or(ptr::null_mut())
}

/// Sorts a tensor of `f32` or `i64` in place, and says whether it could.
///
/// # Safety
/// As for [`Tensor::from_raw`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sort_in_place(device: &Device, tensor: NonNull<c_void>) -> bool {
    // SAFETY: passed on to the caller.
    let mut tensor = unsafe { Tensor::from_raw(device, tensor) };
    let sorted = match tensor.holds::<i64>() {
        true => tensor.view_mut::<i64>().and_then(|mut items| items.sort()),
        false => tensor.view_mut::<f32>().and_then(|mut items| items.sort()),
    };
    report(sorted).is_some()
}

/// Reverses so many `f32` that stay the caller's, or scans them if `scans`. Says whether it could.
///
/// # Safety
/// As for [`ViewMut::from_raw_parts`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reverse_or_scan(device: &Device, start: *mut f32, len: usize, scans: bool) -> bool {
    // SAFETY: passed on to the caller.
    let items = unsafe { ViewMut::from_raw_parts(device, start, len) };
    report(items.and_then(|mut items| if scans { items.inclusive_scan_in_place(op::Sum) } else { items.reverse() }))
        .is_some()
}

/// A new tensor, in devvec's memory, that is a sorted copy of one of `f32`. Gives null on failure.
///
/// # Safety
/// As for [`Tensor::from_raw`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sorted_copy(device: &Device, tensor: NonNull<c_void>) -> Option<NonNull<c_void>> {
    // SAFETY: passed on to the caller.
    let tensor = unsafe { Tensor::from_raw(device, tensor) };
    report(tensor.view::<f32>().and_then(|items| {
        let mut copy = items.to_device(device)?;
        copy.sort()?;
        Tensor::from(copy).into_raw()
    }))
}
