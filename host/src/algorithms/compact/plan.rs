//! The host half of `kernels::compact`.

use std::ptr;

use devvec_gpu::collective::lookback::Lookback;
use devvec_gpu::kernel::SliceMut;
use devvec_gpu::kernels::compact::{self, Collect, Partition, Plan, THREADS};
use devvec_gpu::simt::LANES;
use devvec_gpu::source::{IndexedSource, Source};

use super::cpu::{self, Cursor};
use crate::algorithms::map::plan as map;
use crate::algorithms::tiles;
use crate::backend::Grid;
use crate::call::{Gpu, Output, Produce};
use crate::error::Outcome;
use crate::{Device, Element};

/// A warp's buffer in shared memory.
const WARP_BYTES: usize = 8 << 10;

/// Launches a compaction into one output, or two for a partition.
unsafe fn launch<S: Source, T: Element>(gpu: &mut Gpu, len: usize, outputs: &mut [Output]) -> Outcome<()> {
    if len == 0 {
        return outputs.iter_mut().try_for_each(|output| Ok(output.reserve::<T>(0).map(drop)?));
    }
    // Large tiles keep the look-back rare. Small inputs take smaller ones, so that every multiprocessor has some.
    let (row, size) = (compact::row::<S, T>() as usize, size_of::<T>().max(S::BYTES / 2).max(1));
    let rows = (WARP_BYTES / (row * size)).min(len / (row * 16 * gpu.multiprocessors())).max(1);
    let (span, most_warps) = ((rows * row) as u32, (THREADS / LANES) as usize);
    let warps = (most_warps * WARP_BYTES / (rows * row * size)).clamp(1, most_warps);
    let threads = warps as u32 * LANES;
    let grid =
        Grid { blocks: len.div_ceil(warps * rows * row), threads, shared: compact::shared_bytes::<T>(threads, span) };
    let ahead = tiles::ahead(gpu, warps * rows * row * S::BYTES);

    let mut pass = |outputs, room| -> Outcome<usize> {
        let (lookback, count) = (gpu.lookback::<usize>(grid.blocks)?, gpu.mailbox());
        // SAFETY: there is one block per tile, the outputs have the room that they are said to, and the kernel writes
        // the count.
        unsafe {
            gpu.launch(0, grid, Plan::<T> { lookback, span, ahead, outputs, room, count })?;
            Ok(gpu.receive()?)
        }
    };
    let (mut starts, mut room) = ([ptr::null_mut(); 2], [0; 2]);
    let needs_count = outputs.iter().any(|output| !output.can_take::<T>(len));
    let wanted =
        if needs_count { pass(starts, room).map(|kept| [kept, len - kept])? } else { [outputs[0].limit(len), len] };
    for (side, output) in outputs.iter_mut().enumerate() {
        (starts[side], room[side]) = (output.reserve(wanted[side])?, wanted[side]);
    }
    if room != [0; 2] {
        let kept = pass(starts, room)?;
        outputs.iter_mut().zip([kept, len - kept]).for_each(|(output, len)| output.truncate(len));
    }
    Ok(())
}

impl<S: Source<Item: Element>> Produce for Collect<S> {
    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut [Output]) -> Outcome<()> {
        let len = self.0.positions();
        if !S::IS_INDEXED {
            // SAFETY: passed on to the caller.
            return unsafe { launch::<S, S::Item>(gpu, len, outputs) };
        }
        let (start, lookback) = (outputs[0].reserve(len)?, Lookback::UNUSED);
        let plan = Plan::<S::Item> {
            lookback,
            span: 0,
            ahead: 0,
            outputs: [start; 2],
            room: [len; 2],
            count: ptr::null_mut(),
        };
        // SAFETY: for an indexed source the kernel is a write, which uses only the output.
        unsafe { map::launch(gpu, &self.0, plan) }
    }

    unsafe fn produce_on_cpu(&self, device: &Device, outputs: &mut [Output]) -> Outcome<()> {
        let (source, len) = (&self.0, self.0.positions());
        // SAFETY: the output is reserved for the length, and the chunks are inside the source.
        unsafe {
            if S::IS_INDEXED {
                return map::on_cpu(source, &SliceMut::from_raw_parts(outputs[0].reserve(len)?, len));
            }
            cpu::compact(device, (len, len), outputs, |chunk, kept, _: &mut Cursor<()>| {
                chunk.filter_map(|at| source.item_at(at)).for_each(|item| kept.push(item));
            })
            .map(drop)
        }
    }
}

impl<S: IndexedSource<Item = (bool, T)>, T: Element> Produce for Partition<S> {
    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut [Output]) -> Outcome<()> {
        // SAFETY: passed on to the caller.
        unsafe { launch::<S, T>(gpu, self.0.positions(), outputs) }
    }

    unsafe fn produce_on_cpu(&self, device: &Device, outputs: &mut [Output]) -> Outcome<()> {
        let (source, len) = (&self.0, self.0.positions());
        // SAFETY: the chunks are inside the source, and both outputs are for its items.
        unsafe {
            cpu::compact(device, (len, len), outputs, |chunk, accepted: &mut Cursor<T>, rejected: &mut Cursor<T>| {
                for (is_kept, item) in chunk.map(|at| source.indexed_at(at)) {
                    accepted.push_if(is_kept, item);
                    rejected.push_if(!is_kept, item);
                }
            })
            .map(drop)
        }
    }
}
