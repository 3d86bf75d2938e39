//! Stable compaction: `collect` after a filter, and `partition`.
//!
//! Each warp packs what it keeps into its own buffer in shared memory, the look-back gives it its place in the output,
//! and it copies the buffer there.
//!
//! This is safe in place. A tile writes only over its own input and that of the tiles before it, and only once it has
//! their counts, which they cannot know before they have read all that they need.

use core::mem::MaybeUninit;

use super::write;
use crate::collective::lookback::Lookback;
use crate::collective::warp;
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::op::Sum;
use crate::pending::Pending;
use crate::program::{Bounds, Program};
use crate::simt::{self, LANES, Lane, Registers, Shared};
use crate::slice::SliceMut;
use crate::source::{self, Batch, IndexedSource, Shape, Source};

/// The most threads in a block.
pub const THREADS: u32 = 128;

/// The launch plan.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan<T> {
    /// Scans the counts.
    pub lookback: Lookback,
    /// Positions per warp: a multiple of [`row`].
    pub span: u32,
    /// How many tiles ahead to prefetch.
    pub ahead: u32,
    /// Where the kept items go, and the others of a partition.
    pub outputs: [*mut T; 2],
    /// The items that each output has room for. Those beyond are counted and not written.
    pub room: [usize; 2],
    /// Gets the number kept.
    pub count: *mut usize,
}

/// A thread's batch: at most 32 positions, for a mask of one word, in at most 8 rows, for two words of counts.
const fn shape<S: Source, T>() -> Shape {
    let width = Shape::of::<S, T>(1).width;
    Shape::with_width::<S, T>(width, if width <= 4 { 8 } else { 32 / width })
}

/// Positions that a warp reads with one load per lane.
pub const fn row<S: Source, T>() -> u32 {
    shape::<S, T>().width as u32 * LANES
}

/// The shared memory of a block.
pub const fn shared_bytes<T: Copy>(threads: u32, span: u32) -> u32 {
    Lookback::shared_bytes::<usize>(THREADS) + Shared::<T>::bytes(threads / LANES * span)
}

/// A warp's buffer in shared memory. Kept items grow from the front and, if `BOTH`, the others from the back.
struct WarpBuffer<T, const BOTH: bool> {
    items: Shared<T>,
    last: u32,
    kept: u32,
}

impl<T: Copy, const BOTH: bool> WarpBuffer<T, BOTH> {
    /// Stores the item at `offset` in the warp's span, which has `rank` kept ones before it.
    #[inline(always)]
    unsafe fn put(&self, offset: u32, rank: u32, is_kept: bool, item: MaybeUninit<T>) {
        // SAFETY: ranks are distinct and below the span, and the caller gives an item wherever one is stored.
        unsafe {
            if BOTH {
                self.items.write(if is_kept { rank } else { self.last - (offset - rank) }, item.assume_init());
            } else if is_kept {
                self.items.write(rank, item.assume_init());
            }
        }
    }

    /// Packs a striped batch that starts at `offset` in the span.
    #[inline(always)]
    unsafe fn pack<S: Source>(&mut self, source: &S, batch: Batch, offset: u32, classify: impl Classify<S, T>) {
        // Each row's count takes 16 bits, so that one warp scan serves four rows.
        let (mut items, mut mask, mut counts) = (Registers::new(), 0u32, [0u64; 2]);
        let width = batch.shape.width as u32;
        // SAFETY: the caller gives a batch inside the source, and the shape fits the items into registers.
        unsafe {
            let fetched = source.fetch(batch);
            batch.each(|entry| {
                let (is_kept, item) = classify(source.unpack(&fetched, entry));
                items.set(entry.slot, item);
                mask |= u32::from(is_kept) << entry.slot;
            });
            for row in 0..batch.shape.rows {
                let count = (mask >> (row as u32 * width) & !(!0 << width)).count_ones();
                counts[row / 4 % 2] |= u64::from(count) << (row % 4 * 16);
            }
            let (mut before, mut totals) = ([0; 2], [0; 2]);
            for word in 0..batch.shape.rows.div_ceil(4).min(2) {
                let through = warp::scan_full(counts[word], &Sum);
                (before[word], totals[word]) = (through - counts[word], simt::shuffle(through, Lane::At(LANES - 1)));
            }
            batch.each_row(|row| {
                let field = |words: [u64; 2]| u32::from((words[row.row / 4 % 2] >> (row.row % 4 * 16)) as u16);
                let mut rank = self.kept + field(before);
                batch.each_in_row(row, |entry| {
                    let is_kept = mask >> entry.slot & 1 == 1;
                    let offset = offset + (entry.row as u32 * LANES + simt::lane()) * width + entry.column as u32;
                    self.put(offset, rank, is_kept, items.get(entry.slot));
                    rank += u32::from(is_kept);
                });
                self.kept += field(totals);
            });
        }
    }
}

