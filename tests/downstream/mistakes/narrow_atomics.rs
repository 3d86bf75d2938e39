use devvec::kernel::*;

#[pipeline]
pub fn mark(x: Slice<u32>, seen: Atomics<u8>) -> impl Action { // error: `Atomics` holds integers and floats of 32 or 64 bits
    x.for_each(move |item| seen.store(item as usize, 1))
}
