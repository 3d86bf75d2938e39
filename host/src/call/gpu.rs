//! What a launch plan is written against, on CUDA and on the emulator alike.

use std::cell::Cell;

use devvec_gpu::archive::Start;
use devvec_gpu::collective::posts::{self, Posts};
use devvec_gpu::collective::scanner::Scanner;
use devvec_gpu::fault::{Gate, Report};
use devvec_gpu::program::{Bounds, Header};
use devvec_gpu::source::{Group, Source};
use devvec_gpu::tuning::Architecture;

use super::hold::Hold;
use crate::backend::{
    Capability, Code, GridSize, Job, KernelId, Launcher, Limits, MAILBOX, ONE_RESIDENT_BLOCK, SM_75, Shape,
};
use crate::count::Length;
use crate::error::{Outcome, Stop};
use crate::scope::Scope;
use crate::verdict::Site;
use crate::workspace::{Control, Fixed, SCRATCH_BYTES, State};
use crate::{Caller, Device, Error, Result};

/// Up to so many tiles are quicker to hand their prefixes on themselves than to go through a scanner block.
const CHAINED_TILES: usize = 3;

/// Another library's graph may be replayed on any stream and at any time, and so beside calls that use the same scratch.
const SHARED_SCRATCH: &str = "a call that uses the device's scratch, as reductions, scans and sorts do";

/// Whether a scanner block can count on a second block being resident beside it. Any kernel that can be launched fits once on each
/// multiprocessor.
pub fn has_room_for_scanner(device: &Device) -> bool {
    device.backend().launcher().is_some_and(|launcher| launcher.multiprocessors() >= 2)
        && !device.switches().is_forced(ONE_RESIDENT_BLOCK)
}

/// What the launches of one call have in common.
pub(super) struct Kernel {
    pub id: KernelId,
    pub caller: Caller,
    /// See [`Argument::INPUT_BYTES`](devvec_gpu::argument::Argument::INPUT_BYTES).
    pub input_bytes: usize,
    pub bounds: fn(usize) -> Option<Bounds>,
    /// See [`Code::emulate`].
    pub emulate: unsafe fn(usize, *const Header),
    /// The address and size of the parameter, which outlives the hold.
    pub parameter: (*mut Header, usize),
    /// See [`Elastic::extent`](super::Elastic::extent).
    pub length: Option<Length>,
}

/// One call's hold on a GPU. No other call launches there meanwhile, so a plan calls another pipeline only in
/// [`Self::released`].
pub struct Gpu<'a> {
    device: &'a Device,
    launcher: &'a dyn Launcher,
    scope: Option<&'a Scope>,
    workspace: Hold<'a>,
    fixed: *mut Fixed,
    kernel: Kernel,
    sequel: Option<Box<dyn FnOnce() -> Result<()>>>,
    /// Whether a kernel that can fault has been launched outside a scope, and not yet waited for.
    is_unsure: bool,
    /// Whether another library is capturing the stream.
    is_captured: bool,
    /// Whether the plan has taken anything of the workspace's.
    uses_workspace: Cell<bool>,
}

impl<'a> Gpu<'a> {
    pub(super) fn new(device: &'a Device, launcher: &'a dyn Launcher, kernel: Kernel) -> Result<Self> {
        let (scope, is_captured) = (device.scope(), device.memory().is_capturing());
        let mut workspace = Hold::take(device, is_captured)?;
        if let Some(Length { count, scale }) = &kernel.length {
            // SAFETY: no kernel is reading the parameter.
            unsafe { ((*kernel.parameter.0).count, (*kernel.parameter.0).scale) = (count.word.span.start, *scale) };
        }
        let fixed = workspace.fixed(device.memory())?;
        let (sequel, is_unsure, uses_workspace) = Default::default();
        let mut gpu =
            Self { device, launcher, scope, workspace, fixed, kernel, sequel, is_unsure, is_captured, uses_workspace };
        // A captured kernel does not look at the control words.
        if !is_captured {
            gpu.recover()?;
        }
        Ok(gpu)
    }

