//! Where the runs of equal keys, or the segments, start in a warp's span. An item that starts one is a *head*.
//!
//! The heads are a bitmap in shared memory. It stands apart from the staged values, so that the code that scans those is the
//! same for any keys and for offsets.

use core::array::from_fn;
use core::ops::Range;

use super::stage::Stage;
use super::warp;
use crate::machine::{self, LANES, Lane, Registers, Shared};
use crate::op::{BinaryOp, Max, Sum};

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
        let (lane, mut first) = (machine::lane(), 0);
        // SAFETY: every index is inside the span.
        unsafe {
            let mut forced = u32::from(keys.len > 0 && above.is_none_or(|above| !same(&above, &keys.items.read(0))));
            while size_of::<K>() <= 16 && first + ROWS * LANES <= keys.len {
                let own = keys.items.skip(first + lane);
                let pairs: [_; ROWS as usize] = from_fn(|row| match row as u32 * LANES {
                    0 => (keys.items.read((first + lane).saturating_sub(1)), own.read(0)),
                    distance => (own.read(distance - 1), own.read(distance)),
                });
                let mut words: [_; ROWS as usize] = from_fn(|row| {
                    machine::ballot((row > 0 || first + lane > 0) && !same(&pairs[row].0, &pairs[row].1))
                });
                words[0] |= core::mem::replace(&mut forced, machine::rolled(0));
                if lane == 0 {
                    self.0.skip(first / LANES).cast().write(0, words);
                }
                first = machine::rolled(first + ROWS * LANES);
            }
            // The last few rows, and all those of large keys, go one at a time.
            while first < keys.len.next_multiple_of(ROWS * LANES) {
                let inside = (first + lane).min(keys.len - 1);
                let (previous, key) = (keys.items.read(inside.saturating_sub(1)), keys.items.read(inside));
                let word = machine::ballot((first + lane).wrapping_sub(1) < keys.len - 1 && !same(&previous, &key));
                if lane == 0 {
                    self.0.write(first / LANES, word | forced);
                }
                (first, forced) = (machine::rolled(first + LANES), machine::rolled(0));
            }
        }
        machine::warp_barrier();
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

    /// The warp counts the heads among `len` positions.
    ///
    /// # Safety
    /// See the type. [`Self::mark_keys`] has marked so many positions.
    #[inline(always)]
    pub unsafe fn count(self, len: u32) -> u32 {
        // SAFETY: the two methods have the same conditions.
        unsafe { self.combine_words(len, |_, word| word.count_ones(), &Sum) }
    }

    /// The warp finds the last head among `len` positions, or 0 if there is none.
    ///
    /// # Safety
    /// As for [`Self::count`].
    #[inline(always)]
    pub unsafe fn last(self, len: u32) -> u32 {
        // SAFETY: the two methods have the same conditions.
        unsafe { self.combine_words(len, |first, word| word.checked_ilog2().map_or(0, |bit| first + bit), &Max) }
    }

    /// Combines what `value` makes of each word and its first position. The operator commutes, and zero is its identity.
    #[inline(always)]
    unsafe fn combine_words(self, len: u32, value: impl Fn(u32, u32) -> u32, op: &impl BinaryOp<u32>) -> u32 {
        let (mut total, mut row) = (0, machine::lane());
        while row * LANES < len {
            // SAFETY: the row is inside the span.
            total = op.apply(total, value(row * LANES, unsafe { self.0.read(row) }));
            row = machine::rolled(row + LANES);
        }
        machine::shuffle(warp::reduce_full(total, op), Lane::At(0))
    }

    /// The warp lists the positions of its heads, from the row that starts at `*next` on, for as long as the list is sure
    /// to have room. Gives their number, and moves `next` past them.
    ///
    /// # Safety
    /// As for [`Self::count`]. The list is the warp's own, with `room` places, at least 128.
    #[inline(always)]
    pub unsafe fn list(self, next: &mut u32, len: u32, list: Shared<u16>, room: u32) -> u32 {
        let (lane, mut count) = (machine::lane(), 0);
        // SAFETY: the marks go on to a multiple of four rows, and each head has a place of its own below the room.
        unsafe {
            machine::warp_barrier();
            while *next < len && count + ROWS * LANES <= room {
                let mut words = Registers::new();
                self.0.read_group(*next / LANES, ROWS as usize, &mut words, 0);
                if (0..ROWS as usize).fold(0, |any, row| any | words.get(row)) != 0 {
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
                }
                *next += ROWS * LANES;
            }
            machine::warp_barrier();
        }
        count
    }
}
