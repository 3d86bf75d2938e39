//! The host half of `kernels::block`.

use std::sync::Mutex;

use devvec_gpu::divisor::SmallDivisor;
use devvec_gpu::grid::Shown;
use devvec_gpu::kernels::block::{BlockKernel, Options, Room};
use devvec_gpu::machine::{LANES, MOST_WARP_SCRATCH};
use devvec_gpu::program::Program;
use devvec_gpu::simt::{Block, Frame, TAG_BYTES};

use crate::backend::coroutines::{self, Failure};
use crate::backend::cpu::{self, Address};
use crate::backend::{Limits, Shape, lock};
use crate::call::{Execute, Gpu};
use crate::error::Outcome;
use crate::{Device, Error, Grid, Result};

/// The CPU runs blocks side by side up to so many threads in all. Each has a stack, and a process can map only so many of those.
const MOST_CPU_THREADS: u32 = 8192;

/// Checks a launch, and lays out its shared memory with so much of each kind of scratch for each warp.
fn lay_out(
    grid: Grid,
    fixed: Option<[usize; 3]>,
    rooms: &[Room],
    (limits, scratch): (Limits, [u32; 2]),
) -> Result<(Shape, Frame)> {
    let shape = Shape::checked(grid, if fixed.is_some() { Limits::OF_HOST } else { limits })?;
    if let Some(fixed) = fixed.map(|sides| sides.map(|side| side as i64)).filter(|&fixed| fixed != grid.threads) {
        let (fixed, asked) = (Shown(fixed), Shown(grid.threads));
        return Err(Error::invalid(format!(
            "the kernel is compiled for blocks of {fixed} threads, but the grid's have {asked}"
        )));
    } else if grid.shared_bytes > 0 {
        return Err(Error::invalid(
            "a block kernel takes shared memory as a `SharedSlice` parameter, not by `with_shared_bytes`",
        ));
    } else if let Some(Room { name, .. }) = rooms.iter().find(|room| room.len == 0) {
        return Err(Error::invalid(format!("the shared memory `{name}` is empty")));
    }

    // Items of no size count as a byte, so that a length has to fit 32 bits.
    let arrays =
        rooms.iter().map(|room| (room.len as u128 * room.item_bytes.max(1) as u128).next_multiple_of(16)).sum::<u128>();
    let (threads, [of_block, of_warp]) = (shape.block_threads(), scratch.map(|bytes| bytes.next_multiple_of(16)));
    let [blocks_scratch, warps_scratch] = [of_block, of_warp].map(|bytes| bytes * threads.div_ceil(LANES));
    let operations = TAG_BYTES + blocks_scratch + warps_scratch;
    let shared = limits.shared_bytes(arrays + u128::from(operations), || {
        let parts =
            rooms.iter().map(|room| format!("{} items of {} bytes for `{}`, ", room.len, room.item_bytes, room.name));
        format!(" ({}{operations} bytes for its collective operations)", String::from_iter(parts))
    })?;
    let frame = Frame {
        sides: shape.threads.map(|side| SmallDivisor::new(side as usize)),
        block_scratch: arrays as u32,
        warp_scratch: shared - warps_scratch,
        warp_bytes: of_warp,
    };
    Ok((Shape { threads: [threads, 1, 1], shared, ..shape }, frame))
}

/// Runs every thread of a grid, with the blocks shared among rayon's threads.
fn run_on_cpu(shape: Shape, kernel: &(dyn Fn() + Sync)) -> Outcome<()> {
    let (blocks, failure) = (shape.grid_blocks() as usize, Mutex::new(None));
    let (fewest, most) = (blocks.div_ceil((MOST_CPU_THREADS / shape.block_threads()) as usize), blocks.div_ceil(64));
    let share = if cpu::team::threads() as u32 * shape.block_threads() > MOST_CPU_THREADS { fewest } else { most };
    cpu::each_chunk_of(blocks, share, &|_, numbers| {
        if lock(&failure).is_none()
            && let Err(own) = coroutines::run(shape, numbers.start as u32..numbers.end as u32, None, kernel)
        {
            lock(&failure).get_or_insert(own);
        }
    })?;
    match lock(&failure).take() {
        None => Ok(()),
        Some(Failure::Stopped(stop)) => Err(stop),
        Some(Failure::BrokenRule(rule)) => Err(Error::invalid(rule).into()),
    }
}

impl<O: Options, F: FnOnce(Block, [u32; ARRAYS]), const ARRAYS: usize> Execute for BlockKernel<O, F, ARRAYS> {
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<()> {
        let (shape, frame) = lay_out(self.grid, O::THREADS, &self.rooms, gpu.limits(0)?)?;
        // SAFETY: the shape has been checked, and has room for the arrays and for the scratch that the kernel has announced.
        unsafe { gpu.launch_shaped(shape, frame) }
    }

    unsafe fn on_cpu(&self, _: &Device) -> Outcome<()> {
        // Only the GPU's compiler knows how much scratch the kernel needs. Here it gets the most, and touches no more than it uses.
        lay_out(self.grid, O::THREADS, &self.rooms, (Limits::OF_HOST, [0; 2]))?;
        let unlimited = (Limits { shared: u32::MAX, ..Limits::OF_HOST }, [MOST_WARP_SCRATCH as u32; 2]);
        let (shape, frame) = lay_out(self.grid, O::THREADS, &self.rooms, unlimited)?;
        let kernel = Address(std::ptr::from_ref(self).cast_mut());
        // SAFETY: as above. The kernel holds only arguments, of which every thread may have a copy.
        run_on_cpu(shape, &|| unsafe { (*kernel.at(0)).run::<0>(frame) })
    }
}
