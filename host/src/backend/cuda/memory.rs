//! GPU memory, from a stream-ordered pool of the device's own.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::Relaxed;

use cudarc::driver::sys::{self, CUmemPool_attribute, CUresult, CUstream};

use super::driver::{self, call};
use super::library::Code;
use super::{Cuda, LANDING_BYTES};
use crate::backend::{Callback, MAILBOX, Memory, lock};
use crate::{Error, Result};

/// So many freed blocks of up to so many bytes are kept to be used again without the driver, which would add a
/// microsecond or two to each result that is left on the device. The stream orders their next use after their last.
const SMALL_BLOCKS: usize = 16;
const SMALL_BLOCK_BYTES: usize = 16;

impl Cuda {
    /// The driver's default pool would give its memory back at every synchronization.
    pub(super) fn create_pool(&mut self) -> Result<()> {
        // The fields differ between CUDA versions, but all start with the same ones, and zero is the default of the rest.
        let mut properties = MaybeUninit::<sys::CUmemPoolProps>::zeroed();
        let (pinned, no_handles, on_device) = (1, 0, 1);
        // SAFETY: the caller has made the context current, and the struct starts with four 32-bit fields.
        unsafe {
            properties.as_mut_ptr().cast::<[u32; 4]>().write([pinned, no_handles, on_device, self.info.index as u32]);
            call!(self.context, cuMemPoolCreate(&mut self.pool, properties.as_ptr()))?;
        }
        self.keep_at_most(usize::MAX)
    }

    /// # Safety
    /// The address is that of a whole allocation, which nothing will use again.
    unsafe fn release(&self, address: NonNull<u8>) {
        let (Ok(_current), address) = (self.context.enter(), address.addr().get() as u64) else { return };
        // SAFETY: the context is current, and either way the memory lasts until the work queued on it is done. A sticky
        // error is remembered for the next call.
        _ = unsafe {
            match self.pool.is_null() {
                true => self.synchronize().and_then(|()| call!(self.context, cuMemFree_v2(address))),
                false => call!(self.context, cuMemFreeAsync(address, self.stream)),
            }
        };
    }

    pub(super) fn release_small_blocks(&self) {
        // SAFETY: each was given to `free`.
        lock(&self.small_blocks).drain(..).for_each(|(address, _)| unsafe { self.release(address) });
    }

    /// `None` if there is too little memory.
    fn try_allocate(&self, bytes: usize) -> Result<Option<NonNull<u8>>> {
        let mut address = 0;
        // SAFETY: the caller has made the context current, and the call takes the address of a local.
        let result = unsafe {
            match self.pool.is_null() {
                true => call!(self.context, cuMemAlloc_v2(&mut address, bytes)),
                false => call!(self.context, cuMemAllocFromPoolAsync(&mut address, bytes, self.pool, self.stream)),
            }
        };
        match result {
            Err(Error::Driver { code, .. }) if code == CUresult::CUDA_ERROR_OUT_OF_MEMORY as u32 => Ok(None),
            result => result.map(|()| NonNull::new(ptr::without_provenance_mut(address as usize))),
        }
    }
}

impl Memory for Cuda {
    fn allocate(&self, bytes: usize) -> Result<NonNull<u8>> {
        let _current = self.context.enter()?;
        if bytes <= SMALL_BLOCK_BYTES
            && let mut small_blocks = lock(&self.small_blocks)
            && let Some(index) = small_blocks.iter().position(|block| block.1 == bytes)
        {
            return Ok(small_blocks.swap_remove(index).0);
        }
        if bytes <= self.info.total_memory {
            if let Some(address) = self.try_allocate(bytes)? {
                return Ok(address);
            }
            self.trim()?;
            if let Some(address) = self.try_allocate(bytes)? {
                return Ok(address);
            }
        }
        Err(Error::OutOfMemory { requested: bytes, free: self.free_bytes()? })
    }

    unsafe fn free(&self, address: NonNull<u8>, bytes: usize) {
        if bytes <= SMALL_BLOCK_BYTES
            && let mut small_blocks = lock(&self.small_blocks)
            && small_blocks.len() < SMALL_BLOCKS
        {
            return small_blocks.push((address, bytes));
        }
        // SAFETY: passed on to the caller.
        unsafe { self.release(address) }
    }

