//! Fills with items of odd sizes, against `memset`.

use super::GIB;
use crate::bench::{Bench, verified};
use crate::row::{Measurement, Row};
use crate::timing::Clock;
use crate::{Result, kernels};

/// Fills at least `bytes` bytes, from the second item of a vector.
fn fill<const N: usize>(bench: &Bench, bytes: usize) -> Result<Measurement> {
    let (len, item) = (bytes.div_ceil(N), std::array::from_fn(|index| index as u8 + 7));
    let mut items = bench.filled(1 + len, [0u8; N])?;
    let (time, ()) = bench.time(Clock::Device, || items.slice_mut(1..)?.fill(item))?;
    verified(time, kernels::count_equal(&items, item)? == len)
}

fn row<const N: usize>(bench: &Bench) -> Row<'_> {
    Row::new(format!("fill-{N}"), &[GIB], |n| fill::<N>(bench, n)).target(1.0).against("cuda/memset")
}

pub fn rows(bench: &Bench) -> Vec<Row<'_>> {
    vec![row::<3>(bench), row::<20>(bench), row::<100>(bench)]
}
