use devvec::kernel::*;

#[derive(Clone, Copy, Element)]
pub struct City {
    pub people: u32,
    pub name: &'static str, // error: `&'static str` is not an `Element`
}
