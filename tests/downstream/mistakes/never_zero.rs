use devvec::kernel::*;
use devvec::simt::*;

#[derive(Clone, Copy, Element)]
pub enum Face {
    One = 1,
    Two = 2,
}

#[kernel] // error in devvec: SHARED_MEMORY_STARTS_AS_ZERO_BYTES
pub fn first(block: Block, out: SliceMut<Face>, faces: SharedArray<Face, 8>) {
    out.store(block.rank(), faces.load(0));
}
