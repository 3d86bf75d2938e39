//! What the hash tables share: how a key becomes a tag, and where the search for a tag starts.
//!
//! Every table is open-addressed, with linear probing. A slot starts with a *tag* of 4 or 8 bytes, which is zero if the slot is empty.
//!
//! | Key | Its *word* | The slot |
//! |---|---|---|
//! | Up to 8 bytes, compared by value | The key's own bits | Has the word as its tag, and no other copy of the key |
//! | Longer, or with a user's hash | A hash whose two low bits are set | Has the word as its tag, and stores the key beside that |
//!
//! The word zero would look like an empty slot. So a table has one *side slot* after the others, in which that word has the tag 1.

use core::hash::Hasher;

use crate::kernel::Element;

pub mod key;
pub mod map;
pub mod option;

/// The odd multiplier of a table's hash function.
#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct Seed(u64);

impl Seed {
    /// The seed that some random bits make.
    #[inline(always)]
    pub const fn new(bits: u64) -> Self {
        Self(bits | 1)
    }

    /// A bijection whose high bits depend on all of the word's. One multiplication alone would map some arithmetic progressions onto
    /// a few clusters.
    #[inline(always)]
    pub fn mix(self, word: u64) -> u64 {
        let product = word.wrapping_mul(self.0);
        (product ^ product >> 32).wrapping_mul(self.0)
    }

    /// A hash of 32 bits, which takes fewer instructions for a word that has only so many.
    #[inline(always)]
    pub fn hash(self, word: u64, is_wide: bool) -> u32 {
        if is_wide {
            return (self.mix(word) >> 32) as u32;
        }
        let product = (word as u32).wrapping_mul(self.0 as u32);
        (product ^ product >> 16).wrapping_mul((self.0 >> 32) as u32 | 1)
    }

    /// Some random bits.
    #[inline(always)]
    pub fn salt(self) -> u32 {
        (self.0 >> 16) as u32
    }
}

/// Scales a hash to a number below `len`. Past 2^32 not every number comes, which only lengthens the searches of a very large table.
#[inline(always)]
pub fn scale(hash: u32, len: usize) -> usize {
    crate::machine::wide_product(hash, len as u32).1 as usize + hash as usize * (len >> 32)
}

/// The slot at which the search for a word starts, and the tag that it looks for. `home` is the word's scaled hash.
#[inline(always)]
pub fn start(word: u64, home: usize, slots: usize) -> (usize, u64) {
    if word == 0 { (slots, 1) } else { (home, word) }
}

/// [`scale`] for a hash of 64 bits.
#[inline(always)]
pub fn scale_wide(hash: u64, len: usize) -> usize {
    ((u128::from(hash) * len as u128) >> 64) as usize
}

/// The seeded [`Hasher`] that a user's hash function writes a key to.
#[derive(Clone)]
pub struct KeyHasher {
    state: u64,
    seed: Seed,
}

/// Shows nothing, since the seed is what keeps an input from being made to collide.
impl core::fmt::Debug for KeyHasher {
    fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        formatter.debug_struct("KeyHasher").finish_non_exhaustive()
    }
}

impl KeyHasher {
    /// The word of a key that is stored, from what `feed` writes of it.
    #[inline(always)]
    fn word(seed: Seed, feed: impl FnOnce(&mut Self)) -> u64 {
        let mut hasher = Self { state: seed.0, seed };
        feed(&mut hasher);
        hasher.state | 3
    }
}

impl Hasher for KeyHasher {
    #[inline(always)]
    fn finish(&self) -> u64 {
        self.state
    }

    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        // The leading 1 keeps the length in the word, and says when that has seven bytes.
        let mut word = 1u64;
        for &byte in bytes {
            word = word << 8 | u64::from(byte);
            if word >> 56 != 0 {
                self.write_u64(core::mem::replace(&mut word, 1));
            }
        }
        self.write_u64(word);
    }

    #[inline(always)]
    fn write_u8(&mut self, number: u8) {
        self.write_u64(number.into());
    }

    #[inline(always)]
    fn write_u16(&mut self, number: u16) {
        self.write_u64(number.into());
    }

    #[inline(always)]
    fn write_u32(&mut self, number: u32) {
        self.write_u64(number.into());
    }

    #[inline(always)]
    fn write_u64(&mut self, number: u64) {
        self.state = self.seed.mix(self.state ^ number);
    }

    #[inline(always)]
    fn write_usize(&mut self, number: usize) {
        self.write_u64(number as u64);
    }
}
