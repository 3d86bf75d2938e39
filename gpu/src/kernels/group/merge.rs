//! Insert-or-combine: a group-by, and then one more phase that looks each group up in a map.
//!
//! That phase changes nothing. It writes the entry that each group is to become, and the slot that has its key now. The host then
//! knows how many keys are new, and puts the entries in only when it has made room. So a failure leaves the map as it was.

use super::GroupBy;
use super::aggregate::Aggregate;
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::hash::key::{Hashing, Rule, is_stored, tag_bytes};
use crate::hash::map::{MapMut, MapView, Payload, Slots};
use crate::kernels::then::phases_and;
use crate::machine::atomic::narrow;
use crate::machine::{self, Address, Change};
use crate::program::{Bounds, Program, expands_as};
use crate::source::Source;

/// The phase after those of the group-by, with a thread for each group.
pub const LOOK_UP: usize = super::AGGREGATE_PARTS + 1;

/// Threads in a block of that phase.
pub const THREADS: u32 = 128;

/// Stands for the slot of a key that the map does not have.
pub const NO_SLOT: usize = usize::MAX;

/// Adds the totals of some groups to a map.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct CombineInto<'a, G, K, T, H> {
    #[doc(hidden)]
    pub groups: G,
    #[doc(hidden)]
    pub map: MapMut<'a, K, T, H>,
}

/// The plan of [`LOOK_UP`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LookUp {
    /// The map.
    pub map: Slots<'static>,
    /// The groups' keys and totals.
    pub groups: [*mut u8; 2],
    /// Their number.
    pub len: usize,
    /// Gets each group's word, in the size of the map's tags.
    pub words: *mut u8,
    /// Gets each group's payload.
    pub payloads: *mut u8,
    /// Gets the slot of each group's key, or [`NO_SLOT`].
    pub slots: *mut usize,
    /// With a user's equality, a bit for each of the map's slots, which starts as zero.
    pub taken: *mut u32,
}

/// The plan of any phase.
#[derive(Clone, Copy)]
#[repr(C)]
pub union Plan<Inner: Copy> {
    inner: Inner,
    look_up: LookUp,
}

impl<S: Source<Item = (K, V)>, K: Element, V: Element, R: Rule<K>, O: Aggregate<V>> GroupBy<S, R, O> {
    /// Does what [`LOOK_UP`] does for one group.
    ///
    /// # Safety
    /// The plan's map has this program's types, and its arrays have this index, which is this thread's alone.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn look_up(&self, plan: &LookUp, index: usize) {
        // SAFETY: the caller vouches for the map and the arrays.
        unsafe {
            let key = machine::load(plan.groups[0].cast::<K>().add(index));
            let total = machine::load(plan.groups[1].cast::<O::Total>().add(index));
            let (map, word) =
                (MapView::<K, O::Total, R::Hashing>::new(plan.map, 0), self.rule.word(&key, plan.map.seed));
            // With an inconsistent equality two groups could match one entry, and their writes to it would race.
            let is_first = |slot: usize| {
                let bit = 1 << (slot % 32);
                narrow::change(Address::Global(plan.taken.add(slot / 32)), Change::Or, bit) & bit == 0
            };
            let found = map.locate(word, |stored| self.rule.same(stored, &key));
            let found = found.filter(|&(slot, _)| !R::Hashing::IS_OWN || is_first(slot));
            let value = found.map_or(total, |(_, old)| self.op.combine(old, total));
            machine::store(plan.slots.add(index), found.map_or(NO_SLOT, |(slot, _)| slot));
            match tag_bytes::<K, R::Hashing>() {
                4 => machine::store(plan.words.cast::<u32>().add(index), word as u32),
                _ => machine::store(plan.words.cast::<u64>().add(index), word),
            }
            match is_stored::<K, R::Hashing>() {
                true => machine::store(plan.payloads.cast::<Payload<K, O::Total>>().add(index), Payload { key, value }),
                false => machine::store(plan.payloads.cast::<O::Total>().add(index), value),
            }
        }
    }
}

impl<S: Source<Item = (K, V)>, K: Element, V: Element, R: Rule<K>, O: Aggregate<V>> Program
    for CombineInto<'_, GroupBy<S, R, O>, K, O::Total, R::Hashing>
{
    type Value = usize;
    type Items = ();
    type Plan = Plan<super::Plan<K, O::Total>>;
    const PHASES: &'static [Bounds] =
        const { &const { phases_and::<GroupBy<S, R, O>>(THREADS) } }.split_at(LOOK_UP + 1).0;
    const LAYOUT: Fingerprint = GroupBy::<S, R, O>::LAYOUT;

    expands_as!(groups: GroupBy<S, R, O>);

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        self.groups.check()
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        self.groups.extent()
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Self::Plan) {
        // SAFETY: the caller's plan is the one for this phase, and each group has one thread.
        unsafe {
            if const { PHASE < LOOK_UP } {
                self.groups.run::<PHASE>(plan.inner);
            } else if machine::grid_thread() < plan.look_up.len {
                self.groups.look_up(&plan.look_up, machine::grid_thread());
            }
        }
    }
}
