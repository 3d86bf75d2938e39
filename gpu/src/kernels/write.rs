//! Writes each item of a source to the same position of a sink.

use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::machine::{self, LANES, Registers, Shared};
use crate::pending::Pending;
use crate::program::{Bounds, Program};
use crate::sink::{self, Sink};
use crate::source::{self, Shape, Source};

/// Threads in a block.
pub const THREADS: u32 = 128;

/// How far ahead of its own tile a block prefetches, in bytes: about what a GPU reads in three microseconds.
const PREFETCH_BYTES: usize = 6 << 20;

/// Writes an indexed source to a sink of its length.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct Write<S, K> {
    pub(crate) source: S,
    #[doc(hidden)]
    pub sink: K,
    #[doc(hidden)]
    pub pending: Pending,
}

impl<S, K> Write<S, K> {
    /// # Safety
    /// The source may be an alias of the sink, so it is for running this program alone.
    #[doc(hidden)]
    pub unsafe fn source(&self) -> &S {
        &self.source
    }
}

/// Calls `work` for each of `0..len`, for what it does to memory by itself.
#[inline(always)]
pub fn for_each_index(
    len: usize,
    work: impl Fn(usize) + Sync,
) -> Write<impl crate::source::IndexedSource<Item = ()>, impl Sink<Item = ()>> {
    Write {
        source: crate::source::from_fn(len, work),
        // SAFETY: items of no size need no memory.
        sink: unsafe { crate::slice::SliceMut::from_raw_parts(core::ptr::dangling_mut(), len) },
        pending: Pending::here(),
    }
}

/// Positions that a block takes.
pub const fn tile<S: Source>() -> usize {
    shape::<S>().slots() * THREADS as usize
}

/// The fewest blocks for so many positions: one for each whole tile, and then a thread for each position that is left. A grid
/// may instead have a thread for every position.
pub const fn blocks<S: Source>(len: usize) -> usize {
    len / tile::<S>() + (len % tile::<S>()).div_ceil(THREADS as usize)
}

/// Whether a grid has a thread for each position in place of tiles. Where a tile gives each thread just one, every grid has, and
/// the tiles are kept for their wide loads and stores.
#[inline(always)]
const fn is_spread<S: Source>(blocks: usize, len: usize) -> bool {
    (const { tile::<S>() > THREADS as usize }) && blocks * THREADS as usize >= len
}

/// The shared memory of a block, through which rows of more than 16 bytes are stored.
pub const fn shared_bytes<S: Source>() -> u32 {
    let row = shape::<S>().width * size_of::<S::Item>();
    if sink::is_staged(row) { row as u32 * THREADS } else { 0 }
}

const fn shape<S: Source>() -> Shape {
    let row = Shape::of::<S, S::Item>(1);
    if S::BYTES == 0 && matches!(size_of::<S::Item>(), 4 | 8) {
        // Any loads are a closure's own, of one item each. The nearer the lanes' positions, the fewer cache lines one touches.
        Shape { width: row.width / 2, rows: 4 }
    } else if S::IS_COMPUTED {
        Shape::of::<S, S::Item>(4)
    } else if row.width * S::BYTES >= 32 {
        // About 32 bytes of loads are in flight for each thread. With more, the blocks that run at once spread over more of memory.
        row
    } else {
        Shape::of::<S, S::Item>(2)
    }
}

/// One block's tile of [`Write`], where the sink gets what `row` makes of each item.
///
/// # Safety
/// The source is indexed and has passed its check, the sink has its length, and the grid has at least the [`blocks`] for
/// that length or, in the counted variant, a greater one, with [`shared_bytes`]. No field of an item is larger in the sink.
#[inline(always)]
pub unsafe fn write_tile<S: Source<Item: Element>, K: Sink>(source: &S, sink: &K, row: impl Fn(S::Item) -> K::Item) {
    let (start, len) = (machine::block() as usize * tile::<S>(), source.positions());
    let is_spread = is_spread::<S>(machine::blocks() as usize, len);
    // SAFETY: every position is below the length and has one thread, and the shape fits the items into registers.
    unsafe {
        if (start + tile::<S>() <= len) & !is_spread {
            let batch = const { shape::<S>() }.striped(start, machine::thread(), THREADS);
            let (fetched, mut items) = (source.fetch(batch), Registers::new());
            // Memory then stays busy while the closures of the resident blocks compute. Several arrays are faster without.
            let mut arrays = 0;
            source.arrays(start, &mut |_, _| arrays += 1);
            if const { S::BYTES > 0 } && arrays == 1 && machine::is_sm_90() {
                source::prefetch_bulk(source, start + PREFETCH_BYTES / S::BYTES, tile::<S>() as u32);
            }
            // This is one loop, so that a long closure is not unrolled at all. A few copies of it would overflow the instruction
            // cache, which costs more than keeping the items in local memory does.
            for slot in 0..batch.shape.slots() {
                items.set(slot, source.unpack(&fetched, batch.entry(slot)).unwrap_unchecked());
            }
            if const { shared_bytes::<S>() > 0 } {
                let stage = Shared::at(machine::warp() * (shared_bytes::<S>() / THREADS * LANES));
                sink.put_staged(batch, stage, |slot| row(items.get(slot)));
            } else {
                sink.put_batch(batch, |slot| row(items.get(slot)));
            }
        } else {
            let (whole, threads) = (if is_spread { 0 } else { len / tile::<S>() }, THREADS as usize);
            let mut position = whole * (tile::<S>() - threads) + machine::grid_thread();
            while position < len {
                sink.put(position, row(source.item_at(position).unwrap_unchecked()));
                // Only a length on the device can be less than the one that the grid is for.
                if !machine::is_counted() {
                    break;
                }
                machine::mark_few_rounds();
                position += (machine::blocks() as usize - whole) * threads;
            }
        }
    }
}

impl<S: crate::source::IndexedSource<Item: Element>, K: Sink<Item = S::Item>> Program for Write<S, K> {
    type Value = ();
    type Items = ();
    type Plan = ();
    const PHASES: &'static [Bounds] = &[Bounds { threads: THREADS, blocks: 0 }];
    const LAYOUT: Fingerprint = K::LAYOUT.number(tile::<S>() as u64);
    const IS_ELASTIC: bool = true;
    const STREAMED_BYTES: usize = S::BYTES;

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        self.source.check().and(self.sink.check_len(self.source.positions()))
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.source.positions(), 0]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, (): ()) {
        // SAFETY: passed on to the caller.
        unsafe { write_tile(&self.source, &self.sink, |item| item) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::slice::Slice;

    #[test]
    fn a_long_input_goes_in_tiles_whatever_the_size_of_its_items() {
        fn is_tiled<T: Element>() -> bool {
            [1 << 20, 100_000_001].iter().all(|&len| !is_spread::<Slice<T>>(blocks::<Slice<T>>(len), len))
        }
        assert!(is_tiled::<u8>() && is_tiled::<u64>() && is_tiled::<[u32; 3]>() && is_tiled::<[u64; 3]>());
        assert!(is_tiled::<[f32; 8]>() && is_tiled::<[u32; 15]>() && is_tiled::<[u64; 64]>());
    }
}
