//! Binary search of one sorted array of numbers for many needles.
//!
//! A search starts in a [`Tree`]. A large array has *samples*, one item in each [`stride`], which are few enough to stay in
//! the L2 cache. The tree is then over those, and only the last steps touch the array.

use core::array::from_fn;
use core::hint::select_unpredictable;
use core::marker::PhantomData;

use crate::collective::tree::{Held, Table, Tree, TreeShape, keys_at_once};
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::machine::{self, LANES};
use crate::number::Integer;
use crate::order::Order;
use crate::program::{Bounds, Program};
use crate::slice::Slice;

pub mod tuning;

use tuning::stride;

/// What a search gives for a needle: its bound as a `usize`, or as a `bool` whether it is there.
pub trait Answer: Element {
    /// The answer for a needle with this bound. `is_found` says whether the item there equals it.
    fn of(bound: usize, is_found: impl FnOnce() -> bool) -> Self;
}

impl Answer for usize {
    #[inline(always)]
    fn of(bound: usize, _: impl FnOnce() -> bool) -> usize {
        bound
    }
}

impl Answer for bool {
    #[inline(always)]
    fn of(_: usize, is_found: impl FnOnce() -> bool) -> bool {
        is_found()
    }
}

/// Searches for each needle. If the items are not sorted, a bound is still at most their number.
pub struct SearchSorted<'a, K, A> {
    /// The bits of the sorted numbers.
    pub sorted: Slice<'a, K>,
    /// The last item of each whole stride, or none at all.
    pub samples: Slice<'a, K>,
    /// The bits of the numbers to search for.
    pub needles: Slice<'a, K>,
    /// The order of the numbers.
    pub order: Order<K>,
    /// Whether the items that equal a needle count as before it.
    pub is_upper: bool,
    /// The type of the results.
    pub answer: PhantomData<A>,
}

/// The launch plan. The grid may have any size, with shared memory for the tree.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan<A> {
    /// Has room for an answer to each needle.
    pub answers: *mut A,
    /// Made for the length of [`SearchSorted::coarsest`].
    pub tree: TreeShape,
}

impl<K: Integer, A: Answer> SearchSorted<'_, K, A> {
    /// What the tree's keys are taken from.
    #[inline(always)]
    pub fn coarsest(&self) -> Table<K> {
        let has_samples = !self.samples.is_empty();
        let items = select_unpredictable(has_samples, self.samples.as_ptr(), self.sorted.as_ptr());
        Table {
            items,
            len: select_unpredictable(has_samples, self.samples.len(), self.sorted.len()),
            order: self.order,
        }
    }

    /// Answers every 32nd needle from `first` on, as many as a thread takes and there are.
    #[inline(always)]
    unsafe fn search(&self, plan: Plan<A>, tree: Tree<K>, first: usize) {
        let (rows, len) = (keys_at_once::<K>(), self.sorted.len());
        let reach = self.needles.len().saturating_sub(first).min(rows * LANES as usize) as u32;
        let (has, position) = (|row: usize| (row as u32 * LANES) < reach, |row: usize| first + row * LANES as usize);
        // SAFETY: only the positions of needles are used, and a bound below the length is that of an item.
        unsafe {
            let load = |row| {
                if row < rows && has(row) { machine::load(self.needles.as_ptr().add(position(row))) } else { K::ZERO }
            };
            let (mut keys, mut are_greatest): (Held<K>, _) = (from_fn(load), 0u32);
            keys.iter_mut().for_each(|key| *key = self.order.key(*key));
            // An upper bound is the lower bound of the next key, if there is one.
            if self.is_upper {
                for (row, key) in keys[..rows].iter_mut().enumerate() {
                    are_greatest |= u32::from(*key == !K::ZERO) << row;
                    *key = key.plus(K::ONE);
                }
            }

            let mut bounds = tree.count_below(&keys);
            if !self.samples.is_empty() {
                Table { items: self.sorted.as_ptr(), len, order: self.order }.refine(stride::<K>(), &keys, &mut bounds);
            }

            let answers: Held<A> = from_fn(|row| {
                let bound = if are_greatest >> row & 1 == 1 { len } else { bounds[row] };
                A::of(bound, || {
                    let is_inside = row < rows && bound < len;
                    let item = if is_inside { machine::load(self.sorted.as_ptr().add(bound)) } else { K::ZERO };
                    is_inside & (self.order.key(item) == keys[row])
                })
            });
            for (row, &answer) in answers[..rows].iter().enumerate() {
                machine::store_if(has(row), plan.answers.wrapping_add(position(row)), answer);
            }
        }
    }
}

impl<K: Integer, A: Answer> Program for SearchSorted<'_, K, A> {
    type Value = ();
    type Items = (A,);
    type Plan = Plan<A>;
    const PHASES: &'static [Bounds] = &[tuning::BOUNDS];
    const LAYOUT: Fingerprint = A::LAYOUT;

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        if self.samples.is_empty() {
            Ok(())
        } else {
            Misuse::same_len(self.samples.len(), self.sorted.len() / stride::<K>())
        }
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.needles.len(), self.coarsest().len]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Plan<A>) {
        let rows = keys_at_once::<K>();
        let mut first = (machine::grid_thread() - machine::lane() as usize) * rows + machine::lane() as usize;
        // SAFETY: the plan is for these lengths, and each needle has one thread.
        unsafe {
            let tree = Tree::plant(self.coarsest(), plan.tree, 0);
            while first < self.needles.len() {
                self.search(plan, tree, first);
                first += machine::blocks() as usize * machine::threads() as usize * rows;
            }
        }
    }
}
