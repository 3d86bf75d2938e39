use devvec::kernel::*;

#[pipeline]
pub fn total(x: Slice<u32>) -> impl Reduction<u32> {
    x.map(|item| item * 2); // error: that must be used
    x.sum()
}
