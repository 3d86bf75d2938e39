//! The type that vectors and views dereference to, and its views. Its algorithms are under `algorithms`.

use std::fmt;
use std::ops::{Bound, Range, RangeBounds};
use std::ptr;

use devvec_gpu::kernels::fill::Byte;

use crate::count::Length;
use crate::verdict::Taint;
use crate::{Device, Error, Number, Result, View, ViewMut};

/// A type that can be stored on a device and moved about there: any `Copy + Send + Sync + 'static` one, whatever its
/// size, padding or alignment. For a kernel to look into it, it must also be an [`Element`](crate::Element).
pub trait Storable: Copy + Send + Sync + 'static {}

impl<T: Copy + Send + Sync + 'static> Storable for T {}

/// A run of items on a device. Whoever holds one says what may be done with them.
pub(crate) struct Span<T> {
    pub device: Device,
    pub start: *mut T,
    /// Only a bound, if there is a `length`.
    pub len: usize,
    /// Where the length is, if a call has left it on the device.
    pub length: Option<Length>,
    pub taint: Option<Taint>,
}

// SAFETY: its holders stand for a `Vec<T>`, a `&[T]` or a `&mut [T]`, and devices work from any thread.
unsafe impl<T: Send + Sync> Send for Span<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Span<T> {}

impl<T> Span<T> {
    /// Items that are known to be there.
    pub fn new(device: &Device, start: *mut T, len: usize) -> Self {
        Self { device: device.clone(), start, len, length: None, taint: None }
    }

    /// The length, unless the host has yet to ask for it.
    pub fn on_device(&self) -> Option<&Length> {
        self.length.as_ref().filter(|length| length.count.is_on_device())
    }

    /// The number of items, which this may have to wait for.
    pub fn try_len(&self) -> Result<usize> {
        let Some(Length { count, scale }) = &self.length else { return Ok(self.len) };
        Ok(self.len.min(count.get()? * *scale as usize))
    }

    /// `Ok` if this thread's calls may take the items.
    #[inline]
    pub fn check_lendable(&self) -> Result<()> {
        self.device.check_lendable((self.start.addr(), self.len), self.taint.as_ref())?;
        if self.length.is_some() && self.on_device().is_none() { self.try_len().map(drop) } else { Ok(()) }
    }

    /// `Ok` if code that knows nothing of deferred calls may use the items, in the order of the device's stream.
    pub fn check_readable(&self) -> Result<()> {
        self.device.settle().and_then(|()| self.check_lendable())
    }

    /// All the items again.
    pub fn same(&self) -> Self {
        Self { length: self.length.clone(), taint: self.taint.clone(), ..Self::new(&self.device, self.start, self.len) }
    }

    /// The same memory as `len` items of another type. A length on the device stays there if it can be scaled.
    pub fn cast<U>(&self, len_of: impl Fn(usize) -> usize) -> Span<U> {
        let taint = self.taint.as_ref().map(|taint| Taint { clean: 0, ..taint.clone() });
        let scaled = self.on_device().filter(|_| size_of::<T>().is_multiple_of(size_of::<U>())).and_then(|length| {
            let scale = u32::try_from(len_of(length.scale as usize)).ok().filter(|&scale| scale > 0)?;
            Some(Length { scale, ..length.clone() })
        });
        let (len, length) = match scaled {
            Some(_) => (self.len, scaled),
            None => (self.as_slice().len(), self.lost_length()),
        };
        Span { length, taint, ..Span::new(&self.device, self.start.cast(), len_of(len)) }
    }

    /// The length, if the host has asked for it in vain. A view keeps that, and so gives the same error.
    pub fn lost_length(&self) -> Option<Length> {
        self.length.clone().filter(|length| !length.count.is_on_device() && length.count.get_or_spoil().is_none())
    }

    pub fn as_slice(&self) -> &DeviceSlice<T> {
        // SAFETY: a `DeviceSlice` is a span followed by no bytes.
        unsafe { &*(ptr::slice_from_raw_parts(ptr::from_ref(self), 0) as *const DeviceSlice<T>) }
    }

    pub fn as_mut_slice(&mut self) -> &mut DeviceSlice<T> {
        // SAFETY: as above.
        unsafe { &mut *(ptr::slice_from_raw_parts_mut(ptr::from_mut(self), 0) as *mut DeviceSlice<T>) }
    }

    /// The caller has checked the range.
    pub fn part(&self, range: Range<usize>) -> Self {
        let taint = self.taint.as_ref().and_then(|taint| taint.part(&range));
        Self {
            length: self.lost_length(),
            taint,
            ..Self::new(&self.device, self.start.wrapping_add(range.start), range.len())
        }
    }
}

