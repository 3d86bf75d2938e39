//! Merge and the set operations.

use devvec_gpu::kernels::merge::Keep;
use devvec_gpu::order::Order;

use super::shipped;
use crate::call::Outputs;
use crate::{DeviceSlice, DeviceVec, Error, Number, Result, Storable};

/// The two inputs' keys.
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

/// Keys with values on both sides, and which of them to keep.
struct Pairs<'a, T, V, const IS_SET: bool> {
    keys: Both<'a, T>,
    values: &'a DeviceSlice<V>,
    /// These are needed only if `keep` keeps items of the right.
    other_values: Option<&'a DeviceSlice<V>>,
    keep: Keep,
}

impl<T: Number, V: Storable, const IS_SET: bool> Pairs<'_, T, V, IS_SET> {
    fn run(&self, outputs: &mut Outputs<(T, V)>) -> Result<()> {
        let (&Self { keys: [left, right], values, other_values, keep }, none) = (self, self.values.slice(..0)?);
        assert_eq!(keep.right, other_values.is_some());
        Error::same_len(left.len(), values.len())?;
        Error::same_len(right.len(), other_values.map_or(right.len(), DeviceSlice::len))?;
        // SAFETY: a byte can be anything, and the program writes real keys, and whole values of the size that it is told.
        let (values, outputs) =
            unsafe { ([values, other_values.unwrap_or(&none)].map(|values| values.cast()), outputs.as_bytes()) };
        let (left, right, order) = (left.numbers(), right.numbers(), Order::of::<T>());
        shipped::merge_pairs::<T::Bits, IS_SET>(
            &left,
            &values[0],
            &right,
            &values[1],
            size_of::<V>(),
            order,
            keep,
            outputs,
        )
    }

    fn collect(&self) -> Result<(DeviceVec<T>, DeviceVec<V>)> {
        Outputs::collect(self.keys[0].device(), |outputs| self.run(outputs))
    }

    /// A merge must fill the slices, and a set operation only fit them.
    fn write(&self, keys: &mut DeviceSlice<T>, values: &mut DeviceSlice<V>) -> Result<usize> {
        if !IS_SET {
            let len = self.keys[0].len() + self.keys[1].len();
            Error::same_len(len, keys.len()).and(Error::same_len(len, values.len()))?;
        }
        Outputs::front(keys).and(Outputs::front(values))?.count(|outputs| self.run(outputs))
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
