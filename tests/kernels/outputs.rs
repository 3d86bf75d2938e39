use devvec::kernel::*;

#[pipeline]
pub fn advance(p: SliceMut<u32>, v: SliceMut<u8>) -> impl Action {
    (p, v).update(|(p, v)| (p.wrapping_add(v.into()), v / 2))
}

#[pipeline]
#[allow(clippy::too_many_arguments)]
pub fn rotate(
    a: SliceMut<u64>,
    b: SliceMut<u64>,
    c: SliceMut<u64>,
    d: SliceMut<u64>,
    e: SliceMut<u64>,
    f: SliceMut<u64>,
    g: SliceMut<u64>,
    h: SliceMut<u64>,
) -> impl Action {
    let len = a.len() as u64;
    (a, b, c, d, e, f, g, h).update_with(range(0..len), |(a, b, c, d, e, f, g, h), at| (b, c, d, e, f, g, h, a ^ at))
}

#[pipeline]
pub fn retain_odd(p: SliceMut<u32>, v: SliceMut<u8>) -> impl Reduction<usize> {
    (p, v).retain(|(_, v)| v % 2 == 1)
}

#[inline(always)]
pub fn fields(item: u32) -> (u8, u64, [u16; 3]) {
    (item as u8, u64::from(item) << 20, [item as u16, 1, 2])
}

#[pipeline]
pub fn split(items: Slice<u32>) -> impl Collections<u8, u64, [u16; 3]> {
    items.map(fields).unzip()
}

#[pipeline]
pub fn split_odd(items: Slice<u32>, a: SliceMut<u8>, b: SliceMut<u64>, c: SliceMut<[u16; 3]>) -> impl Reduction<usize> {
    items.filter(|item| item % 2 == 1).map(fields).collect_into((a, b, c))
}

#[pipeline]
pub fn eight(counts: Slice<u32>) -> impl Collections<u8, u8, u8, u8, u8, u8, u8, usize> {
    counts.flat_map(|count| count as usize, |_, rank| (0, 1, 2, 3, 4, 5, 6, rank)).filter(|row| row.7 != 1).unzip()
}

#[pipeline]
pub fn squares(x: Slice<u32>, out: SliceMut<u64>) -> impl Reduction<u64> {
    x.map(|a| u64::from(a >> 12).pow(2)).tee(out).sum()
}

#[pipeline]
pub fn tee_twice(
    x: Slice<u32>,
    a: SliceMut<u8>,
    b: SliceMut<u64>,
    c: SliceMut<[u16; 3]>,
    d: SliceMut<u8>,
) -> impl Collection<u8> {
    x.map(fields).tee((a, b, c)).map(|row| !row.0).tee(d).filter(|byte| byte % 2 == 0).collect()
}

#[pipeline]
pub fn tee_then_pairs(x: Slice<u32>, out: SliceMut<u32>) -> impl Reduction<usize> {
    x.tee(out).pairs().count()
}

#[pipeline]
pub fn running(x: Slice<u32>) -> impl Collection<[u64; 5]> {
    x.inclusive_scan(op::Sum).map(u64::from).map(|sum| [sum; 5])
}

#[pipeline]
pub fn parities(x: Slice<u32>, out: SliceMut<bool>) -> impl Action {
    x.exclusive_scan(1, op::BitXor).map(|bits| bits % 2 == 1).write_to(out)
}

#[inline(always)]
pub fn same_tens(left: &u32, right: &u32) -> bool {
    left / 10 == right / 10
}

#[pipeline]
pub fn means(keys: Slice<u32>, values: Slice<u32>) -> impl Collections<u32, u64, u64> {
    keys.reduce_by_key_with(values.map(|value| (u64::from(value), 1)), same_tens, |a, b| (a.0 + b.0, a.1 + b.1))
        .map(|(key, (sum, count))| (key, sum / count, count))
        .unzip()
}

#[pipeline]
pub fn run_maxima(keys: Slice<u32>, values: Slice<u32>, out: SliceMut<u64>) -> impl Reduction<usize> {
    keys.reduce_by_key(values, op::Max).map(|(key, most)| u64::from(key) + u64::from(most)).write_to(out)
}

#[pipeline]
pub fn ranks(keys: Slice<u32>) -> impl Collection<u16> {
    keys.exclusive_scan_by_key_with(repeat(1u32, keys.len()), same_tens, 0, op::Sum).map(|rank| rank as u16)
}

#[pipeline]
pub fn counts(keys: Slice<u32>) -> impl Collection<u32> {
    keys.inclusive_scan_by_key_with(repeat(1u32, keys.len()), same_tens, op::Sum::combine)
}

#[pipeline]
pub fn segment_sums(x: Slice<u32>, offsets: Slice<i32>) -> impl Collection<u64> {
    x.reduce_segments(offsets, 1, op::Sum).map(|sum| u64::from(sum) << 8)
}

#[pipeline]
pub fn segment_maxima(x: Slice<u32>, offsets: Slice<i32>) -> impl Collection<u8> {
    x.inclusive_scan_segments(offsets, op::Max).map(|most| (most >> 24) as u8)
}

#[pipeline]
pub fn shares(x: Slice<u32>) -> impl Collection<f32> {
    let len = x.len() as f32;
    x.map(|item| item % 4).histogram(4).map(move |count| count as f32 / len.max(1.0))
}

#[pipeline]
pub fn spell(x: Slice<u32>) -> impl Collection<u32> {
    x.flat_map(|n| n as usize, |n, rank| 10 * n + rank as u32).collect()
}

#[pipeline]
pub fn spelled_last(x: Slice<u32>) -> impl Reduction<Option<(usize, usize)>> {
    x.enumerate()
        .filter(|(at, _)| at % 3 > 0)
        .flat_map(|(_, n)| n as usize, |(at, _), rank| (at, rank))
        .reduce_with(|_, last| last)
}

#[pipeline]
pub fn has_rank(x: Slice<u64>, wanted: usize, table: Slice<u8>) -> impl Reduction<bool> {
    x.flat_map(move |n| n as usize + usize::from(table[n as usize % 7]), |_, rank| rank).any(move |rank| rank == wanted)
}

#[pipeline]
pub fn expand(x: Slice<u32>, offsets: Slice<i64>, len: usize) -> impl Collection<u32> {
    x.expand(offsets, len).collect()
}
