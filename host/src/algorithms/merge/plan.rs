//! The host half of `kernels::merge`.

use std::cmp::Ordering;
use std::ops::Range;

use devvec_gpu::collective::scanner::Scanner;
use devvec_gpu::columns::{Split, Starts};
use devvec_gpu::comparison::Comparison;
use devvec_gpu::kernels::merge::{CUT, CUT_THREADS, Keep, MERGE, Merge, Plan};
use devvec_gpu::machine::LANES;
use devvec_gpu::source::IndexedSource;

use super::tuning;
use crate::algorithms::compact::cpu::{Cursor, Job, compact, one_side};
use crate::algorithms::tiles::ahead;
use crate::backend::GridSize;
use crate::backend::cpu::{self, loops};
use crate::buffer::Buffer;
use crate::call::{Gpu, Outputs, Produce};
use crate::error::Outcome;
use crate::{Device, Element};

/// The most results that a set operation can have.
fn most(keep: Keep, [left, right]: [usize; 2]) -> usize {
    (if keep.left { left } else { left.min(right) }) + if keep.right { right } else { 0 }
}

/// Merges on one thread from the cut `at`, and gives `put` the next `count` items, which the runs must have.
#[inline(always)]
pub fn merge_from<T: Copy>(
    (mut at, ends): ([usize; 2], [usize; 2]),
    count: usize,
    (left_at, right_at): (impl Fn(usize) -> T, impl Fn(usize) -> T),
    compare: impl Fn(&T, &T) -> Ordering,
    put: impl Fn(usize, T),
) {
    let mut done = 0;
    while let steps @ 1.. = (count - done).min(ends[0] - at[0]).min(ends[1] - at[1]) {
        for index in done..done + steps {
            let (left, right) = (left_at(at[0]), right_at(at[1]));
            let takes_right = compare(&right, &left).is_lt();
            put(index, std::hint::select_unpredictable(takes_right, right, left));
            at = [at[0] + usize::from(!takes_right), at[1] + usize::from(takes_right)];
        }
        done += steps;
    }
    if at[0] < ends[0] {
        (done..count).for_each(|index| put(index, left_at(at[0] + index - done)));
    } else {
        (done..count).for_each(|index| put(index, right_at(at[1] + index - done)));
    }
}

/// On one thread, visits each result of a chunk of both sources, with the side that it comes from and its position there.
///
/// # Safety
/// The merge has passed its check, and the sources have the chunk's items between them.
#[inline(always)]
pub(super) unsafe fn walk<A, B, F, C, T, const IS_SET: bool>(
    merge: &Merge<A, B, F, C, IS_SET>,
    chunk: Range<usize>,
    mut visit: impl FnMut(T, usize, usize),
) where
    A: IndexedSource<Item = T>,
    B: IndexedSource<Item = T>,
    F: Comparison<T>,
    C: Split<T>,
    T: Element,
{
    // SAFETY: cuts are inside the sources, and so is every position that is read from there.
    let (left_at, right_at, [mut left, mut right]) =
        unsafe { (|at| merge.left.indexed_at(at), |at| merge.right.indexed_at(at), merge.cut(chunk.start, false)) };
    let lens = merge.lens();
    while left + right < chunk.end {
        let (order, item) = match (left < lens[0], right < lens[1]) {
            (true, true) => {
                let (left, right) = (left_at(left), right_at(right));
                let order = merge.compare.compare(&left, &right);
                (order, if order.is_gt() { right } else { left })
            }
            (true, false) => (Ordering::Less, left_at(left)),
            (false, _) => (Ordering::Greater, right_at(right)),
        };
        if !IS_SET || merge.keep.lesser(order) {
            visit(item, order.is_gt().into(), if order.is_gt() { right } else { left });
        }
        let takes_right = if IS_SET { order.is_ge() } else { order.is_gt() };
        (left, right) = (left + usize::from(order.is_le()), right + usize::from(takes_right));
    }
}

