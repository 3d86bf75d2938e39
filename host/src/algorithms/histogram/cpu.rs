//! Histograms on the CPU back end.

use std::marker::PhantomData;
use std::ops::Range;
use std::slice;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use devvec_gpu::number::{Bitwise, Primitive};
use devvec_gpu::order::Order;
use devvec_gpu::search::partition_point;

use super::plan::cleared;
use super::shipped::IntegerBins;
use crate::algorithms::tables::{Parts, stride};
use crate::backend::cpu::loops::{self, Block};
use crate::backend::cpu::{self, Address};
use crate::buffer::Buffer;
use crate::call::Outputs;
use crate::error::Outcome;
use crate::{Device, Index, Integer, Number, Result};

/// With fewer samples than this for each bin, it is not worth finding the edges of bins over floats.
const SAMPLES_PER_EDGE: usize = 16;

/// The slots that a thread finds before it counts them.
const FOUND: usize = 256;

/// Where one thread counts slots. Numbers past the last slot are left out.
pub enum Tallies<'a> {
    /// A table with one more tally than there are slots, for those numbers. Its indices fit in 32 bits.
    Own(&'a mut [u32]),
    Shared(&'a (dyn Fn(usize) + Sync)),
}

impl Tallies<'_> {
    /// Counts a slot for each position. Finding them is a loop of its own, which can vectorise where counting cannot.
    #[inline(always)]
    pub fn add_each<I: Index>(&mut self, range: Range<usize>, slot_at: impl Fn(usize) -> I) {
        let table = match self {
            Self::Own(table) => &mut **table,
            Self::Shared(add) => return range.for_each(|position| add(slot_at(position).position())),
        };
        let (mut block, outside) = (Block::<u32, { 4 * FOUND }>::new(), table.len().checked_sub(1).expect("one tally"));
        for part in loops::parts(range, FOUND) {
            // SAFETY: the block has room for a part, and is written before it is read, with indices of the table.
            unsafe {
                for place in 0..part.len() {
                    block.start().add(place).write(u32::convert(slot_at(part.start + place).min(I::convert(outside))));
                }
                let (eights, rest) = slice::from_raw_parts(block.start(), part.len()).as_chunks::<8>();
                let mut add = |&slot: &u32| *table.get_unchecked_mut(slot as usize) += 1;
                eights.iter().for_each(|slots| slots.iter().for_each(&mut add));
                rest.iter().for_each(add);
            }
        }
    }
}

/// Counts the slots that `tally` finds in ranges of `len` positions, at most one at each, and adds each slot to its bin.
/// Only if there are at most 256 slots may two have one bin.
pub fn count(
    (device, outputs): (&Device, &mut Outputs<(u64,)>),
    (len, slots, bins): (usize, usize, usize),
    tally: &(dyn Fn(Range<usize>, Tallies) + Sync),
    bin_of: impl Fn(usize) -> usize + Sync,
) -> Outcome<()> {
    // SAFETY: the bins are set, and nothing else uses them during the call.
    let counts = unsafe { slice::from_raw_parts(cleared(device, outputs, bins)?.cast::<AtomicU64>(), bins) };
    let bin = |slot| if slot < slots { counts.get(bin_of(slot)) } else { None };
    let add = |slot| _ = bin(slot).map(|bin| bin.fetch_add(1, Relaxed));
    let (parts, stride) =
        (Parts::new(len, slots).filter(|_| slots / 4 <= len && slots < i32::MAX as usize), stride::<u32>(slots));
    let room = parts.and_then(|parts| Some((parts, Buffer::spare::<u32>(device, stride.checked_mul(parts.count())?)?)));
    let Some((parts, buffer)) = room else {
        return cpu::each_chunk(len, &|_, chunk| tally(chunk, Tallies::Shared(&add)));
    };

    let tables = Address(buffer.start::<u32>());
    // SAFETY: each part clears and fills a table of its own. The bins are then in one range each, in all the tables.
    unsafe {
        let table =
            |part, range: Range<usize>| slice::from_raw_parts_mut(tables.at(part * stride + range.start), range.len());
        parts.each(&|number, part| {
            tables.at(number * stride).write_bytes(0, slots + 1);
            tally(part, Tallies::Own(table(number, 0..slots + 1)))
        })?;
        parts.each_range_of_bins(slots, &|range| {
            for range in loops::parts(range, 256) {
                let mut sums = [0; 256];
                for part in 0..parts.count() {
                    sums.iter_mut().zip(table(part, range.clone())).for_each(|(sum, tally)| *sum += u64::from(*tally));
                }
                for (bin, sum) in range.zip(sums).filter_map(|(slot, sum)| Some((bin(slot)?, sum))) {
                    bin.store(bin.load(Relaxed) + sum, Relaxed);
                }
            }
        })
    }
}

/// Counts the slot that a function gives for each sample.
fn count_samples<T: Number>(
    samples: &[T],
    (slots, bins): (usize, usize),
    (slot_of, bin_of): (impl Fn(T) -> u32 + Sync, impl Fn(usize) -> usize + Sync),
    outputs: &mut Outputs<(u64,)>,
) -> Result<()> {
    let tally = |range: Range<usize>, mut tallies: Tallies| {
        loops::widened(
            &samples[range],
            &slot_of,
            #[inline(always)]
            move |samples, slot_of| {
                // SAFETY: only positions of the samples are asked for.
                tallies.add_each(0..samples.len(), |at| slot_of(unsafe { *samples.get_unchecked(at) }))
            },
        )
    };
    let device = outputs.device().clone();
    count((&device, outputs), (samples.len(), slots, bins), &tally, bin_of).map_err(|stop| stop.into_error(true))
}

