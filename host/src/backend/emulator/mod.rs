//! The emulator: the real kernels and launch plans on the host, one GPU thread at a time, in an order that a seed picks.

use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use devvec_gpu::archive::Start;
use devvec_gpu::fault::{Gate, Report};
use devvec_gpu::machine::Place;
use devvec_gpu::program::Header;

use super::coroutines::{self, Checks, Failure, POISON};
use super::{
    Capability, Code, Function, GridSize, HostMemory, Job, Launcher, Limits, MAILBOX, Memory, Shape, Switches, lock,
};
use crate::Result;
use crate::error::{Outcome, Stop};

mod link;
#[cfg(test)]
mod tests;

pub struct Emulator {
    /// The seed of the next launch.
    seed: AtomicU64,
    /// The end of each live allocation, by its start.
    allocations: Mutex<BTreeMap<usize, usize>>,
    mailbox: Box<Mailbox>,
    pub switches: Arc<Switches>,
}

/// Atomics, so that it can be written through a shared reference.
#[repr(align(4096))]
struct Mailbox([AtomicU64; MAILBOX.size() / 8]);

impl Emulator {
    pub fn new(seed: u64) -> Self {
        let mailbox = Box::new(Mailbox([const { AtomicU64::new(0) }; _]));
        let start = mailbox.0.as_ptr().addr();
        Self {
            seed: seed.into(),
            allocations: Mutex::new([(start, start + MAILBOX.size())].into()),
            mailbox,
            switches: Arc::default(),
        }
    }

    /// Runs a grid under all the checks, with the next seed.
    fn run(&self, shape: Shape, variant: Place, kernel: &dyn Fn()) -> Result<(), Failure> {
        let seed = self.seed.fetch_add(0x9e37_79b9_7f4a_7c15, Relaxed);
        let checks =
            Checks { seed, variant, switches: &self.switches, allocation: &|address| self.allocation(address) };
        coroutines::run(shape, 0..shape.grid_blocks(), Some(checks), kernel)
    }

    /// The live allocation that holds an address.
    fn allocation(&self, address: usize) -> Option<Range<usize>> {
        lock(&self.allocations).range(..=address).next_back().map(|(&start, &end)| start..end)
    }
}

impl Memory for Emulator {
    fn allocate(&self, bytes: usize) -> Result<NonNull<u8>> {
        let address = HostMemory.allocate(bytes)?;
        // SAFETY: just allocated.
        unsafe { address.write_bytes(POISON, bytes) };
        lock(&self.allocations).insert(address.addr().get(), address.addr().get() + bytes);
        Ok(address)
    }

    unsafe fn free(&self, address: NonNull<u8>, bytes: usize) {
        lock(&self.allocations).remove(&address.addr().get());
        // SAFETY: passed on to the caller.
        unsafe { HostMemory.free(address, bytes) }
    }

    unsafe fn upload(&self, from: *const u8, to: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { to.copy_from_nonoverlapping(from, bytes) };
        Ok(())
    }

    unsafe fn download(&self, from: *const u8, to: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { self.upload(from, to, bytes) }
    }

    unsafe fn copy(&self, from: *const u8, to: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: this memory is the host's, so the caller's addresses suit an upload.
        unsafe { self.upload(from, to, bytes) }
    }

    unsafe fn zero(&self, address: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { address.write_bytes(0, bytes) };
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn free_bytes(&self) -> Result<usize> {
        HostMemory.free_bytes()
    }

    fn total_bytes(&self) -> usize {
        HostMemory.total_bytes()
    }
}

impl Launcher for Emulator {
    fn load(&self, code: &Code) -> Result<Function> {
        // The PTX is not run, but a GPU would need it to be there and to match.
        let record = code.kernel.record()?;
        Ok(Function { handle: 0, is_fallible: record.fallible, is_brief: record.brief, scratch: record.scratch })
    }

    unsafe fn launch(&self, Job { code, shape, .. }: &Job, parameter: *const Header) -> Outcome<()> {
        let variant = Place { is_sm_90: code.is_sm_90, is_counted: code.start == Start::Counted, ..Place::default() };
        // SAFETY: the caller vouches for the parameter.
        let (kernel, Gate(alarm)) = unsafe { (|| (code.emulate)(code.kernel.phase, parameter), (*parameter).gate) };
        match self.run(*shape, variant, &kernel) {
            Ok(()) => Ok(()),
            Err(Failure::Stopped(Stop::Fault(fault, _))) if !alarm.is_null() => {
                // SAFETY: a deferred launch has the device's alarm, and the call that makes it holds the report.
                unsafe {
                    (*alarm.cast_mut()).raised = 1;
                    self.report().write(Report::of(&fault, (*alarm).call));
                }
                Ok(())
            }
            Err(Failure::Stopped(stop)) => Err(stop),
            Err(Failure::BrokenRule(rule)) => Err(code.kernel.error(rule).into()),
        }
    }

    fn resident_blocks(&self, _: Function, _: GridSize) -> Result<usize> {
        // With two multiprocessors, this is just enough for the paths that take more than a warp of blocks.
        Ok(17)
    }

    fn limits(&self, _: Function) -> Result<Limits> {
        Ok(Limits::OF_HOST)
    }

    fn mailbox(&self) -> *mut u8 {
        self.mailbox.0.as_ptr().cast_mut().cast()
    }

    /// Few, so that small inputs already take the paths of large ones.
    fn multiprocessors(&self) -> usize {
        2
    }

    fn capability(&self) -> Capability {
        Capability::SM_90
    }
}