/// Whether a position is kept, and its item, which must be there if it is kept or if both sides are.
trait Classify<S: Source, T>: Fn(Option<S::Item>) -> (bool, MaybeUninit<T>) + Copy {}

impl<S: Source, T, F: Fn(Option<S::Item>) -> (bool, MaybeUninit<T>) + Copy> Classify<S, T> for F {}

/// A warp writes `count` items from index `first` of an output, as far as that has room.
///
/// # Safety
/// `item` can give that many, and the output has `room` items.
#[inline(always)]
pub unsafe fn flush<T: Copy>(output: *mut T, room: usize, first: usize, count: u32, item: impl Fn(u32) -> T) {
    const AT_ONCE: u32 = 4;
    let (count, output) = (room.saturating_sub(first).min(count as usize) as u32, output.wrapping_add(first));
    // Lanes start below zero, so that each store covers whole lines.
    let mut index = simt::lane().wrapping_sub(first as u32 % LANES);
    while (index as i32) < count as i32 {
        let mut items = [None; AT_ONCE as usize];
        for (step, slot) in items.iter_mut().enumerate() {
            let index = index.wrapping_add(step as u32 * LANES);
            *slot = (index < count).then(|| item(index));
        }
        let to = output.wrapping_offset(index as i32 as isize);
        for (step, slot) in items.iter().enumerate() {
            if let Some(item) = *slot {
                // SAFETY: the index is below the count, which was cut to the room.
                unsafe { simt::store(to.wrapping_add(step * LANES as usize), item) };
            }
        }
        index = index.wrapping_add(AT_ONCE * LANES);
    }
}

#[inline(always)]
unsafe fn compact<S: Source, T: Copy, const BOTH: bool>(source: &S, plan: Plan<T>, classify: impl Classify<S, T>) {
    let (shape, row, lane) = (const { shape::<S, T>() }, const { row::<S, T>() }, simt::lane());
    let tile_len = plan.span * simt::warps();
    source::prefetch(source, (simt::block() + plan.ahead) as usize * tile_len as usize, tile_len, 64);
    // SAFETY: every position read is below the length. A warp alone uses its buffer, and the look-back's barriers
    // stand between packing and flushing.
    unsafe {
        let tile = plan.lookback.next_tile();
        let start = tile as usize * tile_len as usize + (simt::warp() * plan.span) as usize;
        let len = source.positions().saturating_sub(start).min(plan.span as usize) as u32;
        let items = Shared::at(Lookback::shared_bytes::<usize>(THREADS)).skip(simt::warp() * plan.span);
        let mut buffer = WarpBuffer::<T, BOTH> { items, last: plan.span - 1, kept: 0 };

        // Whole rows, then what is left one position per lane.
        let mut offset = 0;
        while len - offset >= row {
            let live = ((len - offset) / row).min(shape.rows as u32);
            buffer.pack(
                source,
                Batch { live, ..shape.striped(start + offset as usize, lane, LANES) },
                offset,
                classify,
            );
            offset += live * row;
        }
        while offset < len {
            let classified = (offset + lane < len).then(|| classify(source.item_at(start + (offset + lane) as usize)));
            let kept = simt::ballot(classified.is_some_and(|(is_kept, _)| is_kept));
            if let Some((is_kept, item)) = classified {
                buffer.put(offset + lane, buffer.kept + (kept & warp::lanes_before()).count_ones(), is_kept, item);
            }
            buffer.kept += kept.count_ones();
            offset += LANES;
        }

        let WarpBuffer { last, kept, .. } = buffer;
        let before = plan.lookback.scan_warps(tile, Some(kept as usize), &Sum).unwrap_or(0);
        flush(plan.outputs[0], plan.room[0], before, kept, |index| items.read(index));
        if BOTH {
            flush(plan.outputs[1], plan.room[1], start - before, len - kept, |index| items.read(last - index));
        }
        if tile == simt::blocks() - 1 && simt::thread() == simt::threads() - 1 {
            simt::store(plan.count, before + kept as usize);
        }
    }
}

