//! Moving items of any type about, and rewriting numbers.

use devvec_gpu::divisor::Divisor;
use devvec_gpu::indices::AnyIndices;
use devvec_gpu::kernel::{Random, Slice};

use super::shipped;
use crate::algorithms::units::{per_item, unit_bytes, with_unit};
use crate::call::Prepared;
use crate::slice::same_bits;
use crate::{Device, DeviceSlice, DeviceVec, Error, Index, Number, Result, Storable};

/// Moving items. An index that is negative or out of range is an error that leaves the data as it was, so the calls that
/// take indices wait. [`DeviceIndices`](crate::DeviceIndices) are checked only once.
impl<T: Storable> DeviceSlice<T> {
    /// The item at each of `indices`.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let device = Device::auto()?;
    /// let x = DeviceVec::from_slice(&device, &['a', 'b', 'c'])?;
    /// assert_eq!(x.gather(&DeviceVec::from_slice(&device, &[2u32, 0, 2])?)?.to_vec()?, ['c', 'a', 'c']);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn gather(&self, indices: &DeviceSlice<impl Index>) -> Result<DeviceVec<T>> {
        // SAFETY: an item is written for each index.
        unsafe { DeviceVec::written_by(self.device(), indices.len(), |output| self.run_gather(indices, output)) }
    }

    /// [`Self::gather`] into a slice as long as the indices, which are checked in a pass of their own first.
    pub fn gather_into(&self, indices: &DeviceSlice<impl Index>, output: &mut Self) -> Result<()> {
        Error::same_len(indices.len(), output.len())?;
        indices.check_below(self.len())?;
        self.run_gather(indices, output)
    }

    /// Writes each item to `output` at its index.
    ///
    /// An index that comes twice gets one of its items, whole. For items other than 1, 2, 4 or 8 aligned bytes, that
    /// takes 8 bytes of scratch for each item of the output.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let device = Device::auto()?;
    /// let mut x = DeviceVec::filled(&device, 3, '.')?;
    /// DeviceVec::from_slice(&device, &['a', 'b'])?.scatter(&DeviceVec::from_slice(&device, &[2u32, 0])?, &mut x)?;
    /// assert_eq!(x.to_vec()?, ['b', '.', 'a']);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn scatter<I: Index>(&self, indices: &DeviceSlice<I>, output: &mut Self) -> Result<()> {
        Error::same_len(self.len(), indices.len())?;
        self.device().check_same(output.device())?;
        let (unit, indices) = (unit_bytes(self, output), indices.numbers::<I::Shipped>());
        // SAFETY: whole items are moved, and the writers are what `scatter_elected` needs.
        unsafe {
            if size_of::<T>() == 0 {
                indices.check_below(output.len())
            } else if unit == size_of::<T>() && unit <= 8 {
                with_unit!(unit, U => shipped::scatter::<_, U>(&self.cast(), &indices, &mut output.cast_mut()), [u64, u32, u16, u8])
            } else {
                let mut writers = DeviceVec::filled(self.device(), output.len(), usize::MAX)?;
                shipped::elect(&indices, &mut writers)?;
                with_unit!(unit, U => shipped::scatter_elected::<U>(&self.cast(), per_item::<T, U>(), &writers, &mut output.cast_mut()))
            }
        }
    }

    /// Each item repeated by its count. The cost does not depend on how uneven the counts are, for which their running
    /// sums take 8 bytes of scratch each.
    #[doc(alias = "run_length_decode")]
    pub fn expand(&self, counts: &DeviceSlice<impl Index>) -> Result<DeviceVec<T>> {
        let (ends, len) = self.ends(counts)?;
        // SAFETY: every item of the output is written.
        unsafe { DeviceVec::written_by(self.device(), len, |output| self.run_expand(&ends, output)) }
    }

    /// [`Self::expand`] into the start of `output`. Returns the number of items.
    pub fn expand_into(&self, counts: &DeviceSlice<impl Index>, output: &mut Self) -> Result<usize> {
        let (ends, needed) = self.ends(counts)?;
        self.run_expand(&ends, &mut *output.front_for(needed)?).map(|()| needed)
    }

    /// Reverses the order.
    pub fn reverse(&mut self) -> Result<()> {
        let len = self.len();
        let (mut front, mut back) = self.split_at_mut(len / 2)?;
        front.run_swap(&mut *back.slice_mut(len % 2..)?, true)
    }

    /// Moves the first `count` items to the end. This takes no scratch.
    pub fn rotate_left(&mut self, count: usize) -> Result<()> {
        let (mut front, mut back) = self.split_at_mut(count)?;
        if front.is_empty() || back.is_empty() {
            return Ok(());
        }
        front.reverse()?;
        back.reverse()?;
        self.reverse()
    }

    /// Moves the last `count` items to the start. This takes no scratch.
    pub fn rotate_right(&mut self, count: usize) -> Result<()> {
        self.resolve(..count)?;
        self.rotate_left(self.len() - count)
    }

    /// Swaps all the items with those of a slice of the same length.
    pub fn swap_with(&mut self, other: &mut Self) -> Result<()> {
        Error::same_len(self.len(), other.len())?;
        self.run_swap(other, false)
    }

    /// Puts the items in a random order, which depends only on the seed and the length, on every back end. Every item
    /// may go anywhere, so this takes one copy as scratch.
    pub fn shuffle(&mut self, seed: u64) -> Result<()> {
        let (copy, len, random) = (self.to_device(self.device())?, self.len(), Random::new(seed));
        // SAFETY: whole items are moved, and both have this length.
        with_unit!(unit_bytes(&copy, self), U => unsafe {
            shipped::shuffle::<U>(&copy.cast(), len, per_item::<T, U>(), random, &mut self.cast_mut())
        })
    }

    /// [`Self::gather_into`] with no checks, which does not wait.
    ///
    /// # Safety
    /// There is an index for each item of the output, and each is unsigned and below this length.
    pub(in crate::algorithms) unsafe fn permute_into<I: Index>(
        &self,
        indices: &DeviceSlice<I>,
        output: &mut Self,
    ) -> Result<()> {
        if size_of::<T>() == 0 {
            return Ok(());
        }
        // SAFETY: whole items are moved.
        with_unit!(unit_bytes(self, output), U => unsafe {
            let (input, indices, mut output) = (self.cast::<U>(), indices.numbers(), output.cast_mut());
            match per_item::<T, U>() {
                1 => shipped::permute::<I::Shipped, U>(&input, &indices, &mut output),
                units => shipped::permute_units::<I::Shipped, U>(&input, Divisor::new(units), &indices, &mut output),
            }
        })
    }

    /// The output is as long as the indices.
    fn run_gather(&self, indices: &DeviceSlice<impl Index>, output: &mut Self) -> Result<()> {
        if size_of::<T>() == 0 {
            return indices.check_below(self.len());
        }
        // SAFETY: whole items are moved.
        with_unit!(unit_bytes(self, output), U => unsafe {
            shipped::gather::<U>(&self.cast(), self.len(), per_item::<T, U>(), indices.as_indices(), &mut output.cast_mut())
        })
    }

    /// The running sums of the counts, and their total.
    fn ends<I: Index>(&self, counts: &DeviceSlice<I>) -> Result<(DeviceVec<u64>, usize)> {
        Error::same_len(self.len(), counts.len())?;
        if I::IS_SIGNED
            && let Some(least) = counts.min()?.filter(|&least| least < I::ZERO)
        {
            return Err(Error::invalid(format!("the count {least:?} is negative")));
        }
        let ends = counts.running_sums::<u64>(false)?;
        match (ends.sorted_len()?, ends.len()) {
            (_, 0) => Ok((ends, 0)),
            (sorted, len) if sorted == len => ends.get(len - 1).map(|total| (ends, total as usize)),
            (wrapped, _) => {
                Err(Error::SizeOverflow { len: u128::from(ends.get(wrapped)?) + (1 << 64), item_size: size_of::<T>() })
            }
        }
    }

    /// The output is as long as the last end says.
    fn run_expand(&self, ends: &DeviceSlice<u64>, output: &mut Self) -> Result<()> {
        // SAFETY: whole items are moved.
        with_unit!(unit_bytes(self, output), U => unsafe {
            shipped::expand::<U>(&self.cast(), per_item::<T, U>(), ends, &mut output.cast_mut())
        })
    }

    /// The lengths are equal.
    fn run_swap(&mut self, other: &mut Self, is_mirrored: bool) -> Result<()> {
        // SAFETY: whole items are moved.
        with_unit!(unit_bytes(self, other), U => unsafe {
            shipped::swap::<U>(&mut self.cast_mut(), &mut other.cast_mut(), per_item::<T, U>(), is_mirrored)
        })
    }
}

