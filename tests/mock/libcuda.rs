//! A stand-in for the NVIDIA driver with one GPU, which can allocate and wait. It takes uploads and kernels, and does
//! nothing with them. `tests/driver.rs` steers it through its statics. With `--cfg stub` it is the toolkit's stub, which
//! only refuses to start.

#![allow(non_snake_case)]

use std::alloc::{Layout, alloc};
use std::ffi::c_char;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

#[unsafe(no_mangle)]
static VERSION: AtomicU32 = AtomicU32::new(12_000);
/// What the next wait for a stream returns.
#[unsafe(no_mangle)]
static NEXT_ERROR: AtomicU32 = AtomicU32::new(0);
#[unsafe(no_mangle)]
static CALLS: AtomicU32 = AtomicU32::new(0);
#[unsafe(no_mangle)]
static CONTEXT_WAITS: AtomicU32 = AtomicU32::new(0);
#[unsafe(no_mangle)]
static FREES: AtomicU32 = AtomicU32::new(0);
/// Whether the stream is being captured.
#[unsafe(no_mangle)]
static CAPTURING: AtomicU32 = AtomicU32::new(0);
#[unsafe(no_mangle)]
static LAUNCHES: AtomicU32 = AtomicU32::new(0);

/// Each function does its work and succeeds, unless that returns. It ignores any further arguments, as C may.
macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*) $work:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unreachable_code)]
        extern "C" fn $name($($argument: $type),*) -> u32 {
            CALLS.fetch_add(1, Relaxed);
            $work;
            0
        }
    )*};
}

fn allocate(bytes: usize) -> *mut u8 {
    // SAFETY: devvec never asks for no bytes.
    unsafe { alloc(Layout::from_size_align(bytes, 256).unwrap()) }
}

functions! {
    cuInit() { return if cfg!(stub) { 34 } else { 0 } }
    cuGetErrorString(code: u32, text: &mut *const c_char) { if code < 1000 { *text = c"a mock error".as_ptr() } else { return 1 } }
    cuDriverGetVersion(version: &mut u32) { *version = VERSION.load(Relaxed) }
    cuDeviceGetCount(count: &mut u32) { *count = 1 }
    cuDeviceGet() {}
    cuDeviceGetName(name: &mut [u8; 5]) { *name = *b"Mock\0" }
    cuDeviceTotalMem_v2(bytes: &mut usize) { *bytes = 1 << 30 }
    // Attribute 115 says whether there are memory pools, and 81 how much shared memory there is.
    cuDeviceGetAttribute(value: &mut u32, attribute: u32) { *value = match attribute { 115 => 0, 81 => 64 << 10, _ => 8 } }
    cuDevicePrimaryCtxRetain(context: &mut usize) { *context = 1 }
    cuCtxGetCurrent(context: &mut usize) { *context = 1 }
    cuCtxSynchronize() { CONTEXT_WAITS.fetch_add(1, Relaxed) }
    cuStreamCreate(stream: &mut usize) { *stream = 1 }
    cuStreamSynchronize() { return NEXT_ERROR.swap(0, Relaxed) }
    cuMemHostAlloc(address: &mut *mut u8, bytes: usize) { *address = allocate(bytes) }
    cuMemAlloc_v2(address: &mut *mut u8, bytes: usize) { *address = allocate(bytes) }
    cuMemFree_v2() { FREES.fetch_add(1, Relaxed) }
    cuMemcpyHtoDAsync_v2() {}
    cuMemsetD8Async() {}
    cuModuleLoadDataEx() {}
    cuModuleGetFunction() {}
    cuModuleGetGlobal_v2() {}
    cuFuncSetAttribute() {}
    // The attributes are the most threads, the static shared memory, the local memory and the registers.
    cuFuncGetAttribute(value: &mut u32, attribute: u32) { *value = match attribute { 0 => 512, 1 => 0, 3 => 96, 4 => 37, _ => return 1 } }
    cuCtxGetLimit() {}
    cuCtxSetLimit() {}
    cuLaunchKernel() { LAUNCHES.fetch_add(1, Relaxed) }
    cuStreamIsCapturing(_stream: usize, status: &mut u32) { *status = CAPTURING.load(Relaxed) }
    cuMemGetInfo_v2(free: &mut usize) { *free = 1 << 30 }
}
