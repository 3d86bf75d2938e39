//! What the threads of a block or of a warp do together. Each operation is written once, for both.

use core::cmp::Ordering;

use super::tile::{self, Readable};
use super::warp::Warp;
use super::{global, sort};
use crate::element::Element;
use crate::fingerprint::Fingerprint;
use crate::machine::{Lane, Shared};
use crate::number::Number;
use crate::op::BinaryOp;
use crate::seal::Sealed;
use crate::slice::SliceMut;

/// A number, which is not zero, for an operation on `T`s. Threads that agree on it may take each other's items.
pub const fn tag<T: Element>(operation: &str) -> u32 {
    let hash = Fingerprint::of::<()>().name(operation).and(T::LAYOUT).hash;
    (hash ^ hash >> 32) as u32 | 1
}

/// The inside of [`Group`]: the few steps in which a block and a warp differ.
pub trait Team: Copy + Sealed {
    #[doc(hidden)]
    fn own_warp(&self) -> Warp<'_>;

    /// Shared memory with room for an `Own` of each thread. It is free from the start of `write` in [`Self::publish`], until the next
    /// operation.
    #[doc(hidden)]
    fn scratch<Own: Copy>(self) -> Shared<Own>;

    /// Runs `write` between two barriers, and faults unless every thread does so with this tag. `write` must not panic.
    #[doc(hidden)]
    #[track_caller]
    fn publish(self, tag: u32, write: impl FnOnce());

    /// All the threads' values, combined in order. Each stands for so many items.
    #[doc(hidden)]
    #[track_caller]
    fn total<T: Element>(self, value: T, items: usize, op: &impl BinaryOp<T>) -> T;

    /// Given what each warp's scan has left, the total of the warps before this one, and that of all.
    #[doc(hidden)]
    #[track_caller]
    fn across_warps<T: Element>(self, through: T, op: &impl BinaryOp<T>) -> (Option<T>, T);
}

/// The values of the threads before this one, and those of all.
#[inline(always)]
#[track_caller]
fn prefix<T: Element>(group: impl Group, value: T, op: &impl BinaryOp<T>) -> (Option<T>, T) {
    let warp = group.own_warp();
    let through = warp.scan(value, op);
    // SAFETY: the first lane reads itself, and the others an earlier one.
    let in_warp = unsafe { warp.exchange(through, Lane::Before(1)) };
    let (of_warps, total) = group.across_warps(through, op);
    (if warp.rank() == 0 { of_warps } else { Some(op.after(of_warps, in_warp)) }, total)
}

#[inline(always)]
fn fold<T: Copy, const N: usize>(items: &[T; N], op: &impl BinaryOp<T>) -> T {
    const { assert!(N > 0, "each thread needs at least one item") };
    (1..N).fold(items[0], |total, slot| op.apply(total, items[slot]))
}

/// Threads that work together: a [`Block`](super::Block) or a [`Warp`]. This trait is sealed.
///
/// Every thread of the group must make each call but [`rank`](Self::rank), [`size`](Self::size) and the loads. The calls bring their
/// own shared memory and barriers. Only [`barrier`](Self::barrier) orders your own accesses to memory.
///
/// An operator is a closure or one of `op`'s. It must be associative, and need not commute.
///
/// The calls that take an array for each thread work on a *tile*: thread 0's items, then thread 1's, and so on. This is CUB's blocked
/// arrangement.
pub trait Group: Team {
    /// This thread's number in the group.
    fn rank(self) -> usize;

    /// The number of threads.
    fn size(self) -> usize;

    /// Waits for all the threads. What each has stored before, the others can load after.
    #[track_caller]
    fn barrier(self);

    /// The number of threads that say yes.
    #[track_caller]
    fn count(self, yes: bool) -> usize;

    /// Whether any thread says yes.
    #[inline(always)]
    #[track_caller]
    fn any(self, yes: bool) -> bool {
        self.count(yes) > 0
    }

    /// Whether every thread says yes.
    #[inline(always)]
    #[track_caller]
    fn all(self, yes: bool) -> bool {
        !self.any(!yes)
    }

    /// The value of the thread of this rank. A rank out of range makes the call an error.
    #[track_caller]
    fn broadcast<T: Element>(self, value: T, rank: usize) -> T;

    /// All the threads' values, combined in order. Every thread gets the result.
    #[inline(always)]
    #[track_caller]
    fn reduce<T: Element>(self, value: T, op: impl Fn(T, T) -> T + Sync) -> T {
        self.total(value, 1, &op)
    }

    /// [`Self::reduce`] of a tile.
    #[inline(always)]
    #[track_caller]
    fn reduce_tile<T: Element, const N: usize>(self, items: [T; N], op: impl Fn(T, T) -> T + Sync) -> T {
        self.total(fold(&items, &op), N, &op)
    }

    /// The values up to and including this thread's, combined in order.
    #[inline(always)]
    #[track_caller]
    fn inclusive_scan<T: Element>(self, value: T, op: impl Fn(T, T) -> T + Sync) -> T {
        let through = self.own_warp().scan(value, &op);
        op.after(self.across_warps(through, &op).0, through)
    }

