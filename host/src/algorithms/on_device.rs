//! The form of the algorithms that leaves values and lengths on the device. Each family adds its own methods.

use std::fmt;

use crate::{DeviceSlice, DeviceVec, Result, Storable};

/// The algorithms of a [`DeviceSlice`] whose results would make the host wait, with those left on the device.
///
/// A vector whose length is there has room for the most items that it could have got. Maps, reductions, scans, sorts, the steps by
/// key and these filters take it without a wait. Any other method first asks [`DeviceSlice::len`], which waits once.
#[derive(Clone, Copy)]
pub struct OnDevice<'a, T>(pub(super) &'a DeviceSlice<T>);

impl<T: Storable> DeviceSlice<T> {
    /// The reductions, the filters and the steps by key, with their results left on the device so that the call does not wait.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let x = DeviceVec::from_slice(&Device::auto()?, &[7, -1, 2, 7, -3])?;
    /// let total: DeviceVec<i32> = x.on_device().sum()?;
    /// let mut positive = x.on_device().filter_range(0..)?;
    /// positive.sort()?;
    /// let distinct = positive.on_device().dedup()?;
    /// assert_eq!((total.get(0)?, distinct.to_vec()?), (12, vec![2, 7]));
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn on_device(&self) -> OnDevice<'_, T> {
        OnDevice(self)
    }
}

impl<T: Storable> OnDevice<'_, T> {
    /// [`DeviceSlice::len`], as a vector of one item.
    pub fn len(&self) -> Result<DeviceVec<usize>> {
        let span = &self.0.span;
        span.check_lendable()?;
        match span.on_device() {
            Some(length) if length.scale == 1 && span.len == length.count.bound => length.count.word.try_clone(),
            _ => DeviceVec::filled(&span.device, 1, span.try_len()?),
        }
    }
}

/// Shows neither the items nor their number, since that could wait.
impl<T> fmt::Debug for OnDevice<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("OnDevice").field("device", self.0.device()).finish_non_exhaustive()
    }
}
