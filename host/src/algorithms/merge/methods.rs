//! Merge and the set operations.

use std::mem::MaybeUninit;

use devvec_gpu::kernels::merge::Keep;
use devvec_gpu::order::Order;

use super::shipped;
use crate::call::Outputs;
use crate::{DeviceSlice, DeviceVec, Error, Index, Number, Result, Storable};

/// The two inputs' keys, or their values.
type Both<'a, T> = [&'a DeviceSlice<T>; 2];

fn combine<T: Number, const IS_SET: bool>(
    [left, right]: Both<T>,
    keep: Keep,
    outputs: &mut Outputs<(T,)>,
) -> Result<()> {
    shipped::merge::<T::Bits, IS_SET>(&left.numbers(), &right.numbers(), Order::of::<T>(), keep, outputs.numbers())
}

fn combine_new<T: Number, const IS_SET: bool>(keys: Both<T>, keep: Keep) -> Result<DeviceVec<T>> {
    Outputs::collect(keys[0].device(), |outputs| combine::<T, IS_SET>(keys, keep, outputs))
}

fn combine_into<T: Number>(keys: Both<T>, keep: Keep, output: &mut DeviceSlice<T>) -> Result<usize> {
    Outputs::front(output).count(|outputs| combine::<T, true>(keys, keep, outputs))
}

/// Takes each key's value along as a `Word`, or its index if its side has no values.
///
/// # Safety
/// A `V` has the size and alignment of a `Word`, and is one if any kept key has no value.
unsafe fn carry<T: Number, V: Storable, Word: Index, const IS_SET: bool>(
    [left, right]: Both<T>,
    values: Both<V>,
    keep: Keep,
) -> Result<(DeviceVec<T>, DeviceVec<V>)> {
    // SAFETY: any bytes may be moved as `MaybeUninit`, and the caller vouches for those that come out.
    unsafe {
        let [left_values, right_values] = values.map(|values| values.cast::<MaybeUninit<Word>>());
        Outputs::<(T, V)>::collect(left.device(), |outputs| {
            let (left, right, order) = (left.numbers(), right.numbers(), Order::of::<T>());
            shipped::merge_pairs::<T::Bits, Word, IS_SET>(
                &left,
                &left_values,
                &right,
                &right_values,
                order,
                keep,
                outputs.cast(),
            )
        })
    }
}

/// Finds where each result comes from, and gathers the values from there.
fn gather_values<T: Number, V: Storable, I: Index, const IS_SET: bool>(
    keys: Both<T>,
    [left, right]: Both<V>,
    keep: Keep,
) -> Result<(DeviceVec<T>, DeviceVec<V>)> {
    let none = DeviceVec::<I>::new(keys[0].device());
    // SAFETY: the values are indices.
    let (keys, indices) = unsafe { carry::<T, I, I, IS_SET>(keys, [&none, &none], keep) }?;
    if right.is_empty() {
        return Ok((keys, left.gather(&indices)?));
    }
    let mut values = DeviceVec::with_capacity(left.device(), left.len() + right.len())?;
    values.extend_from(left)?;
    values.extend_from(right)?;
    Ok((keys, values.gather(&indices)?))
}

/// `other_values` is needed only if `keep` keeps items of the right.
fn combine_pairs<T: Number, V: Storable, const IS_SET: bool>(
    keys: Both<T>,
    values: &DeviceSlice<V>,
    other_values: Option<&DeviceSlice<V>>,
    keep: Keep,
) -> Result<(DeviceVec<T>, DeviceVec<V>)> {
    assert_eq!(keep.right, other_values.is_some());
    Error::same_len(keys[0].len(), values.len())?;
    Error::same_len(keys[1].len(), other_values.map_or(keys[1].len(), DeviceSlice::len))?;
    let none = values.slice(..0)?;
    let values = [values, other_values.unwrap_or(&none)];
    values.iter().try_for_each(|values| keys[0].device().check_same(values.device()))?;
    if const { size_of::<V>() == 4 && align_of::<V>() == 4 } {
        // SAFETY: the layouts agree, and every key that can be kept has a value.
        unsafe { carry::<T, V, u32, IS_SET>(keys, values, keep) }
    } else if const { size_of::<V>() == 8 && align_of::<V>() == 8 } {
        // SAFETY: as above.
        unsafe { carry::<T, V, u64, IS_SET>(keys, values, keep) }
    } else if u32::try_from(keys[0].len() + keys[1].len()).is_ok() {
        gather_values::<T, V, u32, IS_SET>(keys, values, keep)
    } else {
        gather_values::<T, V, u64, IS_SET>(keys, values, keep)
    }
}