    /// [`Self::inclusive_scan`] of a tile.
    #[inline(always)]
    #[track_caller]
    fn inclusive_scan_tile<T: Element, const N: usize>(
        self,
        mut items: [T; N],
        op: impl Fn(T, T) -> T + Sync,
    ) -> [T; N] {
        items[0] = op.after(prefix(self, fold(&items, &op), &op).0, items[0]);
        for slot in 1..N {
            items[slot] = op(items[slot - 1], items[slot]);
        }
        items
    }

    /// `initial` and the values before this thread's, combined in order. With that comes the total of `initial` and all the values.
    #[inline(always)]
    #[track_caller]
    fn exclusive_scan<T: Element>(self, value: T, initial: T, op: impl Fn(T, T) -> T + Sync) -> (T, T) {
        let (before, total) = prefix(self, value, &op);
        (before.map_or(initial, |before| op(initial, before)), op(initial, total))
    }

    /// [`Self::exclusive_scan`] of a tile.
    #[inline(always)]
    #[track_caller]
    fn exclusive_scan_tile<T: Element, const N: usize>(
        self,
        items: [T; N],
        initial: T,
        op: impl Fn(T, T) -> T + Sync,
    ) -> ([T; N], T) {
        let (first, total) = self.exclusive_scan(fold(&items, &op), initial, &op);
        let mut scanned = [first; N];
        for slot in 1..N {
            scanned[slot] = op(scanned[slot - 1], items[slot - 1]);
        }
        (scanned, total)
    }

    /// Sorts a tile of numbers, floats as by `total_cmp`. A thread has at most 32.
    #[inline(always)]
    #[track_caller]
    fn sort<T: Number, const N: usize>(self, items: [T; N]) -> [T; N] {
        sort::numbers(self, items)
    }

    /// Sorts a tile, and keeps equal items in order. A thread has one item, or up to 32 that take at most 256 bytes together. An odd
    /// number is fastest.
    ///
    /// A comparator that is not a total order may repeat some items and lose others.
    #[inline(always)]
    #[track_caller]
    fn sort_by<T: Element, const N: usize>(self, items: [T; N], compare: impl Fn(&T, &T) -> Ordering + Sync) -> [T; N] {
        sort::stably(self, items, &compare)
    }

    /// [`Self::sort_by`] the order of a key.
    #[inline(always)]
    #[track_caller]
    fn sort_by_key<T: Element, K: Ord, const N: usize>(self, items: [T; N], key: impl Fn(&T) -> K + Sync) -> [T; N] {
        sort::stably(self, items, &|left: &T, right: &T| key(left).cmp(&key(right)))
    }

    /// This thread's part of the tile that begins at `start` in a `Slice` or a `&SliceMut`. Items past the end are `padding`.
    #[inline(always)]
    #[track_caller]
    fn load_tile<T: Element, const N: usize>(self, from: impl Readable<Item = T>, start: usize, padding: T) -> [T; N] {
        tile::load(&from, start, (self.rank() * N, 1), padding)
    }

    /// [`Self::load_tile`], but neighbouring threads get neighbouring items, so a thread's are [`size`](Self::size) apart. Where their
    /// order does not matter, this is faster for some numbers of items.
    #[inline(always)]
    #[track_caller]
    fn load_striped<T: Element, const N: usize>(
        self,
        from: impl Readable<Item = T>,
        start: usize,
        padding: T,
    ) -> [T; N] {
        tile::load(&from, start, (self.rank(), self.size()), padding)
    }

    /// Writes a tile from `start` on, as by [`SliceMut::store`]. Items past the end are left out.
    #[inline(always)]
    #[track_caller]
    fn store_tile<T: Element, const N: usize>(self, to: &SliceMut<T>, start: usize, items: [T; N]) {
        const { global::refuse_tearing::<T>() };
        // SAFETY: a race cannot make these items invalid.
        unsafe { self.store_tile_unchecked(to, start, items) }
    }

    /// [`Self::store_tile`] for any element. Items past the end are still left out.
    ///
    /// # Safety
    /// Every thread gives the same slice and start, and no other access races with these.
    #[inline(always)]
    #[track_caller]
    unsafe fn store_tile_unchecked<T: Element, const N: usize>(self, to: &SliceMut<T>, start: usize, items: [T; N]) {
        // SAFETY: the caller rules out the races that could make an item invalid.
        unsafe { tile::store(self, to, start, items) }
    }

    /// [`Self::store_tile`] for items that are arranged as [`Self::load_striped`] gives them.
    #[inline(always)]
    #[track_caller]
    fn store_striped<T: Element, const N: usize>(self, to: &SliceMut<T>, start: usize, items: [T; N]) {
        const { global::refuse_tearing::<T>() };
        // SAFETY: a race cannot make these items invalid.
        unsafe { tile::scatter(to, start, (self.rank(), self.size()), |slot| items[slot], N) }
    }
}
