//! cudarc. Memory is lent for the length of a closure, with the two streams ordered before and after it.

use std::ffi::c_void;
use std::sync::Arc;

use cudarc::driver::{
    CudaContext, CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice as _,
};

use super::finally;
use crate::{Device, DeviceSlice, Error, Result, Storable, View, ViewMut};

/// With the `cudarc` feature.
impl Device {
    /// Runs devvec's algorithms on cudarc's memory, after cudarc's earlier work on it and before its later work.
    /// The host does not wait.
    ///
    /// ```no_run
    /// # use devvec::prelude::*;
    /// let stream = cudarc::driver::CudaContext::new(0)?.default_stream();
    /// let theirs = stream.clone_htod(&[3u32, 1, 2])?;
    /// let total = Device::cuda(0)?.borrow_from_cudarc(theirs.as_view(), |items| items.sum())?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn borrow_from_cudarc<T: Storable, R>(
        &self,
        items: CudaView<T>,
        work: impl FnOnce(&DeviceSlice<T>) -> Result<R>,
    ) -> Result<R> {
        let raw = self.raw_stream(items.stream())?;
        let (address, _read) = items.device_ptr(items.stream());
        // SAFETY: the items are borrowed, and ready in their stream. `_read` tells cudarc's other streams to wait for it.
        unsafe { self.cut_into(raw, || work(&*View::from_raw_parts(self, address as *const T, items.len())?)) }
    }

    /// The mutable form of [`Self::borrow_from_cudarc`].
    pub fn borrow_from_cudarc_mut<T: Storable, R>(
        &self,
        mut items: CudaViewMut<T>,
        work: impl FnOnce(&mut DeviceSlice<T>) -> Result<R>,
    ) -> Result<R> {
        let (stream, len) = (items.stream().clone(), items.len());
        let raw = self.raw_stream(&stream)?;
        let (address, _written) = items.device_ptr_mut(&stream);
        // SAFETY: as above, and the borrow is exclusive.
        unsafe { self.cut_into(raw, || work(&mut *ViewMut::from_raw_parts(self, address as *mut T, len)?)) }
    }

    /// This device's own stream as one of cudarc's, on which a kernel is ordered with devvec's calls at no cost.
    ///
    /// # Safety
    /// - The device outlives the stream and all that cudarc makes from it.
    /// - cudarc is not told that the context has a further stream, so it may not order its memory between this one and
    ///   its others. Memory that is used on both is ordered by the caller, with `CudaStream::join` or by waiting, and that
    ///   includes allocating and freeing it.
    /// - Work on the stream uses a vector's memory only as [`DeviceSlice::as_ptr`] allows.
    /// - A graph that is captured from the stream is replayed only while the vectors that its calls took are where they were.
    pub unsafe fn cudarc_stream(&self, context: &Arc<CudaContext>) -> Result<Arc<CudaStream>> {
        self.check_context(context)?;
        // SAFETY: the stream is of this context, and the caller keeps it alive.
        Ok(unsafe { context.wrap_borrowed_stream(self.as_gpu()?.stream()) })
    }

    fn check_context(&self, context: &CudaContext) -> Result<()> {
        if self.as_gpu()?.info().index == context.ordinal() && context.is_primary() {
            return Ok(());
        }
        let (index, kind) = (context.ordinal(), if context.is_primary() { "the primary" } else { "another" });
        Err(Error::invalid(format!("cudarc uses {kind} context of cuda:{index}, and devvec the primary one of {self}")))
    }

    fn raw_stream(&self, stream: &CudaStream) -> Result<*mut c_void> {
        self.check_context(stream.context()).map(|()| stream.cu_stream().cast())
    }

    /// Orders the calls that `work` makes as if they were queued on `stream`, which must be live and of this context.
    unsafe fn cut_into<R>(&self, stream: *mut c_void, work: impl FnOnce() -> Result<R>) -> Result<R> {
        // SAFETY: passed on to the caller.
        unsafe {
            self.wait_for_stream(stream)?;
            finally(work, || self.signal_stream(stream))?
        }
    }
}

/// With the `cudarc` feature.
impl<T: Storable> DeviceSlice<T> {
    /// Lets `work` use the items through cudarc. What it queues on `stream` comes after the device's earlier calls and
    /// before its later ones. The host does not wait.
    pub fn lend_to_cudarc<R>(&self, stream: &Arc<CudaStream>, work: impl FnOnce(CudaView<T>) -> R) -> Result<R> {
        self.lend(stream, |items| work(items.as_view()))
    }

    /// The mutable form of [`Self::lend_to_cudarc`].
    ///
    /// ```no_run
    /// # use devvec::prelude::*;
    /// let stream = cudarc::driver::CudaContext::new(0)?.default_stream();
    /// let mut ours = DeviceVec::filled(&Device::cuda(0)?, 100, 1u32)?;
    /// ours.lend_to_cudarc_mut(&stream, |mut items| stream.memset_zeros(&mut items))??;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn lend_to_cudarc_mut<R>(
        &mut self,
        stream: &Arc<CudaStream>,
        work: impl FnOnce(CudaViewMut<T>) -> R,
    ) -> Result<R> {
        self.lend(stream, |items| work(items.as_view_mut()))
    }

    /// cudarc makes views only of a slice that it owns, so it owns the items for a while. Users get only the views.
    fn lend<R>(&self, stream: &Arc<CudaStream>, work: impl FnOnce(&mut CudaSlice<T>) -> R) -> Result<R> {
        struct Loan<T>(Option<CudaSlice<T>>);

        impl<T> Drop for Loan<T> {
            /// This also makes the stream wait for any other of cudarc's that has used the items.
            fn drop(&mut self) {
                self.0.take().map(CudaSlice::leak);
            }
        }

        let (device, mut loan) = (self.device(), Loan(None));
        let raw = device.raw_stream(stream)?;
        self.span.try_len().and_then(|_| self.span.check_readable())?;
        // SAFETY: the stream is live and of this context. The items stay borrowed until the loan has ended.
        unsafe {
            device.signal_stream(raw)?;
            let lent = move || {
                let items = loan.0.insert(stream.upgrade_device_ptr(self.as_ptr() as u64, self.len()));
                // Recording a write makes cudarc's other streams wait as well.
                drop(items.device_ptr_mut(stream));
                work(items)
            };
            finally(lent, || device.wait_for_stream(raw))
        }
    }
}
