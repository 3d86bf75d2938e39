//! The host half of `kernels::bins`.

use devvec_gpu::kernels::bins::cell::Cell;
use devvec_gpu::kernels::bins::{self, FINISH, GLOBAL, PER_THREAD, PER_THREAD_BINS, PER_WARP, Plan, ReduceBins};
use devvec_gpu::machine::LANES;
use devvec_gpu::op::BinaryOp;
use devvec_gpu::source::Source;

use super::cpu;
use crate::backend::GridSize;
use crate::backend::cpu::Address;
use crate::buffer::Buffer;
use crate::call::{Gpu, Outputs, Produce};
use crate::error::Outcome;
use crate::{Device, Element, Index};

/// The table in global memory is copied up to so many bytes, which stay in the L2 cache, so that threads meet less often.
const COPIES_BYTES: usize = 16 << 20;

impl<S: Source<Item = (I, T)>, I: Index, T: Element, O: BinaryOp<T>> Produce for ReduceBins<S, T, O> {
    fn results(&self) -> usize {
        self.bins
    }

    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<(T,)>) -> Outcome<()> {
        let (output, len, count) = (outputs.reserve(self.bins)?.only(), self.source.positions(), self.bins);
        let shared_for = |phase, threads| bins::shared_bytes::<T>(phase, count.min(1 << 16) as u32, threads);
        let fits = |&(phase, threads): &(usize, u32)| {
            (phase != PER_THREAD || count <= PER_THREAD_BINS) && shared_for(phase, threads) <= GridSize::MAX_SHARED
        };
        // Even a few warps with tables in shared memory are faster than many with one in global memory.
        let most = bins::threads::<T>;
        let forms =
            [(PER_THREAD, most(PER_THREAD)), (PER_WARP, most(PER_WARP)), (PER_WARP, 2 * LANES), (PER_WARP, LANES)];
        let (phase, threads) = forms.into_iter().find(fits).unwrap_or((GLOBAL, most(GLOBAL)));

        // One wave of blocks takes all the items. A warp that has a table to clear takes at least as many as that has bins.
        let (shared, lanes) = (shared_for(phase, threads), LANES as usize);
        let share = bins::step::<S, T>(phase).max(if phase == PER_WARP { count } else { 1 });
        let blocks = len.div_ceil(share * (threads / LANES) as usize).min(gpu.resident_blocks(phase, threads, shared)?);

        let (copies, tables) = if phase == GLOBAL {
            let copies = 1 << (COPIES_BYTES / size_of::<Cell<T>>()).min(len).div_euclid(count).clamp(1, lanes).ilog2();
            (copies, Buffer::zeroed::<Cell<T>>(gpu.device(), copies * count)?)
        } else {
            (blocks, Buffer::new::<Cell<T>>(gpu.device(), blocks * count)?)
        };
        let plan = Plan::<T> { tables: tables.start(), copies, output };
        let (finishers, folding) = match copies > lanes {
            true => (count, (copies / 2).next_multiple_of(lanes).min(most(FINISH) as usize) as u32),
            false => (count.div_ceil(most(FINISH) as usize), most(FINISH)),
        };
        let finish = GridSize { blocks: finishers, threads: folding, shared: shared_for(FINISH, folding) };
        // SAFETY: the tables and the shared memory are the phase's, and there is a thread or a block to finish each bin.
        unsafe {
            if blocks > 0 {
                gpu.launch(phase, GridSize { blocks, threads, shared }, plan)?;
            }
            if finishers > 0 {
                gpu.launch(FINISH, finish, plan)?;
            }
        }
        Ok(())
    }

    unsafe fn produce_on_cpu(&self, device: &Device, outputs: &mut Outputs<(T,)>) -> Outcome<()> {
        // SAFETY: the caller has checked the program, and the output is reserved for its bins.
        unsafe { cpu::reduce_bins(self, device, Address(outputs.reserve(self.bins)?.only())) }
    }
}
