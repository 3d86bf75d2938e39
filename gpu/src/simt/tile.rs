//! Moves a tile between global memory and its threads' registers.

use super::global;
use super::group::{Group, Team, tag};
use crate::element::Element;
use crate::machine::{self, LANES, Piece, piece_bytes};
use crate::seal::Sealed;
use crate::slice::{Slice, SliceMut};

/// What a tile can be loaded from: a `Slice<T>` or a `&SliceMut<T>`. This trait is sealed.
pub trait Readable: Sealed {
    /// The type of the items.
    type Item: Element;

    #[doc(hidden)]
    fn items(&self) -> usize;

    /// Reads a `V` that is made of the items from `index` on.
    ///
    /// # Safety
    /// It has all of those.
    #[doc(hidden)]
    #[track_caller]
    unsafe fn read<V: Copy>(&self, index: usize) -> V;
}

impl<T: Element> Readable for Slice<'_, T> {
    type Item = T;

    #[inline(always)]
    fn items(&self) -> usize {
        self.len()
    }

    #[inline(always)]
    unsafe fn read<V: Copy>(&self, index: usize) -> V {
        // SAFETY: the caller keeps inside the slice, which nothing writes.
        unsafe { machine::load_racy::<V, T>(self.readable_ptr().add(index).cast()) }
    }
}

impl<T> Sealed for &SliceMut<'_, T> {}

impl<T: Element> Readable for &SliceMut<'_, T> {
    type Item = T;

    #[inline(always)]
    fn items(&self) -> usize {
        self.len()
    }

    #[inline(always)]
    unsafe fn read<V: Copy>(&self, index: usize) -> V {
        // SAFETY: the caller keeps inside the slice.
        unsafe { global::read(self.writable_ptr().add(index)) }
    }
}

/// Every `stride`th item from `first` on, counted from `start`. Neighbouring ones are read in the widest pieces that suit.
#[inline(always)]
#[track_caller]
pub fn load<T: Element, const N: usize>(
    from: &impl Readable<Item = T>,
    start: usize,
    (first, stride): (usize, usize),
    padding: T,
) -> [T; N] {
    let (left, mut items) = (from.items().saturating_sub(start), [padding; N]);
    let is_whole = N > 0 && first + (N - 1) * stride < left;
    // SAFETY: each place that is read is below the number left.
    unsafe {
        if is_whole && stride == 1 {
            return from.read(start + first);
        }
        for (slot, item) in items.iter_mut().enumerate() {
            if first + slot * stride < left {
                *item = from.read(start + first + slot * stride);
            }
        }
    }
    items
}

/// Writes up to `count` items to the places that [`load`] would read.
///
/// # Safety
/// The type cannot tear, or nothing races with this.
#[inline(always)]
#[track_caller]
pub unsafe fn scatter<T: Element>(
    to: &SliceMut<T>,
    start: usize,
    (first, stride): (usize, usize),
    item: impl Fn(usize) -> T,
    count: usize,
) {
    let left = to.len().saturating_sub(start);
    for slot in 0..count {
        if first + slot * stride < left {
            // SAFETY: the place is below the number left, and the caller rules out tearing.
            unsafe { to.store_unchecked(start + first + slot * stride, item(slot)) };
        }
    }
}

/// Writes a tile. A thread's items that take several stores would each fill only a part of a sector, so their warp first lays them
/// out in shared memory, from where each of its stores writes one unbroken run.
///
/// # Safety
/// The type cannot tear, or nothing races with this and the warp agrees on the place.
#[inline(always)]
#[track_caller]
pub unsafe fn store<T: Element, const N: usize>(group: impl Group, to: &SliceMut<T>, start: usize, items: [T; N]) {
    let (warp, left, first) = (group.own_warp(), to.len().saturating_sub(start), group.rank() * N);
    // SAFETY: each place that is written is below the number left. `publish` comes between the stage's writes and its reads, which
    // stay below the bytes that the lanes have put there.
    unsafe {
        if const { size_of::<[T; N]>() <= piece_bytes(size_of::<[T; N]>()) || size_of::<[T; N]>() > 256 } {
            return match first + N <= left {
                true => global::write(to.writable_ptr().add(start + first), items),
                false => scatter(to, start, (first, 1), |slot| items[slot], N),
            };
        }
        let (stage, lane) = (warp.scratch::<[T; N]>(), warp.rank());
        warp.publish(const { tag::<[T; N]>("store") }, || stage.write(lane as u32, items));
        let (first, len) = (first - lane * N, warp.size() * N);
        let run = to.writable_ptr().wrapping_add(start.wrapping_add(first));
        if warp.size() < LANES as usize || first + len > left || !run.addr().is_multiple_of(16) {
            let item = |slot| stage.cast::<T>().read((lane + slot * warp.size()) as u32);
            return scatter(to, start, (first + lane, warp.size()), item, N);
        }
        machine::watch(machine::Address::Global(run.add(lane * N)), N, machine::Access::Write);
        let pieces = size_of::<[T; N]>() * LANES as usize / 16;
        for turn in 0..pieces.div_ceil(LANES as usize) {
            let piece = turn * LANES as usize + lane;
            if piece < pieces {
                machine::store_racy::<Piece, T>(run.cast::<Piece>().add(piece), stage.cast().read(piece as u32));
            }
        }
    }
}
