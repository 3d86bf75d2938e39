//! The memory of the CPU back end.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use sysinfo::{MemoryRefreshKind, System};

use super::{ALIGNMENT, Memory, cpu};
use crate::{Error, Result};

pub struct HostMemory;

/// The free and total bytes, of the control group if there is one.
fn system_memory() -> (usize, usize) {
    if cfg!(miri) {
        // Miri cannot ask the system.
        return (1 << 32, 1 << 32);
    }
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let total = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory).min(system.total_memory());
    (system.available_memory().min(total) as usize, total as usize)
}

impl Memory for HostMemory {
    fn allocate(&self, bytes: usize) -> Result<NonNull<u8>> {
        // A system that overcommits would grant far too much, and kill the process when it is touched.
        let is_hopeless = bytes >= 1 << 30 && (1..bytes).contains(&self.total_bytes());
        let layout = Layout::from_size_align(bytes, ALIGNMENT).ok().filter(|_| !is_hopeless);
        // SAFETY: sizes are never zero.
        let address = layout.and_then(|layout| NonNull::new(unsafe { alloc::alloc(layout) }));
        address.inspect(|address| cpu::pages::advise(address.as_ptr(), bytes, true));
        address.ok_or_else(|| Error::OutOfMemory { requested: bytes, free: system_memory().0 })
    }

    unsafe fn free(&self, address: NonNull<u8>, bytes: usize) {
        // SAFETY: `allocate` made it with this layout.
        unsafe { alloc::dealloc(address.as_ptr(), Layout::from_size_align_unchecked(bytes, ALIGNMENT)) }
    }

    unsafe fn upload(&self, from: *const u8, to: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { cpu::copy(from, to, bytes) };
        Ok(())
    }

    unsafe fn download(&self, from: *const u8, to: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { self.upload(from, to, bytes) }
    }

    unsafe fn copy(&self, from: *const u8, to: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: this memory is the host's, so the caller's addresses suit an upload.
        unsafe { self.upload(from, to, bytes) }
    }

    unsafe fn zero(&self, address: *mut u8, bytes: usize) -> Result<()> {
        let address = cpu::Address(address);
        // SAFETY: the pieces are disjoint parts of the caller's bytes.
        cpu::each_piece(bytes, 1, &|piece| unsafe { address.at(piece.start).write_bytes(0, piece.len()) });
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn free_bytes(&self) -> Result<usize> {
        Ok(system_memory().0)
    }

    fn total_bytes(&self) -> usize {
        system_memory().1
    }
}
