use devvec::simt::*;

#[kernel] // error: must outlive `'static`
pub fn keep(block: Block, words: SharedArray<'static, u32, 8>) {
    words.store(block.rank(), 1);
}
