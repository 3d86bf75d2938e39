//! The host half of `kernels::scan`.

use std::ops::Range;

use devvec_gpu::collective::lookback::Lookback;
use devvec_gpu::collective::stage::StageTiling;
use devvec_gpu::kernels::scan::{Finish, Plan, Rule, Scan};
use devvec_gpu::op::{self, BinaryOp};
use devvec_gpu::source::IndexedSource;

use crate::algorithms::reduce::plan as reduce;
use crate::algorithms::tiles;
use crate::backend::cpu::pairwise::{self, Borrowed, Pairwise};
use crate::backend::cpu::{self, Address};
use crate::call::{Gpu, Outputs, Produce};
use crate::error::Outcome;
use crate::{Device, Element};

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
                output.at(position).write(finish.finish(R::project(rule.result(
                    before.replace(through),
                    item,
                    through,
                ))));
            }
        }
        run.filter(|_| end < range.end).into_iter().for_each(|run| runs.push(run));
        start = end;
    }
}

impl<S: IndexedSource<Item: Element>, R: Rule<S::Item>, F: Finish<R::Result>> Produce for Scan<S, R, F> {
    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let output = outputs.reserve(self.source.positions())?.only();
        let (tiling, mut grid) = tiles::staged::<S>(gpu, self.source.positions());
        if grid.blocks == 0 {
            return Ok(());
        }
        grid.shared += Lookback::shared_bytes::<S::Item>(StageTiling::THREADS);
        let lookback = gpu.lookback::<S::Item>(grid.blocks)?;
        // SAFETY: there is one block per tile, and the output has the source's length.
        unsafe { gpu.launch(0, grid, Plan { lookback, tiling, output }) }
    }

    unsafe fn produce_on_cpu(&self, _: &Device, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let (Self { source, rule, .. }, len) = (self, self.source.positions());
        let output = Address(outputs.reserve(len)?.only());
        // SAFETY: the chunks are disjoint and inside the source, and the output has its length.
        unsafe {
            let mut befores =
                cpu::map_chunks(
                    len,
                    |_, chunk| if chunk.end < len { reduce::fold(source, chunk, rule) } else { None },
                )?;
            carry_forward(&mut befores, rule.initial(), rule);
            cpu::each_chunk(len, &|number, chunk| {
                scan_range(source, chunk, (rule, &self.finish), befores[number], &output)
            })
        }
    }
}
