//! Searches.

use devvec_gpu::kernels::search_sorted::tuning::{SAMPLED_BYTES, stride};
use devvec_gpu::order::Order;

use super::shipped;
use crate::call::Outputs;
use crate::slice::same_bits;
use crate::{DeviceSlice, DeviceVec, Number, Result};

/// Searches. Those that scan stop early. Those in a sorted slice follow the order of `sort`, which is `total_cmp` for
/// floats; if it is not sorted their answers are unspecified, but in range.
impl<T: Number> DeviceSlice<T> {
    /// The index of the first item that is `==` to `value`.
    #[doc(alias = "find")]
    pub fn position(&self, value: T) -> Result<Option<usize>> {
        shipped::position::<T::Wrapping>(&self.numbers(), same_bits(value))
    }

    /// Whether any item is `==` to `value`.
    pub fn contains(&self, value: T) -> Result<bool> {
        Ok(self.position(value)?.is_some())
    }

    /// The first index at which the items are not `==` to those of `other`, as far as both go.
    pub fn mismatch(&self, other: &Self) -> Result<Option<usize>> {
        shipped::mismatch::<T::Wrapping>(&self.numbers(), &other.numbers())
    }

    /// Whether no item is less than the one before it.
    pub fn is_sorted(&self) -> Result<bool> {
        Ok(self.sorted_len()? == self.len())
    }

    /// The length of the longest start that is sorted.
    #[doc(alias = "is_sorted_until")]
    pub fn sorted_len(&self) -> Result<usize> {
        shipped::sorted_len(&self.numbers(), Order::of::<T>())
    }

    /// For each needle, how many of these sorted items are less.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let device = Device::auto()?;
    /// let (sorted, needles) = (DeviceVec::from_slice(&device, &[1, 3, 3, 7])?, DeviceVec::from_slice(&device, &[3, 8])?);
    /// assert_eq!(sorted.lower_bounds(&needles)?.to_vec()?, [1, 4]);
    /// assert_eq!(sorted.upper_bounds(&needles)?.to_vec()?, [3, 4]);
    /// assert_eq!(sorted.binary_search_each(&needles)?.to_vec()?, [true, false]);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn lower_bounds(&self, needles: &Self) -> Result<DeviceVec<usize>> {
        Outputs::collect(self.device(), |outputs| self.bounds(needles, false, outputs))
    }

    /// For each needle, how many of these sorted items are not greater.
    pub fn upper_bounds(&self, needles: &Self) -> Result<DeviceVec<usize>> {
        Outputs::collect(self.device(), |outputs| self.bounds(needles, true, outputs))
    }

    /// For each needle, whether it is among these sorted items.
    pub fn binary_search_each(&self, needles: &Self) -> Result<DeviceVec<bool>> {
        Outputs::collect(self.device(), |outputs| self.members(needles, outputs))
    }

    /// [`Self::lower_bounds`] into a slice as long as the needles.
    pub fn lower_bounds_into(&self, needles: &Self, output: &mut DeviceSlice<usize>) -> Result<()> {
        self.bounds(needles, false, &mut Outputs::exact(output))
    }

    /// [`Self::upper_bounds`] into a slice as long as the needles.
    pub fn upper_bounds_into(&self, needles: &Self, output: &mut DeviceSlice<usize>) -> Result<()> {
        self.bounds(needles, true, &mut Outputs::exact(output))
    }

    /// [`Self::binary_search_each`] into a slice as long as the needles.
    pub fn binary_search_each_into(&self, needles: &Self, output: &mut DeviceSlice<bool>) -> Result<()> {
        self.members(needles, &mut Outputs::exact(output))
    }

    fn members(&self, needles: &Self, outputs: &mut Outputs<(bool,)>) -> Result<()> {
        let (samples, order) = (self.samples(needles.len())?, Order::of::<T>());
        shipped::members(&self.numbers(), &samples, &needles.numbers(), order, outputs)
    }

    fn bounds(&self, needles: &Self, is_upper: bool, outputs: &mut Outputs<(usize,)>) -> Result<()> {
        let (samples, order) = (self.samples(needles.len())?, Order::of::<T>());
        shipped::bounds(&self.numbers(), &samples, &needles.numbers(), order, is_upper, outputs)
    }

    /// At most one item in 64, or none where there are too few needles to pay for taking them. The CPU uses none.
    fn samples(&self, needles: usize) -> Result<DeviceVec<T::Bits>> {
        let pays = self.byte_len() >= SAMPLED_BYTES && needles >= self.len() / stride::<T>();
        if self.device().is_cpu_with(&[]) || !pays && !self.device().switches().is_forced("search samples") {
            return Ok(DeviceVec::new(self.device()));
        }
        Outputs::collect(self.device(), |outputs| shipped::samples::<T::Bits>(&self.numbers(), outputs))
    }
}
