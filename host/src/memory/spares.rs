//! Blocks that have been freed, but cannot yet go back to the back end.
//!
//! While a batch is being recorded, its launches may still use them. They then serve later allocations, which the stream orders
//! after those launches, and so a loop's rounds reuse the same memory. While another library captures the stream, freeing
//! would become part of its graph.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::Managed;
use crate::backend::lock;

/// With more, they are all released. A body that frees blocks of ever new sizes would otherwise fill the memory.
const MOST_SPARES: usize = 64;

/// An allocation's address and size. It still counts as in use.
pub struct Spare(NonNull<u8>, usize);

// SAFETY: it owns its memory, which can be freed from any thread.
unsafe impl Send for Spare {}

impl Managed {
    /// Keeps a freed block and gives `true`, if it cannot be released just now.
    pub(super) fn keep_spare(&self, address: NonNull<u8>, bytes: usize) -> bool {
        if !self.is_recording.load(Acquire) && !self.raw().is_capturing() {
            return false;
        }
        let mut spares = lock(&self.spares);
        spares.push(Spare(address, bytes));
        self.has_spares.store(true, Release);
        if spares.len() > MOST_SPARES || self.is_wiping() {
            drop(spares);
            self.release_spares();
        }
        true
    }

    /// A kept block of this size. It is the lowest, so that each round of a loop gets the same ones.
    pub(super) fn take_spare(&self, bytes: usize) -> Option<NonNull<u8>> {
        if !self.has_spares.load(Acquire) {
            return None;
        } else if !self.is_recording.load(Acquire) || self.is_wiping() {
            self.release_spares();
            return None;
        }
        let mut spares = lock(&self.spares);
        let index = (0..spares.len()).filter(|&index| spares[index].1 == bytes).min_by_key(|&index| spares[index].0)?;
        Some(spares.swap_remove(index).0)
    }

    /// Releases the kept blocks unless the stream is being captured, and says whether there were any.
    pub(super) fn release_spares(&self) -> bool {
        if !self.has_spares.load(Acquire) || self.raw().is_capturing() {
            return false;
        }
        let spares = {
            let mut spares = lock(&self.spares);
            self.has_spares.store(false, Release);
            std::mem::take(&mut *spares)
        };
        self.flush();
        // SAFETY: each was given to `free`, and the launches that use it are now in the stream.
        spares.iter().for_each(|&Spare(address, bytes)| unsafe { self.release(address, bytes) });
        !spares.is_empty()
    }
}
