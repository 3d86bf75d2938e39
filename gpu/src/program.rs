//! What the last step of a pipeline is to the machinery that launches it, and what crosses to the GPU.

use core::marker::PhantomData;
use core::mem::{ManuallyDrop, MaybeUninit};

use crate::argument::Argument;
use crate::fault::{Gate, Misuse};
use crate::fingerprint::Fingerprint;
use crate::kernels::expand;
use crate::machine;
use crate::source::{Expansion, Group, Never};

/// The most phases that a program can have: `#[pipeline]` makes this many entries, and the unused ones are dropped.
/// The last two are those of [`expand`].
pub const MAX_PHASES: usize = 10;

/// The launch bounds of one phase.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// The most threads in a block. Zero leaves the compiler free to use so many registers that a large block cannot run.
    pub threads: u32,
    /// So many such blocks must fit a multiprocessor, which caps the registers. Zero leaves that to the compiler.
    pub blocks: u32,
}

/// An algorithm with its inputs and outputs: the value of a pipeline's body.
///
/// The body runs on the host, which plans launches from it, and again in every GPU thread.
pub trait Program: Sized {
    /// What a call returns, if the pipeline is an `Action` or a `Reduction`.
    type Value;

    /// The item type of each new vector, as a tuple, if the pipeline is a `Collection` or `Collections`.
    type Items;

    /// What the host decides for a launch: `repr(C)`, at most 128 bytes of numbers and device addresses.
    type Plan: Copy;

    /// The kernels that the algorithm has.
    const PHASES: &'static [Bounds];

    /// The types that the host reads back, and the sizes of those that it only makes room for.
    const LAYOUT: Fingerprint;

    /// The layout of the entries of [`Self::expansion`], if there is one.
    const EXPANSION: Option<Fingerprint> = None;

    /// For a kernel so short that a second copy costs little, the bytes that it streams for each position. Its closures index
    /// whatever inputs it has beyond those. See [`enter`].
    const STREAMED_BYTES: usize = usize::MAX;

    /// Whether the plan rests on any lengths, which each thread must then compare with the host's.
    const HAS_EXTENT: bool = true;

    /// Whether the first number of the extent may turn out less than the host planned for, because a length is on the device.
    const IS_ELASTIC: bool = false;

    /// Cuts a plan down to the extent that an [elastic](Self::IS_ELASTIC) program has turned out to have, and says whether this
    /// block has any work left.
    ///
    /// # Safety
    /// As for [`Self::run`], but the plan is for this extent or a greater one.
    #[inline(always)]
    unsafe fn fit<const PHASE: usize>(&self, _: &mut Self::Plan) -> bool {
        true
    }

    /// The `flat_map` in the program's source. The first number of the extent is then its number of outputs.
    #[inline(always)]
    fn expansion(&mut self) -> Option<&mut impl Expansion> {
        None::<&mut Never>
    }

    /// Finds what the lengths alone show to be wrong.
    fn check(&self) -> Result<(), Misuse>;

    /// The lengths that the plan rests on.
    fn extent(&self) -> [usize; 2];

    /// One GPU thread's share of a phase.
    ///
    /// # Safety
    /// [`Self::check`] has passed, and the plan, grid and shared memory are what this program's host half made for
    /// this extent.
    unsafe fn run<const PHASE: usize>(&self, plan: Self::Plan);

    /// [`Self::run`], for a program that is faster if it can ask about the arguments that it was made of.
    ///
    /// # Safety
    /// As for [`Self::run`].
    #[inline(always)]
    unsafe fn run_given<const PHASE: usize>(&self, plan: Self::Plan, _: &impl Argument) {
        // SAFETY: the two methods have the same conditions.
        unsafe { self.run::<PHASE>(plan) }
    }
}

/// Gives a program the expansion of one of its fields, which is a source or a program of this type.
macro_rules! expands_as {
    ($field:tt: $type:ty) => {
        const EXPANSION: Option<Fingerprint> = <$type>::EXPANSION;

        #[inline(always)]
        fn expansion(&mut self) -> Option<&mut impl crate::source::Expansion> {
            self.$field.expansion()
        }
    };
}
pub(crate) use expands_as;

/// The launch bounds of a phase, if the program has it.
pub const fn bounds<P: Program>(phase: usize) -> Option<Bounds> {
    if phase < P::PHASES.len() {
        Some(P::PHASES[phase])
    } else if phase >= expand::LIST && P::EXPANSION.is_some() {
        Some(expand::BOUNDS)
    } else {
        None
    }
}

