use devvec::kernel::*;

#[pipeline]
pub fn mark(x: Slice<u32>, seen: Atomics<u8>) -> impl Action { // error: there are no atomics of `u8`
    x.for_each(move |item| seen.store(item as usize, 1))
}
