//! One allocation on a device.

use std::alloc::Layout;
use std::ptr::{self, NonNull};

use devvec_gpu::columns::{Columns, Starts};

use crate::backend::ALIGNMENT;
use crate::{Device, Error, Result};

/// Device memory of unknown contents, freed in stream order when dropped.
pub struct Buffer {
    device: Device,
    /// `None` where no bytes were needed.
    allocation: Option<(NonNull<u8>, usize)>,
    /// Where the items start: aligned for them, and never null.
    start: *mut u8,
}

// SAFETY: it owns its memory, and every back end can free from any thread.
unsafe impl Send for Buffer {}
// SAFETY: a shared buffer only gives out its address.
unsafe impl Sync for Buffer {}

/// The bytes that `len` items take.
pub fn bytes_of<T>(len: usize) -> Result<usize> {
    array_bytes(size_of::<T>(), len)
}

/// The bytes that `len` items of this size take.
pub fn array_bytes(item_size: usize, len: usize) -> Result<usize> {
    let bytes = len.checked_mul(item_size).filter(|&bytes| bytes <= isize::MAX as usize);
    bytes.ok_or(Error::SizeOverflow { len: len as u128, item_size })
}

impl Buffer {
    /// No memory, at an address that suits a `T`.
    pub fn empty<T>(device: &Device) -> Self {
        Self::unallocated(device, align_of::<T>())
    }

    fn unallocated(device: &Device, align: usize) -> Self {
        Self { device: device.clone(), allocation: None, start: ptr::without_provenance_mut(align.max(ALIGNMENT)) }
    }

    /// Room for `len` items.
    pub fn new<T>(device: &Device, len: usize) -> Result<Self> {
        Self::of(device, Layout::new::<T>(), len)
    }

    /// Room for `len` items of this size and alignment.
    pub fn of(device: &Device, item: Layout, len: usize) -> Result<Self> {
        let mut buffer = Self::unallocated(device, item.align());
        if let bytes @ 1.. = array_bytes(item.size(), len)? {
            let bytes = bytes + item.align().saturating_sub(ALIGNMENT);
            let address = device.memory().allocate(bytes)?;
            device.scope().inspect(|scope| scope.note_allocation(address.addr().get()..address.addr().get() + bytes));
            buffer.allocation = Some((address, bytes));
            buffer.start = address.as_ptr().map_addr(|address| address.next_multiple_of(item.align()));
        }
        Ok(buffer)
    }

    /// Room for `len` items that the caller can do without, if it is easily had.
    pub fn spare<T>(device: &Device, len: usize) -> Option<Self> {
        device.managed().can_spare(bytes_of::<T>(len).ok()?).then(|| Self::new::<T>(device, len).ok())?
    }

    /// Room for `len` items, all of whose bytes are zero.
    pub fn zeroed<T>(device: &Device, len: usize) -> Result<Self> {
        let buffer = Self::new::<T>(device, len)?;
        if let Some((address, bytes)) = buffer.allocation {
            // SAFETY: the whole of a live allocation.
            unsafe { device.memory().zero(address.as_ptr(), bytes) }?;
        }
        Ok(buffer)
    }

    /// Room for `len` rows, as one array for each column, and where those start.
    pub fn columns<C: Columns>(device: &Device, len: usize) -> Result<(Self, Starts<C>)> {
        let bytes = array_bytes(Starts::<C>::ROW_BYTES, len)?;
        let buffer = Self::new::<u8>(device, if bytes > 0 { bytes + Starts::<C>::PADDING } else { 0 })?;
        let starts = Starts::carve(buffer.start(), len);
        Ok((buffer, starts))
    }

    pub fn start<T>(&self) -> *mut T {
        self.start.cast()
    }

    pub fn device(&self) -> &Device {
        &self.device
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some((address, bytes)) = self.allocation {
            // SAFETY: allocated by `new`, and freed once.
            unsafe { self.device.memory().free(address, bytes) }
        }
    }
}
