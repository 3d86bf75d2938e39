//! One call of a pipeline: from its launcher's arguments to its program running on a back end.
//!
//! The body runs first with blind slices, which checks it and gives the lengths. On the CPU it then runs again with
//! readable ones, and that program does the work. On a GPU the blind program plans the launches, and every thread runs
//! the body for itself.

#![allow(missing_docs, missing_debug_implementations, clippy::missing_safety_doc)]

use std::any::{TypeId, type_name};
use std::cell::OnceCell;
use std::panic::Location;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use devvec_gpu::argument::Argument;
use devvec_gpu::program::{self, Header, Launch, Program};

use crate::backend::{KernelId, Kernels, generic_arguments, log, refuse_in_kernel, unwind};
use crate::count::{Count, Length};
use crate::error::{Outcome, Stop};
use crate::verdict::{Failure, Site};
use crate::{Caller, Device, DeviceKind, DeviceSlice, Error, Result};

mod elastic;
mod expansion;
mod gpu;
mod hold;
mod lend;
mod output;
mod packed;
mod to;

use elastic::{Elastic, Sample};
pub use gpu::Gpu;
use gpu::Kernel;
pub use lend::{Host, Lend, Prepared, device_of, lend};
pub use output::{Outputs, Vectors};

/// The host half of a program that gives a value, or nothing.
///
/// For both methods, the program has passed its check, and its slices are on the device.
pub trait Execute: Program {
    /// For a program that was made with a guess of a length that is on the device, whether its slices suit that.
    fn suits_count(&self) -> bool {
        true
    }

    /// Plans and launches the kernels. This must not read the source.
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<Self::Value>;

    /// Does the work with rayon.
    unsafe fn on_cpu(&self, device: &Device) -> Outcome<Self::Value>;
}

/// The host half of a program that fills [`Outputs`], whether those are new vectors or the caller's slices.
///
/// The methods are as those of [`Execute`], and the outputs are on the same device.
pub trait Produce: Program {
    /// Whether the number of results depends on the data.
    const IS_COUNTED: bool = false;

    /// Whether that number stays on the device.
    const LEAVES_COUNT: bool = false;

    /// The number of results, or a bound if they are counted.
    fn results(&self) -> usize {
        self.extent()[0]
    }

    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<Self::Items>) -> Outcome<()>;

    unsafe fn produce_on_cpu(&self, device: &Device, outputs: &mut Outputs<Self::Items>) -> Outcome<()>;
}

/// Where a program runs.
enum Target<'a, 'b> {
    Gpu(&'a mut Gpu<'b>),
    Cpu(&'a Device),
    /// Nowhere, since a deferred call has failed. One that needs no value from the program does not say so yet.
    Skipped(Error),
}

/// What a launcher uses. Its `unsafe` methods need the kernels to have been compiled from the same `body`, and the
/// arguments to have been lent to its device.
pub struct Call {
    device: Device,
    kernels: &'static Kernels,
    instance: usize,
    instance_name: &'static str,
    caller: Caller,
    /// The one count on the device that its slices' lengths may rest on.
    count: OnceCell<Arc<Count>>,
}

impl Call {
    /// `Instance` stands for the generic arguments, which must be among those that the pipeline was compiled for.
    #[inline]
    #[track_caller]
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
        device.scope().inspect(|scope| scope.note_use(ptr::from_ref(kernels).addr(), instance));
        let caller = Caller::new(kernels.name(), Some(Location::caller()).filter(|_| !kernels.is_shipped));
        Ok(Self {
            device: device.clone(),
            kernels,
            instance,
            instance_name: type_name::<Instance>(),
            caller,
            count: OnceCell::new(),
        })
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// `Ok` if the items are on the call's device, and may be used.
    #[inline]
    pub(crate) fn check_lendable<T>(&self, items: &DeviceSlice<T>) -> Result<()> {
        self.device.check_same(items.device()).and_then(|()| items.span.check_lendable())
    }

    /// Whether the call can leave this count on the device. It can only the first that it is asked about.
    fn adopts(&self, count: &Arc<Count>) -> bool {
        Arc::ptr_eq(self.count.get_or_init(|| count.clone()), count)
    }

    #[inline]
    pub unsafe fn act<A: Argument, P: Execute<Value = ()>>(self, arguments: A, body: impl Fn(A) -> P) -> Result<()> {
        // SAFETY: the two methods have the same conditions.
        unsafe { self.execute(arguments, body, |_| Ok(())) }
    }

    #[inline]
    pub unsafe fn run<A: Argument, P: Execute>(self, arguments: A, body: impl Fn(A) -> P) -> Result<P::Value> {
        self.ask()?;
        // SAFETY: the two methods have the same conditions.
        unsafe { self.execute(arguments, body, Err) }
    }

