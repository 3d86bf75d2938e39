//! Radix sort and radix select, on unsigned keys whose digits are their bytes.
//!
//! A sort goes from the least significant digit up, and the host never waits for it:
//!
//! 1. `count` reads the keys once for every digit's histogram, and writes the [`Schedule`] of the digits that matter. For
//!    8-byte keys it also asks a `sample` whether the high digits alone nearly tell the keys apart.
//! 2. Each `pass` sorts by one of those digits, and moves the items between the caller's slices and a spare copy. The host
//!    launches one for each byte of a key, and those that the schedule does not need return at once.
//! 3. If low digits were left out, `finish` sorts each run of keys whose high digits are equal.
//!
//! Bytes without values are not moved: `fill` writes them from their histogram. A short input is sorted by one block, in
//! `small`. Values are bytes whose [`Width`] is known only at run time, so one kernel serves all their types.

use core::mem::MaybeUninit;

use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::number::Integer;
use crate::order::Order;
use crate::program::{Bounds, Program};
use crate::slice::{Slice, SliceMut};

mod bytes;
pub mod count;
pub(super) mod digits;
pub mod extract;
pub mod fill;
pub mod finish;
mod key;
pub mod pass;
pub mod sample;
mod schedule;
pub mod select;
pub mod small;

pub use bytes::{Byte, Width};
pub use digits::DIGITS;
pub use key::SortKey;
pub use schedule::Schedule;

/// The phase that counts digits.
pub const COUNT: usize = 0;
/// The phase that sorts by one digit, or that fills in bytes which have no values.
pub const PASS: usize = 1;
/// The phase that sorts a short input.
pub const SMALL: usize = 2;
/// The phase that sorts by the low digits that the passes left out. Only [`is_long`] keys have it.
pub const FINISH: usize = 3;

/// Whether keys have enough digits to gain by sorting only the high ones.
pub const fn is_long<K>() -> bool {
    size_of::<K>() == 8
}

/// The launch plan. [`SMALL`] uses only `width` and `lane_mask`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan<K> {
    /// Room for a copy of the keys, at the same address modulo 16.
    pub spare_keys: *mut K,
    /// The same for the values.
    pub spare_values: *mut Byte,
    /// Where the first key of each digit goes: a row of [`DIGITS`] for each byte of a key, for this portion of the input and
    /// then for the next. Zero before [`COUNT`].
    pub starts: *mut u64,
    /// Zero before [`COUNT`].
    pub schedule: *mut Schedule,
    /// A row of [`DIGITS`] for each tile of this portion, zero before the first pass. The [`pass::WINDOW`] rows before it
    /// can be read.
    pub statuses: *mut u32,
    /// Zero before and after the launch.
    pub counter: *mut u32,
    /// The position at which this portion starts.
    pub first: usize,
    /// How [`COUNT`] samples long keys.
    pub sample: sample::Plan,
    /// The size of the values as this phase moves them.
    pub width: Width,
    /// The size of a pass's tiles.
    pub shape: pass::Shape,
    /// The tiles of this portion, which hold at most [`pass::PORTION`] items.
    pub tiles: u32,
    /// Which of the schedule's passes this is.
    pub step: u32,
    /// How many items ahead of its tile a pass prefetches keys.
    pub ahead: u32,
    /// Zero, but for tests. It is XORed into the lane number by which items are dealt out, so that the atomic ranks come out
    /// unstable and have to be repaired.
    pub lane_mask: u32,
}

/// Sorts keys stably, and moves their values with them.
pub struct Sort<'a, K, const HAS_VALUES: bool> {
    /// The keys' bits.
    pub keys: SliceMut<'a, K>,
    /// What the bits mean.
    pub order: Order<K>,
    /// The bytes of as many values.
    pub values: SliceMut<'a, Byte>,
    /// The size of one value.
    pub value_bytes: usize,
    /// Empty, or the keys of a sort that is not in place. `keys` and `values` are then only outputs.
    pub unsorted: Slice<'a, K>,
    /// The values of those keys. If this is empty, they are the `u64` positions that the keys have, which makes an argsort.
    pub unsorted_values: Slice<'a, Byte>,
    /// Memory that the host may use as the spare copy, if it is large enough.
    pub scratch: SliceMut<'a, Byte>,
}

