//! Loading kernels and launching them. Each kernel is a module of its own, which the driver compiles at its first use.

use std::collections::hash_map::Entry;
use std::ffi::{CStr, CString, c_void};
use std::ptr;
use std::sync::Mutex;
use std::time::Instant;

use cudarc::driver::sys::{
    CUdevice_attribute, CUfunction, CUfunction_attribute, CUjit_option, CUlimit, CUmodule, CUresult,
};
use devvec_gpu::archive::{self, Record};

use super::Cuda;
use super::driver::{self, call};
use crate::backend::{Capability, Grid, Job, Launcher, Memory, lock, log};
use crate::error::Outcome;
use crate::{Error, Result};

/// The address of a pipeline's kernels, the instance, the phase, and whether it is the variant for `sm_90`.
pub type Key = (usize, usize, usize, bool);

#[derive(Clone, Copy)]
pub struct Module {
    pub handle: CUmodule,
    function: CUfunction,
    is_fallible: bool,
    /// See `Record::stack`.
    stack: u32,
}

impl Cuda {
    /// A job's module, which is loaded at its first use. The context is current.
    fn module(&self, job: &Job) -> Result<Module> {
        let key = (ptr::from_ref(job.kernel.kernels).addr(), job.kernel.instance, job.kernel.phase, job.is_sm_90);
        Ok(match lock(&self.modules).entry(key) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => *entry.insert(self.load(job)?),
        })
    }

    fn load(&self, job: &Job) -> Result<Module> {
        let record = job.kernel.record()?;
        let damaged = || job.kernel.error("its kernel file is damaged");
        let ptx = str::from_utf8(record.code).map_err(|_| damaged())?;
        let ptx = archive::adapted(ptx, self.info.compute_capability, job.is_sm_90);
        let (ptx, name) =
            (CString::new(ptx.into_owned()).map_err(|_| damaged())?, CString::new(record.name).map_err(|_| damaged())?);
        let (mut handle, mut log) = (ptr::null_mut(), [0u8; 4096]);
        let mut options = [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values: [*mut c_void; 2] = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
        let started = Instant::now();
        // SAFETY: the context is current, the text ends in NUL, and the log has the room that the driver is told of.
        let loaded = unsafe {
            call!(
                self.context,
                cuModuleLoadDataEx(&mut handle, ptx.as_ptr().cast(), 2, options.as_mut_ptr(), values.as_mut_ptr())
            )
        };
        if let Err(Error::Driver { call, code, description }) = loaded {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            return Err(Error::Driver { call, code, description: format!("{description}, in {}\n{log}", record.name) });
        }
        loaded?;
        let module = self.prepare(handle, &name, &record, job, started);
        if module.is_err() {
            // SAFETY: nothing has run from the module.
            _ = unsafe { call!(self.context, cuModuleUnload(handle)) };
        }
        module
    }

    /// Finds the module's kernel, and tells it where the alarm is. The driver has been at the module since `started`.
    fn prepare(&self, handle: CUmodule, name: &CStr, record: &Record, job: &Job, started: Instant) -> Result<Module> {
        let (mut function, mut variable) = (ptr::null_mut(), 0);
        let shared = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: the context is current, the calls take addresses of locals, and the variable holds one address.
        unsafe {
            call!(self.context, cuModuleGetFunction(&mut function, handle, name.as_ptr()))?;
            if log::lists(job.kernel.kernels) {
                let (time, mut registers, mut stack) = (started.elapsed(), 0, 0);
                call!(
                    self.context,
                    cuFuncGetAttribute(&mut registers, CUfunction_attribute::CU_FUNC_ATTRIBUTE_NUM_REGS, function)
                )?;
                call!(
                    self.context,
                    cuFuncGetAttribute(&mut stack, CUfunction_attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function)
                )?;
                log::loaded(job.kernel, record, log::Compiled { registers, stack, time });
            }
            call!(self.context, cuFuncSetAttribute(function, shared, self.capability.block_shared() as i32))?;
            if record.fallible {
                call!(self.context, cuModuleGetGlobal_v2(&mut variable, &mut 0, handle, c"devvec_fault".as_ptr()))?;
                self.upload((&raw const job.alarm).cast(), ptr::without_provenance_mut(variable as usize), 8)?;
            }
        }
        Ok(Module { handle, function, is_fallible: record.fallible, stack: record.stack })
    }

    /// Raises the stack that the driver gives each thread of a kernel whose need it cannot work out. The setting is the
    /// context's, which other libraries share, so it is never lowered.
    fn reserve_stack(&self, bytes: usize) -> Result<()> {
        static SETTING: Mutex<()> = Mutex::new(());
        let (_alone, limit, mut current) = (lock(&SETTING), CUlimit::CU_LIMIT_STACK_SIZE, 0);
        // SAFETY: the context is current, and the call takes the address of a local.
        unsafe { call!(self.context, cuCtxGetLimit(&mut current, limit)) }?;
        if current >= bytes {
            return Ok(());
        }
        // SAFETY: the context is current.
        let raise = || unsafe { call!(self.context, cuCtxSetLimit(limit, bytes)) };
        match raise().or_else(|_| self.trim().and_then(|()| raise())) {
            Err(Error::Driver { code, .. }) if code == CUresult::CUDA_ERROR_OUT_OF_MEMORY as u32 => {
                let attribute = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR;
                let threads = driver::attribute(driver::inspect(self.info.index)?.0, attribute)? as usize;
                Err(Error::OutOfMemory { requested: bytes * threads * self.multiprocessors, free: self.free_bytes()? })
            }
            raised => raised,
        }
    }
}

impl Launcher for Cuda {
    unsafe fn launch(&self, job: &Job) -> Outcome<bool> {
        let _current = self.context.enter()?;
        let module = self.module(job)?;
        if module.stack > 0 {
            self.reserve_stack(module.stack as usize)?;
        }
        let (Grid { blocks, threads, shared }, mut parameters) = (job.grid, [job.parameter.cast::<c_void>()]);
        // SAFETY: the context is current, and the caller vouches for the job, whose parameter the driver copies.
        unsafe {
            call!(
                self.context,
                cuLaunchKernel(
                    module.function,
                    blocks as u32,
                    1,
                    1,
                    threads,
                    1,
                    1,
                    shared,
                    self.stream,
                    parameters.as_mut_ptr(),
                    ptr::null_mut()
                )
            )
        }?;
        Ok(module.is_fallible)
    }

    fn resident_blocks(&self, job: &Job) -> Result<usize> {
        let (_current, Grid { threads, shared, .. }, mut blocks) = (self.context.enter()?, job.grid, 0);
        let function = self.module(job)?.function;
        // SAFETY: the context is current, and the call takes the address of a local.
        unsafe {
            call!(
                self.context,
                cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, function, threads as i32, shared as usize)
            )
        }?;
        Ok(blocks as usize)
    }

    fn mailbox(&self) -> *mut u8 {
        self.mailbox
    }

    fn multiprocessors(&self) -> usize {
        self.multiprocessors
    }

    fn capability(&self) -> Capability {
        self.capability
    }
}
