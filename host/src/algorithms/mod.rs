//! The algorithms of [`DeviceSlice`](crate::DeviceSlice), a family to a file.

mod arrange;
mod by_key;
mod copy;
mod fill;
mod histogram;
mod merge;
pub(crate) mod radix;
mod reduce;
mod scan;
mod search;
mod select;
mod sort_segments;
mod top_k;
mod units;

pub use reduce::OnDevice;

use crate::call::Output;
use crate::{DeviceSlice, DeviceVec, Number, Result};

impl<T> DeviceSlice<T> {
    /// The new vector on this device that `produce` fills with numbers of the size of a `U`.
    fn new_numbers<U: Number>(&self, produce: impl FnOnce(&mut [Output]) -> Result<()>) -> Result<DeviceVec<U>> {
        // SAFETY: all bits are a valid number.
        unsafe { Output::new_vec(self.device(), produce) }
    }
}

/// The same bits as another number of the same size: the scalar twin of `DeviceSlice::numbers`.
pub(crate) fn same_bits<T: Number, U: Number>(value: T) -> U {
    assert_eq!(size_of::<T>(), size_of::<U>());
    // SAFETY: the sizes are equal, and all bits are a valid number.
    unsafe { std::mem::transmute_copy(&value) }
}
