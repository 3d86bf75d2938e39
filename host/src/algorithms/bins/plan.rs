//! The host half of `kernels::bins`.

use std::ops::Range;
use std::sync::Mutex;

use devvec_gpu::kernels::bins::cell::Cell;
use devvec_gpu::kernels::bins::{
    self, FINISH, GLOBAL, PER_THREAD, PER_THREAD_BINS, PER_WARP, Plan, ReduceBins, SPAN_UNIT, THREADS,
};
use devvec_gpu::op::BinaryOp;
use devvec_gpu::simt::LANES;
use devvec_gpu::source::Source;

use crate::backend::cpu::{self, Address};
use crate::backend::{Grid, lock};
use crate::buffer::Buffer;
use crate::call::{Gpu, Outputs, Produce};
use crate::error::Outcome;
use crate::{Device, Element, Index};

/// The table in global memory is copied up to so many bytes, which stay in the L2 cache, so that threads meet less often.
const COPIES_BYTES: usize = 16 << 20;

/// On the CPU, bins share so many locks.
const LOCKS: usize = 1 << 10;

impl<S: Source<Item = (I, T)>, I: Index, T: Element, O: BinaryOp<T>> Produce for ReduceBins<S, T, O> {
    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<(T,)>) -> Outcome<()> {
        let (output, len, count) = (outputs.reserve(self.bins)?.only(), self.source.positions(), self.bins);
        let shared_for = |phase| bins::shared_bytes::<T>(phase, count.min(1 << 16) as u32, THREADS);
        let fits = |phase, most| count <= most && shared_for(phase) <= Grid::MAX_SHARED;
        let phase = match () {
            () if fits(PER_THREAD, PER_THREAD_BINS) => PER_THREAD,
            () if fits(PER_WARP, 1 << 14) => PER_WARP,
            () => GLOBAL,
        };

        // One wave of blocks takes all the items. A warp that has a table to clear takes at least as many as that has bins.
        let (shared, lanes, warps) = (shared_for(phase), LANES as usize, (THREADS / LANES) as usize);
        let share = len.div_ceil(gpu.resident_blocks(phase, THREADS, shared)? * warps);
        let share = share.max(if phase == PER_WARP { count } else { 1 });
        let span = share.next_multiple_of(if share >= 8 * SPAN_UNIT { SPAN_UNIT } else { lanes });
        let blocks = len.div_ceil(span * warps);

        let (copies, tables) = if phase == GLOBAL {
            let copies = 1 << (COPIES_BYTES / size_of::<Cell<T>>()).min(len).div_euclid(count).clamp(1, lanes).ilog2();
            (copies, Buffer::zeroed::<Cell<T>>(gpu.device(), copies * count)?)
        } else {
            (blocks, Buffer::new::<Cell<T>>(gpu.device(), blocks * count)?)
        };
        let plan = Plan::<T> { tables: tables.start(), copies, span, output };
        let finishers = (count * if copies > lanes { lanes } else { 1 }).div_ceil(THREADS as usize);
        // SAFETY: the spans cover the source, the tables and the shared memory are the phase's, and there is a thread or a
        // warp to finish each bin.
        unsafe {
            if blocks > 0 {
                gpu.launch(phase, Grid { blocks, threads: THREADS, shared }, plan)?;
            }
            if finishers > 0 {
                gpu.launch(FINISH, Grid { blocks: finishers, threads: THREADS, shared: 0 }, plan)?;
            }
        }
        Ok(())
    }

    unsafe fn produce_on_cpu(&self, device: &Device, outputs: &mut Outputs<(T,)>) -> Outcome<()> {
        let (Self { source, bins, initial, op, .. }, locks) = (self, [const { Mutex::new(()) }; LOCKS]);
        let output = Address(outputs.reserve(*bins)?.only());
        cpu::each_piece(*bins, size_of::<T>(), &|piece| {
            // SAFETY: each bin is in one piece.
            piece.for_each(|bin| unsafe { output.at(bin).write(*initial) })
        });
        let commit = |(bin, value): (usize, T)| {
            let _held = lock(&locks[bin % LOCKS]);
            // SAFETY: the bin has been checked and set, and its lock is held.
            unsafe { *output.at(bin) = op.apply(*output.at(bin), value) };
        };
        // SAFETY: only chunks of the source are passed.
        let items =
            |chunk: Range<usize>| chunk.filter_map(|position| self.checked(unsafe { source.item_at(position) }));
        cpu::each_chunk(source.positions(), &|_, chunk| {
            let own = (*bins <= chunk.len()).then(|| Buffer::new::<Option<T>>(device, *bins).ok()).flatten();
            let Some(own) = own else { return items(chunk).for_each(commit) };
            // SAFETY: the buffer has room for the bins, which are set before the slice is made.
            let own = unsafe {
                (0..*bins).for_each(|bin| own.start::<Option<T>>().add(bin).write(None));
                std::slice::from_raw_parts_mut(own.start::<Option<T>>(), *bins)
            };
            items(chunk).for_each(|(bin, value)| own[bin] = Some(op.after(own[bin], value)));
            own.iter().enumerate().filter_map(|(bin, total)| Some((bin, (*total)?))).for_each(commit);
        })
    }
}
