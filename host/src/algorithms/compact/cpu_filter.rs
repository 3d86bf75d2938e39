//! Filters on all the threads of the CPU back end.

use std::mem::MaybeUninit;
use std::ops::Range;

use devvec_gpu::columns::{Split, Starts};
use devvec_gpu::source::Source;

use super::cpu::{Cursor, Job, Nothing, compact, one_side};
use crate::Element;
use crate::backend::cpu::loops::{self, Block};
use crate::backend::cpu::{self, Address, team};
use crate::call::Outputs;
use crate::error::Outcome;

/// So many bytes of rows are put side by side on the stack.
const BLOCK_BYTES: usize = 4096;

/// A filter into slices goes in waves with so many bytes of scratch for each thread, which stay in the cache.
const WAVE_BYTES: usize = 512 << 10;

/// Fills the outputs with the source's items. Does nothing and gives `false` if memory is short and no closure may run twice.
///
/// # Safety
/// The source has passed its check.
pub unsafe fn try_filter<S: Source<Item: Element>, C: Split<S::Item>>(
    source: &S,
    outputs: &mut Outputs<C::Columns>,
) -> Outcome<bool> {
    let (len, may_repeat) = (source.positions(), outputs.may_repeat());
    let is_in_waves = !outputs.is_new() && outputs.can_take(len);
    let wave = (team::threads() * WAVE_BYTES.div_ceil(Starts::<C::Columns>::ROW_BYTES.max(1))).min(len);
    let mut job = match may_repeat && outputs.is_new() {
        true => Job::counting_first(len),
        false => Job::new(outputs, if is_in_waves { wave } else { len }, len),
    };
    job.may_repeat = may_repeat;
    if job.scratch.is_none() && !may_repeat {
        return Ok(false);
    }
    let from = |first: usize| {
        move |chunk: Range<usize>, kept: &mut Cursor<_>, _: &mut Cursor<Nothing>| {
            // SAFETY: the chunks are inside the source.
            unsafe { keep::<S, C>(source, first + chunk.start..first + chunk.end, kept) }
        }
    };
    // SAFETY: the outputs are reserved for each length. A wave's results follow those before it and are cut to the room that
    // is left. They cover only items that have been read, and the last of those only with itself.
    unsafe {
        if !is_in_waves {
            return compact(&mut job, |[len, _]| one_side(outputs.reserve(len)), from(0)).map(|_| true);
        }
        let room = outputs.limit(len);
        let (starts, mut kept) = (outputs.reserve(room)?, 0);
        for positions in loops::parts(0..len, wave) {
            job.shorten(positions.len(), room - kept);
            let after_those_before = |[len, _]: [usize; 2]| {
                kept += len;
                one_side(Ok(starts.skip((kept - len) as isize)))
            };
            compact(&mut job, after_those_before, from(positions.start))?;
        }
        outputs.truncate(kept);
    }
    Ok(true)
}

/// Gives the cursor the items of a range.
///
/// # Safety
/// The source has passed its check, and has these positions.
unsafe fn keep<S: Source<Item: Element>, C: Split<S::Item>>(
    source: &S,
    range: Range<usize>,
    kept: &mut Cursor<C::Columns>,
) {
    loops::widened(
        source,
        &(),
        #[inline(always)]
        // SAFETY: every position is in the range. The block has room for a part, and has a row at each hit.
        |source, ()| unsafe {
            if kept.only_counts() {
                return kept.count(loops::count(range, |position| source.item_at(position).is_some()));
            }
            let (mut block, mut cursor) = (Block::<MaybeUninit<C::Columns>, BLOCK_BYTES>::new(), kept.clone());
            for part in loops::parts(range, Block::<C::Columns, BLOCK_BYTES>::LEN) {
                let (rows, first) = (block.start(), part.start);
                // Something is written for every position, so that the loop has no branch.
                let is_kept = |position: usize| {
                    let row = source.item_at(position).map(C::row);
                    rows.add(position - first).write(row.map_or(MaybeUninit::uninit(), MaybeUninit::new));
                    row.is_some()
                };
                loops::each_hit(part, is_kept, |hit| {
                    cursor.push((*rows.add(hit - first)).assume_init());
                    true
                });
            }
            *kept = cursor;
        },
    )
}

/// Writes the items whose flags are as wanted to the start of the output, and gives their number. This moves items of any
/// type whole, where a pipeline would test each unit.
///
/// # Safety
/// There is an item for each flag. The output has room for those that are wanted, and is either the items or apart from them.
pub unsafe fn select<T>(items: Address<T>, mask: &[bool], wanted: bool, output: Address<T>) -> Outcome<usize> {
    let write = |chunk: Range<usize>, first: usize| {
        let (from, flags, mut place) = (items.at(chunk.start), &mask[chunk], first);
        // SAFETY: the hits are among the chunk's items, and the output has room for them from that place on. In place an item
        // only moves down, over those that have been read.
        unsafe {
            let keep = |hit| {
                output.at(place).copy_from(from.add(hit), 1);
                place += 1;
                true
            };
            loops::each_hit(0..flags.len(), move |position| *flags.get_unchecked(position) == wanted, keep);
        }
        place
    };
    // Threads could work in place only by changing the items beyond the results, which have to stay.
    if items.0 == output.0 {
        return Ok(write(0..mask.len(), 0));
    }
    let count = |_, chunk: Range<usize>| mask[chunk].iter().map(|&flag| usize::from(flag == wanted)).sum::<usize>();
    let mut firsts = cpu::map_chunks(mask.len(), count)?;
    let total = firsts.iter_mut().fold(0, |first, count| first + std::mem::replace(count, first));
    cpu::each_chunk(mask.len(), &|number, chunk| _ = write(chunk, firsts[number])).map(|()| total)
}
