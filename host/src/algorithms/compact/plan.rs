//! The host half of `kernels::compact`.

use std::ops::Range;
use std::ptr;

use devvec_gpu::collective::scanner::Scanner;
use devvec_gpu::columns::{Columns, Split, Starts};
use devvec_gpu::kernels::compact::{self, Collect, Partition, Plan, Rows, Sides, THREADS};
use devvec_gpu::machine::LANES;
use devvec_gpu::source::{IndexedSource, Source};

use super::cpu::{self, Job};
use super::one_pass::{Filter, Meanwhile};
use super::tuning;
use crate::algorithms::map::plan as map;
use crate::algorithms::tiles::{self, Tuning};
use crate::backend::GridSize;
use crate::call::{Gpu, Outputs, Produce};
use crate::error::Outcome;
use crate::{Device, Element, Result};

/// The positions in a tile where one thread of the CPU filters them all.
const CPU_TILE: usize = 1 << 10;

/// How a compaction cuts its input.
struct Tiles {
    threads: u32,
    shared: u32,
    span: u16,
    ahead: u16,
    len: usize,
}

impl Tiles {
    /// Large tiles keep the waits for the scanner rare. Small inputs take smaller ones, so that every multiprocessor has some.
    fn new<S: Source, T: Copy>(gpu: &Gpu, len: usize) -> Result<Self> {
        let (row, size) = (compact::row::<S, T>() as usize, size_of::<T>().max(S::BYTES / 2).max(1));
        let (most_warps, batch) = ((THREADS / LANES) as usize, compact::rows::<S, T>());
        let largest = |room: u32| {
            let bytes = (room - compact::shared_bytes::<T>(THREADS, 0)) as usize;
            let rows = (bytes / (most_warps * row * size)).min(len / (most_warps * row * tiles::fewest_tiles(gpu)));
            // A last batch with few rows would take as long as a whole one.
            let span = row * if rows > batch && rows % batch < batch / 2 { rows - rows % batch } else { rows.max(1) };
            (span, (bytes / (span * size)).clamp(1, most_warps))
        };
        let tuning @ Tuning { ahead_bytes, .. } = tuning::compaction(gpu.architecture());
        let (span, warps) = tiles::fullest(gpu, 0, tuning, len, largest)?;
        let (span, warps) = if gpu.is_forced(tiles::SMALL_TILES) { (row, 1) } else { (span, warps) };
        let (threads, ahead) = (warps as u32 * LANES, tiles::ahead(gpu, ahead_bytes, warps * span * S::BYTES) as u16);
        let shared = compact::shared_bytes::<T>(threads, span as u32);
        Ok(Self { threads, shared, span: span as u16, ahead, len: warps * span })
    }

    /// Starts to compact a range of tiles.
    ///
    /// # Safety
    /// The tiles are the source's, and `to` is the program's kind of destination, with the room that it says. The number kept can
    /// be written to `count`.
    unsafe fn launch(&self, gpu: &mut Gpu, tiles: Range<usize>, to: impl Copy, count: *mut usize) -> Outcome<()> {
        let Self { threads, shared, span, ahead, .. } = *self;
        Gpu::check_blocks(tiles.end)?;
        let ((scanner, blocks), first) = (gpu.scanner::<usize>(tiles.len())?, tiles.start as u32);
        // SAFETY: the grid is the scanner's, and the caller vouches for the rest.
        unsafe { gpu.launch(0, GridSize { blocks, threads, shared }, Plan { scanner, first, span, ahead, count, to }) }
    }

    /// Compacts a range of tiles, and waits for the number kept.
    ///
    /// # Safety
    /// As for [`Self::launch`].
    unsafe fn run(&self, gpu: &mut Gpu, tiles: Range<usize>, to: impl Copy, meanwhile: Meanwhile) -> Outcome<usize> {
        // SAFETY: the kernel writes the count to the mailbox.
        unsafe {
            self.launch(gpu, tiles, to, gpu.mailbox())?;
            meanwhile()?;
            Ok(gpu.receive()?)
        }
    }
}

