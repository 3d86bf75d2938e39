use devvec::kernel::*;
use glam::Vec2;

mod units;

/// The length of a path.
#[pipeline]
pub fn length(path: Slice<[f32; 2]>) -> impl Reduction<f32> {
    path.map(Vec2::from).pairs().map(|(from, to)| from.distance(to) * units::PER_METRE).sum()
}

/// Multiplies each item by `factor`.
#[pipeline(T = [u32, f32])]
pub fn scale<T: Number>(items: SliceMut<T>, factor: T) -> impl Action {
    items.update(move |item| item * factor)
}
