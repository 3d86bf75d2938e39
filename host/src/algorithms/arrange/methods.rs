//! Moving items of any type about, and rewriting numbers.

use std::mem::MaybeUninit;

use devvec_gpu::divisor::Divisor;
use devvec_gpu::indices::AnyIndices;
use devvec_gpu::kernel::{Random, Slice};
use devvec_gpu::kernels::scatter::Claims;
use devvec_gpu::kernels::transfer::Work;
use devvec_gpu::machine::piece_bytes;

use super::cpu::{self, Expansion};
use super::shipped::{self, Bound};
use crate::algorithms::units::{per_item, unit_bytes, with_unit};
use crate::backend::cpu::{Address, rewrite, rotate};
use crate::call::{Outputs, Prepared};
use crate::error::if_it_fits;
use crate::slice::same_bits;
use crate::{Caller, Device, DeviceSlice, DeviceVec, Error, Index, Number, Result, Storable};

/// Indices of more bytes are taken not to stay in the L2 cache from one pass to the next.
const UNCACHED_BYTES: usize = 16 << 20;

/// Evaluates the expression with `$unit` as the widest unit of two slices of `$item`s, and the constant `$is_whole` as
/// whether that is a whole item.
macro_rules! with_units {
    ($item:ty, $bytes:expr, $unit:ident, $is_whole:ident => $body:expr) => {
        with_unit!($bytes, $unit => if const { size_of::<$item>() == size_of::<$unit>() } {
            const $is_whole: bool = true;
            $body
        } else {
            const $is_whole: bool = false;
            $body
        })
    };
}

/// So many moves of `T`s, in `U`s, with no inspection.
fn moves<T, U>(count: usize) -> Work {
    let moved = if size_of::<T>() == 0 { 0 } else { count };
    Work { per_item: Divisor::new(per_item::<T, U>()), inspected: 0, moved, may_fail: true }
}

fn bound<I: Index>(len: usize) -> Bound {
    Bound { len, greatest: I::max_value().position() }
}

