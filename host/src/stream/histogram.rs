//! Histograms, summed over the chunks.

use std::ops::RangeBounds;
use std::sync::{Mutex, PoisonError};

use super::Stream;
use crate::backend::lock;
use crate::{DeviceSlice, DeviceVec, Number, Result};

impl<T: Number> Stream<'_, T> {
    /// [`DeviceSlice::histogram`] of the whole stream.
    ///
    /// ```
    /// # use devvec::{Stream, prelude::*};
    /// assert_eq!(Stream::from_slice(&Device::auto()?, &[0u32, 1, 5, 7, 8]).histogram(4, 0..8)?, [2, 0, 1, 1]);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn histogram(self, bins: usize, range: impl RangeBounds<T>) -> Result<Vec<u64>> {
        let bounds = (range.start_bound().cloned(), range.end_bound().cloned());
        self.sum_counts(&|chunk| chunk.histogram(bins, bounds))
    }

    /// [`DeviceSlice::histogram_by_edges`] of the whole stream.
    pub fn histogram_by_edges(self, edges: &[T]) -> Result<Vec<u64>> {
        self.sum_counts(&|chunk| chunk.histogram_by_edges(edges))
    }

    /// Counts are added as they come, since many that wait for their turn could fill the host's memory.
    fn sum_counts(self, count: &(dyn Fn(&DeviceSlice<T>) -> Result<DeviceVec<u64>> + Sync)) -> Result<Vec<u64>> {
        // The counts of no items check the arguments before anything is read.
        let totals = Mutex::new(count(&DeviceVec::new(&self.devices[0]))?.to_vec()?);
        self.reducing().run(&|chunk, _| {
            let counts = count(&chunk)?.to_vec()?;
            lock(&totals).iter_mut().zip(counts).for_each(|(total, count)| *total += count);
            Ok(())
        })?;
        Ok(totals.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}
