//! The short segments, each of which a few lanes sort in their registers.
//!
//! A warp takes a batch of consecutive segments, and queues the short ones by their *width*: their length rounded up to a
//! power of two. In each round it gives as many as fit its 512 slots to the [network](super::network), all padded to the
//! width of the first. Loads and stores go by rows of 32 consecutive slots, and shared memory turns those into the
//! network's 16 consecutive slots for each lane.
//!
//! ```text
//! A warp's shared memory:  | queue of segments | source of each slot | entries, and later a unit of each value |
//! ```

use super::network::{self, Entry};
use super::tuning::{BATCH, NETWORK_KEYS, SHORT};
use super::values::GROUP;
use super::{Plan, SegmentedSort};
use crate::collective::values::copy_rows;
use crate::collective::warp;
use crate::machine::{self, LANES, Lane, Shared};
use crate::number::Integer;

/// A short segment. Positions are counted from the first of the warp's batch.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Queued {
    start: u32,
    len: u32,
}

impl Queued {
    const EMPTY: Self = Self { start: 0, len: 0 };

    /// The logarithm of its width, which is zero if it has fewer than two keys.
    #[inline(always)]
    fn width_bits(self) -> u32 {
        u32::BITS - self.len.saturating_sub(1).leading_zeros()
    }
}

/// Lane 0's value, where all lanes have the same. The compiler then knows that a branch on it keeps the warp together.
#[inline(always)]
pub fn uniform(value: u32) -> u32 {
    machine::shuffle(value, Lane::At(0))
}

/// The segments that a warp sorts at once.
#[derive(Clone, Copy)]
struct Round {
    /// The first position of the batch.
    origin: usize,
    /// The rest of the queue.
    queue: Shared<Queued>,
    /// The segments left in it, after which it has an empty one.
    left: u32,
    width_bits: u32,
}

impl Round {
    /// The rows of slots that have a segment, in whole groups.
    #[inline(always)]
    fn rows(self) -> u32 {
        (self.left << self.width_bits).min(SHORT).next_multiple_of(GROUP * LANES) / LANES
    }

    /// Whether this lane's slot of a row has a key, and if so its position.
    #[inline(always)]
    unsafe fn position(self, row: u32) -> (bool, usize) {
        let slot = row * LANES + machine::lane();
        // SAFETY: the queue has been written as far as its empty segment.
        let segment = unsafe { self.queue.read((slot >> self.width_bits).min(self.left)) };
        let offset = slot & !(!0 << self.width_bits);
        (offset < segment.len, (segment.start + offset) as usize)
    }
}

/// Where a slot's entry is in shared memory. The gaps put both a row and the lanes' first slots in different banks.
#[inline(always)]
const fn place(slot: u32, words: usize) -> u32 {
    slot + slot / if words == 2 { 16 } else { 32 }
}

