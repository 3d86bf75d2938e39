//! Folds on one thread that keep a float sum accurate, however long it is.
//!
//! Short runs of items are combined from left to right, and their totals are the leaves of a binary tree. The grouping
//! depends on the positions alone, and operands stay in their order. An operator that does not [round](op::rounds) is
//! applied from left to right throughout.

use std::ops::Range;

use devvec_gpu::op::{self, BinaryOp};

use crate::Element;

/// So many items may be combined from left to right, at an error of about 1e-6 in `f32`.
pub const RUN_LEN: usize = 64;

/// A running fold by pairwise summation. The finished subtrees wait on a stack.
pub struct Pairwise<T, O> {
    op: O,
    initial: Option<T>,
    /// Each subtree's total, and the total of all of them up to and including it.
    subtrees: Vec<(T, T)>,
    leaves: usize,
    total: Option<T>,
}

impl<T: Element, O: BinaryOp<T>> Pairwise<T, O> {
    /// A fold in which `initial` comes before the leaves.
    #[inline]
    pub fn new(initial: Option<T>, op: O) -> Self {
        Self { op, initial, subtrees: Vec::new(), leaves: 0, total: initial }
    }

    /// Adds a leaf, and joins subtrees of one size, as adding one to a binary number carries.
    #[inline]
    pub fn push(&mut self, mut leaf: T) {
        if const { !op::rounds::<T, O>() } {
            return self.total = Some(self.op.after(self.total, leaf));
        }
        self.leaves += 1;
        for _ in 0..self.leaves.trailing_zeros() {
            leaf = self.op.after(self.subtrees.pop().map(|earlier| earlier.0), leaf);
        }
        let through = self.op.after(self.subtrees.last().map(|earlier| earlier.1), leaf);
        self.subtrees.push((leaf, through));
        self.total = Some(self.op.after(self.initial, through));
    }

    /// All so far, combined.
    #[inline(always)]
    pub fn total(&self) -> Option<T> {
        self.total
    }
}

/// Combines the items that a range of positions has.
#[inline(always)]
pub fn fold<T: Element, O: BinaryOp<T>>(
    range: Range<usize>,
    item_at: impl Fn(usize) -> Option<T>,
    op: &O,
) -> Option<T> {
    /// A leaf is a small tree of eight such runs, which the processor can work on at once.
    const SHORT: usize = 16;

    let run = |positions: Range<usize>| positions.filter_map(&item_at).reduce(|a, b| op.apply(a, b));
    if const { !op::rounds::<T, O>() } || range.len() <= SHORT {
        return run(range);
    }
    let (mut tree, mut start) = (Pairwise::new(None, Borrowed(op)), range.start);
    loop {
        let left = range.end - start;
        let runs: [_; 8] = match left >= 8 * SHORT {
            true => std::array::from_fn(|number| run(start + number * SHORT..start + (number + 1) * SHORT)),
            false => std::array::from_fn(|number| {
                run(start + left.min(number * SHORT)..start + left.min((number + 1) * SHORT))
            }),
        };
        let pair = |first: usize| op.join(runs[first], runs[first + 1]);
        let leaf = op.join(op.join(pair(0), pair(2)), op.join(pair(4), pair(6)));
        if left <= 8 * SHORT {
            return op.join(tree.total(), leaf);
        }
        leaf.into_iter().for_each(|leaf| tree.push(leaf));
        start += 8 * SHORT;
    }
}

/// An operator by reference.
pub struct Borrowed<'a, O>(pub &'a O);

impl<T, O: BinaryOp<T>> BinaryOp<T> for Borrowed<'_, O> {
    const MAY_ROUND: bool = O::MAY_ROUND;

    #[inline(always)]
    fn apply(&self, left: T, right: T) -> T {
        self.0.apply(left, right)
    }
}
