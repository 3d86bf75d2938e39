use devvec::kernel::*;

#[pipeline]
pub fn total<T: Number>(x: Slice<T>) -> impl Reduction<T> { // error: list the types
    x.sum()
}
