//! Sorting numbers, alone or with values.

use std::mem::MaybeUninit;

use devvec_gpu::kernels::radix::Byte;
use devvec_gpu::order::Order;

use super::{shipped, tuning};
use crate::count::Length;
use crate::slice::Span;
use crate::{DeviceSlice, DeviceVec, Index, Integer, Number, Result, Storable, ViewMut};

impl<T: Number> DeviceSlice<T> {
    /// Sorts the items, least first. Floats sort by `total_cmp`, and keep all their bits.
    ///
    /// This is a radix sort. It skips the bytes that all the items share, and the low bytes of 8-byte items that the high
    /// ones nearly tell apart. On a GPU its scratch is at most 110% of the items.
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
    /// Values of up to 16 bytes, or 24 or 32 with narrower keys, move with the keys in every pass. Larger ones move once,
    /// after a sort of their indices. On a GPU the scratch is at most 110% of the items and the values together.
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
    /// On a GPU the scratch is about two copies of the items, and 4 bytes for each: 8 if they have 8 bytes or number 2^32.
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
        unsafe { DeviceVec::written_like(self, |output| self.argsort_into(output)) }
    }

    /// [`Self::argsort`], greatest first. The indices of equal items still rise.
    pub fn argsort_descending(&self) -> Result<DeviceVec<usize>> {
        // SAFETY: an index is written for each item.
        unsafe { DeviceVec::written_like(self, |output| self.argsort_descending_into(output)) }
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

/// Sorts with values that move in every pass. The scratch may be empty, and is left with any bytes.
fn sort_carrying<K: Integer, V: Storable>(
    keys: &mut DeviceSlice<K>,
    values: &mut DeviceSlice<V>,
    scratch: &mut DeviceSlice<Byte>,
    order: Order<K>,
) -> Result<()> {
    let in_place = DeviceVec::new(keys.device());
    // SAFETY: bytes can hold anything, and the sort moves whole values.
    let mut values = unsafe { values.cast_mut::<Byte>() };
    shipped::radix_sort_pairs(keys, order, &mut values, size_of::<V>(), &in_place, &in_place.bytes(), scratch)
}

/// Writes the keys in order, and the index that each had.
pub(in crate::algorithms) fn sort_into<K: Integer>(
    keys: &DeviceSlice<K>,
    order: Order<K>,
    sorted: &mut DeviceSlice<K>,
    indices: &mut DeviceSlice<usize>,
) -> Result<()> {
    // SAFETY: the sort only writes whole numbers there.
    let mut indices = unsafe { indices.cast_mut::<Byte>() };
    let no_bytes = || DeviceVec::new(keys.device());
    shipped::radix_sort_pairs(sorted, order, &mut indices, size_of::<usize>(), keys, &no_bytes(), &mut no_bytes())
}

/// Writes unsigned keys in order, with their values. Where it can, the first pass reads them where they are, which saves a copy.
pub(in crate::algorithms) fn sort_pairs_into<K: Integer + Number<Bits = K>, V: Storable>(
    (from_keys, from_values): (&DeviceSlice<K>, &DeviceSlice<V>),
    keys: &mut DeviceSlice<K>,
    values: &mut DeviceSlice<V>,
) -> Result<()> {
    // The passes move values in units that suit the output's alignment.
    let is_aligned = from_values.span.start.addr().is_multiple_of(16);
    if !is_aligned || !(1..=tuning::widest_carried(size_of::<K>())).contains(&size_of::<V>()) {
        keys.copy_from(from_keys).and_then(|()| values.copy_from(from_values))?;
        return sort_pairs(keys, values, Order::of::<K>());
    }
    // SAFETY: bytes can hold anything, and the sort moves whole values.
    let (mut values, mut scratch) = (unsafe { values.cast_mut::<Byte>() }, DeviceVec::new(keys.device()));
    shipped::radix_sort_pairs(
        keys,
        Order::of::<K>(),
        &mut values,
        size_of::<V>(),
        from_keys,
        &from_values.bytes(),
        &mut scratch,
    )
}

pub(super) fn sort_pairs<K: Integer, V: Storable>(
    keys: &mut DeviceSlice<K>,
    values: &mut DeviceSlice<V>,
    order: Order<K>,
) -> Result<()> {
    keys.device().check_same(values.device())?;
    keys.check_same_len(values)?;
    if const { size_of::<V>() == 0 } {
        shipped::radix_sort(keys, order)
    } else if size_of::<V>() <= tuning::widest_carried(size_of::<K>()) {
        sort_carrying(keys, values, &mut DeviceVec::new(keys.device()), order)
    } else {
        let length = keys.span.on_device().cloned();
        let len = if length.is_some() { keys.span.len } else { keys.span.try_len()? };
        let (mut keys, mut values) = (keys.span.part(0..len), values.span.part(0..len));
        sort_through::<K, V, ()>(keys.as_mut_slice(), values.as_mut_slice(), None, (order, length))
    }
}

/// The start of some items that has a length on the device, or with `None` all of them.
fn front<'a, T>(items: &'a mut DeviceSlice<T>, length: &Option<Length>) -> ViewMut<'a, T> {
    ViewMut::new(Span { length: length.clone().or_else(|| items.span.lost_length()), ..items.span.same() })
}

