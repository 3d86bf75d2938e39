//! The host half of `kernels::scatter` and `kernels::transfer`.

use std::ptr;

use devvec_gpu::fault::Gate;
use devvec_gpu::kernels::for_each;
use devvec_gpu::kernels::scatter::{self, Claims, Plan, Scatter};
use devvec_gpu::kernels::transfer::{self, Route, Transfer, Work};
use devvec_gpu::source::Source;

use crate::backend::GridSize;
use crate::backend::cpu::{self, Address};
use crate::buffer::Buffer;
use crate::call::{Execute, Gpu};
use crate::error::Outcome;
use crate::{Device, Element, Index};

/// Up to so many indices, reading them all in every block takes less time than a second launch does.
const MOST_FEW: usize = 1 << 15;

fn tiles(len: usize, tile: usize, threads: u32) -> GridSize {
    GridSize { blocks: len.div_ceil(tile), threads, shared: 0 }
}

impl<U: Element, R: Route, const IS_WHOLE: bool> Execute for Transfer<U, R, IS_WHOLE> {
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<()> {
        let Work { per_item, inspected, moved, may_fail } = self.work();
        let gate = if R::INSPECTS { gpu.gate() } else { Gate::NONE };
        let plan = transfer::Plan { gate, row: per_item.divide(transfer::THREADS as usize).into() };
        // SAFETY: each phase has a block for each of its tiles, and the moves heed the gate.
        unsafe {
            let few = tiles(moved * per_item.get(), transfer::FEW_THREADS as usize, transfer::FEW_THREADS);
            let is_few = moved <= MOST_FEW && (1..=gpu.multiprocessors()).contains(&few.blocks);
            if R::CHECKS_MOVES && is_few {
                return gpu.launch(transfer::FEW, few, plan);
            } else if inspected > 0 {
                let grid = tiles(inspected, transfer::INSPECTED_TILE, transfer::THREADS);
                gpu.launch_check(transfer::INSPECT, grid, plan, may_fail)?;
            }
            match moved * per_item.get() {
                0 => gpu.confirm(),
                units => gpu.launch(transfer::MOVE, tiles(units, transfer::tile::<U>(), transfer::THREADS), plan),
            }
        }
    }

    unsafe fn on_cpu(&self, _: &Device) -> Outcome<()> {
        let Work { inspected, moved, .. } = self.work();
        // SAFETY: each move is in one chunk, and is made once all have been inspected.
        unsafe {
            cpu::each_chunk(inspected, &|_, chunk| chunk.for_each(|number| self.inspect_item(number)))?;
            cpu::each_chunk(moved, &|_, chunk| chunk.for_each(|number| self.move_item(number)))
        }
    }
}

impl<S: Source<Item = (I, T)>, I: Index, T: Element, const IS_BOUNDED: bool> Execute for Scatter<'_, S, T, IS_BOUNDED> {
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<()> {
        let len = self.source.positions();
        if len == 0 {
            return Ok(());
        }
        let grid = |phase| tiles(len, for_each::tile(scatter::shape::<S>(phase)), for_each::THREADS);
        let words = Claims::words(self.output.len());
        let claims = (!self.is_one_store()).then(|| Buffer::zeroed::<u32>(gpu.device(), words)).transpose()?;
        let plan = Plan { gate: gpu.gate(), claims: Claims(claims.as_ref().map_or(ptr::null_mut(), Buffer::start)) };
        // SAFETY: there is one block per tile, and a claim for each index where they are needed. The writes heed the gate.
        unsafe {
            if !IS_BOUNDED {
                gpu.launch_check(scatter::CHECK, grid(scatter::CHECK), plan, true)?;
            }
            gpu.launch(scatter::WRITE, grid(scatter::WRITE), plan)
        }
    }

    unsafe fn on_cpu(&self, _: &Device) -> Outcome<()> {
        let len = self.source.positions();
        let checked_at = |own: &Self, position| {
            // SAFETY: only positions of the source's chunks are passed.
            let (index, item) = unsafe { own.source.item_at(position) }?;
            Some((own.position(index), item))
        };
        if !IS_BOUNDED {
            cpu::each_chunk(len, &|_, chunk| chunk.for_each(|position| _ = checked_at(self, position)))?;
        }
        // SAFETY: each index is checked, or is known to be below the output's length.
        unsafe { super::cpu::scatter((self, len), checked_at, Address(self.output.as_ptr())) }
    }
}
