//! Where the segments of a sort lie. The `unsafe` functions need offsets that have passed their check, and indices that
//! are at most their count.

use crate::indices::AnyIndices;
use crate::search::partition_point;

/// The first index from `low` whose offset is past `position`, or `high`.
#[inline(always)]
pub(super) unsafe fn first_past(offsets: AnyIndices, position: usize, low: usize, high: usize) -> usize {
    // SAFETY: passed on to the caller.
    partition_point(low..high, |index| unsafe { offsets.get(index) } <= position)
}

/// The segment that has items on both sides of `position`, or an empty one there. `past` is the first index whose
/// offset is past the position.
#[inline(always)]
pub(super) unsafe fn across(offsets: AnyIndices, position: usize, past: usize) -> (usize, usize) {
    // SAFETY: both indices are below the count.
    unsafe {
        let start = if past > 0 && past < offsets.count() { offsets.get(past - 1) } else { position };
        if start < position { (start, offsets.get(past)) } else { (position, position) }
    }
}

/// Bit `n` says whether the item at `position + n` is in the segment of the next, among `items` items. `past` is as for
/// [`across`], and the offsets from `high` on are past all the items.
#[inline(always)]
pub(super) unsafe fn links(offsets: AnyIndices, position: usize, items: u32, mut past: usize, high: usize) -> u32 {
    let (mut links, mut from) = (0, 0);
    // SAFETY: every index is below the count.
    unsafe {
        while past < offsets.count() && from < items {
            let end = offsets.get(past);
            let to = (end - position).min(items as usize) as u32;
            if past > 0 {
                links |= !(!0 << (to - 1)) & !0 << from;
            }
            (from, past) = (to, past + 1);
            // There may be any number of empty segments.
            if past < high && offsets.get(past) == end {
                past = first_past(offsets, end, past, high);
            }
        }
    }
    links
}

/// The segment that crosses the start of a tile.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub struct Crossing {
    /// Its first position.
    pub start: usize,
    /// The position after its last.
    pub end: usize,
    /// The first index whose offset is past the start of the tile.
    pub past: usize,
    /// The tile that it starts in.
    pub first_tile: u32,
    /// The passes that make one run of its tiles: zero if no segment crosses.
    pub passes: u32,
}

impl Crossing {
    /// The segment from `start` to `end`, among tiles of so many items.
    #[inline(always)]
    pub fn new(start: usize, end: usize, past: usize, tile: u32) -> Self {
        let tile = tile.max(1);
        let first_tile = (start / tile as usize) as u32;
        let later_tiles = (end.saturating_sub(1) / tile as usize).saturating_sub(first_tile as usize) as u32;
        Self { start, end, past, first_tile, passes: (u32::BITS - later_tiles.leading_zeros()).div_ceil(2) }
    }
}