/// Even bins over integers of up to 32 bits, with the product of a distance and the ratio taken in halves, as vectors
/// multiply. The bins are fewer than `u32::MAX`.
pub fn even_integers<B: Integer>(
    samples: &[B],
    scale @ IntegerBins { first, last, whole, fraction }: IntegerBins<B>,
    bins: usize,
    outputs: &mut Outputs<(u64,)>,
) -> Result<()> {
    if const { size_of::<B>() == 1 } {
        let bin_of = |slot| scale.bin(B::convert(slot)).unwrap_or(usize::MAX);
        return count_samples(samples, (256, bins), (u32::convert, bin_of), outputs);
    }
    // Where a bin's width is a power of two, a shift is enough, and samples beyond the range land beyond the bins.
    let span = u64::convert(last) + 1;
    if let Some(shift) = (0..32).find(|shift| (bins as u64) << shift == span) {
        let bin_of = move |sample: B| u32::convert(sample.minus(first)) >> shift;
        return count_samples(samples, (bins, bins), (bin_of, |bin| bin), outputs);
    }
    let (whole, high, low) = (whole as u32, (fraction[0] >> 32) as u32, fraction[0] as u32);
    let bin_of = move |sample: B| {
        let distance = u32::convert(sample.minus(first));
        let times = |factor: u32| u64::from(distance) * u64::from(factor);
        let bin = distance.wrapping_mul(whole).wrapping_add(((times(high) + (times(low) >> 32)) >> 32) as u32);
        if distance <= u32::convert(last) { bin } else { u32::MAX }
    };
    count_samples(samples, (bins, bins), (bin_of, |bin| bin), outputs)
}

/// Even bins over floats, by way of the least sample that is at or above each edge. A sample is compared with that of the
/// edge that is nearest by an estimate, which is exact at a fraction of the cost of exact arithmetic.
pub struct FloatEdges<T> {
    start: f64,
    /// The bins over the width of the range.
    density: f64,
    bins: usize,
    /// A sample for each edge.
    edges: Buffer,
    samples: PhantomData<T>,
}

impl<T: Number> FloatEdges<T> {
    /// `None` if this does not pay for so many samples, or the estimate could miss by a bin. `bin_of` is exact, and gives
    /// `None` for a sample outside the range.
    pub fn new(
        (device, samples): (&Device, usize),
        ([start, end], bins): ([f64; 2], usize),
        bin_of: impl Fn(T) -> Option<usize> + Sync,
    ) -> Option<Self> {
        let is_tame = (1..1 << 30).contains(&bins) && (1e-200..1e200).contains(&(end - start));
        let edges = (is_tame && bins <= samples / SAMPLES_PER_EDGE).then(|| Buffer::spare::<T>(device, bins + 1))??;
        let (order, to) = (Order::of::<T>(), Address(edges.start::<T>()));
        let key = |value: f64| u64::convert(order.key(T::convert(value).to_raw()));
        let sample = |key: u64| T::from_raw(order.bits_of(T::Bits::truncate(key)));
        let all = key(f64::NEG_INFINITY)..key(f64::INFINITY);
        cpu::each_slow_piece(bins + 1, &|piece| {
            for edge in piece {
                let is_below = |key| bin_of(sample(key)).map_or(f64::convert(sample(key)) <= start, |bin| bin < edge);
                let guess = key(start + (end - start) / bins as f64 * edge as f64);
                let near = all.start.max(guess - 2)..all.end.min(guess + 2);
                let keys = if is_below(near.start) && !is_below(near.end) { near } else { all.clone() };
                // SAFETY: there is room for each edge, which is in one piece.
                unsafe { to.at(edge).write(sample(partition_point(keys, is_below))) };
            }
        });
        Some(Self { start, density: bins as f64 / (end - start), bins, edges, samples: PhantomData })
    }

    pub fn count(&self, samples: &[T], outputs: &mut Outputs<(u64,)>) -> Result<()> {
        /// Adding this leaves a float with no fraction, and with its whole part as its low bits.
        const NO_FRACTION: f64 = (1u64 << 52) as f64;

        // The first slot has the samples below the range and NaN, and the last has those above it.
        let (start, density, last, edges) =
            (self.start, self.density, self.bins as f64, Address(self.edges.start::<T>()));
        let slot_of = move |sample: T| {
            let estimate = (f64::convert(sample) - start) * density;
            let estimate = if estimate > 0.0 { estimate } else { 0.0 };
            let edge = ((if estimate < last { estimate } else { last }) + NO_FRACTION).to_bits() as u32;
            // SAFETY: the estimate has been clamped to the edges, which `new` has written.
            edge + u32::from(sample >= unsafe { *edges.at(edge as usize) })
        };
        count_samples(samples, (self.bins + 2, self.bins), (slot_of, |slot| slot.wrapping_sub(1)), outputs)
    }
}
