//! The host half of `kernels::merge_sort`.

use std::cmp::Ordering;
use std::ops::Range;
use std::{ptr, slice};

use devvec_gpu::collective::merge_path;
use devvec_gpu::comparison::Comparison;
use devvec_gpu::indices::{AnyIndices, Segments};
use devvec_gpu::kernels::merge_sort::{
    AUXILIARY, AUXILIARY_THREADS, AuxiliaryTask, CUT, CUT_THREADS, Crossing, Cut, MERGE, MergeSort, Plan, SORT,
};
use devvec_gpu::machine::LANES;

use crate::algorithms::copy::methods::copy_afterwards;
use crate::algorithms::merge::plan::merge_from;
use crate::algorithms::merge::tuning;
use crate::algorithms::segmented::cpu::{check, each_segment};
use crate::backend::GridSize;
use crate::backend::cpu::{self, Address};
use crate::buffer::Buffer;
use crate::call::{Execute, Gpu};
use crate::error::Outcome;
use crate::{Device, Element};

/// On the CPU, one thread sorts up to so many items.
const CPU_RUN: usize = 1 << 15;

/// The standard library's stable sort takes scratch that is not the device's: it is not wiped, and the process aborts if
/// it cannot be had. So that sort gets at most so many bytes, or with wiping on so few items that it takes none.
const LIBRARY_BYTES: usize = 4 << 20;
const LIBRARY_IN_PLACE: usize = 16;

/// Runs the passes. If one faults, its input is moved home.
unsafe fn merge_tiles(gpu: &mut Gpu, grid: GridSize, mut plan: Plan, passes: u32) -> Outcome<()> {
    let cuts_per_block = CUT_THREADS / if plan.warps_cut { LANES } else { 1 };
    let cuts = GridSize { blocks: plan.tiles.div_ceil(cuts_per_block) as usize, threads: CUT_THREADS, shared: 0 };
    while plan.pass < passes {
        // SAFETY: passed on to the caller, and there is a thread or a warp for each tile's cut.
        unsafe {
            if let Err(stop) = gpu.launch(CUT, cuts, plan).and_then(|()| gpu.launch(MERGE, grid, plan)) {
                if !gpu.is_deferred() {
                    gpu.recover()?;
                }
                gpu.launch(MERGE, grid, Plan { is_undoing: true, ..plan })?;
                return Err(stop);
            }
        }
        plan.pass += 1;
    }
    Ok(())
}

/// Sorts `len` items with all threads: runs by the standard library, then passes of merges between two buffers.
unsafe fn sort_in_parallel<T: Element>(
    buffers: [Address<T>; 2],
    (len, longest_run): (usize, usize),
    compare: &(impl Fn(&T, &T) -> Ordering + Sync),
) -> Outcome<()> {
    let mut run = len.div_ceil(cpu::team::threads().next_power_of_two()).max(CPU_RUN).min(longest_run);
    let [home, spare] = &buffers;
    cpu::each_chunk(len, &|_, chunk| {
        for start in (chunk.start.next_multiple_of(run)..chunk.end).step_by(run) {
            // SAFETY: each run starts in one chunk.
            unsafe { slice::from_raw_parts_mut(home.at(start), run.min(len - start)) }.sort_by(compare);
        }
    })?;
    let (mut from, mut to, mut outcome) = (home, spare, Ok(()));
    while run < len && outcome.is_ok() {
        outcome = cpu::each_chunk(len, &|_, Range { mut start, end }| {
            while start < end {
                let left = start - start % (2 * run);
                let right = len.min(left + run);
                let lens = [right - left, run.min(len - right)];
                let count = end.min(right + lens[1]) - start;
                // SAFETY: both runs are inside the buffer that is read, and each chunk writes its own part.
                unsafe {
                    let runs = (|at| *from.at(left + at), |at| *from.at(right + at));
                    let cut = merge_path::cut(lens, start - left, |a, b| compare(&runs.1(b), &runs.0(a)).is_lt());
                    merge_from((cut, lens), count, runs, compare, |index, item| to.at(start + index).write(item));
                }
                start += count;
            }
        });
        if outcome.is_ok() {
            (from, to, run) = (to, from, 2 * run);
        }
    }
    if ptr::eq(from, spare) {
        // SAFETY: the last pass that ended wrote all the items there.
        unsafe { cpu::copy(spare.0.cast(), home.0.cast(), len * size_of::<T>()) };
    }
    outcome
}

/// Sorts `len` items on the CPU, or each of their segments, whose offsets it checks first.
///
/// # Safety
/// No other thread uses the items, and the segments have passed `Segments::check`.
unsafe fn sort_on_cpu<T: Element>(
    device: &Device,
    items: Address<T>,
    len: usize,
    segments: Option<Segments>,
    compare: &(impl Fn(&T, &T) -> Ordering + Sync),
) -> Outcome<()> {
    let (is_segmented, segments) = (segments.is_some(), segments.unwrap_or(Segments::unchecked(AnyIndices::none())));
    let (offsets, count) = (segments.offsets(), segments.offsets().count());
    // SAFETY: only indices below the count are passed.
    let segment = |number: usize| unsafe { offsets.get(number)..offsets.get(number + 1) };
    let longest_run = match device.managed().is_wiping() {
        true => LIBRARY_IN_PLACE,
        false => (LIBRARY_BYTES / size_of::<T>().max(1)).max(LIBRARY_IN_PLACE),
    };
    let short = CPU_RUN.min(longest_run);
    let mut long = Vec::from_iter((!is_segmented).then_some(0..len));
    if is_segmented {
        check(&segments, len)?;
        let is_long = |segment: &Range<usize>| segment.len() > short;
        long = cpu::map_chunks(count - 1, |_, chunk| Vec::from_iter(chunk.map(segment).filter(is_long)))?.concat();
    }
    if size_of::<T>() == 0 {
        return Ok(());
    }
    let longest = long.iter().map(Range::len).max().filter(|&longest| longest > short);
    let spare = Buffer::new::<T>(device, longest.unwrap_or(0))?;
    // SAFETY: the segments are disjoint and inside the items, and each starts in one chunk.
    unsafe {
        if is_segmented {
            each_segment(offsets, len, |segment| {
                if segment.len() <= short {
                    slice::from_raw_parts_mut(items.at(segment.start), segment.len()).sort_by(compare);
                }
            })?;
        }
        long.into_iter().try_for_each(|segment| {
            sort_in_parallel(
                [Address(items.at(segment.start)), Address(spare.start())],
                (segment.len(), longest_run),
                compare,
            )
        })
    }
}

