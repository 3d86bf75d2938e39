//! Pinned memory and further streams.

use std::ptr::{self, NonNull};
use std::sync::Arc;

use cudarc::driver::sys::{self, CUpointer_attribute, CUstream};

use super::Cuda;
use super::driver::{Context, call};
use crate::backend::link::{Direction, Link, Queue, Transfer};
use crate::{Error, Result};

impl Link for Cuda {
    fn pin(&self, bytes: usize) -> Result<Option<NonNull<u8>>> {
        let (_current, mut address) = (self.context.enter()?, ptr::null_mut());
        // SAFETY: the context is current, and the call takes the address of a local.
        match unsafe { call!(self.context, cuMemHostAlloc(&mut address, bytes, sys::CU_MEMHOSTALLOC_PORTABLE)) } {
            Err(Error::Driver { .. }) => Ok(None),
            result => result.map(|()| NonNull::new(address.cast())),
        }
    }

    unsafe fn unpin(&self, address: NonNull<u8>, _: usize) {
        let Ok(_current) = self.context.enter() else { return };
        // SAFETY: passed on to the caller. A sticky error is remembered for the next call.
        _ = unsafe { call!(self.context, cuMemFreeHost(address.as_ptr().cast())) };
    }

    fn is_pinned(&self, address: *const u8) -> bool {
        let Ok(_current) = self.context.enter() else { return false };
        let (mut attribute, mut kind) = (CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 0u32);
        let mut value = (&raw mut kind).cast();
        // SAFETY: the context is current, and the attribute is 32 bits. It stays zero for memory that CUDA does not know.
        let asked = unsafe {
            call!(self.context, cuPointerGetAttributes(1, &mut attribute, &mut value, address.addr() as u64))
        };
        asked.is_ok() && kind == sys::CUmemorytype::CU_MEMORYTYPE_HOST as u32
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        let (_current, mut stream) = (self.context.enter()?, ptr::null_mut());
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the context is current, and the call takes the address of a local.
        unsafe { call!(self.context, cuStreamCreate(&mut stream, flags)) }?;
        Ok(Box::new(SideStream { context: self.context.clone(), stream, device_stream: self.stream }))
    }

    unsafe fn start_download(&self, Transfer { host, device, bytes, .. }: Transfer) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: the context is current, and the caller vouches for both sides.
        unsafe { call!(self.context, cuMemcpyDtoHAsync_v2(host.cast(), device.addr() as u64, bytes, self.stream)) }
    }
}

struct SideStream {
    context: Arc<Context>,
    stream: CUstream,
    device_stream: CUstream,
}

// SAFETY: a stream may be used from any thread on which its context is current.
unsafe impl Send for SideStream {}

impl Queue for SideStream {
    fn follow_device(&mut self) -> Result<()> {
        // SAFETY: the device outlives its queues.
        unsafe { self.context.order(self.device_stream, self.stream) }
    }

    unsafe fn start(&mut self, Transfer { direction, host, device, bytes }: Transfer) -> Result<()> {
        let (_current, device) = (self.context.enter()?, device.addr() as u64);
        // SAFETY: passed on to the caller.
        unsafe {
            match direction {
                Direction::Upload => call!(self.context, cuMemcpyHtoDAsync_v2(device, host.cast(), bytes, self.stream)),
                Direction::Download => {
                    call!(self.context, cuMemcpyDtoHAsync_v2(host.cast(), device, bytes, self.stream))
                }
            }
        }
    }

    fn wait(&mut self) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: the context is current.
        unsafe { call!(self.context, cuStreamSynchronize(self.stream)) }
    }
}

impl Drop for SideStream {
    fn drop(&mut self) {
        let Ok(_current) = self.context.enter() else { return };
        // SAFETY: the context is current, and nothing else has the stream.
        _ = unsafe { call!(self.context, cuStreamDestroy_v2(self.stream)) };
    }
}
