//! The host half of `kernels::write`.

use devvec_gpu::kernels::write::{self, THREADS, Write};
use devvec_gpu::sink::Sink;
use devvec_gpu::source::{IndexedSource, Source};

use crate::backend::{Grid, cpu};
use crate::call::{Execute, Gpu};
use crate::error::Outcome;
use crate::{Device, Element};

/// Launches a kernel that calls `write_tile`.
///
/// # Safety
/// As for [`Gpu::launch`].
pub unsafe fn launch<S: Source>(gpu: &mut Gpu, source: &S, plan: impl Copy) -> Outcome<()> {
    match source.positions().div_ceil(write::tile::<S>()) {
        0 => Ok(()),
        // SAFETY: there is one block per tile.
        blocks => unsafe { gpu.launch(0, Grid { blocks, threads: THREADS, shared: 0 }, plan) },
    }
}

/// # Safety
/// The source is indexed and has passed its check, and the sink has its length.
pub unsafe fn on_cpu<S: Source, K: Sink>(source: &S, sink: &K, row: impl Fn(S::Item) -> K::Item + Sync) -> Outcome<()> {
    cpu::each_chunk(source.positions(), &|_, chunk| {
        // SAFETY: each position is in one chunk.
        chunk.for_each(|position| unsafe { sink.put(position, row(source.item_at(position).unwrap_unchecked())) });
    })
}

impl<S: IndexedSource<Item: Element>, K: Sink<Item = S::Item>> Execute for Write<S, K> {
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<()> {
        // SAFETY: passed on to the caller.
        unsafe { launch(gpu, self.source(), ()) }
    }

    unsafe fn on_cpu(&self, _: &Device) -> Outcome<()> {
        // SAFETY: passed on to the caller.
        unsafe { on_cpu(self.source(), &self.sink, |item| item) }
    }
}
