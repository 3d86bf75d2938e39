//! Calls a function for each item of a source, for what it does to atomics.

use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::machine;
use crate::pending::Pending;
use crate::program::{Bounds, Program, expands_as};
use crate::source::{Shape, Source};

/// Threads in a block.
pub const THREADS: u32 = 256;

/// A thread's items wait for each other's atomics, so it takes only one load's worth.
pub const fn shape<S: Source>() -> Shape {
    Shape::of::<S, ()>(1)
}

/// Reads every position of a source, whose closures do the work.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct ForEach<S> {
    #[doc(hidden)]
    pub source: S,
    #[doc(hidden)]
    pub pending: Pending,
}

/// Positions that a block takes, where each thread has a batch of this shape.
pub const fn tile(shape: Shape) -> usize {
    shape.slots() * THREADS as usize
}

/// Visits all that this block's tile yields, in no order.
///
/// # Safety
/// The source has passed its check, and the block's tile starts inside it. The shape is a constant.
#[inline(always)]
pub unsafe fn visit_tile<S: Source>(source: &S, shape: Shape, visit: impl Fn(S::Item)) {
    let (start, len) = (machine::block() as usize * tile(shape), source.positions());
    // SAFETY: every position is below the length.
    unsafe {
        if len - start >= tile(shape) {
            let batch = shape.striped(start, machine::thread(), THREADS);
            let fetched = source.fetch(batch);
            batch.each(|entry| _ = source.unpack(&fetched, entry).map(&visit));
        } else {
            let mut position = start + machine::thread() as usize;
            while position < len {
                _ = source.item_at(position).map(&visit);
                machine::mark_few_rounds();
                position += THREADS as usize;
            }
        }
    }
}

impl<S: Source<Item = ()>> Program for ForEach<S> {
    type Value = ();
    type Items = ();
    type Plan = ();
    const PHASES: &'static [Bounds] = &[Bounds { threads: THREADS, blocks: 0 }];
    const LAYOUT: Fingerprint = Fingerprint::of::<()>().number(tile(shape::<S>()) as u64);
    const IS_ELASTIC: bool = S::EXPANSION.is_none();

    expands_as!(source: S);

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        self.source.check()
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.source.positions(), 0]
    }

    #[inline(always)]
    unsafe fn fit<const PHASE: usize>(&self, (): &mut ()) -> bool {
        machine::block() as usize * tile(const { shape::<S>() }) < self.source.positions()
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, (): ()) {
        // SAFETY: the caller's grid has a block for each tile.
        unsafe { visit_tile(&self.source, const { shape::<S>() }, |()| ()) }
    }
}
