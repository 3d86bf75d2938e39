//! A block marks its offsets in a bitmap and stages its items. Each thread scans its run, starting anew at each mark, and the
//! scanner carries in the segment that is still open.

use core::ops::Range;

use super::{Plan, Segmented};
use crate::collective::heads::Heads;
use crate::collective::scanner::Scanner;
use crate::collective::stage::{Stage, StageTiling, end_loads};
use crate::element::Element;
use crate::kernels::scan::Finish;
use crate::machine::{self, Shared};
use crate::op::{BinaryOp, ByHeads};
use crate::source::{self, IndexedSource};

/// What is scanned across the grid: whether a segment has started, and the items since, if the tile has any.
pub type Carry<T> = Option<(bool, T)>;

/// A tile's share, which leaves it room to start at an aligned item.
pub const fn share<T: Copy>(tile_len: u32) -> u32 {
    tile_len - (Stage::<T>::GROUP - 1)
}

const fn carry_in_offset<T: Copy>() -> u32 {
    Scanner::shared_bytes::<Carry<T>>(StageTiling::THREADS)
}

const fn marks_offset<T: Copy>() -> u32 {
    carry_in_offset::<T>() + Shared::<Carry<T>>::bytes(1)
}

/// The heads among 32 positions that start with one, where segments have this length.
pub fn pattern(len: usize) -> u32 {
    (0..32).step_by(len).fold(0, |pattern, position| pattern | 1 << position)
}

/// The shared memory that comes before the items.
pub const fn header_bytes<T: Copy>(tile_len: u32) -> u32 {
    marks_offset::<T>() + Shared::<u32>::bytes(tile_len / 32)
}

impl<S: IndexedSource<Item = T>, T: Element, O: BinaryOp<T> + Copy, const REDUCES: bool, F: Finish<T>>
    Segmented<'_, S, T, O, REDUCES, F>
{
    /// The block sets the marks of a tile, which were clear, given its offsets and its items.
    #[inline(always)]
    unsafe fn mark_heads(&self, pattern: u32, cuts: Range<usize>, Range { start, end }: Range<usize>) {
        let (offsets, marks) = (self.segments.offsets(), Shared::<u32>::at(marks_offset::<T>()));
        // SAFETY: the positions are below the count, and the marks inside the tile. The first offset of even segments is
        // before every corner.
        unsafe {
            if let Some(len) = self.segments.even_len() {
                machine::mark("even heads");
                // Any distance beyond a tile is as good as another.
                let near = |distance: usize| distance.min(1 << 20) as u32;
                let into = start - offsets.get(cuts.start - 1);
                let (head, len, mut first) =
                    (near(if into == 0 { 0 } else { len - into }), near(len).max(1), 32 * machine::thread());
                while first < (end - start) as u32 {
                    let ahead = if first <= head { head - first } else { len - 1 - (first - head - 1) % len };
                    marks.write(first / 32, pattern.checked_shl(ahead).unwrap_or(0));
                    first = machine::rolled(first + 32 * machine::threads());
                }
                return;
            }
            let mut position = cuts.start.saturating_sub(1) + machine::thread() as usize;
            while position < cuts.end {
                let index = offsets.get(position).wrapping_sub(start);
                if index < end - start {
                    machine::shared_or(marks.address(index as u32 / 32), 1 << (index % 32));
                }
                position += machine::threads() as usize;
            }
        }
    }

    #[inline(always)]
    pub(super) unsafe fn work_staged(&self, plan: Plan<F::Output>) {
        let (Self { source, rule, .. }, offsets) = (self, self.segments.offsets());
        let (thread, threads) = (machine::thread(), machine::threads());
        let (marks, tile_len) = (Shared::<u32>::at(marks_offset::<T>()), plan.tiling.run * threads);
        let (items, carry_in) = (Shared::at(header_bytes::<T>(tile_len)), Shared::at(carry_in_offset::<T>()));
        let carry_on = |left: Carry<T>, right: Carry<T>| ByHeads(rule).join(left, right);
        // SAFETY: the offsets are in order, so each corner is a point of the merge, and a tile has at
        // most `tile_len` items. Barriers stand between clearing, setting and reading the marks, and between the lanes'
        // writes to the stage and other threads' reads.
        unsafe {
            let mut word = thread;
            while word < tile_len / 32 {
                marks.write(word, 0);
                word = machine::rolled(word + threads);
            }
            let ahead = plan.shares.first_item((machine::block() + plan.tiling.ahead) as usize);
            let Some(tile) = plan.scanner.next_tile(&carry_on) else { return };
            let [[first, start], [last, end]] = plan.shares.around(offsets, source.positions(), tile as usize);
            source::prefetch_bulk(source, ahead, plan.shares.steps as u32);
            let stage = Stage::new(items, (end - start) as u32, plan.tiling.run);
            stage.begin_load(source, start);
            self.mark_heads(plan.pattern, first..last, start..end);
            end_loads();
            machine::barrier();

            // A reduction leaves each segment's total in its last item.
            let (run, heads) = (stage.run_of(machine::lane()), Heads(marks.skip(stage.offset / 32)));
            let (total, first_head) =
                (stage.fold::<REDUCES>(run.clone(), Some(heads), rule), heads.first_in(run.clone()));
            let own = total.map(|total| (first_head < run.end, total));
            let carry = plan.scanner.scan(tile, Some(own), &carry_on).flatten();
            let open = carry.map(|carry| carry.1);

            if !REDUCES {
                rule.scan_run(stage, run, Some(heads), open);
                return stage.store(plan.output.add(start), |result| self.finish.finish(result));
            }
            stage.carry_into(run.start..first_head, open, rule);
            if thread == 0 {
                carry_in.write(0, carry);
            }
            machine::barrier();
            let mut position = first.max(1) + thread as usize;
            while position < last {
                let total = match (offsets.get(position - 1), offsets.get(position)) {
                    (from, to) if from == to => None,
                    (_, to) if to == start => carry_in.read(0).map(|carry: (bool, T)| carry.1),
                    (_, to) => Some(items.read((to - start - 1) as u32)),
                };
                machine::store(plan.output.add(position - 1), self.result(total).unwrap_unchecked());
                position += threads as usize;
            }
        }
    }
}
