//! The pipelines of the scan and search rows.

use devvec::kernel::*;

use super::data::{self, EvenSegments};

/// The map `x * scale + shift`.
#[derive(Clone, Copy, Element)]
#[repr(C, align(8))]
pub struct Affine {
    pub scale: u32,
    pub shift: u32,
}

#[pipeline]
pub fn affine_maps(len: usize) -> impl Collection<Affine> {
    from_fn(len, |index| Affine { scale: data::uniform::<u32>(0, index) | 1, shift: data::uniform(1, index) }).collect()
}

#[pipeline]
pub fn compose(maps: Slice<Affine>, output: SliceMut<Affine>) -> impl Action {
    let then = |a: Affine, b: Affine| Affine {
        scale: a.scale.wrapping_mul(b.scale),
        shift: a.shift.wrapping_mul(b.scale).wrapping_add(b.shift),
    };
    maps.inclusive_scan(then).write_to(output)
}

#[pipeline]
pub fn packed(maps: Slice<Affine>) -> impl Collection<u64> {
    maps.map(|map| data::pack(map.shift, map.scale)).collect()
}

#[pipeline]
pub fn run_keys(len: usize) -> impl Collection<u32> {
    from_fn(len, data::run_key).collect()
}

#[pipeline]
pub fn even_offsets(len: usize, is_long: bool) -> impl Collection<u32> {
    let segments = if is_long { EvenSegments::long(len) } else { EvenSegments::short(len) };
    from_fn(segments.count() + 1, move |index| segments.offset(index) as u32).collect()
}

#[pipeline]
pub fn permutation(len: usize) -> impl Collection<u32> {
    from_fn(len, move |index| data::permuted(index, len)).collect()
}

#[pipeline]
pub fn below_4096(items: SliceMut<u32>) -> impl Action {
    items.update(|item| item % 4096)
}

#[pipeline]
pub fn checksum_indices(indices: Slice<usize>) -> impl Reduction<u64> {
    indices.enumerate().map(|(position, index)| data::mix(position as u64, index as u64)).sum()
}
