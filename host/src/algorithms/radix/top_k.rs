//! The greatest or least few numbers, and the one of a given rank, without sorting them all.

use devvec_gpu::kernels::radix::small;
use devvec_gpu::order::Order;

use super::shipped;
use crate::call::Outputs;
use crate::{DeviceSlice, DeviceVec, Number, Result};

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
        self.len() <= small::LEN as usize
    }

    fn select_rank(&self, order: Order<T::Bits>, rank: usize, keeps_lesser: bool) -> Result<DeviceVec<T>> {
        let select = |outputs: &mut Outputs<(T::Bits,)>| {
            shipped::radix_select(&self.numbers(), order, rank, keeps_lesser, outputs)
        };
        Outputs::<(T,)>::collect(self.device(), |outputs| select(outputs.numbers()))
    }

    fn first_k(&self, k: usize, order: Order<T::Bits>) -> Result<DeviceVec<T>> {
        let mut first = match k {
            0 => DeviceVec::new(self.device()),
            _ if k >= self.len() || self.is_short() => self.to_device(self.device())?,
            _ => self.select_rank(order, k - 1, true)?,
        };
        shipped::radix_sort(&mut first.numbers_mut(), order)?;
        first.truncate(k);
        Ok(first)
    }

    fn kth(&self, k: usize, order: Order<T::Bits>) -> Result<T> {
        self.resolve_index(k)?;
        if self.is_short() { self.first_k(k + 1, order)?.get(k) } else { self.select_rank(order, k, false)?.get(0) }
    }
}