/// Items on a device: what `[T]` is to `Vec<T>`.
///
/// A [`DeviceVec`](crate::DeviceVec), a [`View`] and a [`ViewMut`] all dereference to it, so every method here works on
/// each of them, and `&vector` or `&view` can be passed wherever a `&DeviceSlice` is asked for.
#[repr(C)]
pub struct DeviceSlice<T> {
    pub(crate) span: Span<T>,
    /// Being unsized, two of these cannot be swapped through `&mut`, which would part a vector from its memory.
    unsized_tail: [()],
}

impl<T> DeviceSlice<T> {
    /// The number of items.
    ///
    /// If a call has left it [on the device](Self::on_device), the first call of this waits for it. Should that fail, this gives
    /// the most that there could have been, and whatever uses the items gives the error.
    #[inline]
    pub fn len(&self) -> usize {
        let Some(Length { count, scale }) = &self.span.length else { return self.span.len };
        count.get_or_spoil().map_or(self.span.len, |count| self.span.len.min(count * *scale as usize))
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The device that holds the items.
    pub fn device(&self) -> &Device {
        &self.span.device
    }

    /// A shared view of a range.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let x = DeviceVec::from_slice(&Device::auto()?, &[1, 2, 3, 4])?;
    /// assert_eq!(x.slice(1..3)?.sum()?, 5);
    /// assert!(x.slice(2..9).is_err());
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<View<'_, T>> {
        Ok(View::new(self.span.part(self.resolve(range)?)))
    }

    /// A mutable view of a range.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
        Ok(ViewMut::new(self.span.part(self.resolve(range)?)))
    }

    /// Views of the items before `middle`, and of the rest.
    pub fn split_at(&self, middle: usize) -> Result<(View<'_, T>, View<'_, T>)> {
        Ok((self.slice(..middle)?, self.slice(middle..)?))
    }

    /// Mutable views of the items before `middle`, and of the rest.
    pub fn split_at_mut(&mut self, middle: usize) -> Result<(ViewMut<'_, T>, ViewMut<'_, T>)> {
        let (front, back) = (self.resolve(..middle)?, middle..self.len());
        Ok((ViewMut::new(self.span.part(front)), ViewMut::new(self.span.part(back))))
    }

    /// Views of `len` items each, of which the last may be shorter.
    pub fn chunks(&self, len: usize) -> Result<impl DoubleEndedIterator<Item = View<'_, T>> + ExactSizeIterator> {
        Ok(self.parts(len)?.map(View::new))
    }

    /// Mutable views of `len` items each, of which the last may be shorter.
    pub fn chunks_mut(
        &mut self,
        len: usize,
    ) -> Result<impl DoubleEndedIterator<Item = ViewMut<'_, T>> + ExactSizeIterator> {
        Ok(self.parts(len)?.map(ViewMut::new))
    }

    /// A view of every `N` neighbours as one array. `N` must divide the length.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let x = DeviceVec::from_slice(&Device::auto()?, &[1, 2, 3, 4])?;
    /// assert_eq!(x.as_arrays::<2>()?.to_vec()?, [[1, 2], [3, 4]]);
    /// assert_eq!(x.as_arrays::<2>()?.as_flattened().sum()?, 10);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    #[doc(alias = "as_chunks")]
    pub fn as_arrays<const N: usize>(&self) -> Result<View<'_, [T; N]>> {
        self.arrays().map(View::new)
    }

    /// The mutable form of [`Self::as_arrays`].
    pub fn as_arrays_mut<const N: usize>(&mut self) -> Result<ViewMut<'_, [T; N]>> {
        self.arrays().map(ViewMut::new)
    }

    fn arrays<const N: usize>(&self) -> Result<Span<[T; N]>> {
        if self.len().checked_rem(N) != Some(0) {
            return Err(Error::invalid(format!("{} items do not make whole arrays of {N}", self.len())));
        }
        Ok(self.span.cast(|len| len / N))
    }

    fn parts(&self, len: usize) -> Result<impl DoubleEndedIterator<Item = Span<T>> + ExactSizeIterator> {
        if len == 0 {
            return Err(Error::invalid("a chunk needs a length above 0"));
        }
        Ok((0..self.len())
            .step_by(len)
            .map(move |start| self.span.part(start..self.len().min(start.saturating_add(len)))))
    }

    /// Checks a range against the length.
    pub(crate) fn resolve(&self, range: impl RangeBounds<usize>) -> Result<Range<usize>> {
        resolve(range, self.len())
    }

    /// The range of the one item at `index`.
    pub(crate) fn resolve_index(&self, index: usize) -> Result<Range<usize>> {
        if index < self.len() { Ok(index..index + 1) } else { Err(Error::index(index, self.len())) }
    }

    /// The size of all the items.
    pub(crate) fn byte_len(&self) -> usize {
        self.len() * size_of::<T>()
    }

    /// The same memory as items of another type, of which it must be a whole number.
    pub(crate) fn span_as<U>(&self) -> Span<U> {
        let is_whole = size_of::<T>().is_multiple_of(size_of::<U>()) || self.byte_len().is_multiple_of(size_of::<U>());
        assert!(is_whole && self.span.start.cast::<U>().is_aligned());
        self.span.cast(|len| len * size_of::<T>() / size_of::<U>())
    }

    /// `Ok` if the other has as many items. This does not wait if they share a length on the device.
    pub(crate) fn check_same_len<U>(&self, other: &DeviceSlice<U>) -> Result<()> {
        if self.span.len == other.span.len && self.span.length == other.span.length {
            return Ok(());
        }
        Error::same_len(self.span.try_len()?, other.span.try_len()?)
    }

    /// A view of the items as another type, so that one kernel can serve both.
    ///
    /// # Safety
    /// The bytes of any `T` are valid `U`s.
    pub(crate) unsafe fn cast<U>(&self) -> View<'_, U> {
        View::new(self.span_as())
    }

    /// The mutable form of [`Self::cast`].
    ///
    /// # Safety
    /// The bytes of any `T` are valid `U`s, and those that are written make valid `T`s.
    pub(crate) unsafe fn cast_mut<U>(&mut self) -> ViewMut<'_, U> {
        ViewMut::new(self.span_as())
    }

    /// The items as the input and as the output of an algorithm that works in place.
    ///
    /// # Safety
    /// The views go to one algorithm that is safe in place.
    pub(crate) unsafe fn aliased(&mut self) -> (View<'_, T>, ViewMut<'_, T>) {
        (View::new(self.span.same()), ViewMut::new(self.span.same()))
    }

    /// The items, if they have any bytes, and they and the other slices of a call are on one device that is the CPU.
    pub(crate) fn on_cpu(&self, others: &[&Device]) -> Option<&[T]> {
        // SAFETY: that device's memory is the host's, and no call on it is still running once it has returned.
        let items = || unsafe { std::slice::from_raw_parts(self.span.start, self.len()) };
        (size_of::<T>() > 0 && self.is_on_cpu(others)).then(items)
    }

    /// Whether the host's code may work on the items itself. If that is only for an error, the pipelines report it.
    pub(crate) fn is_on_cpu(&self, others: &[&Device]) -> bool {
        self.device().is_cpu_with(others) && self.span.check_lendable().is_ok()
    }

    pub(crate) fn bytes(&self) -> View<'_, Byte> {
        // SAFETY: a `Byte` can be anything.
        unsafe { self.cast() }
    }
}