impl<S: Source<Item: Element>, C: Split<S::Item>> Produce for Collect<S, C> {
    const IS_COUNTED: bool = !S::IS_INDEXED || S::EXPANSION.is_some();

    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let len = self.source.positions();
        if const { S::IS_INDEXED } {
            let to = Rows { starts: outputs.reserve(len)?, room: len, spill: ptr::null_mut() };
            let plan = Plan { scanner: Scanner::UNUSED, first: 0, span: 0, ahead: 0, count: ptr::null_mut(), to };
            // SAFETY: for an indexed source the kernel is a write, which uses only the outputs.
            return unsafe { map::launch(gpu, 0, &self.source, plan) };
        }
        let tiles = Tiles::new::<S, S::Item>(gpu, len)?;
        if outputs.leaves_count() && len > 0 {
            let (starts, count) = outputs.reserve_uncounted(len)?;
            // SAFETY: these are all the tiles, and the outputs have room for every position.
            return unsafe {
                tiles.launch(gpu, 0..len.div_ceil(tiles.len), Rows { starts, room: len, spill: ptr::null_mut() }, count)
            };
        }
        // SAFETY: the filter gives tiles of the source, and outputs and a spill of the sizes that the kernel expects.
        Filter::new(len, tiles.len, |range, to, meanwhile: Meanwhile| unsafe { tiles.run(gpu, range, to, meanwhile) })
            .fill(outputs)
    }

    unsafe fn produce_on_cpu(&self, _: &Device, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let (source, len) = (&self.source, self.source.positions());
        if const { S::IS_INDEXED } {
            // SAFETY: the outputs are reserved for the length.
            return unsafe { map::on_cpu(source, &Columns::sink(outputs.reserve(len)?, len), C::row) };
        }
        // SAFETY: the caller has checked the source.
        if unsafe { super::cpu_filter::try_filter::<S, C>(source, outputs) }? {
            return Ok(());
        }
        // SAFETY: only ranges inside the source are passed.
        let rows_of = |range: Range<usize>| range.filter_map(|at| unsafe { source.item_at(at) }).map(C::row);
        // Memory is short and no closure may run twice, so one thread does what a GPU's launch would.
        let run = |tiles: Range<usize>, Rows { starts, room, spill }: Rows<C::Columns>, meanwhile: Meanwhile| {
            meanwhile()?;
            let (spilled, mut count) = (Starts::carve(spill, (tiles.len() * CPU_TILE).saturating_sub(room)), 0);
            for row in rows_of(tiles.start * CPU_TILE..len.min(tiles.end * CPU_TILE)) {
                // SAFETY: the outputs have that room, and a spill has room for the rest.
                unsafe {
                    if count < room {
                        starts.put(count, row);
                    } else if !spill.is_null() {
                        spilled.put(count - room, row);
                    }
                }
                count += 1;
            }
            Ok(count)
        };
        Filter::new(len, CPU_TILE, run).fill(outputs)
    }
}

impl<S: IndexedSource<Item = (bool, T)>, T: Element> Produce for Partition<S> {
    const IS_COUNTED: bool = true;

    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<(T, T)>) -> Outcome<()> {
        let len = self.0.positions();
        if len == 0 {
            return Ok(outputs.reserve(0).map(drop)?);
        }
        let tiles = Tiles::new::<S, T>(gpu, len)?;
        let mut pass = |starts: Starts<(T, T)>, room| {
            let starts = [starts.split().0.only(), starts.split().1.only()];
            // SAFETY: these are all the tiles, and the outputs have the room that they are said to.
            unsafe { tiles.run(gpu, 0..len.div_ceil(tiles.len), Sides { starts, room }, &mut || Ok(())) }
                .map(|kept| [kept, len - kept])
        };
        let room = if outputs.can_take(len) { outputs.limit_each(len) } else { pass(Starts::NULL, [0; 2])? };
        pass(outputs.reserve_each(room)?, room).map(|lens| outputs.truncate_each(lens))
    }

    unsafe fn produce_on_cpu(&self, _: &Device, outputs: &mut Outputs<(T, T)>) -> Outcome<()> {
        let (source, len) = (&self.0, self.0.positions());
        let mut job = Job::new(outputs, len, len);
        // SAFETY: the chunks are inside the source, and the outputs are reserved for those lengths.
        let parts = unsafe {
            cpu::compact(
                &mut job,
                |lens| Ok(outputs.reserve_each(lens)?.split()),
                |chunk, accepted, rejected| {
                    for (is_kept, item) in chunk.map(|at| source.indexed_at(at)) {
                        accepted.push_if(is_kept, (item,));
                        rejected.push_if(!is_kept, (item,));
                    }
                },
            )
        };
        parts.map(drop)
    }
}
