//! A warp's span of items in shared memory: read and written coalesced, and worked on by each lane as one unbroken run.
//!
//! Runs are an odd number of 16-byte groups long, so that lanes meet no bank conflicts. Their length is not a constant:
//! the same short loops serve whole tiles, the last one, and the smaller tiles of small inputs.

use core::mem::MaybeUninit;
use core::ops::Range;

use super::heads::Heads;
use crate::machine::{self, LANES, Registers, Shared};
use crate::op::BinaryOp;
use crate::sink::{self, Sink};
use crate::slice::SliceMut;
use crate::source::{self, Batch, IndexedSource, Shape, width_for};

/// Loads that a lane has in flight, unless that would be more than 32 items.
const ROWS: usize = 8;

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
    pub const GROUP: u32 = width_for(size_of::<T>()) as u32;

    /// The groups that a lane reads before it looks at the first. Beside the other blocks' stores, a read of shared memory
    /// takes over a hundred cycles.
    const GROUPS_AT_ONCE: usize = match size_of::<T>() {
        2 => 2,
        4 | 8 | 16 => 4,
        _ => 1,
    };

    /// This warp's part of a tile of `len` items, in runs of `run`.
    #[inline(always)]
    pub fn new(tile: Shared<T>, len: u32, run: u32) -> Self {
        let offset = machine::warp() * LANES * run;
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
        // SAFETY: the two methods have the same conditions.
        unsafe { self.begin_load(source, start) };
        end_loads();
    }

    /// [`Self::load`], but the items are there only after [`end_loads`]. So several stages can be filled at once.
    ///
    /// # Safety
    /// As for [`Self::load`].
    #[inline(always)]
    pub unsafe fn begin_load<S: IndexedSource<Item = T>>(self, source: &S, start: usize) {
        let (start, mut array) = (start + self.offset as usize, core::ptr::null());
        source.arrays(start, &mut |address, _| array = address);
        // SAFETY: every index is below the length, and has one lane.
        unsafe {
            let done = if const { S::IS_ARRAY && size_of::<T>() > 0 }
                && machine::is_sm_90()
                && array.addr().is_multiple_of(16)
            {
                self.copy_groups(array)
            } else {
                self.load_groups(source, start)
            };
            if done + machine::lane() < self.len {
                self.items.write(done + machine::lane(), source.indexed_at(start + (done + machine::lane()) as usize));
            }
        }
    }

    /// Copies all but the last few items from an aligned array, with the whole span in flight at once. Gives their number.
    #[inline(always)]
    unsafe fn copy_groups(self, array: *const u8) -> u32 {
        let together = const { (16 / machine::piece_bytes(size_of::<T>())) as u32 };
        let (count, mut offset) = (self.len / together * together, machine::lane() * 16);
        machine::mark("asynchronous copy");
        while offset < count * size_of::<T>() as u32 {
            // SAFETY: these items are whole 16-byte pieces, and a span starts on a multiple of 32 bytes.
            unsafe { machine::copy_async(self.items.address(0) + offset, array.add(offset as usize)) };
            offset += LANES * 16;
        }
        count
    }

    /// Loads the whole groups by way of registers. Gives their number of items.
    #[inline(always)]
    unsafe fn load_groups<S: IndexedSource<Item = T>>(self, source: &S, start: usize) -> u32 {
        let shape = const {
            Shape::with_width::<S, T>(
                Self::GROUP as usize,
                if Self::GROUP <= 4 { ROWS } else { 32 / Self::GROUP as usize },
            )
        };
        let (groups, mut group) = (self.len / Self::GROUP, machine::lane());
        while group < groups {
            let live = (groups - group).div_ceil(LANES).min(shape.rows as u32);
            let batch = Batch { live, ..shape.striped(start, group, LANES) };
            // SAFETY: the live rows are groups of the span.
            unsafe {
                let (fetched, to) = (source.fetch(batch), self.items.skip(group * Self::GROUP));
                batch.each_row(|first| {
                    let mut items = Registers::new();
                    batch.each_in_row(first, |entry| items.set(entry.column, source.unpack_indexed(&fetched, entry)));
                    to.write_group(first.row as u32 * Self::GROUP * LANES, shape.width, &items, 0);
                });
            }
            group += shape.rows as u32 * LANES;
        }
        groups * Self::GROUP
    }

    /// Writes what `project` makes of the warp's items to the tile that starts at `output`.
    ///
    /// # Safety
    /// The items have been loaded and are not read again, and the output has room for the tile.
    #[inline(always)]
    pub unsafe fn store<U: crate::Element>(self, output: *mut U, project: impl Fn(T) -> U) {
        let (shape, row, lane) = (Shape { width: Self::GROUP as usize, rows: 1 }, Self::GROUP * LANES, machine::lane());
        machine::warp_barrier();
        // SAFETY: every index is below the length, and has one lane.
        unsafe {
            let (output, mut done) =
                (SliceMut::from_raw_parts(output.wrapping_add(self.offset as usize), self.len as usize), 0);
            if const { Self::GROUP as usize <= Registers::<U>::CAPACITY }
                && Registers::is_aligned(output.as_ptr(), shape.width)
            {
                // Groups that take several stores go back to their own row of the stage, from which the stores coalesce.
                while const { sink::is_staged(Self::GROUP as usize * size_of::<U>()) && size_of::<U>() <= size_of::<T>() }
                    && done + row <= self.len
                {
                    let (mut group, batch) = (Registers::new(), shape.striped(done as usize, lane, LANES));
                    self.items.read_group(done + lane * Self::GROUP, shape.width, &mut group, 0);
                    output.put_staged(batch, self.items.skip(done).cast(), |slot| project(group.get(slot)));
                    done += row;
                }
                let mut index = done + lane * Self::GROUP;
                done = self.len / Self::GROUP * Self::GROUP;
                while index < done {
                    let (mut group, mut projected) = (Registers::new(), Registers::new());
                    self.items.read_group(index, shape.width, &mut group, 0);
                    (0..shape.width).for_each(|slot| projected.set(slot, project(group.get(slot))));
                    projected.store(0, shape.width, output.as_ptr().add(index as usize));
                    index += row;
                }
            }
            let mut index = done + lane;
            while index < self.len {
                output.put(index as usize, project(self.items.read(index)));
                index += LANES;
            }
        }
    }

    /// Visits this lane's run in order, and says of each item whether it is a head. The first is one if `starts_anew`. If
    /// `WRITES`, each item is replaced by what `visit` leaves there.
    ///
    /// # Safety
    /// The items have been loaded and the heads marked, and no other lane is changing them.
    #[inline(always)]
    pub unsafe fn walk<const WRITES: bool>(
        self,
        Range { start: mut index, end }: Range<u32>,
        (heads, starts_anew): (Option<Heads>, bool),
        mut visit: impl FnMut(&mut T, bool),
    ) {
        let (width, mut forced) = (Self::GROUP as usize, u32::from(starts_anew));
        // SAFETY: every index is inside the run, which starts at a multiple of the width. So does each group, whose bits
        // are therefore in one word.
        unsafe {
            // If LLVM could see that only the first group is forced, it would peel that off, and the loop would stay rolled.
            let mut bits_from = |index| {
                core::mem::replace(&mut forced, machine::rolled(0)) | heads.map_or(0, |heads| heads.from(index))
            };
            while index + Self::GROUP <= end {
                let (mut items, mut bits) = (Registers::new(), [0; 4]);
                let groups = ((end - index) / Self::GROUP).min(Self::GROUPS_AT_ONCE as u32);
                let is_live = |group: usize| group == 0 || (group as u32) < groups;
                for group in 0..Self::GROUPS_AT_ONCE {
                    let first = if is_live(group) { index + group as u32 * Self::GROUP } else { index };
                    self.items.read_group(first, width, &mut items, group * width);
                    bits[group % 4] =
                        if group == 0 { bits_from(first) } else { heads.map_or(0, |heads| heads.from(first)) };
                }
                for group in 0..Self::GROUPS_AT_ONCE {
                    if is_live(group) {
                        for slot in 0..width {
                            let mut item = items.get(group * width + slot);
                            let may_be_head = heads.is_some() || group + slot == 0;
                            visit(&mut item, may_be_head && bits[group % 4] >> slot & 1 == 1);
                            items.set(group * width + slot, item);
                        }
                        if WRITES {
                            self.items.write_group(index + group as u32 * Self::GROUP, width, &items, group * width);
                        }
                    }
                }
                index += groups.max(1) * Self::GROUP;
            }
            // A tile's last items need no speed. The test with the group's size keeps the loop from being unrolled.
            while index < end && end - index < Self::GROUP {
                let mut item = self.items.read(index);
                visit(&mut item, bits_from(index) & 1 == 1);
                if WRITES {
                    self.items.write(index, item);
                }
                index = machine::rolled(index + 1);
            }
        }
    }

    /// Combines this lane's run from its last head on. If `SCANS`, each item is replaced by the total up to it.
    ///
    /// # Safety
    /// As for [`Self::walk`].
    #[inline(always)]
    pub unsafe fn fold<const SCANS: bool>(
        self,
        run: Range<u32>,
        heads: Option<Heads>,
        op: &impl BinaryOp<T>,
    ) -> Option<T> {
        let (mut total, has_items) = (MaybeUninit::uninit(), !run.is_empty());
        // SAFETY: the first item counts as a head, and sets the total.
        unsafe {
            self.walk::<SCANS>(run, (heads, true), |item, is_head| {
                *item = *total.write(if is_head { *item } else { op.apply(total.assume_init(), *item) });
            });
            has_items.then(|| total.assume_init())
        }
    }

    /// Completes what [`Self::fold`] has left in the last item of `lead`, the part of this lane's run before its first
    /// head, with what came before the run.
    ///
    /// # Safety
    /// As for [`Self::walk`].
    #[inline(always)]
    pub unsafe fn carry_into(self, lead: Range<u32>, before: Option<T>, op: &impl BinaryOp<T>) {
        if let Some(before) = before.filter(|_| !lead.is_empty()) {
            // SAFETY: the item is in this lane's run.
            unsafe { self.items.write(lead.end - 1, op.apply(before, self.items.read(lead.end - 1))) };
        }
    }
}

