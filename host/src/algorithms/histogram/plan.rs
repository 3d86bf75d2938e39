//! The host half of `kernels::histogram`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use devvec_gpu::kernels::histogram::{Histogram, Plan, THREADS};
use devvec_gpu::simt::LANES;
use devvec_gpu::source::Source;

use crate::Device;
use crate::backend::{Grid, cpu};
use crate::call::{Gpu, Outputs, Produce};
use crate::error::Outcome;

/// Copies of the slots are added only up to this many bytes.
const COPIES_BYTES: usize = 32 << 10;

/// Reserves the bins, and sets them to zero.
fn cleared(device: &Device, outputs: &mut Outputs<(u64,)>, bins: usize) -> Outcome<*mut u64> {
    let counts = outputs.reserve(bins)?.only();
    // SAFETY: just reserved, and the program's check has shown that there is a bin.
    unsafe { device.memory().zero(counts.cast(), bins * 8) }?;
    Ok(counts)
}

impl<S: Source<Item = usize>, F: Fn(usize) -> usize + Sync> Produce for Histogram<S, F> {
    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let (counts, len) = (cleared(gpu.device(), outputs, self.bins)?, self.source.positions());
        if len == 0 {
            return Ok(());
        }
        let (fits, threads) = (self.slots <= Grid::MAX_SHARED as usize / 4, THREADS);
        let copies = 1 << (COPIES_BYTES / 4 / self.slots).clamp(1, LANES as usize).ilog2();
        let tiles = len.div_ceil(Self::STEP * threads as usize);
        let blocks = tiles.min(gpu.multiprocessors()).max(len.div_ceil(1 << 31));
        let shared = if fits { self.slots as u32 * copies * 4 } else { 0 };
        // SAFETY: the bins are zeros, any grid covers the source, and the first phase has room for its copies.
        unsafe { gpu.launch(usize::from(!fits), Grid { blocks, threads, shared }, Plan { counts, copies }) }
    }

    unsafe fn produce_on_cpu(&self, device: &Device, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let counts = cleared(device, outputs, self.bins)?;
        // SAFETY: the bins are set, and nothing else uses them during the call.
        let counts = unsafe { std::slice::from_raw_parts(counts.cast::<AtomicU64>(), self.bins) };
        let add = |slot, count| _ = counts.get((self.bin_of)(slot)).map(|bin| bin.fetch_add(count, Relaxed));
        cpu::each_chunk(self.source.positions(), &|_, chunk| {
            let is_worth_a_copy = self.slots <= chunk.len();
            // SAFETY: the chunk is inside the source.
            let slots =
                chunk.filter_map(|position| unsafe { self.source.item_at(position) }).filter(|&slot| slot < self.slots);
            if !is_worth_a_copy {
                return slots.for_each(|slot| add(slot, 1));
            }
            let mut tallies = vec![0; self.slots];
            slots.for_each(|slot| tallies[slot] += 1);
            tallies.into_iter().enumerate().filter(|tally| tally.1 > 0).for_each(|(slot, count)| add(slot, count));
        })
    }
}
