//! One call of a pipeline: from its launcher's arguments to its program running on a back end.
//!
//! The body runs first with blind slices, which checks it and gives the lengths. On the CPU it then runs again with
//! readable ones, and that program does the work. On a GPU the blind program plans the launches, and every thread runs
//! the body for itself.

#![allow(missing_docs, missing_debug_implementations, clippy::missing_safety_doc)]

use std::any::{TypeId, type_name};
use std::mem::MaybeUninit;
use std::ptr;

use devvec_gpu::kernel::{Slice, SliceMut};
use devvec_gpu::program::{self, Argument, Header, Launch, Program};

use crate::backend::{KernelId, Kernels, refuse_in_kernel, unwind};
use crate::error::Outcome;
use crate::{Device, DeviceSlice, DeviceVec, Element, Error, Result};

mod gpu;
mod output;
mod to;

pub use gpu::Gpu;
pub use output::Output;

/// The host half of a program that gives a value, or nothing.
///
/// For both methods, the program has passed its check, and its slices are on the device.
pub trait Execute: Program {
    /// Plans and launches the kernels. This must not read the source.
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<Self::Value>;

    /// Does the work with rayon.
    unsafe fn on_cpu(&self, device: &Device) -> Outcome<Self::Value>;
}

/// The host half of a program that fills one or two [`Output`]s, whether those are new vectors or the caller's slices.
///
/// The methods are as those of [`Execute`], and need an output for each of `Items`.
pub trait Produce: Program {
    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut [Output]) -> Outcome<()>;

    unsafe fn produce_on_cpu(&self, device: &Device, outputs: &mut [Output]) -> Outcome<()>;
}

/// Where a program runs.
enum Target<'a, 'b> {
    Gpu(&'a mut Gpu<'b>),
    Cpu(&'a Device),
}

/// What a launcher uses. Its `unsafe` methods need the kernels to have been compiled from the same `body`, and the
/// slices among the arguments to have come from this call.
pub struct Call {
    device: Device,
    kernels: &'static Kernels,
    instance: usize,
}

impl Call {
    /// `Instance` stands for the generic arguments, which must be among those that the pipeline was compiled for.
    #[inline]
    pub fn new<Instance: 'static>(device: &Device, kernels: &'static Kernels, instances: &[TypeId]) -> Result<Self> {
        let Some(instance) = instances.iter().position(|&listed| listed == TypeId::of::<Instance>()) else {
            let types = type_name::<Instance>().split_once('<').map_or("", |(_, types)| types);
            return Err(kernels.error(format!("<{types} is not among the types listed in its `#[pipeline(..)]`")));
        };
        Ok(Self { device: device.clone(), kernels, instance })
    }

    pub fn slice<'a, T: Element>(&self, slice: &'a DeviceSlice<T>) -> Result<Slice<'a, T>> {
        self.device.check_same(slice.device())?;
        // SAFETY: the borrow keeps the items until the work is queued, and later changes come after it in the stream.
        Ok(unsafe { Slice::from_raw_parts(slice.span.start, slice.len()) })
    }

    pub fn slice_mut<'a, T: Element>(&self, slice: &'a mut DeviceSlice<T>) -> Result<SliceMut<'a, T>> {
        self.device.check_same(slice.device())?;
        // SAFETY: as in `slice`.
        Ok(unsafe { SliceMut::from_raw_parts(slice.span.start, slice.len()) })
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
        outputs: &mut [Output],
    ) -> Result<()> {
        outputs.iter().try_for_each(|output| output.check_device(&self.device))?;
        // SAFETY: as in `run`.
        unsafe {
            self.dispatch(arguments, body, |program, target| match target {
                Target::Gpu(gpu) => program.produce_on_gpu(gpu, outputs),
                Target::Cpu(device) => program.produce_on_cpu(device, outputs),
            })
        }
    }

    #[inline]
    pub unsafe fn collect<A: Argument, P: Produce<Items = (T,)>, T: Element>(
        self,
        arguments: A,
        body: impl Fn(A) -> P,
    ) -> Result<DeviceVec<T>> {
        // SAFETY: passed on to the caller, and the program makes `T`s.
        unsafe { Output::new_vec(&self.device.clone(), |outputs| self.produce(arguments, body, outputs)) }
    }

    #[inline]
    pub unsafe fn collect_two<A: Argument, P: Produce<Items = (T, U)>, T: Element, U: Element>(
        self,
        arguments: A,
        body: impl Fn(A) -> P,
    ) -> Result<(DeviceVec<T>, DeviceVec<U>)> {
        // SAFETY: passed on to the caller, and the program makes `T`s and `U`s.
        unsafe { Output::new_vecs(&self.device.clone(), |outputs| self.produce(arguments, body, outputs)) }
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
        let outcome = unwind::catch(|| {
            // SAFETY: arguments have nothing to drop, and of the programs made from copies of them only one at a time
            // touches memory, but for the threads of a launch, which the kernels keep apart.
            let mut blind = unsafe { ptr::read(&arguments) };
            blind.blind();
            let planner = body(blind);
            planner.check().map_err(Error::misuse)?;

            let Some(launcher) = self.device.backend().launcher() else {
                let program = body(arguments);
                program.check().map_err(Error::misuse)?;
                return work(&program, Target::Cpu(&self.device));
            };
            let header = Header { extent: planner.extent(), plan: [MaybeUninit::uninit(); _] };
            let mut launch = Launch { header, arguments };
            let launch = &raw mut launch;
            // SAFETY: as above, and `Gpu::launch` has written the plan by the time that a thread runs.
            let emulate = |phase| unsafe { emulate(phase, launch.read(), &body) };
            let (layout, instance) = (const { program::layout::<A, P>().hash }, self.instance);
            let kernel = KernelId { kernels: self.kernels, instance, phase: 0, layout };
            let mut gpu = Gpu::new(&self.device, launcher, kernel, P::PHASES, launch.cast(), &emulate)?;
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
                _ => program::enter::<3, _, _>(launch, body),
            }
        }
    }
}
