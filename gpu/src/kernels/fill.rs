//! Fills memory with copies of an item of any size, in aligned 16-byte stores.
//!
//! The bytes of those stores repeat with some period. A thread makes its 16 bytes once, and stores them at several
//! places that lie a whole number of periods apart, so every item size runs at the same rate.

use core::mem::MaybeUninit;

use crate::element::{Element, Fingerprint};
use crate::fault::Misuse;
use crate::program::{Bounds, Program};
use crate::simt::{self, Registers, Shared};
use crate::slice::SliceMut;

/// Threads in a block.
pub const THREADS: u32 = 256;
/// The largest item that travels with the launch, and the shared memory that a block needs for it.
pub const INLINE_BYTES: usize = 256;

/// A byte that may be padding.
pub type Byte = MaybeUninit<u8>;

/// An item's bytes, from the start.
pub type Inline = [MaybeUninit<u32>; INLINE_BYTES / 4];

/// Fills bytes with an item.
pub struct Fill<'a> {
    /// The bytes to fill.
    pub output: SliceMut<'a, Byte>,
    /// The size of the item.
    pub size: usize,
    /// The item, unless it is larger than [`INLINE_BYTES`]: then it stands just before the output.
    pub inline: Inline,
}

/// The launch plan. Each `period` blocks cover `rows` times as many stores as they have threads.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan {
    /// Bytes before the first aligned store.
    pub head: u32,
    /// After so many stores the bytes repeat.
    pub period: u32,
    /// Stores per thread.
    pub rows: u32,
}

impl Program for Fill<'_> {
    type Value = ();
    type Items = ();
    type Plan = Plan;
    const PHASES: &'static [Bounds] = &[Bounds { threads: THREADS, blocks: 0 }];
    const LAYOUT: Fingerprint = Byte::LAYOUT;

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        Misuse::unless(self.size > 0 && self.size < 1 << 23, "an item to fill with is below 8 MiB")
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.output.len(), self.size]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, Plan { head, period, rows }: Plan) {
        let (output, size, thread) = (self.output.as_ptr(), self.size as u32, simt::thread());
        let stores = (self.output.len() - head as usize) / 16;
        // SAFETY: the item has `size` bytes in either place, `check` has shown that it and the period are not zero, and
        // every store is inside the output.
        unsafe {
            core::hint::assert_unchecked(size > 0 && period > 0);
            // Parameters cannot be indexed by a variable without a copy to local memory.
            if thread == 0 {
                Shared::at(0).write(0, self.inline);
            }
            simt::barrier();
            let byte = |offset: u32| match self.size {
                ..=INLINE_BYTES => Shared::<Byte>::at(0).read(offset),
                _ => simt::load(output.sub(self.size).add(offset as usize)),
            };

            // The first block also sets the bytes before the first aligned store and after the last.
            let loose = if thread < head { thread as usize } else { stores * 16 + thread as usize };
            if simt::block() == 0 && loose < self.output.len() {
                simt::store(output.add(loose), byte((loose % size as usize) as u32));
            }

            let column = simt::block() % period * THREADS + thread;
            let (mut offset, mut bytes) = ((head + column % period * 16) % size, Registers::new());
            for slot in 0..16 {
                bytes.set(slot, byte(offset));
                offset = if offset + 1 == size { 0 } else { offset + 1 };
            }
            bytes.settle(16);
            let stride = (period * THREADS) as usize;
            let mut index = (simt::block() / period * rows) as usize * stride + column as usize;
            for _ in 0..rows {
                if index < stores {
                    bytes.store(0, 16, output.add(head as usize + index * 16));
                }
                index += stride;
            }
        }
    }
}
