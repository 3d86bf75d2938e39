//! Segments that are checked once.

use std::fmt;

use devvec_gpu::argument::Borrowed;
use devvec_gpu::kernel::Segments;

use super::shipped;
use crate::algorithms::arrange::indices::Narrowed;
use crate::call::{Call, Lend, Outputs, Prepared};
use crate::op::Operator;
use crate::{Device, DeviceSlice, DeviceVec, Error, Index, Number, Result, Storable};

/// How so many items are cut into segments, checked when it is made. No call that takes it checks again, or waits.
///
/// Its methods are the `_segments` methods of [`DeviceSlice`]. A pipeline takes it for a
/// [`Segments`](crate::kernel::Segments) parameter. Items of another length than it was made for are an error.
///
/// ```
/// # use devvec::prelude::*;
/// let device = Device::auto()?;
/// let x = DeviceVec::from_slice(&device, &[1, 2, 3, 4, 5])?;
/// let rows = devvec::DeviceSegments::new(&DeviceVec::from_slice(&device, &[0i32, 3, 3, 5])?, x.len())?;
/// assert_eq!(rows.reduce(&x, 0, op::Sum)?.to_vec()?, [6, 0, 9]);
/// let pairs = devvec::DeviceSegments::even(&device, x.len(), 2)?;
/// assert_eq!(pairs.inclusive_scan(&x, op::Sum)?.to_vec()?, [1, 3, 3, 7, 5]);
/// # Ok::<(), devvec::Error>(())
/// ```
pub struct DeviceSegments {
    device: Device,
    /// `None` for even segments.
    offsets: Option<Narrowed>,
    items: usize,
    longest: usize,
}

impl DeviceSegments {
    /// The segments `offsets[n]..offsets[n + 1]` of `items` items. An offset that is negative, falls or passes the end is
    /// an error. This waits for the length of the longest, and keeps a copy of the offsets, in 32 bits if they fit.
    #[track_caller]
    pub fn new(offsets: &DeviceSlice<impl Index>, items: usize) -> Result<Self> {
        let _call = offsets.device().calling("DeviceSegments::new");
        offsets.as_segments().argument().check(items).map_err(Error::misuse)?;
        let (device, any) = (offsets.device().clone(), offsets.as_indices());
        let (offsets, longest) = if Narrowed::is_narrow(items) {
            let copy = Outputs::collect(&device, |outputs| shipped::copy_offsets::<u32>(any, items, outputs))?;
            let longest = shipped::longest_segment(&copy)? as usize;
            (Narrowed::Narrow(copy), longest)
        } else {
            let copy = Outputs::collect(&device, |outputs| shipped::copy_offsets::<u64>(any, items, outputs))?;
            let longest = shipped::longest_segment(&copy)? as usize;
            (Narrowed::Wide(copy), longest)
        };
        Ok(Self { device, offsets: Some(offsets), items, longest })
    }

    /// `items` items in segments of `len`, of which the last may be shorter. This takes no memory on the device.
    pub fn even(device: &Device, items: usize, len: usize) -> Result<Self> {
        Segments::even(items, len).check(items).map_err(Error::misuse)?;
        Ok(Self { device: device.clone(), offsets: None, items, longest: len })
    }

    /// The number of segments.
    pub fn len(&self) -> usize {
        self.prepared().argument().len()
    }

    /// Whether there are no segments.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// For each segment, `initial` combined with its items.
    pub fn reduce<T: Number>(&self, items: &DeviceSlice<T>, initial: T, op: impl Operator<T>) -> Result<DeviceVec<T>> {
        Outputs::collect(&self.device, |outputs| self.run_reduce(items, initial, op, outputs))
    }

    /// [`Self::reduce`] into a slice with one item for each segment.
    pub fn reduce_into<T: Number>(
        &self,
        items: &DeviceSlice<T>,
        initial: T,
        op: impl Operator<T>,
        output: &mut DeviceSlice<T>,
    ) -> Result<()> {
        self.run_reduce(items, initial, op, &mut Outputs::exact(output))
    }

