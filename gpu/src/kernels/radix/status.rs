//! How the tiles of a pass learn how many keys of each digit come before them: a decoupled look-back for each digit.
//!
//! A status is one word, a count under two flags. A tile publishes its own count early, and a running one once it has
//! looked back.

use super::DIGITS;
use crate::simt::{self, Word};

/// The flag that says that the count includes all the tiles before.
const RUNNING: u32 = 1 << 30;
/// The flag that alternates between passes. Each pass writes every status, so the last pass's show that they are stale,
/// and nothing is cleared in between. The first pass sets it.
pub(super) const PARITY: u32 = 1 << 31;
/// The most items in one launch, so that a count fits a status.
pub const PORTION: usize = RUNNING as usize - 1;
/// The most tiles back that a thread looks at once.
pub const WINDOW: usize = 8;

/// Nanoseconds between two looks.
const PAUSE: u32 = 100;

/// The status of one digit in one tile.
///
/// For the `unsafe` methods: it is among those that [`super::Plan::statuses`] describes, and this thread's alone.
#[derive(Clone, Copy)]
pub(super) struct Status {
    pub word: *mut u32,
    pub tile: u32,
    pub parity: u32,
}

impl Status {
    /// Publishes the tile's own count.
    #[inline(always)]
    pub unsafe fn publish(self, count: u32) {
        // SAFETY: passed on to the caller.
        unsafe { simt::store_relaxed_u32(self.word, self.parity | if self.tile == 0 { RUNNING } else { 0 } | count) };
    }

    /// The sum of the counts in the tiles before. Publishes the running count.
    ///
    /// The early tiles, which start together, have far to look, and do so a window at a time. The rest go faster one tile at a time:
    /// neighbours then finish together, so the sectors that they share are whole before the cache has to fetch them.
    #[inline(always)]
    pub unsafe fn scan(self, count: u32) -> u32 {
        // SAFETY: passed on to the caller.
        unsafe {
            let before = match self.tile {
                0 => 0,
                tile if tile < simt::blocks() => self.look_back::<WINDOW>(),
                _ => self.look_back::<1>(),
            };
            simt::store_relaxed_u32(self.word, self.parity | RUNNING | (before + count));
            before
        }
    }

    #[inline(always)]
    unsafe fn look_back<const AT_ONCE: usize>(self) -> u32 {
        let (mut word, mut before) = (self.word, 0);
        while before < RUNNING {
            // SAFETY: the walk stops at the first tile, before which a window can be read.
            let seen: [u32; AT_ONCE] =
                core::array::from_fn(|back| unsafe { simt::load_relaxed_u32(word.sub((back + 1) * DIGITS as usize)) });
            // All ones while the walk goes on. Conditions would take more predicate registers than there are.
            let (mut taken, mut open) = (0, u32::MAX);
            let spread = |flag: u32| simt::freeze(Word::new((flag as i32 >> 31) as u32));
            for seen in &seen {
                let seen = seen ^ self.parity;
                open &= !spread(seen);
                (before, taken) = (before + (seen & open), taken + (open & 1));
                open &= !spread(seen << 1);
            }
            word = word.wrapping_sub((taken * DIGITS) as usize);
            if taken == 0 {
                simt::pause(PAUSE);
            }
        }
        before - RUNNING
    }
}
