//! The phase that brings the items of each range of hashes together, so that a block later meets few enough keys for its cache.
//! A join runs it alone, so that its look-ups stay in the L2 cache.
//!
//! It is one pass of a radix sort on the hash's high bits, which need not be stable. A block ranks a tile's items by part with
//! atomics in shared memory, takes room in each part with one global atomic, and writes the items in their new order. The first of
//! two launches has no output, and only counts the parts.
//!
//! Shared memory holds, in this order: the counters, each part's offset, the warps' totals, the items' parts, the items.

use core::mem::MaybeUninit;

use super::append::live_batch;
use crate::collective::warp;
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::hash::Seed;
use crate::machine::{self, LANES, Lane, Registers, Shared};
use crate::op::Sum;
use crate::program::{Bounds, Program};
use crate::source::{self, IndexedSource, Shape, Source};

/// Threads in a block.
pub const THREADS: u32 = 512;

/// The most parts.
pub const MOST_PARTS: u32 = 2 * THREADS;

/// The counters of all parts. Each part has several, so that the lanes which have one frequent key do not all meet.
const COUNTERS: u32 = 4 * THREADS;

/// The most items for each thread.
const MOST_ROWS: usize = 16;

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
    /// The positions of a tile for each thread: at most [`most_rows`]. To move the items, each tile has a block.
    pub rows: u32,
}

const fn shape<S: Source>() -> Shape {
    Shape::with_width::<S, (S::Item, u32)>(1, MOST_ROWS)
}

/// The most items that a thread has registers for.
pub const fn most_rows<S: Source>() -> u32 {
    shape::<S>().rows as u32
}

