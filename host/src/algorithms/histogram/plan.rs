//! The host half of `kernels::histogram`.

use std::ops::Range;

use devvec_gpu::collective::tree::{TreeShape, keys_at_once};
use devvec_gpu::kernels::histogram::{BOUNDS, ByEdges, CACHE, EdgesPlan, Histogram, Plan, TABLE};
use devvec_gpu::machine::{LANES, Shared};
use devvec_gpu::source::Source;

use super::cpu::{self, Tallies};
use super::tuning::{self, COPIES_BYTES, SAMPLES_PER_TALLY};
use crate::algorithms::copy::methods::copy_afterwards;
use crate::algorithms::search::cpu::each_bound;
use crate::backend::GridSize;
use crate::backend::cpu::loops;
use crate::buffer::Buffer;
use crate::call::{Gpu, Outputs, Produce};
use crate::error::Outcome;
use crate::{Device, Integer};

/// Reserves the bins, and sets them to zero.
pub fn cleared(device: &Device, outputs: &mut Outputs<(u64,)>, bins: usize) -> Outcome<*mut u64> {
    let counts = outputs.reserve(bins)?.only();
    // SAFETY: just reserved, and the program's check has shown that there is a bin.
    unsafe { device.memory().zero(counts.cast(), bins * 8) }?;
    Ok(counts)
}

/// [`cleared`] for a kernel to count in. No deferred failure would stop the clearing, so the caller's own bins then get a copy.
fn cleared_on_gpu(gpu: &mut Gpu, outputs: &mut Outputs<(u64,)>, bins: usize) -> Outcome<*mut u64> {
    if !gpu.is_deferred() || outputs.is_new() {
        return cleared(gpu.device(), outputs, bins);
    }
    let (own, scratch) = (outputs.reserve(bins)?.only(), Buffer::zeroed::<u64>(gpu.device(), bins)?);
    let counts = scratch.start();
    // SAFETY: both have so many bins.
    unsafe { copy_afterwards(gpu, scratch, own, bins) };
    Ok(counts)
}

/// The shared memory that a block may have.
fn room(gpu: &Gpu) -> u32 {
    if gpu.is_forced("histogram small tallies") {
        1 << 10
    } else {
        tuning::block_bytes(gpu.architecture()).min(gpu.most_shared())
    }
}

/// The phase, grid and plan for `len` samples, of which a thread takes `step` at a time, with `room` bytes for the tallies.
fn tallies(
    gpu: &Gpu,
    (len, step): (usize, usize),
    slots: usize,
    room: u32,
    counts: *mut u64,
) -> (usize, GridSize, Plan) {
    let phase = if slots <= room as usize / 4 { TABLE } else { CACHE };
    let threads = BOUNDS[phase].threads;
    let most_blocks = len.div_ceil(step * threads as usize).min(gpu.multiprocessors());
    let (words, copies, blocks) = if phase == TABLE {
        let copies = 1 << (COPIES_BYTES.min(room as usize) / 4 / slots).clamp(1, LANES as usize).ilog2();
        (slots * copies, copies, (len / (SAMPLES_PER_TALLY * slots)).clamp(most_blocks.div_ceil(2), most_blocks))
    } else {
        let entries = (len / (SAMPLES_PER_TALLY * most_blocks)).clamp(1, room as usize / 8);
        (2 * entries, 1, most_blocks)
    };
    let (blocks, shared) = (blocks.max(len.div_ceil(1 << 31)), Shared::<u32>::bytes(words as u32));
    (phase, GridSize { blocks, threads, shared }, Plan { counts, words: words as u32, copies: copies as u32 })
}

impl<S: Source<Item = usize>, F: Fn(usize) -> usize + Sync> Produce for Histogram<S, F> {
    fn results(&self) -> usize {
        self.bins
    }

    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let (counts, len) = (cleared_on_gpu(gpu, outputs, self.bins)?, self.source.positions());
        if len == 0 {
            return Ok(());
        }
        let (phase, grid, plan) = tallies(gpu, (len, Self::STEP), self.slots, room(gpu), counts);
        // SAFETY: the bins are zeros, any grid covers the source, and the block has room for its tallies.
        unsafe { gpu.launch(phase, grid, plan) }
    }

    unsafe fn produce_on_cpu(&self, device: &Device, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let (source, sizes) = (&self.source, (self.source.positions(), self.slots, self.bins));
        let tally = |range: Range<usize>, mut tallies: Tallies| {
            loops::hoisted(source, &(), move |source, ()| {
                // SAFETY: only positions of the source are asked for.
                tallies.add_each(range, |position| unsafe { source.item_at(position) }.unwrap_or(usize::MAX))
            })
        };
        cpu::count((device, outputs), sizes, &tally, &self.bin_of)
    }
}

impl<K: Integer> Produce for ByEdges<'_, K> {
    fn results(&self) -> usize {
        self.edges.len() - 1
    }

    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let (len, bins, room) = (self.samples.len(), self.edges.len() - 1, room(gpu));
        let counts = cleared_on_gpu(gpu, outputs, bins)?;
        if len == 0 {
            return Ok(());
        }
        // The tree gets what a table leaves, if that is anything worth having, and else half.
        let left = room.saturating_sub(u32::try_from(bins.next_multiple_of(4) * 4).unwrap_or(room));
        let tree_room = if left >= room / 8 { left } else { room / 2 };
        let tree = TreeShape::new::<K>(bins + 1, len.div_ceil(gpu.multiprocessors()), tree_room);
        let (phase, grid, tallies) = tallies(gpu, (len, keys_at_once::<K>()), bins, room - tree.bytes::<K>(), counts);
        // SAFETY: the bins are zeros, any grid covers the samples, and the block has room for its tallies and its tree.
        unsafe {
            gpu.launch(phase, GridSize { shared: grid.shared + tree.bytes::<K>(), ..grid }, EdgesPlan { tallies, tree })
        }
    }

    unsafe fn produce_on_cpu(&self, device: &Device, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let (samples, edges, order) = (self.samples.as_slice(), self.edges.as_slice(), self.order);
        // A slot is the number of edges up to a sample, so the first and the last are outside the bins.
        let tally = |range: Range<usize>, mut tallies: Tallies| {
            each_bound::<K, true>(edges, &samples[range], order, |_, slots| {
                tallies.add_each(0..slots.len(), |at| slots[at])
            })
        };
        cpu::count((device, outputs), (samples.len(), edges.len(), edges.len() - 1), &tally, |slot| {
            slot.wrapping_sub(1)
        })
    }
}
