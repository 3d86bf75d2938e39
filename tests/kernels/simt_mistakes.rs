//! Block kernels with planted mistakes. A test finds each one's line by its comment.

use devvec::kernel::*;
use devvec::simt::*;

#[kernel(threads = 64)]
pub fn reverse(block: Block, waits: bool, out: SliceMut<u32>, tile: SharedArray<u32, 64>) {
    tile.store(block.rank(), block.rank() as u32); // shared store
    if waits {
        block.barrier();
    } else {
        block.warp().barrier();
    }
    out.store(block.rank(), tile.load(63 - block.rank())); // shared load
}

#[kernel]
pub fn all_to_one(block: Block, out: SliceMut<[u64; 3]>) {
    if block.rank() == 0 {
        out.store(0, [block.block_idx().x as u64 + 1; 3]); // global store
    }
}

#[kernel]
pub fn stray(block: Block, last: usize, out: SliceMut<u32>) {
    if block.rank() <= last {
        // SAFETY: it is not, unless `last` is below the length. Only the emulator is given another.
        unsafe { out.store_unchecked(block.rank(), 1) }; // stray store
    }
}

/// Only the threads below `present` come to an operation, which `which` picks.
#[kernel]
pub fn leave_early(block: Block, present: usize, which: u32, out: SliceMut<u32>) {
    if block.rank() >= present {
        return;
    }
    match which {
        0 => block.barrier(),                                                   // lonely barrier
        1 => out.store(block.rank(), block.reduce(1, op::Sum)),                 // lonely reduction
        2 => out.store(block.rank(), block.sort([1, 2])[0]),                    // lonely sort
        _ => out.store(block.rank(), block.warp().shuffle_xor(true, 1).into()), // lonely shuffle
    }
}

/// Both arms come to the one line in `largest`, with different types.
#[kernel(threads = 64)]
pub fn mismatched(block: Block, flags: SliceMut<bool>, bytes: SliceMut<u8>) {
    fn largest<T: Element + Ord>(block: Block, value: T) -> T {
        block.reduce(value, T::max) // mismatched reduction
    }
    if block.rank() < 32 {
        flags.store(block.rank(), largest(block, true));
    } else {
        bytes.store(block.rank(), largest(block, 77));
    }
}

/// The thread of this number in the grid panics: before a barrier, in an operator or in a comparator, or by an index.
#[kernel(threads = 128)]
pub fn panicking(block: Block, culprit: usize, which: u32, out: SliceMut<u32>, tile: SharedArray<u32, 128>) {
    let own = block.global_idx().x;
    let check = |step: u32, number: usize| assert!(step != which || number != culprit); // panic
    check(0, own);
    tile.store(if which == 1 && own == culprit { 128 } else { block.rank() }, 1); // shared index
    block.barrier();
    let largest = block.reduce(own, |a, b| (check(2, a), check(2, b), a.max(b)).2);
    let [sorted] = block.sort_by([own], |a, b| (check(3, *a), check(3, *b), a.cmp(b)).2);
    out.store(own, (largest + sorted) as u32 + tile.load(0));
}

#[kernel]
pub fn sized(_: Block, first: SharedArray<u64, 1000>, second: SharedSlice<f32>) {
    _ = (first, second);
}
