//! Where the tiles start in the merge of the offsets and the items, in which an offset comes just before the item that it
//! points to.

use core::ops::Range;

use crate::collective::warp;
use crate::indices::{AnyIndices, Segments};
use crate::machine;
use crate::search::partition_point;

/// How many offsets and how many items come before a tile.
pub type Corner = [usize; 2];

/// How the merged sequence is cut into tiles.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Shares {
    /// The steps of the merge that a tile takes.
    pub steps: usize,
    /// The steps that an offset counts as. It may be 0 only for even segments.
    pub weight: u32,
    /// A tile starts at a multiple of this power of two where it can.
    pub alignment: u32,
    /// The number of tiles.
    pub tiles: usize,
    /// One more than there are tiles. If this is null each tile searches for its own, which saves a launch.
    pub corners: *mut Corner,
}

/// The corner that so many steps of the merge lead to, whose number of offsets is in `among` or its end. If `BY_WARP`, all the
/// lanes search together.
///
/// # Safety
/// The offsets have passed their check, and the range is inside them.
#[inline(always)]
pub unsafe fn corner<const BY_WARP: bool>(
    (offsets, among): (&AnyIndices, Range<usize>),
    len: usize,
    steps: usize,
    weight: usize,
) -> Corner {
    // SAFETY: the search keeps below the count.
    let offset = |at| if at < offsets.count() { unsafe { offsets.get(at) } } else { len };
    let is_taken = |at: usize| offset(at).saturating_add((at + 1) * weight) <= steps;
    let taken = if BY_WARP { warp::partition_point(among, is_taken) } else { partition_point(among, is_taken) };
    [taken, (steps - taken * weight).min(offset(taken))]
}

impl Shares {
    #[inline(always)]
    unsafe fn search<const BY_WARP: bool>(
        self,
        offsets: &AnyIndices,
        among: Range<usize>,
        len: usize,
        tile: usize,
    ) -> Corner {
        // SAFETY: the caller gives a range inside the offsets.
        unsafe {
            let [taken, item] = corner::<BY_WARP>((offsets, among), len, tile * self.steps, self.weight as usize);
            let floor = taken.checked_sub(1).map_or(0, |last| offsets.get(last));
            let aligned = if item == len { item } else { item & !(self.alignment as usize - 1) };
            [taken, aligned.max(floor)]
        }
    }

    /// Checks the offsets into `len` items, and stores the corners if there is a place for them.
    ///
    /// # Safety
    /// The grid has a thread for each corner that is to be stored.
    #[inline(always)]
    pub(super) unsafe fn prepare(self, segments: &Segments, len: usize) {
        let (offsets, tile) = (segments.offsets(), machine::grid_thread());
        // SAFETY: each position is below the count. What a search finds in bad offsets is never used.
        unsafe {
            if tile <= self.tiles && !self.corners.is_null() {
                machine::store(self.corners.add(tile), self.search::<false>(offsets, 0..offsets.count(), len, tile));
            }
            let mut position = tile;
            while position < segments.to_check() {
                offsets.check_offset(position, len);
                position += machine::blocks() as usize * machine::threads() as usize;
            }
        }
    }

    /// A warp searches for the corners before and after a tile.
    ///
    /// # Safety
    /// The offsets into `len` items have passed their check.
    #[inline(always)]
    pub(super) unsafe fn search_around(self, offsets: &AnyIndices, len: usize, tile: usize) -> [Corner; 2] {
        machine::mark("searched corners");
        // SAFETY: both ranges are inside the offsets.
        unsafe {
            // Where offsets have no weight they are even, and a division leaves two to choose from.
            let among = |tile: usize, Range { start, end }| match self.weight {
                0 => {
                    let start = (tile * self.steps / offsets.get(1).max(1)).min(offsets.count());
                    start..offsets.count().min(start + 2)
                }
                _ => start..offsets.count().min(end),
            };
            let first = self.search::<true>(offsets, among(tile, 0..usize::MAX), len, tile);
            [first, self.search::<true>(offsets, among(tile + 1, first[0]..first[0] + self.steps), len, tile + 1)]
        }
    }

    /// [`Self::search_around`], unless the corners have been stored.
    ///
    /// # Safety
    /// As for that, and the tile is one of the plan's.
    #[inline(always)]
    pub(super) unsafe fn around(self, offsets: &AnyIndices, len: usize, tile: usize) -> [Corner; 2] {
        // SAFETY: the earlier phase stored a corner on each side of every tile.
        unsafe {
            if self.corners.is_null() {
                return self.search_around(offsets, len, tile);
            }
            machine::mark("stored corners");
            machine::load(self.corners.add(tile).cast())
        }
    }

    /// About where the items of a tile start, which may be past the last tile.
    ///
    /// # Safety
    /// The corners have been stored, if there is a place for them.
    #[inline(always)]
    pub(super) unsafe fn first_item(self, tile: usize) -> usize {
        if self.corners.is_null() {
            tile * self.steps
        } else {
            // SAFETY: there is one more corner than tiles.
            unsafe { machine::load(self.corners.add(tile.min(self.tiles)))[1] }
        }
    }
}
