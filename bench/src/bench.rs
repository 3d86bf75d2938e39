//! What every row works with.

use devvec::prelude::*;
use devvec::{Element, Storable};

use crate::data::Item;
use crate::row::{Check, Measurement};
use crate::timing::{Clock, Timer};
use crate::{Result, kernels};

/// The device under test, and its clock.
pub struct Bench {
    /// Dropped before the device, whose stream it uses.
    pub timer: Timer,
    /// GPU 0, or the CPU where there is none.
    pub device: Device,
}

impl Bench {
    /// Opens the device that [`Device::auto`] picks.
    pub fn open() -> Result<Self> {
        let device = Device::auto()?;
        // SAFETY: the stream is in the primary context, and the device outlives the timer.
        let timer = device.cuda_stream().map_or(Ok(Timer::cpu()), |stream| unsafe { Timer::cuda(stream) })?;
        Ok(Self { timer, device })
    }

    /// The vector that the README calls `T[stream]`.
    pub fn uniform<T: Item + Element>(&self, stream: u64, len: usize) -> Result<DeviceVec<T>> {
        Ok(kernels::uniform(&self.device, stream, len)?)
    }

    /// An output of `len` items.
    pub fn filled<T: Storable>(&self, len: usize, item: T) -> Result<DeviceVec<T>> {
        Ok(DeviceVec::filled(&self.device, len, item)?)
    }

    /// The median microseconds of `work`, and what one more run of it returns.
    pub fn time<R>(&self, clock: Clock, mut work: impl FnMut() -> devvec::Result<R>) -> Result<(f64, R)> {
        Ok((self.timer.measure(clock, || Ok(work().map(drop)?))?, work()?))
    }
}

/// A time, checked by a value.
pub fn exact(microseconds: f64, value: u64) -> Result<Measurement> {
    Ok(Measurement { microseconds, check: Check::Exact(value) })
}

/// A time, checked by a float that may have been grouped differently.
pub fn approximate(microseconds: f64, value: impl Into<f64>) -> Result<Measurement> {
    Ok(Measurement { microseconds, check: Check::Approximate(value.into()) })
}

/// A time, of work that has checked itself.
pub fn verified(microseconds: f64, is_right: bool) -> Result<Measurement> {
    Ok(Measurement { microseconds, check: Check::Verified(is_right) })
}

/// A time, checked by the checksum of an output.
pub fn checksummed<T: Item + Element>(microseconds: f64, output: &DeviceSlice<T>) -> Result<Measurement> {
    exact(microseconds, kernels::checksum(output)?)
}
