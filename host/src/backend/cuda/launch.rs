//! Loading devvec's kernels and launching them. Each kernel is a module of its own, which the driver compiles at its first use.

use std::collections::hash_map::Entry;
use std::ffi::{CStr, CString};
use std::ptr;
use std::sync::Mutex;
use std::time::Instant;

use cudarc::driver::sys::{CUdevice_attribute, CUfunction, CUfunction_attribute, CUlimit, CUmodule, CUresult};
use devvec_gpu::archive::{self, Record, Start};
use devvec_gpu::program::Header;

use super::Cuda;
use super::driver::{self, call};
use crate::backend::batch::Batch;
use crate::backend::{Capability, Code, Function, GridSize, Job, Launcher, Limits, Memory, lock, log};
use crate::error::Outcome;
use crate::{Error, Result};

/// The address of a pipeline's kernels, the instance, the phase, and the variant.
pub type Key = (usize, usize, usize, bool, Start);

#[derive(Clone, Copy)]
pub struct Module {
    pub handle: CUmodule,
    function: CUfunction,
    is_fallible: bool,
    is_brief: bool,
    /// See `Record::stack`.
    stack: u32,
    scratch: [u32; 2],
}

impl Cuda {
    /// The code's module, which is loaded at its first use.
    fn module(&self, code: &Code) -> Result<Module> {
        let key = (
            ptr::from_ref(code.kernel.kernels).addr(),
            code.kernel.instance,
            code.kernel.phase,
            code.is_sm_90,
            code.start,
        );
        Ok(match lock(&self.modules).entry(key) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => *entry.insert(self.compile(code)?),
        })
    }

    fn compile(&self, code: &Code) -> Result<Module> {
        let (_current, record) = (self.context.enter()?, code.kernel.record()?);
        // Such a kernel is told where the alarm is, and growing the stack waits for the context. Either would ruin a capture.
        if (record.fallible || record.stack > 0) && self.is_capturing() {
            return Err(Error::in_capture("a kernel that can fault"));
        }
        let damaged = || code.kernel.error("its kernel file is damaged");
        let ptx = str::from_utf8(record.code).map_err(|_| damaged())?;
        let ptx = archive::adapted(ptx, self.info.compute_capability, code.is_sm_90, code.start).into_owned();
        let (ptx, name) =
            (CString::new(ptx).map_err(|_| damaged())?, CString::new(record.name).map_err(|_| damaged())?);
        let started = Instant::now();
        let handle = self.load_ptx(&ptx, record.name)?;
        let module = self.prepare(handle, &name, &record, code, started);
        if module.is_err() {
            // SAFETY: nothing has run from the module.
            _ = unsafe { call!(self.context, cuModuleUnload(handle)) };
        }
        module
    }

    /// Finds the module's kernel, and tells it where the alarm and the report are. The driver has been at the module since `started`.
    fn prepare(&self, handle: CUmodule, name: &CStr, record: &Record, code: &Code, started: Instant) -> Result<Module> {
        let (function, mut variable) = (self.function(handle, name)?, 0);
        // SAFETY: the context is current, the calls take addresses of locals, and the variable holds two.
        unsafe {
            if log::lists(code.kernel.kernels) {
                let time = started.elapsed();
                let registers = self.attribute(function, CUfunction_attribute::CU_FUNC_ATTRIBUTE_NUM_REGS)?;
                let stack = self.attribute(function, CUfunction_attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?;
                log::loaded(code.kernel, record, log::Compiled { registers, stack, time });
            }
            if record.fallible {
                call!(self.context, cuModuleGetGlobal_v2(&mut variable, &mut 0, handle, c"devvec_fault".as_ptr()))?;
                let addresses = [code.alarm.addr(), self.report().addr()];
                self.upload(
                    addresses.as_ptr().cast(),
                    ptr::without_provenance_mut(variable as usize),
                    size_of_val(&addresses),
                )?;
            }
        }
        Ok(Module {
            handle,
            function,
            is_fallible: record.fallible,
            is_brief: record.brief,
            stack: record.stack,
            scratch: record.scratch,
        })
    }

    /// Whether the job can be a programmatic dependent launch. A gated kernel's variant for `sm_90` waits for the one before
    /// only where it first touches memory, so its launch, and in a graph also its work on addresses, can be overlapped.
    pub(super) fn can_overlap(&self, job: &Job) -> bool {
        job.may_overlap && job.code.start != Start::Plain && job.code.is_sm_90 && self.has_dependent_launch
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
    fn load(&self, code: &Code) -> Result<Function> {
        let module = self.module(code)?;
        if module.stack > 0 {
            let _current = self.context.enter()?;
            self.reserve_stack(module.stack as usize)?;
        }
        let Module { function, is_fallible, is_brief, scratch, .. } = module;
        Ok(Function { handle: function.expose_provenance(), is_fallible, is_brief, scratch })
    }

    unsafe fn launch(&self, job: &Job, parameter: *const Header) -> Outcome<()> {
        let (function, mut parameter) =
            (ptr::with_exposed_provenance_mut(job.function.handle), parameter.cast_mut().cast());
        // SAFETY: the caller vouches for the job, whose kernel has this one parameter.
        Ok(unsafe { self.launch_function(function, job.shape, &mut parameter, self.can_overlap(job)) }?)
    }

    fn limits(&self, function: Function) -> Result<Limits> {
        self.limits_of(ptr::with_exposed_provenance_mut(function.handle))
    }

    unsafe fn replay(&self, batch: &mut Batch) -> bool {
        // SAFETY: the two methods have one condition. Where there is no graph, the plain launches give any error that lasts.
        unsafe { self.launch_graph(batch) }.is_ok()
    }

    fn forget_graphs(&self) {
        let _current = self.context.enter();
        lock(&self.graphs).clear();
    }

    fn resident_blocks(&self, function: Function, GridSize { threads, shared, .. }: GridSize) -> Result<usize> {
        let (_current, mut blocks) = (self.context.enter()?, 0);
        let function = ptr::with_exposed_provenance_mut(function.handle);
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
