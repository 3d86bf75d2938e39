//! Indices that are checked once.

use std::fmt;
use std::sync::{Arc, Mutex};

use devvec_gpu::argument::Borrowed;
use devvec_gpu::indices::AnyIndices;
use devvec_gpu::kernel::Indices;
use devvec_gpu::kernels::scatter::Claims;

use super::shipped;
use crate::backend::lock;
use crate::call::{Call, Lend, Outputs};
use crate::{Device, DeviceSlice, DeviceVec, Error, Index, Result, Storable};

/// A private copy of indices or offsets, in 32 bits if they fit.
pub enum Narrowed {
    Narrow(DeviceVec<u32>),
    Wide(DeviceVec<u64>),
}

impl Narrowed {
    /// Whether numbers up to `most` fit in 32 bits.
    pub fn is_narrow(most: usize) -> bool {
        u32::try_from(most).is_ok()
    }

    pub fn check_lendable(&self) -> Result<()> {
        match self {
            Self::Narrow(indices) => indices.span.check_lendable(),
            Self::Wide(indices) => indices.span.check_lendable(),
        }
    }

    pub fn any(&self) -> AnyIndices<'_> {
        match self {
            Self::Narrow(indices) => indices.as_indices().argument(),
            Self::Wide(indices) => indices.as_indices().argument(),
        }
    }
}

/// Indices into slices of one length, checked when they are made. No call that takes them checks again, or waits.
///
/// A pipeline takes them for an [`Indices`](crate::kernel::Indices) parameter. A slice of another length than they were
/// made for is an error.
///
/// ```
/// # use devvec::prelude::*;
/// let device = Device::auto()?;
/// let mut x = DeviceVec::from_slice(&device, &['a', 'b', 'c'])?;
/// let ends = devvec::DeviceIndices::new(&DeviceVec::from_slice(&device, &[2i64, 0])?, x.len())?;
/// assert_eq!(ends.gather(&x)?.to_vec()?, ['c', 'a']);
/// ends.scatter(&DeviceVec::from_slice(&device, &['y', 'z'])?, &mut x)?;
/// assert_eq!(x.to_vec()?, ['z', 'b', 'y']);
/// # Ok::<(), devvec::Error>(())
/// ```
pub struct DeviceIndices {
    device: Device,
    indices: Narrowed,
    bound: usize,
    /// A bit for each position, which is set for all but one of those that have the same index.
    losers: Mutex<Option<Arc<DeviceVec<u32>>>>,
}

impl DeviceIndices {
    /// Checks that every index is in `0..bound`. This waits unless it is [deferred](Device::deferred), and keeps a copy of
    /// them, in 32 bits if they fit.
    #[track_caller]
    pub fn new(indices: &DeviceSlice<impl Index>, bound: usize) -> Result<Self> {
        let _call = indices.device().calling("DeviceIndices::new");
        let (device, any) = (indices.device().clone(), indices.as_indices());
        let indices = match Narrowed::is_narrow(bound) {
            true => Narrowed::Narrow(Outputs::collect(&device, |outputs| {
                shipped::copy_indices::<u32>(any, bound, outputs)
            })?),
            false => {
                Narrowed::Wide(Outputs::collect(&device, |outputs| shipped::copy_indices::<u64>(any, bound, outputs))?)
            }
        };
        Ok(Self { device, indices, bound, losers: Mutex::default() })
    }

    /// The number of indices.
    pub fn len(&self) -> usize {
        self.indices.any().count()
    }

    /// Whether there are no indices.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The length that they were checked against.
    pub fn bound(&self) -> usize {
        self.bound
    }

    /// The item at each index.
    pub fn gather<T: Storable>(&self, items: &DeviceSlice<T>) -> Result<DeviceVec<T>> {
        // SAFETY: an item is written for each index.
        unsafe { DeviceVec::written_by(&self.device, self.len(), |output| self.gather_into(items, output)) }
    }

