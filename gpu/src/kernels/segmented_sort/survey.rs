//! What is found out from the offsets alone: whether they are valid, and which segments need a block or more.

use super::{DIGITS, Plan, tuning};
use crate::collective::{block, warp};
use crate::indices::Segments;
use crate::machine::{self, Change, Shared};

/// What sorts a segment. The module above has the table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Class {
    /// Fewer than two keys, which are sorted already.
    Trivial,
    Short,
    Medium,
    Long,
    Split,
}

impl Class {
    /// The class of a segment of this length.
    #[inline(always)]
    pub fn of(len: usize, plan: Plan) -> Self {
        match len {
            ..2 => Self::Trivial,
            _ if len <= tuning::SHORT as usize => Self::Short,
            _ if len <= plan.tile as usize => Self::Medium,
            _ if len <= plan.longest_unsplit => Self::Long,
            _ => Self::Split,
        }
    }

    /// Its bit in a set of classes.
    #[inline(always)]
    pub fn bit(self) -> u32 {
        1 << self as u32
    }

    /// The list of a class from `Medium` on, and the address of its length.
    #[inline(always)]
    fn list(self, plan: Plan) -> (*mut Part, *mut u64) {
        // An index or an `if` would choose between the fields' addresses, which puts the plan in local memory.
        let [medium, long, split] = plan.lists;
        let longer = core::hint::select_unpredictable(self == Self::Long, long, split);
        let list = core::hint::select_unpredictable(self == Self::Medium, medium, longer);
        (list, plan.list_lens.wrapping_add(self as usize - Self::Medium as usize))
    }

    /// The grid shares out the list of this class. `visit` gets each of a block's parts with its index in the list.
    ///
    /// # Safety
    /// The lists have been made.
    #[inline(always)]
    pub(super) unsafe fn each_part(self, plan: Plan, mut visit: impl FnMut(u32, Part)) {
        let ((list, len), mut index) = (self.list(plan), machine::block());
        // SAFETY: the list has so many parts, and the host has seen that their number fits 31 bits.
        unsafe {
            let len = machine::load(len) as u32;
            while index < len {
                visit(index, machine::load(list.add(index as usize)));
                index += machine::blocks();
            }
        }
    }
}

/// The positions of a segment that one block takes. Only a split segment has more than one part, and those follow one
/// another in their list.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Part {
    /// The first position of the segment.
    pub(super) segment: usize,
    /// The first position of the part.
    pub(super) start: usize,
    /// Its length. The plan's limits keep it below 2^31.
    pub(super) len: u32,
    /// The parts of the segment before this one.
    pub(super) number: u32,
    /// All the parts of the segment.
    pub(super) parts: u32,
}

/// Faults on a bad offset, and gives the host the set of the segments' classes.
///
/// # Safety
/// As for `Program::run`, with 16 bytes of shared memory.
#[inline(always)]
pub unsafe fn check(plan: Plan, segments: Segments, keys: usize) {
    let (offsets, mut index, mut found) = (segments.offsets(), machine::grid_thread(), 0);
    // SAFETY: every index is below the count, and the plan's addresses are valid.
    unsafe {
        while index < offsets.count() {
            let len = offsets.get(index).wrapping_sub(offsets.get(index.saturating_sub(1)));
            offsets.check_offset(index, keys);
            found |= Class::of(len, plan).bit();
            index += machine::blocks() as usize * machine::threads() as usize;
        }
        let found = u64::from(warp::reduce_full(found, &|a: u32, b: u32| a | b));
        // Most warps find nothing new, and need not queue for the word.
        if machine::lane() == 0 && found & !machine::load_relaxed(plan.found) != 0 {
            machine::atomic::wide::change(machine::Address::Global(plan.found), Change::Or, found);
        }
        machine::barrier();
        if block::is_last(plan.counter, Shared::at(0)) && machine::thread() == 0 {
            machine::store(plan.classes, machine::load_relaxed(plan.found));
            machine::store_relaxed(plan.found, 0);
        }
    }
}

/// Puts the parts of each segment from `Medium` on at the end of its class's list.
///
/// # Safety
/// As for `Program::run`. The offsets are valid, and each list has room for the most parts that there could be.
#[inline(always)]
pub unsafe fn list(plan: Plan, segments: Segments) {
    let (offsets, mut index) = (segments.offsets(), machine::grid_thread());
    // SAFETY: every index is below the count, and each place in a list is given to one thread.
    unsafe {
        while index < segments.len() {
            let (segment, end) = (offsets.get(index), offsets.get(index + 1));
            let (len, class) = (end - segment, Class::of(end - segment, plan));
            if class >= Class::Medium {
                // Each part reads the counts of all its segment's parts, so it should have as many keys as they have words.
                let (mut step, mut parts) = (len, 1);
                if class == Class::Split {
                    step = plan.shortest_part;
                    while step.saturating_mul(step) / (DIGITS as usize) < len {
                        step *= 2;
                    }
                    parts = len.div_ceil(step.max(1)) as u32;
                }
                let (list, list_len) = class.list(plan);
                let list = list.add(machine::fetch_add(list_len, parts.into()) as usize);
                for number in 0..machine::rolled(parts) {
                    let start = segment + number as usize * step;
                    let len = step.min(end - start) as u32;
                    machine::store(list.add(number as usize), Part { segment, start, len, number, parts });
                }
            }
            index += machine::blocks() as usize * machine::threads() as usize;
        }
    }
}
