//! The small steps of the loops, and the start of the chain.

use devvec::kernel::*;

#[pipeline]
pub fn look_up(items: Slice<u32>, indices: Slice<u32>, output: SliceMut<u32>) -> impl Action {
    indices.map(move |index| items[index as usize]).write_to(output)
}

#[pipeline]
pub fn advance(items: Slice<u32>, output: SliceMut<u32>) -> impl Action {
    items.map(|item| item.wrapping_mul(3).wrapping_add(1)).write_to(output)
}

#[pipeline]
pub fn rows_below(keys: Slice<u32>, values: Slice<u32>, bound: u32) -> impl Collections<u32, u32> {
    keys.zip(values).filter(move |&(_, value)| value < bound).unzip().on_device()
}