    /// An inclusive scan within each segment.
    pub fn inclusive_scan<T: Number>(&self, items: &DeviceSlice<T>, op: impl Operator<T>) -> Result<DeviceVec<T>> {
        Outputs::collect(&self.device, |outputs| items.run_segments::<false>(self.prepared(), None, op, outputs))
    }

    /// [`Self::inclusive_scan`] into a slice as long as the items.
    pub fn inclusive_scan_into<T: Number>(
        &self,
        items: &DeviceSlice<T>,
        op: impl Operator<T>,
        output: &mut DeviceSlice<T>,
    ) -> Result<()> {
        items.run_segments::<false>(self.prepared(), None, op, &mut Outputs::exact(output))
    }

    /// An exclusive scan within each segment, each starting from `initial`.
    pub fn exclusive_scan<T: Number>(
        &self,
        items: &DeviceSlice<T>,
        initial: T,
        op: impl Operator<T>,
    ) -> Result<DeviceVec<T>> {
        Outputs::collect(&self.device, |outputs| {
            items.run_segments::<false>(self.prepared(), Some(initial), op, outputs)
        })
    }

    /// [`Self::exclusive_scan`] into a slice as long as the items.
    pub fn exclusive_scan_into<T: Number>(
        &self,
        items: &DeviceSlice<T>,
        initial: T,
        op: impl Operator<T>,
        output: &mut DeviceSlice<T>,
    ) -> Result<()> {
        items.run_segments::<false>(self.prepared(), Some(initial), op, &mut Outputs::exact(output))
    }

    /// Sorts each segment, as [`DeviceSlice::sort_segments`] does.
    pub fn sort<T: Number>(&self, items: &mut DeviceSlice<T>) -> Result<()> {
        items.sort_within(self.prepared())
    }

    /// Sorts each segment of keys with their values, as [`DeviceSlice::sort_segments_with_values`] does.
    pub fn sort_with_values<T: Number, V: Storable>(
        &self,
        keys: &mut DeviceSlice<T>,
        values: &mut DeviceSlice<V>,
    ) -> Result<()> {
        keys.sort_within_with_values(values, self.prepared())
    }

    fn run_reduce<T: Number>(
        &self,
        items: &DeviceSlice<T>,
        initial: T,
        op: impl Operator<T>,
        outputs: &mut Outputs<(T,)>,
    ) -> Result<()> {
        // Segments of one length are the rows of a matrix, which has faster kernels for short ones.
        if self.offsets.is_none() && items.len() == self.items && self.items.is_multiple_of(self.longest) {
            self.device.check_same(items.device())?;
            return items.as_matrix(self.items / self.longest, self.longest)?.reduce::<_, true>(initial, op, outputs);
        }
        items.run_segments::<true>(self.prepared(), Some(initial), op, outputs)
    }

    fn prepared(&self) -> Prepared<Segments<'_>> {
        // SAFETY: the offsets are on this device, and `new` checked this copy of them, which nothing can change.
        unsafe {
            let checked = |offsets| Segments::checked(Narrowed::any(offsets), self.items, self.longest);
            let segments = self.offsets.as_ref().map_or_else(|| Segments::even(self.items, self.longest), checked);
            Prepared::new(&self.device, segments)
        }
    }
}

impl fmt::Debug for DeviceSegments {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} segments of {} items on {}", self.len(), self.items, self.device)
    }
}

// SAFETY: the device is checked, and the lifetime is the borrow's.
unsafe impl<'a> Lend<Borrowed> for Segments<'a> {
    type Host = &'a DeviceSegments;

    fn device(segments: &Self::Host) -> Option<&Device> {
        Some(&segments.device)
    }

    fn lend(segments: Self::Host, call: &Call) -> Result<Self> {
        if let Some(offsets) = &segments.offsets {
            offsets.check_lendable()?;
        }
        call.device().check_same(&segments.device).map(|()| segments.prepared().argument())
    }
}
