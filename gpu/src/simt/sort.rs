//! The two sorts of a tile. Both double the runs of threads whose items are in order, for any number of threads and of items.
//!
//! Numbers go through a bitonic network. It compares more than a merge does, but all but a few of its steps stay in registers and
//! shuffles, where a merge waits for shared memory at every item. Other items are merged, since that is stable.

use core::mem::MaybeUninit;

use super::group::{Group, tag};
use super::network::{Key, MOST_ITEMS, Network, Pair};
use crate::collective::merge_path::{Held, Tile, sort_held};
use crate::comparison::Comparison;
use crate::element::Element;
use crate::machine::{self, LANES, Lane};
use crate::number::{Number, Primitive};
use crate::order::Order;

#[inline(always)]
#[track_caller]
pub fn numbers<T: Number, const N: usize>(group: impl Group, mut items: [T; N]) -> [T; N] {
    let (order, mut bits) = (Order::of::<T>(), [0; N]);
    (0..N).for_each(|slot| bits[slot] = u64::convert(order.key(items[slot].to_raw())));
    bits = match size_of::<T>() {
        ..=2 if N.is_multiple_of(2) && machine::is_sm_90() => by_network::<Pair, N>(group, bits),
        ..=4 => by_network::<u32, N>(group, bits),
        _ if N.is_power_of_two() => by_network::<u64, N>(group, bits),
        // Other numbers of items take a network more steps, which wide keys do not make up for.
        _ => stably(group, bits, &u64::cmp),
    };
    (0..N).for_each(|slot| items[slot] = T::from_raw(order.bits_of(T::Bits::convert(bits[slot]))));
    items
}

/// Where a key has two numbers, only the first half of the `N` keys are used.
#[inline(always)]
#[track_caller]
fn by_network<K: Key, const N: usize>(group: impl Group, mut bits: [u64; N]) -> [u64; N] {
    let (len, mut keys) = (N / K::WIDTH, [K::new(&[0; 2]); N]);
    group.own_warp().barrier();
    if size_of::<K>() > 4 {
        const { &Network::new(N, false) }.apply(&mut bits);
    } else {
        let mut words = [0; N];
        (0..N).for_each(|slot| words[slot] = bits[slot] as u32);
        const { &Network::new(N, false) }.apply(&mut words);
        (0..N).for_each(|slot| bits[slot] = words[slot].into());
    }
    (0..len).for_each(|slot| keys[slot] = K::new(&bits[slot * K::WIDTH..]));
    for level in 0..(2 * group.size() as u32 - 1).ilog2() {
        // Each merge starts by comparing mirrored places, so that every run ascends.
        compare_across::<K, N, true>(group, &mut keys, 1 << level);
        for step in 0..level {
            compare_across::<K, N, false>(group, &mut keys, 1 << (level - 1 - step));
        }
        // The even and the odd places of a bitonic run are bitonic too. Once each are sorted, only neighbours can be out of order.
        const { &Network::new(N.div_ceil(K::WIDTH), true) }.apply(&mut keys);
        (0..len).for_each(|slot| keys[slot] = keys[slot].sorted());
    }
    (0..N).for_each(|slot| bits[slot] = keys[slot / K::WIDTH].number(slot % K::WIDTH));
    bits
}

