//! Raw addresses and streams.

use std::ffi::c_void;

use crate::backend::Backend;
use crate::backend::cuda::Cuda;
use crate::buffer::{Buffer, bytes_of};
use crate::slice::Span;
use crate::{Device, DeviceSlice, Error, Result, Storable, View, ViewMut};

/// Raw access.
impl<T> DeviceSlice<T> {
    /// The address of the first item: on a GPU, a `CUdeviceptr` in its primary context.
    ///
    /// Work that uses it must be queued on [`Device::cuda_stream`], or between [`Device::signal_stream`] and
    /// [`Device::wait_for_stream`], while the slice is borrowed. A vector that grows, shrinks or is dropped moves or
    /// frees its items. Those that a [deferred](Device::deferred) call makes are there only if that succeeds.
    pub fn as_ptr(&self) -> *const T {
        self.span.start
    }

    /// The form of [`Self::as_ptr`] to write through. What is written must be valid items.
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.span.start
    }
}

impl<T: Storable> View<'_, T> {
    /// A view of memory that another library owns.
    ///
    /// It is an error if the address is null or misaligned, or if the device is a GPU and the memory is not on it.
    ///
    /// # Safety
    /// `len` valid items are at `start`, in stream order: see [`Device::wait_for_stream`]. They must not be changed or
    /// freed until the view is gone and the device's calls on it are done, which [`Device::signal_stream`] or
    /// [`Device::synchronize`] shows.
    pub unsafe fn from_raw_parts(device: &Device, start: *const T, len: usize) -> Result<Self> {
        foreign_span(device, start.cast_mut(), len).map(Self::new)
    }
}

impl<T: Storable> ViewMut<'_, T> {
    /// A mutable view of memory that another library owns.
    ///
    /// # Safety
    /// As for [`View::from_raw_parts`], and nothing else may read the items meanwhile either.
    pub unsafe fn from_raw_parts(device: &Device, start: *mut T, len: usize) -> Result<Self> {
        foreign_span(device, start, len).map(Self::new)
    }
}

fn foreign_span<T>(device: &Device, start: *mut T, len: usize) -> Result<Span<T>> {
    let Some(last_byte) = bytes_of::<T>(len)?.checked_sub(1) else {
        return Ok(Span::new(device, Buffer::empty::<T>(device).start(), len));
    };
    if start.is_null() || !start.is_aligned() {
        let alignment = align_of::<T>();
        return Err(Error::invalid(format!("the address {start:p} is null or not aligned to {alignment} bytes")));
    }
    if let Backend::Cuda(cuda) = device.backend() {
        if let Some(place) = cuda.elsewhere(start.addr())? {
            return Err(device.lacks_memory_on(place));
        }
        if cuda.elsewhere(start.addr().wrapping_add(last_byte))?.is_some() {
            return Err(Error::invalid(format!("{len} items at {start:p} pass the end of their allocation")));
        }
    }
    Ok(Span::new(device, start, len))
}

/// Ordering with other libraries' streams. Neither method makes the host wait, and both are an error on the CPU.
impl Device {
    /// Makes this device's later calls wait for the work queued on a `CUstream` so far.
    ///
    /// # Safety
    /// It is a live stream of this GPU's primary context, or null for the legacy default stream.
    pub unsafe fn wait_for_stream(&self, stream: *mut c_void) -> Result<()> {
        let cuda = self.as_gpu()?;
        self.flush();
        // SAFETY: passed on to the caller.
        unsafe { cuda.context().order(stream.cast(), cuda.stream()) }
    }

    /// Makes the work queued on a `CUstream` from now on wait for this device's calls so far.
    ///
    /// # Safety
    /// As for [`Self::wait_for_stream`].
    pub unsafe fn signal_stream(&self, stream: *mut c_void) -> Result<()> {
        let cuda = self.as_gpu()?;
        self.flush();
        // SAFETY: passed on to the caller.
        unsafe { cuda.context().order(cuda.stream(), stream.cast()) }
    }

    pub(super) fn as_gpu(&self) -> Result<&Cuda> {
        match self.backend() {
            Backend::Cuda(cuda) => Ok(cuda),
            _ => Err(Error::invalid(format!("this needs a GPU, but the device is the {self}"))),
        }
    }

    /// The error for foreign memory that is in another place.
    pub(super) fn lacks_memory_on(&self, place: String) -> Error {
        Error::invalid(format!("the memory is on {place}, but the device is {self}"))
    }
}