/// A block's shared memory, if each thread has so many `T`s.
pub const fn shared_bytes<T>(rows: u32) -> u32 {
    PARTS + rows * THREADS * (size_of::<u16>() + size_of::<T>()) as u32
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

/// Takes room for the block's items of two parts, and gives what must be added to their places in the tile.
///
/// # Safety
/// The counters have been scanned to this total, and there is a cursor for each part.
#[inline(always)]
unsafe fn take_room(Plan { cursors, bits, .. }: Plan, total: u32) -> [usize; 2] {
    // SAFETY: only parts below the count have a counter read, and only those have items.
    let offset_of = |part: u32| unsafe {
        let start_of =
            |part: u32| if part >> bits == 0 { Shared::at(0).read(part << (COUNTERS.ilog2() - bits)) } else { total };
        let (start, end): (u32, u32) = (start_of(part), start_of(part + 1));
        let first = if start < end { machine::fetch_add(cursors.add(part as usize), (end - start).into()) } else { 0 };
        (first as usize).wrapping_sub(start as usize)
    };
    [offset_of(machine::thread()), offset_of(machine::thread() + THREADS)]
}

/// Writes the `total` staged `T`s, of which there are at most `rows` for each thread. Neighbouring threads write neighbouring `U`s of
/// them, so that a sector is written at once whatever their size.
///
/// # Safety
/// The items, their parts and the offsets have been written before a barrier, and a `T` is whole `U`s.
#[inline(always)]
unsafe fn write_out<T, U: Copy>(staged: Shared<u8>, [rows, total]: [u32; 2], Plan { items, room, .. }: Plan) {
    let (offsets, parts, per_item) =
        (Shared::<usize>::at(OFFSETS), Shared::<u16>::at(PARTS), (size_of::<T>() / size_of::<U>()) as u32);
    // SAFETY: only staged items are read, and only places below the output's room are written.
    unsafe {
        for step in 0..if per_item == 1 { rows } else { machine::rolled(rows * per_item) } {
            let unit = step * THREADS + machine::thread();
            if let (place, inside) = (unit / per_item, unit % per_item)
                && place < total
                && let to = offsets.read(parts.read(place).into()).wrapping_add(place as usize)
                && to < room
            {
                let to = items.cast::<MaybeUninit<U>>().add(to * per_item as usize + inside as usize);
                machine::store(to, staged.cast().read(unit));
            }
        }
    }
}

/// The counter that this thread uses for a hash. The counters of one part are neighbours.
#[inline(always)]
fn counter(hash: u32, bits: u32) -> u32 {
    let copy_bits = COUNTERS.ilog2() - bits;
    hash >> (32 - bits) << copy_bits | machine::thread() & ((1 << copy_bits) - 1)
}

/// Adds the number of each part's items to its cursor. The blocks take the tiles in turn.
///
/// # Safety
/// As for [`run`], and a barrier has come after clearing the counters. No block has 2^32 items.
#[inline(always)]
unsafe fn count_parts<S: Source>(source: &S, hash: impl Fn(&S::Item) -> u32, plan: Plan) {
    let (counters, mut tile) = (Shared::<u32>::at(0), machine::block() as usize);
    // SAFETY: the live positions are below the length, and the barrier comes before the counters are read.
    unsafe {
        while tile * ((plan.rows * THREADS) as usize) < source.positions() {
            let batch = live_batch(source, const { shape::<S>() }, tile, [plan.rows, THREADS]);
            let fetched = source.fetch(batch);
            batch.each(
                #[inline(always)]
                |entry| {
                    if let Some(item) = source.unpack(&fetched, entry) {
                        machine::shared_add(counters.address(counter(hash(&item), plan.bits)), 1);
                    }
                },
            );
            tile += machine::blocks() as usize;
        }
        machine::barrier();
        take_room(plan, scan_counters());
    }
}

/// One thread's share of either launch.
///
/// # Safety
/// There is a cursor for each part, the output is aligned as an allocation is, and the block has its [`shared_bytes`].
#[inline(always)]
pub(super) unsafe fn run<S: Source<Item = T>, T: Element>(
    source: &S,
    hash: impl Fn(&T) -> u32,
    plan @ Plan { room, bits, .. }: Plan,
) {
    let (thread, rows) = (machine::thread(), const { shape::<S>().rows });
    let (counters, offsets, parts) = (Shared::<u32>::at(0), Shared::<usize>::at(OFFSETS), Shared::<u16>::at(PARTS));
    let (staged, copy_bits) = (Shared::<T>::at(shared_bytes::<()>(plan.rows)), COUNTERS.ilog2() - bits);
    // An item's ticket has its counter above its rank in that counter.
    let (mut own, mut tickets) = (Registers::new(), [u32::MAX; MOST_ROWS]);
    // SAFETY: the live positions are below the length. The scan gives each item a place of its own in the tile, and barriers stand
    // between the steps. Only places below the output's room are written.
    unsafe {
        counters.cast().write(thread, [0u32; 4]);
        machine::barrier();
        if room == 0 {
            return count_parts(source, hash, plan);
        }
        let batch = live_batch(source, const { shape::<S>() }, machine::block() as usize, [plan.rows, THREADS]);
        let fetched = source.fetch(batch);
        batch.each(
            #[inline(always)]
            |entry| {
                if let Some(item) = source.unpack(&fetched, entry) {
                    let counter = counter(hash(&item), bits);
                    tickets[entry.slot] = counter << 16 | machine::shared_add(counters.address(counter), 1);
                    own.set(entry.slot, item);
                }
            },
        );
        machine::barrier();
        let total = scan_counters();

        // The atomics are under way while the items are staged.
        let own_offsets = take_room(plan, total);
        #[expect(clippy::needless_range_loop, reason = "`take` would put the tickets in local memory")]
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
        let (staged, rows) = (staged.cast(), rows as u32);
        match const { machine::piece_bytes(size_of::<T>()) } {
            1 => write_out::<T, u8>(staged, [rows, total], plan),
            2 => write_out::<T, u16>(staged, [rows, total], plan),
            4 => write_out::<T, u32>(staged, [rows, total], plan),
            8 => write_out::<T, u64>(staged, [rows, total], plan),
            _ => write_out::<T, u128>(staged, [rows, total], plan),
        }
    }
}

/// The partition as a program of its own. It gives its source's items, in the order of the high `bits` of their hashes.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct Partition<S, F> {
    source: S,
    hash: F,
    seed: Seed,
    bits: u32,
}

impl<S: IndexedSource, F: Fn(&S::Item, Seed) -> u32> Partition<S, F> {
    /// # Safety
    /// A position has the same hash each time, and `bits` make from 2 to [`MOST_PARTS`] parts. An item has from 1 to 64 bytes.
    #[inline(always)]
    pub unsafe fn new(source: S, hash: F, seed: Seed, bits: u32) -> Self {
        Self { source, hash, seed, bits }
    }

    /// What it was made of.
    pub fn arguments(&self) -> (&S, &F, Seed, u32) {
        (&self.source, &self.hash, self.seed, self.bits)
    }
}

impl<S: IndexedSource<Item = T>, T: Element, F: Fn(&T, Seed) -> u32 + Sync> Program for Partition<S, F> {
    type Value = ();
    type Items = (T,);
    type Plan = Plan;
    const PHASES: &'static [Bounds] = &[Bounds { threads: THREADS, blocks: 0 }];
    const LAYOUT: Fingerprint = T::LAYOUT.number(most_rows::<S>() as u64);

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        source::check_rereadable(&self.source)
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.source.positions(), 0]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Plan) {
        // SAFETY: the caller's plan, grid and shared memory are those of a partition.
        unsafe { run(&self.source, |item| (self.hash)(item, plan.seed), plan) }
    }
}
