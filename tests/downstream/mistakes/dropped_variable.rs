use devvec::kernel::*;

#[pipeline]
pub fn spread(x: Slice<f32>) -> impl Reduction<Option<f32>> {
    let _least = x.min(); // error: would never run
    x.max()
}
