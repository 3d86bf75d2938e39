//! Copies bytes in aligned 16-byte loads and stores, however the two sides are offset.
//!
//! Where the offsets differ, a thread loads the two pieces that its store straddles and shifts them together. Its
//! neighbour loads the second of them too, so that one comes from the cache.

use super::fill::Byte;
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::machine::{self, Registers, Word};
use crate::program::{Bounds, Program};
use crate::slice::{Slice, SliceMut};

/// Threads in a block.
pub const THREADS: u32 = 128;

/// Copies between two byte slices that do not overlap.
pub struct Copy<'a> {
    /// The bytes to read.
    pub input: Slice<'a, Byte>,
    /// The bytes to write.
    pub output: SliceMut<'a, Byte>,
}

/// The launch plan. A thread makes one aligned store.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Plan {
    /// Bytes before the first aligned store.
    pub head: usize,
    /// Aligned stores, all of whose aligned loads are inside the input.
    pub stores: usize,
}

/// The 16 bytes that start `shift` bytes into eight words.
#[inline(always)]
fn shifted(words: [u32; 8], shift: usize) -> [u32; 4] {
    // Masks, because LLVM would turn a choice between two words into an index, and the words into local memory.
    let pick = |words: &[u32], word: usize, step: usize| {
        let mask = machine::freeze(Word::new(if shift & (4 * step) == 0 { 0 } else { !0 }));
        words[word] & !mask | words[word + step] & mask
    };
    let by_two: [u32; 6] = core::array::from_fn(|word| pick(&words, word, 2));
    let by_one: [u64; 5] = core::array::from_fn(|word| pick(&by_two, word, 1).into());
    core::array::from_fn(|word| ((by_one[word + 1] << 32 | by_one[word]) >> (shift as u32 % 4 * 8)) as u32)
}

impl Program for Copy<'_> {
    type Value = ();
    type Items = ();
    type Plan = Plan;
    const PHASES: &'static [Bounds] = &[Bounds { threads: THREADS, blocks: 0 }];
    const LAYOUT: Fingerprint = Byte::LAYOUT;

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        Misuse::same_len(self.output.len(), self.input.len())
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.input.len(), 0]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, Plan { head, stores }: Plan) {
        let (input, output) = (self.input.as_ptr(), self.output.as_ptr());
        let shift = (input.addr() + head) % 16;
        let index = machine::grid_thread();
        // SAFETY: the plan keeps every load and store aligned and inside its slice.
        unsafe {
            if index < stores {
                let (from, mut words) = (input.add(head + index * 16 - shift).cast::<Word>(), Registers::new());
                words.load(0, 4, from);
                if shift != 0 {
                    words.load(4, 4, from.add(4));
                }
                let mut piece = Registers::new();
                piece.set(0, shifted(core::array::from_fn(|word| machine::freeze(words.get(word))), shift));
                piece.store(0, 1, output.add(head + index * 16).cast());
            }
            // The first threads also copy the bytes before the first aligned store and after the last.
            if index < self.input.len() - stores * 16 {
                let loose = if index < head { index } else { stores * 16 + index };
                machine::store(output.add(loose), machine::load(input.add(loose)));
            }
        }
    }
}
