//! How the tiles of a pass learn how many keys of each digit come before them: a decoupled look-back for each digit.
//!
//! A tile publishes its own count early, and the running count of all the tiles up to it once it has looked back. It adds up
//! the counts of the tiles before it until it meets a running one. A status is one word, so it needs no fence:
//!
//! ```text
//!   bit 31    bit 30    bits 29..0
//! | PARITY  | RUNNING | count      |
//! ```

use crate::kernels::radix::DIGITS;
use crate::machine::{self, Word};

/// The flag that says that the count includes all the tiles before.
const RUNNING: u32 = 1 << 30;
/// The flag that alternates between passes. Each pass writes every status, so the last pass's show that they are stale,
/// and nothing is cleared in between. The first pass sets it.
const PARITY: u32 = 1 << 31;
/// The most items in one launch, so that a count fits a status.
pub const PORTION: usize = RUNNING as usize - 1;
/// The most tiles back that a thread looks at once.
pub const WINDOW: usize = 8;

/// Nanoseconds between two looks.
const PAUSE: u32 = 100;

/// The status of one digit in one tile.
///
/// For the `unsafe` methods: it is among those that the plan's `statuses` describes, and this thread's alone.
#[derive(Clone, Copy)]
pub(super) struct Status {
    word: *mut u32,
    tile: u32,
    parity: u32,
}

/// All ones if the word has the flag, which is one bit, and otherwise zero. LLVM must not turn this back into a condition.
#[inline(always)]
fn mask_if(word: u32, flag: u32) -> u32 {
    machine::freeze(Word::new(((word << flag.leading_zeros()) as i32 >> 31) as u32))
}

impl Status {
    /// The status of a digit in a tile, during the pass of this number.
    #[inline(always)]
    pub fn new(statuses: *mut u32, tile: u32, digit: u32, step: u32) -> Self {
        let parity = if step.is_multiple_of(2) { PARITY } else { 0 };
        Self { word: statuses.wrapping_add((tile * DIGITS + digit) as usize), tile, parity }
    }

    /// Publishes the tile's own count.
    #[inline(always)]
    pub unsafe fn publish(self, count: u32) {
        // SAFETY: the status is this thread's.
        unsafe {
            machine::store_relaxed_u32(self.word, self.parity | if self.tile == 0 { RUNNING } else { 0 } | count)
        };
    }

    /// The sum of the counts in the tiles before. Publishes the running count.
    ///
    /// The early tiles, which start together, have far to look, and do so a window at a time. The rest go faster one tile at a time:
    /// neighbours then finish together, so the sectors that they share are whole before the cache has to fetch them.
    #[inline(always)]
    pub unsafe fn scan(self, count: u32) -> u32 {
        // SAFETY: the status is this thread's, and only a tile that has others before it looks back.
        unsafe {
            let before = match self.tile {
                0 => 0,
                tile if tile < machine::blocks() => self.look_back::<WINDOW>(),
                _ => self.look_back::<1>(),
            };
            machine::store_relaxed_u32(self.word, self.parity | RUNNING | (before + count));
            before
        }
    }

    #[inline(always)]
    unsafe fn look_back<const AT_ONCE: usize>(self) -> u32 {
        let (mut word, mut before) = (self.word, 0);
        while before < RUNNING {
            // SAFETY: the walk stops at the first tile, before which a window can be read.
            let seen: [u32; AT_ONCE] = core::array::from_fn(|back| unsafe {
                machine::load_relaxed_u32(word.sub((back + 1) * DIGITS as usize))
            });
            // `open` is all ones until the walk has met a stale status or passed a running one, whose flag then ends the loop
            // as part of the sum. Conditions in place of the mask would take more predicate registers than there are.
            let (mut taken, mut open) = (0, u32::MAX);
            for seen in &seen {
                let seen = seen ^ self.parity;
                open &= !mask_if(seen, PARITY);
                (before, taken) = (before + (seen & open), taken + (open & 1));
                open &= !mask_if(seen, RUNNING);
            }
            word = word.wrapping_sub((taken * DIGITS) as usize);
            if taken == 0 {
                machine::pause(PAUSE);
            }
        }
        before - RUNNING
    }
}
