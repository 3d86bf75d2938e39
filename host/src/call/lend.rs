//! The host's half of a pipeline's arguments: what the caller passes for each, and how the body's value is made of that.

use devvec_gpu::argument::{Argument, Borrowed, ByValue, Ready};
use devvec_gpu::kernel::{Atomic, Atomics, Scalar, Slice, SliceMut};

use super::Call;
use crate::{Device, DeviceSlice, Element, Error, Result};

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

    fn lend(host: Self::Host, call: &Call) -> Result<Self>;
}

pub fn device_of<A: Argument + Lend<A::Kind>>(host: &Host<A>) -> Option<&Device> {
    A::device(host)
}

pub fn lend<A: Argument + Lend<A::Kind>>(host: Host<A>, call: &Call) -> Result<A> {
    A::lend(host, call)
}

// SAFETY: an element refers to no memory.
unsafe impl<T: Element> Lend<ByValue> for T {
    type Host = T;

    fn device(_: &T) -> Option<&Device> {
        None
    }

    fn lend(element: T, _: &Call) -> Result<T> {
        Ok(element)
    }
}

// SAFETY: the device is checked, and the lifetime is the borrow's.
unsafe impl<'a, T: Element> Lend<Borrowed> for Slice<'a, T> {
    type Host = &'a DeviceSlice<T>;

    fn device(slice: &Self::Host) -> Option<&Device> {
        Some(slice.device())
    }

    fn lend(slice: Self::Host, call: &Call) -> Result<Self> {
        call.check_lendable(slice)?;
        let (len, scale) = match slice.span.on_device().filter(|length| call.adopts(&length.count)) {
            Some(length) => (slice.span.len, length.scale),
            None => (slice.span.try_len()?, 0),
        };
        // SAFETY: the borrow keeps the items until the work is queued, and later changes come after it in the stream. The call
        // sets the count that it has adopted before any body runs.
        Ok(unsafe { Slice::from_raw_parts(slice.span.start, len).counted(scale) })
    }
}

// SAFETY: the device is checked, and the lifetime is the borrow's.
unsafe impl<'a, T: Element> Lend<Borrowed> for SliceMut<'a, T> {
    type Host = &'a mut DeviceSlice<T>;

    fn device(slice: &Self::Host) -> Option<&Device> {
        Some(slice.device())
    }

    fn lend(slice: Self::Host, call: &Call) -> Result<Self> {
        // SAFETY: the borrow is exclusive.
        Ok(unsafe { SliceMut::from_slice(Slice::lend(slice, call)?) })
    }
}

// SAFETY: the device is checked, and the lifetime is the borrow's.
unsafe impl<'a, T: Atomic> Lend<Borrowed> for Atomics<'a, T> {
    type Host = &'a mut DeviceSlice<T>;

    fn device(slice: &Self::Host) -> Option<&Device> {
        Some(slice.device())
    }

    fn lend(slice: Self::Host, call: &Call) -> Result<Self> {
        call.check_lendable(slice)?;
        // SAFETY: as for a `SliceMut`.
        Ok(unsafe { Atomics::from_raw_parts(slice.span.start, slice.span.try_len()?) })
    }
}

// SAFETY: the device is checked, and the lifetime is the borrow's.
unsafe impl<'a, T: Element> Lend<Borrowed> for Scalar<'a, T> {
    type Host = &'a DeviceSlice<T>;

    fn device(slice: &Self::Host) -> Option<&Device> {
        Some(slice.device())
    }

    fn lend(slice: Self::Host, call: &Call) -> Result<Self> {
        call.check_lendable(slice)?;
        Error::one_item("the slice for a `Scalar`", slice.span.try_len()?)?;
        // SAFETY: as for a `Slice`, and there is one item.
        Ok(unsafe { Scalar::new(Slice::from_raw_parts(slice.span.start, 1)) })
    }
}

/// An argument with the device that it was lent to: the host form of [`Ready`].
pub struct Prepared<A> {
    device: Device,
    argument: A,
    /// Whether its memory may be used.
    checked: Result<()>,
}

impl<A> Prepared<A> {
    /// # Safety
    /// All memory that the argument refers to is on this device.
    pub(crate) unsafe fn new(device: &Device, argument: A) -> Self {
        Self { device: device.clone(), argument, checked: Ok(()) }
    }

    /// # Safety
    /// The argument refers only to these items, and was made after their length had been asked for.
    pub(crate) unsafe fn of<T>(items: &DeviceSlice<T>, argument: A) -> Self {
        Self { device: items.device().clone(), argument, checked: items.span.check_lendable() }
    }

    /// Another argument that is made of this one alone.
    pub(crate) fn map<B>(self, make: fn(A) -> B) -> Prepared<B> {
        Prepared { device: self.device, argument: make(self.argument), checked: self.checked }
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

    fn lend(prepared: Prepared<A>, call: &Call) -> Result<Self> {
        call.device().check_same(&prepared.device).and(prepared.checked).map(|()| Self(prepared.argument))
    }
}
