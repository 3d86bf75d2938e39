//! Fills memory with copies of an item of any size, in aligned 16-byte stores.
//!
//! The bytes of those stores repeat with some period. A thread makes its 16 bytes once, and stores them at several
//! places that lie a whole number of periods apart, so every item size runs at the same rate.

use core::mem::MaybeUninit;

use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::machine::{self, LANES, Registers, Shared, Word};
use crate::program::{Bounds, Program};
use crate::slice::SliceMut;

/// Threads in a block.
pub const THREADS: u32 = 256;
/// The largest pattern that travels with the launch, and the shared memory that a block needs for it.
pub const INLINE_BYTES: usize = 512;

/// A byte that may be padding.
pub type Byte = MaybeUninit<u8>;

/// The bytes that repeat.
#[derive(Clone, Copy, crate::kernel::Element)]
#[repr(C)]
pub struct Pattern {
    /// How many there are: a multiple of the item's size.
    pub size: usize,
    /// Which of them the output starts with.
    pub phase: usize,
    /// The bytes, in one part for each warp. If there are too many, they stand just before the output instead.
    pub inline: [[[Word; 4]; 4]; (THREADS / LANES) as usize],
}

/// Fills bytes with a pattern.
#[non_exhaustive]
pub struct Fill<'a> {
    /// The bytes to fill.
    pub output: SliceMut<'a, Byte>,
    /// What to fill them with.
    pub pattern: Pattern,
}

impl<'a> Fill<'a> {
    /// # Safety
    /// The pattern's phase is below its size, and if it is not inline then its bytes stand just before the output.
    #[inline(always)]
    pub unsafe fn new(output: SliceMut<'a, Byte>, pattern: Pattern) -> Self {
        Self { output, pattern }
    }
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
        Misuse::unless(self.pattern.size > 0 && self.pattern.size < 1 << 23, "an item to fill with is below 8 MiB")
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.output.len(), self.pattern.size]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, Plan { head, period, rows }: Plan) {
        let (output, thread, inline) = (self.output.as_ptr(), machine::thread(), &self.pattern.inline);
        let (size, phase, stores) =
            (self.pattern.size as u32, self.pattern.phase as u32, (self.output.len() - head as usize) / 16);
        let (is_inline, mut bytes) = (size as usize <= INLINE_BYTES, Registers::<[Word; 4]>::new());
        let is_in_step = is_inline && (size | (head + phase)).is_multiple_of(16);
        // SAFETY: the pattern has `size` bytes in either place, `check` has shown that it and the period are not zero,
        // and every store is inside the output.
        unsafe {
            core::hint::assert_unchecked(size > 0 && period > 0);
            let (mut group, mut column) = (machine::block(), thread);
            if size == 16 && is_in_step && (machine::block() > 0 || stores * 16 == self.output.len()) {
                bytes.set(0, inline[0][0]);
            } else {
                // Parameters cannot be indexed by a variable without a copy to local memory.
                for (part, words) in inline.iter().enumerate() {
                    if thread == part as u32 * LANES {
                        Shared::at(0).write(part as u32, *words);
                    }
                }
                machine::barrier();
                let byte = |offset: u32| match is_inline {
                    true => Shared::<Byte>::at(0).read(offset),
                    false => machine::load(output.sub(size as usize).add(offset as usize)),
                };

                // The first block also sets the bytes before the first aligned store and after the last.
                let loose = if thread < head { thread as usize } else { stores * 16 + thread as usize };
                if machine::block() == 0 && loose < self.output.len() {
                    machine::store(output.add(loose), byte(((loose + phase as usize) % size as usize) as u32));
                }

                (group, column) = (machine::block() / period, machine::block() % period * THREADS + thread);
                if is_in_step {
                    bytes.set(0, Shared::at(0).read(((head + phase) / 16 + column) % period));
                } else {
                    let (mut offset, mut each) = ((head + phase + column % period * 16) % size, Registers::new());
                    for slot in 0..16 {
                        each.set(slot, byte(offset));
                        offset = if offset + 1 == size { 0 } else { offset + 1 };
                    }
                    bytes.set(0, each.words().cast::<[Word; 4]>().read());
                }
            }
            let stride = (period * THREADS) as usize;
            let mut index = (group * rows) as usize * stride + column as usize;
            for _ in 0..rows {
                if index < stores {
                    bytes.store(0, 1, output.add(head as usize + index * 16).cast());
                }
                index += stride;
            }
        }
    }
}
