//! Reductions and scans within segments.

use super::shipped;
use crate::algorithms::scan::methods::rule;
use crate::call::Outputs;
use crate::op::Operator;
use crate::{DeviceSlice, DeviceVec, Index, Number, Result};

/// Segments. Segment `n` is the items `offsets[n]..offsets[n + 1]`, so there is one more offset than segments. The cost
/// does not depend on how uneven they are. These calls wait, to check the offsets: any that falls or passes the end is an
/// error, and nothing is written.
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
    pub fn reduce_segments(
        &self,
        offsets: &DeviceSlice<impl Index>,
        initial: T,
        op: impl Operator<T>,
    ) -> Result<DeviceVec<T>> {
        Outputs::collect(self.device(), |outputs| self.run_segments::<true>(offsets, Some(initial), op, outputs))
    }

    /// [`Self::reduce_segments`] into a slice with one item for each segment.
    pub fn reduce_segments_into(
        &self,
        offsets: &DeviceSlice<impl Index>,
        initial: T,
        op: impl Operator<T>,
        output: &mut Self,
    ) -> Result<()> {
        self.run_segments::<true>(offsets, Some(initial), op, &mut Outputs::exact(output))
    }

    /// An inclusive scan within each segment. The items before the first offset, and those after the last, count as one
    /// more segment each.
    pub fn inclusive_scan_segments(
        &self,
        offsets: &DeviceSlice<impl Index>,
        op: impl Operator<T>,
    ) -> Result<DeviceVec<T>> {
        Outputs::collect(self.device(), |outputs| self.run_segments::<false>(offsets, None, op, outputs))
    }

    /// The exclusive form of [`Self::inclusive_scan_segments`], where each segment starts from `initial`.
    pub fn exclusive_scan_segments(
        &self,
        offsets: &DeviceSlice<impl Index>,
        initial: T,
        op: impl Operator<T>,
    ) -> Result<DeviceVec<T>> {
        Outputs::collect(self.device(), |outputs| self.run_segments::<false>(offsets, Some(initial), op, outputs))
    }

    fn run_segments<const REDUCES: bool>(
        &self,
        offsets: &DeviceSlice<impl Index>,
        initial: Option<T>,
        op: impl Operator<T>,
        outputs: &mut Outputs<(T,)>,
    ) -> Result<()> {
        let (words, is_wide) = offsets.index_words();
        shipped::segmented::<_, _, REDUCES>(
            &self.numbers(),
            &words,
            is_wide,
            rule(initial, initial.is_some(), op),
            outputs.numbers(),
        )
    }
}
