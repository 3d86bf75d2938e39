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
    outputs: &mut Outputs<(T, V)>,
) -> Result<()> {
    let (left, right, order) = (left.numbers(), right.numbers(), Order::of::<T>());
    // SAFETY: any bytes may be moved as `MaybeUninit`, and the caller vouches for those that come out.
    let ([left_values, right_values], outputs) =
        unsafe { (values.map(|values| values.cast::<MaybeUninit<Word>>()), outputs.cast()) };
    shipped::merge_pairs::<T::Bits, Word, IS_SET>(&left, &left_values, &right, &right_values, order, keep, outputs)
}

/// Finds where each result comes from, and gathers the values from there.
fn gather_values<T: Number, V: Storable, I: Index, const IS_SET: bool>(
    keys: Both<T>,
    [left, right]: Both<V>,
    keep: Keep,
) -> Result<(DeviceVec<T>, DeviceVec<V>)> {
    let none = DeviceVec::<I>::new(keys[0].device());
    // SAFETY: the values are indices.
    let (keys, indices) =
        Outputs::collect(none.device(), |to| unsafe { carry::<T, I, I, IS_SET>(keys, [&none, &none], keep, to) })?;
    if right.is_empty() {
        return Ok((keys, left.gather(&indices)?));
    }
    let mut values = DeviceVec::with_capacity(left.device(), left.len() + right.len())?;
    values.extend_from(left)?;
    values.extend_from(right)?;
    Ok((keys, values.gather(&indices)?))
}

/// Keys with values on both sides, and which of them to keep.
struct Pairs<'a, T, V, const IS_SET: bool> {
    keys: Both<'a, T>,
    values: &'a DeviceSlice<V>,
    /// These are needed only if `keep` keeps items of the right.
    other_values: Option<&'a DeviceSlice<V>>,
    keep: Keep,
}

