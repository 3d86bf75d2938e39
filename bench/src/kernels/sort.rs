//! The keys that the sorts are timed on.

use devvec::kernel::*;

use super::data;

#[pipeline]
pub fn centered_keys(len: usize) -> impl Collection<f32> {
    from_fn(len, |index| data::centered(0, index)).collect()
}

#[pipeline]
pub fn skewed_keys(len: usize) -> impl Collection<u32> {
    from_fn(len, data::skewed).collect()
}

#[pipeline]
pub fn narrow_keys(len: usize) -> impl Collection<u64> {
    from_fn(len, |index| data::uniform::<u64>(0, index) % (1 << 20)).collect()
}

#[pipeline]
pub fn key_indices(len: usize) -> impl Collection<u32> {
    from_fn(len, |index| index as u32).collect()
}
