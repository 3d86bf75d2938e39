//! A warp's share of a select: an unbroken range of the input, or the list of its keys that still matter.

use super::{Plan, Progress, Round, Select, batch_len};
use crate::collective::warp;
use crate::kernels::radix::digits::{self, widen};
use crate::machine::{self, LANES, Lane, Registers};
use crate::number::Integer;
use crate::op::Sum;

/// The most keys that a lane has of a batch.
const MOST_SLOTS: usize = 16;

/// What a warp keeps from one launch to the next.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SpanState {
    /// The list has no key above this, so it is of no use once the range has passed it.
    bound: u64,
    /// One more than the keys in the list, or zero if there is none.
    listed: u32,
    /// What the last sweep counted.
    counts: Counts,
}

/// How many keys of a span are below the range, and how many are inside it.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Counts {
    pub lesser: u32,
    pub inside: u32,
}

/// A lane's keys of a batch. It has a 16-byte vector from each of a few rows, and the masks have a bit for each slot.
pub(super) struct Batch<K> {
    pub keys: [K; MOST_SLOTS],
    /// The keys that still matter.
    pub candidates: u32,
    /// The index of the batch's first key.
    first: u32,
}

impl<K: Integer> Batch<K> {
    pub const SLOTS: usize = digits::batch::<K>();
    const WIDTH: usize = 16 / size_of::<K>();
    const ROWS: usize = Self::SLOTS / Self::WIDTH;

    /// The index of the key in one of this lane's slots.
    #[inline(always)]
    fn index(&self, slot: u32) -> u32 {
        let width = Self::WIDTH as u32;
        self.first + (slot / width * LANES + machine::lane()) * width + slot % width
    }

    /// The candidates below a key.
    #[inline(always)]
    pub fn below(&self, low: K) -> u32 {
        (0..Self::SLOTS).fold(0, |mask, slot| mask | u32::from(self.keys[slot] < low) << slot) & self.candidates
    }

    /// The warp numbers the keys of its lanes' masks in the order of the input, and returns how many there are. `visit` gets
    /// each one's number and index.
    #[inline(always)]
    pub fn enumerate(&self, mask: u32, mut visit: impl FnMut(u32, u32)) -> u32 {
        // One scan serves all the rows, each of which has a field of the word for its count.
        let (field_bits, width) = (32 / Self::ROWS as u32, Self::WIDTH as u32);
        let field = |word: u32, row: u32| word >> (row * field_bits) & u32::MAX >> (32 - field_bits);
        let in_row = |row: u32| mask & !(u32::MAX << width) << (row * width);
        let counts =
            (0..Self::ROWS as u32).fold(0, |counts, row| counts | in_row(row).count_ones() << (row * field_bits));
        let through = warp::scan_full(counts, &Sum);
        let (totals, mut total) = (machine::shuffle(through, Lane::At(LANES - 1)), 0);
        for row in 0..machine::rolled(Self::ROWS as u32) {
            let (mut number, mut slots) = (total + field(through - counts, row), in_row(row));
            while slots != 0 {
                visit(number, self.index(slots.trailing_zeros()));
                (number, slots) = (number + 1, slots & (slots - 1));
            }
            total += field(totals, row);
        }
        total
    }
}

/// A warp's view of its span.
///
/// For the `unsafe` methods: the whole warp calls them, and no other has the span.
pub(super) struct Span<'a, K> {
    select: &'a Select<'a, K>,
    plan: &'a Plan<K>,
    number: usize,
    /// The position of index zero, which is aligned to 16 bytes. In the first span it may have wrapped below zero.
    origin: usize,
    /// The keys to read, in the input or in the list, are those from `start` to `end` after this.
    keys: *const K,
    start: u32,
    end: u32,
    is_listed: bool,
    /// The least and the greatest key that still matter.
    candidates: (K, K),
    /// The least key of the range.
    low: K,
    /// What the last sweep counted.
    pub counts: Counts,
}

impl<'a, K: Integer> Span<'a, K> {
    #[inline(always)]
    pub unsafe fn new(select: &'a Select<K>, plan: &'a Plan<K>, progress: &Progress, block: u32) -> Self {
        let (number, (low, high)) = ((block * super::WARPS + machine::warp()) as usize, progress.range::<K>());
        let (skew, first) = (select.keys.as_ptr().addr() % 16 / size_of::<K>(), number * plan.span as usize);
        let len = if matches!(plan.round, Round::Sample | Round::Guess) { batch_len::<K>() } else { plan.span };
        // SAFETY: the plan has a state for each warp.
        let state = unsafe { machine::load(plan.spans.add(number)) };
        let mut span = Self {
            select,
            plan,
            number,
            origin: first.wrapping_sub(skew),
            keys: select.keys.as_ptr().wrapping_add(first).wrapping_sub(skew),
            start: if number == 0 { skew as u32 } else { 0 },
            end: (select.keys.len() + skew).saturating_sub(first).min(len as usize) as u32,
            is_listed: false,
            candidates: (if select.keeps_lesser() { K::ZERO } else { low }, high),
            low,
            counts: state.counts,
        };
        if state.listed > 0 && widen(high) <= state.bound {
            span.use_list(state.listed - 1);
        }
        span
    }

    /// Where this warp's list starts among all the lists.
    #[inline(always)]
    fn list(&self) -> usize {
        self.number * self.plan.room as usize
    }

