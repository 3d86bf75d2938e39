//! Stable compaction: `collect` after a filter, and `partition`.
//!
//! Each warp packs what it keeps into its own buffer in shared memory, the scanner gives it its place in the output,
//! and it copies the buffer there.
//!
//! This is safe in place. A tile writes only over its own input and that of the tiles before it, and only once it has
//! their counts, which they cannot know before they have read all that they need.

use core::marker::PhantomData;
use core::mem::MaybeUninit;

use super::write;
use crate::collective::scanner::Scanner;
use crate::collective::warp;
use crate::columns::{Columns, Split, Starts, Zipped};
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::machine::{self, LANES, Lane, Registers, Shared, Word};
use crate::op::Sum;
use crate::pending::Pending;
use crate::program::{Bounds, Program, expands_as};
use crate::slice::SliceMut;
use crate::source::{self, Batch, IndexedSource, Shape, Source};

/// The most threads in a block.
pub const THREADS: u32 = 128;

/// The launch plan.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan<To> {
    /// Scans the counts.
    pub scanner: Scanner,
    /// The launch starts after so many tiles of the source.
    pub first: u32,
    /// Positions per warp: a multiple of [`row`].
    pub span: u16,
    /// How many tiles ahead to prefetch.
    pub ahead: u16,
    /// Gets the number that this launch keeps.
    pub count: *mut usize,
    /// Where the items go.
    pub to: To,
}

/// Where the items of a [`Collect`] go.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Rows<C> {
    /// The outputs.
    pub starts: Starts<C>,
    /// The rows that those have room for.
    pub room: usize,
    /// Takes the rows beyond that, in arrays [carved](Starts::carve) for all the launch's positions less `room`. If this
    /// is null, they are counted and not written.
    pub spill: *mut u8,
}

/// Where the items of a [`Partition`] go.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sides<T> {
    /// The outputs for the kept items and for the others.
    pub starts: [*mut T; 2],
    /// The items that each has room for. Those beyond are counted and not written.
    pub room: [usize; 2],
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

/// The rows that a warp has in flight.
pub const fn rows<S: Source, T>() -> usize {
    shape::<S, T>().rows
}

