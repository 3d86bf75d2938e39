//! What a launch plan is written against, on CUDA and on the emulator alike.

use std::sync::MutexGuard;

use devvec_gpu::collective::scanner::Scanner;
use devvec_gpu::fault::{Alarm, Cause, Fault, Gate, Report};
use devvec_gpu::program::{Bounds, Header};
use devvec_gpu::source::Group;
use devvec_gpu::tuning::Architecture;

use crate::backend::{Capability, Grid, Job, KernelId, Launcher, MAILBOX, ONE_RESIDENT_BLOCK, SM_75};
use crate::error::{Outcome, Stop};
use crate::workspace::{Control, Fixed, SCRATCH_BYTES, Workspace};
use crate::{Device, Error, Result};

/// Up to so many tiles are quicker to hand their prefixes on themselves than to go through a scanner block.
const CHAINED_TILES: usize = 3;

/// One call's hold on a GPU. No other call launches there meanwhile, so a plan must not call another pipeline.
pub struct Gpu<'a> {
    device: &'a Device,
    launcher: &'a dyn Launcher,
    workspace: MutexGuard<'a, Workspace>,
    fixed: *mut Fixed,
    kernel: KernelId,
    bounds: fn(usize) -> Option<Bounds>,
    parameter: *mut Header,
    emulate: &'a dyn Fn(usize),
    sequel: Option<Box<dyn FnOnce() -> Result<()>>>,
    /// Whether a kernel that can fault has been launched and not yet waited for.
    is_unsure: bool,
}

impl<'a> Gpu<'a> {
    pub(super) fn new(
        device: &'a Device,
        launcher: &'a dyn Launcher,
        kernel: KernelId,
        bounds: fn(usize) -> Option<Bounds>,
        parameter: *mut Header,
        emulate: &'a dyn Fn(usize),
    ) -> Result<Self> {
        let mut workspace = device.workspace()?;
        let fixed = workspace.fixed(device.memory())?;
        let mut gpu = Self {
            device,
            launcher,
            workspace,
            fixed,
            kernel,
            bounds,
            parameter,
            emulate,
            sequel: None,
            is_unsure: false,
        };
        gpu.recover()?;
        Ok(gpu)
    }

    /// Puts back what a fault left changed, so that kernels can be launched again.
    pub(crate) fn recover(&mut self) -> Result<()> {
        if !self.workspace.is_clean {
            let control = Control { alarm: Alarm { raised: 0, report: self.report() }, counter: 0, best: 0 };
            // SAFETY: both are the workspace's, and the upload waits for any kernel that could write the report.
            unsafe {
                self.device.memory().upload(
                    (&raw const control).cast(),
                    self.control().cast(),
                    size_of::<Control>(),
                )?;
                self.report().write(Report::NONE);
            }
            self.workspace.is_clean = true;
        }
        Ok(())
    }

    /// Leaves work for when the hold has ended, so that it may call other pipelines. It is part of the same call.
    pub(crate) fn afterwards(&mut self, sequel: impl FnOnce() -> Result<()> + 'static) {
        self.sequel = Some(Box::new(sequel));
    }

    pub(super) fn finish(mut self) -> Result<()> {
        let sequel = self.sequel.take();
        drop(self);
        sequel.map_or(Ok(()), |sequel| sequel())
    }

    fn control(&self) -> *mut Control {
        self.fixed.wrapping_byte_add(std::mem::offset_of!(Fixed, control)).cast()
    }

    /// The second half of the mailbox. The first is for results.
    fn report(&self) -> *mut Report {
        self.launcher.mailbox().wrapping_add(MAILBOX.size() / 2).cast()
    }

