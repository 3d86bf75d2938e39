//! The pipelines of `tests/log.rs`.

use devvec::kernel::*;

#[pipeline(T = [u32, f32])]
pub fn double<T: Number>(items: SliceMut<T>) -> impl Action {
    items.update(|item| item.plus(item))
}

fn depth(item: u32) -> u32 {
    if item < 2 { item } else { depth(item / 2) ^ depth(item / 3).rotate_left(1) }
}

#[pipeline]
pub fn recurse(items: SliceMut<u32>) -> impl Action {
    items.update(depth)
}
