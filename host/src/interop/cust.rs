//! cust, the host side of Rust-CUDA. Its buffers know no stream: its safe calls go on the legacy default one.

use std::ffi::c_void;
use std::ptr;

use cust::memory::{self, DeviceBuffer, DeviceCopy, DevicePointer};
use cust::stream::Stream;

use super::finally;
use crate::{Device, DeviceSlice, Result, Storable, View, ViewMut};

const LEGACY_STREAM: *mut c_void = ptr::null_mut();

/// With the `cust` feature.
impl Device {
    /// Runs devvec's algorithms on a buffer of cust's, and waits for them, since dropping the buffer would not.
    ///
    /// They come after all of cust's earlier work but that on a `NON_BLOCKING` stream, which must have been waited for.
    pub fn borrow_from_cust<T: Storable + DeviceCopy, R>(
        &self,
        items: &DeviceBuffer<T>,
        work: impl FnOnce(&DeviceSlice<T>) -> Result<R>,
    ) -> Result<R> {
        // SAFETY: the buffer is borrowed until the calls are done.
        self.after_cust(|| work(&*unsafe { View::from_raw_parts(self, items.as_device_ptr().as_ptr(), items.len()) }?))
    }

    /// The mutable form of [`Self::borrow_from_cust`].
    pub fn borrow_from_cust_mut<T: Storable + DeviceCopy, R>(
        &self,
        items: &mut DeviceBuffer<T>,
        work: impl FnOnce(&mut DeviceSlice<T>) -> Result<R>,
    ) -> Result<R> {
        let (start, len) = (items.as_device_ptr().as_mut_ptr(), items.len());
        // SAFETY: as above, and the borrow is exclusive.
        self.after_cust(|| work(&mut *unsafe { ViewMut::from_raw_parts(self, start, len) }?))
    }

    fn after_cust<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        // SAFETY: that stream is always there.
        unsafe { self.wait_for_stream(LEGACY_STREAM) }?;
        finally(work, || self.memory().synchronize())?
    }
}

/// With the `cust` feature.
impl<T: Storable + DeviceCopy> DeviceSlice<T> {
    /// Lets `work` read the items through cust. Its copies, and the kernels that it launches on `stream`, come after
    /// the device's earlier calls and before its later ones. The host does not wait.
    ///
    /// # Safety
    /// The stream is of this GPU's primary context, as `cust::quick_init` makes it. cust's slices have no lifetime and
    /// are all mutable: `work` must not keep this one, write to it, or use it on another stream.
    pub unsafe fn lend_to_cust<R>(&self, stream: &Stream, work: impl FnOnce(memory::DeviceSlice<T>) -> R) -> Result<R> {
        let (device, streams) = (self.device(), [stream.as_inner().cast(), LEGACY_STREAM]);
        self.span.try_len().and_then(|_| self.span.check_readable())?;
        // SAFETY: passed on to the caller.
        unsafe {
            streams.iter().try_for_each(|&stream| device.signal_stream(stream))?;
            let items = memory::DeviceSlice::from_raw_parts(DevicePointer::from_raw(self.as_ptr() as u64), self.len());
            finally(|| work(items), || streams.iter().try_for_each(|&stream| device.wait_for_stream(stream)))
        }
    }

    /// The mutable form of [`Self::lend_to_cust`].
    ///
    /// # Safety
    /// As for that, but `work` may write valid items.
    pub unsafe fn lend_to_cust_mut<R>(
        &mut self,
        stream: &Stream,
        work: impl FnOnce(memory::DeviceSlice<T>) -> R,
    ) -> Result<R> {
        // SAFETY: passed on to the caller, and the borrow is exclusive.
        unsafe { self.lend_to_cust(stream, work) }
    }
}
