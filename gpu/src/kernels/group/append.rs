//! The two phases that write items without gaps and in no order: a table's entries, and the rows that are to be sorted.

use super::aggregate::Aggregate;
use super::table::Table;
use super::{Counters, GroupBy, Work};
use crate::collective::{block, warp};
use crate::element::Element;
use crate::hash::key::Rule;
use crate::machine::{self, LANES, Lane, Registers, Shared};
use crate::op::Sum;
use crate::source::{Batch, Shape, Source};

/// Threads in a block.
pub const THREADS: u32 = 256;

/// A block's shared memory: its place in the output, and a count for each warp.
pub const SHARED_BYTES: u32 = 16 + 4 * THREADS / LANES;

/// The slots that a thread looks at.
const SLOTS: usize = 8;

/// The slots that a block looks at.
pub const SLOTS_TILE: usize = SLOTS * THREADS as usize;

const fn rows_shape<S: Source>() -> Shape {
    Shape::with_width::<S, S::Item>(1, 8)
}

/// The positions whose rows a block writes.
pub const fn rows_tile<S: Source>() -> usize {
    rows_shape::<S>().rows * THREADS as usize
}

/// This thread's batch of a tile that has so many of a shape's rows, without the positions past the end. The shape's width is 1.
#[inline(always)]
pub(super) fn live_batch(source: &impl Source, shape: Shape, tile: usize, [rows, threads]: [u32; 2]) -> Batch {
    let batch = shape.striped(tile * (rows * threads) as usize, machine::thread(), threads);
    Batch {
        live: source.positions().saturating_sub(batch.first).div_ceil(threads as usize).min(rows as usize) as u32,
        ..batch
    }
}

/// Takes room in an output for all the block's items, where each thread has a bit in `present` for each of its own. Gives the place
/// of the warp's first. Every thread makes the call, once.
///
/// # Safety
/// The cursor is the number of items that have room already, and the block has [`SHARED_BYTES`].
#[inline(always)]
unsafe fn take_room(present: u32, cursor: *mut u64) -> usize {
    let (counts, lane) = (Shared::<u32>::at(16), machine::lane());
    let own = warp::reduce_full(present.count_ones(), &Sum);
    // SAFETY: each warp writes its own count, and the barrier comes before the reads.
    unsafe {
        if lane == 0 {
            counts.write(machine::warp(), own);
        }
        machine::barrier();
        let count = if lane < THREADS / LANES { counts.read(lane) } else { 0 };
        let through = warp::scan_full(count, &Sum);
        let before = machine::shuffle(through - count, Lane::At(machine::warp()));
        let total = machine::shuffle(through, Lane::At(LANES - 1));
        block::broadcast(Shared::at(0), || machine::fetch_add(cursor, total.into())) as usize + before as usize
    }
}

/// The place of a lane's item if it has one, where the warp's next items go to `next`, which this moves on. Every lane makes the call.
#[inline(always)]
fn place(is_present: bool, next: &mut usize) -> Option<usize> {
    let lanes = machine::ballot(is_present);
    let own = *next + (lanes & warp::lanes_before()).count_ones() as usize;
    *next += lanes.count_ones() as usize;
    is_present.then_some(own)
}

impl<S: Source<Item = (K, V)>, K: Element, V: Element, R: Rule<K>, O: Aggregate<V>> GroupBy<S, R, O> {
    /// # Safety
    /// The table has been filled, and the outputs have room for its keys and their totals.
    #[inline(always)]
    pub(super) unsafe fn extract(&self, work: Work) {
        let (table, [keys, totals]) = (Self::global(&work), work.arrays);
        let slot_at =
            |row: usize| machine::block() as usize * SLOTS_TILE + row * THREADS as usize + machine::thread() as usize;
        // SAFETY: only the table's slots are read, and each of its keys gets a place of its own.
        unsafe {
            if machine::grid_thread() == 0 && !work.mailbox.is_null() {
                // Only the number of items written is still changing.
                let (keys, overflows) = (&raw const (*work.counters).keys, &raw const (*work.counters).overflows);
                let (keys, overflows) = (machine::load(keys), machine::load(overflows));
                machine::store(work.mailbox, Counters { keys, overflows, ..Counters::default() });
            }
            let is_full = |slot| slot <= work.size.slots && table.key_at(slot).is_some();
            let present = (0..SLOTS).fold(0, |present, row| present | u32::from(is_full(slot_at(row))) << row);
            let mut next = take_room(present, &raw mut (*work.counters).items);
            for row in 0..machine::rolled(SLOTS as u32) as usize {
                if let Some(place) = place(present >> row & 1 == 1, &mut next) {
                    let key = Table::<K, R::Hashing, O::Cell>::original(table.key_at(slot_at(row)).unwrap_unchecked());
                    machine::store(keys.cast::<K>().add(place), key);
                    machine::store(
                        totals.cast::<O::Total>().add(place),
                        self.total(&table, slot_at(row), work.size.copies),
                    );
                }
            }
        }
    }

    /// # Safety
    /// The keys can be sorted, and the outputs have room for a word and a value for each position.
    #[inline(always)]
    pub(super) unsafe fn rows(&self, work: Work) {
        let (source, shape, [words, values]) = (&self.source, const { rows_shape::<S>() }, work.arrays);
        let (batch, mut present) =
            (live_batch(source, shape, machine::block() as usize, [shape.rows as u32, THREADS]), 0);
        let (mut own_words, mut own_values) = (Registers::<u64>::new(), Registers::<V>::new());
        // SAFETY: the live positions are below the length, and the shape fits their items into registers. Each item gets a place of
        // its own.
        unsafe {
            let fetched = source.fetch(batch);
            batch.each(
                #[inline(always)]
                |entry| {
                    if let Some((key, value)) = source.unpack(&fetched, entry) {
                        own_words.set(entry.slot, self.rule.word(&key, work.seed));
                        own_values.set(entry.slot, value);
                        present |= 1 << entry.slot;
                    }
                },
            );
            let mut next = take_room(present, &raw mut (*work.counters).items);
            for row in 0..shape.rows {
                if let Some(place) = place(present >> row & 1 == 1, &mut next) {
                    match size_of::<K>() {
                        4 => machine::store(words.cast::<u32>().add(place), own_words.get(row) as u32),
                        _ => machine::store(words.cast::<u64>().add(place), own_words.get(row)),
                    }
                    machine::store(values.cast::<V>().add(place), own_values.get(row));
                }
            }
        }
    }
}
