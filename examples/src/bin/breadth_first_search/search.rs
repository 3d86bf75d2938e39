//! The host's loop over the levels.

use devvec::prelude::*;

use super::kernels::{self, HostGraph, UNSEEN};

/// The number of edges from vertex 0 to each vertex, or [`UNSEEN`].
pub fn levels(offsets: &DeviceSlice<u32>, targets: &DeviceSlice<u32>) -> devvec::Result<DeviceVec<u32>> {
    let (device, vertices) = (offsets.device(), offsets.len() - 1);
    let (mut levels, mut queue) = (DeviceVec::filled(device, vertices, UNSEEN)?, DeviceVec::zeros(device, vertices)?);
    levels.slice_mut(..1)?.fill_zero()?;

    // Each vertex joins the queue once, so the frontier is a range of it and the next one follows.
    let (mut added, mut frontier, mut level) = (DeviceVec::zeros(device, 1)?, 0..1, 0);
    while !frontier.is_empty() {
        let (seen, mut rest) = queue.split_at_mut(frontier.end)?;
        level += 1;
        added.fill_zero()?;
        let graph = HostGraph { offsets, targets };
        kernels::advance(graph, &*seen.slice(frontier.start..)?, level, &mut levels, &mut rest, &mut added)?;
        frontier = frontier.end..frontier.end + added.get(0)? as usize;
    }
    Ok(levels)
}
