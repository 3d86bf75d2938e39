//! The host half of `kernels::segmented`.

use std::ptr::null_mut;

use devvec_gpu::collective::scanner::Scanner;
use devvec_gpu::collective::stage::{Stage, StageTiling};
use devvec_gpu::indices::Segments;
use devvec_gpu::kernels::reduce::step as reduce_step;
use devvec_gpu::kernels::scan::Finish;
use devvec_gpu::kernels::segmented::corners::{Corner, Shares};
use devvec_gpu::kernels::segmented::long::Open;
use devvec_gpu::kernels::segmented::staged::{self, Carry};
use devvec_gpu::kernels::segmented::whole::{self, Teams};
use devvec_gpu::kernels::segmented::{LONG, PREPARE, Plan, STAGED, Segmented, WHOLE};
use devvec_gpu::machine::LANES;
use devvec_gpu::op::BinaryOp;
use devvec_gpu::program::Program;
use devvec_gpu::source::{self, IndexedSource};

use super::{cpu, tuning};
use crate::algorithms::scan::cpu::Scanning;
use crate::algorithms::tiles::{self, Staging};
use crate::backend::GridSize;
use crate::buffer::Buffer;
use crate::call::{Gpu, Outputs, Produce};
use crate::error::Outcome;
use crate::{Device, Element};

/// The most offsets that a thread checks.
const CHECKED_PER_THREAD: usize = 8;

/// The teams that suit these segments, if any do.
fn teams<S: IndexedSource>(gpu: &Gpu, source: &S, segments: &Segments) -> Option<Teams> {
    let (shape, count, longest) = (whole::shape::<S>(), segments.len(), segments.longest()?);
    let (mean, smallest) = (source.positions() / count.max(1), shape.width.max(2));
    let size = (mean / (tuning::LEAST_TEAM_BATCHES * shape.slots()))
        .next_power_of_two()
        .clamp(smallest, whole::THREADS as usize);
    // A few long segments would leave most of the GPU idle for as long as they take.
    let is_full = count * size >= tuning::FILLING_THREADS * gpu.multiprocessors();
    let most_batches = if is_full { tuning::TEAM_BATCHES } else { tuning::TEAM_BATCHES / 4 };
    let are_alike = longest <= tuning::TEAM_SKEW * mean && longest <= most_batches * size * shape.slots();
    // A source that writes as it is read must also be read outside the segments.
    let suit = count > 0 && !S::WRITES && mean >= smallest * shape.width && are_alike;
    suit.then(|| Teams { size_log: size.ilog2(), lead: source::lead(source) as u32 })
}

/// The shares of the warps that reduce long segments, and the blocks of those warps.
fn long_shares<S: IndexedSource>(gpu: &Gpu, len: usize, count: usize, resident: u32) -> (Shares, usize) {
    let (warps, weight) = ((StageTiling::THREADS / LANES) as usize, tuning::LONG_STEPS * reduce_step::<S>());
    let steps = len + count * weight;
    let blocks = steps.div_ceil(weight * warps).min(gpu.multiprocessors() * resident as usize - 1).max(1);
    let (tiles, alignment) = (blocks * warps, reduce_step::<S>() as u32);
    (Shares { steps: steps.div_ceil(tiles), weight: weight as u32, alignment, tiles, corners: null_mut() }, blocks)
}

/// The shares of blocks that stage so many items each.
fn staged_shares<T: Copy>(segments: &Segments, len: usize, tile_len: u32) -> Shares {
    // The offsets of even segments cost a tile nothing, and leave it aligned.
    let (weight, steps) = if segments.even_len().is_some() { (0, tile_len) } else { (1, staged::share::<T>(tile_len)) };
    let tiles = (len + segments.offsets().count() * weight as usize).div_ceil(steps as usize).max(1);
    Shares { steps: steps as usize, weight, alignment: Stage::<T>::GROUP, tiles, corners: null_mut() }
}

impl<S: IndexedSource<Item = T>, T: Element, O: BinaryOp<T> + Copy, const REDUCES: bool, F: Finish<T>> Produce
    for Segmented<'_, S, T, O, REDUCES, F>
{
    fn results(&self) -> usize {
        if REDUCES { self.segments.len() } else { self.source.positions() }
    }

    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let (Self { source, segments, .. }, threads) = (self, StageTiling::THREADS);
        let (len, count) = (source.positions(), segments.offsets().count());
        let output = outputs.reserve(if REDUCES { count - 1 } else { len })?.only();
        // SAFETY: a plan is numbers and addresses.
        let mut plan = Plan { gate: gpu.gate(), output, ..unsafe { std::mem::zeroed() } };
        if REDUCES
            && O::COMMUTES
            && let Some(teams) = teams(gpu, source, segments)
        {
            let blocks = (segments.len() << teams.size_log).div_ceil(whole::THREADS as usize);
            let grid = GridSize { blocks, threads: whole::THREADS, shared: whole::shared_bytes::<T>() };
            // SAFETY: the offsets need no check, and each segment has a team.
            return unsafe { gpu.launch(WHOLE, grid, Plan { teams, ..plan }) };
        }

        let (mut grid, mut corners) = (GridSize { blocks: 0, threads, shared: 0 }, None);
        let phase = if REDUCES && len / count >= tuning::LONG_STEPS * reduce_step::<S>() { LONG } else { STAGED };
        if phase == LONG {
            (plan.shares, grid.blocks) = long_shares::<S>(gpu, len, count, Self::PHASES[phase].blocks);
            (plan.scanner, grid.blocks) = gpu.scanner::<Open<T>>(grid.blocks)?;
            grid.shared = Scanner::shared_bytes::<Open<T>>(threads);
        } else {
            let other_bytes = |run| staged::header_bytes::<T>(run * threads);
            let staging = Staging { phase, len: len + count, read_bytes: S::BYTES, key_bytes: 0, other_bytes };
            (plan.tiling, grid) = tiles::staged::<T>(gpu, tuning::staged(gpu.architecture()), staging)?;
            plan.shares = staged_shares::<T>(segments, len, plan.tiling.run * grid.threads);
            plan.pattern = segments.even_len().map_or(0, staged::pattern);
            (plan.scanner, grid.blocks) = gpu.scanner::<Carry<T>>(plan.shares.tiles)?;
            if segments.even_len().is_none() && plan.shares.tiles > tuning::SEARCHING_TILES * gpu.multiprocessors() {
                plan.shares.corners =
                    corners.insert(Buffer::new::<Corner>(gpu.device(), plan.shares.tiles + 1)?).start();
            }
        }
        let searches = if corners.is_some() { plan.shares.tiles + 1 } else { 0 };
        // SAFETY: there is a thread for each corner that is stored, and then a block or a warp for each tile.
        unsafe {
            if let work @ 1.. = searches.max(segments.to_check().div_ceil(CHECKED_PER_THREAD)) {
                let grid = GridSize { blocks: work.div_ceil(threads as usize), threads, shared: 0 };
                gpu.launch_check(PREPARE, grid, plan, segments.to_check() > 0)?;
            }
            gpu.launch(phase, grid, plan)
        }
    }

    unsafe fn produce_on_cpu(&self, _: &Device, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let Self { source, segments, rule, finish, .. } = self;
        let output = outputs.reserve(if REDUCES { segments.len() } else { source.positions() })?.only();
        // SAFETY: the caller has checked the program, and the output is reserved for its results.
        unsafe { cpu::reduce_or_scan::<T, REDUCES>(source, segments, &Scanning::new(rule, finish, output)) }
    }
}
