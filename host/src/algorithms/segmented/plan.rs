//! The host half of `kernels::segmented`.

use std::ops::Range;

use devvec_gpu::collective::scanner::Scanner;
use devvec_gpu::collective::stage::{Stage, StageTiling};
use devvec_gpu::kernels::reduce::step as reduce_step;
use devvec_gpu::kernels::scan::Finish;
use devvec_gpu::kernels::segmented::{self, Carry, Corner, Open, Plan, Segmented};
use devvec_gpu::op::BinaryOp;
use devvec_gpu::program::Program;
use devvec_gpu::simt::LANES;
use devvec_gpu::source::IndexedSource;

use super::tuning;
use crate::algorithms::reduce::plan as reduce;
use crate::algorithms::scan::cpu as scan;
use crate::algorithms::tiles::{self, Staging};
use crate::backend::Grid;
use crate::backend::cpu::{self, Address};
use crate::buffer::Buffer;
use crate::call::{Gpu, Outputs, Produce};
use crate::error::Outcome;
use crate::{Device, Element};

/// Closing a segment costs a warp about as much as so many steps of a reduction. Segments are long from there on.
const LONG_STEPS: usize = 4;

/// The most offsets that a thread of the first phase checks.
const CHECKED_PER_THREAD: usize = 8;

impl<S: IndexedSource<Item = T>, T: Element, O: BinaryOp<T> + Copy, const REDUCES: bool, F: Finish<T>> Produce
    for Segmented<'_, S, T, O, REDUCES, F>
{
    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let (len, count) = (self.source.positions(), self.segments.offsets().count());
        let output = outputs.reserve(if REDUCES { count - 1 } else { len })?.only();
        let other_bytes = |run| segmented::header_bytes::<T>(run * StageTiling::THREADS);
        let staging = Staging { len: len + count, read_bytes: S::BYTES, key_bytes: 0, other_bytes };
        let (tiling, mut grid) = tiles::staged::<T>(gpu, tuning::staged(gpu.architecture()), staging);
        let (is_long, step) = (REDUCES && len / count >= LONG_STEPS * reduce_step::<S>(), reduce_step::<S>());
        let (weight, alignment, share, tiles, scanner);
        if is_long {
            let (warps, steps) = ((StageTiling::THREADS / LANES) as usize, len + count * LONG_STEPS * step);
            let blocks = steps
                .div_ceil(LONG_STEPS * step * warps)
                .min(gpu.multiprocessors() * Self::PHASES[Self::PHASES.len() - 1].blocks as usize - 1);
            grid = Grid {
                blocks,
                threads: StageTiling::THREADS,
                shared: Scanner::shared_bytes::<Open<T>>(StageTiling::THREADS),
            };
            (weight, alignment, tiles) = ((LONG_STEPS * step) as u32, step as u32, blocks * warps);
            (share, (scanner, grid.blocks)) = (steps.div_ceil(tiles), gpu.scanner::<Open<T>>(blocks)?);
        } else {
            let tile_len = tiling.run * grid.threads;
            (weight, alignment, share) = (1, Stage::<T>::GROUP, segmented::share::<T>(tile_len) as usize);
            tiles = (len + count).div_ceil(share);
            (scanner, grid.blocks) = gpu.scanner::<Carry<T>>(tiles)?;
        }
        let corners = Buffer::new::<Corner>(gpu.device(), tiles + 1)?;
        let plan = Plan { scanner, tiling, share, weight, alignment, tiles, corners: corners.start(), output };
        let searches =
            (tiles + 1).max(self.segments.to_check() / CHECKED_PER_THREAD).div_ceil(StageTiling::THREADS as usize);
        // SAFETY: the first phase has a thread for each corner, and the second a block or a warp for each tile.
        unsafe {
            gpu.launch_checking(
                0,
                Grid { blocks: searches, threads: StageTiling::THREADS, shared: 0 },
                plan,
                self.segments.to_check() > 0,
            )?;
            gpu.launch(1 + usize::from(is_long), grid, plan)
        }
    }

    unsafe fn produce_on_cpu(&self, _: &Device, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let (Self { source, segments, rule, finish, .. }, offsets) = (self, self.segments.offsets());
        let (len, count) = (source.positions(), offsets.count());
        let output = Address(outputs.reserve(if REDUCES { count - 1 } else { len })?.only());
        // SAFETY: once the offsets are found in order, the chunks' corners are too, and cut both the offsets and the
        // items into disjoint ranges.
        unsafe {
            cpu::each_chunk(segments.to_check(), &|_, chunk| {
                chunk.for_each(|position| offsets.check_offset(position, len))
            })?;
            let ranges = |chunk: Range<usize>| {
                let [[first, start], [last, end]] =
                    [chunk.start, chunk.end].map(|steps| segmented::corner(offsets, len, steps, 1));
                (first..last, start..end)
            };
            let mut carries = cpu::map_chunks(len + count, |_, chunk| {
                let (cuts, items) = ranges(chunk);
                let open = cuts.clone().next_back().map_or(items.start, |cut| offsets.get(cut))..items.end;
                Some((!cuts.is_empty(), reduce::fold(source, open, rule)))
            })?;
            scan::carry_forward(&mut carries, None, &segmented::follow(rule));
            cpu::each_chunk(len + count, &|number, chunk| {
                let (cuts, Range { mut start, end }) = ranges(chunk);
                let mut before = rule.join(rule.initial, carries[number].and_then(|carry| carry.1));
                for cut in cuts {
                    let piece = std::mem::replace(&mut start, offsets.get(cut))..offsets.get(cut);
                    if !REDUCES {
                        scan::scan_range(source, piece, (rule, finish), before, &output);
                    } else if let Some(segment) = cut.checked_sub(1) {
                        output.at(segment).write(
                            finish.finish(rule.join(before, reduce::fold(source, piece, rule)).unwrap_unchecked()),
                        );
                    }
                    before = rule.initial;
                }
                if !REDUCES {
                    scan::scan_range(source, start..end, (rule, finish), before, &output);
                }
            })
        }
    }
}
