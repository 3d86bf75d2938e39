//! Copying: to and from the host, within a device, and between devices.

use std::mem::MaybeUninit;
use std::ops::RangeBounds;

use devvec_gpu::kernels::fill::INLINE_BYTES;

use super::shipped;
use crate::backend::cpu;
use crate::buffer::Buffer;
use crate::call::Gpu;
use crate::slice::Span;
use crate::{Caller, Device, DeviceSlice, DeviceVec, Error, Result, Storable, ViewMut};

/// The most that a copy holds in between, where it cannot go straight.
const STAGE_BYTES: usize = 32 << 20;

fn stage_len<T>() -> usize {
    STAGE_BYTES.div_ceil(size_of::<T>().max(1))
}

/// A vector of the host's with room for so many items of a device's.
pub(super) fn with_capacity<T>(len: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    match items.try_reserve_exact(len) {
        Ok(()) => Ok(items),
        Err(_) => Err(Error::OutOfMemory { requested: len * size_of::<T>(), free: Device::cpu().free_memory()? }),
    }
}

/// Ends a deferred call by copying its results from a buffer to the caller's items. Being a kernel's work, that is not done after
/// a fault, so the items then stay as they were.
///
/// # Safety
/// The call's launches fill the buffer with `len` items, and it has that many at `to` to write to.
pub(in crate::algorithms) unsafe fn copy_afterwards<T: Storable>(gpu: &mut Gpu, from: Buffer, to: *mut T, len: usize) {
    let mut to = Span::new(gpu.device(), to, len);
    gpu.afterwards(move || to.as_mut_slice().copy_from(Span::new(from.device(), from.start(), len).as_slice()));
}

