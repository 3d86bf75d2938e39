use devvec::kernel::*;

#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct Point {
    pub x: f32,
    pub y: f32,
}

#[pipeline]
pub fn count_inside(points: Slice<Point>, radius: f32) -> impl Reduction<usize> {
    points.filter(move |p| p.x * p.x + p.y * p.y < radius * radius).count()
}

#[pipeline]
pub fn dot(x: Slice<i64>, y: Slice<i64>) -> impl Reduction<i64> {
    x.zip(y).map(|(a, b)| a * b).reduce(0, |a, b| a + b)
}
