//! The phase that brings the items of each range of hashes together, so that a block later meets few enough keys for its cache.
//!
//! It is one pass of a radix sort on the hash's high bits, which need not be stable. A block ranks a tile's items by part with
//! atomics in shared memory, takes room in each part with one global atomic, and writes the items in their new order. The first of
//! two launches has no output, and so only counts the parts.
//!
//! Shared memory holds, in this order: the counters, each part's offset, the warps' totals, the items' parts, the items.

use super::GroupBy;
use super::aggregate::Aggregate;
use super::append::live_batch;
use crate::collective::warp;
use crate::element::Element;
use crate::hash::Seed;
use crate::hash::key::Rule;
use crate::machine::{self, LANES, Lane, Registers, Shared};
use crate::op::Sum;
use crate::source::{Shape, Source};

/// Threads in a block.
pub const THREADS: u32 = 512;

/// The most parts.
pub const MOST_PARTS: u32 = 2 * THREADS;

/// The counters of all parts. Each part has several, so that the lanes which have one frequent key do not all meet.
const COUNTERS: u32 = 4 * THREADS;

/// The most items for each thread.
const MOST_ROWS: usize = 8;

const OFFSETS: u32 = Shared::<u32>::bytes(COUNTERS);
const TOTALS: u32 = OFFSETS + Shared::<usize>::bytes(MOST_PARTS);
const PARTS: u32 = TOTALS + Shared::<u32>::bytes(LANES);

/// The launch plan.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan {
    /// The seed of the table in global memory, of which each part thus has one stretch.
    pub seed: Seed,
    /// Where each part's next item goes.
    pub cursors: *mut u64,
    /// The output.
    pub items: *mut u8,
    /// The items that it has room for, or zero in the launch that counts.
    pub room: usize,
    /// The logarithm of the number of parts, which is at least 1.
    pub bits: u32,
}

/// A thread takes up to 64 bytes of items.
const fn shape<S: Source>() -> Shape {
    let fitting = 64 / if size_of::<S::Item>() < 8 { 8 } else { size_of::<S::Item>() };
    Shape::with_width::<S, S::Item>(1, if fitting == 0 { 1 } else { fitting })
}

/// The positions that a block takes.
pub const fn tile<S: Source>() -> u32 {
    shape::<S>().rows as u32 * THREADS
}

/// A block's shared memory.
pub const fn shared_bytes<S: Source<Item: Copy>>() -> u32 {
    PARTS + Shared::<u16>::bytes(tile::<S>()) + Shared::<S::Item>::bytes(tile::<S>())
}

/// Turns the counts into their exclusive sums, and gives their total. Every thread makes the call.
///
/// # Safety
/// A barrier has come after the last change of a counter.
#[inline(always)]
unsafe fn scan_counters() -> u32 {
    let (counters, totals, lane) = (Shared::<[u32; 4]>::at(0), Shared::<u32>::at(TOTALS), machine::lane());
    // SAFETY: each thread has its own four counters and each warp its own total, and barriers come before the others' reads.
    unsafe {
        let [a, b, c, d] = counters.read(machine::thread());
        let through = warp::scan_full(a + b + c + d, &Sum);
        if lane == LANES - 1 {
            totals.write(machine::warp(), through);
        }
        machine::barrier();
        let of_warp = if lane < THREADS / LANES { totals.read(lane) } else { 0 };
        let through_warp = warp::scan_full(of_warp, &Sum);
        let start = machine::shuffle(through_warp - of_warp, Lane::At(machine::warp())) + through - (a + b + c + d);
        counters.write(machine::thread(), [start, start + a, start + a + b, start + a + b + c]);
        machine::barrier();
        machine::shuffle(through_warp, Lane::At(LANES - 1))
    }
}

impl<S: Source<Item = (K, V)>, K: Element, V: Element, R: Rule<K>, O: Aggregate<V>> GroupBy<S, R, O> {
    /// # Safety
    /// There is a cursor for each part, the output is aligned as an allocation is, and the block has its [`shared_bytes`].
    #[inline(always)]
    pub(super) unsafe fn partition(&self, Plan { seed, cursors, items, room, bits }: Plan) {
        let (source, thread, rows) = (&self.source, machine::thread(), const { shape::<S>().rows });
        let (counters, offsets, parts) = (Shared::<u32>::at(0), Shared::<usize>::at(OFFSETS), Shared::<u16>::at(PARTS));
        let staged = Shared::<(K, V)>::at(const { PARTS + Shared::<u16>::bytes(tile::<S>()) });
        let (batch, copy_bits) = (live_batch(source, const { shape::<S>() }, THREADS), COUNTERS.ilog2() - bits);
        // An item's ticket has its counter above its rank in that counter.
        let (mut own, mut tickets) = (Registers::new(), [u32::MAX; MOST_ROWS]);
        // SAFETY: the live positions are below the length. The scan gives each item a place of its own in the tile, and barriers stand
        // between the steps. Only places below the output's room are written.
        unsafe {
            let fetched = source.fetch(batch);
            counters.cast().write(thread, [0u32; 4]);
            machine::barrier();
            batch.each(
                #[inline(always)]
                |entry| {
                    if let Some(item) = source.unpack(&fetched, entry) {
                        let part = (seed.mix(self.rule.word(&item.0, seed)) >> 32) as u32 >> (32 - bits);
                        let counter = part << copy_bits | thread & ((1 << copy_bits) - 1);
                        tickets[entry.slot] = counter << 16 | machine::shared_add(counters.address(counter), 1);
                        own.set(entry.slot, item);
                    }
                },
            );
            machine::barrier();
            let total = scan_counters();

            // The atomics are under way while the items are staged.
            let offset_of = |part: u32| {
                let start_of = |part: u32| if part >> bits == 0 { counters.read(part << copy_bits) } else { total };
                let (start, end) = (start_of(part), start_of(part + 1));
                let first =
                    if start < end { machine::fetch_add(cursors.add(part as usize), (end - start).into()) } else { 0 };
                (first as usize).wrapping_sub(start as usize)
            };
            let own_offsets = [offset_of(thread), offset_of(thread + THREADS)];
            if room == 0 {
                return;
            }
            for row in 0..rows {
                if tickets[row] != u32::MAX {
                    let place = counters.read(tickets[row] >> 16) + (tickets[row] & 0xffff);
                    staged.write(place, own.get(row));
                    parts.write(place, (tickets[row] >> 16 >> copy_bits) as u16);
                }
            }
            offsets.write(thread, own_offsets[0]);
            offsets.write(thread + THREADS, own_offsets[1]);
            machine::barrier();
            for place in (0..rows as u32).map(|row| row * THREADS + thread) {
                if place < total
                    && let to = offsets.read(parts.read(place).into()).wrapping_add(place as usize)
                    && to < room
                {
                    let mut item = Registers::new();
                    staged.read_group(place, 1, &mut item, 0);
                    item.store(0, 1, items.cast::<(K, V)>().add(to));
                }
            }
        }
    }
}
