//! Folds on one thread that keep a float sum accurate, however long it is.

use devvec_gpu::op::{self, Operator};

use crate::Element;

/// So many items are combined from left to right before the tree takes over.
const RUN: usize = 16;

/// A running fold by pairwise summation: short runs of items are the leaves of a binary tree, whose finished subtrees
/// wait on a stack. The grouping depends on the number of items alone, and operands stay in their order.
///
/// An operator that does not [round](op::rounds) is applied from left to right.
pub struct Pairwise<T, O> {
    op: O,
    initial: Option<T>,
    /// Each subtree's total, and the total of all of them up to and including it.
    subtrees: Vec<(T, T)>,
    /// `initial` and the subtrees, combined.
    before_run: Option<T>,
    run: Option<T>,
    count: usize,
}

impl<T: Element, O: Operator<T>> Pairwise<T, O> {
    /// A fold in which `initial` comes before the items.
    #[inline]
    pub fn new(initial: Option<T>, op: O) -> Self {
        let (before_run, run) = if const { op::rounds::<T, O>() } { (initial, None) } else { (None, initial) };
        Self { op, initial, subtrees: Vec::new(), before_run, run, count: 0 }
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) {
        if const { op::rounds::<T, O>() } {
            if self.count.is_multiple_of(RUN)
                && let Some(leaf) = self.run.take()
            {
                self.add_leaf(leaf);
            }
            self.count += 1;
        }
        self.run = Some(self.op.after(self.run, item));
    }

    /// All so far, combined.
    #[inline(always)]
    pub fn total(&self) -> Option<T> {
        if const { op::rounds::<T, O>() } { self.op.join(self.before_run, self.run) } else { self.run }
    }

    /// Joins subtrees of one size, as adding one to a binary number carries.
    #[inline(always)]
    fn add_leaf(&mut self, mut total: T) {
        for _ in 0..(self.count / RUN).trailing_zeros() {
            total = self.op.after(self.subtrees.pop().map(|earlier| earlier.0), total);
        }
        let through = self.op.after(self.subtrees.last().map(|earlier| earlier.1), total);
        self.subtrees.push((total, through));
        self.before_run = Some(self.op.after(self.initial, through));
    }
}

/// Combines the items in order.
#[inline(always)]
pub fn fold<T: Element, O: Operator<T>>(items: impl Iterator<Item = T>, op: &O) -> Option<T> {
    if const { !op::rounds::<T, O>() } {
        return items.reduce(|left, right| op.apply(left, right));
    }
    let mut fold = Pairwise::new(None, Borrowed(op));
    items.for_each(|item| fold.push(item));
    fold.total()
}

/// An operator by reference.
pub struct Borrowed<'a, O>(pub &'a O);

impl<T, O: Operator<T>> Operator<T> for Borrowed<'_, O> {
    const MAY_ROUND: bool = O::MAY_ROUND;

    #[inline(always)]
    fn apply(&self, left: T, right: T) -> T {
        self.0.apply(left, right)
    }
}
