//! What stands between the algorithms and a back end's memory: the accounts, the limit, wiping, staging and recording.

use std::ptr::NonNull;
use std::sync::Mutex;
use std::sync::atomic::{
    AtomicBool, AtomicU64, AtomicUsize,
    Ordering::{Acquire, Relaxed, Release},
};

use crate::backend::link::Transfer;
use crate::backend::{Backend, Callback, HostMemory, Memory};
use crate::counters::Tally;
use crate::{Error, Result};

mod control;
mod overlap;
mod parcel;
mod pinned;
#[cfg(feature = "testing")]
mod probe;
mod recording;
mod retired;
mod ring;
mod spares;
mod staging;

pub use control::MemoryUsage;
pub use overlap::Transfers;
pub use parcel::Parcel;
pub use pinned::PinnedVec;
#[cfg(feature = "dlpack")]
pub use retired::retire;
pub use ring::SLOT_BYTES;
pub use staging::{HostSide, copy_threads};

/// A back end, whose memory is used only through this.
pub struct Managed {
    pub backend: Backend,
    in_use: AtomicUsize,
    /// `usize::MAX` for none.
    limit: AtomicUsize,
    is_wiping: AtomicBool,
    /// The part of the staging ring that no transfer is using.
    idle_slots: Mutex<Vec<ring::Slot>>,
    recording: Mutex<Option<recording::Recording>>,
    spares: Mutex<Vec<spares::Spare>>,
    /// Whether there is anything in those two, so that other programs take no lock.
    is_recording: AtomicBool,
    has_spares: AtomicBool,
    /// The deferred launches so far, and how many of them a wait has shown to be done.
    deferred_launches: AtomicU64,
    awaited_launches: AtomicU64,
    pub tally: Tally,
    #[cfg(feature = "testing")]
    probe: probe::State,
}

/// Host memory of unknown contents, which goes back to [`Managed::free_host`].
struct HostBlock {
    address: NonNull<u8>,
    bytes: usize,
    is_pinned: bool,
}

// SAFETY: it owns its memory, which can be freed from any thread.
unsafe impl Send for HostBlock {}

impl Managed {
    pub fn new(backend: Backend) -> Self {
        Self {
            backend,
            in_use: 0.into(),
            limit: usize::MAX.into(),
            is_wiping: false.into(),
            idle_slots: Mutex::default(),
            recording: Mutex::default(),
            spares: Mutex::default(),
            is_recording: false.into(),
            has_spares: false.into(),
            deferred_launches: 0.into(),
            awaited_launches: 0.into(),
            tally: Tally::default(),
            #[cfg(feature = "testing")]
            probe: probe::State::default(),
        }
    }

    pub fn is_wiping(&self) -> bool {
        self.is_wiping.load(Relaxed)
    }

    fn raw(&self) -> &dyn Memory {
        self.backend.memory()
    }

    /// Comes before each allocation and each copy, so that tests can make it fail.
    #[cfg(not(feature = "testing"))]
    fn may_fail(&self, _: &'static str) -> Result<()> {
        Ok(())
    }

    /// `Ok` unless another library is capturing the stream.
    pub fn refuse_in_capture(&self, what: &str) -> Result<()> {
        if self.raw().is_capturing() { Err(Error::in_capture(what)) } else { Ok(()) }
    }

    /// Makes a call of the back end's that waits for all that is in the stream.
    fn waiting(&self, wait: impl FnOnce() -> Result<()>) -> Result<()> {
        self.refuse_in_capture("a call that waits")?;
        let launches = self.deferred_launches.load(Acquire);
        self.flush();
        self.tally.waits.add_one();
        wait().map(|()| _ = self.awaited_launches.fetch_max(launches, Release))
    }

    /// Waits for the deferred launches, unless some other wait has already outlasted them.
    pub fn await_deferred(&self) -> Result<()> {
        if self.awaited_launches.load(Acquire) < self.deferred_launches.load(Acquire) {
            self.synchronize()
        } else {
            Ok(())
        }
    }

    /// New memory from the back end, within the limit.
    fn acquire(&self, bytes: usize) -> Result<NonNull<u8>> {
        let within_limit = |used: usize| used.checked_add(bytes).filter(|&used| used <= self.limit.load(Relaxed));
        match self.in_use.try_update(Relaxed, Relaxed, within_limit) {
            Ok(_) => self.raw().allocate(bytes).inspect_err(|_| _ = self.in_use.fetch_sub(bytes, Relaxed)),
            Err(_) => Err(Error::OutOfMemory { requested: bytes, free: 0 }),
        }
    }

    /// Gives memory back to the back end.
    ///
    /// # Safety
    /// It is a whole allocation, and all that uses it is in the stream.
    unsafe fn release(&self, address: NonNull<u8>, bytes: usize) {
        // SAFETY: the caller vouches for the memory. Zeroing fails only on a lost device, where nothing can be wiped.
        unsafe {
            if self.is_wiping() {
                _ = self.raw().zero(address.as_ptr(), bytes);
                std::hint::black_box(address);
            }
            #[cfg(feature = "testing")]
            self.probe.inspect(self.raw(), address.as_ptr(), bytes);
            self.raw().free(address, bytes);
        }
        self.in_use.fetch_sub(bytes, Relaxed);
    }

