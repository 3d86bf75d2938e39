//! Radix sort and radix select, on unsigned keys whose digits are their bytes.
//!
//! A sort goes from the least significant digit up. `count` reads the keys once, for every digit's histogram. Each
//! `pass` then moves the items between the slices and a spare copy. A short input is sorted by one block, in `small`.

use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::number::Integer;
use crate::order::Order;
use crate::program::{Bounds, Program};
use crate::slice::SliceMut;

pub mod count;
mod digits;
pub mod extract;
mod key;
pub mod pass;
pub mod select;
pub mod small;
pub mod status;

pub use digits::DIGITS;
pub use key::SortKey;

/// The phase that counts digits.
pub const COUNT: usize = 0;
/// The phase that sorts by one digit.
pub const PASS: usize = 1;
/// The phase that sorts a short input.
pub const SMALL: usize = 2;

/// The launch plan. [`SMALL`] uses none of it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan<K, V> {
    /// Room for a copy of the keys.
    pub spare_keys: *mut K,
    /// Room for a copy of the values.
    pub spare_values: *mut V,
    /// Where the first key of each digit goes: a row of [`DIGITS`] for each of the [`passes`] of this portion, then those
    /// of the next. Zero before [`COUNT`].
    pub starts: *mut u64,
    /// Gets a bit for each pass that must run.
    pub needed: *mut u32,
    /// A row of [`DIGITS`] for each tile of this portion, zero before the first pass. [`status::WINDOW`] rows before it can
    /// be read.
    pub statuses: *mut u32,
    /// Zero before and after the launch.
    pub counter: *mut u32,
    /// The position at which this portion starts.
    pub first: usize,
    /// The tiles of this portion, which hold at most [`status::PORTION`] items.
    pub tiles: u32,
    /// One for each tile, and one for each block to learn that none is left.
    pub tickets: u32,
    /// The byte to sort by.
    pub pass: u32,
    /// How many tiles ahead to prefetch.
    pub ahead: u32,
}

/// The passes that a sort may take. Their number is even, so that the items can end where they began.
pub const fn passes<K>() -> u32 {
    size_of::<K>().next_multiple_of(2) as u32
}

/// Sorts keys stably, and moves their values with them. Keys alone have values of `()`.
pub struct Sort<'a, K, V> {
    /// The keys' bits.
    pub keys: SliceMut<'a, K>,
    /// As many values.
    pub values: SliceMut<'a, V>,
    /// What the bits mean.
    pub order: Order<K>,
}

impl<'a, K: Integer> Sort<'a, K, ()> {
    /// Sorts keys alone.
    #[inline(always)]
    pub fn keys(keys: SliceMut<'a, K>, order: Order<K>) -> Self {
        // SAFETY: any address holds any number of `()`.
        Self { values: unsafe { SliceMut::from_raw_parts(core::ptr::dangling_mut(), keys.len()) }, keys, order }
    }
}

impl<K: Integer, V: Element> Program for Sort<'_, K, V> {
    type Value = ();
    type Items = ();
    type Plan = Plan<K, V>;
    const PHASES: &'static [Bounds] = &[
        Bounds { threads: count::THREADS, blocks: count::BLOCKS },
        Bounds { threads: pass::THREADS, blocks: pass::BLOCKS },
        Bounds { threads: small::THREADS, blocks: 1 },
    ];
    const LAYOUT: Fingerprint = K::LAYOUT.field::<V>(0).number(pass::Tile::<K, V>::LEN as u64);

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        Misuse::same_len(self.keys.len(), self.values.len())
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.keys.len(), 0]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Plan<K, V>) {
        // SAFETY: passed on to the caller.
        unsafe {
            if const { PHASE == COUNT } {
                count::run(self.keys.as_ptr(), self.keys.len(), self.order, plan.starts, plan.needed, plan.counter);
            } else if const { PHASE == PASS } {
                pass::run(self, plan);
            } else {
                small::run(self.keys.as_ptr(), self.values.as_ptr(), self.keys.len() as u32, self.order);
            }
        }
    }
}
