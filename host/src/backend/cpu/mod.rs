//! How the CPU back end shares work among threads. Little here is generic, so that pipelines compile quickly.

use std::ops::{ControlFlow, Deref, DerefMut, Range};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use zeroize::Zeroize;

use super::{HostMemory, Memory, lock, unwind};
use crate::Error;
use crate::error::Outcome;

pub mod loops;
pub mod pages;
pub mod pairwise;
pub mod radix;
mod shift;
mod sort;
pub mod team;

pub use shift::{rotate, shift};
pub use sort::sort_unstable_by_key;

/// The longest chunk, unless there would be more than [`MOST_CHUNKS`].
const CHUNK_LEN: usize = 1 << 16;
const MOST_CHUNKS: usize = 1 << 16;

/// The bytes that one thread moves at a time.
const PIECE_BYTES: usize = 1 << 20;

/// An array that several threads use different parts of.
pub struct Address<T>(pub *mut T);

// SAFETY: only an address, and whoever uses it says why that is safe.
unsafe impl<T> Sync for Address<T> {}
// SAFETY: as above.
unsafe impl<T> Send for Address<T> {}

impl<T> Clone for Address<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Address<T> {}

impl<T> Address<T> {
    pub fn at(&self, index: usize) -> *mut T {
        self.0.wrapping_add(index)
    }
}

/// Work on one numbered range, which says whether to start any more.
type Step<'a> = &'a (dyn Fn(usize, Range<usize>) -> ControlFlow<()> + Sync);

fn range(len: usize, step: usize, number: usize) -> Range<usize> {
    number * step..len.min((number + 1) * step)
}

/// Hands out the ranges of `0..len` in order, to this thread and to any idle ones.
fn try_each_range(len: usize, step: usize, work: Step) {
    let (count, next, has_stopped) = (len.div_ceil(step), AtomicUsize::new(0), AtomicBool::new(false));
    let take_turns = || {
        while !has_stopped.load(Relaxed)
            && let number = next.fetch_add(1, Relaxed)
            && number < count
        {
            if work(number, range(len, step, number)).is_break() {
                has_stopped.store(true, Relaxed);
            }
        }
    };
    match count {
        0 | 1 => take_turns(),
        _ => team::with_helpers(team::threads().min(count) - 1, &take_turns, &mut || take_turns()),
    }
}

fn each_range(len: usize, step: usize, work: &(dyn Fn(usize, Range<usize>) + Sync)) {
    try_each_range(len, step, &|number, range| {
        work(number, range);
        ControlFlow::Continue(())
    });
}

/// Splits `len` items of `size` bytes into pieces large enough to be worth a thread, for work that only moves memory.
pub fn each_piece(len: usize, size: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
    each_range(len, PIECE_BYTES.div_ceil(size.max(1)), &|_, piece| work(piece));
}

/// [`each_piece`] for items that each take some arithmetic, or a miss in the cache.
pub fn each_slow_piece(len: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
    each_range(len, chunk_len(len), &|_, piece| work(piece));
}

/// Replaces each item with a function of it, which does not panic.
#[inline]
pub fn rewrite<T: Copy + Send>(items: &mut [T], function: impl Fn(T) -> T + Copy + Sync) {
    let rewrite = move |items: &mut [T]| items.iter_mut().for_each(move |item| *item = function(*item));
    if size_of_val(items) <= PIECE_BYTES {
        return rewrite(items);
    }
    let start = Address(items.as_mut_ptr());
    each_piece(items.len(), size_of::<T>(), &|piece| {
        // SAFETY: the pieces are disjoint parts of the items.
        rewrite(unsafe { std::slice::from_raw_parts_mut(start.at(piece.start), piece.len()) })
    });
}

/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
pub unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
    let (from, to) = (Address(from.cast_mut()), Address(to));
    // SAFETY: the pieces are disjoint parts of the caller's bytes.
    each_piece(bytes, 1, &|piece| unsafe {
        from.at(piece.start).copy_to_nonoverlapping(to.at(piece.start), piece.len())
    });
}

