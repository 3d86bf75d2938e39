//! Segmented sort.

use devvec_gpu::kernel::Segments;
use devvec_gpu::order::Order;

use super::shipped;
use crate::call::Prepared;
use crate::{DeviceSlice, DeviceVec, Error, Index, Number, Result, Storable};

impl<T: Number> DeviceSlice<T> {
    /// Sorts each segment, where segment `n` is `offsets[n]..offsets[n + 1]`. Floats are ordered by `total_cmp`.
    ///
    /// Items outside the segments stay as they are. An offset that falls or is past the end is an error, and nothing is
    /// changed. The work is shared evenly, however uneven the segments. Segments of more than a few thousand items take
    /// scratch for a copy of all the items.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let device = Device::auto()?;
    /// let mut x = DeviceVec::from_slice(&device, &[3, 1, 2, 9, 8, 0])?;
    /// x.sort_segments(&DeviceVec::from_slice(&device, &[0u32, 3, 5])?)?;
    /// assert_eq!(x.to_vec()?, [1, 2, 3, 8, 9, 0]);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_segments(&mut self, offsets: &DeviceSlice<impl Index>) -> Result<()> {
        let _call = self.device().calling("sort_segments");
        self.sort_within(offsets.as_segments())
    }

    pub(in crate::algorithms) fn sort_within(&mut self, segments: Prepared<Segments>) -> Result<()> {
        let mut no_values = DeviceVec::new(self.device());
        shipped::sort_segments::<_, false>(&mut self.numbers_mut(), &mut no_values, 0, segments, Order::of::<T>())
    }

    /// [`Self::sort_segments`] of keys that each have a value. Equal keys keep their order.
    ///
    /// Segments of more than about a thousand items may take scratch for a copy of all the keys and values.
    #[track_caller]
    pub fn sort_segments_with_values<V: Storable>(
        &mut self,
        values: &mut DeviceSlice<V>,
        offsets: &DeviceSlice<impl Index>,
    ) -> Result<()> {
        let _call = self.device().calling("sort_segments_with_values");
        self.sort_within_with_values(values, offsets.as_segments())
    }

    pub(in crate::algorithms) fn sort_within_with_values<V: Storable>(
        &mut self,
        values: &mut DeviceSlice<V>,
        segments: Prepared<Segments>,
    ) -> Result<()> {
        Error::same_len(self.len(), values.len())?;
        self.device().check_same(values.device())?;
        match u32::try_from(size_of::<V>()) {
            Ok(0) => self.sort_within(segments),
            Ok(size) => {
                // SAFETY: a byte can be anything, and the sort moves whole values.
                let mut values = unsafe { values.cast_mut() };
                shipped::sort_segments::<_, true>(
                    &mut self.numbers_mut(),
                    &mut values,
                    size,
                    segments,
                    Order::of::<T>(),
                )
            }
            Err(_) => Err(Error::invalid(format!("a value of {} bytes is too large to sort", size_of::<V>()))),
        }
    }
}
