//! Folding ranges of a source on the CPU back end.

use std::ops::Range;

use devvec_gpu::kernel::Slice;
use devvec_gpu::op::{self, BinaryOp};
use devvec_gpu::source::{IndexedSource, Source};

use crate::backend::cpu::loops::{self, Block};
use crate::backend::cpu::{self, pairwise};
use crate::error::Outcome;
use crate::{Element, Number};

/// The most bytes of totals that are kept side by side.
const LANE_BYTES: usize = 1024;

/// Folds a range that is likely to be short, such as a segment or a row.
///
/// # Safety
/// The source has passed its check, and has these positions.
#[inline(always)]
pub unsafe fn fold<S: IndexedSource<Item: Element>>(
    source: &S,
    mut range: Range<usize>,
    op: &impl BinaryOp<S::Item>,
) -> Option<S::Item> {
    // SAFETY: passed on to the caller.
    unsafe {
        if range.len() > pairwise::RUN_LEN {
            return fold_long(source, range, op);
        }
        let first = source.indexed_at(range.next()?);
        Some(range.fold(first, |total, position| op.apply(total, source.indexed_at(position))))
    }
}

/// Folds a range that is likely to be long.
///
/// # Safety
/// As for [`fold`].
pub unsafe fn fold_long<S: Source<Item: Element>, O: BinaryOp<S::Item>>(
    source: &S,
    range: Range<usize>,
    op: &O,
) -> Option<S::Item> {
    // SAFETY: passed on to the caller, and the lanes get only an indexed source.
    unsafe {
        if const { S::IS_INDEXED && O::COMMUTES && !op::rounds::<S::Item, O>() && size_of::<S::Item>() <= 16 } {
            return loops::widened(
                source,
                op,
                #[inline(always)]
                |source, op| fold_in_lanes(range, |position| source.item_at(position).unwrap_unchecked(), op),
            );
        }
        loops::hoisted(source, op, |source, op| pairwise::fold(range, |position| source.item_at(position), op))
    }
}

/// The first of the items that `op`, a minimum or a maximum, chooses, and its index. Each chunk finds only its extreme, which
/// unlike a pair with its index vectorises, and then one chunk is searched. There must be an item.
pub fn arg_extreme<T: Number>(items: &[T], op: impl BinaryOp<T>) -> Outcome<(usize, T)> {
    // SAFETY: the source is the borrowed items, and the chunks are inside it.
    let extremes = unsafe {
        let source = Slice::from_raw_parts(items.as_ptr(), items.len());
        cpu::map_chunks(items.len(), |_, chunk| fold_long(&source, chunk, &op))
    }?;
    let extreme = pairwise::fold(0..extremes.len(), |chunk| extremes[chunk], &op);
    // A NaN equals nothing, and is the extreme only if all the items are NaN.
    let chunk = cpu::chunks(items.len()).zip(extremes.iter()).find(|chunk| *chunk.1 == extreme);
    let index = chunk.and_then(|(mut chunk, _)| chunk.find(|&index| Some(items[index]) == extreme)).unwrap_or(0);
    Ok((index, items[index]))
}

/// Folds rows of the items into one row of totals, and then halves that. No step waits for the one before it, so this
/// vectorises for any operator that commutes, and not only for those that the compiler knows as reductions.
#[inline(always)]
fn fold_in_lanes<T: Element>(range: Range<usize>, item_at: impl Fn(usize) -> T, op: &impl BinaryOp<T>) -> Option<T> {
    let mut block = Block::<T, LANE_BYTES>::new();
    let (totals, most) = (block.start(), range.len().div_ceil(2).min(Block::<T, LANE_BYTES>::LEN));
    let mut lanes = 1 << most.checked_ilog2()?;
    // SAFETY: the lanes fit the block, and the first row sets them all.
    unsafe {
        (0..lanes).for_each(|lane| totals.add(lane).write(item_at(range.start + lane)));
        for row in loops::parts(range.start + lanes..range.end, lanes) {
            for lane in 0..row.len() {
                *totals.add(lane) = op.apply(*totals.add(lane), item_at(row.start + lane));
            }
        }
        while lanes > 1 {
            lanes /= 2;
            (0..lanes).for_each(|lane| *totals.add(lane) = op.merge(*totals.add(lane), *totals.add(lanes + lane)));
        }
        Some(*totals)
    }
}