/// The part of a kernel's parameter that is the same for all.
#[repr(C)]
pub struct Header {
    /// [`Program::extent`] as the host saw it.
    pub extent: [usize; 2],
    /// In a deferred call, shut once an earlier one has faulted.
    pub gate: Gate,
    /// For the [counted](machine::is_counted) variant, the number that [`Argument::set_count`] is to get.
    pub count: *const usize,
    /// If this is not zero, the extent's first number is so many times that count.
    pub scale: u32,
    /// The number of a deferred call.
    pub call: u32,
    /// If this is 1 and not 0, the next launch of a graph may start as soon as this one has waited for the one before.
    pub lets_next_start: u64,
    /// Room for a [`Program::Plan`]. If there is an expansion, the last word is the address of its table.
    pub plan: [MaybeUninit<u64>; 16],
}

impl Header {
    /// For a launch with no gate and no count, whose plan has yet to be written. The room that it leaves is zeros, so that two
    /// equal launches have the same bytes.
    pub fn new(extent: [usize; 2]) -> Self {
        let (gate, count, plan) = (Gate::NONE, core::ptr::null(), [MaybeUninit::zeroed(); _]);
        Self { extent, gate, count, scale: 0, call: 0, lets_next_start: 0, plan }
    }

    /// Tells the kernels of an expansion's table, and of the extent that the program has with it.
    pub fn bind(&mut self, table: *const Group, extent: [usize; 2]) {
        self.extent = extent;
        self.plan[15].write(table.expose_provenance() as u64);
    }
}

/// A kernel's one parameter. One block, because zero-sized parameters would take no slot.
#[repr(C)]
pub struct Launch<A> {
    /// What the host planned.
    pub header: Header,
    /// The pipeline's arguments.
    pub arguments: A,
}

/// The constants of one kernel, as `asm!` can take them.
pub trait Phase {
    /// See [`Bounds::threads`].
    const THREADS: u32;
    /// See [`Bounds::blocks`].
    const BLOCKS: u32;
    /// See [`layout`].
    const LAYOUT: u64;
    /// See [`Argument::BORROWS`].
    const BORROWS: u32;
}

struct PhaseOf<A, P, const PHASE: usize>(PhantomData<(A, P)>);

impl<A: Argument, P: Program, const PHASE: usize> Phase for PhaseOf<A, P, PHASE> {
    const THREADS: u32 = if let Some(bounds) = bounds::<P>(PHASE) { bounds.threads } else { 0 };
    const BLOCKS: u32 = match bounds::<P>(PHASE) {
        // With no bound, ptxas saves registers by repeating the work on addresses in a closure's loop over a slice.
        Some(Bounds { blocks: 0, .. }) if indexes_inputs::<A, P>() => 1,
        Some(bounds) => bounds.blocks,
        None => 0,
    };
    const LAYOUT: u64 = layout::<A, P>().hash;
    const BORROWS: u32 = A::BORROWS as u32;
}

/// Whether a short kernel has inputs that it does not stream, and that its closures therefore index.
const fn indexes_inputs<A: Argument, P: Program>() -> bool {
    A::INPUT_BYTES > P::STREAMED_BYTES
}

/// The fingerprint of all that crosses between the host and the GPU in a call.
pub const fn layout<A: Argument, P: Program>() -> Fingerprint {
    assert!(size_of::<A>() <= 3952, "a pipeline's arguments must fit in 3952 bytes: pass a `Slice` instead");
    assert!(align_of::<A>() <= 16, "a pipeline's argument cannot be aligned to more than 16 bytes");
    assert!(size_of::<P::Plan>() <= if P::EXPANSION.is_some() { 120 } else { 128 } && align_of::<P::Plan>() <= 8);
    assert!(P::PHASES.len() <= expand::LIST);
    let layout = Fingerprint::of::<P::Plan>().and(A::LAYOUT).and(P::LAYOUT);
    if let Some(entries) = P::EXPANSION { layout.and(entries) } else { layout }
}