    /// Puts back what a fault left changed, so that kernels can be launched again. No verdict is open.
    pub(crate) fn recover(&mut self) -> Result<()> {
        if self.workspace.state == State::Unknown {
            self.device.memory().synchronize()?;
            // SAFETY: the report is the workspace's, and no kernel is running that could write it.
            unsafe { self.launcher.report().write(Report::NONE) };
            self.workspace.state = State::Spoilt;
        }
        if self.workspace.state == State::Spoilt {
            // SAFETY: the words are the workspace's.
            unsafe { self.device.memory().zero(self.control().cast(), size_of::<Control>()) }?;
            self.workspace.state = State::Clean;
        }
        Ok(())
    }

    /// Whether the call is deferred, so that the host will not know of a fault in it or before it.
    pub(crate) fn is_deferred(&self) -> bool {
        self.scope.is_some()
    }

    /// Whether the call has inputs beyond those that a source streams, which its closures must then index. The loads for one
    /// position wait for each other there, so a short launch should give each position a thread.
    pub(crate) fn indexes_beside<S: Source>(&self) -> bool {
        self.kernel.input_bytes > S::BYTES
    }

    /// What a block of a phase can have, and its [scratch](devvec_gpu::archive::Record::scratch).
    pub(crate) fn limits(&self, phase: usize) -> Result<(Limits, [u32; 2])> {
        let function = self.launcher.load(&self.code(phase))?;
        Ok((self.launcher.limits(function)?, function.scratch))
    }

    /// Whether a phase can fault.
    pub(crate) fn is_fallible(&self, phase: usize) -> Result<bool> {
        Ok(self.launcher.load(&self.code(phase))?.is_fallible)
    }

    /// Where the first number of the extent is, if the host has only a bound for it.
    pub(crate) fn length(&self) -> Option<&Length> {
        self.kernel.length.as_ref().filter(|length| length.scale > 0)
    }

    /// Comes before a plan itself writes to the workspace.
    pub(crate) fn claim_workspace(&self) -> Result<()> {
        if self.is_captured { Err(Error::in_capture(SHARED_SCRATCH)) } else { Ok(()) }
    }

    /// Leaves work for when the hold has ended, so that it may call other pipelines. It is part of the same call.
    pub(crate) fn afterwards(&mut self, sequel: impl FnOnce() -> Result<()> + 'static) {
        self.sequel = Some(Box::new(sequel));
    }

    /// Ends the hold while `work` runs, so that it may call other pipelines. Nothing that the workspace has lent outlasts this.
    pub(crate) fn released<R>(&mut self, work: impl FnOnce() -> Result<R>) -> Outcome<R> {
        self.claim_workspace()?;
        self.confirm()?;
        self.workspace.release();
        let result = work();
        self.workspace = Hold::take(self.device, self.is_captured)?;
        self.recover()?;
        Ok(result?)
    }

    pub(super) fn finish(mut self) -> Result<()> {
        let sequel = self.sequel.take();
        drop(self);
        sequel.map_or(Ok(()), |sequel| sequel())
    }

    fn control(&self) -> *mut Control {
        self.fixed.wrapping_byte_add(std::mem::offset_of!(Fixed, control)).cast()
    }

    /// A place in the workspace, for a kernel's plan.
    fn lent<T>(&self, place: *mut T) -> *mut T {
        self.uses_workspace.set(true);
        place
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
        (shared / blocks / 256 * 256).saturating_sub(reserved_shared).min(GridSize::MAX_SHARED)
    }

    /// The most shared memory of a block that has a multiprocessor to itself.
    pub(crate) fn most_shared(&self) -> u32 {
        self.capability().block_shared()
    }

    /// For a kernel that follows [`Self::launch_check`].
    pub(crate) fn gate(&self) -> Gate {
        Gate(self.lent(self.control()).cast())
    }

    /// A counter that is zero, and that the kernel must leave so.
    pub(crate) fn counter(&self) -> *mut u32 {
        self.lent(self.control()).wrapping_byte_add(std::mem::offset_of!(Control, counter)).cast()
    }

    /// A word that is zero, and that the kernel must leave so.
    pub(crate) fn best(&self) -> *mut u64 {
        self.lent(self.control()).wrapping_byte_add(std::mem::offset_of!(Control, best)).cast()
    }

    /// For a grid of so many blocks, if they can post to its last.
    pub(crate) fn posts(&self, blocks: usize) -> Posts {
        let board = self.lent(self.control()).wrapping_byte_add(std::mem::offset_of!(Control, board)).cast();
        if (2..=posts::MOST_BLOCKS).contains(&blocks) && has_room_for_scanner(self.device) {
            Posts(board)
        } else {
            Posts::NONE
        }
    }

