//! The staging ring: small pinned buffers, each with a stream, that transfers borrow and the device keeps.

use super::{HostBlock, Managed};
use crate::Result;
use crate::backend::link::{Direction, Link, Queue, Transfer};
use crate::backend::lock;

/// Slots of 8 MiB are 10 to 20% slower.
pub const SLOT_BYTES: usize = 2 << 20;

/// Many transfers at once borrow more than this, but the rest are freed afterwards.
const MOST_IDLE_SLOTS: usize = 48;

pub struct Slot {
    block: HostBlock,
    queue: Box<dyn Queue>,
    /// How many of its first bytes have held data since it was wiped.
    used: usize,
}

impl Slot {
    /// Its buffer, of which the caller uses `bytes`.
    pub(super) fn claim(&mut self, bytes: usize) -> *mut u8 {
        assert!(bytes <= self.block.bytes);
        self.used = self.used.max(bytes);
        self.block.address.as_ptr()
    }
}

/// A borrowed slot. Dropping it waits for its transfer.
pub struct Loan<'a> {
    memory: &'a Managed,
    slot: Option<Slot>,
}

impl Managed {
    pub(super) fn borrow_slot(&self, link: &dyn Link) -> Result<Loan<'_>> {
        Ok(Loan { memory: self, slot: Some(self.take_slot(link)?) })
    }

    /// A slot, which goes back to [`Self::return_slot`].
    pub(super) fn take_slot(&self, link: &dyn Link) -> Result<Slot> {
        let idle = lock(&self.idle_slots).pop();
        Ok(match idle {
            Some(slot) => slot,
            None => {
                self.may_fail("opening a stream")?;
                Slot { queue: link.queue()?, block: self.allocate_host(SLOT_BYTES, true)?, used: 0 }
            }
        })
    }

    /// # Safety
    /// No transfer uses the slot.
    pub(super) unsafe fn return_slot(&self, mut slot: Slot) {
        let is_wiping = self.is_wiping();
        // SAFETY: the slot's own bytes, which no transfer uses now.
        unsafe { self.wipe_host(slot.block.address, slot.used) };
        if is_wiping {
            slot.used = 0;
        }
        let mut idle = lock(&self.idle_slots);
        if idle.len() < MOST_IDLE_SLOTS {
            idle.push(slot);
        } else {
            drop(idle);
            // SAFETY: as above.
            unsafe { self.free_host(slot.block) }
        }
    }

    pub(super) fn idle_ring_bytes(&self) -> usize {
        lock(&self.idle_slots).len() * SLOT_BYTES
    }

    pub(super) fn release_ring(&self) {
        for slot in std::mem::take(&mut *lock(&self.idle_slots)) {
            // SAFETY: an idle slot has no transfer.
            unsafe { self.free_host(slot.block) }
        }
    }
}

impl Loan<'_> {
    fn slot(&mut self) -> &mut Slot {
        self.slot.as_mut().expect("only `drop` takes the slot")
    }

    /// Waits for the slot's transfer, and gives its buffer, of which the caller uses `bytes`.
    pub fn buffer(&mut self, bytes: usize) -> Result<*mut u8> {
        let slot = self.slot();
        slot.queue.wait().map(|()| slot.claim(bytes))
    }

    /// Starts a transfer between the slot's buffer and `device`.
    ///
    /// # Safety
    /// The device's bytes are valid, and left alone, until the next [`Self::buffer`] or the drop.
    pub unsafe fn start(&mut self, direction: Direction, device: *mut u8, bytes: usize) -> Result<()> {
        self.memory.may_fail("a copy")?;
        let slot = self.slot();
        let host = slot.claim(bytes);
        // SAFETY: the buffer is given out only after a wait. The rest is passed on to the caller.
        unsafe { slot.queue.start(Transfer { direction, host, device, bytes }) }
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        let Some(mut slot) = self.slot.take() else { return };
        // A transfer that succeeds has waited already, so this has no error to report but a second one.
        _ = slot.queue.wait();
        // SAFETY: no transfer uses the slot now.
        unsafe { self.memory.return_slot(slot) }
    }
}
