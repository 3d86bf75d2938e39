use devvec::kernel::*;

#[pipeline]
pub fn divide(x: SliceMut<f64>, by: Scalar<f64>) -> impl Action {
    x.update(move |a| a / by.get())
}

#[pipeline]
pub fn eager(x: SliceMut<f64>, by: Scalar<f64>) -> impl Action {
    let by = by.get();
    x.update(move |a| a / by)
}

#[pipeline]
pub fn squares(x: Slice<f64>) -> impl Collection<f64> {
    x.map(|a| a * a).sum()
}

#[derive(Argument)]
pub struct Rows<'a> {
    pub keys: Slice<'a, u16>,
    pub values: Slice<'a, u64>,
    pub least: Scalar<'a, u16>,
}

#[pipeline]
pub fn from_least(rows: Rows<'_>) -> impl Collections<u16, u64> {
    rows.keys.zip(rows.values).filter(move |row| row.0 >= rows.least.get()).unzip().on_device()
}

#[pipeline]
pub fn totals(keys: Slice<u16>, values: Slice<u64>) -> impl Collections<u16, u64> {
    keys.reduce_by_key(values, |a, b| a ^ b).on_device()
}

#[pipeline]
pub fn widen(x: Slice<u32>) -> impl Collection<[u32; 9]> {
    x.map(move |a| [a, x.len() as u32, 0, 0, 0, 0, 0, 0, !a]).collect()
}

#[pipeline]
pub fn increment(x: SliceMut<u32>) -> impl Action {
    x.update(|a| a.wrapping_add(1))
}

#[pipeline]
pub fn running_xor(x: Slice<u32>, output: SliceMut<u32>) -> impl Action {
    x.rev().inclusive_scan(|a, b| a ^ b).write_to(output)
}

/// An operator that does not commute.
#[pipeline]
pub fn last(x: Slice<u32>) -> impl Collection<u32> {
    x.reduce(7, |_, b| b)
}

#[pipeline]
pub fn sums_by_residue(x: Slice<u32>) -> impl Collection<u64> {
    x.map(|a| (a % 5, u64::from(a))).reduce_bins(5, 0, op::Sum)
}

#[pipeline]
pub fn note_greatest(x: Slice<u32>, greatest: Atomics<u32>) -> impl Action {
    x.for_each(move |a| _ = greatest.fetch_max(0, a))
}

#[pipeline]
pub fn sort_falling(x: SliceMut<u32>) -> impl Action {
    x.sort_by(|a, b| b.cmp(a))
}

#[pipeline]
pub fn sort_by_low_byte(x: SliceMut<u32>) -> impl Action {
    x.sort_by_key(|&a| a as u8)
}

#[pipeline]
pub fn sort_by_two_words(x: SliceMut<u32>) -> impl Action {
    x.sort_by_key(|&a| (u64::from(a % 3), u64::from(a)))
}

/// The table is only looked at, so the results are as many as the indices.
#[pipeline]
pub fn look_up(table: Slice<u32>, indices: Slice<u32>) -> impl Collection<u32> {
    indices.map(move |index| table[index as usize]).collect()
}

/// Its results are one fewer than its items.
#[pipeline]
pub fn differences(x: Slice<u32>) -> impl Collection<u32> {
    x.pairs().map(|(a, b)| b.wrapping_sub(a)).collect()
}
