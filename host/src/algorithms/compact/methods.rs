//! Compaction.

use std::ops::{Bound, RangeBounds};

use devvec_gpu::divisor::Divisor;
use devvec_gpu::number::{Bitwise, Primitive, Ring};
use devvec_gpu::order::Order;

use super::cpu_filter;
use super::shipped::{self, Interval};
use crate::algorithms::OnDevice;
use crate::algorithms::units::{unit_bytes, with_unit, with_whole_item};
use crate::backend::cpu::Address;
use crate::call::Outputs;
use crate::{Caller, DeviceSlice, DeviceVec, Error, Number, Result, Storable};

/// The keys of the numbers that `range.contains`.
fn interval<T: Number>(range: impl RangeBounds<T>) -> Interval<T::Bits> {
    let (order, last) = (Order::of::<T>(), i128::from(u64::convert(T::Bits::truncate(u64::MAX))));
    let key = |number: T| i128::from(u64::convert(order.key(number.to_raw())));
    // The least and the greatest key of the numbers that equal this one. They differ for the two zeros of a float.
    let equals = |number: T| {
        if T::IS_FLOAT && number == T::ZERO { (key(T::ZERO) - 1, key(T::ZERO)) } else { (key(number), key(number)) }
    };
    let (bounds, infinity) =
        ((range.start_bound(), range.end_bound()), |sign: f64| key(T::convert(sign * f64::INFINITY)));
    let skips_nan = T::IS_FLOAT && bounds != (Bound::Unbounded, Bound::Unbounded);
    let least = match bounds.0 {
        Bound::Included(&number) | Bound::Excluded(&number) if number.partial_cmp(&number).is_none() => i128::MAX,
        Bound::Included(&number) => equals(number).0,
        Bound::Excluded(&number) => equals(number).1 + 1,
        Bound::Unbounded => {
            if skips_nan {
                infinity(-1.0)
            } else {
                0
            }
        }
    };
    let greatest = match bounds.1 {
        Bound::Included(&number) | Bound::Excluded(&number) if number.partial_cmp(&number).is_none() => i128::MIN,
        Bound::Included(&number) => equals(number).1,
        Bound::Excluded(&number) => equals(number).0 - 1,
        Bound::Unbounded => {
            if skips_nan {
                infinity(1.0)
            } else {
                last
            }
        }
    };
    let [least, greatest] =
        if least <= greatest { [least, greatest] } else { [1, 0] }.map(|key| T::Bits::truncate(key as u64));
    Interval { order, least, greatest }
}

/// Compaction by value, which keeps the order. For any other predicate, write a [pipeline](crate::kernel).
///
/// A filter takes one pass, and its new vector keeps little room beyond its length. A partition that could pass 16 MiB
/// is counted first. Nothing is written to a caller's slice unless all fits.
impl<T: Number> DeviceSlice<T> {
    /// The items that the range contains.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let x = DeviceVec::from_slice(&Device::auto()?, &[5, -1, 9, 0])?;
    /// assert_eq!(x.filter_range(0..)?.to_vec()?, [5, 9, 0]);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn filter_range(&self, range: impl RangeBounds<T>) -> Result<DeviceVec<T>> {
        Outputs::<(T,)>::collect(self.device(), |outputs| {
            shipped::filter_range(&self.numbers(), interval(range), outputs.numbers())
        })
    }

    /// [`Self::filter_range`] into the start of `output`. Returns the number of items.
    pub fn filter_range_into(&self, range: impl RangeBounds<T>, output: &mut Self) -> Result<usize> {
        Outputs::front(output)
            .count(|outputs| shipped::filter_range(&self.numbers(), interval(range), outputs.numbers()))
    }

    /// Moves the items that the range contains to the front, and returns their number. [`DeviceVec::retain_range`] also
    /// truncates.
    pub fn retain_range(&mut self, range: impl RangeBounds<T>) -> Result<usize> {
        // SAFETY: compaction is safe in place; its kernel says why.
        let (items, mut output) = unsafe { self.aliased() };
        items.filter_range_into(range, &mut output)
    }

    /// The items that the range contains, and the others.
    pub fn partition_range(&self, range: impl RangeBounds<T>) -> Result<(DeviceVec<T>, DeviceVec<T>)> {
        Outputs::<(T, T)>::collect(self.device(), |outputs| {
            shipped::partition_range(&self.numbers(), interval(range), outputs.numbers())
        })
    }

    /// [`Self::partition_range`] into the starts of two slices. Returns the number of items in the first.
    pub fn partition_range_into(
        &self,
        range: impl RangeBounds<T>,
        inside: &mut Self,
        outside: &mut Self,
    ) -> Result<usize> {
        let outputs = Outputs::front(inside).and(Outputs::front(outside))?;
        outputs.count(|outputs| shipped::partition_range(&self.numbers(), interval(range), outputs.numbers()))
    }

    /// The indices of the items that are not zero.
    pub fn nonzero_indices(&self) -> Result<DeviceVec<usize>> {
        Outputs::collect(self.device(), |outputs| self.run_nonzero(outputs))
    }

    /// [`Self::nonzero_indices`] into the start of `output`. Returns their number.
    pub fn nonzero_indices_into(&self, output: &mut DeviceSlice<usize>) -> Result<usize> {
        Outputs::front(output).count(|outputs| self.run_nonzero(outputs))
    }

    fn run_nonzero(&self, outputs: &mut Outputs<(usize,)>) -> Result<()> {
        shipped::nonzero(&self.numbers(), !T::Bits::ZERO >> usize::from(T::IS_FLOAT), outputs)
    }
}

