//! One value that stays on the device.

use core::fmt;

use crate::argument::{Argument, Borrowed, Elided};
use crate::element::Element;
use crate::fingerprint::Fingerprint;
use crate::slice::Slice;

/// One item in device memory, such as an earlier reduction's result, which closures can capture and [`get`](Self::get).
///
/// The caller passes a `&DeviceSlice<T>`, and any length but 1 is an error. So reading it needs no check, and unlike `slice[0]`
/// does not make the call wait.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Scalar<'a, T>(Slice<'a, T>);

/// Shows no value, since that cannot be read everywhere.
impl<T> fmt::Debug for Scalar<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Scalar").finish_non_exhaustive()
    }
}

impl<'a, T: Element> Scalar<'a, T> {
    /// # Safety
    /// The slice has one item.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn new(item: Slice<'a, T>) -> Self {
        Self(item)
    }

    /// The value. Like a [`Slice`]'s items, it can be read only inside a closure.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self) -> T {
        // SAFETY: the slice has one item, and is not blind.
        unsafe { self.0.readable_ptr().read() }
    }
}

// SAFETY: it is the slice that it holds.
unsafe impl<T: Element> Argument for Scalar<'_, T> {
    type Kind = Borrowed;
    const LAYOUT: Fingerprint = Slice::<T>::LAYOUT;

    #[inline(always)]
    fn blind(&mut self) {
        self.0.blind();
    }

    #[inline(always)]
    unsafe fn map_inputs(&mut self, same: &mut impl FnMut(*const u8) -> *const u8) {
        // SAFETY: the function is the caller's.
        unsafe { self.0.map_inputs(same) }
    }
}

impl<'a, T: Element> Elided<'a> for fn(Scalar<'_, T>) {
    type Full = Scalar<'a, T>;
}
