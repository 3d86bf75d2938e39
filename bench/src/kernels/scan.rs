//! The pipelines of the rows that have a target of their own.

use devvec::kernel::*;

use super::data;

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
