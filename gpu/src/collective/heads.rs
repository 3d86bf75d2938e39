//! Where the runs of equal keys, or the segments, start in a warp's span. An item that starts one is a *head*.
//!
//! The heads are a bitmap in shared memory. It stands apart from the staged values, so that the code that scans those is the
//! same for any keys and for offsets.

use core::ops::Range;

use super::stage::Stage;
use super::warp;
use crate::op::{Max, Sum};
use crate::simt::{self, LANES, Lane, Registers, Shared};

/// The rows that are marked or listed at once. A row is one position for each lane, and has one word of the bitmap.
const ROWS: u32 = 4;

/// One bit for each position of a warp's span.
///
/// The `unsafe` methods keep inside the span, and need a barrier between a write and another thread's read.
#[derive(Clone, Copy)]
pub struct Heads(pub Shared<u32>);

impl Heads {
    /// The words that [`Self::mark_keys`] may write for a span of so many rows.
    pub const fn words(rows: u32) -> u32 {
        rows.next_multiple_of(ROWS)
    }

    /// The warp marks each of its staged keys that is not the `same` as the one before it. That of the first is `above`,
    /// if there is one. The bits from there up to a multiple of 128 are cleared.
    ///
    /// # Safety
    /// The keys have been loaded. The bitmap has [`Self::words`] words.
    #[inline(always)]
    pub unsafe fn mark_keys<K: Copy>(self, keys: Stage<K>, above: Option<K>, same: &impl Fn(&K, &K) -> bool) {
        let (lane, mut first) = (simt::lane(), 0);
        // SAFETY: every index is cut to those of the span.
        unsafe {
            let starts_run = keys.len > 0 && above.is_none_or(|above| !same(&above, &keys.items.read(0)));
            while first < keys.len {
                let mut words = [0; ROWS as usize];
                for row in 0..if size_of::<K>() <= 16 { ROWS } else { simt::rolled(ROWS) } {
                    let index = first + row * LANES + lane;
                    let inside = index.min(keys.len - 1);
                    let (previous, key) = (keys.items.read(inside.saturating_sub(1)), keys.items.read(inside));
                    let word = simt::ballot(index.wrapping_sub(1) < keys.len - 1 && !same(&previous, &key));
                    words = [words[1], words[2], words[3], word];
                }
                words[0] |= u32::from(starts_run & (first == 0));
                if lane == 0 {
                    self.0.skip(first / LANES).cast().write(0, words);
                }
                first += ROWS * LANES;
            }
        }
        simt::warp_barrier();
    }

    /// The bits from `index` to the end of its word.
    ///
    /// # Safety
    /// See the type.
    #[inline(always)]
    pub unsafe fn from(self, index: u32) -> u32 {
        // SAFETY: the caller keeps inside the span.
        (unsafe { self.0.read(index / LANES) }) >> (index % LANES)
    }

    /// The first head in a range, or its end.
    ///
    /// # Safety
    /// See the type.
    #[inline(always)]
    pub unsafe fn first_in(self, Range { mut start, end }: Range<u32>) -> u32 {
        while start < end {
            // SAFETY: the caller keeps inside the span.
            match unsafe { self.from(start) } {
                0 => start = (start | (LANES - 1)) + 1,
                bits => return end.min(start + bits.trailing_zeros()),
            }
        }
        end
    }

    /// The warp counts the heads among `len` positions, and finds the last one, which is 0 if there is none.
    ///
    /// # Safety
    /// See the type. [`Self::mark_keys`] has marked so many positions.
    #[inline(always)]
    pub unsafe fn count_and_last(self, len: u32) -> (u32, u32) {
        let (mut count, mut last, mut row) = (0, 0, simt::lane());
        while row * LANES < len {
            // SAFETY: the row is inside the span.
            let word = unsafe { self.0.read(row) };
            count += word.count_ones();
            last = word.checked_ilog2().map_or(last, |bit| row * LANES + bit);
            row += LANES;
        }
        simt::shuffle((warp::reduce_full(count, &Sum), warp::reduce_full(last, &Max)), Lane::At(0))
    }

    /// The warp lists the positions of its heads, from the row that starts at `*next` on, for as long as the list is sure
    /// to have room. Gives their number, and moves `next` past them.
    ///
    /// # Safety
    /// As for [`Self::count_and_last`]. The list is the warp's own, with `room` places, at least 128.
    #[inline(always)]
    pub unsafe fn list(self, next: &mut u32, len: u32, list: Shared<u16>, room: u32) -> u32 {
        let (lane, mut count) = (simt::lane(), 0);
        // SAFETY: the marks go on to a multiple of four rows, and each head has a place of its own below the room.
        unsafe {
            simt::warp_barrier();
            while *next < len && count + ROWS * LANES <= room {
                let mut words = Registers::new();
                self.0.read_group(*next / LANES, ROWS as usize, &mut words, 0);
                for row in 0..ROWS {
                    let word = words.get(row as usize);
                    if word >> lane & 1 == 1 {
                        list.write(
                            count + (word & warp::lanes_before()).count_ones(),
                            (*next + row * LANES + lane) as u16,
                        );
                    }
                    count += word.count_ones();
                }
                *next += ROWS * LANES;
            }
            simt::warp_barrier();
        }
        count
    }
}
