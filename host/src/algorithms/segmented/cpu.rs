//! Segments on the CPU back end: checking them, visiting each, and reducing or scanning them.

use std::ops::Range;

use devvec_gpu::indices::{AnyIndices, Segments};
use devvec_gpu::kernels::scan::Finish;
use devvec_gpu::kernels::segmented::corners::corner;
use devvec_gpu::kernels::segmented::long::follow;
use devvec_gpu::op::BinaryOp;
use devvec_gpu::search::partition_point;
use devvec_gpu::source::IndexedSource;

use crate::Element;
use crate::algorithms::reduce::cpu::fold;
use crate::algorithms::scan::cpu::{Scanning, carry_forward};
use crate::backend::cpu::{self, loops};
use crate::error::Outcome;

/// The offsets that one thread checks at a time.
const CHECKED: usize = 1 << 14;

/// Checks the offsets of segments of `len` items, if they need it.
pub fn check(segments: &Segments, len: usize) -> Outcome<()> {
    cpu::each_chunk_of(segments.to_check(), CHECKED, &|_, chunk| {
        loops::hoisted(segments.offsets(), &len, |offsets, &len| {
            // SAFETY: the chunks are inside the offsets.
            chunk.for_each(|at| unsafe { offsets.check_offset(at, len) })
        })
    })
}

/// Visits the segments of `len` items on all threads, which take about equal shares of the items.
///
/// # Safety
/// The offsets have passed [`check`], and there is at least one.
pub unsafe fn each_segment(offsets: &AnyIndices, len: usize, visit: impl Fn(Range<usize>) + Sync) -> Outcome<()> {
    let count = offsets.count() - 1;
    // SAFETY: only numbers below the count are passed, each of which has two offsets.
    let segment = |number: usize| unsafe { offsets.get(number)..offsets.get(number + 1) };
    cpu::each_chunk(len, &|_, chunk| {
        let first = partition_point(0..count, |number| segment(number).start < chunk.start);
        (first..count).map(segment).take_while(|segment| segment.start < chunk.end).for_each(&visit)
    })
}

/// Writes the total of each segment if `REDUCES`, and else scans each.
///
/// # Safety
/// The source and the segments have passed the program's check, and the output has room for the results.
pub unsafe fn reduce_or_scan<T: Element, const REDUCES: bool>(
    source: &impl IndexedSource<Item = T>,
    segments: &Segments,
    scanning: &Scanning<T, impl BinaryOp<T>, impl Finish<T>>,
) -> Outcome<()> {
    let (offsets, len, rule) = (segments.offsets(), source.positions(), &scanning.rule);
    let count = offsets.count();
    check(segments, len)?;
    // SAFETY: once the offsets are found in order, the chunks' corners are too, and cut both the offsets and the items into
    // disjoint ranges. A reduction has an initial value.
    unsafe {
        let ranges = |chunk: Range<usize>| {
            let [[first, start], [last, end]] =
                [chunk.start, chunk.end].map(|steps| corner::<false>((offsets, 0..count), len, steps, 1));
            (first..last, start..end)
        };
        let mut carries = cpu::map_chunks(len + count, |_, chunk| {
            let (cuts, items) = ranges(chunk);
            let open = cuts.clone().next_back().map_or(items.start, |cut| offsets.get(cut))..items.end;
            Some((!cuts.is_empty(), fold(source, open, rule.op.0)))
        })?;
        carry_forward(&mut carries, None, &follow(rule));
        cpu::each_chunk(len + count, &|number, chunk| {
            loops::hoisted(source, scanning, |source, scanning| {
                let ((cuts, Range { mut start, end }), offsets, rule) = (ranges(chunk), *offsets, &scanning.rule);
                let mut before = rule.join(rule.initial, carries[number].and_then(|carry| carry.1));
                for cut in cuts {
                    let piece = start..offsets.get(cut);
                    start = piece.end;
                    if !REDUCES {
                        scanning.range(source, piece, before);
                    } else if let Some(segment) = cut.checked_sub(1) {
                        scanning.put(
                            segment,
                            None,
                            rule.join(before, fold(source, piece, rule.op.0)).unwrap_unchecked(),
                        );
                    }
                    before = rule.initial;
                }
                if !REDUCES {
                    scanning.range(source, start..end, before);
                }
            })
        })
    }
}
