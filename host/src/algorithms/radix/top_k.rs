//! The greatest or least few numbers, and the one of a given rank, without sorting them all.

use devvec_gpu::kernels::radix::small;
use devvec_gpu::order::Order;

use super::methods::{sort_into, sort_pairs};
use super::shipped;
use crate::{DeviceSlice, DeviceVec, Error, Number, Result, Storable};

impl<T: Number> DeviceSlice<T> {
    /// The `k` greatest items, greatest first, or all if there are fewer. Floats compare by `total_cmp`.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let x = DeviceVec::from_slice(&Device::auto()?, &[4, 9, 1, 9, 7])?;
    /// assert_eq!(x.top_k(3)?.to_vec()?, [9, 9, 7]);
    /// assert_eq!(x.bottom_k(2)?.to_vec()?, [1, 4]);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn top_k(&self, k: usize) -> Result<DeviceVec<T>> {
        self.first_k(k, Order::of::<T>().reversed())
    }

    /// The `k` least items, least first, or all if there are fewer. Floats compare by `total_cmp`.
    pub fn bottom_k(&self, k: usize) -> Result<DeviceVec<T>> {
        self.first_k(k, Order::of::<T>())
    }

    /// [`Self::top_k`] with a `k` of the output's length, into its start. Returns the number of items.
    pub fn top_k_into(&self, output: &mut Self) -> Result<usize> {
        self.first_k_into(Order::of::<T>().reversed(), output)
    }

    /// [`Self::bottom_k`] with a `k` of the output's length, into its start. Returns the number of items.
    pub fn bottom_k_into(&self, output: &mut Self) -> Result<usize> {
        self.first_k_into(Order::of::<T>(), output)
    }

    /// [`Self::top_k`], and the index of each item. Of equal items, the earlier ones are taken and come first.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let (items, indices) = DeviceVec::from_slice(&Device::auto()?, &[7, 9, 1, 9, 7])?.top_k_with_indices(3)?;
    /// assert_eq!((items.to_vec()?, indices.to_vec()?), (vec![9, 9, 7], vec![1, 3, 0]));
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn top_k_with_indices(&self, k: usize) -> Result<(DeviceVec<T>, DeviceVec<usize>)> {
        self.first_k_with_indices(k, Order::of::<T>().reversed())
    }

    /// [`Self::bottom_k`], and the index of each item. Of equal items, the earlier ones are taken and come first.
    pub fn bottom_k_with_indices(&self, k: usize) -> Result<(DeviceVec<T>, DeviceVec<usize>)> {
        self.first_k_with_indices(k, Order::of::<T>())
    }

    /// [`Self::top_k_with_indices`], with each item's value in place of its index. There must be as many values as items.
    pub fn top_k_with_values<V: Storable>(
        &self,
        values: &DeviceSlice<V>,
        k: usize,
    ) -> Result<(DeviceVec<T>, DeviceVec<V>)> {
        self.first_k_with_values(values, k, Order::of::<T>().reversed())
    }

    /// [`Self::bottom_k_with_indices`], with each item's value in place of its index. There must be as many values as items.
    pub fn bottom_k_with_values<V: Storable>(
        &self,
        values: &DeviceSlice<V>,
        k: usize,
    ) -> Result<(DeviceVec<T>, DeviceVec<V>)> {
        self.first_k_with_values(values, k, Order::of::<T>())
    }

    /// The item that [`Self::sort`] would put at index `k`, which counts from 0 and must be below the length.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let x = DeviceVec::from_slice(&Device::auto()?, &[4, 9, 1, 9, 7])?;
    /// let median = x.kth_smallest(x.len() / 2)?;
    /// assert_eq!(median, 7);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn kth_smallest(&self, k: usize) -> Result<T> {
        self.kth(k, Order::of::<T>())
    }

    /// The item that [`Self::sort_descending`] would put at index `k`, which counts from 0 and must be below the length.
    pub fn kth_largest(&self, k: usize) -> Result<T> {
        self.kth(k, Order::of::<T>().reversed())
    }

    /// A short input is sorted instead, which is one launch where a select takes several.
    fn is_short(&self) -> bool {
        self.len() <= small::max_len::<T>() as usize
    }

    /// The item of a rank if `len` is one, or with a `len` of `rank + 1` all the items up to it, unsorted.
    fn select_rank(&self, order: Order<T::Bits>, rank: usize, len: usize) -> Result<DeviceVec<T>> {
        let select = |output: &mut Self| {
            let mut no_indices = DeviceVec::new(self.device());
            shipped::radix_select(&self.numbers(), order, rank, &mut output.numbers_mut(), &mut no_indices)
        };
        // SAFETY: the select fills an output of either length.
        unsafe { DeviceVec::written_by(self.device(), len, select) }
    }

    fn first_k(&self, k: usize, order: Order<T::Bits>) -> Result<DeviceVec<T>> {
        let mut first = match k {
            0 => DeviceVec::new(self.device()),
            _ if k >= self.len() || self.is_short() => self.to_device(self.device())?,
            _ => self.select_rank(order, k - 1, k)?,
        };
        shipped::radix_sort(&mut first.numbers_mut(), order)?;
        first.truncate(k);
        Ok(first)
    }

    fn first_k_into(&self, order: Order<T::Bits>, output: &mut Self) -> Result<usize> {
        self.device().check_same(output.device())?;
        let first = self.first_k(output.len(), order)?;
        output.front_for(first.len())?.copy_from(&first).map(|()| first.len())
    }

    fn first_k_with_indices(&self, k: usize, order: Order<T::Bits>) -> Result<(DeviceVec<T>, DeviceVec<usize>)> {
        let (device, sorts_all) = (self.device(), k >= self.len() || self.is_short());
        let mut indices = DeviceVec::new(device);
        if k == 0 {
            return Ok((DeviceVec::new(device), indices));
        }
        let write = |keys: &mut Self, indices: &mut DeviceSlice<usize>| {
            let mut keys = keys.numbers_mut();
            if sorts_all {
                return sort_into(&self.numbers(), order, &mut keys, indices);
            }
            shipped::radix_select(&self.numbers(), order, k - 1, &mut keys, indices)?;
            sort_pairs(&mut keys, indices, order)
        };
        let len = if sorts_all { self.len() } else { k };
        // SAFETY: the sort or the select fills both outputs.
        let mut keys = unsafe {
            DeviceVec::written_by(device, len, |keys| {
                DeviceVec::written_by(device, len, |indices| write(keys, indices)).map(|written| indices = written)
            })
        }?;
        keys.truncate(k);
        indices.truncate(k);
        Ok((keys, indices))
    }

    fn first_k_with_values<V: Storable>(
        &self,
        values: &DeviceSlice<V>,
        k: usize,
        order: Order<T::Bits>,
    ) -> Result<(DeviceVec<T>, DeviceVec<V>)> {
        Error::same_len(self.len(), values.len()).and(self.device().check_same(values.device()))?;
        let (keys, indices) = self.first_k_with_indices(k, order)?;
        // SAFETY: the indices are those of items, and a value is written for each.
        let taken =
            unsafe { DeviceVec::written_by(self.device(), keys.len(), |to| values.permute_into(&indices, to)) }?;
        Ok((keys, taken))
    }

    fn kth(&self, k: usize, order: Order<T::Bits>) -> Result<T> {
        self.resolve_index(k)?;
        if self.is_short() { self.first_k(k + 1, order)?.get(k) } else { self.select_rank(order, k, 1)?.get(0) }
    }
}