impl<T: Element, F: Comparison<T>, const SEGMENTED: bool> Execute for MergeSort<'_, T, F, SEGMENTED> {
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<()> {
        let (device, len, tiling) = (gpu.device(), self.items.len(), Self::TILING);
        let is_trivial = len < 2 || size_of::<T>() == 0;
        if is_trivial && !SEGMENTED {
            return Ok(());
        }
        let wanted = len.div_ceil(tiling.items as usize).max(1).next_multiple_of(LANES as usize);
        let threads = wanted.min(tiling.threads.min(tuning::merge(gpu.architecture()).threads) as usize) as u32;
        // Where there are several tiles they start on whole sectors of memory.
        let tile =
            if threads as usize == wanted { threads * tiling.items } else { (threads - 3) * tiling.items / 32 * 32 };
        let tiles = len.div_ceil(tile as usize);
        let grid = GridSize { blocks: tiles, threads, shared: Self::shared_bytes(threads) };
        let auxiliary_grid = |work: usize| GridSize {
            blocks: work.div_ceil(AUXILIARY_THREADS as usize).min(1 << 16),
            threads: AUXILIARY_THREADS,
            shared: 0,
        };

        let indices = Buffer::new::<usize>(device, if Self::IS_LARGE { len } else { 0 })?;
        let spare = Buffer::new::<T>(device, if Self::IS_LARGE || tiles > 1 { len } else { 0 })?;
        let cuts = Buffer::new::<Cut>(device, if tiles > 1 { tiles } else { 0 })?;
        let crossings = Buffer::new::<Crossing>(device, if SEGMENTED { tiles + 1 } else { 0 })?;
        let most_passes = Buffer::zeroed::<u64>(device, usize::from(SEGMENTED))?;
        // The host cannot undo a deferred pass that faults, so such a sort ends elsewhere and is then copied.
        let ends_elsewhere = !Self::IS_LARGE && tiles > 1 && gpu.is_deferred() && gpu.is_fallible(MERGE)?;
        let elsewhere = Buffer::new::<T>(device, if ends_elsewhere { len } else { 0 })?;
        let plan = Plan {
            home: match (Self::IS_LARGE, ends_elsewhere) {
                (true, _) => indices.start(),
                (_, true) => elsewhere.start(),
                _ => self.items.as_ptr().cast(),
            },
            spare: spare.start(),
            cuts: cuts.start(),
            crossings: crossings.start(),
            most_passes: most_passes.start(),
            whole: Crossing::new(0, len, 0, tile),
            tiles: tiles as u32,
            tile,
            pass: 0,
            is_undoing: false,
            warps_cut: tuning::warps_cut(gpu, tiles),
            task: AuxiliaryTask::Locate,
        };
        let mut passes = u64::from(plan.whole.passes);
        // SAFETY: the buffers and grids are as the plan and the phases describe them, and nothing follows bad offsets.
        unsafe {
            if SEGMENTED {
                let to_check = self.segments.to_check();
                gpu.launch_check(AUXILIARY, auxiliary_grid(to_check.max(tiles + 1)), plan, to_check > 0)?;
                gpu.confirm()?;
                match self.segments.longest() {
                    // The longest segment needs the most passes if it starts at the end of a tile.
                    Some(longest) => {
                        let start = tile as usize - 1;
                        passes = passes.min(Crossing::new(start, start.saturating_add(longest), 0, tile).passes.into());
                    }
                    // A deferred call does not wait for the number. The passes that are too many find nothing to do.
                    None if gpu.is_deferred() => {}
                    None => {
                        device.memory().download(most_passes.start(), (&raw mut passes).cast(), size_of::<u64>())?
                    }
                }
            }
            if is_trivial {
                return Ok(());
            }
            gpu.launch(SORT, grid, plan)?;
            merge_tiles(gpu, GridSize { blocks: tiles << u32::from(SEGMENTED), ..grid }, plan, passes as u32)?;
            if ends_elsewhere {
                copy_afterwards(gpu, elsewhere, self.items.as_ptr(), len);
            } else if Self::IS_LARGE {
                for task in [AuxiliaryTask::Gather, AuxiliaryTask::Return] {
                    gpu.launch(AUXILIARY, auxiliary_grid(len * size_of::<T>() / 16), Plan { task, ..plan })?;
                }
            }
        }
        Ok(())
    }

    unsafe fn on_cpu(&self, device: &Device) -> Outcome<()> {
        let (items, segments) = (Address(self.items.as_ptr()), SEGMENTED.then_some(self.segments));
        // SAFETY: those are the program's items, and it has passed its check.
        unsafe { sort_on_cpu(device, items, self.items.len(), segments, &|a, b| self.compare.compare(a, b)) }
    }
}
