//! What a device with memory of its own offers for moving bytes: pinned memory, and copies beside its kernels.

use std::ptr::NonNull;

use crate::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Upload,
    Download,
}

/// One copy between the host and a device, of at least one byte.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub direction: Direction,
    pub host: *mut u8,
    pub device: *mut u8,
    pub bytes: usize,
}

// SAFETY: only addresses, and whoever starts the transfer says why they are valid.
unsafe impl Send for Transfer {}
// SAFETY: as above.
unsafe impl Sync for Transfer {}

impl Transfer {
    pub fn upload(from: *const u8, to: *mut u8, bytes: usize) -> Self {
        Self { direction: Direction::Upload, host: from.cast_mut(), device: to, bytes }
    }

    pub fn download(from: *const u8, to: *mut u8, bytes: usize) -> Self {
        Self { direction: Direction::Download, host: to, device: from.cast_mut(), bytes }
    }
}

/// The connection between the host and a GPU.
pub trait Link {
    /// Page-locked host memory, aligned as a device's is, if the system grants it.
    fn pin(&self, bytes: usize) -> Result<Option<NonNull<u8>>>;

    /// # Safety
    /// [`Self::pin`] gave this, and no transfer uses it.
    unsafe fn unpin(&self, address: NonNull<u8>, bytes: usize);

    fn is_pinned(&self, address: *const u8) -> bool;

    fn queue(&self) -> Result<Box<dyn Queue>>;

    /// Queues a download on the device's own stream, and does not wait for it.
    ///
    /// # Safety
    /// Both sides are valid, and the host's is left alone until the stream has come so far.
    unsafe fn start_download(&self, transfer: Transfer) -> Result<()>;
}

/// A further stream, for transfers. It is not ordered with the device's own, and must be dropped before the device.
pub trait Queue: Send {
    /// Makes later transfers wait for the device's calls so far. The host does not wait.
    fn follow_device(&mut self) -> Result<()>;

    /// # Safety
    /// Both sides are valid, and left alone, until [`Self::wait`] returns.
    unsafe fn start(&mut self, transfer: Transfer) -> Result<()>;

    /// After this no transfer is running, even if it fails.
    fn wait(&mut self) -> Result<()>;
}