impl<K: Integer, const HAS_VALUES: bool> SegmentedSort<'_, K, HAS_VALUES> {
    /// The words of an [`Entry`].
    const WORDS: usize = (size_of::<K>() + if HAS_VALUES { 2 } else { 0 }).div_ceil(4);
    const SOURCES: u32 = Shared::<Queued>::bytes(BATCH + 1);
    const ENTRIES: u32 = Self::SOURCES + if HAS_VALUES { Shared::<u16>::bytes(SHORT) } else { 0 };

    /// The shared memory of each warp of [`NETWORK`](super::NETWORK), for values with units of so many bytes.
    #[inline(always)]
    pub fn network_bytes(unit: u32) -> u32 {
        let entries = Shared::<u32>::bytes(place(SHORT, Self::WORDS) * Self::WORDS as u32);
        Self::ENTRIES + if HAS_VALUES { entries.max(SHORT * unit) } else { entries }
    }

    /// Queues the short segments of this warp's batch, the widest first.
    #[inline(always)]
    unsafe fn enqueue(&self, batch: u32, queue: Shared<Queued>) -> Round {
        let (offsets, first) = (self.segments.offsets(), machine::grid_thread() / LANES as usize * batch as usize);
        let count = self.segments.len().saturating_sub(first).min(batch as usize) as u32;
        let (mut own, mut widths, mut len) = ([Queued::EMPTY; (BATCH / LANES) as usize], 0, 0);
        let origin;
        // SAFETY: only the offsets of segments are read, and each segment gets a place of its own in the queue.
        unsafe {
            // Lanes past the batch read the first offset twice, so that no load is behind a branch of its own.
            let ends: [_; (BATCH / LANES) as usize] = core::array::from_fn(|row| {
                let number = row as u32 * LANES + machine::lane();
                let index = if number < count { first + number as usize } else { 0 };
                (offsets.get(index), offsets.get(index + usize::from(number < count)))
            });
            origin = machine::shuffle(ends[0].0, Lane::At(0));
            for (segment, &(start, end)) in own.iter_mut().zip(&ends) {
                let len = if end - start <= SHORT as usize { (end - start) as u32 } else { 0 };
                *segment = Queued { start: start.wrapping_sub(origin) as u32, len };
                widths |= 1 << segment.width_bits();
            }
            widths = uniform(warp::reduce_full(widths, &|a: u32, b: u32| a | b));
            while widths > 1 {
                let width_bits = widths.ilog2();
                for segment in &own {
                    let has_width = segment.width_bits() == width_bits;
                    let lanes = machine::ballot(has_width);
                    if has_width {
                        queue.write(len + (lanes & warp::lanes_before()).count_ones(), *segment);
                    }
                    len += lanes.count_ones();
                }
                widths ^= 1 << width_bits;
            }
            if machine::lane() == 0 {
                queue.write(len, Queued::EMPTY);
            }
        }
        machine::warp_barrier();
        Round { origin, queue, left: len, width_bits: 0 }
    }

    /// Sorts the keys of a round, and notes in `sources` the slot that each came from.
    #[inline(always)]
    unsafe fn sort_keys<const N: usize>(&self, round: Round, entries: Shared<Entry<N>>, sources: Shared<u16>) {
        let (lane, keys) = (machine::lane(), self.keys.as_ptr().wrapping_add(round.origin));
        let (striped, row_step) = (entries.skip(place(lane, N)), place(LANES, N));
        let blocked = entries.skip(place(lane * NETWORK_KEYS, N));
        // SAFETY: only positions of this warp's segments are used, and barriers stand between the two ways in which the
        // lanes share the entries. Slots past the last row hold stale numbers, which stay in groups of their own.
        unsafe {
            // Padding has the greatest key and the last slots, so it stays at the end of its group.
            let padding = self.order.bits_of(!K::ZERO);
            copy_rows(
                round.rows(),
                #[inline(always)]
                |row| match round.position(row) {
                    (true, position) => machine::load(keys.add(position)),
                    _ => padding,
                },
                #[inline(always)]
                |row, bits| {
                    striped.write(row * row_step, Entry::new(self.order.key(bits), row * LANES + lane, HAS_VALUES));
                },
            );
            machine::warp_barrier();

            let mut held = core::array::from_fn(|slot| blocked.read(slot as u32));
            network::sort(&mut held, 1 << round.width_bits);
            for (slot, entry) in held.iter().enumerate() {
                blocked.write(slot as u32, *entry);
            }
            machine::warp_barrier();

            let mut first_row = 0;
            while first_row < round.rows() {
                let rows: [_; GROUP as usize] = core::array::from_fn(|later| {
                    let row = first_row + later as u32;
                    (row, striped.read(row * row_step), round.position(row))
                });
                for &(row, entry, (has_key, position)) in &rows {
                    machine::store_if(has_key, keys.wrapping_add(position), self.order.bits_of(entry.key(HAS_VALUES)));
                    if HAS_VALUES {
                        sources.write(row * LANES + lane, entry.slot());
                    }
                }
                first_row += GROUP;
            }
            machine::warp_barrier();
        }
    }

    /// # Safety
    /// As for `Program::run`, and the offsets are valid.
    #[inline(always)]
    pub(super) unsafe fn sort_short(&self, plan: Plan) {
        let own = machine::warp() * Self::network_bytes(plan.unit);
        let (queue, sources, entries) = (Shared::at(own), Shared::at(own + Self::SOURCES), own + Self::ENTRIES);
        // SAFETY: each warp has its own segments and its own shared memory.
        unsafe {
            let mut round = self.enqueue(plan.batch, queue);
            while round.left > 0 {
                machine::mark("segmented sort network");
                round.width_bits = uniform(round.queue.read(0).width_bits());
                if const { Self::WORDS == 1 } {
                    self.sort_keys::<1>(round, Shared::at(entries), sources);
                } else if const { Self::WORDS == 2 } {
                    self.sort_keys::<2>(round, Shared::at(entries), sources);
                } else {
                    self.sort_keys::<3>(round, Shared::at(entries), sources);
                }
                if const { HAS_VALUES } {
                    let values = self.values.as_ptr().cast();
                    self.value_moves(plan, values, values).skip(round.origin, round.origin).permute(
                        (Shared::at(entries), sources),
                        (machine::lane(), round.rows()),
                        machine::warp_barrier,
                        #[inline(always)]
                        |row| round.position(row),
                        #[inline(always)]
                        |row| round.position(row),
                    );
                }
                let taken = round.left.min(SHORT >> round.width_bits);
                (round.queue, round.left) = (round.queue.skip(taken), round.left - taken);
            }
        }
    }
}
