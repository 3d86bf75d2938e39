use core::array::from_fn as array;

use devvec::kernel::*;

pub const DIMENSIONS: usize = 16;

/// The alignment lets a GPU load four coordinates at a time.
#[derive(Clone, Copy, Debug, Default, Element)]
#[repr(C, align(16))]
pub struct Point(pub [f32; DIMENSIONS]);

/// The sum of some points, and their number.
#[derive(Clone, Copy, Default, Element)]
pub struct Cluster {
    sum: Point,
    count: u32,
}

/// The index of the centre that is nearest to a point.
#[inline(always)]
pub fn nearest(point: &Point, centres: &[Point]) -> u32 {
    let (mut best, mut least) = (0, f32::INFINITY);
    for (index, &centre) in centres.iter().enumerate() {
        let steps = point.0.iter().zip(&centre.0).map(|(a, b)| a - b);
        let distance = steps.fold(0.0, |sum, step| FloatMath::mul_add(step, step, sum));
        if distance < least {
            (best, least) = (index as u32, distance);
        }
    }
    best
}

/// One of Lloyd's iterations: the mean of the points that are nearest to each centre, or the origin if there are none.
#[pipeline]
pub fn next_centres(points: Slice<Point>, centres: Slice<Point>) -> impl Collection<Point> {
    points
        .map(move |point| (nearest(&point, centres.as_slice()), Cluster { sum: point, count: 1 }))
        .reduce_bins(centres.len(), Cluster::default(), |a, b| Cluster {
            sum: Point(array(|axis| a.sum.0[axis] + b.sum.0[axis])),
            count: a.count + b.count,
        })
        .map(|Cluster { sum, count }| Point(array(|axis| sum.0[axis] / count.max(1) as f32)))
}
