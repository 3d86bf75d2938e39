//! Finding libcuda, and its functions.
//!
//! cudarc gives the types, and checks each signature here. Its own functions do not suit: they return an enum, for which
//! a newer driver's error code is undefined behaviour; they take the first `libcuda.so` on the path, which is often the
//! toolkit's stub; and how they load depends on features that any other crate in the program can turn on.

use std::ffi::{CStr, c_char, c_int, c_uint, c_ulonglong, c_void};
use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};

use cudarc::driver::sys::{self, *};
use libloading::Library;

/// A `CUresult`, which may be one that the bindings lack.
pub type Code = u32;

/// Where drivers are installed, for when a stub that is named like one comes first on the loader's path.
const DRIVER_FOLDERS: [&str; 6] = [
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
    "/usr/lib/wsl/lib",
    "/usr/local/nvidia/lib64",
];

static LIBRARY: LazyLock<Result<Library, &'static str>> = LazyLock::new(|| {
    let mut reason = "its library, libcuda, could not be loaded";
    for path in candidates() {
        // SAFETY: loading the driver runs only its own initialisers, and `cuInit` has this signature.
        unsafe {
            let Ok(library) = Library::new(&path) else { continue };
            let Ok(init) = library.get::<unsafe extern "C" fn(c_uint) -> Code>("cuInit") else { continue };
            if init(0) != CUresult::CUDA_ERROR_STUB_LIBRARY as Code {
                return Ok(library);
            }
        }
        reason = "libcuda is the toolkit's stub";
    }
    Err(reason)
});

/// The driver's own name comes first. `libcuda.so` is the one for the linker, and the only one that the stub comes with.
fn candidates() -> Vec<PathBuf> {
    if cfg!(miri) {
        return Vec::new();
    } else if cfg!(windows) {
        return vec!["nvcuda.dll".into()];
    }
    let path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let folders =
        [PathBuf::new()].into_iter().chain(std::env::split_paths(&path)).chain(DRIVER_FOLDERS.map(Into::into));
    let folders = Vec::from_iter(folders);
    ["libcuda.so.1", "libcuda.so"].iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name))).collect()
}

/// Loads the driver, or says why there is none.
pub fn open() -> Result<(), &'static str> {
    LIBRARY.as_ref().map(drop).map_err(|reason| *reason)
}

/// The driver's words for an error. cudarc's form of this function cannot be given a code that it lacks.
pub fn describe(code: Code) -> String {
    let mut text = std::ptr::null();
    // SAFETY: the function has this signature, and gives a static C string if it knows the code.
    unsafe {
        let function = find::<unsafe extern "C" fn(Code, *mut *const c_char) -> Code>("cuGetErrorString");
        match function.map(|function| function(code, &mut text)) {
            Some(0) if !text.is_null() => CStr::from_ptr(text).to_string_lossy().into_owned(),
            _ => "unknown error".into(),
        }
    }
}

/// # Safety
/// `F` is the function's type.
unsafe fn find<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: the caller gives the type, and the library is never unloaded.
    unsafe { LIBRARY.as_ref().ok()?.get(name).ok().map(|symbol| *symbol) }
}

/// Declares functions, each of which is checked against cudarc's unless the list is `unchecked`.
macro_rules! functions {
    (unchecked $($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        /// The driver's function, under its conditions. One that the driver lacks gives `CUDA_ERROR_NOT_FOUND`.
        #[allow(non_snake_case, clippy::too_many_arguments)]
        pub unsafe fn $name($($argument: $type),*) -> Code {
            static FUNCTION: OnceLock<Option<unsafe extern "C" fn($($type),*) -> Code>> = OnceLock::new();
            // SAFETY: the signature is that of `cuda.h`.
            match FUNCTION.get_or_init(|| unsafe { find(stringify!($name)) }) {
                // SAFETY: the caller keeps the function's conditions.
                Some(function) => unsafe { function($($argument),*) },
                None => CUresult::CUDA_ERROR_NOT_FOUND as Code,
            }
        }
    )*};
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        // SAFETY: these are never called.
        $(const _: fn($($type),*) -> CUresult = |$($argument),*| unsafe { sys::$name($($argument),*) };)*
        functions!(unchecked $($name($($argument: $type),*);)*);
    };
}

