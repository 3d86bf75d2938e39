//! The size of a tile, and what is where in a block's shared memory.
//!
//! ```text
//!             header   shifts    idle     counters, then     keys, then         origins
//!           +--------+---------+------+------------------+-+------------------+-+---------+
//! count     | step   |         |      | [warp][digit]    |0|                  |0|         |
//! rank      | ticket |         | used | next free places | | keys, by digit   | | written |
//! look back | fault  | written |      |                  | |                  | |         |
//! keys out  | common | read    |      | digit of a place | | read             | | checked |
//! values    |        | read    |      | read             | | values, as input | | read    |
//!           +--------+---------+------+------------------+-+------------------+-+---------+
//!   bytes      32       2048     128     8224 or 8960        the larger of both   2 a key
//! ```
//!
//! A place is an index into the tile once it is ordered by digit, and a key's origin is the index that it had before. Adding
//! a digit's shift to a place gives the position in the output. The zeros are for the first key and origin to be compared
//! with. Keys alone have no origins, digits or values.

use core::marker::PhantomData;

use super::THREADS;
use crate::kernels::radix::digits::{Counters, DIGITS};
use crate::kernels::radix::schedule::Step;
use crate::machine::{LANES, Shared};

/// A thread holds one key of each row of a tile, and works on a group of so many rows at once.
pub(super) const GROUP: u32 = 5;

/// The most groups in a tile. A thread's keys must fit its registers.
pub(super) const fn most_groups<K>(has_values: bool) -> u32 {
    match (size_of::<K>(), has_values) {
        (8, _) => 5,
        (_, true) => 7,
        (_, false) => 10,
    }
}

/// The size of the tiles, which is chosen at run time.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub struct Shape {
    len: u32,
    groups: u32,
    /// The offset of the origins.
    origins: u32,
}

impl Shape {
    /// The largest tile of at most `rows` rows that fits in so much shared memory, and the bytes that it takes of that.
    pub fn largest<K: Copy, const HAS_VALUES: bool>(rows: u32, value_bytes: u32, shared: u32) -> (Self, u32) {
        let with_rows = |rows: u32| {
            let (len, groups) = (rows * THREADS, rows.div_ceil(GROUP));
            let (slots, keys) = (groups * GROUP * THREADS, Memory::<K, HAS_VALUES>::KEYS);
            // Staged values start up to 15 bytes into their room, and then comes the zero before the origins.
            let origins = keys + Shared::<K>::bytes(slots).max(len * value_bytes + 16) + 16;
            (Self { len, groups, origins }, origins + if HAS_VALUES { Shared::<u16>::bytes(slots) } else { 0 })
        };
        // With a multiple of 8 rows, runs of equal length, as consecutive keys give, would all start in a few banks.
        let choices = (1..=rows.min(most_groups::<K>(HAS_VALUES) * GROUP)).rev().filter(|rows| rows % 8 != 0);
        choices.map(with_rows).find(|&(_, bytes)| bytes <= shared).unwrap_or(with_rows(1))
    }

    /// The items in a tile.
    #[inline(always)]
    #[expect(clippy::len_without_is_empty, reason = "no tile is empty")]
    pub fn len(self) -> u32 {
        self.len
    }

    /// The groups of rows that cover the items.
    #[inline(always)]
    pub(super) fn groups(self) -> u32 {
        self.groups
    }

    /// The keys in a tile, with the padding that fills its last group.
    #[inline(always)]
    pub(super) fn slots(self) -> u32 {
        self.groups * GROUP * THREADS
    }
}

/// What a block's threads read again for each phase, so that it takes no registers in between.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Header {
    pub step: Step,
    /// Added to the thread's number, so that the compiler cannot keep what follows from that either.
    pub zero: u32,
}

/// The arrays in a block's shared memory.
#[derive(Clone, Copy)]
pub(super) struct Memory<K, const HAS_VALUES: bool> {
    origins: u32,
    key: PhantomData<K>,
}

impl<K: Copy, const HAS_VALUES: bool> Memory<K, HAS_VALUES> {
    const WORDS: u32 = Shared::<Header>::bytes(1);
    const SHIFTS: u32 = Self::WORDS + Shared::<u32>::bytes(3);
    const IDLE: u32 = Self::SHIFTS + Shared::<usize>::bytes(DIGITS);
    const COUNTERS: u32 = Self::IDLE + Shared::<u32>::bytes(LANES);
    const KEYS: u32 = {
        let (counters, digits) = (Counters::bytes(THREADS), most_groups::<K>(HAS_VALUES) * GROUP * THREADS);
        Self::COUNTERS + if HAS_VALUES && digits > counters { digits } else { counters } + 16
    };

    #[inline(always)]
    pub fn new(shape: Shape) -> Self {
        Self { origins: shape.origins, key: PhantomData }
    }

    #[inline(always)]
    pub fn header(self) -> Shared<Header> {
        Shared::at(0)
    }

    /// The number of the block's tile.
    #[inline(always)]
    pub fn ticket(self) -> Shared<u32> {
        Shared::at(Self::WORDS)
    }

    /// Not zero if the tile's keys were out of order.
    #[inline(always)]
    pub fn fault(self) -> Shared<u32> {
        self.ticket().skip(1)
    }

    /// `count * DIGITS + digit` for the digit that most of the tile's keys have, or zero if none is common.
    #[inline(always)]
    pub fn common(self) -> Shared<u32> {
        self.ticket().skip(2)
    }

    #[inline(always)]
    pub fn shifts(self) -> Shared<usize> {
        Shared::at(Self::SHIFTS)
    }

    /// A counter for each lane, whose value is never used.
    #[inline(always)]
    pub fn idle(self) -> Shared<u32> {
        Shared::at(Self::IDLE)
    }

    #[inline(always)]
    pub fn counters(self, thread: u32) -> Counters {
        Counters::at(Self::COUNTERS, THREADS, thread)
    }

    /// The digit at each place. This takes the counters' room.
    #[inline(always)]
    pub fn digits(self) -> Shared<u8> {
        Shared::at(Self::COUNTERS)
    }

    #[inline(always)]
    pub fn keys(self) -> Shared<K> {
        Shared::at(Self::KEYS)
    }

    #[inline(always)]
    pub fn origins(self) -> Shared<u16> {
        Shared::at(self.origins)
    }
}
