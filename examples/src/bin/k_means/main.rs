//! k-means clustering, with one pass over the points for each iteration.

mod kernels;

use devvec::kernel::Random;
use devvec::prelude::*;
use kernels::{DIMENSIONS, Point};

const CLUSTERS: usize = 64;
const ITERATIONS: usize = 3;

fn sequential(points: &[Point], centres: &[Point]) -> Vec<Point> {
    let mut clusters = vec![([0.0; DIMENSIONS], 0u32); centres.len()];
    for point in points {
        let (sum, count) = &mut clusters[kernels::nearest(point, centres) as usize];
        sum.iter_mut().zip(point.0).for_each(|(sum, coordinate)| *sum += coordinate);
        *count += 1;
    }
    clusters.into_iter().map(|(sum, count)| Point(sum.map(|sum| sum / count.max(1) as f32))).collect()
}

fn main() -> devvec::Result<()> {
    // The coordinates are whole numbers, so that their sums are exact in any order.
    let coordinate = |point: usize, axis: usize| {
        let centre = Random::new(1).integer_at(point % CLUSTERS * DIMENSIONS + axis, 0..100);
        (centre + Random::new(2).integer_at(point * DIMENSIONS + axis, -30..30)) as f32
    };
    let points = Vec::from_iter((0..3000).map(|point| Point(std::array::from_fn(|axis| coordinate(point, axis)))));

    let device = Device::auto()?;
    let on_device = DeviceVec::from_slice(&device, &points)?;
    let (mut centres, mut expected) = (on_device.slice(..CLUSTERS)?.try_clone()?, points[..CLUSTERS].to_vec());
    for _ in 0..ITERATIONS {
        centres = kernels::next_centres(&on_device, &centres)?;
        expected = sequential(&points, &expected);
    }
    let centres = centres.to_vec()?;
    println!("{CLUSTERS} centres on {device}; the first starts with {:?}", &centres[0].0[..4]);
    assert!(centres.iter().map(|centre| centre.0).eq(expected.iter().map(|centre| centre.0)));
    Ok(())
}