functions! {
    cuInit(flags: c_uint);
    cuDriverGetVersion(version: *mut c_int);

    cuDeviceGet(gpu: *mut CUdevice, index: c_int);
    cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, gpu: CUdevice);
    cuDeviceGetCount(count: *mut c_int);
    cuDeviceGetName(name: *mut c_char, room: c_int, gpu: CUdevice);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, gpu: CUdevice);
    cuDeviceTotalMem_v2(bytes: *mut usize, gpu: CUdevice);

    cuCtxGetCurrent(context: *mut CUcontext);
    cuCtxGetLimit(value: *mut usize, limit: CUlimit);
    cuCtxPopCurrent_v2(context: *mut CUcontext);
    cuCtxPushCurrent_v2(context: CUcontext);
    cuCtxSetLimit(limit: CUlimit, value: usize);
    cuCtxSynchronize();

    cuEventCreate(event: *mut CUevent, flags: c_uint);
    cuEventDestroy_v2(event: CUevent);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuStreamCreate(stream: *mut CUstream, flags: c_uint);
    cuStreamDestroy_v2(stream: CUstream);
    cuStreamSynchronize(stream: CUstream);
    cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);

    cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    cuMemAllocFromPoolAsync(address: *mut CUdeviceptr, bytes: usize, pool: CUmemoryPool, stream: CUstream);
    cuMemFree_v2(address: CUdeviceptr);
    cuMemFreeAsync(address: CUdeviceptr, stream: CUstream);
    cuMemFreeHost(address: *mut c_void);
    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemHostAlloc(address: *mut *mut c_void, bytes: usize, flags: c_uint);
    cuMemPoolCreate(pool: *mut CUmemoryPool, properties: *const CUmemPoolProps);
    cuMemPoolDestroy(pool: CUmemoryPool);
    cuMemPoolGetAttribute(pool: CUmemoryPool, attribute: CUmemPool_attribute, value: *mut c_void);
    cuMemPoolSetAttribute(pool: CUmemoryPool, attribute: CUmemPool_attribute, value: *mut c_void);
    cuMemPoolTrimTo(pool: CUmemoryPool, bytes: usize);
    cuMemcpyDtoDAsync_v2(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, bytes: usize, stream: CUstream);
    cuMemsetD8Async(address: CUdeviceptr, byte: u8, bytes: usize, stream: CUstream);
    cuPointerGetAttributes(
        count: c_uint, attributes: *mut CUpointer_attribute, values: *mut *mut c_void, address: CUdeviceptr
    );

    cuGraphAddMemsetNode(
        node: *mut CUgraphNode, graph: CUgraph, before: *const CUgraphNode, count: usize,
        memset: *const CUDA_MEMSET_NODE_PARAMS, context: CUcontext
    );
    cuGraphCreate(graph: *mut CUgraph, flags: c_uint);
    cuGraphDestroy(graph: CUgraph);
    cuGraphExecDestroy(executable: CUgraphExec);
    cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, flags: c_ulonglong);
    cuGraphLaunch(executable: CUgraphExec, stream: CUstream);

    cuFuncGetAttribute(value: *mut c_int, attribute: CUfunction_attribute, function: CUfunction);
    cuFuncSetAttribute(function: CUfunction, attribute: CUfunction_attribute, value: c_int);
    cuLaunchKernel(
        function: CUfunction, blocks_x: c_uint, blocks_y: c_uint, blocks_z: c_uint,
        threads_x: c_uint, threads_y: c_uint, threads_z: c_uint,
        shared: c_uint, stream: CUstream, parameters: *mut *mut c_void, extra: *mut *mut c_void
    );
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuModuleGetGlobal_v2(address: *mut CUdeviceptr, bytes: *mut usize, module: CUmodule, name: *const c_char);
    cuModuleLoadDataEx(
        module: *mut CUmodule, image: *const c_void, count: c_uint, options: *mut CUjit_option, values: *mut *mut c_void
    );
    cuModuleUnload(module: CUmodule);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut c_int, function: CUfunction, threads: c_int, shared: usize);
}

// cudarc has these only for some versions of CUDA, or with an enum where the driver may put any number.
functions! { unchecked
    cuGraphAddDependencies_v2(
        graph: CUgraph, from: *const CUgraphNode, to: *const CUgraphNode, edges: *const EdgeData, count: usize
    );
    cuGraphAddKernelNode(
        node: *mut CUgraphNode, graph: CUgraph, before: *const CUgraphNode, count: usize, kernel: *const KernelNode
    );
    cuGraphExecKernelNodeSetParams(executable: CUgraphExec, node: CUgraphNode, kernel: *const KernelNode);
    cuLaunchKernelEx(
        config: *const LaunchConfig, function: CUfunction, parameters: *mut *mut c_void, extra: *mut *mut c_void
    );
    cuStreamAddCallback(
        stream: CUstream, callback: unsafe extern "C" fn(CUstream, Code, *mut c_void), data: *mut c_void, flags: c_uint
    );
    cuStreamIsCapturing(stream: CUstream, status: *mut c_uint);
}

/// `CUDA_KERNEL_NODE_PARAMS_v1`.
#[repr(C)]
pub struct KernelNode {
    pub function: CUfunction,
    pub blocks: [c_uint; 3],
    pub threads: [c_uint; 3],
    pub shared: c_uint,
    pub parameters: *mut *mut c_void,
    pub extra: *mut *mut c_void,
}

/// `CUgraphEdgeData`: the port that an edge leaves, the one that it enters, and its type.
#[repr(C)]
pub struct EdgeData([u8; 8]);

impl EdgeData {
    pub const PROGRAMMATIC: Self = Self([1, 0, 1, 0, 0, 0, 0, 0]);
}

/// `CUlaunchConfig`.
#[repr(C)]
pub struct LaunchConfig {
    pub blocks: [c_uint; 3],
    pub threads: [c_uint; 3],
    pub shared: c_uint,
    pub stream: CUstream,
    pub attributes: *const LaunchAttribute,
    pub count: c_uint,
}

/// `CUlaunchAttribute`: its number, and then from the eighth byte its value.
#[repr(C, align(8))]
pub struct LaunchAttribute([c_uint; 18]);

impl LaunchAttribute {
    /// `CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION`, set to 1.
    pub const PROGRAMMATIC: Self = Self([6, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
}
