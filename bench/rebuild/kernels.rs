//! The five pipelines of `thrust.cu`.

use devvec::kernel::*;

#[derive(Clone, Copy, Element)]
pub struct Point {
    pub x: f32,
    pub y: f32,
}

#[derive(Clone, Copy, Element)]
pub struct Moments {
    pub count: f32,
    pub mean: f32,
    pub m2: f32,
}

#[pipeline]
pub fn saxpy(a: f32, x: Slice<f32>, y: SliceMut<f32>) -> impl Action {
    y.update_with(x, move |y, x| a * x + y)
}

#[pipeline]
pub fn dot(x: Slice<f32>, y: Slice<f32>) -> impl Reduction<f32> {
    x.zip(y).map(|(x, y)| x * y).sum()
}

#[pipeline]
pub fn count_below(x: Slice<f32>, bound: f32) -> impl Reduction<usize> {
    x.filter(move |&item| item < bound).count()
}

#[pipeline]
pub fn bounding_box(points: Slice<Point>) -> impl Reduction<Option<(Point, Point)>> {
    points.map(|point| (point, point)).reduce_with(|a, b| {
        (Point { x: a.0.x.min(b.0.x), y: a.0.y.min(b.0.y) }, Point { x: a.1.x.max(b.1.x), y: a.1.y.max(b.1.y) })
    })
}

#[pipeline]
pub fn moments(x: Slice<f32>) -> impl Reduction<Option<Moments>> {
    x.map(|item| Moments { count: 1.0, mean: item, m2: 0.0 }).reduce_with(|a, b| {
        let (count, delta) = (a.count + b.count, b.mean - a.mean);
        let share = b.count / count;
        Moments { count, mean: a.mean + delta * share, m2: a.m2 + b.m2 + delta * delta * a.count * share }
    })
}
