//! Falling particles, of which the same few are pinned down at every step through indices that are checked once.

mod kernels;

use devvec::DeviceIndices;
use devvec::kernel::Random;
use devvec::prelude::*;
use kernels::Vector;

const PARTICLES: usize = 5000;
const STEPS: usize = 12;

fn main() -> devvec::Result<()> {
    let vectors = |seed| -> Vec<Vector> {
        (0..PARTICLES).map(|index| [0, 1, 2].map(|axis| Random::new(seed).uniform_at(3 * index + axis))).collect()
    };
    let (mut expected, mut expected_velocities) = (vectors(1), vectors(2));
    let pins = Vec::from_iter((0..PARTICLES as i32).step_by(50));

    let device = Device::auto()?;
    let mut positions = DeviceVec::from_slice(&device, &expected)?;
    let mut velocities = DeviceVec::from_slice(&device, &expected_velocities)?;
    let pinned = DeviceIndices::new(&DeviceVec::from_slice(&device, &pins)?, PARTICLES)?;
    let anchors = pinned.gather(&positions)?;
    // No call in this loop waits for the device.
    for _ in 0..STEPS {
        kernels::advance(&mut positions, &mut velocities)?;
        pinned.scatter(&anchors, &mut positions)?;
    }
    let (numbers, heights) = kernels::airborne(&positions)?;
    println!(
        "{} of {PARTICLES} particles on {device} are in the air, the highest at {:?}",
        numbers.len(),
        heights.max()?
    );

    for (index, (position, velocity)) in expected.iter_mut().zip(&mut expected_velocities).enumerate() {
        if !pins.contains(&(index as i32)) {
            (0..STEPS).for_each(|_| (*position, *velocity) = kernels::moved(*position, *velocity));
        }
    }
    let expected = expected.iter().map(|position| position[2]).enumerate().filter(|&(_, height)| height > 0.0);
    assert_eq!((numbers.to_vec()?, heights.to_vec()?), expected.unzip());
    Ok(())
}
