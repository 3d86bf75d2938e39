//! The host half of `kernels::find`.

use devvec_gpu::kernels::find::{self, Find, Plan, THREADS};
use devvec_gpu::simt::LANES;
use devvec_gpu::source::Source;

use crate::backend::{Grid, cpu};
use crate::call::{Execute, Gpu};
use crate::error::Outcome;
use crate::{Device, Element};

/// Few enough that all run at once. A block that had to wait would hold early positions back.
const BLOCKS_PER_MULTIPROCESSOR: usize = 4;

impl<S: Source, R: Element, F: Fn(Option<usize>) -> R> Execute for Find<S, F> {
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<R> {
        let tiles = self.source.positions().div_ceil(find::step::<S>() * (THREADS / LANES) as usize);
        if tiles == 0 {
            return Ok((self.finish)(None));
        }
        let grid =
            Grid { blocks: tiles.min(gpu.multiprocessors() * BLOCKS_PER_MULTIPROCESSOR), threads: THREADS, shared: 16 };
        // SAFETY: any grid covers the source, and the kernel writes the result.
        let hit: usize = unsafe {
            gpu.launch(0, grid, Plan { best: gpu.best(), counter: gpu.counter(), result: gpu.mailbox() })?;
            gpu.receive()?
        };
        Ok((self.finish)((hit != usize::MAX).then_some(hit)))
    }

    unsafe fn on_cpu(&self, _: &Device) -> Outcome<R> {
        let source = &self.source;
        // SAFETY: the range is inside the source.
        let is_hit = |&position: &usize| unsafe { source.item_at(position) }.is_some();
        cpu::find_first(source.positions(), &|mut range| range.find(is_hit)).map(&self.finish)
    }
}