    #[inline]
    unsafe fn execute<A: Argument, P: Execute>(
        self,
        mut arguments: A,
        body: impl Fn(A) -> P,
        skipped: impl Fn(Error) -> Result<P::Value>,
    ) -> Result<P::Value> {
        let elastic = self.elastic(&mut arguments, &body, |program| program.suits_count().then_some(0), |_| true)?;
        // SAFETY: passed on to the caller, and `dispatch` checks the program.
        unsafe {
            self.dispatch((arguments, elastic), body, |program, target| match target {
                Target::Gpu(gpu) => program.on_gpu(gpu),
                Target::Cpu(device) => program.on_cpu(device),
                Target::Skipped(failure) => Ok(skipped(failure)?),
            })
        }
    }

    #[inline]
    pub unsafe fn produce<A: Argument, P: Produce>(
        self,
        mut arguments: A,
        body: impl Fn(A) -> P,
        outputs: &mut Outputs<P::Items>,
    ) -> Result<()> {
        self.device.check_same(outputs.device())?;
        outputs.set_may_repeat(self.kernels.is_shipped);
        if P::LEAVES_COUNT {
            outputs.leave_count();
        }
        let gives_count = P::IS_COUNTED && !outputs.leaves_count();
        let gives_value = gives_count || outputs.is_on_host();
        if gives_value {
            self.ask()?;
        }
        let results = |program: &P| (!gives_count).then(|| if P::IS_COUNTED { 0 } else { program.results() });
        let suits = |elastic: &Elastic| outputs.take_on(Some(&elastic.extent).filter(|_| elastic.results_follow));
        let elastic = self.elastic(&mut arguments, &body, results, suits)?;
        if elastic.is_none() {
            outputs.learn_len()?;
        }
        // SAFETY: as in `execute`. New vectors that a skipped call leaves unwritten get a taint, and so are never read.
        unsafe {
            self.dispatch((arguments, elastic), body, |program, target| match target {
                Target::Gpu(gpu) => program.produce_on_gpu(gpu, outputs),
                Target::Cpu(device) => program.produce_on_cpu(device, outputs),
                Target::Skipped(failure) if gives_value => Err(failure.into()),
                Target::Skipped(_) => Ok(outputs.reserve(program.results()).map(drop)?),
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

    /// Comes before a program that gives the host a value.
    fn ask(&self) -> Result<()> {
        self.device.ask(self.caller)?;
        if self.device.kind() == DeviceKind::Cpu {
            self.device.managed().tally.waits.add_one();
        }
        Ok(())
    }

    /// How the call depends on the count that it has adopted, if it can leave that on the device. If not, this waits for the count
    /// and gives it to the arguments. `results` gives the length of a program's results, unless it needs the count on the host.
    #[inline]
    fn elastic<A: Argument, P: Program>(
        &self,
        arguments: &mut A,
        body: &impl Fn(A) -> P,
        results: impl Fn(&P) -> Option<usize>,
        suits: impl FnOnce(&Elastic) -> bool,
    ) -> Result<Option<Elastic>> {
        let Some(count) = self.count.get() else { return Ok(None) };
        if const { P::IS_ELASTIC } && gpu::has_room_for_scanner(&self.device) {
            let sample = |count| {
                let mut program = None;
                _ = unwind::catch(|| {
                    program = Some(body(blind(arguments, Some(count)))).filter(|own| own.check().is_ok())
                });
                program.and_then(|program| Some(Sample { extent: program.extent(), results: results(&program)? }))
            };
            let elastic = elastic::rule(count.bound, &sample).map(|(scale, results_follow)| Elastic {
                extent: Length { count: count.clone(), scale },
                results_follow,
            });
            if let Some(elastic) = elastic.filter(suits) {
                return Ok(Some(elastic));
            }
        }
        arguments.set_count(count.get()?);
        Ok(None)
    }

    #[inline]
    unsafe fn dispatch<A: Argument, P: Program, B: Fn(A) -> P, R>(
        &self,
        (arguments, elastic): (A, Option<Elastic>),
        body: B,
        mut work: impl FnMut(&P, Target) -> Outcome<R>,
    ) -> Result<R> {
        let _range = crate::nvtx::Range::start(|| self.kernels.name());
        refuse_in_kernel()?;
        let (&Self { kernels, instance, instance_name, .. }, layout) = (self, const { program::layout::<A, P>().hash });
        let id = KernelId { kernels, instance, instance_name, phase: 0, layout };
        if log::lists(kernels) && self.device.kind() != DeviceKind::Cuda {
            log::without_gpu(id);
        }
        let length = elastic.map(|elastic| elastic.extent);
        let outcome = unwind::catch(|| {
            let mut planner = body(blind(&arguments, length.as_ref().map(|length| length.count.bound)));
            planner.check().map_err(Error::misuse)?;
            let failure = match (self.failure(), self.device.backend().launcher()) {
                (Some(failure), _) => failure,
                (None, None) => {
                    let on_cpu = || {
                        let mut program = body(arguments);
                        program.check().map_err(Error::misuse)?;
                        // SAFETY: the program has passed its check, and the table is kept until it has run.
                        let _table = unsafe { expansion::on_cpu(&mut program, &self.device) }?;
                        work(&program, Target::Cpu(&self.device))
                    };
                    self.device.managed().tally.launches.add_one();
                    match unwind::catch(on_cpu).flatten() {
                        Ok(result) => return Ok(result),
                        Err(stop) => self.defer(stop)?,
                    }
                }
                (None, Some(launcher)) => {
                    let mut launch = Launch { header: Header::new(planner.extent()), arguments };
                    let (bounds, emulate, caller) = (program::bounds::<P>, emulate::<A, P, B>, self.caller);
                    let parameter = ((&raw mut launch).cast(), size_of::<Launch<A>>());
                    let mut gpu = Gpu::new(
                        &self.device,
                        launcher,
                        Kernel { id, caller, input_bytes: A::INPUT_BYTES, bounds, emulate, parameter, length },
                    )?;
                    // SAFETY: the program has passed its check, and the table is kept until its launches are queued.
                    let _table = unsafe { expansion::on_gpu(&mut planner, &mut gpu) }?;
                    let result = work(&planner, Target::Gpu(&mut gpu))?;
                    gpu.finish()?;
                    return Ok(result);
                }
            };
            work(&planner, Target::Skipped(failure))
        });
        outcome.flatten().map_err(|stop| stop.into_error(self.kernels.is_shipped))
    }

    /// The failure that keeps this thread's calls from doing anything, if the host knows of one. After a loop's stop, a GPU's calls
    /// are still planned and only their launches are dropped, so that those rounds look to `repeat_until` like the earlier ones.
    fn failure(&self) -> Option<Error> {
        let scope = self.device.scope()?;
        if self.device.kind() == DeviceKind::Cpu { scope.outcome() } else { scope.check() }.err()
    }

    /// Makes a fault on the CPU the failure of this thread's scope, as it would be on a GPU, and gives that. Anything else stays
    /// the call's own.
    fn defer(&self, stop: Stop) -> Outcome<Error> {
        match (stop, self.device.scope()) {
            (Stop::Fault(fault, message), Some(scope)) => {
                let failure =
                    Failure::of(fault, message, scope.site(Site { kernels: self.kernels, caller: self.caller }), 0);
                let error = failure.error();
                scope.fail(failure);
                Ok(error)
            }
            (stop, _) => Err(stop),
        }
    }
}

/// A copy of the arguments for a run of the body that only plans, with this count for a length that is on the device.
#[inline(always)]
fn blind<A: Argument>(arguments: &A, count: Option<usize>) -> A {
    // SAFETY: arguments have nothing to drop, and a program that is made of blind ones touches no memory.
    let mut blind = unsafe { ptr::read(arguments) };
    count.inspect(|&count| blind.set_count(count));
    blind.blind();
    blind
}

/// One emulated thread. Without the emulator, this keeps the kernels out of the host's code.
///
/// # Safety
/// The parameter is a launch of this phase, of a call that was given a `B`. Its threads' programs are kept apart by the kernels.
unsafe fn emulate<A: Argument, P: Program, B: Fn(A) -> P>(phase: usize, parameter: *const Header) {
    const { assert!(size_of::<B>() == 0, "a pipeline's body captures nothing") };
    if const { cfg!(feature = "emulator") } {
        // SAFETY: the caller vouches for the launch, which may outlive its call. So may the body, since it has no bytes.
        unsafe {
            let (launch, body) = (parameter.cast::<Launch<A>>().read(), NonNull::<B>::dangling().as_ref());
            match phase {
                0 => program::enter::<0, _, _>(launch, body),
                1 => program::enter::<1, _, _>(launch, body),
                2 => program::enter::<2, _, _>(launch, body),
                3 => program::enter::<3, _, _>(launch, body),
                4 => program::enter::<4, _, _>(launch, body),
                5 => program::enter::<5, _, _>(launch, body),
                6 => program::enter::<6, _, _>(launch, body),
                7 => program::enter::<7, _, _>(launch, body),
                8 => program::enter::<8, _, _>(launch, body),
                _ => program::enter::<9, _, _>(launch, body),
            }
        }
    }
}