    /// Whether scratch of this size, which the caller can do without, would leave most of the memory to others.
    pub fn can_spare(&self, bytes: usize) -> bool {
        // Asking the system takes longer than a small call does.
        let room = if bytes < 16 << 20 { Ok(self.below_limit()) } else { self.free_bytes() };
        room.is_ok_and(|room| bytes <= room / 2)
    }

    /// The bytes that the limit still allows, which the device may not have.
    pub fn below_limit(&self) -> usize {
        self.limit.load(Relaxed).saturating_sub(self.in_use.load(Relaxed))
    }

    /// Pinned memory if that is wanted and the system grants it, or else ordinary memory.
    fn allocate_host(&self, bytes: usize, wants_pinned: bool) -> Result<HostBlock> {
        // Pinning touches every page, and the system would kill the process sooner than refuse.
        let may_pin =
            wants_pinned && self.may_fail("pinning").is_ok() && (bytes < 1 << 30 || bytes < HostMemory.free_bytes()?);
        let pinned = self.backend.link().filter(|_| may_pin).map_or(Ok(None), |link| link.pin(bytes))?;
        Ok(match pinned {
            Some(address) => HostBlock { address, bytes, is_pinned: true },
            None => HostBlock { address: HostMemory.allocate(bytes)?, bytes, is_pinned: false },
        })
    }

    /// # Safety
    /// No transfer uses the block.
    unsafe fn free_host(&self, HostBlock { address, bytes, is_pinned }: HostBlock) {
        // SAFETY: the block owns these bytes, which came from where they go back to.
        unsafe {
            self.wipe_host(address, bytes);
            match self.backend.link().filter(|_| is_pinned) {
                Some(link) => link.unpin(address, bytes),
                None => HostMemory.free(address, bytes),
            }
        }
    }

    /// Wipes host memory that is about to be released or reused, if that is asked for.
    ///
    /// # Safety
    /// The bytes are the caller's.
    unsafe fn wipe_host(&self, address: NonNull<u8>, bytes: usize) {
        // SAFETY: passed on to the caller.
        unsafe {
            if self.is_wiping() {
                address.write_bytes(0, bytes);
                // Keeps the compiler from dropping stores to memory that is about to be freed.
                std::hint::black_box(address);
            }
            #[cfg(feature = "testing")]
            self.probe.inspect(&HostMemory, address.as_ptr(), bytes);
        }
    }
}

impl Memory for Managed {
    fn allocate(&self, bytes: usize) -> Result<NonNull<u8>> {
        self.refuse_in_capture("a call that allocates")?;
        let allocated = match self.may_fail("an allocation") {
            Ok(()) => self.take_spare(bytes).map_or_else(|| self.acquire(bytes), Ok),
            Err(_) => Err(Error::OutOfMemory { requested: bytes, free: 0 }),
        };
        let allocated = match allocated {
            Err(Error::OutOfMemory { .. }) if self.release_spares() => self.acquire(bytes),
            allocated => allocated,
        };
        match allocated {
            Err(Error::OutOfMemory { .. }) if self.reclaim()? => self.allocate(bytes),
            Err(Error::OutOfMemory { requested, .. }) => {
                Err(Error::OutOfMemory { requested, free: self.free_bytes()? })
            }
            allocated => allocated.inspect(|_| self.tally.allocations.add_one()),
        }
    }

    unsafe fn free(&self, address: NonNull<u8>, bytes: usize) {
        if !self.keep_spare(address, bytes) {
            // SAFETY: the caller gives a whole allocation, and nothing has been recorded.
            unsafe { self.release(address, bytes) }
        }
    }

    unsafe fn upload(&self, from: *const u8, to: *mut u8, bytes: usize) -> Result<()> {
        let _range = crate::nvtx::Range::start(|| "upload");
        // SAFETY: passed on to the caller.
        unsafe { self.transfer(Transfer::upload(from, to, bytes)) }
    }

    unsafe fn download(&self, from: *const u8, to: *mut u8, bytes: usize) -> Result<()> {
        let _range = crate::nvtx::Range::start(|| "download");
        // SAFETY: passed on to the caller.
        unsafe { self.transfer(Transfer::download(from, to, bytes)) }
    }

    unsafe fn copy(&self, from: *const u8, to: *mut u8, bytes: usize) -> Result<()> {
        self.may_fail("a copy")?;
        self.flush();
        // SAFETY: the caller vouches for the addresses.
        unsafe { self.raw().copy(from, to, bytes) }
    }

    unsafe fn zero(&self, address: *mut u8, bytes: usize) -> Result<()> {
        self.may_fail("zeroing")?;
        // SAFETY: passed on to the caller.
        unsafe { self.zero_in_order(address, bytes) }
    }

    fn synchronize(&self) -> Result<()> {
        self.waiting(|| self.raw().synchronize())
    }

    fn notify(&self, callback: Callback) -> Result<()> {
        self.refuse_in_capture("a future")?;
        self.flush();
        self.raw().notify(callback)
    }

    fn is_capturing(&self) -> bool {
        self.raw().is_capturing()
    }

    fn free_bytes(&self) -> Result<usize> {
        Ok(self.raw().free_bytes()?.min(self.below_limit()))
    }

    fn total_bytes(&self) -> usize {
        self.raw().total_bytes()
    }
}

impl Drop for Managed {
    fn drop(&mut self) {
        self.release_spares();
        self.release_ring();
    }
}