    /// [`Self::gather`] into a slice as long as the indices.
    pub fn gather_into<T: Storable>(&self, items: &DeviceSlice<T>, output: &mut DeviceSlice<T>) -> Result<()> {
        self.check(output, items)?;
        // SAFETY: the lengths have just been checked, and the indices were in `new`.
        unsafe {
            match &self.indices {
                Narrowed::Narrow(indices) => items.permute_into(indices, output),
                Narrowed::Wide(indices) => items.permute_into(indices, output),
            }
        }
    }

    /// Writes each item to `output` at its index. An index that comes twice gets one of its items, whole.
    ///
    /// On a GPU the first call finds out which. That takes a bit of scratch for each item of the output, and keeps one for
    /// each index.
    pub fn scatter<T: Storable>(&self, items: &DeviceSlice<T>, output: &mut DeviceSlice<T>) -> Result<()> {
        self.check(items, output)?;
        if items.byte_len() == 0 {
            return Ok(());
        }
        // SAFETY: the lengths have just been checked, the indices were in `new`, and the losers are theirs.
        unsafe {
            let on_cpu = match &self.indices {
                Narrowed::Narrow(indices) => items.scatter_on_cpu(indices, output),
                Narrowed::Wide(indices) => items.scatter_on_cpu(indices, output),
            };
            on_cpu.unwrap_or_else(|| self.run_scatter(items, (None, &*self.losers()?), output))
        }
    }

    fn losers(&self) -> Result<Arc<DeviceVec<u32>>> {
        // Those that a deferred failure has left unwritten are found again.
        let known = lock(&self.losers).clone();
        if let Some(losers) = known.filter(|losers| losers.span.check_lendable().is_ok()) {
            return Ok(losers);
        }
        let zeros = |len| DeviceVec::<u32>::zeros(&self.device, Claims::words(len));
        let nothing = |len| DeviceVec::filled(&self.device, len, ());
        let (claims, losers) = (zeros(self.bound)?, zeros(self.len())?);
        // SAFETY: the bitmaps are new, and all four have the right lengths. Items of no size are only inspected.
        unsafe { self.run_scatter(&*nothing(self.len())?, (Some(&claims), &losers), &mut *nothing(self.bound)?) }?;
        Ok(lock(&self.losers).insert(Arc::new(losers)).clone())
    }

    /// # Safety
    /// As for [`DeviceSlice::run_scatter`], and the output is as long as the bound.
    unsafe fn run_scatter<T: Storable>(
        &self,
        items: &DeviceSlice<T>,
        bitmaps: (Option<&DeviceSlice<u32>>, &DeviceSlice<u32>),
        output: &mut DeviceSlice<T>,
    ) -> Result<()> {
        // SAFETY: `new` has checked the indices, so no inspection can fail.
        unsafe {
            match &self.indices {
                Narrowed::Narrow(indices) => items.run_scatter(indices, bitmaps, output, false),
                Narrowed::Wide(indices) => items.run_scatter(indices, bitmaps, output, false),
            }
        }
    }

    /// `Ok` if one slice has an item for each index, and the other is what they point into.
    fn check<T>(&self, parallel: &DeviceSlice<T>, indexed: &DeviceSlice<T>) -> Result<()> {
        self.device.check_same(parallel.device()).and(self.device.check_same(indexed.device()))?;
        Error::same_len(self.len(), parallel.len()).and(Error::same_len(self.bound, indexed.len()))
    }
}

impl fmt::Debug for DeviceIndices {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} indices below {} on {}", self.len(), self.bound, self.device)
    }
}

// SAFETY: the device is checked, and the lifetime is the borrow's.
unsafe impl<'a> Lend<Borrowed> for Indices<'a> {
    type Host = &'a DeviceIndices;

    fn device(indices: &Self::Host) -> Option<&Device> {
        Some(&indices.device)
    }

    fn lend(indices: Self::Host, call: &Call) -> Result<Self> {
        call.device().check_same(&indices.device).and_then(|()| indices.indices.check_lendable())?;
        // SAFETY: `DeviceIndices::new` checked this copy, which nothing can change.
        Ok(unsafe { Indices::new(indices.indices.any(), indices.bound) })
    }
}