/// The shared memory of a block.
pub const fn shared_bytes<T: Copy>(threads: u32, span: u32) -> u32 {
    Scanner::shared_bytes::<usize>(THREADS) + Shared::<T>::bytes(threads / LANES * span)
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
                (before[word], totals[word]) = (through - counts[word], machine::shuffle(through, Lane::At(LANES - 1)));
            }
            batch.each_row(|row| {
                let field = |words: [u64; 2]| u32::from((words[row.row / 4 % 2] >> (row.row % 4 * 16)) as u16);
                let mut rank = self.kept + field(before);
                batch.each_in_row(row, |entry| {
                    let is_kept = mask >> entry.slot & 1 == 1;
                    let offset = offset + (entry.row as u32 * LANES + machine::lane()) * width + entry.column as u32;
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
unsafe fn flush<C: Columns>(output: Starts<C>, room: usize, first: usize, count: u32, item: impl Fn(u32) -> C) {
    const AT_ONCE: u32 = 4;
    // An output need not start on a line, as when a launch goes on from the one before.
    let lead =
        output.arrays().next().map_or(0, |(start, size)| if size.is_power_of_two() { start.addr() / size } else { 0 })
            as u32;
    let (count, output) = (room.saturating_sub(first).min(count as usize) as u32, output.skip(first as isize));
    // Lanes start below zero, so that each store covers whole lines.
    let mut index = machine::lane().wrapping_sub((first as u32).wrapping_add(lead) % LANES);
    while (index as i32) < count as i32 {
        let mut items = [None; AT_ONCE as usize];
        for (step, slot) in items.iter_mut().enumerate() {
            let index = index.wrapping_add(step as u32 * LANES);
            *slot = (index < count).then(|| item(index));
        }
        let to = output.skip(index as i32 as isize);
        for (step, slot) in items.iter().enumerate() {
            if let Some(item) = *slot {
                // SAFETY: the index is below the count, which was cut to the room.
                unsafe { to.skip(step as isize * LANES as isize).put(0, item) };
            }
        }
        index = index.wrapping_add(AT_ONCE * LANES);
    }
}

/// [`flush`] for items in shared memory. Items that would each take several stores are copied word by word, which
/// coalesces.
///
/// # Safety
/// `item` can give the places of that many, and the output has `room` items.
#[inline(always)]
unsafe fn flush_items<T: Copy, C: Split<T>>(
    output: Starts<C::Columns>,
    room: usize,
    first: usize,
    count: u32,
    item: impl Fn(u32) -> Shared<T>,
) {
    // SAFETY: a single column has the items' own bytes, which are whole aligned words.
    unsafe {
        if const { C::Columns::ITEMS.len() == 1 && align_of::<T>() >= 4 && size_of::<T>() >= 3 * align_of::<T>() } {
            let (words, each) = (Starts::of(output.first().cast::<Word>()), size_of::<T>() / 4);
            let word = |index| (item(index / each as u32).cast().read(index % each as u32),);
            flush(words, room * each, first * each, count * each as u32, word);
        } else {
            flush(output, room, first, count, |index| C::row(item(index).read(0)));
        }
    }
}

/// What a warp has packed.
struct Packed<T> {
    /// Its buffer, which starts with the kept items. The others of a partition go backwards from the end.
    items: Shared<T>,
    /// The number of its positions, and of those that it keeps.
    len: u32,
    kept: u32,
    /// The same two numbers for all the warps before it in the launch.
    positions_before: usize,
    kept_before: usize,
}

/// Packs this warp's span, and finds its place in the output. The block that is the scanner gets `None`.
///
/// # Safety
/// Every thread of a launch with this plan calls this once, and the source has passed its check.
#[inline(always)]
unsafe fn pack_span<S: Source, T: Copy, const BOTH: bool>(
    source: &S,
    plan: Plan<impl Copy>,
    classify: impl Classify<S, T>,
) -> Option<Packed<T>> {
    let (shape, row, lane) = (const { shape::<S, T>() }, const { row::<S, T>() }, machine::lane());
    let (span, tile_len) = (u32::from(plan.span), u32::from(plan.span) * machine::warps());
    let ahead = plan.first + machine::block() + u32::from(plan.ahead);
    source::prefetch_bulk(source, ahead as usize * tile_len as usize, tile_len);
    // SAFETY: every position read is below the length. A warp alone uses its buffer, and the scanner's barriers
    // stand between packing and the caller's reads.
    unsafe {
        let tile = plan.scanner.next_tile::<usize>(&Sum)?;
        let start = (plan.first + tile) as usize * tile_len as usize + (machine::warp() * span) as usize;
        let len = source.positions().saturating_sub(start).min(span as usize) as u32;
        let items = Shared::at(Scanner::shared_bytes::<usize>(THREADS)).skip(machine::warp() * span);
        let mut buffer = WarpBuffer::<T, BOTH> { items, last: span - 1, kept: 0 };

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
            let kept = machine::ballot(classified.is_some_and(|(is_kept, _)| is_kept));
            if let Some((is_kept, item)) = classified {
                buffer.put(offset + lane, buffer.kept + (kept & warp::lanes_before()).count_ones(), is_kept, item);
            }
            buffer.kept += kept.count_ones();
            offset += LANES;
        }

        let kept = buffer.kept;
        let kept_before = plan.scanner.scan_warps(tile, Some(kept as usize), &Sum).unwrap_or(0);
        if tile == plan.scanner.tiles - 1 && machine::thread() == machine::threads() - 1 {
            machine::store(plan.count, kept_before + kept as usize);
        }
        let positions_before = start - plan.first as usize * tile_len as usize;
        Some(Packed { items, len, kept, positions_before, kept_before })
    }
}

/// For the commonest sources, few enough registers that shared memory alone limits the resident blocks.
const fn bounds<S: Source, T>(keeps_both: bool) -> Bounds {
    let blocks = match (S::BYTES, size_of::<T>()) {
        (4, 4) if align_of::<T>() < 4 => 3,
        (4, 4) if !keeps_both => 7,
        (4 | 5, 4) => 6,
        _ => 3,
    };
    Bounds { threads: THREADS, blocks }
}

const fn layout<S: Source, T>(outputs: Fingerprint) -> Fingerprint {
    assert!(size_of::<T>() <= 1024, "a filtered item is at most 1024 bytes: collect indices and gather instead");
    outputs.room_for::<T>().number(row::<S, T>() as u64)
}

/// Collects all that a source yields, laid out as `C` says.
#[must_use = "a pipeline runs only the step that it returns"]
pub struct Collect<S, C = Zipped> {
    #[doc(hidden)]
    pub source: S,
    split: PhantomData<fn() -> C>,
    _pending: Pending,
}

impl<S, C> Collect<S, C> {
    #[inline(always)]
    #[track_caller]
    pub(crate) fn new(source: S) -> Self {
        Self { source, split: PhantomData, _pending: Pending::here() }
    }
}

impl<S: Source<Item: Element>, C: Split<S::Item>> Program for Collect<S, C> {
    type Value = ();
    type Items = C::Columns;
    type Plan = Plan<Rows<C::Columns>>;
    const PHASES: &'static [Bounds] =
        &[if S::IS_INDEXED { Bounds { threads: write::THREADS, blocks: 0 } } else { bounds::<S, S::Item>(false) }];
    const LAYOUT: Fingerprint = match S::IS_INDEXED {
        true => C::Columns::APART.number(write::tile::<S>() as u64),
        false => layout::<S, S::Item>(C::Columns::APART),
    };
    const IS_ELASTIC: bool = S::EXPANSION.is_none();
    const STREAMED_BYTES: usize = if S::IS_INDEXED { S::BYTES } else { usize::MAX };

    expands_as!(source: S);

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        self.source.check()
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.source.positions(), 0]
    }

    #[inline(always)]
    unsafe fn fit<const PHASE: usize>(&self, plan: &mut Self::Plan) -> bool {
        let tile_len = u32::from(plan.span) * machine::warps();
        // SAFETY: the plan has tiles for at least these positions, all in this launch, and room for the count.
        S::IS_INDEXED || unsafe { plan.scanner.fit(self.source.positions(), tile_len, plan.count) }
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: Self::Plan) {
        let Rows { mut starts, mut room, mut spill } = plan.to;
        let classify = |item: Option<S::Item>| (item.is_some(), item.map_or(MaybeUninit::uninit(), MaybeUninit::new));
        // SAFETY: the caller's plan for an indexed source is that of a write. Otherwise the warp has packed `kept`
        // items, and the spill has room for all that the outputs lack.
        unsafe {
            if const { S::IS_INDEXED } {
                return write::write_tile(&self.source, &Columns::sink(starts, room), C::row);
            }
            let Some(Packed { mut items, mut kept, mut kept_before, .. }) =
                pack_span::<S, _, false>(&self.source, plan, classify)
            else {
                return;
            };
            // The outputs and the spill share one copy of the code.
            loop {
                flush_items::<_, C>(starts, room, kept_before, kept, |index| items.skip(index));
                if spill.is_null() || kept_before + kept as usize <= room {
                    break;
                }
                let written = room.saturating_sub(kept_before) as u32;
                (items, kept, kept_before) = (items.skip(written), kept - written, kept_before.saturating_sub(room));
                // This is worked out anew, or it would take a register from the loads all the way to here.
                let tile_len = u32::from(plan.span) * machine::rolled(machine::threads()) / LANES;
                room = plan.scanner.tiles as usize * tile_len as usize - room;
                (starts, spill) = (Starts::carve(spill, room), core::ptr::null_mut());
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
    type Plan = Plan<Sides<T>>;
    const PHASES: &'static [Bounds] = &[bounds::<S, T>(true)];
    const LAYOUT: Fingerprint = layout::<S, T>(T::LAYOUT);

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
        let (Sides { starts: [accepted, rejected], room }, last) = (plan.to, u32::from(plan.span) - 1);
        // SAFETY: an indexed source always yields, the warp has packed all its items, and the outputs have that room.
        unsafe {
            let packed = pack_span::<S, T, true>(&self.0, plan, |item: Option<(bool, T)>| {
                let (is_kept, item) = item.unwrap_unchecked();
                (is_kept, MaybeUninit::new(item))
            });
            let Some(Packed { items, len, kept, positions_before, kept_before }) = packed else { return };
            flush_items::<T, Zipped>(Starts::of(accepted), room[0], kept_before, kept, |index| items.skip(index));
            let rejected_before = positions_before - kept_before;
            let backwards = |index| items.skip(last - index);
            flush_items::<T, Zipped>(Starts::of(rejected), room[1], rejected_before, len - kept, backwards);
        }
    }
}
