//! A warp's span of items in shared memory: read and written coalesced, and worked on by each lane as one unbroken run.
//!
//! Runs are an odd number of 16-byte groups long, so that lanes meet no bank conflicts. Their length is not a constant:
//! the same short loops serve whole tiles, the last one, and the smaller tiles of small inputs.

use core::ops::Range;

use crate::simt::{self, LANES, Registers, Shared};
use crate::sink::Sink;
use crate::slice::SliceMut;
use crate::source::{Batch, IndexedSource, Shape, width_for};

/// Loads that a lane has in flight, unless that would be more than 32 items.
const ROWS: usize = 8;
/// The largest item that can be staged.
pub const MAX_ITEM_BYTES: usize = 1024;

/// One warp's part of a tile.
#[derive(Clone, Copy)]
pub struct Stage<T> {
    /// The warp's items.
    pub items: Shared<T>,
    /// How many of the tile's items come before them.
    pub offset: u32,
    /// How many there are.
    pub len: u32,
    run: u32,
}

impl<T: Copy> Stage<T> {
    /// Items that move together. A run is a multiple of this.
    pub const GROUP: u32 = {
        assert!(size_of::<T>() <= MAX_ITEM_BYTES, "an item of a scan is at most 1024 bytes");
        width_for(size_of::<T>()) as u32
    };

    /// This warp's part of a tile of `len` items, in runs of `run`.
    #[inline(always)]
    pub fn new(tile: Shared<T>, len: u32, run: u32) -> Self {
        let offset = simt::warp() * LANES * run;
        Self { items: tile.skip(offset), offset, len: len.saturating_sub(offset).min(LANES * run), run }
    }

    /// The run of a lane.
    #[inline(always)]
    pub fn run_of(self, lane: u32) -> Range<u32> {
        (lane * self.run).min(self.len)..((lane + 1) * self.run).min(self.len)
    }

    /// Reads the warp's part of the tile that starts at position `start`.
    ///
    /// # Safety
    /// The source has passed its check and has those positions. The tile's shared memory is free.
    #[inline(always)]
    pub unsafe fn load<S: IndexedSource<Item = T>>(self, source: &S, start: usize) {
        let (shape, row, lane) = (
            const {
                Shape::with_width::<S, T>(
                    Self::GROUP as usize,
                    if Self::GROUP <= 4 { ROWS } else { 32 / Self::GROUP as usize },
                )
            },
            Self::GROUP * LANES,
            simt::lane(),
        );
        let (start, mut done) = (start + self.offset as usize, 0);
        // SAFETY: every index is below the length, and has one lane.
        unsafe {
            while self.len - done >= row {
                let live = ((self.len - done) / row).min(shape.rows as u32);
                let batch = Batch { live, ..shape.striped(start + done as usize, lane, LANES) };
                let (fetched, to) = (source.fetch(batch), self.items.skip(done + lane * Self::GROUP));
                batch.each_row(|first| {
                    let mut group = Registers::new();
                    batch.each_in_row(first, |entry| group.set(entry.column, source.unpack_indexed(&fetched, entry)));
                    to.write_group(first.row as u32 * row, shape.width, &group, 0);
                });
                done += live * row;
            }
            let mut index = done + lane;
            while index < self.len {
                self.items.write(index, source.indexed_at(start + index as usize));
                index += LANES;
            }
        }
        simt::warp_barrier();
    }

    /// Writes what `project` makes of the warp's items to the tile that starts at `output`.
    ///
    /// # Safety
    /// The items have been loaded, and the output has room for the tile.
    #[inline(always)]
    pub unsafe fn store<U: crate::Element>(self, output: *mut U, project: impl Fn(T) -> U) {
        let (shape, row, lane) = (Shape { width: Self::GROUP as usize, rows: 1 }, Self::GROUP * LANES, simt::lane());
        simt::warp_barrier();
        // SAFETY: every index is below the length, and has one lane.
        unsafe {
            let (output, mut done) =
                (SliceMut::from_raw_parts(output.wrapping_add(self.offset as usize), self.len as usize), 0);
            if const { Self::GROUP as usize <= Registers::<U>::CAPACITY }
                && Registers::is_aligned(output.as_ptr(), shape.width)
            {
                while self.len - done >= row {
                    let (index, mut group, mut projected) =
                        (done + lane * Self::GROUP, Registers::new(), Registers::new());
                    self.items.read_group(index, shape.width, &mut group, 0);
                    (0..shape.width).for_each(|slot| projected.set(slot, project(group.get(slot))));
                    projected.store(0, shape.width, output.as_ptr().add(index as usize));
                    done += row;
                }
            }
            let mut index = done + lane;
            while index < self.len {
                output.put(index as usize, project(self.items.read(index)));
                index += LANES;
            }
        }
    }

