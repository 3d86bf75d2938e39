//! Reductions and scans within segments.

use devvec_gpu::kernel::Segments;

use super::shipped;
use crate::algorithms::scan::methods::rule;
use crate::call::{Outputs, Prepared};
use crate::op::Operator;
use crate::{DeviceSlice, DeviceVec, Index, Number, Result};

/// Segments. Segment `n` is the items `offsets[n]..offsets[n + 1]`, so there is one more offset than segments. The cost
/// does not depend on how uneven they are. These calls wait, to check the offsets: any that is negative, falls or passes
/// the end is an error, and nothing is written. [`DeviceSegments`](crate::DeviceSegments) are checked only once.
impl<T: Number> DeviceSlice<T> {
    /// For each segment, `initial` combined with its items.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let device = Device::auto()?;
    /// let x = DeviceVec::from_slice(&device, &[1, 2, 3, 4])?;
    /// let offsets = DeviceVec::from_slice(&device, &[0u32, 3, 3, 4])?;
    /// assert_eq!(x.reduce_segments(&offsets, 0, op::Sum)?.to_vec()?, [6, 0, 4]);
    /// assert_eq!(x.inclusive_scan_segments(&offsets, op::Sum)?.to_vec()?, [1, 3, 6, 4]);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    #[track_caller]
    pub fn reduce_segments(
        &self,
        offsets: &DeviceSlice<impl Index>,
        initial: T,
        op: impl Operator<T>,
    ) -> Result<DeviceVec<T>> {
        let _call = self.device().calling("reduce_segments");
        Outputs::collect(self.device(), |outputs| {
            self.run_segments::<true>(offsets.as_segments(), Some(initial), op, outputs)
        })
    }

    /// [`Self::reduce_segments`] into a slice with one item for each segment.
    #[track_caller]
    pub fn reduce_segments_into(
        &self,
        offsets: &DeviceSlice<impl Index>,
        initial: T,
        op: impl Operator<T>,
        output: &mut Self,
    ) -> Result<()> {
        let _call = self.device().calling("reduce_segments_into");
        self.run_segments::<true>(offsets.as_segments(), Some(initial), op, &mut Outputs::exact(output))
    }

    /// An inclusive scan within each segment. The items before the first offset, and those after the last, count as one
    /// more segment each.
    #[track_caller]
    pub fn inclusive_scan_segments(
        &self,
        offsets: &DeviceSlice<impl Index>,
        op: impl Operator<T>,
    ) -> Result<DeviceVec<T>> {
        let _call = self.device().calling("inclusive_scan_segments");
        Outputs::collect(self.device(), |outputs| self.run_segments::<false>(offsets.as_segments(), None, op, outputs))
    }

    /// The exclusive form of [`Self::inclusive_scan_segments`], where each segment starts from `initial`.
    #[track_caller]
    pub fn exclusive_scan_segments(
        &self,
        offsets: &DeviceSlice<impl Index>,
        initial: T,
        op: impl Operator<T>,
    ) -> Result<DeviceVec<T>> {
        let _call = self.device().calling("exclusive_scan_segments");
        Outputs::collect(self.device(), |outputs| {
            self.run_segments::<false>(offsets.as_segments(), Some(initial), op, outputs)
        })
    }

    /// [`Self::inclusive_scan_segments`] into a slice of the same length.
    #[track_caller]
    pub fn inclusive_scan_segments_into(
        &self,
        offsets: &DeviceSlice<impl Index>,
        op: impl Operator<T>,
        output: &mut Self,
    ) -> Result<()> {
        let _call = self.device().calling("inclusive_scan_segments_into");
        self.run_segments::<false>(offsets.as_segments(), None, op, &mut Outputs::exact(output))
    }

    /// [`Self::exclusive_scan_segments`] into a slice of the same length.
    #[track_caller]
    pub fn exclusive_scan_segments_into(
        &self,
        offsets: &DeviceSlice<impl Index>,
        initial: T,
        op: impl Operator<T>,
        output: &mut Self,
    ) -> Result<()> {
        let _call = self.device().calling("exclusive_scan_segments_into");
        self.run_segments::<false>(offsets.as_segments(), Some(initial), op, &mut Outputs::exact(output))
    }

    /// Reduces each `len` items. That is not zero.
    pub(in crate::algorithms) fn reduce_evenly(
        &self,
        len: usize,
        initial: T,
        op: impl Operator<T>,
        outputs: &mut Outputs<(T,)>,
    ) -> Result<()> {
        // SAFETY: even segments have no memory on any device.
        let segments = unsafe { Prepared::new(self.device(), Segments::even(self.len(), len)) };
        self.run_segments::<true>(segments, Some(initial), op, outputs)
    }

    pub(super) fn run_segments<const REDUCES: bool>(
        &self,
        segments: Prepared<Segments>,
        initial: Option<T>,
        op: impl Operator<T>,
        outputs: &mut Outputs<(T,)>,
    ) -> Result<()> {
        let rule = rule(initial, initial.is_some(), op);
        shipped::segmented::<_, _, REDUCES>(&self.numbers(), segments, rule, outputs.numbers())
    }
}

impl<I: Index> DeviceSlice<I> {
    /// The segments between these offsets, which the kernel must check.
    pub(in crate::algorithms) fn as_segments(&self) -> Prepared<Segments<'_>> {
        self.as_indices().map(Segments::unchecked)
    }
}
