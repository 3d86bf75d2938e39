//! Merge sort with a closure.

use devvec::kernel::*;

use super::data;

#[derive(Clone, Copy, Element)]
#[repr(C, align(16))]
pub struct Record {
    pub key: u64,
    pub index: u64,
}

#[pipeline]
pub fn records(len: usize) -> impl Collection<Record> {
    from_fn(len, |index| Record { key: data::uniform::<u32>(0, index).into(), index: index as u64 }).collect()
}

#[pipeline]
pub fn checksum_records(records: Slice<Record>) -> impl Reduction<u64> {
    records.enumerate().map(|(at, record)| data::mix(at as u64, record.key << 32 | record.index)).sum()
}

#[pipeline]
pub fn reduce_modulo(items: SliceMut<u32>, modulus: u64) -> impl Action {
    items.update(move |item| (u64::from(item) % modulus) as u32)
}

#[pipeline]
pub fn sort_numbers(items: SliceMut<u32>) -> impl Action {
    items.sort_by(|a, b| a.cmp(b))
}

#[pipeline]
pub fn sort_records(records: SliceMut<Record>) -> impl Action {
    records.sort_by(|a, b| a.key.cmp(&b.key))
}