    /// Scratch that needs no allocation, and how many items it holds. Larger scratch is a `Buffer`.
    pub(crate) fn small_scratch<T>(&self) -> (*mut T, usize) {
        let start = self.lent(self.fixed).cast::<T>().map_addr(|address| address.next_multiple_of(align_of::<T>()));
        (start, (SCRATCH_BYTES - (start.addr() - self.fixed.addr())) / size_of::<T>().max(1))
    }

    /// The state for one launch that scans `T`s over so many tiles, and the number of blocks to launch.
    pub(crate) fn scanner<T>(&mut self, tiles: usize) -> Result<(Scanner, usize)> {
        Self::check_blocks(tiles).and(self.claim_workspace())?;
        let (words, epoch) = self.workspace.words(self.device.memory(), Scanner::words::<T>(tiles))?;
        let blocks = tiles + usize::from(has_room_for_scanner(self.device) && tiles > CHAINED_TILES);
        Ok((Scanner { words, counter: self.counter(), epoch, tiles: tiles as u32 }, blocks))
    }

    /// Where a kernel writes a value for [`Self::receive`].
    pub(crate) fn mailbox<T>(&self) -> *mut T {
        const { assert!(size_of::<T>() <= MAILBOX.size() / 2) };
        self.lent(self.launcher.mailbox()).cast()
    }

    /// Waits, and reads the mailbox.
    ///
    /// # Safety
    /// A kernel has been launched that writes a `T` there.
    pub(crate) unsafe fn receive<T>(&mut self) -> Result<T> {
        self.device.memory().synchronize()?;
        self.settle()?;
        // SAFETY: the caller's kernel has ended, and was not skipped.
        Ok(unsafe { self.mailbox::<T>().read() })
    }

    /// `Ok` if all the launches so far have run and succeeded. In a deferred call this may have to wait.
    pub(crate) fn settle(&mut self) -> Result<()> {
        let Some(scope) = self.scope else { return Ok(()) };
        scope.note_wait();
        self.workspace.settle(self.device.managed()).and_then(|()| scope.outcome())
    }

    /// `Ok` if a grid can have so many blocks.
    pub(crate) fn check_blocks(blocks: usize) -> Result<()> {
        match i32::try_from(blocks) {
            Ok(_) => Ok(()),
            Err(_) => Err(Error::invalid(format!("the input needs {blocks} blocks, more than a GPU can launch"))),
        }
    }

    /// Launches a phase. So that no later phase runs after a fault, this waits for a kernel that can raise one, unless the call
    /// is deferred and the gate sees to that.
    ///
    /// # Safety
    /// The plan is the program's, and with the grid it is what the phase needs.
    #[inline]
    pub(crate) unsafe fn launch<Plan: Copy>(&mut self, phase: usize, grid: GridSize, plan: Plan) -> Outcome<()> {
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
        grid: GridSize,
        plan: Plan,
        may_fault: bool,
    ) -> Outcome<()> {
        assert!(
            grid.blocks > 0
                && (self.kernel.bounds)(phase).is_some_and(|most| grid.threads <= most.threads)
                && grid.shared <= self.launcher.capability().block_shared(),
            "{grid:?}"
        );
        Self::check_blocks(grid.blocks)?;
        // SAFETY: the caller vouches for the plan and the grid.
        unsafe {
            self.write_plan(plan);
            self.launch_planned(phase, grid.into(), may_fault)
        }
    }

    /// [`Self::launch`] of a user's own kernel, in a shape that is within its [limits](Self::limits).
    ///
    /// # Safety
    /// As for [`Self::launch`].
    #[inline]
    pub(crate) unsafe fn launch_shaped<Plan: Copy>(&mut self, shape: Shape, plan: Plan) -> Outcome<()> {
        // SAFETY: the caller vouches for the plan and the shape.
        unsafe {
            self.write_plan(plan);
            self.launch_planned(0, shape, true)
        }?;
        self.confirm()
    }