/// Moving items. An index that is negative or out of range is an error that leaves the data as it was, so the calls that
/// take indices wait unless they are [deferred](Device::deferred). [`DeviceIndices`](crate::DeviceIndices) are checked only once.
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
    #[track_caller]
    pub fn gather(&self, indices: &DeviceSlice<impl Index>) -> Result<DeviceVec<T>> {
        let _call = self.device().calling("gather");
        // SAFETY: an item is written for each index.
        unsafe {
            DeviceVec::written_by(self.device(), indices.len(), |output| {
                self.run_gather::<_, true>(indices, output, false)
            })
        }
    }

    /// [`Self::gather`] into a slice as long as the indices, which are all checked before it is changed.
    #[track_caller]
    pub fn gather_into(&self, indices: &DeviceSlice<impl Index>, output: &mut Self) -> Result<()> {
        let _call = self.device().calling("gather_into");
        Error::same_len(indices.len(), output.len())?;
        self.device().check_same(output.device())?;
        // Items that are much narrower than their indices are cheaper to copy once more than those are to read twice.
        let pays = 2 * output.byte_len() < indices.byte_len() && indices.byte_len() > UNCACHED_BYTES;
        if (pays && !self.device().is_cpu_with(&[]) || self.device().switches().is_forced("gather by copy"))
            && let Some(gathered) = if_it_fits(self.gather(indices))?
        {
            return output.copy_from(&gathered);
        }
        // SAFETY: there is an index for each item of the output, and they are checked.
        unsafe { self.run_gather::<_, true>(indices, output, true) }
    }

    /// Writes each item to `output` at its index.
    ///
    /// An index that comes twice gets one of its items, whole. For items other than 1, 2, 4 or 8 aligned bytes, a GPU
    /// then takes a bit of scratch for each item of both slices.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let device = Device::auto()?;
    /// let mut x = DeviceVec::filled(&device, 3, '.')?;
    /// DeviceVec::from_slice(&device, &['a', 'b'])?.scatter(&DeviceVec::from_slice(&device, &[2u32, 0])?, &mut x)?;
    /// assert_eq!(x.to_vec()?, ['b', '.', 'a']);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    #[track_caller]
    pub fn scatter<I: Index>(&self, indices: &DeviceSlice<I>, output: &mut Self) -> Result<()> {
        let _call = self.device().calling("scatter");
        Error::same_len(self.len(), indices.len())?;
        self.device().check_same(output.device())?;
        if indices.on_cpu(&[self.device()]).is_some_and(|indices| cpu::are_below(indices, output.len()))
            // SAFETY: the lengths and the indices have just been checked.
            && let Some(outcome) = unsafe { self.scatter_on_cpu(indices, output) }
        {
            return outcome;
        } else if size_of::<T>() <= 8 && unit_bytes(self, output) == size_of::<T>() {
            let indices = indices.numbers::<I::Shipped>();
            // SAFETY: whole items are moved.
            return with_unit!(size_of::<T>(), U => unsafe {
                shipped::scatter::<_, U>(&self.cast(), &indices, &mut output.cast_mut())
            }, [u64, u32, u16, u8]);
        }
        let words = Claims::words(output.len());
        let bitmaps = DeviceVec::zeros(self.device(), words + Claims::words(self.len()))?;
        let (claims, losers) = bitmaps.split_at(words)?;
        // SAFETY: the lengths agree, and the bitmaps are zeros that nothing else uses.
        unsafe { self.run_scatter(indices, (Some(&claims), &losers), output, true) }
    }

    /// Each item repeated by its count. The cost does not depend on how uneven the counts are, for which their running
    /// sums take 8 bytes of scratch each on a GPU.
    #[doc(alias = "run_length_decode")]
    pub fn expand(&self, counts: &DeviceSlice<impl Index>) -> Result<DeviceVec<T>> {
        // SAFETY: every item of the output is written.
        self.with_expansion(counts, |len, write| unsafe { DeviceVec::written_by(self.device(), len, write) })
    }

    /// [`Self::expand`] into the start of `output`. Returns the number of items.
    pub fn expand_into(&self, counts: &DeviceSlice<impl Index>, output: &mut Self) -> Result<usize> {
        self.with_expansion(counts, |needed, write| write(&mut *output.front_for(needed)?).map(|()| needed))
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
        } else if front.is_on_cpu(&[]) && back.is_on_cpu(&[]) {
            // SAFETY: the two sides are the slice's bytes, which are in the host's memory.
            unsafe { rotate(front.span.start.cast(), front.byte_len(), back.byte_len()) };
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
        // Narrow items are swapped 16 bytes at a time where both slices are aligned for that, and then the last few alone.
        let is_aligned = piece_bytes(self.span.start.addr() | other.span.start.addr()) == 16;
        let together = if is_aligned && size_of::<T>() > 0 { 16 / piece_bytes(size_of::<T>()) } else { usize::MAX };
        let count = self.len() / together * together;
        let (mut own, mut others) = (self.split_at_mut(count)?, other.split_at_mut(count)?);
        if count > 0 {
            // SAFETY: both fronts are whole items that make whole aligned units.
            unsafe { own.0.cast_mut::<MaybeUninit<u128>>().run_swap(&mut others.0.cast_mut(), false) }?;
        }
        own.1.run_swap(&mut others.1, false)
    }

    /// Puts the items in a random order, which depends only on the seed and the length, on every back end. Every item
    /// may go anywhere, so this takes one copy as scratch.
    pub fn shuffle(&mut self, seed: u64) -> Result<()> {
        let (copy, len, random) = (self.to_device(self.device())?, self.len(), Random::new(seed));
        if let Some(items) = copy.on_cpu(&[]) {
            // SAFETY: the slice is as long as its copy, and on the same device.
            unsafe { cpu::shuffle(items, random, Address(self.span.start)) };
            return Ok(());
        }
        // SAFETY: whole items are moved, and both have this length.
        with_unit!(unit_bytes(&copy, self), U => unsafe {
            shipped::shuffle::<U>(&copy.cast(), moves::<T, U>(len), random, &mut self.cast_mut())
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
        // SAFETY: the caller vouches for the indices.
        unsafe { self.run_gather::<I, false>(indices, output, false) }
    }

    /// # Safety
    /// There is an index for each item of the output. Unless `CHECKS`, each is below this length.
    unsafe fn run_gather<I: Index, const CHECKS: bool>(
        &self,
        indices: &DeviceSlice<I>,
        output: &mut Self,
        checks_first: bool,
    ) -> Result<()> {
        // A bad index or another device is left for the pipeline to report.
        if let (Some(items), Some(indices)) = (self.on_cpu(&[output.device()]), indices.on_cpu(&[self.device()]))
            && (!CHECKS || cpu::are_below(indices, items.len()))
        {
            // SAFETY: the indices are in range, and the output has an item for each.
            unsafe { cpu::gather(items, indices, Address(output.span.start)) };
            return Ok(());
        }
        let inspected = if CHECKS && (checks_first || size_of::<T>() == 0) { indices.len() } else { 0 };
        let (indices, bound) = (indices.numbers::<I::Unsigned>(), bound::<I>(self.len()));
        // SAFETY: whole items are moved.
        with_units!(T, unit_bytes(self, output), U, IS_WHOLE => unsafe {
            let work = Work { inspected, ..moves::<T, U>(indices.len()) };
            shipped::gather::<_, U, IS_WHOLE, CHECKS>(&self.cast(), &indices, bound, &mut output.cast_mut(), work)
        })
    }

    /// Scatters the items whose positions are not among the `losers`. With `claims`, those are found first, and the indices
    /// are checked. The call waits for that if it `may_fail`.
    ///
    /// # Safety
    /// There is an index for each item. With `claims`, both bitmaps are zeros that nothing else uses, for the lengths of
    /// the output and of this slice. Without, the losers are what such a call made of these indices.
    pub(super) unsafe fn run_scatter<I: Index>(
        &self,
        indices: &DeviceSlice<I>,
        (claims, losers): (Option<&DeviceSlice<u32>>, &DeviceSlice<u32>),
        output: &mut Self,
        may_fail: bool,
    ) -> Result<()> {
        let (inspected, claims) = claims.map_or((0, losers), |claims| (indices.len(), claims));
        let (indices, bound) = (indices.numbers::<I::Unsigned>(), bound::<I>(output.len()));
        // SAFETY: whole items are moved.
        with_units!(T, unit_bytes(self, output), U, IS_WHOLE => unsafe {
            let (work, mut output) = (Work { inspected, may_fail, ..moves::<T, U>(self.len()) }, output.cast_mut());
            shipped::scatter_units::<_, U, IS_WHOLE>(&self.cast(), &indices, bound, claims, losers, &mut output, work)
        })
    }

    /// Scatters the items, or gives `None` unless all three slices are on the CPU.
    ///
    /// # Safety
    /// There is an index for each item, and each is in the output's range.
    pub(super) unsafe fn scatter_on_cpu(
        &self,
        indices: &DeviceSlice<impl Index>,
        output: &mut Self,
    ) -> Option<Result<()>> {
        let pairs = (indices.on_cpu(&[self.device()])?, self.on_cpu(&[output.device()])?);
        // SAFETY: the caller vouches for the indices.
        let outcome = unsafe {
            let output = Address(output.span.start);
            cpu::scatter((&pairs, self.len()), |(indices, items), at| Some((indices[at].position(), items[at])), output)
        };
        Some(outcome.map_err(|stop| stop.into_error(true)))
    }

    /// Gives `finish` the length of an expansion, and a function that writes it to an output of that length.
    fn with_expansion<R>(
        &self,
        counts: &DeviceSlice<impl Index>,
        finish: impl FnOnce(usize, &dyn Fn(&mut Self) -> Result<()>) -> Result<R>,
    ) -> Result<R> {
        Error::same_len(self.len(), counts.len())?;
        self.device().ask(Caller::new("expand", None))?;
        // A bad count or another device is left for the pipelines to report.
        if let (Some(items), Some(counts)) = (self.on_cpu(&[]), counts.on_cpu(&[self.device()]))
            && let Some(expansion) = Expansion::new(self.device(), items, counts)?
        {
            return finish(expansion.len, &|output| {
                self.device().check_same(output.device()).and(Error::same_len(expansion.len, output.len()))?;
                // SAFETY: the output has just been found to have that length, in the host's memory.
                unsafe { expansion.write(Address(output.span.start)) };
                Ok(())
            });
        }
        let (ends, len) = self.ends(counts)?;
        finish(len, &|output| self.run_expand(&ends, output))
    }

    /// The running sums of the counts, and their total.
    fn ends<I: Index>(&self, counts: &DeviceSlice<I>) -> Result<(DeviceVec<u64>, usize)> {
        let ends = Outputs::collect(counts.device(), |ends| shipped::ends::<I::Shipped>(&counts.numbers(), ends))?;
        let total = ends.len().checked_sub(1).map_or(Ok(0), |last| ends.get(last))?;
        if total < u64::MAX {
            Ok((ends, total as usize))
        } else if let Some(least) = counts.min()?.filter(|&least| least < I::ZERO) {
            Err(Error::invalid(format!("the count {least:?} is negative")))
        } else {
            Err(Error::SizeOverflow { len: counts.sum_as::<i128>()?.unsigned_abs(), item_size: size_of::<T>() })
        }
    }

    /// The output is as long as the last end says.
    fn run_expand(&self, ends: &DeviceSlice<u64>, output: &mut Self) -> Result<()> {
        self.device().check_same(ends.device()).and(self.device().check_same(output.device()))?;
        if output.byte_len() == 0 {
            return Ok(());
        }
        let len = output.len();
        let origins = ends.group_origins(len, shipped::GROUP)?;
        // SAFETY: whole items are moved.
        with_units!(T, unit_bytes(self, output), U, IS_WHOLE => unsafe {
            shipped::expand::<U, IS_WHOLE>(&self.cast(), ends, &origins, &mut output.cast_mut(), moves::<T, U>(len))
        })
    }

    /// The lengths are equal.
    fn run_swap(&mut self, other: &mut Self, is_mirrored: bool) -> Result<()> {
        let len = self.len();
        if size_of::<T>() > 0 && self.is_on_cpu(&[other.device()]) && other.is_on_cpu(&[]) {
            // SAFETY: both slices have this length, and are borrowed and in the host's memory.
            unsafe { cpu::swap([self.span.start, other.span.start].map(Address), len, is_mirrored) };
            return Ok(());
        }
        // SAFETY: whole items are moved.
        with_units!(T, unit_bytes(self, other), U, IS_WHOLE => unsafe {
            shipped::swap::<U, IS_WHOLE>(&mut self.cast_mut(), &mut other.cast_mut(), is_mirrored, moves::<T, U>(len))
        })
    }
}

impl DeviceSlice<u64> {
    /// For the inclusive sums of an expansion's counts, of which the last is `len` and not zero: the origin of the first item of each
    /// group of so many, and that of the last item.
    pub(in crate::algorithms) fn group_origins(&self, len: usize, group_len: usize) -> Result<DeviceVec<usize>> {
        Outputs::collect(self.device(), |origins| shipped::group_origins(self, len, group_len, origins))
    }
}

impl<I: Index> DeviceSlice<I> {
    /// The indices, for a kernel that serves every type of them.
    pub(in crate::algorithms) fn as_indices(&self) -> Prepared<AnyIndices<'_>> {
        // SAFETY: these are the slice's own items, on its own device, for as long as it is borrowed.
        unsafe { Prepared::of(self, AnyIndices::of(Slice::from_raw_parts(self.span.start, self.len()))) }
    }
}

impl<T: Number> DeviceSlice<T> {
    /// Sets item `n` to `start + n * step`. Integers wrap, and floats are rounded once.
    pub fn fill_sequence(&mut self, start: T, step: T) -> Result<()> {
        shipped::sequence::<T::Wrapping>(&mut self.numbers_mut(), same_bits(start), same_bits(step))
    }

    /// Sets each item that is `==` to `old` to `new`.
    pub fn replace(&mut self, old: T, new: T) -> Result<()> {
        if self.is_on_cpu(&[]) {
            // SAFETY: the items are in the host's memory, and are borrowed.
            let items = unsafe { std::slice::from_raw_parts_mut(self.span.start, self.len()) };
            rewrite(items, move |item| if item == old { new } else { item });
            return Ok(());
        }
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
