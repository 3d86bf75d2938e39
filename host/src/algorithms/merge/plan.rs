//! The host half of `kernels::merge`.

use std::cmp::Ordering;
use std::ops::Range;
use std::ptr;

use devvec_gpu::collective::lookback::Lookback;
use devvec_gpu::comparison::Comparison;
use devvec_gpu::kernels::merge::{CUT, CUT_THREADS, Columns, Keep, MERGE, Merge, Plan, Unzipped, Zipped};
use devvec_gpu::simt::LANES;
use devvec_gpu::source::IndexedSource;

use crate::algorithms::compact::cpu::{Cursor, compact};
use crate::backend::Grid;
use crate::backend::cpu::{self, Address};
use crate::buffer::Buffer;
use crate::call::{Gpu, Output, Produce};
use crate::error::Outcome;
use crate::{Device, Element, Result};

/// The outputs of a layout of `T`s.
pub trait Reserve<T>: Columns<T> {
    /// What the two outputs hold. The second is `()` where there is one.
    type First: Copy;
    type Second: Copy;

    fn reserve(outputs: &mut [Output], len: usize) -> Result<[*mut u8; 2]>;

    fn split(item: T) -> (Self::First, Self::Second);
}

impl<T: Element> Reserve<T> for Zipped {
    type First = T;
    type Second = ();

    fn reserve(outputs: &mut [Output], len: usize) -> Result<[*mut u8; 2]> {
        Ok([outputs[0].reserve::<T>(len)?.cast(); 2])
    }

    fn split(item: T) -> (T, ()) {
        (item, ())
    }
}

impl<K: Element, V: Element> Reserve<(K, V)> for Unzipped {
    type First = K;
    type Second = V;

    fn reserve(outputs: &mut [Output], len: usize) -> Result<[*mut u8; 2]> {
        Ok([outputs[0].reserve::<K>(len)?.cast(), outputs[1].reserve::<V>(len)?.cast()])
    }

    fn split(pair: (K, V)) -> (K, V) {
        pair
    }
}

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

impl<A, B, F, C, T, const IS_SET: bool> Produce for Merge<A, B, F, C, IS_SET>
where
    A: IndexedSource<Item = T>,
    B: IndexedSource<Item = T>,
    F: Comparison<T>,
    C: Reserve<T>,
    T: Element,
{
    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut [Output]) -> Outcome<()> {
        let (tiling, len) = (Self::TILING, self.lens().iter().sum::<usize>());
        let most = if IS_SET { most(self.keep, self.lens()) } else { len };
        if most == 0 {
            return Ok(C::reserve(outputs, 0).map(drop)?);
        }
        let threads = (len + 1).div_ceil(tiling.items as usize).next_multiple_of(LANES as usize);
        let threads = threads.min(tiling.threads as usize) as u32;
        let tile = threads * tiling.items - u32::from(IS_SET);
        let tiles = len.div_ceil(tile as usize);
        let grid = Grid { blocks: tiles, threads, shared: Self::TILE_OFFSET + tiling.shared_bytes::<T>(threads) };

        let (small, room) = gpu.small_scratch();
        let large = (tiles > room).then(|| Buffer::new::<[usize; 2]>(gpu.device(), tiles)).transpose()?;
        let mut plan = Plan {
            lookback: Lookback::UNUSED,
            cuts: large.as_ref().map_or(small, Buffer::start),
            tiles: tiles as u32,
            tile,
            ahead: crate::algorithms::tiles::ahead(gpu, tile as usize * A::BYTES / 4),
            outputs: [ptr::null_mut(); 2],
            room: 0,
            count: gpu.mailbox(),
        };
        let needs_count = IS_SET && outputs.iter().any(|output| !output.can_take::<T>(most));
        if !needs_count {
            (plan.outputs, plan.room) = (C::reserve(outputs, most)?, most);
        }
        // SAFETY: there is a thread and room for each cut, and a block for each tile. The outputs have the room that
        // they are said to, and a set operation writes the count.
        unsafe {
            if tiles > 1 {
                let blocks = (tiles - 1).div_ceil(CUT_THREADS as usize);
                gpu.launch(CUT, Grid { blocks, threads: CUT_THREADS, shared: 0 }, plan)?;
            }
            if !IS_SET {
                return gpu.launch(MERGE, grid, plan);
            }
            let mut pass = |plan: Plan| -> Outcome<usize> {
                let lookback = gpu.lookback::<usize>(tiles)?;
                gpu.launch(MERGE, grid, Plan { lookback, ..plan })?;
                Ok(gpu.receive::<usize>()?.min(most))
            };
            if needs_count {
                plan.room = pass(plan)?;
                plan.outputs = C::reserve(outputs, plan.room)?;
            }
            let count = if plan.room > 0 { pass(plan)? } else { 0 };
            outputs.iter_mut().for_each(|output| output.truncate(count));
        }
        Ok(())
    }

    unsafe fn produce_on_cpu(&self, device: &Device, outputs: &mut [Output]) -> Outcome<()> {
        let (lens, len) = (self.lens(), self.lens().iter().sum());
        // SAFETY: cuts are inside the sources, and so is every position that is read from there.
        let (left_at, right_at) = unsafe { (|at| self.left.indexed_at(at), |at| self.right.indexed_at(at)) };
        // SAFETY: the indices are those that were reserved, and each is in one chunk.
        let put = |arrays: &[Address<u8>; 2], index, item| unsafe { C::put([arrays[0].0, arrays[1].0], index, item) };
        // SAFETY: a chunk starts inside the sources.
        let cut = |rank| unsafe { self.cut(rank) };
        if const { !IS_SET } {
            let arrays = C::reserve(outputs, len)?.map(Address);
            return cpu::each_chunk(len, &|_, chunk| {
                let put = |index, item| put(&arrays, chunk.start + index, item);
                merge_from(
                    (cut(chunk.start), lens),
                    chunk.len(),
                    (left_at, right_at),
                    |a, b| self.compare.compare(a, b),
                    put,
                );
            });
        }

        let keep = |chunk: Range<usize>, firsts: &mut Cursor<C::First>, seconds: &mut Cursor<C::Second>| {
            let [mut left, mut right] = cut(chunk.start);
            while left + right < chunk.end {
                let (order, item) = match (left < lens[0], right < lens[1]) {
                    (true, true) => {
                        let (left, right) = (left_at(left), right_at(right));
                        let order = self.compare.compare(&left, &right);
                        (order, if order.is_gt() { right } else { left })
                    }
                    (true, false) => (Ordering::Less, left_at(left)),
                    (false, _) => (Ordering::Greater, right_at(right)),
                };
                if self.keep.lesser(order) {
                    let (first, second) = C::split(item);
                    firsts.push(first);
                    seconds.push(second);
                }
                (left, right) = (left + usize::from(order.is_le()), right + usize::from(order.is_ge()));
            }
        };
        // SAFETY: the outputs are for the columns.
        unsafe { compact(device, (len, most(self.keep, lens)), outputs, keep) }.map(drop)
    }
}
