//! How the algorithms that scan across their grid cut their input. Each family's `tuning.rs` has its figures.

use devvec_gpu::collective::stage::{Stage, StageTiling};
use devvec_gpu::machine::LANES;

use crate::Result;
use crate::backend::GridSize;
use crate::call::Gpu;

/// A switch for tests, with which a short input has hundreds of tiles.
pub const SMALL_TILES: &str = "small tiles";

/// One row of a family's table.
#[derive(Clone, Copy)]
pub struct Tuning {
    /// Tiles are as large as lets so many blocks share the shared memory of a multiprocessor.
    pub blocks: u32,
    /// The prefetch distance, for each multiprocessor.
    pub ahead_bytes: usize,
}

impl Tuning {
    /// A row whose prefetch distance is given in KiB.
    pub fn new(blocks: u32, ahead_kib: usize) -> Self {
        Self { blocks, ahead_bytes: ahead_kib << 10 }
    }
}

/// How many tiles ahead of its own a block should prefetch, where a tile reads so many bytes.
///
/// A tile that waits for the scanner holds its place on the multiprocessor until the slowest load before it is done.
/// Prefetching keeps memory busy meanwhile, and makes those loads hit the cache. The distance must be short, or the tiles'
/// own stores push the lines out again.
pub fn ahead(gpu: &Gpu, ahead_bytes: usize, tile_bytes: usize) -> u32 {
    (gpu.multiprocessors() * ahead_bytes / tile_bytes.max(1024)) as u32
}

/// The tile with which a multiprocessor holds the most of `len` positions.
///
/// A tile spends about half its life in waiting, so the speed of a large input is in proportion to the items that are
/// resident. `largest` gives the largest tile for so much shared memory, as the length of a run or span and the number of
/// those. It comes in steps, and registers may admit fewer blocks than the table asks for, so a few blocks less can hold more.
pub fn fullest(
    gpu: &Gpu,
    phase: usize,
    tuning: Tuning,
    len: usize,
    largest: impl Fn(u32) -> (usize, usize),
) -> Result<(usize, usize)> {
    let with_held = |blocks: u32| {
        let tile = largest(gpu.shared_for(blocks));
        (tile, blocks as usize * tile.0 * tile.1)
    };
    let (tile, held) = with_held(tuning.blocks);
    if len <= held * gpu.multiprocessors() {
        return Ok(tile);
    }
    let by_registers = gpu.resident_blocks(phase, StageTiling::THREADS, 0)? / gpu.multiprocessors();
    let most = tuning.blocks.min(by_registers as u32);
    let candidates = (most.div_ceil(2).max(most.saturating_sub(2))..=most).map(with_held);
    Ok(candidates.max_by_key(|&(_, held)| held).map_or(tile, |(tile, _)| tile))
}

/// What a kernel that stages its items needs.
pub struct Staging<F> {
    /// Its phase.
    pub phase: usize,
    /// The number of positions.
    pub len: usize,
    /// The bytes that it reads for each.
    pub read_bytes: usize,
    /// The bytes of a key that is staged beside each item.
    pub key_bytes: usize,
    /// The shared memory that a block needs beside those, given a thread's run.
    pub other_bytes: F,
}

/// No run is longer, so that the positions in a warp's span fit 16 bits.
const LONGEST_RUN: usize = 256;

/// Cuts the positions into tiles of staged `T`s. The grid has a block for each tile, and none yet for the scanner.
///
/// Large tiles keep the waits for the scanner rare. Small inputs take shorter runs, so that every multiprocessor has several.
pub fn staged<T: Copy>(
    gpu: &Gpu,
    tuning: Tuning,
    staging: Staging<impl Fn(u32) -> u32>,
) -> Result<(StageTiling, GridSize)> {
    let (Staging { phase, len, read_bytes, key_bytes, other_bytes }, group) = (staging, Stage::<T>::GROUP as usize);
    let shared =
        |run: usize, threads: usize| (run * threads * (key_bytes + size_of::<T>())) as u32 + other_bytes(run as u32);
    let largest = |room: u32| {
        let fits = |run, threads| shared(run, threads) <= room;
        let mut threads = StageTiling::THREADS as usize;
        while threads > LANES as usize && !fits(group, threads) {
            threads -= LANES as usize;
        }
        // A run is an odd number of groups. A tile reads at most twice the shared memory that it may have.
        let most_by_reads = 2 * room as usize / (threads * read_bytes.max(1));
        let most = (len / (threads * fewest_tiles(gpu))).min(LONGEST_RUN).min(most_by_reads);
        ((3 * group..=most).step_by(2 * group).take_while(|&run| fits(run, threads)).last().unwrap_or(group), threads)
    };
    let (run, threads) = fullest(gpu, phase, tuning, len, largest)?;
    let (run, threads) = if gpu.is_forced(SMALL_TILES) { (group, LANES as usize) } else { (run, threads) };
    let tiling = StageTiling { run: run as u32, ahead: ahead(gpu, tuning.ahead_bytes, run * threads * read_bytes) };
    Ok((
        tiling,
        GridSize { blocks: len.div_ceil(run * threads), threads: threads as u32, shared: shared(run, threads) },
    ))
}

/// A small input is cut into smaller tiles, until there are so many. With more, a tile may have to wait for a second chunk
/// of the scanner, or for a place on a multiprocessor.
pub fn fewest_tiles(gpu: &Gpu) -> usize {
    2 * gpu.multiprocessors()
}
