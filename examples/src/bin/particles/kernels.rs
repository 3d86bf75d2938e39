use devvec::kernel::*;

pub type Vector = [f32; 3];

pub fn moved([x, y, z]: Vector, [u, v, w]: Vector) -> (Vector, Vector) {
    ([x + u, y + v, z + w], [u, v, w - 0.1])
}

/// Moves each particle, and lets gravity act on it.
#[pipeline]
pub fn advance(positions: SliceMut<Vector>, velocities: SliceMut<Vector>) -> impl Action {
    (positions, velocities).update(|(position, velocity)| moved(position, velocity))
}

/// The numbers of the particles that are still above the ground, and their heights.
#[pipeline]
pub fn airborne(positions: Slice<Vector>) -> impl Collections<usize, f32> {
    positions.map(|[_, _, z]| z).enumerate().filter(|&(_, height)| height > 0.0).unzip()
}
