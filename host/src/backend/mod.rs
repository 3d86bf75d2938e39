//! The three back ends. All hold memory; CUDA and the emulator also launch kernels, and the CPU runs closures.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use devvec_gpu::archive::Start;
use devvec_gpu::fault::{Alarm, Report};
use devvec_gpu::program::Header;

use crate::Result;
use crate::error::Outcome;

pub mod batch;
pub mod coroutines;
pub mod cpu;
pub mod cuda;
#[cfg(feature = "emulator")]
pub mod emulator;
mod host_memory;
mod kernels;
pub mod link;
pub mod log;
mod shape;
mod switches;
pub mod unwind;

pub use host_memory::HostMemory;
pub use kernels::{KernelId, Kernels, Place, generic_arguments};
pub use shape::{Limits, Shape};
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

    /// Calls back, on any thread, once the operations so far are done and before any later one starts. The callback must not use
    /// the device. If this fails, they are done and the callback has been dropped.
    fn notify(&self, callback: Callback) -> Result<()> {
        callback(Ok(()));
        Ok(())
    }

    /// Whether another library is capturing the device's stream, so that operations go into its graph and do not run.
    fn is_capturing(&self) -> bool {
        false
    }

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

/// Gets an error if the device has been lost.
pub type Callback = Box<dyn FnOnce(Result<()>) + Send>;

/// The size of a launch in one dimension, as the plans give it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GridSize {
    pub blocks: usize,
    pub threads: u32,
    /// Bytes per block: at most [`Capability::block_shared`].
    pub shared: u32,
}

impl GridSize {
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
    pub const fn block_shared(self) -> u32 {
        self.shared - self.reserved_shared
    }

    /// That of the GPUs that devvec is tuned on, which the emulator has too.
    pub const SM_90: Self = Self { is_sm_90: true, shared: 228 << 10, reserved_shared: 1 << 10 };

    /// That of the oldest supported GPU.
    pub const SM_75: Self = Self { is_sm_90: false, shared: 64 << 10, reserved_shared: 0 };
}

/// One variant of a kernel.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "emulator"), expect(dead_code))]
pub struct Code {
    pub kernel: KernelId,
    /// Whether it is the variant for `sm_90`.
    pub is_sm_90: bool,
    pub start: Start,
    /// For the kernel to raise on a fault. It is the same for all on a device.
    pub alarm: *mut Alarm,
    /// The kernel as host code: one thread's work, given the phase and the parameter.
    pub emulate: unsafe fn(usize, *const Header),
}

/// Code that is ready to be launched.
#[derive(Clone, Copy)]
pub struct Function {
    /// The back end's name for it.
    pub handle: usize,
    /// Whether it may have written a fault report by the time it ends.
    pub is_fallible: bool,
    /// See [`Record::brief`](devvec_gpu::archive::Record::brief).
    pub is_brief: bool,
    /// See [`Record::scratch`](devvec_gpu::archive::Record::scratch).
    pub scratch: [u32; 2],
}

/// One launch of one kernel, but for its parameter.
#[derive(Clone, Copy)]
pub struct Job {
    pub code: Code,
    pub function: Function,
    pub shape: Shape,
    /// Whether it may be started while the kernel before it runs, unless its code is [`Start::Plain`] and so would not wait for that.
    pub may_overlap: bool,
}

/// Host memory that kernels write small results to.
pub const MAILBOX: Layout = Layout::new::<[[u128; 256]; 2]>();

/// A device that runs kernels.
pub trait Launcher {
    /// Compiles the code at its first use.
    fn load(&self, code: &Code) -> Result<Function>;

    /// Starts a kernel.
    ///
    /// # Safety
    /// The job and the parameter are what the kernel's program needs.
    unsafe fn launch(&self, job: &Job, parameter: *const Header) -> Outcome<()>;

    /// Starts all of a batch at once and gives `true`, if the device can. The batch is then left with any contents.
    ///
    /// # Safety
    /// Each of its steps is valid after those before it.
    unsafe fn replay(&self, _: &mut batch::Batch) -> bool {
        false
    }

    /// Frees what [`Self::replay`] keeps for later batches.
    fn forget_graphs(&self) {}

    /// How many blocks of a grid fit one multiprocessor.
    fn resident_blocks(&self, function: Function, grid: GridSize) -> Result<usize>;

    /// What a block of the function can have.
    fn limits(&self, function: Function) -> Result<Limits>;

    /// [`MAILBOX`] bytes, at one address for the host and for kernels.
    fn mailbox(&self) -> *mut u8;

    /// Where a kernel that faults says so: the second half of the mailbox. The first is for results.
    fn report(&self) -> *mut Report {
        self.mailbox().wrapping_add(MAILBOX.size() / 2).cast()
    }

    /// Whether a kernel has reported a fault by now. Its other threads may still be running.
    fn has_report(&self) -> bool {
        // SAFETY: the mailbox lives as long as the device, and the byte is only ever written whole.
        unsafe { AtomicBool::from_ptr(&raw mut (*self.report()).is_written) }.load(Relaxed)
    }

    fn multiprocessors(&self) -> usize;

    fn capability(&self) -> Capability;
}

/// Refuses a call from a closure that the emulator is running, which would wait for the device that it is on.
#[inline]
pub fn refuse_in_kernel() -> Result<()> {
    if devvec_gpu::machine::is_emulating() {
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
