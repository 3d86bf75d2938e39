//! Scans on the CPU back end: of a whole source, by key, and within segments.

use std::ops::Range;

use devvec_gpu::kernels::scan::{Finish, ScanOp};
use devvec_gpu::op::{self, BinaryOp, ByHeads};
use devvec_gpu::source::IndexedSource;

use crate::Element;
use crate::algorithms::reduce::plan as reduce;
use crate::backend::cpu::pairwise::{self, Borrowed, Pairwise};
use crate::backend::cpu::{self, Address};
use crate::error::Outcome;

/// What kind of scan it is.
pub trait Rule<T>: BinaryOp<T> {
    /// What is written for each item.
    type Result: Element;

    /// What comes before the first item.
    fn initial(&self) -> Option<T>;

    /// The result for an item, given all before it and all through it.
    fn result(&self, before: Option<T>, item: T, through: T) -> Self::Result;
}

impl<T: Element, O: BinaryOp<T>> Rule<T> for ScanOp<T, O> {
    type Result = T;

    #[inline(always)]
    fn initial(&self) -> Option<T> {
        self.initial
    }

    #[inline(always)]
    fn result(&self, before: Option<T>, _: T, through: T) -> T {
        before.filter(|_| self.is_exclusive).unwrap_or(through)
    }
}

/// The first item is a head, and the scan inside is either inclusive with no initial value, or exclusive.
impl<T: Element, O: BinaryOp<T>> Rule<(bool, T)> for ByHeads<'_, ScanOp<T, O>> {
    type Result = T;

    #[inline(always)]
    fn initial(&self) -> Option<(bool, T)> {
        None
    }

    #[inline(always)]
    fn result(&self, before: Option<(bool, T)>, (is_head, _): (bool, T), through: (bool, T)) -> T {
        let in_run = before.filter(|_| !is_head).map(|before| before.1);
        self.0.initial.and_then(|initial| self.0.join(Some(initial), in_run)).unwrap_or(through.1)
    }
}

/// Replaces each chunk's total with `initial` and the totals before it. The last total is not used.
pub fn carry_forward<T: Element>(totals: &mut [Option<T>], initial: Option<T>, op: &impl BinaryOp<T>) {
    let (mut fold, mut previous) = (Pairwise::new(initial, Borrowed(op)), None);
    for total in totals {
        previous.into_iter().for_each(|previous| fold.push(previous));
        previous = std::mem::replace(total, fold.total());
    }
}

/// Scans a range on one thread.
///
/// # Safety
/// The source has passed its check and has these positions, and the output's are for this thread alone.
#[inline(always)]
pub unsafe fn scan_range<S: IndexedSource<Item: Element>, R: Rule<S::Item>, F: Finish<R::Result>>(
    source: &S,
    range: Range<usize>,
    (rule, finish): (&R, &F),
    mut before: Option<S::Item>,
    output: &Address<F::Output>,
) {
    let (mut runs, mut start) = (Pairwise::new(before, Borrowed(rule)), range.start);
    while start < range.end {
        let end = range.end.min(start.saturating_add(pairwise::run_len::<S::Item, R>()));
        // Where nothing rounds there is one run, which can take in all that is before it.
        let (earlier, mut run) =
            if const { op::rounds::<S::Item, R>() } { (runs.total(), None) } else { (None, before) };
        for position in start..end {
            // SAFETY: passed on to the caller.
            unsafe {
                let item = source.indexed_at(position);
                let through = rule.after(earlier, *run.insert(rule.after(run, item)));
                output.at(position).write(finish.finish(rule.result(before.replace(through), item, through)));
            }
        }
        run.filter(|_| end < range.end).into_iter().for_each(|run| runs.push(run));
        start = end;
    }
}

/// Scans a source with all threads.
///
/// # Safety
/// The source has passed its check, and the output has its length.
pub unsafe fn scan<S: IndexedSource<Item: Element>, R: Rule<S::Item>, F: Finish<R::Result>>(
    source: &S,
    (rule, finish): (&R, &F),
    output: Address<F::Output>,
) -> Outcome<()> {
    let len = source.positions();
    // SAFETY: the chunks are disjoint and inside the source.
    unsafe {
        let total = |_, chunk: Range<usize>| if chunk.end < len { reduce::fold(source, chunk, rule) } else { None };
        let mut befores = cpu::map_chunks(len, total)?;
        carry_forward(&mut befores, rule.initial(), rule);
        cpu::each_chunk(len, &|number, chunk| scan_range(source, chunk, (rule, finish), befores[number], &output))
    }
}
