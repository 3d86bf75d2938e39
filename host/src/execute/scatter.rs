//! The host half of `kernels::scatter`.

use std::sync::Mutex;

use devvec_gpu::fault;
use devvec_gpu::kernels::scatter::{self, Plan, Scatter, THREADS};
use devvec_gpu::sink::Sink;
use devvec_gpu::source::Source;

use crate::backend::{Grid, cpu, lock};
use crate::buffer::Buffer;
use crate::call::{Execute, Gpu};
use crate::error::Outcome;
use crate::{Device, Element, Index};

/// On the CPU the output has so many parts, each written under a lock, since two items may have one index.
const PARTS: usize = 64;

impl<S: Source<Item = (I, T)>, I: Index, T: Element> Execute for Scatter<'_, S, T> {
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<()> {
        let grid = Grid { blocks: self.source.positions().div_ceil(scatter::tile::<S>()), threads: THREADS, shared: 0 };
        if grid.blocks == 0 {
            return Ok(());
        }
        let writers =
            (!self.is_one_store()).then(|| Buffer::new::<u64>(gpu.device(), self.output.len())).transpose()?;
        let plan = Plan { writers: writers.as_ref().map_or(std::ptr::null_mut(), Buffer::start) };
        // SAFETY: there is one block per tile, and a writer for each index where they are needed.
        (0..2).try_for_each(|phase| unsafe { gpu.launch(phase, grid, plan) })
    }

    unsafe fn on_cpu(&self, _: &Device) -> Outcome<()> {
        let (source, output) = (&self.source, &self.output);
        let checked_at = |position| {
            // SAFETY: only positions of the source's chunks are passed.
            let (index, item) = unsafe { source.item_at(position) }?;
            fault::check_index(index.position(), output.len(), self.at);
            Some((index.position(), item))
        };
        cpu::each_chunk(source.positions(), &|_, chunk| chunk.for_each(|position| _ = checked_at(position)))?;

        let (locks, shift) =
            ([const { Mutex::new(()) }; PARTS], (output.len() / PARTS + 1).next_power_of_two().ilog2());
        cpu::each_chunk(source.positions(), &|number, chunk| {
            let mut parts = [const { Vec::new() }; PARTS];
            chunk.filter_map(checked_at).for_each(|pair| parts[pair.0 >> shift].push(pair));
            for part in (0..PARTS).map(|part| (part + number * 7) % PARTS) {
                let _held = lock(&locks[part]);
                // SAFETY: the index was checked, and its part is locked.
                parts[part].iter().for_each(|&(index, item)| unsafe { output.put(index, item) });
            }
        })
    }
}
