//! The host half of `kernels::group::partition`.

use std::{ptr, slice};

use devvec_gpu::hash::Seed;
use devvec_gpu::kernels::group::partition::{self, Partition, Plan, THREADS};
use devvec_gpu::source::{IndexedSource, Source};
use rayon::prelude::*;

use crate::backend::GridSize;
use crate::call::{Gpu, Outputs, Produce};
use crate::error::Outcome;
use crate::{Device, DeviceVec, Element, op};

/// A partition between its two launches.
pub struct Counted {
    /// The number of each part's items, in place of which the caller puts where the part is to start.
    pub cursors: DeviceVec<usize>,
    phase: usize,
    grid: GridSize,
    plan: Plan,
}

impl Counted {
    /// Launches the count of the parts that so many bits make.
    ///
    /// # Safety
    /// That phase of the call's program partitions this source, which has positions.
    pub unsafe fn new<S: Source>(gpu: &mut Gpu, phase: usize, source: &S, seed: Seed, bits: u32) -> Outcome<Self> {
        let (device, positions, shared_for) = (gpu.device(), source.positions(), partition::shared_bytes::<S::Item>);
        let most_shared = (gpu.most_shared() / 2 - 1024).max(shared_for(1));
        let rows = (1..=partition::most_rows::<S>()).rfind(|&rows| shared_for(rows) <= most_shared).unwrap_or(1);
        let blocks = positions.div_ceil((rows * THREADS) as usize);
        let grid = GridSize { blocks, threads: THREADS, shared: shared_for(rows) };
        let blocks = gpu.resident_blocks(phase, THREADS, shared_for(0))?.max(positions >> 30).min(blocks);
        let cursors = gpu.released(|| DeviceVec::<usize>::zeros(device, 1 << bits))?;
        let plan = Plan { seed, cursors: cursors.span.start.cast(), items: ptr::null_mut(), room: 0, bits, rows };
        // SAFETY: there is a cursor for each part, and no block has 2^32 items.
        unsafe { gpu.launch(phase, GridSize { blocks, threads: THREADS, shared: shared_for(0) }, plan) }?;
        Ok(Self { cursors, phase, grid, plan })
    }

    /// Launches the move of the items to their parts.
    ///
    /// # Safety
    /// The call is the same, and the output is an allocation with room for so many items, which are not none.
    pub unsafe fn move_items(&self, gpu: &mut Gpu, items: *mut u8, room: usize) -> Outcome<()> {
        // SAFETY: the caller vouches for the output, and the kernel writes nothing beyond its room.
        unsafe { gpu.launch(self.phase, self.grid, Plan { items, room, ..self.plan }) }
    }
}

impl<S: IndexedSource<Item = T>, T: Element, F: Fn(&T, Seed) -> u32 + Sync> Produce for Partition<S, F> {
    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<(T,)>) -> Outcome<()> {
        let (source, _, seed, bits) = self.arguments();
        let (len, items) = (source.positions(), outputs.reserve(source.positions())?.first());
        assert!(outputs.is_new() && len > 0, "a partition makes a new vector of some items");
        // SAFETY: the program has one phase. Both launches see the same hashes, so the parts fill the output.
        unsafe {
            let mut counted = Counted::new(gpu, 0, source, seed, bits)?;
            gpu.released(|| counted.cursors.exclusive_scan_in_place(0, op::Sum))?;
            counted.move_items(gpu, items, len)
        }
    }

    unsafe fn produce_on_cpu(&self, _: &Device, outputs: &mut Outputs<(T,)>) -> Outcome<()> {
        let (source, hash, seed, bits) = self.arguments();
        let (len, items) = (source.positions(), outputs.reserve(source.positions())?.first());
        // SAFETY: the source has these positions, and the output has room for them.
        let items = unsafe {
            let items = items.cast::<T>();
            (0..len).for_each(|position| items.add(position).write(source.indexed_at(position)));
            slice::from_raw_parts_mut(items, len)
        };
        items.par_sort_unstable_by_key(|item| hash(item, seed) >> (32 - bits));
        Ok(())
    }
}
