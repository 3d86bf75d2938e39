//! The sorts that take a closure.

use core::cmp::Ordering;

use devvec::kernel::*;

/// A record of 12 bytes.
#[derive(Clone, Copy, Default, Element)]
#[repr(C)]
pub struct Particle {
    pub depth: f32,
    pub x: f32,
    pub y: f32,
}

/// A record of 16 bytes.
#[derive(Clone, Copy, Default, Element)]
#[repr(C, align(16))]
pub struct Record {
    pub key: u64,
    pub value: u64,
}

#[pipeline]
pub fn radix_sort_particles(particles: SliceMut<Particle>) -> impl Action {
    particles.sort_by_key(|particle| particle.depth)
}

#[pipeline(T = [i16, u32, u64, f32])]
pub fn merge_sort_numbers<T: Number>(items: SliceMut<T>) -> impl Action {
    items.sort_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal))
}

#[pipeline]
pub fn merge_sort_particles(particles: SliceMut<Particle>) -> impl Action {
    particles.sort_by(|a, b| a.depth.partial_cmp(&b.depth).unwrap_or(Ordering::Equal))
}

#[pipeline]
pub fn merge_sort_records(records: SliceMut<Record>) -> impl Action {
    records.sort_by(|a, b| a.key.cmp(&b.key))
}
