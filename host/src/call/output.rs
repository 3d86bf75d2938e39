//! Where a program's results go.

use std::mem::MaybeUninit;
use std::ptr;

use crate::buffer::Buffer;
use crate::slice::Span;
use crate::{Device, DeviceSlice, DeviceVec, Error, Result, Storable};

/// A new vector whose length depends on the data may take this much before it is worth counting first.
const SPARE_BYTES: usize = 16 << 20;

/// One array of results. It has no item type, since a kernel may serve several types of one size.
pub struct Output {
    device: Device,
    kind: Kind,
    start: *mut u8,
    room: usize,
    len: usize,
}

enum Kind {
    /// A vector that is allocated once the program asks.
    New(Option<Buffer>),
    /// A slice that the results must fill.
    Exact,
    /// A slice that the results must fit.
    Front,
    /// A slice that the results are known to fit.
    Enough,
    /// One value on the host. Only a reduction takes this.
    Host,
}

impl Output {
    fn new(device: &Device) -> Self {
        Self { device: device.clone(), kind: Kind::New(None), start: ptr::null_mut(), room: 0, len: 0 }
    }

    /// `room` items at `start`, which the results must fill, or only fit if `is_counted`.
    pub(crate) fn given<T>(Span { device, start, len: room }: Span<T>, is_counted: bool) -> Self {
        Self { device, kind: if is_counted { Kind::Front } else { Kind::Exact }, start: start.cast(), room, len: 0 }
    }

    /// A slice that the results must fill. The caller keeps it borrowed until they are written.
    pub(crate) fn exact<T>(slice: &mut DeviceSlice<T>) -> Self {
        Self::given(slice.span.part(0..slice.len()), false)
    }

    /// A slice that the results must fit. The caller keeps it borrowed until they are written.
    pub(crate) fn front<T>(slice: &mut DeviceSlice<T>) -> Self {
        Self::given(slice.span.part(0..slice.len()), true)
    }

    /// [`Self::front`] where the caller has counted the results already.
    pub(crate) fn enough<T>(slice: &mut DeviceSlice<T>) -> Self {
        Self { kind: Kind::Enough, ..Self::front(slice) }
    }

    /// The new vector that `produce` fills.
    ///
    /// # Safety
    /// `produce` runs a program whose results are valid `T`s.
    pub(crate) unsafe fn new_vec<T: Storable>(
        device: &Device,
        produce: impl FnOnce(&mut [Self]) -> Result<()>,
    ) -> Result<DeviceVec<T>> {
        let mut outputs = [Self::new(device)];
        produce(&mut outputs)?;
        let [output] = outputs;
        // SAFETY: passed on to the caller.
        Ok(unsafe { output.into_vec() })
    }

    /// [`Self::new_vec`] for two.
    ///
    /// # Safety
    /// `produce` runs a program whose results are valid `T`s and `U`s.
    pub(crate) unsafe fn new_vecs<T: Storable, U: Storable>(
        device: &Device,
        produce: impl FnOnce(&mut [Self]) -> Result<()>,
    ) -> Result<(DeviceVec<T>, DeviceVec<U>)> {
        let mut outputs = [Self::new(device), Self::new(device)];
        produce(&mut outputs)?;
        let [first, second] = outputs;
        // SAFETY: passed on to the caller.
        Ok(unsafe { (first.into_vec(), second.into_vec()) })
    }

    /// The number of results that `produce` writes to the first of these outputs.
    pub(crate) fn count<const N: usize>(
        mut outputs: [Self; N],
        produce: impl FnOnce(&mut [Self]) -> Result<()>,
    ) -> Result<usize> {
        produce(&mut outputs).map(|()| outputs[0].len)
    }

    /// The host value that `produce` makes.
    ///
    /// # Safety
    /// `produce` runs a reduction whose result is a valid `T`.
    pub(crate) unsafe fn value<T, E>(
        device: &Device,
        produce: impl FnOnce(&mut [Self]) -> Result<(), E>,
    ) -> Result<T, E> {
        let mut value = MaybeUninit::<T>::uninit();
        produce(&mut [Self { kind: Kind::Host, start: value.as_mut_ptr().cast(), room: 1, ..Self::new(device) }])?;
        // SAFETY: a reduction that succeeds has written its result.
        Ok(unsafe { value.assume_init() })
    }

    unsafe fn into_vec<T: Storable>(self) -> DeviceVec<T> {
        match self.kind {
            // SAFETY: the caller vouches for the type, and the program has set the length.
            Kind::New(Some(buffer)) if self.room > 0 => unsafe { DeviceVec::from_buffer(buffer, self.len, self.room) },
            _ => DeviceVec::new(&self.device),
        }
    }

    pub(super) fn check_device(&self, device: &Device) -> Result<()> {
        device.check_same(&self.device)
    }

    /// Whether it is a new vector, which no input can overlap.
    pub(crate) fn is_new(&self) -> bool {
        matches!(self.kind, Kind::New(_))
    }

    /// Whether the address that [`Self::reserve`] gives is the host's.
    pub(crate) fn is_on_host(&self) -> bool {
        matches!(self.kind, Kind::Host)
    }

    /// The number of results.
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Where `len` results go. The program must write them all, unless it fails or calls [`Self::truncate`].
    pub(crate) fn reserve<T>(&mut self, len: usize) -> Result<*mut T> {
        match &mut self.kind {
            Kind::New(slot) => {
                (self.start, self.room) = (slot.insert(Buffer::new::<T>(&self.device, len)?).start(), len)
            }
            Kind::Front | Kind::Enough if len > self.room => {
                return Err(Error::OutputTooShort { needed: len, room: self.room });
            }
            Kind::Front | Kind::Enough => {}
            Kind::Exact | Kind::Host => Error::same_len(len, self.room)?,
        }
        self.len = len;
        Ok(self.start.cast())
    }

    /// Whether to reserve `most` results and truncate later. If not, the program must count them first.
    pub(crate) fn can_take<T>(&self, most: usize) -> bool {
        match self.kind {
            Kind::New(_) => most.saturating_mul(size_of::<T>()) <= SPARE_BYTES,
            Kind::Enough => true,
            _ => most <= self.room,
        }
    }

    /// What to reserve for at most `most` results, where [`Self::can_take`] holds.
    pub(crate) fn limit(&self, most: usize) -> usize {
        if matches!(self.kind, Kind::Enough) { self.room.min(most) } else { most }
    }

    /// Says that only the first `len` of the reserved results were written.
    pub(crate) fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }
}