/// What every kernel starts with. It says whether the thread may go on, and reads a length that is on the device.
///
/// # Safety
/// As for [`enter`].
#[inline(always)]
unsafe fn begin<const PHASE: usize, A: Argument, P: Program>(Launch { header, arguments }: &mut Launch<A>) -> bool {
    if const { bounds::<P>(PHASE).is_none() } {
        return false;
    }
    // SAFETY: the gate is the device's, and the host gives the counted variant a count that an earlier launch has written. If
    // that one was skipped, the gate is shut.
    unsafe {
        if !machine::pass_gate(header.gate, header.call) {
            return false;
        }
        if const { P::IS_ELASTIC } && machine::is_counted() {
            let count = machine::load_count(header.count);
            arguments.set_count(count);
            if header.scale > 0 {
                header.extent[0] = count * header.scale as usize;
            }
        }
    }
    true
}

/// The whole of a user's kernel.
///
/// Its inputs are marked as read-only. Where closures index some of them, a second copy of the kernel runs if all are aligned
/// to 16 bytes, as whole vectors are. In that one the compiler can merge the loads of neighbouring fields and items.
///
/// # Safety
/// The launch is what the program's host half made.
#[inline(always)]
pub unsafe fn enter<const PHASE: usize, A: Argument, P: Program>(mut launch: Launch<A>, body: impl FnOnce(A) -> P) {
    // SAFETY: each function returns its address, the alignment has been tested, and the launch is the caller's.
    unsafe {
        if !begin::<PHASE, A, P>(&mut launch) {
            return;
        }
        if const { indexes_inputs::<A, P>() } {
            let mut low_bits = 0;
            launch.arguments.map_inputs(&mut |address| {
                low_bits |= address.addr() % 16;
                address
            });
            if low_bits == 0 {
                launch.arguments.map_inputs(&mut |address| {
                    let marked = machine::read_only(address);
                    core::hint::assert_unchecked(marked.addr().is_multiple_of(16));
                    marked
                });
                return build_and_run::<PHASE, A, P>(launch, body);
            }
        }
        launch.arguments.map_inputs(&mut machine::read_only);
        build_and_run::<PHASE, A, P>(launch, body)
    }
}

/// Builds the program from its arguments, and runs one phase.
#[inline(always)]
unsafe fn build_and_run<const PHASE: usize, A: Argument, P: Program>(launch: Launch<A>, body: impl FnOnce(A) -> P) {
    if const { bounds::<P>(PHASE).is_some() } {
        machine::announce::<PhaseOf<A, P, PHASE>>();
        // SAFETY: arguments have nothing to drop, and this copy is only asked for its sizes.
        let arguments = ManuallyDrop::new(unsafe { core::ptr::read(&launch.arguments) });
        let (Header { extent, plan, .. }, mut program) = (launch.header, ManuallyDrop::new(body(launch.arguments)));
        // Safe code can make a body that differs between the targets. Its plan would not fit.
        if program.check().is_err() {
            machine::trap();
        }
        // SAFETY: the host wrote a plan for this phase and extent, and before a program's own phases it has made a table.
        unsafe {
            if const { PHASE >= expand::LIST } {
                let Some(expansion) = program.expansion().filter(|expansion| expansion.inputs() == extent[0]) else {
                    machine::trap()
                };
                return expand::run::<PHASE, _>(expansion, plan.as_ptr().cast::<expand::Plan<_>>().read());
            }
            if let Some(expansion) = program.expansion() {
                expansion.bind(core::ptr::with_exposed_provenance(plan[15].assume_init() as usize), extent[0]);
            }
            let here = program.extent();
            if const { P::HAS_EXTENT } && (here[0] != extent[0]) | (here[1] != extent[1]) {
                machine::trap();
            }
            if const { PHASE < P::PHASES.len() } {
                let mut plan = plan.as_ptr().cast::<P::Plan>().read();
                if const { P::IS_ELASTIC } && machine::is_counted() && !program.fit::<PHASE>(&mut plan) {
                    return;
                }
                program.run_given::<PHASE>(plan, &*arguments);
            }
        }
    }
}

/// [`enter`] for a shipped kernel, which a program that any later compiler has built may launch. Its slices are not marked
/// as read-only, since the built-in algorithms work in place by passing one vector twice.
///
/// # Safety
/// As for [`enter`].
#[inline(always)]
pub unsafe fn enter_shipped<const PHASE: usize, A: Argument, P: Program>(
    mut launch: Launch<A>,
    body: impl FnOnce(A) -> P,
) {
    const {
        assert!(layout::<A, P>().is_defined, "a shipped kernel takes and gives no `repr(Rust)` type, tuple or `Option`")
    };
    // SAFETY: the three functions have one contract.
    unsafe {
        if begin::<PHASE, A, P>(&mut launch) {
            build_and_run::<PHASE, A, P>(launch, body);
        }
    }
}
