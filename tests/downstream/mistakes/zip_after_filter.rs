use devvec::kernel::*;

#[pipeline]
pub fn weigh(x: Slice<u32>, weights: Slice<u32>) -> impl Reduction<u32> {
    let odd = x.filter(|item| item % 2 == 1);
    odd.zip(weights).map(|(item, weight)| item * weight).sum() // error: after a filter, items have no positions
}
