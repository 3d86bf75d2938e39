//! The pipelines of `tests/sort.rs`.

use core::cmp::Reverse;

use devvec::kernel::*;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
pub struct Record {
    pub score: f32,
    pub id: u32,
    pub time: i64,
    pub is_open: bool,
}

#[pipeline]
pub fn by_low_bits(items: SliceMut<u64>) -> impl Action {
    items.sort_by_key(|&item| (item as i8, item & 256 != 0))
}

#[pipeline]
pub fn by_score(records: SliceMut<Record>, values: SliceMut<u16>) -> impl Action {
    records.sort_by_key_with_values(values, |record| (Reverse(record.score), record.is_open))
}

/// A key of three words, whose fields straddle them.
#[pipeline]
pub fn by_everything(records: SliceMut<Record>) -> impl Action {
    records.sort_by_key(|record| {
        (['a', 'é'][record.id as usize % 2], Reverse(i128::from(record.time)), [record.is_open; 2])
    })
}

#[pipeline]
pub fn by_table(items: SliceMut<u32>, table: Slice<u16>) -> impl Action {
    items.sort_by_key(move |&item| table[item as usize])
}

/// Bytes that fall from 250 to 0 over and over.
#[pipeline]
pub fn sawtooth(len: usize) -> impl Collection<u8> {
    from_fn(len, |index| 250 - (index % 251) as u8).collect()
}

#[pipeline]
pub fn laps(len: usize) -> impl Collection<u32> {
    from_fn(len, |index| (index / 251) as u32).collect()
}

/// How many items are not as a stable sort of whole laps of [`sawtooth`] with [`laps`] leaves them.
#[pipeline]
pub fn misplaced(keys: Slice<u8>, values: Slice<u32>, laps: usize) -> impl Reduction<usize> {
    let wrong = move |&(index, (key, lap)): &(usize, (u8, u32))| usize::from(key) * laps + lap as usize != index;
    keys.zip(values).enumerate().filter(wrong).count()
}

/// A permutation of `0..len`, where the length has no factor in common with the multiplier.
#[pipeline]
pub fn scrambled(len: usize) -> impl Collection<u32> {
    from_fn(len, move |index| (index * 2_654_435_761 % len) as u32).collect()
}

#[pipeline]
pub fn off_their_index(items: Slice<u32>) -> impl Reduction<usize> {
    items.enumerate().filter(|&(index, item)| item as usize != index).count()
}