impl<T, const N: usize> DeviceSlice<[T; N]> {
    /// A view of the arrays' items, one after the other: the inverse of [`Self::as_arrays`].
    pub fn as_flattened(&self) -> View<'_, T> {
        View::new(self.flattened())
    }

    /// The mutable form of [`Self::as_flattened`].
    pub fn as_flattened_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut::new(self.flattened())
    }

    fn flattened(&self) -> Span<T> {
        // Only items of no size can be too many to count.
        self.span.cast(|len| len.saturating_mul(N))
    }
}

impl<T: Number> DeviceSlice<T> {
    /// A view of the numbers as other numbers of the same size, bit for bit.
    pub(crate) fn numbers<U: Number>(&self) -> View<'_, U> {
        // SAFETY: all bits are a valid number.
        unsafe { self.cast() }
    }

    /// The mutable form of [`Self::numbers`].
    pub(crate) fn numbers_mut<U: Number>(&mut self) -> ViewMut<'_, U> {
        // SAFETY: all bits are a valid number.
        unsafe { self.cast_mut() }
    }
}

/// Checks a range against a length.
pub(crate) fn resolve(range: impl RangeBounds<usize>, len: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => Some(start),
        Bound::Excluded(&before) => before.checked_add(1),
        Bound::Unbounded => Some(0),
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last.checked_add(1),
        Bound::Excluded(&end) => Some(end),
        Bound::Unbounded => Some(len),
    };
    match (start, end) {
        (Some(start), Some(end)) if start <= end && end <= len => Ok(start..end),
        _ => Err(Error::RangeOutOfBounds { start: start.unwrap_or(usize::MAX), end: end.unwrap_or(usize::MAX), len }),
    }
}

/// The same bits as another number of the same size: the scalar twin of [`DeviceSlice::numbers`].
pub(crate) fn same_bits<T: Number, U: Number>(value: T) -> U {
    assert_eq!(size_of::<T>(), size_of::<U>());
    // SAFETY: the sizes are equal, and all bits are a valid number.
    unsafe { std::mem::transmute_copy(&value) }
}

/// Shows the first items, which it must wait for and download.
impl<T: Storable + fmt::Debug> fmt::Debug for DeviceSlice<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 16;
        match self.slice(..self.len().min(SHOWN)).and_then(|first| first.to_vec()) {
            Ok(first) if self.len() <= SHOWN => formatter.debug_list().entries(first).finish()?,
            Ok(first) => formatter.debug_list().entries(first).finish_non_exhaustive()?,
            Err(error) => write!(formatter, "<{error}>")?,
        }
        write!(formatter, " ({} on {})", self.len(), self.device())
    }
}
