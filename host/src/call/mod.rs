//! One call of a pipeline: from its launcher's arguments to its program running on a back end.
//!
//! The body runs first with blind slices, which checks it and gives the lengths. On the CPU it then runs again with
//! readable ones, and that program does the work. On a GPU the blind program plans the launches, and every thread runs
//! the body for itself.

#![allow(missing_docs, missing_debug_implementations, clippy::missing_safety_doc)]

use std::any::{TypeId, type_name};
use std::mem::MaybeUninit;
use std::ptr;

use devvec_gpu::argument::Argument;
use devvec_gpu::program::{self, Header, Launch, Program};

use crate::backend::{KernelId, Kernels, generic_arguments, log, refuse_in_kernel, unwind};
use crate::error::Outcome;
use crate::{Device, DeviceKind, Error, Result};

mod expansion;
mod gpu;
mod lend;
mod output;
mod to;

pub use gpu::Gpu;
pub use lend::{Host, Lend, Prepared, device_of, lend};
pub use output::{Outputs, Vectors};

/// The host half of a program that gives a value, or nothing.
///
/// For both methods, the program has passed its check, and its slices are on the device.
pub trait Execute: Program {
    /// Plans and launches the kernels. This must not read the source.
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<Self::Value>;

    /// Does the work with rayon.
    unsafe fn on_cpu(&self, device: &Device) -> Outcome<Self::Value>;
}

/// The host half of a program that fills [`Outputs`], whether those are new vectors or the caller's slices.
///
/// The methods are as those of [`Execute`], and the outputs are on the same device.
pub trait Produce: Program {
    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<Self::Items>) -> Outcome<()>;

    unsafe fn produce_on_cpu(&self, device: &Device, outputs: &mut Outputs<Self::Items>) -> Outcome<()>;
}

/// Where a program runs.
enum Target<'a, 'b> {
    Gpu(&'a mut Gpu<'b>),
    Cpu(&'a Device),
}

/// What a launcher uses. Its `unsafe` methods need the kernels to have been compiled from the same `body`, and the
/// arguments to have been lent to its device.
pub struct Call {
    device: Device,
    kernels: &'static Kernels,
    instance: usize,
    instance_name: &'static str,
}

impl Call {
    /// `Instance` stands for the generic arguments, which must be among those that the pipeline was compiled for.
    #[inline]
    pub fn new<Instance: 'static>(
        device: Option<&Device>,
        kernels: &'static Kernels,
        instances: &[TypeId],
    ) -> Result<Self> {
        let Some(instance) = instances.iter().position(|&listed| listed == TypeId::of::<Instance>()) else {
            let types = generic_arguments(type_name::<Instance>());
            return Err(kernels.error(format!("{types} is not among the types listed in its `#[pipeline(..)]`")));
        };
        let device = device.ok_or_else(|| kernels.error("none of its arguments is on a device"))?;
        Ok(Self { device: device.clone(), kernels, instance, instance_name: type_name::<Instance>() })
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    #[inline]
    pub unsafe fn run<A: Argument, P: Execute>(self, arguments: A, body: impl Fn(A) -> P) -> Result<P::Value> {
        // SAFETY: passed on to the caller, and `dispatch` checks the program.
        unsafe {
            self.dispatch(arguments, body, |program, target| match target {
                Target::Gpu(gpu) => program.on_gpu(gpu),
                Target::Cpu(device) => program.on_cpu(device),
            })
        }
    }

    #[inline]
    pub unsafe fn produce<A: Argument, P: Produce>(
        self,
        arguments: A,
        body: impl Fn(A) -> P,
        outputs: &mut Outputs<P::Items>,
    ) -> Result<()> {
        self.device.check_same(outputs.device())?;
        outputs.set_may_repeat(self.kernels.is_shipped);
        // SAFETY: as in `run`.
        unsafe {
            self.dispatch(arguments, body, |program, target| match target {
                Target::Gpu(gpu) => program.produce_on_gpu(gpu, outputs),
                Target::Cpu(device) => program.produce_on_cpu(device, outputs),
            })
        }
    }

    #[inline]
    pub unsafe fn collect<A: Argument, P: Produce<Items: Vectors>>(
        self,
        arguments: A,
        body: impl Fn(A) -> P,
    ) -> Result<<P::Items as Vectors>::Vectors> {
        // SAFETY: passed on to the caller.
        Outputs::collect(&self.device.clone(), |outputs| unsafe { self.produce(arguments, body, outputs) })
    }

    #[inline]
    unsafe fn dispatch<A: Argument, P: Program, R>(
        &self,
        arguments: A,
        body: impl Fn(A) -> P,
        work: impl FnOnce(&P, Target) -> Outcome<R>,
    ) -> Result<R> {
        let _range = crate::nvtx::Range::start(|| self.kernels.name());
        refuse_in_kernel()?;
        let (&Self { kernels, instance, instance_name, .. }, layout) = (self, const { program::layout::<A, P>().hash });
        let kernel = KernelId { kernels, instance, instance_name, phase: 0, layout };
        if log::lists(kernels) && self.device.kind() != DeviceKind::Cuda {
            log::without_gpu(kernel);
        }
        let outcome = unwind::catch(|| {
            // SAFETY: arguments have nothing to drop, and of the programs made from copies of them only one at a time
            // touches memory, but for the threads of a launch, which the kernels keep apart.
            let mut blind = unsafe { ptr::read(&arguments) };
            blind.blind();
            let mut planner = body(blind);
            planner.check().map_err(Error::misuse)?;

            let Some(launcher) = self.device.backend().launcher() else {
                let mut program = body(arguments);
                program.check().map_err(Error::misuse)?;
                // SAFETY: the program has passed its check, and the table is kept until it has run.
                let _table = unsafe { expansion::on_cpu(&mut program, &self.device) }?;
                return work(&program, Target::Cpu(&self.device));
            };
            let header = Header { extent: planner.extent(), plan: [MaybeUninit::uninit(); _] };
            let mut launch = Launch { header, arguments };
            let launch = &raw mut launch;
            // SAFETY: as above, and `Gpu::launch` has written the plan by the time that a thread runs.
            let emulate = |phase| unsafe { emulate(phase, launch.read(), &body) };
            let mut gpu = Gpu::new(&self.device, launcher, kernel, program::bounds::<P>, launch.cast(), &emulate)?;
            // SAFETY: the program has passed its check, and the table is kept until its launches are queued.
            let _table = unsafe { expansion::on_gpu(&mut planner, &mut gpu) }?;
            let result = work(&planner, Target::Gpu(&mut gpu))?;
            gpu.finish()?;
            Ok(result)
        });
        outcome.flatten().map_err(|stop| stop.into_error(self.kernels.is_shipped))
    }
}

/// One emulated thread. Without the emulator, this keeps the kernels out of the host's code.
#[inline]
unsafe fn emulate<A: Argument, P: Program>(phase: usize, launch: Launch<A>, body: impl Fn(A) -> P) {
    if const { cfg!(feature = "emulator") } {
        // SAFETY: passed on to the caller.
        unsafe {
            match phase {
                0 => program::enter::<0, _, _>(launch, body),
                1 => program::enter::<1, _, _>(launch, body),
                2 => program::enter::<2, _, _>(launch, body),
                3 => program::enter::<3, _, _>(launch, body),
                4 => program::enter::<4, _, _>(launch, body),
                5 => program::enter::<5, _, _>(launch, body),
                _ => program::enter::<6, _, _>(launch, body),
            }
        }
    }
}
