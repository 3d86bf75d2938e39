//! Sorting numbers, alone or with values.

use std::mem::MaybeUninit;

use devvec_gpu::order::Order;

use super::shipped;
use crate::{DeviceSlice, DeviceVec, Error, Index, Integer, Number, Result, Storable};

impl<T: Number> DeviceSlice<T> {
    /// Sorts the items, least first. Floats sort by `total_cmp`, and keep all their bits.
    ///
    /// This is a radix sort. It skips the bytes that all the items share, and takes one copy of them as scratch.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let mut x = DeviceVec::from_slice(&Device::auto()?, &[3, -1, 2])?;
    /// x.sort()?;
    /// assert_eq!(x.to_vec()?, [-1, 2, 3]);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn sort(&mut self) -> Result<()> {
        shipped::radix_sort(&mut self.numbers_mut(), Order::of::<T>())
    }

    /// Sorts the items, greatest first.
    pub fn sort_descending(&mut self) -> Result<()> {
        shipped::radix_sort(&mut self.numbers_mut(), Order::of::<T>().reversed())
    }

    /// Sorts the items stably, least first, and moves each of `values`, which must be as many, along with its item.
    ///
    /// Values of 4 or 8 bytes are the fastest, and take one copy as scratch. Those of 1 or 2 are padded to 4. Others are
    /// moved once, after a sort of their indices. Both take 8 bytes of scratch for each item besides.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let device = Device::auto()?;
    /// let mut keys = DeviceVec::from_slice(&device, &[2u8, 1, 2, 1])?;
    /// let mut values = DeviceVec::from_slice(&device, &['a', 'b', 'c', 'd'])?;
    /// keys.sort_with_values(&mut values)?;
    /// assert_eq!(values.to_vec()?, ['b', 'd', 'a', 'c']);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn sort_with_values<V: Storable>(&mut self, values: &mut DeviceSlice<V>) -> Result<()> {
        sort_pairs(&mut self.numbers_mut(), values, Order::of::<T>())
    }

    /// [`Self::sort_with_values`], greatest first. Equal items stay in their order.
    pub fn sort_descending_with_values<V: Storable>(&mut self, values: &mut DeviceSlice<V>) -> Result<()> {
        sort_pairs(&mut self.numbers_mut(), values, Order::of::<T>().reversed())
    }

    /// The indices of the items, in the order that a stable sort would put them.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let x = DeviceVec::from_slice(&Device::auto()?, &[0.5, -1.0, 0.5])?;
    /// assert_eq!(x.argsort()?.to_vec()?, [1, 0, 2]);
    /// assert_eq!(x.argsort_descending()?.to_vec()?, [0, 2, 1]);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn argsort(&self) -> Result<DeviceVec<usize>> {
        // SAFETY: an index is written for each item.
        unsafe { DeviceVec::written_by(self.device(), self.len(), |output| self.argsort_into(output)) }
    }

    /// [`Self::argsort`], greatest first. The indices of equal items still rise.
    pub fn argsort_descending(&self) -> Result<DeviceVec<usize>> {
        // SAFETY: an index is written for each item.
        unsafe { DeviceVec::written_by(self.device(), self.len(), |output| self.argsort_descending_into(output)) }
    }

    /// [`Self::argsort`] into a slice of the same length.
    pub fn argsort_into(&self, output: &mut DeviceSlice<usize>) -> Result<()> {
        argsort(&self.numbers(), Order::of::<T>(), output)
    }

    /// [`Self::argsort_descending`] into a slice of the same length.
    pub fn argsort_descending_into(&self, output: &mut DeviceSlice<usize>) -> Result<()> {
        argsort(&self.numbers(), Order::of::<T>().reversed(), output)
    }
}

fn has_narrow_indices(len: usize) -> bool {
    u32::try_from(len).is_ok()
}

/// Sorts with values that have the size of a `Word`, and an address that suits one.
fn sort_with_words<K: Integer, Word: Integer, V: Storable>(
    keys: &mut DeviceSlice<K>,
    values: &mut DeviceSlice<V>,
    order: Order<K>,
) -> Result<()> {
    // SAFETY: the words can hold anything, and each is a whole value.
    shipped::radix_sort_pairs(keys, &mut unsafe { values.cast_mut::<MaybeUninit<Word>>() }, order)
}

