//! One piece of a download that nobody waits for.

use super::ring::Slot;
use crate::backend::cpu::Address;
use crate::backend::link::Transfer;
use crate::{Device, Result};

/// Bytes on their way to a slot of the staging ring. It is dropped only once they have arrived, or the device is lost.
pub struct Parcel {
    device: Device,
    /// `None` on the CPU back end, where the bytes are read in place.
    slot: Option<Slot>,
    start: Address<u8>,
    bytes: usize,
}

impl Parcel {
    /// Queues the download on the device's own stream.
    ///
    /// # Safety
    /// The device has these bytes, which fit a slot. On the CPU back end they stay valid for as long as the parcel is read.
    pub unsafe fn start(device: &Device, from: *mut u8, bytes: usize) -> Result<Self> {
        let (memory, mut parcel) =
            (device.managed(), Self { device: device.clone(), slot: None, start: Address(from), bytes });
        if let Some(link) = memory.backend.link() {
            memory.refuse_in_capture("a download")?;
            memory.may_fail("a copy")?;
            parcel.start.0 = parcel.slot.insert(memory.take_slot(link)?).claim(bytes);
            memory.flush();
            // SAFETY: the slot has room for the caller's bytes, and is the parcel's.
            unsafe { link.start_download(Transfer::download(from, parcel.start.0, bytes)) }?;
        }
        Ok(parcel)
    }

    /// # Safety
    /// The bytes have arrived, and there is room for them.
    pub unsafe fn copy_to(&self, to: *mut u8) {
        // SAFETY: the caller vouches for both sides.
        unsafe { to.copy_from_nonoverlapping(self.start.0, self.bytes) }
    }
}

impl Drop for Parcel {
    fn drop(&mut self) {
        if let Some(slot) = self.slot.take() {
            // SAFETY: no transfer uses the slot any more.
            unsafe { self.device.managed().return_slot(slot) }
        }
    }
}