    /// Visits a range of this lane's run in order. If `WRITES`, each item is replaced by what `visit` leaves there.
    ///
    /// # Safety
    /// The items have been loaded, and no other lane is changing them.
    #[inline(always)]
    pub unsafe fn walk<const WRITES: bool>(
        self,
        Range { start: mut index, end }: Range<u32>,
        mut visit: impl FnMut(&mut T),
    ) {
        let width = Self::GROUP as usize;
        // SAFETY: every index is inside the range, and a group starts at a multiple of its width.
        unsafe {
            while index < end {
                while index.is_multiple_of(Self::GROUP) && end - index >= Self::GROUP {
                    let mut group = Registers::new();
                    self.items.read_group(index, width, &mut group, 0);
                    for slot in 0..width {
                        let mut item = group.get(slot);
                        visit(&mut item);
                        group.set(slot, item);
                    }
                    if WRITES {
                        self.items.write_group(index, width, &group, 0);
                    }
                    index += Self::GROUP;
                }
                if Self::GROUP > 1 && index < end {
                    let mut item = self.items.read(index);
                    visit(&mut item);
                    if WRITES {
                        self.items.write(index, item);
                    }
                    index += 1;
                }
            }
        }
    }

    /// Combines a range of this lane's run.
    ///
    /// # Safety
    /// As for [`Self::walk`].
    #[inline(always)]
    pub unsafe fn fold(self, range: Range<u32>, op: &impl crate::op::BinaryOp<T>) -> Option<T> {
        let mut folded = None;
        // SAFETY: passed on to the caller.
        unsafe { self.walk::<false>(range, |item| folded = Some(op.after(folded, *item))) };
        folded
    }
}

/// How an input is cut into tiles, one for each block.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct StageTiling {
    /// Items per thread: a multiple of [`Stage::GROUP`].
    pub run: u32,
    /// How many tiles ahead to prefetch.
    pub ahead: u32,
}

impl StageTiling {
    /// The most threads in a block.
    pub const THREADS: u32 = 128;

    /// The launch bounds of a kernel that stages `T`s. With built-in sums of 4 and 8 bytes, few enough registers that
    /// `lean` blocks fit; with anything else, enough not to spill, since the L1 cache has been given to shared memory.
    pub const fn bounds<T>(is_plain: bool, lean: u32) -> crate::program::Bounds {
        let blocks = match size_of::<T>() {
            4 | 8 if is_plain => lean,
            4..=8 => 4,
            _ => 2,
        };
        crate::program::Bounds { threads: Self::THREADS, blocks }
    }

    /// Takes this block's tile and loads it. Gives its number, its first position and this warp's part.
    ///
    /// # Safety
    /// Every thread calls this once, and the grid has one block per tile. The source has passed its check, and `items`
    /// has room for a tile.
    #[inline(always)]
    pub unsafe fn load<S: IndexedSource<Item: Copy>>(
        self,
        source: &S,
        lookback: super::lookback::Lookback,
        items: Shared<S::Item>,
    ) -> (u32, usize, Stage<S::Item>) {
        let tile_len = self.run * simt::threads();
        crate::source::prefetch(source, (simt::block() + self.ahead) as usize * tile_len as usize, tile_len, 64);
        // SAFETY: passed on to the caller, and the length is cut to the source's.
        unsafe {
            let tile = lookback.next_tile();
            let start = tile as usize * tile_len as usize;
            let stage = Stage::new(items, (source.positions() - start).min(tile_len as usize) as u32, self.run);
            stage.load(source, start);
            (tile, start, stage)
        }
    }
}
