//! The CUDA back end.

use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use cudarc::driver::sys::{self, CUdevice_attribute, CUmemoryPool, CUstream};
use rustc_hash::FxHashMap;

use self::driver::{Context, call};
use super::{Capability, MAILBOX};
use crate::{Error, GpuInfo, Result};

mod driver;
mod foreign;
mod graph;
mod launch;
mod library;
mod link;
mod memory;
mod module;

/// The architecture that the kernels are compiled for.
const OLDEST_GPU: (u32, u32) = (7, 5);

/// Pinned memory that small downloads land in, which is quicker than the driver's way to ordinary memory.
const LANDING_BYTES: usize = 16 << 10;

pub struct Cuda {
    info: GpuInfo,
    multiprocessors: usize,
    capability: Capability,
    context: Arc<Context>,
    stream: CUstream,
    /// Null where the GPU has no pools.
    pool: CUmemoryPool,
    /// Freed blocks of a few bytes, by address and size.
    small_blocks: Mutex<Vec<(std::ptr::NonNull<u8>, usize)>>,
    /// Followed by the [`LANDING_BYTES`].
    mailbox: *mut u8,
    /// Held while a download uses those.
    landing: Mutex<()>,
    modules: Mutex<FxHashMap<launch::Key, launch::Module>>,
    /// Those of the loop that is being recorded, the latest last.
    graphs: Mutex<Vec<graph::Graph>>,
    /// Whether the driver has programmatic dependent launch, in graphs too.
    has_dependent_launch: bool,
    /// Whether the stream has been given to other code, which could capture it.
    is_shared: AtomicBool,
}

// SAFETY: the driver's handles may be used from any thread on which their context is current, and the mailbox is used
// only under the workspace's lock.
unsafe impl Send for Cuda {}
// SAFETY: as above.
unsafe impl Sync for Cuda {}

pub fn gpus() -> Result<Vec<GpuInfo>> {
    (0..driver::load()?).map(|index| Ok(driver::inspect(index)?.1)).collect()
}

impl Cuda {
    pub fn open(index: usize) -> Result<Self> {
        let count = driver::load()?;
        if index >= count {
            return Err(Error::NoSuchGpu { index, count });
        }
        let (gpu, info) = driver::inspect(index)?;
        if info.compute_capability < OLDEST_GPU {
            let (name, (major, minor)) = (&info.name, info.compute_capability);
            let problem = format!("the {name} has compute capability {major}.{minor}, and devvec needs 7.5 or later");
            return Err(Error::Unsupported { problem });
        }
        let bytes = |attribute| driver::attribute(gpu, attribute);
        let mut driver_version = 0;
        // SAFETY: the call takes the address of a local.
        unsafe { call!(cuDriverGetVersion(&mut driver_version)) }?;
        let capability = Capability {
            is_sm_90: info.compute_capability >= (9, 0) && driver_version >= 12_000,
            shared: bytes(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?,
            reserved_shared: bytes(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK)?,
        };
        let mut cuda = Self {
            info,
            capability,
            multiprocessors: driver::attribute(gpu, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?
                as usize,
            context: Arc::new(Context::retain(gpu)?),
            stream: ptr::null_mut(),
            pool: ptr::null_mut(),
            small_blocks: Mutex::default(),
            mailbox: ptr::null_mut(),
            landing: Mutex::default(),
            modules: Mutex::default(),
            graphs: Mutex::default(),
            has_dependent_launch: driver_version >= 12_030,
            is_shared: false.into(),
        };
        let _current = cuda.context.enter()?;
        let (stream_flags, mailbox) = (sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32, &raw mut cuda.mailbox);
        let mailbox_flags = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: the context is current, and the calls take addresses of fields, which `drop` releases once set.
        unsafe {
            call!(cuda.context, cuStreamCreate(&mut cuda.stream, stream_flags))?;
            call!(cuda.context, cuMemHostAlloc(mailbox.cast(), MAILBOX.size() + LANDING_BYTES, mailbox_flags))?;
            cuda.mailbox.write_bytes(0, MAILBOX.size());
        }
        if driver::attribute(gpu, CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0 {
            cuda.create_pool()?;
        }
        Ok(cuda)
    }

    pub fn info(&self) -> &GpuInfo {
        &self.info
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The stream, for other code to use or to be ordered with.
    pub fn stream(&self) -> CUstream {
        self.is_shared.store(true, Relaxed);
        self.stream
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        let Ok(_current) = self.context.enter() else { return };
        self.release_small_blocks();
        // SAFETY: the context is current, nothing else has these handles, and the stream is drained first. A failure
        // here has no one to go to.
        unsafe {
            if !self.stream.is_null() {
                _ = call!(cuStreamSynchronize(self.stream));
                _ = call!(cuStreamDestroy_v2(self.stream));
            }
            for module in super::lock(&self.modules).values() {
                _ = call!(cuModuleUnload(module.handle));
            }
            if !self.mailbox.is_null() {
                _ = call!(cuMemFreeHost(self.mailbox.cast()));
            }
            if !self.pool.is_null() {
                _ = call!(cuMemPoolDestroy(self.pool));
            }
        }
    }
}
