//! Estimates π by throwing darts. The random numbers are made where they are used, so no vector is needed.

mod kernels;

use devvec::prelude::*;

fn main() -> devvec::Result<()> {
    let (seed, darts) = (1, 200_000);

    let device = Device::auto()?;
    let hits = kernels::count_hits(&device, seed, darts)?;
    let pi = 4.0 * hits as f64 / darts as f64;
    println!("π is about {pi} on {device}");

    // A seed gives the same numbers on every device, and on the host.
    assert_eq!(hits, (0..darts).filter(|&dart| kernels::is_hit(seed, dart)).count());
    assert!((pi - std::f64::consts::PI).abs() < 0.02);
    Ok(())
}
