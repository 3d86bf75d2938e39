use devvec::kernel::*;

#[pipeline(fast)] // error: expected `fused`, `approximate`
pub fn halve(x: SliceMut<f32>) -> impl Action {
    x.update(|x| x / 2.0)
}
