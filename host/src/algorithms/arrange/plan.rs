//! The host half of `kernels::scatter`.

use std::mem::MaybeUninit;
use std::sync::Mutex;

use devvec_gpu::kernels::for_each::{self, THREADS};
use devvec_gpu::kernels::scatter::{self, Plan, Scatter};
use devvec_gpu::sink::Sink;
use devvec_gpu::source::Source;

use crate::backend::{Grid, cpu, lock};
use crate::buffer::Buffer;
use crate::call::{Execute, Gpu};
use crate::error::Outcome;
use crate::{Device, Element, Index};

/// On the CPU the output has so many parts, each written under a lock, since two items may have one index.
const PARTS: usize = 64;

/// A thread keeps up to so many bytes of items for each part on its stack, to write them under one lock.
const BATCH_BYTES: usize = 1024;

impl<S: Source<Item = (I, T)>, I: Index, T: Element, const IS_BOUNDED: bool> Execute for Scatter<'_, S, T, IS_BOUNDED> {
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<()> {
        let grid = Grid {
            blocks: self.source.positions().div_ceil(for_each::tile::<S, { scatter::ROWS }>()),
            threads: THREADS,
            shared: 0,
        };
        if grid.blocks == 0 {
            return Ok(());
        }
        let writers =
            (!self.is_one_store()).then(|| Buffer::new::<u64>(gpu.device(), self.output.len())).transpose()?;
        let plan = Plan { writers: writers.as_ref().map_or(std::ptr::null_mut(), Buffer::start) };
        let first_phase = usize::from(IS_BOUNDED && writers.is_none());
        // SAFETY: there is one block per tile, and a writer for each index where they are needed.
        (first_phase..2).try_for_each(|phase| unsafe { gpu.launch(phase, grid, plan) })
    }

    unsafe fn on_cpu(&self, _: &Device) -> Outcome<()> {
        let (source, output) = (&self.source, &self.output);
        let checked_at = |position| {
            // SAFETY: only positions of the source's chunks are passed.
            let (index, item) = unsafe { source.item_at(position) }?;
            Some((self.position(index), item))
        };
        if !IS_BOUNDED {
            cpu::each_chunk(source.positions(), &|_, chunk| chunk.for_each(|position| _ = checked_at(position)))?;
        }

        let (locks, shift) =
            ([const { Mutex::new(()) }; PARTS], (output.len() / PARTS + 1).next_power_of_two().ilog2());
        let write = |part: usize, pairs: &[(usize, T)]| {
            let _held = lock(&locks[part]);
            // SAFETY: each index was checked, and its part is locked.
            pairs.iter().for_each(|&(index, item)| unsafe { output.put(index, item) });
        };
        let room = if align_of::<T>() <= 16 { BATCH_BYTES / size_of::<(usize, T)>() } else { 0 };
        cpu::each_chunk(source.positions(), &|_, chunk| {
            let pairs = chunk.filter_map(checked_at);
            if room == 0 {
                return pairs.for_each(|pair| write(pair.0 >> shift, &[pair]));
            }
            let (mut batches, mut lens) = ([MaybeUninit::<[u128; BATCH_BYTES / 16]>::uninit(); PARTS], [0; PARTS]);
            // SAFETY: a batch is aligned for its pairs and has room for so many, and its length counts those written.
            unsafe {
                for pair in pairs {
                    let part = pair.0 >> shift;
                    let (batch, len) = (batches[part].as_mut_ptr().cast::<(usize, T)>(), &mut lens[part]);
                    batch.add(*len).write(pair);
                    *len += 1;
                    if *len == room {
                        write(part, std::slice::from_raw_parts(batch, std::mem::take(len)));
                    }
                }
                (0..PARTS).for_each(|part| {
                    write(part, std::slice::from_raw_parts(batches[part].as_ptr().cast(), lens[part]))
                });
            }
        })
    }
}
