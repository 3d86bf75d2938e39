//! The two sorts of a tile. Both double the runs of threads whose items are in order, for any number of threads and of items.
//!
//! Numbers go through a bitonic network. It compares more than a merge does, but all but a few of its steps stay in registers and
//! shuffles, where a merge waits for shared memory at every item. Other items are merged, since that is stable.

use core::mem::MaybeUninit;

use super::group::{Group, tag};
use super::network::{MOST_ITEMS, Network};
use crate::collective::merge_path::{Held, Tile};
use crate::comparison::Comparison;
use crate::element::Element;
use crate::machine::{self, LANES, Lane, Registers};
use crate::number::{Integer, Number, Primitive};
use crate::order::Order;

#[inline(always)]
#[track_caller]
pub fn numbers<T: Number, const N: usize>(group: impl Group, items: [T; N]) -> [T; N] {
    // A narrow number is no quicker to compare than a word, and needs its sign or zeros put back after each step.
    if const { size_of::<T>() <= 4 } { as_keys::<T, u32, N>(group, items) } else { as_keys::<T, u64, N>(group, items) }
}

#[inline(always)]
#[track_caller]
fn as_keys<T: Number, K: Integer, const N: usize>(group: impl Group, mut items: [T; N]) -> [T; N] {
    let (order, mut keys) = (Order::of::<T>(), [K::ZERO; N]);
    (0..N).for_each(|slot| keys[slot] = K::convert(order.key(items[slot].to_raw())));
    group.own_warp().barrier();
    const { &Network::new(N, false) }.apply(&mut keys);
    // Each merge starts by comparing mirrored places, so that every run ascends.
    for level in 0..(2 * group.size() as u32 - 1).ilog2() {
        compare_across::<K, N, true>(group, &mut keys, 1 << level);
        for step in 0..level {
            compare_across::<K, N, false>(group, &mut keys, 1 << (level - 1 - step));
        }
        const { &Network::new(N, true) }.apply(&mut keys);
    }
    (0..N).for_each(|slot| items[slot] = T::from_raw(order.bits_of(T::Bits::convert(keys[slot]))));
    items
}

/// Compares each key with one of another thread, and the lower thread keeps the lesser. Their ranks differ in `bit`, and if `MIRRORS`
/// in all the bits below it too. The threads that a group lacks would hold the greatest keys, so their partners keep their own.
#[inline(always)]
#[track_caller]
fn compare_across<K: Integer, const N: usize, const MIRRORS: bool>(group: impl Group, keys: &mut [K; N], bit: u32) {
    let (rank, size, own) = (group.rank() as u32, group.size() as u32, *keys);
    let (partner, is_low) = (rank ^ if MIRRORS { 2 * bit - 1 } else { bit }, rank & bit == 0);
    let has_partner = size.is_power_of_two() || partner < size;
    let facing = |slot: usize| if MIRRORS { N - 1 - slot } else { slot };
    let mut keep = |slot: usize, other: K| {
        keys[slot] = core::hint::select_unpredictable(has_partner & ((other < own[slot]) == is_low), other, own[slot]);
    };
    // SAFETY: any bits are a key. Each thread writes its own column of the scratch, and reads a written one after `publish`.
    unsafe {
        if bit < LANES {
            for slot in 0..N {
                keep(slot, machine::bare_shuffle(own[facing(slot)], Lane::At(partner % LANES)));
            }
        } else {
            let (rows, column) = (group.scratch::<[K; N]>().cast::<K>(), if has_partner { partner } else { rank });
            group.publish(const { tag::<[K; N]>("network") }, || {
                (0..N).for_each(|slot| rows.write(slot as u32 * size + rank, own[slot]));
            });
            (0..N).for_each(|slot| keep(slot, rows.read(facing(slot) as u32 * size + column)));
        }
    }
}

#[inline(always)]
#[track_caller]
pub fn stably<T: Element, const N: usize>(group: impl Group, mut items: [T; N], order: &impl Comparison<T>) -> [T; N] {
    const {
        assert!(
            N > 0 && N <= MOST_ITEMS && N <= Registers::<T>::CAPACITY,
            "a thread sorts one item, or up to 32 in 256 bytes"
        );
        assert!(size_of::<T>() > 0, "items of no size cannot be sorted");
    };
    // Swapping only neighbours keeps equal items in order.
    for round in 0..N {
        for pair in 0..N / 2 {
            let slot = 2 * pair + round % 2;
            if slot + 1 < N {
                let (first, second) = (items[slot], items[slot + 1]);
                let swaps = order.compare(&second, &first).is_lt();
                (items[slot], items[slot + 1]) = if swaps { (second, first) } else { (first, second) };
            }
        }
    }

    let (rank, size, count, runs) = (group.rank() as u32, group.size() as u32, N as u32, group.scratch::<[T; N]>());
    let tile = Tile::new(runs.cast(), count, order);
    // SAFETY: the scratch has each thread's items between the barriers, and the runs are inside it. Runs of up to a warp are only read
    // by that warp, and the first round has shown that all threads are in this sort.
    unsafe {
        for level in 0..machine::rolled((2 * size - 1).ilog2()) {
            let span = 1 << level;
            if level == 0 || span >= LANES {
                group.publish(const { tag::<[T; N]>("merge") }, || runs.write(rank, items));
            } else {
                group.own_warp().barrier();
                runs.write(rank, items);
                machine::bare_warp_barrier();
            }
            let leader = rank & !(2 * span - 1);
            let (left, middle, end) = (leader * count, (leader + span) * count, size.min(leader + 2 * span) * count);
            if middle < end {
                let mut held = Held::new();
                tile.merge(
                    ([left, middle], [span * count, end - middle]),
                    rank * count - left,
                    (None, end - 1),
                    &mut held,
                );
                (0..N).for_each(|slot| items[slot] = MaybeUninit::assume_init(held.get(slot)));
            }
        }
    }
    items
}