/// Waits until the warp's stages have their items.
#[inline(always)]
pub fn end_loads() {
    machine::wait_for_copies();
    machine::warp_barrier();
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

    /// The launch bounds of a kernel that stages `T`s. With a built-in operator, few enough registers that shared memory
    /// alone limits the resident blocks; with anything else, enough not to spill, since the L1 cache has been given to
    /// shared memory.
    pub const fn bounds<T>(is_built_in: bool) -> crate::program::Bounds {
        assert!(size_of::<T>() <= 1024, "an item of a scan is at most 1024 bytes");
        let blocks = match size_of::<T>() {
            4 if is_built_in => 7,
            ..=16 if is_built_in => 6,
            4..=8 => 4,
            _ => 2,
        };
        crate::program::Bounds { threads: Self::THREADS, blocks }
    }

    /// The block starts to bring a later tile into the L2 cache. This goes by the block's number, which is close to its
    /// tile's and is known without waiting for a ticket.
    #[inline(always)]
    pub fn prefetch(self, source: &impl IndexedSource) {
        let tile_len = self.run * machine::threads();
        source::prefetch_bulk(source, (machine::block() + self.ahead) as usize * tile_len as usize, tile_len);
    }

    /// The first position of one of the tiles of `len` items, and this warp's part of it, which goes to `items`.
    #[inline(always)]
    pub fn stage<T: Copy>(self, tile: u32, len: usize, items: Shared<T>) -> (usize, Stage<T>) {
        let tile_len = (self.run * machine::threads()) as usize;
        let start = tile as usize * tile_len;
        (start, Stage::new(items, (len - start).min(tile_len) as u32, self.run))
    }
}
