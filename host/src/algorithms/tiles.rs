//! How the algorithms that look back cut their input.

use devvec_gpu::collective::stage::{Stage, StageTiling};
use devvec_gpu::simt::{LANES, Shared};
use devvec_gpu::source::Source;

use crate::backend::Grid;
use crate::call::Gpu;

/// A thread's run. Seven tiles then fill the shared memory of a Hopper multiprocessor.
const RUN_BYTES: usize = 240;
/// The prefetch distance, for each multiprocessor.
const AHEAD_BYTES: usize = 4 << 10;

/// How many tiles ahead of its own a block should prefetch, where a tile reads so many bytes.
///
/// A tile that looks back holds its place on the multiprocessor until the slowest load before it is done. Prefetching
/// keeps memory busy meanwhile, and makes those loads hit the cache. The distance must be short, or the tiles' own
/// stores push the lines out again.
pub fn ahead(gpu: &Gpu, tile_bytes: usize) -> u32 {
    (gpu.multiprocessors() * AHEAD_BYTES / tile_bytes.max(1024)) as u32
}

/// Cuts `len` positions into staged tiles. The grid's shared memory is that of the items alone.
///
/// Large tiles keep the look-back rare. Small inputs take shorter runs, so that every multiprocessor has several.
pub fn staged<S: Source<Item: Copy>>(gpu: &Gpu, len: usize) -> (StageTiling, Grid) {
    let (group, size, most_warps) =
        (Stage::<S::Item>::GROUP as usize, size_of::<S::Item>().max(1), (StageTiling::THREADS / LANES) as usize);
    let warps = (most_warps * RUN_BYTES / (group * size)).clamp(1, most_warps);
    let threads = warps * LANES as usize;
    let groups = (RUN_BYTES / (group * size)).min(len / (group * threads * 4 * gpu.multiprocessors()));
    let run = (groups.saturating_sub(1) | 1) * group;
    let tiling = StageTiling { run: run as u32, ahead: ahead(gpu, run * threads * S::BYTES) };
    let shared = Shared::<S::Item>::bytes((run * threads) as u32);
    (tiling, Grid { blocks: len.div_ceil(run * threads), threads: threads as u32, shared })
}