/// Launches a merge whose blocks have `more_shared` bytes after their tile, given their threads.
///
/// # Safety
/// As for [`Produce::produce_on_gpu`]. The program has the merge's plan, and writes these outputs.
pub(super) unsafe fn launch<A, B, F, C, T, Items, const IS_SET: bool>(
    merge: &Merge<A, B, F, C, IS_SET>,
    gpu: &mut Gpu,
    outputs: &mut Outputs<Items>,
    more_shared: impl Fn(u32) -> u32,
) -> Outcome<()>
where
    A: IndexedSource<Item = T>,
    B: IndexedSource<Item = T>,
    F: Comparison<T>,
    C: Split<T>,
    T: Element,
{
    let (tiling, len) = (Merge::<A, B, F, C, IS_SET>::TILING, merge.lens().iter().sum::<usize>());
    let most = if IS_SET { most(merge.keep, merge.lens()) } else { len };
    if most == 0 {
        return Ok(outputs.reserve(0).map(drop)?);
    }
    let tuning = tuning::merge(gpu.architecture());
    let most_threads = if size_of::<T>() <= 2 { tuning::NARROW_THREADS } else { tuning.threads };
    let threads = (len + 1).div_ceil(tiling.items as usize).next_multiple_of(LANES as usize);
    let threads = threads.min(tiling.threads.min(most_threads) as usize) as u32;
    let tile = threads * tiling.items - u32::from(IS_SET);
    let tiles = len.div_ceil(tile as usize);
    let grid = GridSize {
        blocks: tiles,
        threads,
        shared: Merge::<A, B, F, C, IS_SET>::TILE_OFFSET + tiling.shared_bytes::<T>(threads) + more_shared(threads),
    };

    let (small, room) = gpu.small_scratch();
    let large = (tiles > room).then(|| Buffer::new::<[usize; 2]>(gpu.device(), tiles)).transpose()?;
    let mut plan = Plan {
        scanner: Scanner::UNUSED,
        cuts: large.as_ref().map_or(small, Buffer::start),
        tiles: tiles as u32,
        tile,
        ahead: ahead(gpu, tuning.ahead_bytes, tile as usize * A::BYTES),
        warps_cut: tuning::warps_cut(gpu, tiles),
        outputs: Starts::NULL,
        room: 0,
        count: gpu.mailbox(),
    };
    let needs_count = IS_SET && !outputs.can_take(most);
    if !needs_count {
        (plan.outputs, plan.room) = (outputs.reserve(most)?.cast(), most);
    }
    // SAFETY: there is a thread or a warp, and room, for each cut, and a block for each tile. The outputs have the room that
    // they are said to, and a set operation writes the count.
    unsafe {
        if tiles > 1 {
            let blocks = (tiles - 1).div_ceil((CUT_THREADS / if plan.warps_cut { LANES } else { 1 }) as usize);
            gpu.launch(CUT, GridSize { blocks, threads: CUT_THREADS, shared: 0 }, plan)?;
        }
        if !IS_SET {
            return gpu.launch(MERGE, grid, plan);
        }
        let mut pass = |plan: Plan<C::Columns>| -> Outcome<usize> {
            let (scanner, blocks) = gpu.scanner::<usize>(tiles)?;
            gpu.launch(MERGE, GridSize { blocks, ..grid }, Plan { scanner, ..plan })?;
            Ok(gpu.receive::<usize>()?.min(most))
        };
        if needs_count {
            plan.room = pass(plan)?;
            plan.outputs = outputs.reserve(plan.room)?.cast();
        }
        let count = if plan.room > 0 { pass(plan)? } else { 0 };
        outputs.truncate(count);
    }
    Ok(())
}

impl<A, B, F, C, T, const IS_SET: bool> Produce for Merge<A, B, F, C, IS_SET>
where
    A: IndexedSource<Item = T>,
    B: IndexedSource<Item = T>,
    F: Comparison<T>,
    C: Split<T>,
    T: Element,
{
    const IS_COUNTED: bool = IS_SET;

    fn results(&self) -> usize {
        self.lens().iter().sum()
    }

    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        // SAFETY: the two functions have the same conditions.
        unsafe { launch(self, gpu, outputs, |_| 0) }
    }

    unsafe fn produce_on_cpu(&self, _: &Device, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let (lens, len) = (self.lens(), self.lens().iter().sum());
        if const { !IS_SET } {
            let arrays = outputs.reserve(len)?;
            return cpu::each_chunk(len, &|_, chunk| {
                // SAFETY: the chunk's cut is inside the sources, and so is every position that is read from there. Its
                // indices are among those that were reserved, and each is in one chunk.
                loops::hoisted(self, &arrays.skip(chunk.start as isize), |own, arrays| unsafe {
                    let runs = (|at| own.left.indexed_at(at), |at| own.right.indexed_at(at));
                    let (compare, put) =
                        (|a: &T, b: &T| own.compare.compare(a, b), |at, item| arrays.put(at, C::row(item)));
                    merge_from((own.cut(chunk.start, false), lens), chunk.len(), runs, compare, put);
                })
            });
        }

        let keep = |chunk: Range<usize>, kept: &mut Cursor<C::Columns>, _: &mut _| {
            // SAFETY: a chunk is inside the sources.
            loops::hoisted(self, &(), |own, ()| unsafe { walk(own, chunk, |item, _, _| kept.push(C::row(item))) })
        };
        let mut job = Job::new(outputs, len, most(self.keep, lens));
        // SAFETY: the outputs are reserved for that length.
        unsafe { compact(&mut job, |[len, _]| one_side(outputs.reserve(len)), keep) }.map(drop)
    }
}
