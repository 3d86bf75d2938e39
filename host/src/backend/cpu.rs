//! How the CPU back end shares work among threads. Little here is generic, so that pipelines compile quickly.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::unwind;
use crate::error::Outcome;

/// An array that several threads use different parts of.
pub struct Address<T>(pub *mut T);

// SAFETY: only an address, and whoever uses it says why that is safe.
unsafe impl<T> Sync for Address<T> {}

impl<T> Address<T> {
    pub fn at(&self, index: usize) -> *mut T {
        self.0.wrapping_add(index)
    }
}

fn each_range(len: usize, step: usize, work: &(dyn Fn(usize, Range<usize>) + Sync)) {
    let work = |number: usize| work(number, number * step..len.min((number + 1) * step));
    match len.div_ceil(step) {
        1 => work(0),
        count => (0..count).into_par_iter().for_each(work),
    }
}

/// Splits `len` items of `size` bytes into pieces large enough to be worth a thread, for work that only moves memory.
pub fn each_piece(len: usize, size: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
    each_range(len, (1usize << 20).div_ceil(size.max(1)), &|_, piece| work(piece));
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
    (len / 64).clamp(1 << 10, 1 << 16).max(len >> 16)
}

/// Runs users' closures over `0..len`, a numbered chunk at a time. A panic stops the chunks that have not begun.
pub fn each_chunk(len: usize, work: &(dyn Fn(usize, Range<usize>) + Sync)) -> Outcome<()> {
    let (has_stopped, stop) = (AtomicBool::new(false), Mutex::new(Ok(())));
    each_range(len, chunk_len(len), &|number, chunk| {
        if !has_stopped.load(Relaxed)
            && let Err(reason) = unwind::catch(|| work(number, chunk))
            && !has_stopped.swap(true, Relaxed)
        {
            *crate::backend::lock(&stop) = Err(reason);
        }
    });
    std::mem::replace(&mut crate::backend::lock(&stop), Ok(()))
}

/// [`each_chunk`] with a result for each chunk, in order. Every `len` gives the same chunks each time.
pub fn map_chunks<R: Send>(len: usize, work: impl Fn(Range<usize>) -> R + Sync) -> Outcome<Vec<R>> {
    let mut results: Vec<Option<R>> = std::iter::repeat_with(|| None).take(len.div_ceil(chunk_len(len))).collect();
    let slots = Address(results.as_mut_ptr());
    // SAFETY: each chunk has its own slot.
    each_chunk(len, &|number, chunk| unsafe { *slots.at(number) = Some(work(chunk)) })?;
    Ok(results.into_iter().flatten().collect())
}

/// Copies the parts to `to`, one after the other.
///
/// # Safety
/// `to` has room for them all.
pub unsafe fn concatenate<'a, T: Copy + 'a>(parts: impl Iterator<Item = &'a Vec<T>>, to: *mut T) {
    let mut next = to.cast::<u8>();
    let placed = parts.map(|part| {
        let (place, bytes) = (next, size_of_val(&part[..]));
        next = next.wrapping_add(bytes);
        (Address(part.as_ptr().cast::<u8>().cast_mut()), Address(place), bytes)
    });
    let placed: Vec<_> = placed.collect();
    each_range(placed.len(), 1, &|number, _| {
        let (from, to, bytes) = &placed[number];
        // SAFETY: the places are disjoint, and the caller has room for them.
        unsafe { from.0.copy_to_nonoverlapping(to.0, *bytes) }
    });
}
