//! Asking about a device's memory, and bounding it.

use std::sync::atomic::Ordering::Relaxed;

use crate::backend::ALIGNMENT;
use crate::{Device, DeviceVec, Error, Result, Storable};

/// A device's memory at one moment, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUsage {
    /// What the hardware has in all.
    pub total: usize,
    /// What could be allocated, within the limit. It includes `cached`. Other programs may take the rest first.
    pub free: usize,
    /// What this device's vectors and scratch take. The limit applies to this.
    pub in_use: usize,
    /// What the device keeps for its next allocations, and other programs cannot have until [`Device::trim`].
    pub cached: usize,
    /// The host memory that the device keeps for staging transfers, until [`Device::trim`].
    pub staging: usize,
    /// What [`Device::set_memory_limit`] set.
    pub limit: Option<usize>,
}

impl Device {
    /// How much memory there is, and where it has gone.
    pub fn memory_usage(&self) -> Result<MemoryUsage> {
        let memory = self.managed();
        Ok(MemoryUsage {
            total: self.total_memory(),
            free: self.free_memory()?,
            in_use: memory.in_use.load(Relaxed),
            cached: memory.raw().cached_bytes()?,
            staging: memory.idle_ring_bytes(),
            limit: self.memory_limit(),
        })
    }

    pub(crate) fn memory_limit(&self) -> Option<usize> {
        Some(self.managed().limit.load(Relaxed)).filter(|&limit| limit < usize::MAX)
    }

    /// Bounds the bytes that this device's vectors and scratch may take, and what it keeps cached. An allocation beyond
    /// that is [`Error::OutOfMemory`]. What is allocated already stays.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let device = Device::auto()?;
    /// device.set_memory_limit(Some(2_000_000))?;
    /// assert!(DeviceVec::<u32>::zeros(&device, 1_000_000).is_err());
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn set_memory_limit(&self, bytes: Option<usize>) -> Result<()> {
        let (memory, bytes) = (self.managed(), bytes.unwrap_or(usize::MAX));
        memory.waiting(|| memory.raw().keep_at_most(bytes))?;
        memory.limit.store(bytes, Relaxed);
        Ok(())
    }

    /// Waits, and gives the system all that no vector uses, but for 513 KiB of scratch.
    pub fn trim(&self) -> Result<()> {
        let memory = self.managed();
        self.workspace()?.release_words(memory);
        memory.reclaim()?;
        memory.release_spares();
        memory.release_ring();
        memory.waiting(|| memory.raw().trim())
    }

    /// Sets whether memory is zeroed before it is released or reused: each vector's whole capacity, the blocks that growth
    /// leaves, scratch, staging, and [`PinnedVec`](crate::PinnedVec)s.
    ///
    /// It cannot cover your own `Vec`s and files, values on the host's stack, a GPU's registers and shared memory, kernel
    /// arguments, the CPU back end's partial float sums, or anything after the process is killed or the device is
    /// [lost](Error::DeviceLost).
    pub fn set_wiping(&self, is_wiping: bool) {
        self.managed().is_wiping.store(is_wiping, Relaxed);
    }

    /// Takes the scratch that every launch needs. A method that changes data before its first launch starts with this,
    /// so that it cannot run out of memory half way.
    pub(crate) fn prepare_to_launch(&self) -> Result<()> {
        if self.backend().launcher().is_some() {
            self.workspace()?.fixed(self.memory())?;
        }
        Ok(())
    }

    /// [`Self::free_memory`], once that scratch has been taken.
    pub(crate) fn spare_memory(&self) -> Result<usize> {
        self.prepare_to_launch().and_then(|()| self.free_memory())
    }
}

impl<T: Storable> DeviceVec<T> {
    /// An empty vector with the largest capacity that leaves `reserve` bytes free.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let device = Device::auto()?;
    /// device.set_memory_limit(Some(8 << 20))?;
    /// let mut x = DeviceVec::with_max_capacity(&device, 1 << 20)?;
    /// x.resize(x.capacity(), 1.0f32)?;
    /// assert_eq!(device.free_memory()?, 1 << 20);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn with_max_capacity(device: &Device, reserve: usize) -> Result<Self> {
        let free = device.spare_memory()?;
        let room = free.checked_sub(reserve).ok_or(Error::OutOfMemory { requested: reserve, free })?;
        let (mut bytes, mut step) = (room.saturating_sub(align_of::<T>().saturating_sub(ALIGNMENT)), 2 << 20);
        // Not all that the driver calls free can be allocated, and it rounds up what can.
        loop {
            match Self::with_capacity(device, bytes / size_of::<T>().max(1)) {
                Ok(vector) if bytes == 0 || device.free_memory()? >= reserve => return Ok(vector),
                Ok(_) | Err(Error::OutOfMemory { .. }) => (bytes, step) = (bytes.saturating_sub(step), step * 2),
                Err(error) => return Err(error),
            }
        }
    }
}
