//! The kernel of `sort_by_key`. It only works out the keys, once each, and the built-in sort does the rest. So a closure
//! that panics leaves the items as they were, and one that is not pure cannot confuse the sort.

use core::marker::PhantomData;

use super::SortKey;
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::machine;
use crate::pending::Pending;
use crate::program::{Bounds, Program};
use crate::slice::SliceMut;

/// Threads in a block.
pub const THREADS: u32 = 256;
/// Items for each thread.
pub const ROWS: usize = 4;

/// Where the keys go. Each of their words has an array of its own, the least significant first.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan {
    /// The start of the first array.
    pub keys: *mut u64,
    /// The room in each, which is at least the number of items.
    pub room: usize,
}

/// Sorts items by the keys that a function gives them.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct SortByKey<'a, T, V, K, F> {
    #[doc(hidden)]
    pub items: SliceMut<'a, T>,
    #[doc(hidden)]
    pub values: Option<SliceMut<'a, V>>,
    function: F,
    key: PhantomData<fn() -> K>,
    _pending: Pending,
}

impl<'a, T: Element, V: Element, K: SortKey, F: Fn(&T) -> K> SortByKey<'a, T, V, K, F> {
    /// Whether a key is stored as one `u32`. If not, it is [`Self::WORDS`] of `u64`.
    #[doc(hidden)]
    pub const IS_NARROW: bool = K::BITS <= 32;
    #[doc(hidden)]
    pub const WORDS: usize = K::BITS.div_ceil(64) as usize;

    #[inline(always)]
    #[track_caller]
    pub(crate) fn new(items: SliceMut<'a, T>, values: Option<SliceMut<'a, V>>, function: F) -> Self {
        Self { items, values, function, key: PhantomData, _pending: Pending::here() }
    }

    /// Stores the key of an item.
    ///
    /// # Safety
    /// The plan has room for all the items' keys, and the position is below their number.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn extract(&self, Plan { keys, room }: Plan, position: usize) {
        let (mut word, mut pending, mut bits) = (keys.wrapping_add(position), 0u128, 0);
        // SAFETY: passed on to the caller, and the fields add up to `K::BITS`.
        unsafe {
            (self.function)(&machine::load(self.items.as_ptr().add(position))).fields(&mut |field, width| {
                (pending, bits) = (pending | u128::from(field) << bits, bits + width);
                if bits >= 64 {
                    machine::store(word, pending as u64);
                    (word, pending, bits) = (word.wrapping_add(room), pending >> 64, bits - 64);
                }
            });
            match bits {
                0 => {}
                _ if Self::IS_NARROW => machine::store(keys.cast::<u32>().add(position), pending as u32),
                _ => machine::store(word, pending as u64),
            }
        }
    }
}

impl<T: Element, V: Element, K: SortKey, F: Fn(&T) -> K> Program for SortByKey<'_, T, V, K, F> {
    type Value = ();
    type Items = ();
    type Plan = Plan;
    const PHASES: &'static [Bounds] = &[Bounds { threads: THREADS, blocks: 0 }];
    const LAYOUT: Fingerprint = T::LAYOUT.number(K::BITS as u64);
    const IS_ELASTIC: bool = true;

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        Misuse::same_len(self.items.len(), self.values.as_ref().map_or(self.items.len(), SliceMut::len))
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.items.len(), 0]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Plan) {
        let first = machine::block() as usize * ROWS * THREADS as usize + machine::thread() as usize;
        for row in 0..ROWS {
            let position = first + row * THREADS as usize;
            if position < self.items.len() {
                // SAFETY: the caller has made room for the keys.
                unsafe { self.extract(plan, position) };
            }
        }
    }
}