    pub(crate) fn device(&self) -> &'a Device {
        self.device
    }

    pub(crate) fn multiprocessors(&self) -> usize {
        self.launcher.multiprocessors()
    }

    /// Whether a test has set the switch of this name.
    pub(crate) fn is_forced(&self, name: &str) -> bool {
        self.device.switches().is_forced(name)
    }

    fn capability(&self) -> Capability {
        if self.is_forced(SM_75) { Capability::SM_75 } else { self.launcher.capability() }
    }

    /// The row of a tuning table that suits this GPU.
    pub(crate) fn architecture(&self) -> Architecture {
        Architecture::with_shared(self.capability().shared)
    }

    /// The most shared memory that a block may have if so many are to fit a multiprocessor.
    pub(crate) fn shared_for(&self, blocks: u32) -> u32 {
        // Shared memory is handed out in units of at most 256 bytes.
        let Capability { shared, reserved_shared, .. } = self.capability();
        (shared / blocks / 256 * 256).saturating_sub(reserved_shared).min(Grid::MAX_SHARED)
    }

    /// The most shared memory of a block that has a multiprocessor to itself.
    pub(crate) fn most_shared(&self) -> u32 {
        self.capability().block_shared()
    }

    /// For a kernel that follows [`Self::launch_check`].
    pub(crate) fn gate(&self) -> Gate {
        Gate(self.control().cast())
    }

    /// A counter that is zero, and that the kernel must leave so.
    pub(crate) fn counter(&self) -> *mut u32 {
        self.control().wrapping_byte_add(std::mem::offset_of!(Control, counter)).cast()
    }

    /// A word that is zero, and that the kernel must leave so.
    pub(crate) fn best(&self) -> *mut u64 {
        self.control().wrapping_byte_add(std::mem::offset_of!(Control, best)).cast()
    }

    /// Scratch that needs no allocation, and how many items it holds. Larger scratch is a `Buffer`.
    pub(crate) fn small_scratch<T>(&self) -> (*mut T, usize) {
        let start = self.fixed.cast::<T>().map_addr(|address| address.next_multiple_of(align_of::<T>()));
        (start, (SCRATCH_BYTES - (start.addr() - self.fixed.addr())) / size_of::<T>().max(1))
    }

    /// The state for one launch that scans `T`s over so many tiles, and the number of blocks to launch.
    pub(crate) fn scanner<T>(&mut self, tiles: usize) -> Result<(Scanner, usize)> {
        Self::check_blocks(tiles)?;
        let (words, epoch) = self.workspace.words(self.device.memory(), Scanner::words::<T>(tiles))?;
        // A scanner block needs a second block to be resident beside it. Any kernel that can be launched fits once on each
        // multiprocessor.
        let has_room = self.multiprocessors() >= 2 && !self.is_forced(ONE_RESIDENT_BLOCK);
        let blocks = tiles + usize::from(has_room && tiles > CHAINED_TILES);
        Ok((Scanner { words, counter: self.counter(), epoch, tiles: tiles as u32 }, blocks))
    }

    /// Where a kernel writes a value for [`Self::receive`].
    pub(crate) fn mailbox<T>(&self) -> *mut T {
        const { assert!(size_of::<T>() <= MAILBOX.size() / 2) };
        self.launcher.mailbox().cast()
    }

    /// Waits, and reads the mailbox.
    ///
    /// # Safety
    /// A kernel has been launched that writes a `T` there.
    pub(crate) unsafe fn receive<T>(&self) -> Result<T> {
        self.device.memory().synchronize()?;
        // SAFETY: passed on to the caller.
        Ok(unsafe { self.mailbox::<T>().read() })
    }

    /// `Ok` if a grid can have so many blocks.
    pub(crate) fn check_blocks(blocks: usize) -> Result<()> {
        match i32::try_from(blocks) {
            Ok(_) => Ok(()),
            Err(_) => Err(Error::invalid(format!("the input needs {blocks} blocks, more than a GPU can launch"))),
        }
    }

    /// Launches a phase. This waits only for a kernel that can fault, so that no later phase runs after a fault.
    ///
    /// # Safety
    /// The plan is the program's, and with the grid it is what the phase needs.
    #[inline]
    pub(crate) unsafe fn launch<Plan: Copy>(&mut self, phase: usize, grid: Grid, plan: Plan) -> Outcome<()> {
        // SAFETY: the two functions have the same conditions, and this one always reports a fault.
        unsafe { self.launch_check(phase, grid, plan, true) }?;
        self.confirm()
    }

    /// Launches a phase that checks the input, and does not wait. The next [`Self::launch`] waits for both.
    ///
    /// # Safety
    /// As for [`Self::launch`]. Unless `may_fault`, no thread can fault. The next kernel does nothing if the
    /// [gate](Self::gate) is shut.
    #[inline]
    pub(crate) unsafe fn launch_check<Plan: Copy>(
        &mut self,
        phase: usize,
        grid: Grid,
        plan: Plan,
        may_fault: bool,
    ) -> Outcome<()> {
        // SAFETY: `layout` has checked that the program's plan fits, and the caller vouches for its contents.
        unsafe {
            (&raw mut (*self.parameter).plan).cast::<Plan>().write(plan);
            self.launch_planned(phase, grid, may_fault)
        }
    }

    fn job(&self, phase: usize, grid: Grid) -> Job<'a> {
        let (kernel, alarm) = (KernelId { phase, ..self.kernel }, self.control().cast());
        let (is_sm_90, switches) = (self.capability().is_sm_90, self.device.switches());
        Job { kernel, grid, parameter: self.parameter, alarm, emulate: self.emulate, is_sm_90, switches }
    }

    /// How many blocks of a phase, of this size, the whole GPU runs at once.
    pub(crate) fn resident_blocks(&self, phase: usize, threads: u32, shared: u32) -> Result<usize> {
        let each = self.launcher.resident_blocks(&self.job(phase, Grid { blocks: 1, threads, shared }))?;
        Ok(each.max(1) * self.multiprocessors())
    }

    /// Sets what the kernels compare their program's extent with, and the table of its expansion.
    pub(super) fn bind(&mut self, table: *const Group, extent: [usize; 2]) {
        // SAFETY: the parameter outlives this hold, and no kernel is reading it.
        unsafe { (*self.parameter).bind(table, extent) }
    }

    unsafe fn launch_planned(&mut self, phase: usize, grid: Grid, may_fault: bool) -> Outcome<()> {
        assert!(
            grid.blocks > 0
                && (self.bounds)(phase).is_some_and(|most| grid.threads <= most.threads)
                && grid.shared <= self.launcher.capability().block_shared(),
            "{grid:?}"
        );
        Self::check_blocks(grid.blocks)?;
        self.workspace.is_clean = false;
        // SAFETY: the caller has written the plan, which with the grid is what the phase needs.
        self.is_unsure |= unsafe { self.launcher.launch(&self.job(phase, grid)) }? && may_fault;
        Ok(())
    }

    /// Waits if a kernel that has been launched can fault, and gives its fault.
    pub(crate) fn confirm(&mut self) -> Outcome<()> {
        if std::mem::take(&mut self.is_unsure) {
            let kernel = self.kernel;
            self.device.memory().synchronize()?;
            // SAFETY: the kernel has ended, and the report starts as `Report::NONE`.
            if let report @ &Report { is_written: true, cause, numbers, .. } = unsafe { &*self.report() } {
                let (file, line) = match cause {
                    // The function that went too deep is not known, so the pipeline's own place stands for it.
                    Cause::StackOverflow => (kernel.kernels.place.file.into(), kernel.kernels.place.line),
                    _ => (String::from_utf8_lossy(&report.file[..report.file_len as usize]).into_owned(), report.line),
                };
                return Err(Stop::Fault(Fault { cause, numbers, file, line }, None));
            }
        }
        self.workspace.is_clean = true;
        Ok(())
    }
}

impl Drop for Gpu<'_> {
    fn drop(&mut self) {
        if self.device.managed().is_wiping() {
            // SAFETY: all is the workspace's, zeros are what the scanner starts from, and a call that has a kernel write
            // to the mailbox has waited for it. Zeroing fails only on a lost device.
            unsafe {
                let memory = self.device.backend().memory();
                self.workspace.scratch().for_each(|(address, bytes)| _ = memory.zero(address, bytes));
                self.launcher.mailbox().write_bytes(0, MAILBOX.size() / 2);
            }
        }
    }
}
