//! The host's half of a pipeline's arguments: what the caller passes for each, and how the body's value is made of that.

use devvec_gpu::argument::{Argument, Borrowed, ByValue, Ready};
use devvec_gpu::kernel::{Atomic, Atomics, Slice, SliceMut};

use crate::{Device, DeviceSlice, Element, Result};

/// What the caller of a pipeline passes for a parameter of type `A`, such as `&DeviceSlice<T>` for a `Slice<T>`.
/// [`pipeline`](macro@crate::kernel::pipeline) has the list.
pub type Host<A> = <A as Lend<<A as Argument>::Kind>>::Host;

/// An [`Argument`] of this kind, which can be made from a value of the host's.
///
/// # Safety
/// All memory that the argument refers to is on the device that it was lent to, and stays borrowed for its lifetime.
pub unsafe trait Lend<Kind>: Sized {
    type Host;

    /// Where its memory is, if it has any.
    fn device(host: &Self::Host) -> Option<&Device>;

    fn lend(host: Self::Host, device: &Device) -> Result<Self>;
}

pub fn device_of<A: Argument + Lend<A::Kind>>(host: &Host<A>) -> Option<&Device> {
    A::device(host)
}

pub fn lend<A: Argument + Lend<A::Kind>>(host: Host<A>, device: &Device) -> Result<A> {
    A::lend(host, device)
}

// SAFETY: an element refers to no memory.
unsafe impl<T: Element> Lend<ByValue> for T {
    type Host = T;

    fn device(_: &T) -> Option<&Device> {
        None
    }

    fn lend(element: T, _: &Device) -> Result<T> {
        Ok(element)
    }
}

// SAFETY: the device is checked, and the lifetime is the borrow's.
unsafe impl<'a, T: Element> Lend<Borrowed> for Slice<'a, T> {
    type Host = &'a DeviceSlice<T>;

    fn device(slice: &Self::Host) -> Option<&Device> {
        Some(slice.device())
    }

    fn lend(slice: Self::Host, device: &Device) -> Result<Self> {
        device.check_same(slice.device())?;
        // SAFETY: the borrow keeps the items until the work is queued, and later changes come after it in the stream.
        Ok(unsafe { Slice::from_raw_parts(slice.span.start, slice.len()) })
    }
}

// SAFETY: the device is checked, and the lifetime is the borrow's.
unsafe impl<'a, T: Element> Lend<Borrowed> for SliceMut<'a, T> {
    type Host = &'a mut DeviceSlice<T>;

    fn device(slice: &Self::Host) -> Option<&Device> {
        Some(slice.device())
    }

    fn lend(slice: Self::Host, device: &Device) -> Result<Self> {
        device.check_same(slice.device())?;
        // SAFETY: as for a `Slice`, and the borrow is exclusive.
        Ok(unsafe { SliceMut::from_raw_parts(slice.span.start, slice.len()) })
    }
}

// SAFETY: the device is checked, and the lifetime is the borrow's.
unsafe impl<'a, T: Atomic> Lend<Borrowed> for Atomics<'a, T> {
    type Host = &'a mut DeviceSlice<T>;

    fn device(slice: &Self::Host) -> Option<&Device> {
        Some(slice.device())
    }

    fn lend(slice: Self::Host, device: &Device) -> Result<Self> {
        device.check_same(slice.device())?;
        // SAFETY: as for a `SliceMut`.
        Ok(unsafe { Atomics::from_raw_parts(slice.span.start, slice.len()) })
    }
}

/// An argument with the device that it was lent to: the host form of [`Ready`].
pub struct Prepared<A> {
    device: Device,
    argument: A,
}

impl<A> Prepared<A> {
    /// # Safety
    /// All memory that the argument refers to is on this device.
    pub(crate) unsafe fn new(device: &Device, argument: A) -> Self {
        Self { device: device.clone(), argument }
    }

    /// Another argument that is made of this one alone.
    pub(crate) fn map<B>(self, make: fn(A) -> B) -> Prepared<B> {
        Prepared { device: self.device, argument: make(self.argument) }
    }

    pub(crate) fn argument(self) -> A {
        self.argument
    }
}

// SAFETY: `Prepared::new` was promised the device, which is checked.
unsafe impl<A> Lend<Borrowed> for Ready<A> {
    type Host = Prepared<A>;

    fn device(prepared: &Prepared<A>) -> Option<&Device> {
        Some(&prepared.device)
    }

    fn lend(prepared: Prepared<A>, device: &Device) -> Result<Self> {
        device.check_same(&prepared.device).map(|()| Self(prepared.argument))
    }
}