/// The length of a chunk depends on `len` alone, so that float results do not depend on the number of threads.
fn chunk_len(len: usize) -> usize {
    (len / 64).clamp(1 << 10, CHUNK_LEN).max(len / MOST_CHUNKS)
}

pub fn chunk_count(len: usize) -> usize {
    len.div_ceil(chunk_len(len))
}

/// The chunks of `0..len`, for one thread to go through.
pub fn chunks(len: usize) -> impl Iterator<Item = Range<usize>> {
    (0..chunk_count(len)).map(move |number| range(len, chunk_len(len), number))
}

/// [`try_each_range`] for users' closures. A panic stops the ranges that have not begun.
fn try_each_closure(len: usize, step: usize, work: Step) -> Outcome<()> {
    let first_stop = Mutex::new(None);
    try_each_range(len, step, &|number, range| {
        unwind::catch(|| work(number, range))
            .unwrap_or_else(|stop| ControlFlow::Break(_ = lock(&first_stop).get_or_insert(stop)))
    });
    lock(&first_stop).take().map_or(Ok(()), Err)
}

/// Runs users' closures over `0..len`, a numbered chunk at a time.
pub fn each_chunk(len: usize, work: &(dyn Fn(usize, Range<usize>) + Sync)) -> Outcome<()> {
    each_chunk_of(len, chunk_len(len), work)
}

/// [`each_chunk`] with chunks of this length, for positions that each stand for much work.
pub fn each_chunk_of(len: usize, step: usize, work: &(dyn Fn(usize, Range<usize>) + Sync)) -> Outcome<()> {
    try_each_closure(len, step, &|number, chunk| {
        work(number, chunk);
        ControlFlow::Continue(())
    })
}

/// The first position that `search` finds in a range of `0..len`. The ranges are short whatever the length, and none
/// begins after a hit.
pub fn find_first(len: usize, search: &(dyn Fn(Range<usize>) -> Option<usize> + Sync)) -> Outcome<Option<usize>> {
    let first = AtomicUsize::new(usize::MAX);
    try_each_closure(len, chunk_len(len).min(CHUNK_LEN), &|_, range| match search(range) {
        Some(hit) => ControlFlow::Break(_ = first.fetch_min(hit, Relaxed)),
        None => ControlFlow::Continue(()),
    })?;
    Ok(Some(first.into_inner()).filter(|&hit| hit != usize::MAX))
}

/// A result for each chunk. They may hold items, and are few, so they are wiped whether or not the device wipes.
pub struct PerChunk<R>(Vec<R>);

impl<R> Deref for PerChunk<R> {
    type Target = [R];

    fn deref(&self) -> &[R] {
        &self.0
    }
}

impl<R> DerefMut for PerChunk<R> {
    fn deref_mut(&mut self) -> &mut [R] {
        &mut self.0
    }
}

impl<R> Drop for PerChunk<R> {
    fn drop(&mut self) {
        self.0.clear();
        self.0.spare_capacity_mut().zeroize();
    }
}

/// [`each_chunk`] with a result for each chunk, in order. Every `len` gives the same chunks each time.
pub fn map_chunks<R: Send>(len: usize, work: impl Fn(usize, Range<usize>) -> R + Sync) -> Outcome<PerChunk<R>> {
    let (mut results, count) = (PerChunk(Vec::<R>::new()), chunk_count(len));
    if results.0.try_reserve_exact(count).is_err() {
        return Err(Error::OutOfMemory { requested: count * size_of::<R>(), free: HostMemory.free_bytes()? }.into());
    }
    let slots = Address(results.0.as_mut_ptr());
    // SAFETY: each chunk has its own slot, and without an error every chunk has run.
    unsafe {
        each_chunk(len, &|number, chunk| slots.at(number).write(work(number, chunk)))?;
        results.0.set_len(count);
    }
    Ok(results)
}
