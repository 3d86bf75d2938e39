//! The three back ends. All hold memory; CUDA and the emulator also launch kernels, and the CPU runs closures.

use std::alloc::Layout;
use std::ptr::NonNull;

use devvec_gpu::fault::Alarm;
use devvec_gpu::program::Header;

use crate::Result;
use crate::error::Outcome;

pub mod cpu;
pub mod cuda;
#[cfg(feature = "emulator")]
pub mod emulator;
mod host_memory;
mod kernels;
pub mod link;
pub mod log;
mod switches;
pub mod unwind;

pub use host_memory::HostMemory;
pub use kernels::{KernelId, Kernels, Place, generic_arguments};
pub use switches::{ONE_RESIDENT_BLOCK, SM_75, Switches};

pub enum Backend {
    Cuda(cuda::Cuda),
    Cpu(HostMemory),
    #[cfg(feature = "emulator")]
    Emulator(emulator::Emulator),
}

impl Backend {
    pub fn memory(&self) -> &dyn Memory {
        match self {
            Self::Cuda(cuda) => cuda,
            Self::Cpu(memory) => memory,
            #[cfg(feature = "emulator")]
            Self::Emulator(emulator) => emulator,
        }
    }

    /// `None` for the CPU.
    pub fn link(&self) -> Option<&dyn link::Link> {
        match self {
            Self::Cuda(cuda) => Some(cuda),
            Self::Cpu(_) => None,
            #[cfg(feature = "emulator")]
            Self::Emulator(emulator) => Some(emulator),
        }
    }

    /// `None` for the CPU.
    pub fn launcher(&self) -> Option<&dyn Launcher> {
        match self {
            Self::Cuda(cuda) => Some(cuda),
            Self::Cpu(_) => None,
            #[cfg(feature = "emulator")]
            Self::Emulator(emulator) => Some(emulator),
        }
    }
}

/// The alignment that every allocation has at least, so that results do not depend on where one lands.
pub const ALIGNMENT: usize = 256;

/// A device's memory. Operations are ordered among themselves and with launches. Sizes are never zero, and the
/// `unsafe` methods need addresses that are valid for theirs.
pub trait Memory: Send + Sync {
    /// Memory of unknown contents, aligned to [`ALIGNMENT`].
    fn allocate(&self, bytes: usize) -> Result<NonNull<u8>>;

    /// Gives back a whole allocation. This cannot fail, since `Drop` calls it.
    unsafe fn free(&self, address: NonNull<u8>, bytes: usize);

    /// Done with `from` when it returns.
    unsafe fn upload(&self, from: *const u8, to: *mut u8, bytes: usize) -> Result<()>;

    /// Done with `to` when it returns.
    unsafe fn download(&self, from: *const u8, to: *mut u8, bytes: usize) -> Result<()>;

    /// Copies within the device, between ranges that do not overlap.
    unsafe fn copy(&self, from: *const u8, to: *mut u8, bytes: usize) -> Result<()>;

    unsafe fn zero(&self, address: *mut u8, bytes: usize) -> Result<()>;

    fn synchronize(&self) -> Result<()>;

    fn free_bytes(&self) -> Result<usize>;

    fn total_bytes(&self) -> usize;

    /// Bytes that have been freed, and are kept for later allocations.
    fn cached_bytes(&self) -> Result<usize> {
        Ok(0)
    }

    /// Bounds what is allocated and cached together, by caching less.
    fn keep_at_most(&self, _bytes: usize) -> Result<()> {
        Ok(())
    }

    /// Waits, and gives the system what is cached.
    fn trim(&self) -> Result<()> {
        Ok(())
    }
}

/// The size of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub blocks: usize,
    pub threads: u32,
    /// Bytes per block: at most [`Capability::block_shared`].
    pub shared: u32,
}

impl Grid {
    /// The most shared memory that a block can have on every GPU that devvec supports.
    pub const MAX_SHARED: u32 = 64 << 10;
}

/// What the choice of kernels and tiles needs to know about a GPU.
#[derive(Clone, Copy)]
pub struct Capability {
    /// Whether it runs the kernels' variants for `sm_90`.
    pub is_sm_90: bool,
    /// The bytes of shared memory in a multiprocessor.
    pub shared: u32,
    /// The bytes of those that the driver takes for each block.
    pub reserved_shared: u32,
}

impl Capability {
    /// The most shared memory that one block can have.
    pub fn block_shared(self) -> u32 {
        self.shared - self.reserved_shared
    }

    /// That of the oldest supported GPU.
    pub const SM_75: Self = Self { is_sm_90: false, shared: 64 << 10, reserved_shared: 0 };
}

/// One launch of one kernel.
#[cfg_attr(not(feature = "emulator"), expect(dead_code))]
pub struct Job<'a> {
    pub kernel: KernelId,
    pub grid: Grid,
    /// The start of the kernel's parameter.
    pub parameter: *mut Header,
    /// For the kernel to raise on a fault. It is the same for every job on a device.
    pub alarm: *mut Alarm,
    /// The kernel as host code: one thread's work, given the phase.
    pub emulate: &'a dyn Fn(usize),
    /// Whether to run the kernel's variant for `sm_90`, if it has one.
    pub is_sm_90: bool,
    pub switches: &'a Switches,
}

/// Host memory that kernels write small results to.
pub const MAILBOX: Layout = Layout::new::<[[u128; 256]; 2]>();

/// A device that runs kernels.
pub trait Launcher {
    /// Starts a kernel, and says whether it may have written a fault report by the time it ends.
    ///
    /// # Safety
    /// The job is what the kernel's program needs.
    unsafe fn launch(&self, job: &Job) -> Outcome<bool>;

    /// How many of a job's blocks fit one multiprocessor.
    fn resident_blocks(&self, job: &Job) -> Result<usize>;

    /// [`MAILBOX`] bytes, at one address for the host and for kernels.
    fn mailbox(&self) -> *mut u8;

    fn multiprocessors(&self) -> usize;

    fn capability(&self) -> Capability;
}

/// Refuses a call from a closure that the emulator is running, which would wait for the device that it is on.
#[inline]
pub fn refuse_in_kernel() -> Result<()> {
    if devvec_gpu::simt::is_emulating() {
        return Err(crate::Error::invalid(
            "a closure in a kernel cannot call devvec: only the CPU back end runs closures on the host",
        ));
    }
    Ok(())
}

/// Locks a mutex whose data is whole at every point where its holder could panic.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
