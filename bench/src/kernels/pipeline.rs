//! The five pipelines that `rebuild/thrust.cu` has in Thrust, and two more that are compared with our own built-ins.

use devvec::kernel::*;

use super::data;

#[derive(Clone, Copy, Element)]
#[repr(C, align(8))]
pub struct Point {
    pub x: f32,
    pub y: f32,
}

#[derive(Clone, Copy, Element)]
pub struct Moments {
    pub count: f32,
    pub mean: f32,
    pub squares: f32,
}

#[pipeline]
pub fn points(len: usize) -> impl Collection<Point> {
    from_fn(len, |index| Point { x: data::centered(0, index), y: data::centered(1, index) }).collect()
}

#[pipeline]
pub fn saxpy(a: f32, x: Slice<f32>, y: Slice<f32>, output: SliceMut<f32>) -> impl Action {
    x.zip(y).map(move |(x, y)| a * x + y).write_to(output)
}

#[pipeline]
pub fn dot(x: Slice<f32>, y: Slice<f32>, result: SliceMut<f32>) -> impl Action {
    x.zip(y).map(|(x, y)| x * y).sum().write_to(result)
}

#[pipeline]
pub fn count_below(items: Slice<u32>, bound: u32, result: SliceMut<usize>) -> impl Action {
    items.filter(move |&item| item < bound).count().write_to(result)
}

#[pipeline]
pub fn bounding_box(points: Slice<Point>, result: SliceMut<Option<(Point, Point)>>) -> impl Action {
    let corner = |a: Point, b: Point, pick: fn(f32, f32) -> f32| Point { x: pick(a.x, b.x), y: pick(a.y, b.y) };
    let boxes = points.map(|point| (point, point));
    boxes.reduce_with(move |a, b| (corner(a.0, b.0, f32::min), corner(a.1, b.1, f32::max))).write_to(result)
}

#[pipeline]
pub fn moments(items: Slice<f32>, result: SliceMut<Option<Moments>>) -> impl Action {
    let merge = |a: Moments, b: Moments| {
        let (count, step) = (a.count + b.count, b.mean - a.mean);
        let share = b.count / count;
        Moments { count, mean: a.mean + step * share, squares: a.squares + b.squares + step * step * a.count * share }
    };
    items.map(|item| Moments { count: 1.0, mean: item, squares: 0.0 }).reduce_with(merge).write_to(result)
}

#[pipeline]
pub fn closure_sum(items: Slice<f32>, result: SliceMut<f32>) -> impl Action {
    items.reduce(0.0, |a, b| a + b).write_to(result)
}

#[pipeline]
pub fn position_of(items: Slice<u32>, value: u32) -> impl Reduction<Option<usize>> {
    items.position(move |item| item == value)
}
