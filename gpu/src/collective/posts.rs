//! Brings one small value from each block to the grid's last block.
//!
//! The usual way is a store, a fence, a ticket, another fence and a load, which are five trips to the L2 cache and take longer than
//! all the rest of a short reduction. Here each 32 bits of a value are posted in a word whose other half shows that they have
//! arrived, so it takes a store and a load. Only the last block waits, so two resident blocks are enough for progress.

use crate::machine::{self, LANES, Registers, Word};
use crate::op::BinaryOp;

/// The most blocks, of which each thread of the last takes [`EACH`].
pub const MOST_BLOCKS: usize = 768;
const EACH: usize = 3;

/// The words of the largest value.
const MOST_WORDS: usize = 2;

/// The memory that the posts take.
pub type Board = [[u64; MOST_BLOCKS]; MOST_WORDS];

/// The upper halves of a posted word.
const NO_VALUE: u64 = 1 << 32;
const VALUE: u64 = 2 << 32;

/// Whether values of this type can be posted.
pub const fn carry<T>() -> bool {
    size_of::<T>() > 0 && size_of::<T>() <= 4 * MOST_WORDS
}

/// A [`Board`] that is all zeros before and after the launch. The grid has at most [`MOST_BLOCKS`], of at least a third as many
/// threads each.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Posts(pub *mut Board);

impl Posts {
    /// For a launch that posts nothing.
    pub const NONE: Self = Self(core::ptr::null_mut());

    /// Whether this is not [`Self::NONE`].
    #[inline(always)]
    pub fn is_used(self) -> bool {
        !self.0.is_null()
    }

    #[inline(always)]
    fn word(self, block: u32, word: usize) -> *mut u64 {
        self.0.cast::<u64>().wrapping_add(word * MOST_BLOCKS + block as usize)
    }

    /// Posts this block's value.
    ///
    /// # Safety
    /// One thread of each block calls this once, with a type that posts [`carry`].
    #[inline(always)]
    pub unsafe fn send<T: Copy>(self, value: Option<T>) {
        let mut registers = Registers::new();
        // SAFETY: one item always fits the registers, and the block's words are on the board.
        unsafe {
            registers.set(0, value.map_or(core::mem::MaybeUninit::zeroed(), core::mem::MaybeUninit::new));
            for word in 0..size_of::<T>().div_ceil(4) {
                let bits = u64::from(machine::freeze(*registers.words().add(word)));
                machine::store_relaxed(
                    self.word(machine::block(), word),
                    bits | if value.is_some() { VALUE } else { NO_VALUE },
                );
            }
        }
    }

    /// Waits for the values of this thread's few consecutive blocks, clears their words, and combines them.
    ///
    /// # Safety
    /// Every thread of the last block calls this once, with the type that was sent.
    #[inline(always)]
    pub unsafe fn receive<T: Copy>(self, op: &impl BinaryOp<T>) -> Option<T> {
        let (first, last) = (machine::thread() * EACH as u32, machine::blocks() - 1);
        if machine::warp() * LANES * EACH as u32 > last {
            return None;
        }
        // SAFETY: the words are on the board, and each of a block that is in the grid has one writer and then one warp as its
        // reader, which clears it after the vote. A value is read once all its words have arrived.
        unsafe {
            let (mut seen, mut tries) = ([[NO_VALUE; MOST_WORDS]; EACH], 0u32);
            loop {
                let mut least = VALUE;
                for (slot, word) in Self::places::<T>() {
                    seen[slot][word] = machine::load_relaxed(self.word(last.min(first + slot as u32), word));
                    least = least.min(seen[slot][word]);
                }
                // The lanes leave together, since a warp that has split is slow to shuffle.
                if machine::ballot(least < NO_VALUE) == 0 {
                    break;
                }
                // A pause looks for a fault, which takes twice as long as a try.
                tries = tries.wrapping_add(1);
                if tries.is_multiple_of(32) {
                    machine::pause(0);
                }
            }
            for (slot, word) in Self::places::<T>() {
                machine::store_if(first + slot as u32 <= last, self.word(first + slot as u32, word), 0u64);
            }
            (0..EACH).fold(None, |folded, slot| {
                let mut registers = Registers::new();
                (0..MOST_WORDS).for_each(|word| *registers.words().add(word) = Word::new(seen[slot][word] as u32));
                op.join(folded, ((first + slot as u32 <= last) & (seen[slot][0] >= VALUE)).then(|| registers.get(0)))
            })
        }
    }

    /// Each of a thread's blocks, with each word of a value.
    #[inline(always)]
    fn places<T>() -> impl Iterator<Item = (usize, usize)> {
        let words = size_of::<T>().div_ceil(4).clamp(1, MOST_WORDS);
        (0..EACH * words).map(move |place| (place / words, place % words))
    }
}
