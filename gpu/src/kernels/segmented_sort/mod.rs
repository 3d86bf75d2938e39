//! Stable sort of each segment of an array of numbers, with or without values of any size.
//!
//! A segment's length decides what sorts it:
//!
//! | [`Class`] | Length | Sorted by | Phase |
//! |---|---|---|---|
//! | Short | Up to [`tuning::SHORT`] | A sorting network in the registers of a few lanes | [`NETWORK`] |
//! | Medium | Up to a tile | One block, with every radix pass in shared memory | [`TILE`] |
//! | Long | Up to [`Plan::longest_unsplit`] | One block, with radix passes through global memory | [`PASS`] |
//! | Split | Any | Several blocks, with two launches for each radix pass | [`COUNT`], [`PASS`] |
//!
//! Short and medium segments are read once, written once, and need no spare buffer. Warps find the short ones in the
//! offsets. [`SURVEY`] puts the others on a list for each class, which the blocks of the later phases share out.

use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::indices::Segments;
use crate::kernels::fill::Byte;
use crate::number::Integer;
use crate::order::Order;
use crate::program::{Bounds, Program};
use crate::slice::SliceMut;

mod long;
mod network;
mod short;
mod survey;
mod tile;
pub mod tuning;
mod values;

pub use survey::{Class, Part};

pub use super::radix::DIGITS;

/// The phase that looks at the offsets, with a grid of any size. See [`Plan::is_listing`].
pub const SURVEY: usize = 0;
/// The phase that sorts the short segments, with one warp for each [`Plan::batch`] of all the segments.
pub const NETWORK: usize = 1;
/// The phase that sorts the medium segments, with a grid of any size.
pub const TILE: usize = 2;
/// The phase that counts one digit in each part of the split segments, with a grid of any size.
pub const COUNT: usize = 3;
/// The phase that does one pass of the split segments, or every pass of the long ones, with a grid of any size.
pub const PASS: usize = 4;

/// The launch plan.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan {
    /// The parts of the medium, the long and the split segments.
    pub lists: [*mut Part; 3],
    /// The length of each list. These are zero before the lists are made.
    pub list_lens: *mut u64,
    /// For each part of a split segment, how often each digit comes up.
    pub counts: *mut [u32; DIGITS as usize],
    /// Room for all the keys, if any segment is long or split.
    pub spare_keys: *mut u8,
    /// The same for the values.
    pub spare_values: *mut u8,
    /// Gathers the classes that the check finds. It is zero before and after the launch.
    pub found: *mut u64,
    /// Zero before and after the launch.
    pub counter: *mut u32,
    /// Gets a [`Class::bit`] for each class that the check has found.
    pub classes: *mut u64,
    /// The longest segment that one block sorts alone.
    pub longest_unsplit: usize,
    /// The least length of a part of a split segment, but for its last. It is a multiple of the tile.
    pub shortest_part: usize,
    /// The keys that a block sorts in shared memory: a multiple of its threads, and at least [`tuning::SHORT`].
    pub tile: u32,
    /// The segments that a warp of [`NETWORK`] looks at: at most [`tuning::BATCH`]. They start within 2^32 positions.
    pub batch: u32,
    /// The bytes of a unit of the values. It divides their size and their address.
    pub unit: u32,
    /// The byte of the keys that the split segments are being sorted by.
    pub pass: u8,
    /// Whether [`SURVEY`] makes the lists. If not, it checks the offsets and finds the classes.
    pub is_listing: bool,
    /// Whether [`PASS`] takes the split segments, and not the long ones.
    pub is_split: bool,
    /// For tests: puts each tile out of order, as lanes might whose atomics ran in another order.
    pub forces_repair: bool,
}

/// Sorts each segment of the keys, and if `HAS_VALUES` moves a value along with each key.
pub struct SegmentedSort<'a, K, const HAS_VALUES: bool> {
    /// The bits of the numbers.
    pub keys: SliceMut<'a, K>,
    /// The bytes of the values.
    pub values: SliceMut<'a, Byte>,
    /// The bytes of one value.
    pub value_size: u32,
    /// Where the segments lie.
    pub segments: Segments<'a>,
    /// The order of the numbers.
    pub order: Order<K>,
}

impl<K: Integer, const HAS_VALUES: bool> Program for SegmentedSort<'_, K, HAS_VALUES> {
    type Value = ();
    type Items = ();
    type Plan = Plan;
    const PHASES: &'static [Bounds] = &[
        tuning::SURVEY,
        tuning::network(size_of::<K>(), HAS_VALUES),
        tuning::RADIX,
        Bounds { threads: DIGITS, blocks: 0 },
        tuning::long(size_of::<K>(), HAS_VALUES),
    ];
    const LAYOUT: Fingerprint = Fingerprint::of::<Part>().number(tuning::rows(size_of::<K>()) as u64);

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        let bytes = self.keys.len().wrapping_mul(self.value_size as usize);
        Misuse::unless(HAS_VALUES == (self.value_size > 0), "values need a size")?;
        Misuse::same_len(bytes, self.values.len()).and(self.segments.check(self.keys.len()))
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.keys.len(), self.segments.offsets().count()]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Plan) {
        // SAFETY: each phase has the conditions of `run`, and only the check is launched before the offsets have passed it.
        unsafe {
            if const { PHASE == NETWORK } {
                self.sort_short(plan);
            } else if const { PHASE == TILE } {
                self.sort_medium(plan);
            } else if const { PHASE == COUNT } {
                self.count_split(plan);
            } else if const { PHASE == PASS } {
                self.sort_long(plan);
            } else if plan.is_listing {
                survey::list(plan, self.segments);
            } else {
                survey::check(plan, self.segments, self.keys.len());
            }
        }
    }
}
