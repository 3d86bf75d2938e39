use devvec::kernel::*;

#[pipeline]
pub fn totals(keys: Slice<u32>, values: Slice<u32>) -> impl Collections<u32, u32> {
    keys.filter(|key| key % 2 == 1).reduce_by_key(values, op::Sum) // error: after a filter, items have no positions
}
