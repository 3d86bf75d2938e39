//! The Feistel network behind [`Random::permuted`].

use crate::random::Random;

/// A permutation of the least power of four that is at least a length. It works on the two halves of an index's bits.
#[derive(Clone, Copy)]
pub struct Network {
    /// The bits in a half.
    half: u32,
    mask: u32,
    first_key: u32,
    key_step: u32,
}

impl Network {
    /// The rounds of one pass, which are an even number.
    pub const ROUNDS: u32 = 12;

    /// The network for a length above zero.
    #[inline(always)]
    pub fn new(random: Random, len: usize) -> Self {
        // Halves of fewer than four bits would mix poorly.
        let half = (usize::BITS - (len - 1).leading_zeros()).div_ceil(2).max(4);
        let (mask, [first_key, key_step, ..]) = (u32::MAX >> (32 - half), random.bits(usize::MAX));
        Self { half, mask, first_key, key_step }
    }

    /// The high and the low half of an index.
    #[inline(always)]
    pub fn halves(self, index: usize) -> (u32, u32) {
        ((index >> self.half) as u32, index as u32 & self.mask)
    }

    /// The index that has these halves.
    #[inline(always)]
    pub fn whole(self, (left, right): (u32, u32)) -> usize {
        (left as usize) << self.half | right as usize
    }

    /// The key of a pass's first round.
    #[inline(always)]
    pub fn first_key(self) -> u32 {
        self.first_key
    }

    /// The key of the next round.
    #[inline(always)]
    pub fn key_after(self, key: u32) -> u32 {
        key.wrapping_add(self.key_step | 1)
    }

    /// The halves after one round.
    #[inline(always)]
    pub fn round(self, (left, right): (u32, u32), key: u32) -> (u32, u32) {
        let mixed = (right ^ key).wrapping_mul(0x9e37_79b9);
        let mixed = (mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b) >> (32 - self.half);
        (right, left.wrapping_add(mixed) & self.mask)
    }
}
