use devvec::kernel::*;

#[derive(Clone, Copy)]
pub struct Scale(f32);

#[pipeline] // error: `Scale` cannot be an argument
pub fn scale(x: SliceMut<f32>, by: Scale) -> impl Action {
    x.update(move |item| item * by.0)
}