    unsafe fn upload(&self, from: *const u8, to: *mut u8, bytes: usize) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: passed on to the caller. The host's bytes may be pinned, so only the wait shows that they were read.
        unsafe { call!(self.context, cuMemcpyHtoDAsync_v2(to.addr() as u64, from.cast(), bytes, self.stream)) }?;
        self.synchronize()
    }

    unsafe fn download(&self, from: *const u8, to: *mut u8, bytes: usize) -> Result<()> {
        let _current = self.context.enter()?;
        let landing = (bytes <= LANDING_BYTES).then(|| self.landing.try_lock().ok()).flatten();
        let first = if landing.is_some() { self.mailbox.wrapping_add(MAILBOX.size()) } else { to };
        // SAFETY: passed on to the caller, who gets the bytes back only after the wait. The landing's lock is held as long.
        unsafe {
            call!(self.context, cuMemcpyDtoHAsync_v2(first.cast(), from.addr() as u64, bytes, self.stream))?;
            call!(self.context, cuStreamSynchronize(self.stream))?;
            if landing.is_some() {
                to.copy_from_nonoverlapping(first, bytes);
            }
        }
        Ok(())
    }

    unsafe fn copy(&self, from: *const u8, to: *mut u8, bytes: usize) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: the context is current, and the caller vouches for the addresses.
        unsafe { call!(self.context, cuMemcpyDtoDAsync_v2(to.addr() as u64, from.addr() as u64, bytes, self.stream)) }
    }

    unsafe fn zero(&self, address: *mut u8, bytes: usize) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: passed on to the caller.
        unsafe { call!(self.context, cuMemsetD8Async(address.addr() as u64, 0, bytes, self.stream)) }
    }

    fn synchronize(&self) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: the context is current.
        unsafe { call!(self.context, cuStreamSynchronize(self.stream)) }
    }

    fn notify(&self, callback: Callback) -> Result<()> {
        // Unlike a host function, a stream's callback also comes after an error. The code is not taken as the bindings' enum.
        unsafe extern "C" fn call_back(_: CUstream, code: Code, callback: *mut c_void) {
            // SAFETY: `notify` has boxed it, and the driver calls once.
            let callback = unsafe { Box::from_raw(callback.cast::<Callback>()) };
            callback(driver::check_without_driver("the stream", code));
        }
        let (_current, callback) = (self.context.enter()?, Box::into_raw(Box::new(callback)));
        // SAFETY: the context is current, and the callback is either the driver's or taken back here.
        unsafe {
            call!(self.context, cuStreamAddCallback(self.stream, call_back, callback.cast(), 0)).inspect_err(|_| {
                _ = self.synchronize();
                drop(Box::from_raw(callback));
            })
        }
    }

    fn is_capturing(&self) -> bool {
        let mut status = 0;
        if self.is_shared.load(Relaxed)
            && let Ok(_current) = self.context.enter()
        {
            // SAFETY: the context is current, and the call takes the address of a local.
            _ = unsafe { call!(self.context, cuStreamIsCapturing(self.stream, &mut status)) };
        }
        status != 0
    }

    fn free_bytes(&self) -> Result<usize> {
        let (_current, mut free) = (self.context.enter()?, 0);
        // SAFETY: the context is current, and the call takes addresses of locals.
        unsafe { call!(self.context, cuMemGetInfo_v2(&mut free, &mut 0)) }?;
        Ok(free + self.cached_bytes()?)
    }

    fn total_bytes(&self) -> usize {
        self.info.total_memory
    }

    fn cached_bytes(&self) -> Result<usize> {
        let (_current, mut bytes) = (self.context.enter()?, [0u64; 2]);
        let attributes = [
            CUmemPool_attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
            CUmemPool_attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT,
        ];
        for (bytes, attribute) in bytes.iter_mut().zip(attributes).filter(|_| !self.pool.is_null()) {
            // SAFETY: both attributes are 64 bits.
            unsafe { call!(self.context, cuMemPoolGetAttribute(self.pool, attribute, ptr::from_mut(bytes).cast())) }?;
        }
        Ok(bytes[0].saturating_sub(bytes[1]) as usize)
    }

    fn keep_at_most(&self, bytes: usize) -> Result<()> {
        let (_current, mut bytes) = (self.context.enter()?, bytes as u64);
        let threshold = CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        if !self.pool.is_null() {
            // SAFETY: the context is current, and the attribute is 64 bits.
            unsafe { call!(self.context, cuMemPoolSetAttribute(self.pool, threshold, (&raw mut bytes).cast())) }?;
        }
        // The pool releases what is beyond the threshold at each wait.
        self.synchronize()
    }

    fn trim(&self) -> Result<()> {
        let _current = self.context.enter()?;
        self.release_small_blocks();
        self.synchronize()?;
        if !self.pool.is_null() {
            // SAFETY: the context is current, and trimming releases only what is free.
            unsafe { call!(self.context, cuMemPoolTrimTo(self.pool, 0)) }?;
        }
        Ok(())
    }
}
