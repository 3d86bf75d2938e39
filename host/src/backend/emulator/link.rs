//! Emulated transfers. Each happens as late as it may, so that a missing wait shows.

use std::ptr::NonNull;

use super::Emulator;
use crate::Result;
use crate::backend::Memory;
use crate::backend::link::{Direction, Link, Queue, Transfer};

impl Link for Emulator {
    fn pin(&self, bytes: usize) -> Result<Option<NonNull<u8>>> {
        Ok(self.allocate(bytes).ok())
    }

    unsafe fn unpin(&self, address: NonNull<u8>, bytes: usize) {
        // SAFETY: passed on to the caller.
        unsafe { self.free(address, bytes) }
    }

    fn is_pinned(&self, address: *const u8) -> bool {
        self.allocation(address.addr()).is_some_and(|allocation| allocation.contains(&address.addr()))
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(Postponed(Vec::new())))
    }

    unsafe fn start_download(&self, Transfer { host, device, bytes, .. }: Transfer) -> Result<()> {
        // SAFETY: the caller vouches for both sides.
        unsafe { self.download(device, host, bytes) }
    }
}

struct Postponed(Vec<Transfer>);

impl Queue for Postponed {
    fn follow_device(&mut self) -> Result<()> {
        Ok(())
    }

    unsafe fn start(&mut self, transfer: Transfer) -> Result<()> {
        self.0.push(transfer);
        Ok(())
    }

    fn wait(&mut self) -> Result<()> {
        for Transfer { direction, host, device, bytes } in self.0.drain(..) {
            let (from, to) = if direction == Direction::Upload { (host, device) } else { (device, host) };
            // SAFETY: the caller of `start` has kept both sides valid.
            unsafe { to.copy_from_nonoverlapping(from, bytes) }
        }
        Ok(())
    }
}
