//! The reduction of segments that are long on average, which stages nothing. Each warp takes a share, in which an offset weighs
//! as much as many items, and folds it piece by piece. The scanner carries in the segment that is still open.

use super::{Plan, Segmented};
use crate::element::Element;
use crate::kernels::reduce;
use crate::kernels::scan::Finish;
use crate::machine::{self, Lane};
use crate::op::BinaryOp;
use crate::source::IndexedSource;

/// Whether a range of the merged sequence has an offset, and its items after the last one, if any.
pub type Open<T> = (bool, Option<T>);

/// Joins two such ranges.
#[inline(always)]
pub fn follow<T>(op: &impl BinaryOp<T>) -> impl BinaryOp<Open<T>> {
    |left: Open<T>, right: Open<T>| if right.0 { right } else { (left.0, op.join(left.1, right.1)) }
}

impl<S: IndexedSource<Item = T>, T: Element, O: BinaryOp<T> + Copy, const REDUCES: bool, F: Finish<T>>
    Segmented<'_, S, T, O, REDUCES, F>
{
    #[inline(always)]
    pub(super) unsafe fn fold_pieces(&self, plan: Plan<F::Output>) {
        let (Self { source, rule, .. }, offsets) = (self, self.segments.offsets());
        // SAFETY: the offsets are in order, so the pieces are inside the source, and each segment is
        // closed by one tile.
        unsafe {
            let finish = |cut: usize, total| {
                if cut > 0 && machine::lane() == 0 {
                    machine::store(plan.output.add(cut - 1), self.result(total).unwrap_unchecked());
                }
            };
            machine::mark("long segments");
            let Some(block) = plan.scanner.next_tile(&follow(rule)) else { return };
            let tile = (block * machine::warps() + machine::warp()) as usize;
            let [[first, mut start], [last, end]] = plan.shares.search_around(offsets, source.positions(), tile);
            let (mut cut, mut lead) = (first, None);
            let open = loop {
                let stop = if cut < last { offsets.get(cut) } else { end };
                let unaligned = (start.wrapping_neg() % S::WIDTH).min(stop - start);
                let total = machine::shuffle(
                    reduce::fold(source, start..stop, unaligned, reduce::step::<S>(), &rule.op),
                    Lane::At(0),
                );
                match cut {
                    _ if cut == last => break total,
                    _ if cut == first => lead = total,
                    _ => finish(cut, total),
                }
                (cut, start) = (cut + 1, stop);
            };
            let carry = plan.scanner.scan_warps(block, Some((first < last, open)), &follow(rule));
            if first < last {
                finish(first, rule.join(carry.and_then(|carry| carry.1), lead));
            }
        }
    }
}
