//! The host half of `kernels::reduce`.

use devvec_gpu::kernels::reduce::{self, Plan, Reduce, THREADS};
use devvec_gpu::machine::LANES;
use devvec_gpu::op::{self, BinaryOp};
use devvec_gpu::source::{self, Source};

use super::cpu::fold_long;
use crate::backend::GridSize;
use crate::backend::cpu::{self, pairwise};
use crate::call::{Execute, Gpu, Outputs, Produce};
use crate::error::Outcome;
use crate::{Device, Element};

/// Where closures index, an input that gives each thread of a wave at most so many positions is spread over all of them.
const SPREAD_ROWS: usize = 2;

impl<S: Source<Item: Element>, O: BinaryOp<S::Item>, R: Element, F: Fn(Option<S::Item>) -> R> Produce
    for Reduce<S, O, F>
{
    fn results(&self) -> usize {
        1
    }

    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let (len, is_on_host, result) = (self.source.positions(), outputs.is_on_host(), outputs.reserve(1)?.only());
        if len == 0 && is_on_host {
            // SAFETY: the output has room for one.
            unsafe { result.write((self.finish)(None)) };
            return Ok(());
        }
        let ((partials, room), warps, lead) =
            (gpu.small_scratch(), (THREADS / LANES) as usize, source::lead(&self.source));
        let (step, wave) =
            (reduce::step::<S>(), gpu.multiprocessors() * reduce::resident_blocks::<S>().max(2) as usize);
        // One wave of blocks takes any input, unless that would make a float sum's chains of additions too long.
        let waves =
            if op::rounds::<S::Item, O>() { len.div_ceil(wave * warps * step * reduce::CHAIN.pow(2)) } else { 1 };
        let most_blocks = room.min(waves * wave);
        let least = (len - lead).div_ceil(most_blocks * warps).max(1);
        let is_spread = gpu.indexes_beside::<S>() && least <= SPREAD_ROWS * LANES as usize;
        let share = least.next_multiple_of(if is_spread { LANES as usize } else { step });
        let blocks = (len - lead).div_ceil(share * warps).max(1);
        let (span, hop) = if O::COMMUTES && !is_spread { (step, step * warps * blocks) } else { (share, step) };
        let grid = GridSize { blocks, threads: THREADS, shared: reduce::shared_bytes::<S::Item>() };
        let (posts, counter, to) = (gpu.posts(blocks), gpu.counter(), if is_on_host { gpu.mailbox() } else { result });
        // SAFETY: the spans cover the source, there is a partial for each block, and the kernel writes the result.
        unsafe {
            gpu.launch(0, grid, Plan::<S::Item, R> { lead, span, hop, posts, partials, counter, result: to })?;
            if is_on_host {
                result.write(gpu.receive()?);
            }
        }
        Ok(())
    }

    unsafe fn produce_on_cpu(&self, _: &Device, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let (Self { source, op, finish, .. }, result) = (self, outputs.reserve(1)?.only());
        // SAFETY: the chunks are inside the source.
        let partials = cpu::map_chunks(source.positions(), |_, chunk| unsafe { fold_long(source, chunk, op) })?;
        let value = finish(pairwise::fold(0..partials.len(), |chunk| partials[chunk], op));
        // SAFETY: the output has room for one.
        unsafe { result.write(value) };
        Ok(())
    }
}

impl<S: Source<Item: Element>, O: BinaryOp<S::Item>, R: Element, F: Fn(Option<S::Item>) -> R> Execute
    for Reduce<S, O, F>
{
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<R> {
        // SAFETY: passed on to the caller.
        unsafe { Outputs::value(gpu.device(), |outputs| self.produce_on_gpu(gpu, outputs)) }
    }

    unsafe fn on_cpu(&self, device: &Device) -> Outcome<R> {
        // SAFETY: as above.
        unsafe { Outputs::value(device, |outputs| self.produce_on_cpu(device, outputs)) }
    }
}
