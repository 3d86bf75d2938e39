//! Starting the driver, checking its calls, and making a context current.

use std::ffi::CStr;
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cudarc::driver::sys::{self, CUcontext, CUdevice, CUdevice_attribute, CUresult, CUstream};

use super::library::{self, Code, describe};
use crate::{Error, GpuInfo, Result};

/// The oldest driver that the bindings describe. It has memory pools, and can say how much of one is in use.
const OLDEST_DRIVER: i32 = 11_040;

/// The errors after which `cuda.h` says that the process must be relaunched. Every later call repeats them.
const STICKY: [Code; 13] = [226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911];

/// Calls a driver function, and checks its result with [`check`] or with a [`Context`].
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        $crate::backend::cuda::driver::check(stringify!($function), $crate::backend::cuda::library::$function($($argument),*))
    };
    ($context:expr, $function:ident($($argument:expr),*)) => {
        $context.remember(call!($function($($argument),*)))
    };
}
pub(crate) use call;

pub fn check(call: &'static str, code: Code) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(Error::Driver { call, code, description: describe(code) }) }
}

/// [`check`] for a stream's callback, which cannot even ask the driver for its words.
pub fn check_without_driver(call: &'static str, code: Code) -> Result<()> {
    let description = "a kernel or a transfer before the awaited point failed".into();
    match code {
        0 => Ok(()),
        _ if STICKY.contains(&code) => Err(Error::DeviceLost { code, description }),
        _ => Err(Error::Driver { call, code, description }),
    }
}

/// Loads and starts the driver, and counts the GPUs.
pub fn load() -> Result<usize> {
    library::open().map_err(|reason| Error::NoDriver { reason })?;
    let (mut version, mut count) = (0, 0);
    // SAFETY: the calls take addresses of locals.
    unsafe {
        match library::cuInit(0) {
            code if code == CUresult::CUDA_ERROR_NO_DEVICE as Code => return Ok(0),
            code => check("cuInit", code)?,
        }
        call!(cuDriverGetVersion(&mut version))?;
        call!(cuDeviceGetCount(&mut count))?;
    }
    if version < OLDEST_DRIVER {
        let (major, minor) = (version / 1000, version % 1000 / 10);
        let problem = format!("the NVIDIA driver is for CUDA {major}.{minor}, and devvec needs one for 11.4 or later");
        return Err(Error::Unsupported { problem });
    }
    Ok(count as usize)
}

pub fn attribute(gpu: CUdevice, attribute: CUdevice_attribute) -> Result<u32> {
    let mut value = 0;
    // SAFETY: takes the address of a local.
    unsafe { call!(cuDeviceGetAttribute(&mut value, attribute, gpu)) }?;
    Ok(value as u32)
}

/// The handle and description of a GPU that [`load`] has counted.
pub fn inspect(index: usize) -> Result<(CUdevice, GpuInfo)> {
    let (mut gpu, mut name, mut total_memory) = (0, [0u8; 256], 0);
    // SAFETY: takes addresses of locals, and the name's length.
    unsafe {
        call!(cuDeviceGet(&mut gpu, index as i32))?;
        call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, gpu))?;
        call!(cuDeviceTotalMem_v2(&mut total_memory, gpu))?;
    }
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
    let major = attribute(gpu, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = attribute(gpu, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    Ok((gpu, GpuInfo { index, name, total_memory, compute_capability: (major, minor) }))
}

/// A GPU's primary context. Other libraries share it, so it is never reset, and its flags are left alone. Nor is it
/// released: that would make reopening slow, and is undefined after `main`.
pub struct Context {
    handle: CUcontext,
    /// The sticky error, or zero.
    lost: AtomicU32,
}

// SAFETY: a context may be made current on any thread, and on several at once.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

/// Restores the caller's context when dropped.
pub struct Current {
    was_pushed: bool,
}

impl Context {
    pub fn retain(gpu: CUdevice) -> Result<Self> {
        let mut context = Self { handle: ptr::null_mut(), lost: AtomicU32::new(0) };
        // SAFETY: takes the address of a field.
        let retained = unsafe { call!(cuDevicePrimaryCtxRetain(&mut context.handle, gpu)) };
        context.remember(retained).map(|()| context)
    }

    pub fn handle(&self) -> CUcontext {
        self.handle
    }

    /// Makes the context current on this thread.
    pub fn enter(&self) -> Result<Current> {
        if let code @ 1.. = self.lost.load(Relaxed) {
            return Err(Error::DeviceLost { code, description: describe(code) });
        }
        let mut current = ptr::null_mut();
        // SAFETY: takes the address of a local, and a context that is never released.
        unsafe {
            call!(self, cuCtxGetCurrent(&mut current))?;
            if current != self.handle {
                call!(self, cuCtxPushCurrent_v2(self.handle))?;
            }
        }
        Ok(Current { was_pushed: current != self.handle })
    }

    /// Makes what is queued on `later` from now on wait for what has been queued on `earlier`.
    ///
    /// # Safety
    /// Both are live streams, or null for the legacy default stream.
    pub unsafe fn order(&self, earlier: CUstream, later: CUstream) -> Result<()> {
        if earlier == later {
            return Ok(());
        }
        let (_current, mut event) = (self.enter()?, ptr::null_mut());
        // SAFETY: the context is current, and an event may be destroyed while a stream waits for it.
        unsafe {
            call!(self, cuEventCreate(&mut event, sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32))?;
            let ordered = call!(self, cuEventRecord(event, earlier))
                .and_then(|()| call!(self, cuStreamWaitEvent(later, event, 0)));
            ordered.and(call!(self, cuEventDestroy_v2(event)))
        }
    }

    /// Notes a sticky error, so that every later call can say what it means.
    pub fn remember(&self, result: Result<()>) -> Result<()> {
        match result {
            Err(Error::Driver { code, description, .. }) if STICKY.contains(&code) => {
                self.lost.store(code, Relaxed);
                Err(Error::DeviceLost { code, description })
            }
            result => result,
        }
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        if self.was_pushed {
            // SAFETY: pops what `enter` pushed. If that fails, there is nothing left to restore.
            _ = unsafe { call!(cuCtxPopCurrent_v2(&mut ptr::null_mut())) };
        }
    }
}
