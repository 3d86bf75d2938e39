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
    /// changed. The work is shared evenly, however uneven the segments. This takes scratch for a copy of the items.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let device = Device::auto()?;
    /// let mut x = DeviceVec::from_slice(&device, &[3, 1, 2, 9, 8, 0])?;
    /// x.sort_segments(&DeviceVec::from_slice(&device, &[0u32, 3, 5])?)?;
    /// assert_eq!(x.to_vec()?, [1, 2, 3, 8, 9, 0]);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn sort_segments(&mut self, offsets: &DeviceSlice<impl Index>) -> Result<()> {
        self.sort_within(offsets.as_segments())
    }

    pub(in crate::algorithms) fn sort_within(&mut self, segments: Prepared<Segments>) -> Result<()> {
        shipped::sort_segments::<T::Bits>(&mut self.numbers_mut(), segments, Order::of::<T>())
    }

    /// [`Self::sort_segments`] of keys that each have a value. Equal keys keep their order.
    ///
    /// This takes scratch for two copies of the keys with an index each, and one of the values.
    pub fn sort_segments_with_values<V: Storable>(
        &mut self,
        values: &mut DeviceSlice<V>,
        offsets: &DeviceSlice<impl Index>,
    ) -> Result<()> {
        self.sort_within_with_values(values, offsets.as_segments())
    }

    pub(in crate::algorithms) fn sort_within_with_values<V: Storable>(
        &mut self,
        values: &mut DeviceSlice<V>,
        segments: Prepared<Segments>,
    ) -> Result<()> {
        Error::same_len(self.len(), values.len())?;
        self.device().check_same(values.device())?;
        if const { size_of::<T>() <= 4 } && u32::try_from(self.len()).is_ok() {
            self.sort_ranked::<V, u32>(values, segments)
        } else {
            self.sort_ranked::<V, u64>(values, segments)
        }
    }

    /// Sorts the keys beside their indices, both as `Word`s. Nothing is changed until all has been allocated.
    fn sort_ranked<V: Storable, Word: Index>(
        &mut self,
        values: &mut DeviceSlice<V>,
        segments: Prepared<Segments>,
    ) -> Result<()> {
        let (device, len, order) = (self.device().clone(), self.len(), Order::of::<T>());
        // SAFETY: `rank` and `unrank` write every item of their outputs, and read none. The indices are positions.
        unsafe {
            let mut ranked =
                DeviceVec::<[Word; 2]>::written_by(&device, len, |to| shipped::rank(&self.numbers(), order, to))?;
            shipped::sort_ranked(&mut ranked, segments)?;
            let unsorted = values.to_device(&device)?;
            let indices =
                DeviceVec::written_by(&device, len, |to| shipped::unrank(&ranked, order, &mut self.numbers_mut(), to))?;
            unsorted.permute_into(&indices, values)
        }
    }
}
