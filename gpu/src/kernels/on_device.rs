//! Leaves the number of a step's results on the device. The kernels are the step's own: only the address to which they write
//! that number differs.

use super::by_key::ReduceByKey;
use super::compact::Collect;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::program::{Bounds, Program, expands_as};

/// A program whose new vectors keep their length on the device.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct Uncounted<P>(#[doc(hidden)] pub P);

impl<S, C> Collect<S, C> {
    /// Leaves the length on the device, so that the call need not wait for it. The new vectors have room for all the input.
    #[inline(always)]
    pub fn on_device(self) -> Uncounted<Self> {
        Uncounted(self)
    }
}

impl<K, E, S, O> ReduceByKey<K, E, S, O> {
    /// Leaves the number of runs on the device, so that the call need not wait for it. The new vectors have room for a run at
    /// every key.
    #[inline(always)]
    pub fn on_device(self) -> Uncounted<Self> {
        Uncounted(self)
    }
}

impl<P: Program> Program for Uncounted<P> {
    type Value = ();
    type Items = P::Items;
    type Plan = P::Plan;
    const PHASES: &'static [Bounds] = P::PHASES;
    const LAYOUT: Fingerprint = P::LAYOUT;
    const IS_ELASTIC: bool = P::IS_ELASTIC;
    const STREAMED_BYTES: usize = P::STREAMED_BYTES;

    expands_as!(0: P);

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        self.0.check()
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        self.0.extent()
    }

    #[inline(always)]
    unsafe fn fit<const PHASE: usize>(&self, plan: &mut P::Plan) -> bool {
        // SAFETY: the two methods have the same conditions.
        unsafe { self.0.fit::<PHASE>(plan) }
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: P::Plan) {
        // SAFETY: as above.
        unsafe { self.0.run::<PHASE>(plan) }
    }
}