impl<T: Number, V: Storable, const IS_SET: bool> Pairs<'_, T, V, IS_SET> {
    /// Whether the kernel can take the values along.
    const IS_WORD: bool = matches!(size_of::<V>(), 4 | 8) && align_of::<V>() == size_of::<V>();

    /// Checks the values, and gives those of both sides to `work`.
    fn with_values<R>(&self, work: impl FnOnce(Both<V>) -> Result<R>) -> Result<R> {
        let (&Self { keys, values, other_values, keep }, none) = (self, self.values.slice(..0)?);
        assert_eq!(keep.right, other_values.is_some());
        Error::same_len(keys[0].len(), values.len())?;
        Error::same_len(keys[1].len(), other_values.map_or(keys[1].len(), DeviceSlice::len))?;
        let values = [values, other_values.unwrap_or(&none)];
        values.iter().try_for_each(|values| keys[0].device().check_same(values.device()))?;
        work(values)
    }

    fn carry_words(&self, outputs: &mut Outputs<(T, V)>) -> Result<()> {
        assert!(Self::IS_WORD);
        // SAFETY: the layouts agree, and every key that can be kept has a value.
        self.with_values(|values| unsafe {
            if const { size_of::<V>() == 4 } {
                carry::<T, V, u32, IS_SET>(self.keys, values, self.keep, outputs)
            } else {
                carry::<T, V, u64, IS_SET>(self.keys, values, self.keep, outputs)
            }
        })
    }

    fn collect(&self) -> Result<(DeviceVec<T>, DeviceVec<V>)> {
        let Self { keys, keep, .. } = *self;
        if const { Self::IS_WORD } {
            Outputs::collect(keys[0].device(), |outputs| self.carry_words(outputs))
        } else if u32::try_from(keys[0].len() + keys[1].len()).is_ok() {
            self.with_values(|values| gather_values::<T, V, u32, IS_SET>(keys, values, keep))
        } else {
            self.with_values(|values| gather_values::<T, V, u64, IS_SET>(keys, values, keep))
        }
    }

    /// A merge must fill the slices, and a set operation only fit them.
    fn write(&self, keys: &mut DeviceSlice<T>, values: &mut DeviceSlice<V>) -> Result<usize> {
        self.keys[0].device().check_same(keys.device()).and(keys.device().check_same(values.device()))?;
        if !IS_SET {
            let len = self.keys[0].len() + self.keys[1].len();
            Error::same_len(len, keys.len()).and(Error::same_len(len, values.len()))?;
        }
        if const { Self::IS_WORD } {
            return Outputs::front(keys).and(Outputs::front(values))?.count(|outputs| self.carry_words(outputs));
        }
        let results = self.collect()?;
        let (mut keys, mut values) = (keys.front_for(results.0.len())?, values.front_for(results.1.len())?);
        keys.copy_from(&results.0).and_then(|()| values.copy_from(&results.1)).map(|()| keys.len())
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
        Pairs::<T, V, false> { keys: [self, other], values, other_values: Some(other_values), keep: Keep::UNION }
            .collect()
    }

    /// [`Self::merge_with_values`] into two slices as long as both inputs.
    pub fn merge_with_values_into<V: Storable>(
        &self,
        values: &DeviceSlice<V>,
        other: &Self,
        other_values: &DeviceSlice<V>,
        output_keys: &mut Self,
        output_values: &mut DeviceSlice<V>,
    ) -> Result<()> {
        Pairs::<T, V, false> { keys: [self, other], values, other_values: Some(other_values), keep: Keep::UNION }
            .write(output_keys, output_values)
            .map(drop)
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
        Pairs::<T, V, true> { keys: [self, other], values, other_values: Some(other_values), keep: Keep::UNION }
            .collect()
    }

    /// [`Self::union_with_values`] into the starts of two slices. Returns the number of items.
    pub fn union_with_values_into<V: Storable>(
        &self,
        values: &DeviceSlice<V>,
        other: &Self,
        other_values: &DeviceSlice<V>,
        output_keys: &mut Self,
        output_values: &mut DeviceSlice<V>,
    ) -> Result<usize> {
        Pairs::<T, V, true> { keys: [self, other], values, other_values: Some(other_values), keep: Keep::UNION }
            .write(output_keys, output_values)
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
        Pairs::<T, V, true> { keys: [self, other], values, other_values: None, keep: Keep::INTERSECTION }.collect()
    }

    /// [`Self::intersection_with_values`] into the starts of two slices. Returns the number of items.
    pub fn intersection_with_values_into<V: Storable>(
        &self,
        values: &DeviceSlice<V>,
        other: &Self,
        output_keys: &mut Self,
        output_values: &mut DeviceSlice<V>,
    ) -> Result<usize> {
        Pairs::<T, V, true> { keys: [self, other], values, other_values: None, keep: Keep::INTERSECTION }
            .write(output_keys, output_values)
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
        Pairs::<T, V, true> { keys: [self, other], values, other_values: None, keep: Keep::DIFFERENCE }.collect()
    }

    /// [`Self::difference_with_values`] into the starts of two slices. Returns the number of items.
    pub fn difference_with_values_into<V: Storable>(
        &self,
        values: &DeviceSlice<V>,
        other: &Self,
        output_keys: &mut Self,
        output_values: &mut DeviceSlice<V>,
    ) -> Result<usize> {
        Pairs::<T, V, true> { keys: [self, other], values, other_values: None, keep: Keep::DIFFERENCE }
            .write(output_keys, output_values)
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
        Pairs::<T, V, true> {
            keys: [self, other],
            values,
            other_values: Some(other_values),
            keep: Keep::SYMMETRIC_DIFFERENCE,
        }
        .collect()
    }

    /// [`Self::symmetric_difference_with_values`] into the starts of two slices. Returns the number of items.
    pub fn symmetric_difference_with_values_into<V: Storable>(
        &self,
        values: &DeviceSlice<V>,
        other: &Self,
        other_values: &DeviceSlice<V>,
        output_keys: &mut Self,
        output_values: &mut DeviceSlice<V>,
    ) -> Result<usize> {
        Pairs::<T, V, true> {
            keys: [self, other],
            values,
            other_values: Some(other_values),
            keep: Keep::SYMMETRIC_DIFFERENCE,
        }
        .write(output_keys, output_values)
    }
}
