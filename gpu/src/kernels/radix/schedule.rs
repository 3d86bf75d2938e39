//! Which digits a sort goes by, and between which arrays each pass moves the items. This is decided on the device, so that
//! the host need not wait.

use super::sample;

/// What the count has found out.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Schedule {
    /// A bit for each byte of the keys that gets a pass.
    pub(super) sorted: u32,
    /// How many low bytes are left to `finish`.
    pub(super) left_out: u32,
    /// For each number of low bytes, how many sampled keys were equal without them.
    pub(super) collisions: [u64; sample::MOST_LEFT_OUT as usize + 1],
}

/// One pass of a schedule.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Step {
    /// The byte to sort by.
    pub byte: u32,
    /// The byte that the first pass sorted by.
    pub first_byte: u32,
    flags: u32,
}

impl Step {
    const WRITES_HOME: u32 = 1;
    const IS_LAST: u32 = 2;

    /// The pass of this number, if so many bits of `sorted` are set.
    ///
    /// The passes alternate between the caller's arrays, which are home, and the spare ones. A sort whose input is apart
    /// from both can start with whichever makes it end at home.
    #[inline(always)]
    pub fn nth(sorted: u32, number: u32, is_apart: bool) -> Option<Self> {
        let mut rest = sorted;
        while rest != 0 && (sorted ^ rest).count_ones() < number {
            rest &= rest - 1;
        }
        let writes_home = if is_apart { rest.count_ones() } else { number } % 2 == 1;
        let flags = (u32::from(writes_home) * Self::WRITES_HOME) | (u32::from(rest.count_ones() == 1) * Self::IS_LAST);
        (rest != 0).then_some(Self { byte: rest.trailing_zeros(), first_byte: sorted.trailing_zeros(), flags })
    }

    #[inline(always)]
    pub fn writes_home(self) -> bool {
        self.flags & Self::WRITES_HOME != 0
    }

    #[inline(always)]
    pub fn is_last(self) -> bool {
        self.flags & Self::IS_LAST != 0
    }

    /// The bits of a key that are in order after this pass.
    #[inline(always)]
    pub fn sorted_bits(self) -> u64 {
        u64::MAX >> (56 - 8 * self.byte) & u64::MAX << (8 * self.first_byte)
    }
}

/// Whether the items are in the caller's arrays after all the passes.
#[inline(always)]
pub(super) fn ends_at_home(sorted: u32, is_apart: bool) -> bool {
    is_apart || sorted.count_ones().is_multiple_of(2)
}

/// The bytes that get a pass, and how many low ones are left out. `varying` has a bit for each byte in which the keys
/// differ, and the sample allows up to `spared` low bytes to be left out.
#[inline(always)]
pub(super) fn choose(varying: u32, spared: u32, key_bytes: u32, is_apart: bool) -> (u32, u32) {
    // Finishing costs up to one pass, so it has to save two.
    let high = varying >> spared << spared;
    let (sorted, left_out) = if (varying ^ high).count_ones() >= 2 { (high, spared) } else { (varying, 0) };
    // A sort that is not in place needs a pass to write its outputs at all.
    (if is_apart && sorted == 0 { 1 << (key_bytes - 1) } else { sorted }, left_out)
}
