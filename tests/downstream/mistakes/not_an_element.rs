use devvec::kernel::*;

#[derive(Clone, Copy)]
pub struct Scale(f32);

#[pipeline]
pub fn scale(x: SliceMut<f32>, by: Scale) -> impl Action { // error: `Scale` is not an `Element`
    x.update(move |item| item * by.0)
}