    #[inline(always)]
    fn use_list(&mut self, len: u32) {
        machine::mark("radix select list");
        (self.keys, self.start, self.end) = (self.plan.listed_keys.wrapping_add(self.list()), 0, len);
        self.is_listed = true;
    }

    /// The bits of the key at an index that a batch gave.
    #[inline(always)]
    pub unsafe fn bits(&self, index: u32) -> K {
        // SAFETY: candidates are between the start and the end.
        unsafe { machine::load(self.keys.wrapping_add(index as usize)) }
    }

    /// The position in the input of that key, if the select wants positions.
    #[inline(always)]
    pub unsafe fn position(&self, index: u32) -> usize {
        let listed = self.plan.listed_indices.wrapping_add(self.list() + index as usize);
        // SAFETY: the list then has an index for each of its keys.
        self.origin.wrapping_add(if self.is_listed { unsafe { machine::load(listed) } } else { index } as usize)
    }

    #[inline(always)]
    unsafe fn load(&self, first: u32) -> Batch<K> {
        let (mut batch, order) = (Batch { keys: [K::ZERO; MOST_SLOTS], candidates: 0, first }, self.select.order);
        let mut real = u32::MAX;
        // SAFETY: only indices between the start and the end are read, and a row's vectors are aligned.
        unsafe {
            let (index, width) = (batch.index(0), Batch::<K>::WIDTH);
            let from = self.keys.wrapping_add(index as usize);
            if first >= self.start && first + batch_len::<K>() <= self.end {
                let mut loaded = Registers::new();
                for row in 0..Batch::<K>::ROWS {
                    loaded.load(row * width, width, from.add(row * width * LANES as usize));
                }
                for slot in 0..Batch::<K>::SLOTS {
                    batch.keys[slot] = loaded.get(slot);
                }
            } else {
                let (after_start, len) = (index.wrapping_sub(self.start), self.end - self.start);
                for slot in 0..Batch::<K>::SLOTS {
                    let offset = slot / width * width * LANES as usize + slot % width;
                    let is_real = after_start.wrapping_add(offset as u32) < len;
                    batch.keys[slot] = if is_real { machine::load(from.wrapping_add(offset)) } else { K::ZERO };
                    real ^= u32::from(!is_real) << slot;
                }
            }
        }
        let (least, greatest) = self.candidates;
        for slot in 0..Batch::<K>::SLOTS {
            batch.keys[slot] = order.key(batch.keys[slot]);
            batch.candidates |= u32::from(batch.keys[slot].minus(least) <= greatest.minus(least)) << slot;
        }
        batch.candidates &= real;
        batch
    }

    /// Visits the batches that have a candidate, in order, for as long as `visit` returns true.
    #[inline(always)]
    pub unsafe fn each_batch(&self, mut visit: impl FnMut(&Batch<K>) -> bool) {
        let mut first = 0;
        while first < self.end {
            // SAFETY: the batch starts before the end.
            let batch = unsafe { self.load(first) };
            if machine::ballot(batch.candidates != 0) != 0 && !visit(&batch) {
                break;
            }
            first += batch_len::<K>();
        }
    }

    /// Counts the keys below the range and inside it, and gives `visit` each batch with the mask of those inside. If the
    /// candidates are few, it also gathers them, and the span is their list from then on.
    #[inline(always)]
    pub unsafe fn sweep(&mut self, progress: &Progress, mut visit: impl FnMut(&Batch<K>, u32)) {
        let (plan, room) = (self.plan, self.plan.room);
        let gathers =
            plan.round == Round::Later && room > 0 && !self.is_listed && progress.candidates <= plan.few as u64;
        // A list that is longer than its room is given up.
        let (mut listed, mut lesser, mut inside) = (if gathers { 0 } else { u32::MAX }, 0, 0);
        // SAFETY: only places below the room are written in the warp's own list, and its first lane alone writes the state.
        unsafe {
            self.each_batch(
                #[inline(always)]
                |batch| {
                    let below = batch.below(self.low);
                    (lesser, inside) = (lesser + below.count_ones(), inside + (batch.candidates ^ below).count_ones());
                    visit(batch, batch.candidates ^ below);
                    if listed <= room {
                        listed += batch.enumerate(batch.candidates, |number, index| {
                            if listed + number < room {
                                let place = self.list() + (listed + number) as usize;
                                machine::store(plan.listed_keys.add(place), self.bits(index));
                                if !self.select.positions.is_empty() {
                                    machine::store(plan.listed_indices.add(place), index);
                                }
                            }
                        });
                    }
                    true
                },
            );
            let total = |count: u32| machine::shuffle(warp::reduce_full(count, &Sum), Lane::At(0));
            self.counts = Counts { lesser: total(lesser), inside: total(inside) };
            // The lanes may go on to read what others have listed.
            machine::warp_barrier();
            let state = plan.spans.add(self.number);
            if machine::lane() == 0 {
                machine::store(&raw mut (*state).counts, self.counts);
                if listed <= room {
                    machine::store(&raw mut (*state).bound, widen(self.candidates.1));
                    machine::store(&raw mut (*state).listed, listed + 1);
                }
            }
            if listed <= room {
                self.use_list(listed);
            } else if gathers {
                machine::mark("radix select full list");
            }
        }
    }
}
