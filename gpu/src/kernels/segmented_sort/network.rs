//! A sorting network over the registers of a warp.
//!
//! Lane `l` has slots `16 * l..16 * l + 16`. The network sorts each aligned group of `width` slots, a power of two.
//! Within a lane it is the odd-even merge sort, and across lanes the bitonic merge, both from Batcher's "Sorting networks
//! and their applications" (1968). Each bitonic merge starts by comparing mirrored slots, so that every run ascends.

use super::tuning::NETWORK_KEYS;
use crate::machine::{self, Lane};
use crate::number::{Integer, Primitive};

const KEYS: usize = NETWORK_KEYS as usize;

/// What the network sorts: a number of `N` words, the least significant first. It is a key, and if there are values, the
/// key's slot below it. A network is not stable, but then no two entries are equal.
#[derive(Clone, Copy)]
pub struct Entry<const N: usize>([u32; N]);

impl<const N: usize> Entry<N> {
    /// The bits below the key.
    const fn slot_bits(has_values: bool) -> u32 {
        match (has_values, N) {
            (false, _) => 0,
            (true, 1) => 16,
            (true, _) => 32,
        }
    }

    #[inline(always)]
    pub fn new<K: Integer>(key: K, slot: u32, has_values: bool) -> Self {
        let number = u128::from(u64::convert(key)) << Self::slot_bits(has_values);
        let number = number | if has_values { slot.into() } else { 0 };
        Self(core::array::from_fn(|word| (number >> (32 * word)) as u32))
    }

    #[inline(always)]
    fn number(self) -> u128 {
        (0..N).fold(0, |number, word| number | u128::from(self.0[word]) << (32 * word))
    }

    #[inline(always)]
    pub fn key<K: Integer>(self, has_values: bool) -> K {
        K::truncate((self.number() >> Self::slot_bits(has_values)) as u64)
    }

    #[inline(always)]
    pub fn slot(self) -> u16 {
        self.0[0] as u16
    }

    /// This entry or the other, word by word, so that neither needs an address.
    #[inline(always)]
    fn or(self, other: Self, takes_other: bool) -> Self {
        Self(core::array::from_fn(|word| core::hint::select_unpredictable(takes_other, other.0[word], self.0[word])))
    }

    /// The lesser of the two if `is_low`, and otherwise the greater.
    #[inline(always)]
    fn keep(self, other: Self, is_low: bool) -> Self {
        self.or(other, (other.number() < self.number()) == is_low)
    }
}

/// Orders each slot that `leads` and the one `distance` after it.
#[inline(always)]
fn exchange<const N: usize>(held: &mut [Entry<N>; KEYS], distance: usize, leads: impl Fn(usize) -> bool) {
    for slot in 0..KEYS - distance {
        if leads(slot) {
            let (low, high) = (held[slot], held[slot + distance]);
            let swaps = high.number() < low.number();
            (held[slot], held[slot + distance]) = (low.or(high, swaps), high.or(low, swaps));
        }
    }
}

/// Batcher's odd-even merge of each two neighbouring runs of `RUN` slots.
#[inline(always)]
fn merge_within<const N: usize, const RUN: usize>(held: &mut [Entry<N>; KEYS]) {
    let inner = |distance: usize| move |slot: usize| slot & distance != 0 && slot % (2 * RUN) + distance < 2 * RUN;
    exchange(held, RUN, |slot| slot & RUN == 0);
    if RUN > 4 {
        exchange(held, 4, inner(4));
    }
    if RUN > 2 {
        exchange(held, 2, inner(2));
    }
    if RUN > 1 {
        exchange(held, 1, inner(1));
    }
}

/// The bitonic merge of each two neighbouring runs of `run` lanes.
#[inline(always)]
fn merge_across<const N: usize>(held: &mut [Entry<N>; KEYS], run: u32) {
    let (lane, mut distance) = (machine::lane(), run / 2);
    let (mirror, is_low) = (Lane::At(lane ^ (2 * run - 1)), lane & run == 0);
    for front in 0..KEYS / 2 {
        let back = KEYS - 1 - front;
        let others = (machine::shuffle(held[back], mirror), machine::shuffle(held[front], mirror));
        (held[front], held[back]) = (held[front].keep(others.0, is_low), held[back].keep(others.1, is_low));
    }
    while distance > 0 {
        for entry in held.iter_mut() {
            *entry = entry.keep(machine::shuffle(*entry, Lane::At(lane ^ distance)), lane & distance == 0);
        }
        distance /= 2;
    }
    exchange(held, 8, |slot| slot & 8 == 0);
    exchange(held, 4, |slot| slot & 4 == 0);
    exchange(held, 2, |slot| slot & 2 == 0);
    exchange(held, 1, |slot| slot & 1 == 0);
}

/// Sorts each group of `width` slots, which is at least 2. Every lane must make the call, with the same width.
#[inline(always)]
pub fn sort<const N: usize>(held: &mut [Entry<N>; KEYS], width: u32) {
    merge_within::<N, 1>(held);
    if width > 2 {
        merge_within::<N, 2>(held);
    }
    if width > 4 {
        merge_within::<N, 4>(held);
    }
    if width > 8 {
        merge_within::<N, 8>(held);
    }
    let mut run = 1;
    while run * NETWORK_KEYS < width {
        merge_across(held, run);
        run *= 2;
    }
}
