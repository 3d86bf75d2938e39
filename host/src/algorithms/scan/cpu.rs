//! Scans on the CPU back end: of a whole source, and of the pieces that keys and segments cut one into.

use std::ops::Range;

use devvec_gpu::kernels::scan::{Finish, ScanOp};
use devvec_gpu::op::{self, BinaryOp};
use devvec_gpu::source::IndexedSource;

use crate::Element;
use crate::algorithms::reduce::cpu::fold_long;
use crate::backend::cpu::pairwise::{self, Borrowed, Pairwise};
use crate::backend::cpu::{self, Address, loops, team};
use crate::error::Outcome;

/// So many items are scanned by themselves, and then put after all that is before them. That takes twice the operations,
/// of which only one in a group waits for the group before.
const GROUP: usize = 8;

/// The groups in a leaf of a pairwise sum.
const LEAF_GROUPS: usize = 32;

/// Replaces each chunk's total with `initial` and the totals before it. The last total is not used.
pub fn carry_forward<T: Element>(totals: &mut [Option<T>], initial: Option<T>, op: &impl BinaryOp<T>) {
    let (mut fold, mut previous) = (Pairwise::new(initial, Borrowed(op)), None);
    for total in totals {
        previous.into_iter().for_each(|previous| fold.push(previous));
        previous = std::mem::replace(total, fold.total());
    }
}

/// A kind of scan, and where its results go.
pub struct Scanning<'a, T, O, F: Finish<T>> {
    pub rule: ScanOp<T, Borrowed<'a, O>>,
    finish: &'a F,
    output: Address<F::Output>,
}

/// For the `unsafe` methods, the source has passed its check and has the positions, and the output's are for this thread
/// alone.
impl<'a, T: Element, O: BinaryOp<T>, F: Finish<T>> Scanning<'a, T, O, F> {
    pub fn new(rule: &'a ScanOp<T, O>, finish: &'a F, output: *mut F::Output) -> Self {
        let rule = ScanOp { op: Borrowed(&rule.op), initial: rule.initial, is_exclusive: rule.is_exclusive };
        Self { rule, finish, output: Address(output) }
    }

    /// Writes the result for an item, given all before it and all through it.
    #[inline(always)]
    pub unsafe fn put(&self, position: usize, before: Option<T>, through: T) {
        let result = before.filter(|_| self.rule.is_exclusive).unwrap_or(through);
        // SAFETY: see the `impl`.
        unsafe { self.output.at(position).write(self.finish.finish(result)) }
    }

    /// Scans a range on one thread, after all that is `before` it.
    #[inline(always)]
    pub unsafe fn range(&self, source: &impl IndexedSource<Item = T>, mut range: Range<usize>, before: Option<T>) {
        let Some(first) = range.next() else { return };
        // SAFETY: see the `impl`.
        unsafe {
            let mut total = self.rule.after(before, source.indexed_at(first));
            self.put(first, before, total);
            // A wide item's operator has enough to do at once by itself.
            if const { op::rounds::<T, O>() || size_of::<T>() <= 8 } && range.len() > pairwise::RUN_LEN {
                let groups = range.start..range.end - range.len() % GROUP;
                range.start = groups.end;
                total = self.groups(source, self.rule.op.0, groups, total);
            }
            for position in range {
                let through = self.rule.apply(total, source.indexed_at(position));
                self.put(position, Some(std::mem::replace(&mut total, through)), through);
            }
        }
    }

    /// Scans whole groups, and gives the last result. The operator is a parameter for the reason of [`loops::hoisted`].
    #[inline(never)]
    unsafe fn groups(&self, source: &impl IndexedSource<Item = T>, op: &O, range: Range<usize>, mut total: T) -> T {
        let mut leaves = Pairwise::new(Some(total), Borrowed(op));
        for leaf in loops::parts(range, if const { op::rounds::<T, O>() } { LEAF_GROUPS * GROUP } else { usize::MAX }) {
            let (mut earlier, mut leaf_total) = (leaves.total().unwrap_or(total), None);
            for start in (0..leaf.len() / GROUP).map(|group| leaf.start + group * GROUP) {
                let mut own = None;
                for position in (0..GROUP).map(|place| start + place) {
                    // SAFETY: see the `impl`.
                    unsafe {
                        let through = op.apply(earlier, *own.insert(op.after(own, source.indexed_at(position))));
                        self.put(position, Some(std::mem::replace(&mut total, through)), through);
                    }
                }
                earlier = total;
                if const { op::rounds::<T, O>() } {
                    leaf_total = op.join(leaf_total, own);
                }
            }
            leaf_total.into_iter().for_each(|leaf| leaves.push(leaf));
        }
        total
    }

    /// Scans a whole source with all threads.
    pub unsafe fn all(&self, source: &impl IndexedSource<Item = T>) -> Outcome<()> {
        let (len, rule) = (source.positions(), &self.rule);
        // SAFETY: the chunks are disjoint and inside the source.
        unsafe {
            let scan = |range, before| loops::hoisted(self, source, |own, source| own.range(source, range, before));
            // Where nothing rounds the grouping is free, so one thread needs no totals.
            if const { !op::rounds::<T, O>() } && team::threads() == 1 {
                return cpu::each_chunk_of(len, len.max(1), &|_, all| scan(all, rule.initial));
            }
            let total =
                |_, chunk: Range<usize>| if chunk.end < len { fold_long(source, chunk, rule.op.0) } else { None };
            let mut befores = cpu::map_chunks(len, total)?;
            carry_forward(&mut befores, rule.initial, rule);
            cpu::each_chunk(len, &|number, chunk| scan(chunk, befores[number]))
        }
    }
}