/// Masks.
impl DeviceSlice<bool> {
    /// A view of the flags as zeros and ones, which has the numeric algorithms.
    pub fn as_bytes(&self) -> crate::View<'_, u8> {
        // SAFETY: a `bool` is the byte 0 or 1.
        unsafe { self.cast() }
    }

    /// How many are true.
    pub fn count_true(&self) -> Result<usize> {
        self.as_bytes().count(1)
    }

    /// The number of trues at the start: where the first side of a partition ends.
    pub fn partition_point(&self) -> Result<usize> {
        Ok(self.as_bytes().position(0)?.unwrap_or(self.len()))
    }
}

/// Compaction of any type by a mask of the same length, which keeps the order.
impl<T: Storable> DeviceSlice<T> {
    /// The items whose flag is true.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let device = Device::auto()?;
    /// let names = DeviceVec::from_slice(&device, &["a", "b", "c"])?;
    /// let mask = DeviceVec::from_slice(&device, &[true, false, true])?;
    /// assert_eq!(names.filter_mask(&mask)?.to_vec()?, ["a", "c"]);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn filter_mask(&self, mask: &DeviceSlice<bool>) -> Result<DeviceVec<T>> {
        self.selected(mask, true, mask.count_true()?)
    }

    /// [`Self::filter_mask`] into the start of `output`. Returns the number of items.
    pub fn filter_mask_into(&self, mask: &DeviceSlice<bool>, output: &mut Self) -> Result<usize> {
        self.check_mask(mask)?;
        if output.len() < self.len()
            && let needed = mask.count_true()?
            && needed > output.len()
        {
            return Err(Error::OutputTooShort { needed, room: output.len() });
        }
        self.run_select(mask, true, output)
    }

    /// Moves the items whose flag is true to the front, and returns their number. [`DeviceVec::retain_mask`] also
    /// truncates.
    pub fn retain_mask(&mut self, mask: &DeviceSlice<bool>) -> Result<usize> {
        self.check_mask(mask)?;
        // SAFETY: compaction is safe in place; its kernel says why.
        let (items, mut output) = unsafe { self.aliased() };
        items.run_select(mask, true, &mut output)
    }

    /// The items whose flag is true, and the others.
    pub fn partition_mask(&self, mask: &DeviceSlice<bool>) -> Result<(DeviceVec<T>, DeviceVec<T>)> {
        self.check_mask(mask)?;
        let (trues, mut rejected) = (mask.count_true()?, DeviceVec::new(self.device()));
        // SAFETY: each side has the length that the mask gives it, and an item is written for each flag.
        let accepted = unsafe {
            DeviceVec::written_by(self.device(), trues, |accepted| {
                let write = |rejected: &mut Self| self.run_partition(mask, accepted, rejected).map(drop);
                DeviceVec::written_by(self.device(), self.len() - trues, write).map(|written| rejected = written)
            })
        }?;
        Ok((accepted, rejected))
    }

    /// [`Self::partition_mask`] into the starts of two slices. Returns the number of items in the first.
    pub fn partition_mask_into(
        &self,
        mask: &DeviceSlice<bool>,
        accepted: &mut Self,
        rejected: &mut Self,
    ) -> Result<usize> {
        self.check_mask(mask)?;
        self.device().check_same(accepted.device()).and(self.device().check_same(rejected.device()))?;
        if accepted.len().min(rejected.len()) < self.len() {
            let trues = mask.count_true()?;
            for (needed, room) in [(trues, accepted.len()), (self.len() - trues, rejected.len())] {
                if needed > room {
                    return Err(Error::OutputTooShort { needed, room });
                }
            }
        }
        self.run_partition(mask, accepted, rejected)
    }

    /// Both outputs are known to be long enough.
    fn run_partition(&self, mask: &DeviceSlice<bool>, accepted: &mut Self, rejected: &mut Self) -> Result<usize> {
        // SAFETY: whole items are moved.
        let whole = with_whole_item!(T, unit_bytes(self, accepted).min(unit_bytes(self, rejected)), U => unsafe {
            let (mut accepted, mut rejected) = (accepted.cast_mut::<U>(), rejected.cast_mut::<U>());
            let outputs = Outputs::enough(&mut accepted).and(Outputs::enough(&mut rejected))?;
            outputs.count(|outputs| shipped::partition::<U>(&self.cast(), mask, outputs))
        });
        whole.unwrap_or_else(|| {
            self.run_select(mask, false, rejected).and_then(|_| self.run_select(mask, true, accepted))
        })
    }

    fn check_mask(&self, mask: &DeviceSlice<bool>) -> Result<()> {
        self.check_same_len(mask).and(self.device().check_same(mask.device()))
    }

    fn selected(&self, mask: &DeviceSlice<bool>, wanted: bool, len: usize) -> Result<DeviceVec<T>> {
        self.check_mask(mask)?;
        // SAFETY: so many flags are as wanted, and an item is written for each.
        unsafe { DeviceVec::written_by(self.device(), len, |output| self.run_select(mask, wanted, output).map(drop)) }
    }

    /// The caller has checked the mask, and that the result fits.
    fn run_select(&self, mask: &DeviceSlice<bool>, wanted: bool, output: &mut Self) -> Result<usize> {
        if size_of::<T>() == 0 {
            return mask.as_bytes().count(wanted.into());
        }
        let unit = unit_bytes(self, output);
        // SAFETY: whole items are moved. Every caller has checked the mask's length, and that the results fit.
        unsafe {
            let whole = with_whole_item!(T, unit, U => {
                Outputs::enough(&mut output.cast_mut::<U>()).count(|outputs| shipped::select::<U>(&self.cast(), mask, wanted, outputs))
            });
            if let Some(count) = whole {
                return count;
            } else if let Some(flags) = mask.on_cpu(&[self.device(), output.device()]).filter(|_| self.is_on_cpu(&[])) {
                self.device().ask(Caller::new("filter_mask", None))?;
                let count = cpu_filter::select(Address(self.span.start), flags, wanted, Address(output.span.start));
                return count.map_err(|stop| stop.into_error(true));
            }
            with_unit!(unit, U => {
                let (per_item, mut output) = (size_of::<T>() / size_of::<U>(), output.cast_mut::<U>());
                Ok(Outputs::enough(&mut output).count(|outputs| shipped::select_units::<U>(&self.cast(), Divisor::new(per_item), mask, wanted, outputs))? / per_item)
            }, [u128, u64, u32, u8])
        }
    }
}