/// [`sort_with_words`] for words that are too narrow to have kernels of their own.
fn sort_with_padded<K: Integer, Word: Integer, V: Storable>(
    keys: &mut DeviceSlice<K>,
    values: &mut DeviceSlice<V>,
    order: Order<K>,
) -> Result<()> {
    // SAFETY: the words can hold anything, each is a whole value, and padding writes every item.
    unsafe {
        let mut values = values.cast_mut::<MaybeUninit<Word>>();
        let mut padded =
            DeviceVec::written_by(keys.device(), keys.len(), |padded| shipped::radix_pad(&values, padded))?;
        shipped::radix_sort_pairs(keys, &mut padded, order)?;
        shipped::radix_unpad(&padded, &mut values)
    }
}

pub(super) fn sort_pairs<K: Integer, V: Storable>(
    keys: &mut DeviceSlice<K>,
    values: &mut DeviceSlice<V>,
    order: Order<K>,
) -> Result<()> {
    keys.device().check_same(values.device())?;
    Error::same_len(keys.len(), values.len())?;
    let is_aligned =
        const { align_of::<V>() == size_of::<V>() } || values.span.start.addr().is_multiple_of(size_of::<V>());
    if const { size_of::<V>() == 0 } {
        shipped::radix_sort(keys, order)
    } else if const { size_of::<V>() == 1 } {
        sort_with_padded::<K, u8, V>(keys, values, order)
    } else if const { size_of::<V>() == 2 } && is_aligned {
        sort_with_padded::<K, u16, V>(keys, values, order)
    } else if const { size_of::<V>() == 4 } && is_aligned {
        sort_with_words::<K, u32, V>(keys, values, order)
    } else if const { size_of::<V>() == 8 } && is_aligned {
        sort_with_words::<K, u64, V>(keys, values, order)
    } else if has_narrow_indices(keys.len()) {
        sort_through::<u32, K, V, ()>(keys, values, None, order)
    } else {
        sort_through::<u64, K, V, ()>(keys, values, None, order)
    }
}

fn argsort<K: Integer>(keys: &DeviceSlice<K>, order: Order<K>, output: &mut DeviceSlice<usize>) -> Result<()> {
    keys.device().check_same(output.device()).and(Error::same_len(keys.len(), output.len()))?;
    let mut copy = keys.try_clone()?;
    if has_narrow_indices(keys.len()) {
        return shipped::radix_widen(&*sort_indices::<u32, K>(&mut copy, keys.len(), order)?, output);
    }
    output.fill_sequence(0, 1)?;
    sort_with_words::<K, u64, usize>(&mut copy, output, order)
}

/// The order of `len` keys that have one or more words. Each word has `len` items of `words`, the least significant
/// first. Keys of one word are left sorted, and others spoilt.
fn sort_indices<I: Index, K: Integer>(words: &mut DeviceSlice<K>, len: usize, order: Order<K>) -> Result<DeviceVec<I>> {
    let mut indices = DeviceVec::sequence(words.device(), len, I::ZERO, I::ONE)?;
    let (mut keys, later) = words.split_at_mut(len)?;
    sort_with_words::<K, I::Shipped, I>(&mut keys, &mut indices, order)?;
    for word in later.chunks(len.max(1))? {
        // SAFETY: the indices are a permutation of the positions.
        unsafe { word.permute_into(&indices, &mut keys) }?;
        sort_with_words::<K, I::Shipped, I>(&mut keys, &mut indices, order)?;
    }
    Ok(indices)
}

/// Sorts indices, and then moves the items and values once. Nothing is allocated after anything has moved.
fn sort_through<I: Index, K: Integer, T: Storable, V: Storable>(
    words: &mut DeviceSlice<K>,
    items: &mut DeviceSlice<T>,
    values: Option<&mut DeviceSlice<V>>,
    order: Order<K>,
) -> Result<()> {
    let old_items = items.to_device(items.device())?;
    let values = values.map(|values| values.to_device(items.device()).map(|old| (old, values))).transpose()?;
    let indices = sort_indices::<I, K>(words, items.len(), order)?;
    // SAFETY: the indices are a permutation of the positions, of which the items and the values have as many.
    unsafe {
        old_items.permute_into(&indices, items)?;
        values.map_or(Ok(()), |(old, values)| old.permute_into(&indices, values))
    }
}

/// Sorts items and values by unsigned keys, whose words are laid out as for [`sort_indices`].
pub(crate) fn sort_by_words<K: Integer + Number<Bits = K>, T: Storable, V: Storable>(
    words: &mut DeviceSlice<K>,
    items: &mut DeviceSlice<T>,
    values: Option<&mut DeviceSlice<V>>,
) -> Result<()> {
    let order = Order::of::<K>();
    if words.len() == items.len() && values.is_none() {
        sort_pairs(words, items, order)
    } else if has_narrow_indices(items.len()) {
        sort_through::<u32, K, T, V>(words, items, values, order)
    } else {
        sort_through::<u64, K, T, V>(words, items, values, order)
    }
}