/// For the commonest sources, few enough registers that shared memory alone limits the resident blocks.
const fn bounds<S: Source, T>() -> Bounds {
    Bounds { threads: THREADS, blocks: if matches!(S::BYTES, 4 | 5) && size_of::<T>() == 4 { 6 } else { 3 } }
}

const fn layout<S: Source, T: Element>() -> Fingerprint {
    assert!(size_of::<T>() <= 1024, "a filtered item is at most 1024 bytes: collect indices and gather instead");
    T::LAYOUT.number(row::<S, T>() as u64)
}

/// Collects all that a source yields.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct Collect<S>(#[doc(hidden)] pub S, #[doc(hidden)] pub Pending);

impl<S: Source<Item: Element>> Program for Collect<S> {
    type Value = ();
    type Items = (S::Item,);
    type Plan = Plan<S::Item>;
    const PHASES: &'static [Bounds] =
        &[if S::IS_INDEXED { Bounds { threads: write::THREADS, blocks: 0 } } else { bounds::<S, S::Item>() }];
    const LAYOUT: Fingerprint =
        if S::IS_INDEXED { S::Item::LAYOUT.number(write::tile::<S>() as u64) } else { layout::<S, S::Item>() };

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        self.0.check()
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.0.positions(), 0]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Self::Plan) {
        // SAFETY: passed on to the caller, whose plan for an indexed source is that of a write.
        unsafe {
            if const { S::IS_INDEXED } {
                write::write_tile(&self.0, &SliceMut::from_raw_parts(plan.outputs[0], plan.room[0]));
            } else {
                let classify =
                    |item: Option<S::Item>| (item.is_some(), item.map_or(MaybeUninit::uninit(), MaybeUninit::new));
                compact::<S, _, false>(&self.0, plan, classify);
            }
        }
    }
}

/// Splits the items of a source of `(is_kept, item)` in two.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct Partition<S>(#[doc(hidden)] pub S, #[doc(hidden)] pub Pending);

impl<S: IndexedSource<Item = (bool, T)>, T: Element> Partition<S> {
    /// Writes the two sides to the starts of two slices, and returns the length of the first.
    #[inline(always)]
    pub fn write_to<'a>(
        self,
        accepted: SliceMut<'a, T>,
        rejected: SliceMut<'a, T>,
    ) -> super::To<Self, (SliceMut<'a, T>, SliceMut<'a, T>), usize> {
        super::To::new(self, (accepted, rejected))
    }
}

impl<S: IndexedSource<Item = (bool, T)>, T: Element> Program for Partition<S> {
    type Value = ();
    type Items = (T, T);
    type Plan = Plan<T>;
    const PHASES: &'static [Bounds] = &[bounds::<S, T>()];
    const LAYOUT: Fingerprint = layout::<S, T>();

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        self.0.check()
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.0.positions(), 0]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Plan<T>) {
        // SAFETY: passed on to the caller, and an indexed source always yields.
        unsafe {
            compact::<S, T, true>(&self.0, plan, |item: Option<(bool, T)>| {
                let (is_kept, item) = item.unwrap_unchecked();
                (is_kept, MaybeUninit::new(item))
            });
        }
    }
}