impl<'a, K: Integer> Sort<'a, K, false> {
    /// Sorts keys alone.
    #[inline(always)]
    pub fn keys(keys: SliceMut<'a, K>, order: Order<K>) -> Self {
        let nowhere = core::ptr::dangling_mut::<K>();
        // SAFETY: the slices are empty.
        let (values, unsorted, unsorted_values, scratch) = unsafe {
            let no_bytes = || SliceMut::from_raw_parts(nowhere.cast::<MaybeUninit<u8>>(), 0);
            (no_bytes(), Slice::from_raw_parts(nowhere, 0), no_bytes().alias(), no_bytes())
        };
        Self { keys, order, values, value_bytes: 0, unsorted, unsorted_values, scratch }
    }
}

impl<K: Integer, const HAS_VALUES: bool> Sort<'_, K, HAS_VALUES> {
    /// Whether the histogram is all that there is to know about the input.
    pub const IS_FILL: bool = size_of::<K>() == 1 && !HAS_VALUES;

    /// Whether the input is apart from the output.
    #[inline(always)]
    pub fn is_apart(&self) -> bool {
        HAS_VALUES && !self.unsorted.is_empty()
    }

    /// Whether the values are to be the keys' positions.
    #[inline(always)]
    pub fn is_argsort(&self) -> bool {
        self.is_apart() & self.unsorted_values.is_empty()
    }

    /// Where the values are before the sort, unless it is an argsort.
    #[inline(always)]
    pub fn input_values(&self) -> *const Byte {
        either(self.is_apart(), self.unsorted_values.as_ptr(), self.values.as_ptr())
    }

    /// Where the keys are before the sort.
    #[inline(always)]
    pub fn input(&self) -> *const K {
        either(self.is_apart(), self.unsorted.as_ptr(), self.keys.as_ptr())
    }

    /// The caller's arrays if `is_home`, and otherwise the spare ones.
    #[inline(always)]
    fn arrays(&self, plan: &Plan<K>, is_home: bool) -> Arrays<K> {
        let keys = either(is_home, self.keys.as_ptr(), plan.spare_keys);
        Arrays { keys, values: either(is_home, self.values.as_ptr(), plan.spare_values) }
    }
}

/// Chooses between two values that have both been read. An `if` between two fields becomes a choice of address, which puts
/// the program in local memory.
#[inline(always)]
fn either<T>(is_first: bool, first: T, second: T) -> T {
    if is_first { first } else { second }
}

/// The starts of one of the two copies of the items.
#[derive(Clone, Copy)]
struct Arrays<K> {
    keys: *mut K,
    values: *mut Byte,
}

impl<K: Integer, const HAS_VALUES: bool> Program for Sort<'_, K, HAS_VALUES> {
    type Value = ();
    type Items = ();
    type Plan = Plan<K>;
    const PHASES: &'static [Bounds] = [
        Bounds { threads: count::THREADS, blocks: count::BLOCKS },
        Bounds { threads: pass::THREADS, blocks: pass::BLOCKS },
        Bounds { threads: small::THREADS, blocks: 1 },
        Bounds { threads: finish::THREADS, blocks: finish::blocks(HAS_VALUES) },
    ]
    .split_at(FINISH + is_long::<K>() as usize)
    .0;
    const LAYOUT: Fingerprint = K::LAYOUT.number(size_of::<Schedule>() as u64);
    const IS_ELASTIC: bool = true;

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        Misuse::same_len(self.keys.len() * self.value_bytes, self.values.len())?;
        let values_fit =
            either(self.is_argsort(), self.value_bytes == 8, self.unsorted_values.len() == self.values.len());
        let fits = !self.is_apart() | (self.unsorted.len() == self.keys.len()) & values_fit;
        Misuse::unless(fits, "a sort needs room for each key and its value or position")
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.keys.len(), 0]
    }

    #[inline(always)]
    unsafe fn fit<const PHASE: usize>(&self, plan: &mut Self::Plan) -> bool {
        if const { PHASE == PASS && !Self::IS_FILL } {
            let tiles = self.keys.len().saturating_sub(plan.first).div_ceil(plan.shape.len().max(1) as usize);
            plan.tiles = tiles.min(plan.tiles as usize) as u32;
        }
        !self.keys.is_empty()
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Plan<K>) {
        // SAFETY: the caller launches each phase with the plan and the grid that it asks for.
        unsafe {
            if const { PHASE == COUNT } {
                count::run(self, &plan);
            } else if const { PHASE == PASS && Self::IS_FILL } {
                fill::run(self, &plan);
            } else if const { PHASE == PASS } {
                pass::run(self, &plan);
            } else if const { PHASE == SMALL } {
                small::run(self, &plan);
            } else if const { is_long::<K>() } {
                finish::run(self, &plan);
            }
        }
    }
}
