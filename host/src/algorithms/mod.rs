//! The algorithms of [`DeviceSlice`](crate::DeviceSlice), a family to a file.

mod copy;
mod fill;
mod reduce;

pub use reduce::OnDevice;

use crate::Number;

/// The same bits as another number of the same size: the scalar twin of `DeviceSlice::numbers`.
pub(crate) fn same_bits<T: Number, U: Number>(value: T) -> U {
    assert_eq!(size_of::<T>(), size_of::<U>());
    // SAFETY: the sizes are equal, and all bits are a valid number.
    unsafe { std::mem::transmute_copy(&value) }
}
