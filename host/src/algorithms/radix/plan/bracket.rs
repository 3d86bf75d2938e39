//! Finding the key of a rank on the CPU in one read. A sample gives two keys that it very likely lies between, and only
//! the few keys between those are listed.

use std::slice;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use devvec_gpu::kernel::Random;
use devvec_gpu::order::Order;

use crate::backend::cpu::loops::{self, Block};
use crate::backend::cpu::{self, Address};
use crate::buffer::Buffer;
use crate::error::Outcome;
use crate::{Device, Integer};

/// The sample has one key in so many, but no more than the most.
const LEAST_STRIDE: usize = 64;
const MOST_SAMPLES: usize = 1 << 13;

/// The keys that a thread counts and lists while they are in its first cache.
const ROUND: usize = 1 << 10;

/// The keys about a rank.
pub struct Bracket<K> {
    ends: [K; 2],
    /// How many keys are below the lower end, up to it, and up to the higher end.
    counts: [usize; 3],
    /// The keys that are strictly between the ends, each with its position, in no order.
    list: Buffer,
    listed: usize,
}

impl<K: Integer> Bracket<K> {
    /// `None` if there are too few numbers to sample, too little memory, or far more keys between the ends than expected.
    pub fn new(device: &Device, numbers: &[K], order: Order<K>, rank: usize) -> Outcome<Option<Self>> {
        let Some((ends, room)) = Self::guess(device, numbers, order, rank) else { return Ok(None) };
        let Some(list) = Buffer::spare::<(K, usize)>(device, room) else { return Ok(None) };
        let (to, listed) = (Address(list.start::<(K, usize)>()), AtomicUsize::new(0));
        let counts = cpu::map_chunks(numbers.len(), |_, chunk| {
            loops::widened(
                numbers,
                &(order, ends),
                #[inline(always)]
                |numbers, &(order, [low, high])| {
                    let (mut counts, mut found) = ([0; 3], Block::<(K, usize), { 16 * ROUND }>::new());
                    for round in loops::parts(chunk, ROUND) {
                        let (numbers, mut own, mut below_high) = (&numbers[round.clone()], [0u32; 3], 0u32);
                        for key in numbers.iter().map(|&bits| order.key(bits)) {
                            own = [
                                own[0] + u32::from(key < low),
                                own[1] + u32::from(key <= low),
                                own[2] + u32::from(key <= high),
                            ];
                            below_high += u32::from(key < high);
                        }
                        counts = [0, 1, 2].map(|bound| counts[bound] + own[bound] as usize);
                        if below_high <= own[1] {
                            continue;
                        }
                        // SAFETY: only positions of the round are asked for, for each of which the block has room. The part of
                        // the list that this thread has claimed is inside it.
                        unsafe {
                            let (key, mut len) = (|at: usize| order.key(*numbers.get_unchecked(at)), 0);
                            let is_between = |at| (low < key(at)) & (key(at) < high);
                            loops::each_hit(0..round.len(), is_between, |at| {
                                found.start().add(len).write((key(at), round.start + at));
                                len += 1;
                                true
                            });
                            match listed.fetch_add(len, Relaxed) {
                                start if start + len > room => break,
                                start => to.at(start).copy_from_nonoverlapping(found.start(), len),
                            }
                        }
                    }
                    counts
                },
            )
        })?;
        let (counts, listed) = ([0, 1, 2].map(|bound| counts.iter().map(|own| own[bound]).sum()), listed.into_inner());
        Ok((listed <= room).then_some(Self { ends, counts, list, listed }))
    }

    /// The two ends, and twice as many keys as should be between them.
    fn guess(device: &Device, numbers: &[K], order: Order<K>, rank: usize) -> Option<([K; 2], usize)> {
        let stride = numbers.len().div_ceil(MOST_SAMPLES).max(LEAST_STRIDE);
        let (count, middle) = (numbers.len() / stride, rank / stride);
        let buffer = Buffer::spare::<K>(device, count).filter(|_| count > 0)?;
        let position = |sample| sample * stride + Random::new(0).integer_at(sample, 0..stride);
        // SAFETY: the buffer has room for the samples, which are all written before the slice is made.
        let samples = unsafe {
            (0..count).for_each(|sample| buffer.start::<K>().add(sample).write(order.key(numbers[position(sample)])));
            slice::from_raw_parts_mut(buffer.start::<K>(), count)
        };
        // This is over four standard deviations of the rank's place among the samples.
        let margin = 4 * middle.min(count.saturating_sub(middle)).isqrt() + 8;
        let mut nth =
            |place: Option<usize>| Some(*samples.select_nth_unstable(place.filter(|&place| place < count)?).1);
        let ends =
            [nth(middle.checked_sub(margin)).unwrap_or(K::ZERO), nth(Some(middle + margin)).unwrap_or(K::max_value())];
        Some((ends, numbers.len().min(4 * margin * stride)))
    }

    fn list(&mut self) -> &mut [(K, usize)] {
        // SAFETY: so many have been written, in memory of the host that is this value's alone.
        unsafe { slice::from_raw_parts_mut(self.list.start(), self.listed) }
    }

    /// The key at a rank and the number of lesser ones, unless the sample has misled.
    pub fn key_of(&mut self, rank: usize) -> Option<(K, usize)> {
        let ([low, high], [below, through_low, through_high]) = (self.ends, self.counts);
        if !(below..through_high).contains(&rank) {
            None
        } else if rank < through_low {
            Some((low, below))
        } else if rank >= through_low + self.listed {
            Some((high, through_low + self.listed))
        } else {
            let (before, &mut (key, _), _) = self.list().select_nth_unstable_by_key(rank - through_low, |pair| pair.0);
            Some((key, through_low + before.iter().filter(|pair| pair.0 < key).count()))
        }
    }

    /// The least `count` keys with their positions, in order, if they are all in the list.
    pub fn least(&mut self, count: usize) -> Option<&[(K, usize)]> {
        if self.counts[1] > 0 || count > self.listed {
            return None;
        }
        self.list().sort_unstable();
        Some(&self.list()[..count])
    }
}
