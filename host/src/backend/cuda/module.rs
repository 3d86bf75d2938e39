//! The driver's modules and functions, whoever has written their PTX.

use std::ffi::{CStr, c_void};
use std::ptr;

use cudarc::driver::sys::{CUfunction, CUfunction_attribute, CUjit_option, CUmodule};

use super::Cuda;
use super::driver::call;
use super::library::{LaunchAttribute, LaunchConfig};
use crate::backend::{Limits, Shape};
use crate::{Error, Result};

impl Cuda {
    /// Compiles a module. If the driver cannot, the error has this name and the driver's log.
    pub fn load_ptx(&self, ptx: &CStr, name: &str) -> Result<CUmodule> {
        let (_current, mut handle, mut log) = (self.context.enter()?, ptr::null_mut(), [0u8; 4096]);
        let mut options = [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values: [*mut c_void; 2] = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
        // SAFETY: the context is current, the text ends in NUL, and the log has the room that the driver is told of.
        let loaded = unsafe {
            call!(
                self.context,
                cuModuleLoadDataEx(&mut handle, ptx.as_ptr().cast(), 2, options.as_mut_ptr(), values.as_mut_ptr())
            )
        };
        if let Err(Error::Driver { call, code, description }) = loaded {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            return Err(Error::Driver { call, code, description: format!("{description}, in {name}\n{log}") });
        }
        loaded.map(|()| handle)
    }

    /// Frees a module.
    ///
    /// # Safety
    /// Its kernels have ended, and neither it nor any of its functions is used again.
    pub unsafe fn unload(&self, module: CUmodule) {
        if let Ok(_current) = self.context.enter() {
            // SAFETY: the context is current, and the caller gives up the module. A failure here has no one to go to.
            _ = unsafe { call!(cuModuleUnload(module)) };
        }
    }

    /// One of a live module's kernels, which may then have all the shared memory that a block can.
    pub fn function(&self, module: CUmodule, name: &CStr) -> Result<CUfunction> {
        let (_current, mut function) = (self.context.enter()?, ptr::null_mut());
        let most = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the context is current, and the first call takes the address of a local.
        unsafe {
            call!(self.context, cuModuleGetFunction(&mut function, module, name.as_ptr()))?;
            call!(self.context, cuFuncSetAttribute(function, most, self.limits_of(function)?.shared as i32))?;
        }
        Ok(function)
    }

    pub(super) fn attribute(&self, function: CUfunction, attribute: CUfunction_attribute) -> Result<u32> {
        let (_current, mut value) = (self.context.enter()?, 0);
        // SAFETY: the context is current, and the call takes the address of a local.
        unsafe { call!(self.context, cuFuncGetAttribute(&mut value, attribute, function)) }?;
        Ok(value as u32)
    }

    /// What a block of a live function can have.
    pub fn limits_of(&self, function: CUfunction) -> Result<Limits> {
        let fixed = self.attribute(function, CUfunction_attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
        let threads = self.attribute(function, CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        Ok(Limits { threads, shared: self.capability.block_shared().saturating_sub(fixed) })
    }

    /// Puts a kernel on the stream. If it `overlaps`, it may start before the kernel before it has ended.
    ///
    /// # Safety
    /// There is an address for each of its parameters, and with those and this shape it has no undefined behaviour.
    pub unsafe fn launch_function(
        &self,
        function: CUfunction,
        Shape { blocks, threads, shared }: Shape,
        parameters: *mut *mut c_void,
        overlaps: bool,
    ) -> Result<()> {
        let (_current, stream, extra) = (self.context.enter()?, self.stream, ptr::null_mut());
        // SAFETY: the context is current, and the caller vouches for the launch, whose parameters the driver copies.
        unsafe {
            if overlaps {
                let attribute = LaunchAttribute::PROGRAMMATIC;
                let config = LaunchConfig { blocks, threads, shared, stream, attributes: &attribute, count: 1 };
                call!(self.context, cuLaunchKernelEx(&config, function, parameters, extra))
            } else {
                let ([x, y, z], [wide, high, deep]) = (blocks, threads);
                call!(
                    self.context,
                    cuLaunchKernel(function, x, y, z, wide, high, deep, shared, stream, parameters, extra)
                )
            }
        }
    }
}
