use devvec::kernel::*;

#[pipeline]
pub fn twice(x: Slice<u32>) -> impl Collection<u32> {
    x.flat_map(|_| 2, |item, _| item).flat_map(|_| 2, |item, _| item).collect() // error: one `flat_map`
}
