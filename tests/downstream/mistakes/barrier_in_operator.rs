use devvec::kernel::*;
use devvec::simt::*;

#[kernel]
pub fn total(block: Block, out: SliceMut<u32>) {
    out.store(0, block.reduce(1, |a, b| (block.barrier(), a + b).1)); // error: cannot be shared between threads safely
}