/// Compares each key with one of another thread, and the lower thread keeps the lesser. Their ranks differ in `bit`, and if `MIRRORS`
/// in all the bits below it too. The threads that a group lacks would hold the greatest keys, so their partners keep their own.
#[inline(always)]
#[track_caller]
fn compare_across<K: Key, const N: usize, const MIRRORS: bool>(group: impl Group, keys: &mut [K; N], bit: u32) {
    let (rank, size, own, len) = (group.rank() as u32, group.size() as u32, *keys, N / K::WIDTH);
    let (partner, is_high) = (rank ^ if MIRRORS { 2 * bit - 1 } else { bit }, rank & bit != 0);
    let has_partner = size.is_power_of_two() || partner < size;
    let facing = |slot: usize| if MIRRORS { len - 1 - slot } else { slot };
    let mut keep = |slot: usize, other: K| {
        let other = if MIRRORS { other.reversed() } else { other };
        keys[slot] = core::hint::select_unpredictable(has_partner, own[slot].against(other, is_high), own[slot]);
    };
    // SAFETY: any bits are a key. Each thread writes its own column of the scratch, and reads a written one after `publish`.
    unsafe {
        if bit < LANES {
            for slot in 0..len {
                keep(slot, machine::bare_shuffle(own[facing(slot)], Lane::At(partner % LANES)));
            }
        } else {
            let (rows, column) = (group.scratch::<[K; N]>().cast::<K>(), if has_partner { partner } else { rank });
            group.publish(const { tag::<[K; N]>("network") }, || {
                (0..len).for_each(|slot| rows.write(slot as u32 * size + rank, own[slot]));
            });
            (0..len).for_each(|slot| keep(slot, rows.read(facing(slot) as u32 * size + column)));
        }
    }
}

/// Threads that merge an even number of items each meet in the banks of shared memory, which makes that twice as slow. So such a tile
/// is dealt out anew, with one more item to a thread, and the last threads stand idle.
#[inline(always)]
#[track_caller]
pub fn stably<T: Element, const N: usize>(group: impl Group, mut items: [T; N], order: &impl Comparison<T>) -> [T; N] {
    let count = const {
        let most = if Held::<T>::CAPACITY < MOST_ITEMS { Held::<T>::CAPACITY } else { MOST_ITEMS };
        assert!(N > 0 && N <= most, "a thread sorts one item, or up to 32 in 256 bytes");
        assert!(size_of::<T>() > 0, "items of no size cannot be sorted");
        (if N < most { N | 1 } else { N }) as u32
    };
    let (rank, len, tag) = (group.rank() as u32, (group.size() * N) as u32, const { tag::<[T; N]>("merge") });
    let (rows, first, mut held, is_dealt) = (group.scratch::<[T; N]>(), rank * count, Held::new(), count as usize > N);
    let (places, real) =
        (rows.cast::<MaybeUninit<T>>(), if is_dealt { len.saturating_sub(first).min(count) } else { count });
    let tile = Tile::new(places, count, order);
    // SAFETY: only a thread's real items are moved or compared, and they are inside the scratch. Barriers stand on both sides of each
    // write to that. Runs of up to a warp are read by that warp alone, once all the threads have shown that they are in this sort.
    unsafe {
        let write = |held: &Held<T>| {
            (0..count).filter(|&slot| slot < real).for_each(|slot| places.write(first + slot, held.get(slot as usize)))
        };
        if is_dealt {
            group.publish(tag, || rows.write(rank, items));
            (0..count).for_each(|slot| held.set(slot as usize, places.read((first + slot).min(len - 1))));
        } else {
            (0..N).for_each(|slot| held.set(slot, MaybeUninit::new(items[slot])));
        }
        let links = is_dealt.then(|| !(!0 << real.saturating_sub(1)));
        sort_held(&mut held, count, links, &|left, right| order.compare(left, right).is_lt());

        for level in 0..machine::rolled((2 * len.div_ceil(count) - 1).ilog2()) {
            let span = 1 << level;
            if level == 0 || span >= LANES {
                group.publish(tag, || write(&held));
            } else {
                group.own_warp().barrier();
                write(&held);
                machine::bare_warp_barrier();
            }
            let left = (rank & !(2 * span - 1)) * count;
            let (middle, end) = (left + span * count, len.min(left + 2 * span * count));
            if (middle < end) & (first < end) {
                tile.merge(([left, middle], [span * count, end - middle]), first - left, (None, end - 1), &mut held);
            }
        }

        if is_dealt {
            group.publish(tag, || write(&held));
            return rows.read(rank);
        }
        (0..N).for_each(|slot| items[slot] = held.get(slot).assume_init());
    }
    items
}