impl<I: Index> DeviceSlice<I> {
    /// The indices, for a kernel that serves every type of them.
    pub(in crate::algorithms) fn as_indices(&self) -> Prepared<AnyIndices<'_>> {
        // SAFETY: these are the slice's own items, on its own device, for as long as it is borrowed.
        unsafe { Prepared::new(self.device(), AnyIndices::of(Slice::from_raw_parts(self.span.start, self.len()))) }
    }

    fn check_below(&self, len: usize) -> Result<()> {
        shipped::check_indices::<I::Shipped>(&self.numbers(), len).map(drop)
    }
}

impl<T: Number> DeviceSlice<T> {
    /// Sets item `n` to `start + n * step`. Integers wrap, and floats are rounded once.
    pub fn fill_sequence(&mut self, start: T, step: T) -> Result<()> {
        shipped::sequence::<T::Wrapping>(&mut self.numbers_mut(), same_bits(start), same_bits(step))
    }

    /// Sets each item that is `==` to `old` to `new`.
    pub fn replace(&mut self, old: T, new: T) -> Result<()> {
        shipped::replace::<T::Wrapping>(&mut self.numbers_mut(), same_bits(old), same_bits(new))
    }
}

impl<T: Number> DeviceVec<T> {
    /// The `len` items `start + n * step`. Integers wrap, and floats are rounded once.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// assert_eq!(DeviceVec::sequence(&Device::auto()?, 3, 10, -2)?.to_vec()?, [10, 8, 6]);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    #[doc(alias = "iota")]
    pub fn sequence(device: &Device, len: usize, start: T, step: T) -> Result<Self> {
        // SAFETY: `fill_sequence` writes every item.
        unsafe { Self::written_by(device, len, |items| items.fill_sequence(start, step)) }
    }
}
