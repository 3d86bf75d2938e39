//! One round of a select: a histogram of the keys in the range, from which the last block to finish narrows the range.

use super::span::{Batch, Span};
use super::{BUCKETS, COUNTERS, PAIRS, Plan, Progress, ROUND_BITS, Round, Select, THREADS, WARPS};
use crate::collective::{block, warp};
use crate::kernels::radix::digits::widen;
use crate::machine::{self, LANES, Shared};
use crate::number::Integer;
use crate::op::{Max, Sum};

/// The buckets that a thread clears, sums and scans.
const EACH: u32 = BUCKETS / THREADS;

/// The bucket that has the rank.
#[derive(Clone, Copy)]
struct Bucket {
    number: u64,
    /// The keys of the range in the buckets before.
    before: u64,
    count: u64,
}

/// How far a key's distance from the start of the range is shifted to give its bucket.
#[inline(always)]
fn bucket_shift<K: Integer>(progress: &Progress) -> u32 {
    let (low, high) = progress.range::<K>();
    (u64::BITS - widen(high.minus(low)).leading_zeros()).saturating_sub(ROUND_BITS)
}

/// # Safety
/// The plan is as its type says, and the earlier rounds have been launched.
#[inline(always)]
pub(super) unsafe fn run<K: Integer>(select: &Select<K>, plan: &Plan<K>) {
    // SAFETY: the progress changes only once every block is done, and the barrier comes after this block's additions.
    unsafe {
        let progress = machine::load(&raw const (*plan.search).progress);
        if progress.is_found {
            return;
        }
        count(select, plan, &progress);
        machine::barrier();
        if block::is_last(plan.counter, Shared::at(0)) {
            narrow(select, plan, &progress);
        }
    }
}

/// Adds the block's keys to the search's histogram and extremes.
///
/// # Safety
/// The whole block calls this, and has not used its shared memory.
#[inline(always)]
unsafe fn count<K: Integer>(select: &Select<K>, plan: &Plan<K>, progress: &Progress) {
    let (counters, extremes) = (Shared::<u32>::at(COUNTERS), Shared::<[u64; 2]>::at(PAIRS));
    let (low, shift) = (progress.range::<K>().0, bucket_shift::<K>(progress) as usize);
    // SAFETY: a key in the range is in one of the buckets, and barriers separate clearing, counting and summing.
    unsafe {
        let mut span = Span::new(select, plan, progress, machine::block());
        counters.cast().write(machine::thread(), [0u32; EACH as usize]);
        machine::barrier();
        let (mut least, mut greatest) = (K::max_value(), K::ZERO);
        span.sweep(
            progress,
            #[inline(always)]
            |batch, inside| {
                for slot in 0..Batch::<K>::SLOTS {
                    let (key, is_inside) = (batch.keys[slot], inside >> slot & 1 == 1);
                    let bucket = if is_inside { widen(key.minus(low) >> shift) as u32 } else { BUCKETS };
                    machine::shared_add(counters.address(bucket), 1);
                    (least, greatest) = if is_inside { (least.min(key), greatest.max(key)) } else { (least, greatest) };
                }
            },
        );
        let own = [widen(warp::reduce_full(!least, &Max)), widen(warp::reduce_full(greatest, &Max))];
        if machine::lane() == 0 {
            extremes.write(machine::warp(), own);
        }
        machine::barrier();
        for row in 0..EACH {
            let bucket = row * THREADS + machine::thread();
            if let count @ 1.. = counters.read(bucket) {
                machine::atomic_add((&raw mut (*plan.search).counts).cast::<u64>().add(bucket as usize), count.into());
            }
        }
        if machine::warp() < 2 {
            let extreme =
                warp::reduce_full(extremes.cast::<u64>().read(machine::lane() % WARPS * 2 + machine::warp()), &Max);
            if machine::lane() == 0 {
                machine::atomic_max(
                    (&raw mut (*plan.search).extremes).cast::<u64>().add(machine::warp() as usize),
                    extreme,
                );
            }
        }
    }
}

/// Scans the histogram, writes the new progress, and leaves zeros for the next round.
///
/// # Safety
/// The whole of the last block calls this, after a barrier.
#[inline(always)]
unsafe fn narrow<K: Integer>(select: &Select<K>, plan: &Plan<K>, progress: &Progress) {
    let (sums, first, rank) = (Shared::<u64>::at(PAIRS), machine::thread() * EACH, plan.rank as u64 - progress.lesser);
    // SAFETY: each thread has its own buckets. All have read the search before the barrier, and one writes it afterwards.
    unsafe {
        let histogram = (&raw mut (*plan.search).counts).cast::<u64>().add(first as usize);
        let extremes = (&raw mut (*plan.search).extremes).cast::<u64>();
        let counts: [u64; EACH as usize] = core::array::from_fn(|bucket| machine::load_relaxed(histogram.add(bucket)));
        let (least, greatest) =
            (widen(!K::truncate(machine::load_relaxed(extremes))), machine::load_relaxed(extremes.add(1)));
        let own: u64 = counts.iter().sum();
        let mut before = warp::scan_full(own, &Sum) - own;
        if machine::lane() == LANES - 1 {
            sums.write(machine::warp(), before + own);
        }
        machine::barrier();
        for warp in 0..machine::warp() {
            before += sums.read(warp);
        }
        let mut found = None;
        for (bucket, &count) in counts.iter().enumerate() {
            machine::store(histogram.add(bucket), 0);
            if rank.wrapping_sub(before) < count {
                found = Some(Bucket { number: u64::from(first) + bucket as u64, before, count });
            }
            before += count;
        }
        let next = match found {
            Some(bucket) => within(select, plan, progress, bucket, (least, greatest)),
            None if machine::thread() == THREADS - 1 && before <= rank => above::<K>(progress, before),
            None => return,
        };
        machine::store(&raw mut (*plan.search).progress, next);
        machine::store(&raw mut (*plan.search).extremes, [0; 2]);
        machine::store(select.output.as_ptr(), select.order.bits_of(K::truncate(next.low)));
    }
}

/// The progress after a round that found the rank in a bucket, and saw no key of the range outside the extremes.
#[inline(always)]
fn within<K: Integer>(
    select: &Select<K>,
    plan: &Plan<K>,
    progress: &Progress,
    bucket: Bucket,
    (least, greatest): (u64, u64),
) -> Progress {
    let shift = bucket_shift::<K>(progress);
    let start = progress.low + (bucket.number << shift);
    let (low, high) = (start.max(least), start.saturating_add((1 << shift) - 1).min(greatest));
    let (lesser, is_real) = (progress.lesser + bucket.before, matches!(plan.round, Round::First | Round::Later));
    let candidates = bucket.count + if select.keeps_lesser() { lesser } else { 0 };
    let takes_all = select.keeps_lesser() && candidates == plan.rank as u64 + 1;
    let (is_found, is_counted) = (is_real && (low == high || takes_all), is_real && least == greatest);
    let next = Progress { low, not_high: !high, lesser, candidates, is_found, is_counted };
    if plan.round == Round::Guess { Progress { low: 0, lesser: 0, candidates: 0, ..next } } else { next }
}

/// The progress after a guess that was too low: the range had only `count` keys, so the rank is among all those above it.
#[inline(always)]
fn above<K: Integer>(progress: &Progress, count: u64) -> Progress {
    machine::mark("radix select wrong guess");
    Progress { low: widen(progress.range::<K>().1) + 1, not_high: 0, lesser: count, candidates: u64::MAX, ..*progress }
}
