use devvec::kernel::*;
use devvec::simt::*;

#[kernel]
pub fn clear(block: Block, out: SliceMut<Option<u64>>) {
    out.store(block.rank(), None); // error in devvec: which a race could make invalid
}
