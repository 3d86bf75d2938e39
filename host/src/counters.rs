//! Counts what a device has been asked to do.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Device;

/// What all threads have done with a device since it was opened. The difference between two readings shows what a piece of code
/// costs, and above all whether it waits.
///
/// ```
/// # use devvec::prelude::*;
/// let device = Device::auto()?;
/// let x = DeviceVec::filled(&device, 1000, 1u32)?;
/// let before = device.counters();
/// let total = x.on_device().sum()?;
/// assert_eq!(device.counters().waits, before.waits);
/// assert_eq!(total.get(0)?, 1000);
/// assert_eq!(device.counters().waits, before.waits + 1);
/// # Ok::<(), devvec::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Launches of a kernel, or of a whole CUDA graph. The CPU back end counts the pipelines that it runs.
    pub launches: u64,
    /// Times that the host has waited for the device. The CPU back end has nothing to wait for, and counts only transfers,
    /// values and [`Device::synchronize`]; the emulator counts what a GPU would.
    pub waits: u64,
    /// Allocations of device memory, for vectors and for scratch.
    pub allocations: u64,
}

/// One running count.
#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add_one(&self) {
        self.0.fetch_add(1, Relaxed);
    }
}

/// The running form of [`Counters`].
#[derive(Default)]
pub struct Tally {
    pub launches: Counter,
    pub waits: Counter,
    pub allocations: Counter,
}

impl Device {
    /// How many launches, waits and allocations there have been. This does not wait.
    pub fn counters(&self) -> Counters {
        let Tally { launches, waits, allocations } = &self.managed().tally;
        let [launches, waits, allocations] = [launches, waits, allocations].map(|counter| counter.0.load(Relaxed));
        Counters { launches, waits, allocations }
    }
}
