//! Copies between the host and the device.

use devvec::PinnedVec;

use super::GIB;
use crate::Result;
use crate::bench::{Bench, checksummed, exact};
use crate::data::checksum;
use crate::row::{Measurement, Row};
use crate::timing::Clock;

/// The peer checks a download by every so many items.
const SAMPLE_STEP: usize = 61;

type Transfer = fn(&Bench, &mut [u64]) -> Result<Measurement>;

fn upload(bench: &Bench, host: &mut [u64]) -> Result<Measurement> {
    bench.uniform(0, host.len())?.copy_to_slice(host)?;
    let mut output = bench.filled(host.len(), 0)?;
    checksummed(bench.time(Clock::Blocking, || output.copy_from_slice(host))?.0, &output)
}

fn download(bench: &Bench, host: &mut [u64]) -> Result<Measurement> {
    let input = bench.uniform(0, host.len())?;
    let (time, ()) = bench.time(Clock::Blocking, || input.copy_to_slice(host))?;
    exact(time, checksum(host.iter().copied().step_by(SAMPLE_STEP)))
}

pub fn rows(bench: &Bench) -> Vec<Row<'_>> {
    let rows = |(name, transfer, target): (&str, Transfer, f64)| {
        let pageable = move |n| transfer(bench, &mut vec![0; n]);
        let pinned = move |n| transfer(bench, &mut PinnedVec::filled(&bench.device, n, 0)?);
        [
            Row::new(format!("{name}-pageable"), &[GIB / 8], pageable)
                .target(target)
                .against(format!("cuda/{name}-pageable")),
            Row::new(format!("{name}-pinned"), &[GIB / 8], pinned).target(0.97).against(format!("cuda/{name}-pinned")),
            Row::new(format!("{name}-small"), &[4096 / 8], pageable)
                .target(0.9)
                .against(format!("cuda/{name}-pageable")),
        ]
    };
    [("upload", upload as Transfer, 4.0), ("download", download, 2.5)].into_iter().flat_map(rows).collect()
}