    /// Sets the plan. A launch with a shorter one leaves the rest of it, which is how a program adds to that of another.
    ///
    /// # Safety
    /// The plan is the program's.
    #[inline]
    pub(crate) unsafe fn write_plan<Plan: Copy>(&mut self, plan: Plan) {
        // SAFETY: `layout` has checked that the program's plan fits, and no kernel is reading the parameter.
        unsafe { (&raw mut (*self.kernel.parameter.0).plan).cast::<Plan>().write(plan) }
    }

    fn code(&self, phase: usize) -> Code {
        let (&Kernel { id, emulate, .. }, is_sm_90) = (&self.kernel, self.capability().is_sm_90);
        Code {
            kernel: KernelId { phase, ..id },
            is_sm_90,
            start: match self.kernel.length {
                Some(_) => Start::Counted,
                None if self.is_deferred() => Start::Gated,
                None => Start::Plain,
            },
            alarm: self.control().cast(),
            emulate,
        }
    }

    /// How many blocks of a phase, of this size, the whole GPU runs at once.
    pub(crate) fn resident_blocks(&self, phase: usize, threads: u32, shared: u32) -> Result<usize> {
        let each = self
            .launcher
            .resident_blocks(self.launcher.load(&self.code(phase))?, GridSize { blocks: 1, threads, shared })?;
        Ok(each.max(1) * self.multiprocessors())
    }

    /// Sets what the kernels compare their program's extent with, and the table of its expansion.
    pub(super) fn bind(&mut self, table: *const Group, extent: [usize; 2]) {
        // SAFETY: the parameter outlives this hold, and no kernel is reading it.
        unsafe { (*self.kernel.parameter.0).bind(table, extent) }
    }

    unsafe fn launch_planned(&mut self, phase: usize, shape: Shape, may_fault: bool) -> Outcome<()> {
        let code = self.code(phase);
        let (function, may_overlap) = (self.launcher.load(&code)?, self.is_deferred() && !self.is_captured);
        if self.is_captured && function.is_fallible {
            return Err(Error::in_capture("a kernel that can fault").into());
        } else if self.uses_workspace.get() {
            self.claim_workspace()?;
        }
        let (job, is_fallible) = (Job { code, function, shape, may_overlap }, function.is_fallible && may_fault);
        let (memory, (header, bytes)) = (self.device.managed(), self.kernel.parameter);
        let Some(scope) = self.scope else {
            self.is_unsure |= is_fallible;
            // The emulator finds faults at once, also where the PTX has none.
            let known = std::mem::replace(&mut self.workspace.state, State::Unknown);
            // SAFETY: the caller has written the plan, which with the grid is what the phase needs.
            unsafe { memory.launch(job, (header, bytes), None) }?;
            self.workspace.state = if self.is_unsure { State::Unknown } else { known };
            return Ok(());
        };
        if scope.failure().is_some() {
            return Ok(());
        }
        let enlisted =
            scope.enlist(is_fallible.then_some(Site { kernels: code.kernel.kernels, caller: self.kernel.caller }));
        let verdict = enlisted.as_ref().map(|(verdict, _)| &**verdict);
        if self.workspace.verdict.is_none() {
            self.workspace.verdict = verdict.cloned();
        }
        let gate = if verdict.is_some_and(|verdict| verdict.is_fallible()) { Gate(code.alarm) } else { Gate::NONE };
        // SAFETY: as above, and no kernel is reading the parameter.
        unsafe {
            ((*header).gate, (*header).call) = (gate, enlisted.as_ref().map_or(0, |enlisted| enlisted.1));
            memory.launch(job, (header, bytes), verdict).inspect_err(|_| self.workspace.state = State::Unknown)
        }
    }

    /// Waits if a kernel that has been launched outside a scope can fault, and gives its fault.
    pub(crate) fn confirm(&mut self) -> Outcome<()> {
        if std::mem::take(&mut self.is_unsure) {
            self.device.memory().synchronize()?;
            if self.launcher.has_report() {
                // SAFETY: the kernel has ended, and the report is the workspace's.
                let report = unsafe { self.launcher.report().replace(Report::NONE) };
                self.workspace.state = State::Spoilt;
                return Err(Stop::Fault(self.kernel.id.kernels.fault(&report), None));
            }
            self.workspace.state = State::Clean;
        }
        Ok(())
    }
}

impl Drop for Gpu<'_> {
    fn drop(&mut self) {
        if self.device.managed().is_wiping() && self.workspace.is_held() {
            self.device.managed().flush();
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
