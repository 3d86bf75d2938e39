use devvec::kernel::*;

#[pipeline]
pub fn count(x: Slice<u32>) -> impl Reduction<usize> {
    zip((x, x, x, x, x, x, x, x, x)).count() // error: `zip` takes one tuple of two to eight sources
}