/// # Two sorted inputs
///
/// Both must be in ascending order, which for floats is that of `total_cmp`, and so is the result. Inputs that are not
/// sorted give real items in no set order or number.
///
/// The set operations are those of multisets, as in C++: of `m` equal items here and `n` in `other`, the first
/// `min(m, n)` of each side pair up. They wait for the device. A new vector that could pass 16 MiB is counted in a
/// first pass. An `_into` form takes one pass if its output could hold any result; it writes to the start of the output
/// and returns the number of items. If they do not fit, the call is an error and nothing is written.
impl<T: Number> DeviceSlice<T> {
    /// All the items of both.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let device = Device::auto()?;
    /// let (x, y) = (DeviceVec::from_slice(&device, &[1, 3, 3])?, DeviceVec::from_slice(&device, &[2, 3])?);
    /// assert_eq!(x.merge(&y)?.to_vec()?, [1, 2, 3, 3, 3]);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn merge(&self, other: &Self) -> Result<DeviceVec<T>> {
        combine_new::<T, false>([self, other], Keep::UNION)
    }

    /// [`Self::merge`] into an output as long as both inputs.
    pub fn merge_into(&self, other: &Self, output: &mut Self) -> Result<()> {
        combine::<T, false>([self, other], Keep::UNION, &mut Outputs::exact(output))
    }

    /// [`Self::merge`] of keys that each have a value. Of equal keys, these come before those of `other`.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let device = Device::auto()?;
    /// let (x, xs) = (DeviceVec::from_slice(&device, &[1, 3])?, DeviceVec::from_slice(&device, &['a', 'b'])?);
    /// let (y, ys) = (DeviceVec::from_slice(&device, &[1, 2])?, DeviceVec::from_slice(&device, &['c', 'd'])?);
    /// let (keys, values) = x.merge_with_values(&xs, &y, &ys)?;
    /// assert_eq!((keys.to_vec()?, values.to_vec()?), (vec![1, 1, 2, 3], vec!['a', 'c', 'd', 'b']));
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn merge_with_values<V: Storable>(
        &self,
        values: &DeviceSlice<V>,
        other: &Self,
        other_values: &DeviceSlice<V>,
    ) -> Result<(DeviceVec<T>, DeviceVec<V>)> {
        combine_pairs::<T, V, false>([self, other], values, Some(other_values), Keep::UNION)
    }

    /// These items, and those of `other` that have no partner.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let device = Device::auto()?;
    /// let (x, y) = (DeviceVec::from_slice(&device, &[1, 3, 3])?, DeviceVec::from_slice(&device, &[2, 3])?);
    /// assert_eq!(x.union(&y)?.to_vec()?, [1, 2, 3, 3]);
    /// assert_eq!(x.intersection(&y)?.to_vec()?, [3]);
    /// assert_eq!(x.difference(&y)?.to_vec()?, [1, 3]);
    /// assert_eq!(x.symmetric_difference(&y)?.to_vec()?, [1, 2, 3]);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn union(&self, other: &Self) -> Result<DeviceVec<T>> {
        combine_new::<T, true>([self, other], Keep::UNION)
    }

    /// [`Self::union`] into the caller's buffer.
    pub fn union_into(&self, other: &Self, output: &mut Self) -> Result<usize> {
        combine_into([self, other], Keep::UNION, output)
    }

    /// [`Self::union`] of keys that each have a value.
    pub fn union_with_values<V: Storable>(
        &self,
        values: &DeviceSlice<V>,
        other: &Self,
        other_values: &DeviceSlice<V>,
    ) -> Result<(DeviceVec<T>, DeviceVec<V>)> {
        combine_pairs::<T, V, true>([self, other], values, Some(other_values), Keep::UNION)
    }

    /// These items, where they have a partner in `other`.
    pub fn intersection(&self, other: &Self) -> Result<DeviceVec<T>> {
        combine_new::<T, true>([self, other], Keep::INTERSECTION)
    }

    /// [`Self::intersection`] into the caller's buffer.
    pub fn intersection_into(&self, other: &Self, output: &mut Self) -> Result<usize> {
        combine_into([self, other], Keep::INTERSECTION, output)
    }

    /// [`Self::intersection`], where each of these keys has a value.
    pub fn intersection_with_values<V: Storable>(
        &self,
        values: &DeviceSlice<V>,
        other: &Self,
    ) -> Result<(DeviceVec<T>, DeviceVec<V>)> {
        combine_pairs::<T, V, true>([self, other], values, None, Keep::INTERSECTION)
    }

    /// These items, where they have no partner in `other`.
    pub fn difference(&self, other: &Self) -> Result<DeviceVec<T>> {
        combine_new::<T, true>([self, other], Keep::DIFFERENCE)
    }

    /// [`Self::difference`] into the caller's buffer.
    pub fn difference_into(&self, other: &Self, output: &mut Self) -> Result<usize> {
        combine_into([self, other], Keep::DIFFERENCE, output)
    }

    /// [`Self::difference`], where each of these keys has a value.
    pub fn difference_with_values<V: Storable>(
        &self,
        values: &DeviceSlice<V>,
        other: &Self,
    ) -> Result<(DeviceVec<T>, DeviceVec<V>)> {
        combine_pairs::<T, V, true>([self, other], values, None, Keep::DIFFERENCE)
    }

    /// The items of both that have no partner.
    pub fn symmetric_difference(&self, other: &Self) -> Result<DeviceVec<T>> {
        combine_new::<T, true>([self, other], Keep::SYMMETRIC_DIFFERENCE)
    }

    /// [`Self::symmetric_difference`] into the caller's buffer.
    pub fn symmetric_difference_into(&self, other: &Self, output: &mut Self) -> Result<usize> {
        combine_into([self, other], Keep::SYMMETRIC_DIFFERENCE, output)
    }

    /// [`Self::symmetric_difference`] of keys that each have a value.
    pub fn symmetric_difference_with_values<V: Storable>(
        &self,
        values: &DeviceSlice<V>,
        other: &Self,
        other_values: &DeviceSlice<V>,
    ) -> Result<(DeviceVec<T>, DeviceVec<V>)> {
        combine_pairs::<T, V, true>([self, other], values, Some(other_values), Keep::SYMMETRIC_DIFFERENCE)
    }
}
