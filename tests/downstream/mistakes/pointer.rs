use devvec::kernel::*;

#[derive(Clone, Copy, Element)]
pub struct Node {
    pub value: u32,
    pub next: *const Node, // error: `*const Node` is not an `Element`
}
