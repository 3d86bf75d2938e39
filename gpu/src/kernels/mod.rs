//! One file per algorithm: its [`Program`], with its tuning beside it. The launch plan and the CPU form of each are in
//! the `plan.rs` of its family, under `devvec`'s `algorithms`.

use core::marker::PhantomData;

use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::program::{Bounds, Program, expands_as};

pub mod bins;
pub mod block;
pub mod by_key;
pub mod compact;
pub mod copy;
pub mod expand;
pub mod fill;
pub mod find;
pub mod for_each;
pub mod group;
pub mod histogram;
pub mod matrix;
pub mod merge;
pub mod merge_sort;
pub mod on_device;
pub mod radix;
pub mod reduce;
pub mod scan;
pub mod scatter;
pub mod search_sorted;
pub mod segmented;
pub mod segmented_sort;
pub mod then;
pub mod transfer;
pub mod write;

/// A program whose results go to the caller's slices and not to new vectors. If `Value` is `()` they must fill them. If
/// it is `usize` they need only fit, and their number is returned.
///
/// Only the host looks at the slices: the kernel finds their addresses in its plan.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct To<P, Slices, Value> {
    program: P,
    #[doc(hidden)]
    pub slices: Slices,
    value: PhantomData<Value>,
}

impl<P, Slices, Value> To<P, Slices, Value> {
    #[inline(always)]
    pub(crate) fn new(program: P, slices: Slices) -> Self {
        Self { program, slices, value: PhantomData }
    }

    /// # Safety
    /// The program may read an alias of the slices, so it is for running this one alone.
    #[doc(hidden)]
    pub unsafe fn program(&self) -> &P {
        &self.program
    }
}

impl<P: Program, Slices, Value> Program for To<P, Slices, Value> {
    type Value = Value;
    type Items = ();
    type Plan = P::Plan;
    const PHASES: &'static [Bounds] = P::PHASES;
    const LAYOUT: Fingerprint = P::LAYOUT;
    const IS_ELASTIC: bool = P::IS_ELASTIC;

    expands_as!(program: P);

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        self.program.check()
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        self.program.extent()
    }

    #[inline(always)]
    unsafe fn fit<const PHASE: usize>(&self, plan: &mut P::Plan) -> bool {
        // SAFETY: the two methods have the same conditions.
        unsafe { self.program.fit::<PHASE>(plan) }
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: P::Plan) {
        // SAFETY: passed on to the caller.
        unsafe { self.program.run::<PHASE>(plan) }
    }
}
