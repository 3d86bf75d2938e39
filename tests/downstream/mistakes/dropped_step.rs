use devvec::kernel::*;

#[pipeline]
pub fn advance(v: SliceMut<f32>, p: SliceMut<f32>) -> impl Action {
    v.update(|v| v * 0.5); // error: would never run
    p.update(|p| p + 1.0)
}
