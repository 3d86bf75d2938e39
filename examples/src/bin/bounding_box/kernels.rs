use devvec::kernel::*;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub struct Point {
    pub x: f32,
    pub y: f32,
}

#[derive(Clone, Copy, Debug, Element)]
pub struct Bounds {
    pub low: Point,
    pub high: Point,
}

/// The least box around the points, if there are any.
#[pipeline]
pub fn bounds(points: Slice<Point>) -> impl Reduction<Option<Bounds>> {
    points.map(|point| Bounds { low: point, high: point }).reduce_with(|a, b| Bounds {
        low: Point { x: a.low.x.min(b.low.x), y: a.low.y.min(b.low.y) },
        high: Point { x: a.high.x.max(b.high.x), y: a.high.y.max(b.high.y) },
    })
}
