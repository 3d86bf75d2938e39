use devvec::kernel::*;

#[pipeline]
pub fn copy_and_sum(x: Slice<u32>, copy: SliceMut<u32>) -> impl Reduction<u32> {
    let _copied = x.tee(copy); // error: would never run
    x.sum()
}
