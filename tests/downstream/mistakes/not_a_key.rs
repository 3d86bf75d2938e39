use devvec::kernel::*;

#[derive(Clone, Copy, Element)]
pub struct Pixel(u32, u32);

#[pipeline]
pub fn first(pixels: Slice<Pixel>) -> impl Collection<Pixel> {
    pixels.distinct() // error: `Pixel` cannot be a key
}