fn argsort<K: Integer>(keys: &DeviceSlice<K>, order: Order<K>, output: &mut DeviceSlice<usize>) -> Result<()> {
    keys.device().check_same(output.device()).and(keys.check_same_len(output))?;
    // SAFETY: the sort writes every key.
    unsafe { DeviceVec::written_like(keys, |sorted| sort_into(keys, order, sorted, output)) }.map(drop)
}

/// The order of `len` keys that have one or more words. Each word has `len` items of `words`, the least significant
/// first. Keys of one word are left sorted, and others spoilt. With a length, the keys after so many stay where they are.
fn sort_indices<I: Index, K: Integer>(
    words: &mut DeviceSlice<K>,
    len: usize,
    scratch: &mut DeviceSlice<Byte>,
    (order, length): (Order<K>, Option<Length>),
) -> Result<DeviceVec<I>> {
    let mut indices = DeviceVec::sequence(words.device(), len, I::ZERO, I::ONE)?;
    let (mut keys, later) = words.split_at_mut(len)?;
    sort_carrying(&mut front(&mut keys, &length), &mut front(&mut indices, &length), scratch, order)?;
    for word in later.chunks(len.max(1))? {
        // SAFETY: the indices are a permutation of the positions.
        unsafe { word.permute_into(&indices, &mut keys) }?;
        sort_carrying(&mut front(&mut keys, &length), &mut front(&mut indices, &length), scratch, order)?;
    }
    Ok(indices)
}

/// Sorts indices, and then moves the items and values once, by way of a copy whose room first serves the sort. Nothing is
/// allocated after anything has moved. With a length, the slices are the whole room of the items, which is moved as bytes.
fn sort_through<K: Integer, T: Storable, V: Storable>(
    words: &mut DeviceSlice<K>,
    items: &mut DeviceSlice<T>,
    values: Option<&mut DeviceSlice<V>>,
    order: (Order<K>, Option<Length>),
) -> Result<()> {
    match u32::try_from(items.len()) {
        Ok(_) => sort_by_indices::<u32, K, T, V>(words, items, values, order),
        Err(_) => sort_by_indices::<u64, K, T, V>(words, items, values, order),
    }
}

fn sort_by_indices<I: Index, K: Integer, T: Storable, V: Storable>(
    words: &mut DeviceSlice<K>,
    items: &mut DeviceSlice<T>,
    values: Option<&mut DeviceSlice<V>>,
    order: (Order<K>, Option<Length>),
) -> Result<()> {
    let (device, len) = (items.device().clone(), items.len());
    // SAFETY: the room need hold nothing yet.
    let mut old_items = unsafe { DeviceVec::<MaybeUninit<T>>::written_by(&device, len, |_| Ok(())) }?;
    let values = values.map(|values| values.to_device(&device).map(|old| (old, values))).transpose()?;
    // SAFETY: the room can hold any bytes until it is a copy of the items. The indices are a permutation of the positions,
    // of which the items and the values have as many.
    unsafe {
        let indices = sort_indices::<I, K>(words, len, &mut old_items.cast_mut(), order)?;
        let mut old_items = old_items.cast_mut::<T>();
        old_items.copy_from(items)?;
        old_items.permute_into(&indices, items)?;
        values.map_or(Ok(()), |(old, values)| old.permute_into(&indices, values))
    }
}

/// Sorts items and values by unsigned keys, whose words are laid out as for [`sort_indices`].
pub(crate) fn sort_by_words<K: Integer + Number<Bits = K>, T: Storable, V: Storable>(
    words: &mut DeviceSlice<K>,
    items: &mut DeviceSlice<T>,
    values: Option<&mut DeviceSlice<V>>,
    length: Option<Length>,
) -> Result<()> {
    let order = Order::of::<K>();
    if words.len() == items.len() && values.is_none() {
        sort_pairs(&mut front(words, &length), &mut front(items, &length), order)
    } else {
        sort_through(words, items, values, (order, length))
    }
}
