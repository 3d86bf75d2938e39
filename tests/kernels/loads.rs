//! The pipelines of `tests/loads.rs`.

use devvec::kernel::*;

pub fn rotated<T: Copy, const N: usize>(item: [T; N]) -> [T; N] {
    core::array::from_fn(|field| item[(field + 1) % N])
}

#[pipeline((T, N) = [(u8, 3), (u8, 7), (u16, 3), (u32, 3), (u32, 5), (u64, 3), (u32, 15), (u64, 15)])]
pub fn rotate<T: Element, const N: usize>(items: Slice<[T; N]>, output: SliceMut<[T; N]>) -> impl Action {
    items.map(rotated).write_to(output)
}

#[pipeline]
pub fn rotate_in_place(items: SliceMut<[u32; 3]>) -> impl Action {
    items.update(rotated)
}

#[pipeline]
pub fn rotate_into_new(items: Slice<[u32; 3]>) -> impl Collection<[u32; 3]> {
    items.map(rotated).collect()
}

pub fn parts(item: u32) -> ([u32; 3], u8, [u16; 5]) {
    ([item, !item, item / 3], item as u8, [1, 2, 3, 4, 5].map(|shift| (item >> shift) as u16))
}

/// Three outputs take turns at one stage.
#[pipeline]
pub fn split(items: Slice<u32>, a: SliceMut<[u32; 3]>, b: SliceMut<u8>, c: SliceMut<[u16; 5]>) -> impl Action {
    items.map(parts).write_to((a, b, c))
}

pub fn added<T: Number, const N: usize>(left: [T; N], right: [T; N]) -> [T; N] {
    core::array::from_fn(|field| left[field].plus(right[field]))
}

#[pipeline((T, N) = [(u8, 3), (u32, 3), (u64, 3)])]
pub fn running_sums<T: Number, const N: usize>(items: Slice<[T; N]>, output: SliceMut<[T; N]>) -> impl Action {
    items.inclusive_scan(added).write_to(output)
}

/// The results are staged where wider items were.
#[pipeline]
pub fn narrowed_sums(items: Slice<[u32; 5]>) -> impl Collection<[u32; 3]> {
    items.inclusive_scan(added).map(|[a, _, c, _, e]| [a, c, e])
}

pub fn neighbours(x: &[u32], at: usize) -> u32 {
    if at > 0 && at + 1 < x.len() { x[at - 1] ^ x[at].rotate_left(1) ^ x[at + 1].rotate_left(2) } else { x[at] }
}

#[pipeline]
pub fn stencil(x: Slice<u32>) -> impl Collection<u32> {
    from_fn(x.len(), move |at| neighbours(x.as_slice(), at)).collect()
}

#[expect(clippy::needless_range_loop, reason = "the bounds checks are what is tested")]
pub fn nearest_of(point: u32, centres: &[[u32; 3]]) -> u32 {
    let mut least = u32::MAX;
    for index in 0..centres.len() {
        least = least.min(point.abs_diff(centres[index][0]) ^ centres[index][1] ^ centres[index][2]);
    }
    least
}

#[pipeline]
pub fn nearest(points: Slice<u32>, centres: Slice<[u32; 3]>) -> impl Collection<u32> {
    points.map(move |point| nearest_of(point, centres.as_slice())).collect()
}

/// The same loop, through the slice's own indexing.
#[pipeline]
pub fn count_below(points: Slice<u32>, limits: Slice<u32>) -> impl Collection<u32> {
    points.map(move |point| (0..limits.len()).filter(|&index| limits[index] < point).count() as u32).collect()
}

/// One load reads global memory for some items and the thread's own for others, so it must not take the read-only path.
pub fn from_either(item: u32, table: &[u32]) -> u32 {
    let own: [u32; 16] = core::array::from_fn(|index| item.rotate_left(index as u32));
    let chosen = if item & 1 == 0 { &own } else { table };
    chosen.get(item as usize >> 1 & 15).copied().unwrap_or(7)
}

#[pipeline]
pub fn either(items: Slice<u32>, table: Slice<u32>) -> impl Collection<u32> {
    items.map(move |item| from_either(item, table.as_slice())).collect()
}

#[pipeline(T = [f32, f64])]
pub fn functions<T: FloatMath>(x: Slice<T>) -> impl Collection<T> {
    x.map(|x| x.sin().exp().ln().tan().erfc().powf(x).atan2(x).asinh().cbrt().tanh()).collect()
}