impl<T: Storable> DeviceSlice<T> {
    /// Downloads the items.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut items = with_capacity(self.ask_len("to_vec")?)?;
        // SAFETY: there is room for the items, and they are written before the length is set.
        unsafe {
            self.download(items.as_mut_ptr())?;
            items.set_len(self.len());
        }
        Ok(items)
    }

    /// Downloads the items into a slice of the same length.
    pub fn copy_to_slice(&self, items: &mut [T]) -> Result<()> {
        Error::same_len(self.ask_len("copy_to_slice")?, items.len())?;
        self.span.check_readable()?;
        // SAFETY: there is room for the items, and they are valid.
        unsafe { self.download(items.as_mut_ptr()) }
    }

    /// Uploads a slice of the same length.
    pub fn copy_from_slice(&mut self, items: &[T]) -> Result<()> {
        Error::same_len(self.len(), items.len())?;
        match self.byte_len() {
            0 => Ok(()),
            // One small item can go as a kernel's parameter, which needs no wait.
            ..=INLINE_BYTES if items.len() == 1 && self.device().scope().is_some() => self.fill(items[0]),
            bytes => {
                self.span.check_readable()?;
                // SAFETY: both sides have that many bytes.
                unsafe { self.device().memory().upload(items.as_ptr().cast(), self.span.start.cast(), bytes) }
            }
        }
    }

    /// Downloads one item. Each call waits for the device, so read many with [`Self::to_vec`].
    pub fn get(&self, index: usize) -> Result<T> {
        self.ask_len("get")?;
        let mut item = MaybeUninit::uninit();
        // SAFETY: there is room for the view's one item, which is written before it is read.
        unsafe { self.slice(self.resolve_index(index)?)?.download(item.as_mut_ptr()).map(|()| item.assume_init()) }
    }

    /// Downloads the first item, if there is one.
    pub fn first(&self) -> Result<Option<T>> {
        (!self.is_empty()).then(|| self.get(0)).transpose()
    }

    /// Downloads the last item, if there is one.
    pub fn last(&self) -> Result<Option<T>> {
        self.len().checked_sub(1).map(|index| self.get(index)).transpose()
    }

    /// Uploads one item.
    pub fn set(&mut self, index: usize, item: T) -> Result<()> {
        self.slice_mut(self.resolve_index(index)?)?.copy_from_slice(&[item])
    }

    /// Swaps two items.
    pub fn swap(&mut self, first: usize, second: usize) -> Result<()> {
        let (first, second) = (self.resolve_index(first)?, self.resolve_index(second)?);
        if first == second {
            return Ok(());
        }
        ViewMut::new(self.span.part(first)).swap_with(&mut ViewMut::new(self.span.part(second)))
    }

    /// A copy in a new vector on the same device.
    pub fn try_clone(&self) -> Result<DeviceVec<T>> {
        // While the length is on the device, all the room for it is copied.
        let copy_to = |copy: &mut Self| {
            let room = 0..copy.span.len;
            copy.span.part(room.clone()).as_mut_slice().copy_from(self.span.part(room).as_slice())
        };
        // SAFETY: `copy_from` writes every item, and moves only bytes.
        unsafe { DeviceVec::written_like(self, copy_to) }
    }

    /// The start of the slice, for a result of so many items.
    pub(crate) fn front_for(&mut self, needed: usize) -> Result<ViewMut<'_, T>> {
        let room = self.len();
        self.slice_mut(..needed).map_err(|_| Error::OutputTooShort { needed, room })
    }

    /// A copy in a new vector, on this device or on any other.
    pub fn to_device(&self, device: &Device) -> Result<DeviceVec<T>> {
        // SAFETY: `copy_from` writes every item.
        unsafe { DeviceVec::written_by(device, self.len(), |copy| copy.copy_from(self)) }
    }

    /// Copies a vector or a view of the same length, from this device or from any other.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let x = DeviceVec::from_slice(&Device::cpu(), &[1, 2, 3])?;
    /// let mut y = DeviceVec::zeros(&Device::auto()?, 2)?;
    /// y.copy_from(&x.slice(1..)?)?;
    /// assert_eq!(y.to_vec()?, [2, 3]);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn copy_from(&mut self, source: &Self) -> Result<()> {
        Error::same_len(self.len(), source.len())?;
        if self.byte_len() == 0 {
            Ok(())
        } else if self.device() == source.device() {
            // SAFETY: whole items are copied.
            shipped::copy(&source.bytes(), &mut unsafe { self.cast_mut() })
        } else if source.device().is_on_host() {
            source.ask_len("copy_from").and_then(|_| source.span.check_readable())?;
            // SAFETY: the host can read that device's memory.
            self.copy_from_slice(unsafe { std::slice::from_raw_parts(source.span.start, source.len()) })
        } else if self.device().is_on_host() {
            source.ask_len("copy_from")?;
            self.span.check_readable().and(source.span.check_readable())?;
            // SAFETY: the host can write this device's memory, the lengths are equal, and the items are valid.
            unsafe { source.download(self.span.start) }
        } else {
            let host = Device::cpu();
            host.set_wiping(self.device().managed().is_wiping() || source.device().managed().is_wiping());
            let mut stage = DeviceVec::new(&host);
            self.chunks_mut(stage_len::<T>())?.zip(source.chunks(stage_len::<T>())?).try_for_each(|(mut to, from)| {
                stage.clear();
                stage.extend_from(&from)?;
                to.copy_from(&stage)
            })
        }
    }

    /// Copies a range to the place that starts at `destination`. The two may overlap, which on a GPU takes up to 32 MiB
    /// of scratch.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let mut x = DeviceVec::from_slice(&Device::auto()?, &[1, 2, 3, 4])?;
    /// x.copy_within(0..3, 1)?;
    /// assert_eq!(x.to_vec()?, [1, 1, 2, 3]);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn copy_within(&mut self, source: impl RangeBounds<usize>, destination: usize) -> Result<()> {
        let source = self.resolve(source)?;
        let (len, distance) = (source.len(), source.start.abs_diff(destination));
        self.resolve(destination..destination.saturating_add(len))?;
        if distance == 0 || len * size_of::<T>() == 0 {
            return Ok(());
        } else if self.is_on_cpu(&[]) {
            let [from, to] = [source.start, destination].map(|start| self.span.start.wrapping_add(start).cast());
            // SAFETY: both ranges have been found to be inside the slice, which is in the host's memory.
            unsafe { cpu::shift(from, to, len * size_of::<T>()) };
            return Ok(());
        }
        // Pieces no longer than the distance can go straight. They go in the order that reads each before it is covered.
        let step = distance.max(stage_len::<T>()).min(len);
        let mut stage = DeviceVec::with_capacity(self.device(), if step > distance { step } else { 0 })?;
        let pieces = len.div_ceil(step);
        for piece in (0..pieces).map(|piece| if destination < source.start { piece } else { pieces - 1 - piece }) {
            let part = |start: usize| self.span.part(start + piece * step..start + len.min((piece + 1) * step));
            let (from, mut to) = (part(source.start), ViewMut::new(part(destination)));
            if step > distance {
                stage.clear();
                stage.extend_from(from.as_slice())?;
                to.copy_from(&stage)?;
            } else {
                to.copy_from(from.as_slice())?;
            }
        }
        Ok(())
    }

    /// The length, for a method of this name that gives items to the host.
    fn ask_len(&self, name: &'static str) -> Result<usize> {
        self.device().ask(Caller::new(name, None)).and_then(|()| self.span.try_len())
    }

    /// One wait serves both the transfer and any deferred checks.
    ///
    /// # Safety
    /// `to` has room for the items. Unless they were found readable, it may be left with invalid ones by an error.
    unsafe fn download(&self, to: *mut T) -> Result<()> {
        self.span.check_lendable()?;
        if let bytes @ 1.. = self.byte_len() {
            // SAFETY: the caller vouches for the room.
            unsafe { self.device().memory().download(self.span.start.cast(), to.cast(), bytes) }?;
        }
        self.device().settle()
    }
}
