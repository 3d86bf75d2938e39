//! How the algorithms that look back cut their input.

use devvec_gpu::collective::stage::{Stage, Tiling};
use devvec_gpu::simt::{LANES, Shared};
use devvec_gpu::source::Source;

use super::tune;
use crate::backend::Grid;
use crate::call::Gpu;

/// How many tiles ahead of its own a block should prefetch, where a tile reads so many bytes.
///
/// A tile that looks back holds its place on the multiprocessor until the slowest load before it is done. Prefetching
/// keeps memory busy meanwhile, and makes those loads hit the cache. The distance must stay well inside the L2 cache,
/// whose size goes with the number of multiprocessors.
pub fn ahead(gpu: &Gpu, tile_bytes: usize) -> u32 {
    (gpu.multiprocessors() * (tune("AHEAD_KB", 16) << 10) / tile_bytes.max(1024)) as u32
}

/// Cuts `len` positions into staged tiles. The grid's shared memory is that of the items alone.
///
/// Large tiles keep the look-back rare. Small inputs take shorter runs, so that every multiprocessor has several.
pub fn staged<S: Source<Item: Copy>>(gpu: &Gpu, len: usize) -> (Tiling, Grid) {
    let (group, size, run_bytes) =
        (Stage::<S::Item>::GROUP as usize, size_of::<S::Item>().max(1), tune("RUN_BYTES", 240));
    let warps = (tune("TILE_KB", 32) * 1024 / (LANES as usize * run_bytes.max(group * size)))
        .clamp(1, (Tiling::THREADS / LANES) as usize);
    let threads = warps * LANES as usize;
    let groups = (run_bytes / (group * size)).min(len / (group * threads * 4 * gpu.multiprocessors()));
    let run = (groups.saturating_sub(1) | 1) * group;
    let tiling = Tiling { run: run as u32, ahead: ahead(gpu, run * threads * S::BYTES) };
    let shared = Shared::<S::Item>::bytes((run * threads) as u32);
    (tiling, Grid { blocks: len.div_ceil(run * threads), threads: threads as u32, shared })
}