/// Filters, whose results keep their length on the device.
impl<T: Number> OnDevice<'_, T> {
    /// [`DeviceSlice::filter_range`], left on the device.
    pub fn filter_range(&self, range: impl RangeBounds<T>) -> Result<DeviceVec<T>> {
        Outputs::<(T,)>::collect_on_device(self.0.device(), |outputs| {
            shipped::filter_range(&self.0.numbers(), interval(range), outputs.numbers())
        })
    }

    /// [`DeviceSlice::nonzero_indices`], left on the device.
    pub fn nonzero_indices(&self) -> Result<DeviceVec<usize>> {
        Outputs::collect_on_device(self.0.device(), |outputs| self.0.run_nonzero(outputs))
    }
}

impl<T: Storable> OnDevice<'_, T> {
    /// [`DeviceSlice::filter_mask`], left on the device. That needs items of 1, 2, 4, 8 or 16 bytes that are aligned to their size,
    /// or of 12 that are to 4. For others this waits, and a [pipeline](crate::kernel) does not.
    pub fn filter_mask(&self, mask: &DeviceSlice<bool>) -> Result<DeviceVec<T>> {
        let items = self.0;
        items.check_mask(mask)?;
        let whole = with_whole_item!(T, unit_bytes(items, items), U => Outputs::<(T,)>::collect_on_device(items.device(), |outputs| {
            // SAFETY: whole items are moved.
            unsafe { shipped::select::<U>(&items.cast(), mask, true, outputs.cast()) }
        }));
        whole.unwrap_or_else(|| items.filter_mask(mask))
    }
}

impl<T: Number> DeviceVec<T> {
    /// Keeps the items that the range contains, and returns the new length.
    pub fn retain_range(&mut self, range: impl RangeBounds<T>) -> Result<usize> {
        DeviceSlice::retain_range(self, range).inspect(|&len| self.truncate(len))
    }
}

impl<T: Storable> DeviceVec<T> {
    /// Keeps the items whose flag is true, and returns the new length.
    pub fn retain_mask(&mut self, mask: &DeviceSlice<bool>) -> Result<usize> {
        DeviceSlice::retain_mask(self, mask).inspect(|&len| self.truncate(len))
    }
}
