//! The joins.

use super::matches::{Matches, two_vectors};
use super::shipped;
use crate::call::Outputs;
use crate::{DeviceSet, DeviceSlice, DeviceVec, Number, Result};

/// Whether a `u32` can number the built rows, and still have a value to spare for no match.
fn has_narrow_rows<K: Number>(built: &DeviceSlice<K>) -> bool {
    built.len() < u32::MAX as usize && !built.device().switches().is_forced("wide join rows")
}

/// Evaluates the expression with `$matches` as those of the probing rows among the built ones.
macro_rules! with_matches {
    ($probing:expr, $built:expr, $keeps_all:expr, $matches:ident => $body:expr) => {
        if has_narrow_rows($built) {
            Matches::<u32>::new($probing, $built, $keeps_all).and_then(|$matches| $body)
        } else {
            Matches::<u64>::new($probing, $built, $keeps_all).and_then(|$matches| $body)
        }
    };
}

/// Joins on equal keys. The slice holds the left side's keys and `right` the other's, and both may have repeats. Results are indices,
/// for [`Self::gather`]. Of floats, 0.0 and -0.0 are one key, and so are all NaNs.
impl<K: Number> DeviceSlice<K> {
    /// The inner join: the left and the right index of every pair of equal keys, in no set order.
    ///
    /// The shorter side goes into a hash table, after a sort if it has repeats. The pairs are shared evenly among the threads,
    /// however many a key has.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let device = Device::auto()?;
    /// let (left, right) = DeviceVec::from_slice(&device, &[5, 6, 5])?.join(&DeviceVec::from_slice(&device, &[4, 5])?)?;
    /// let mut pairs = Vec::from_iter(left.to_vec()?.into_iter().zip(right.to_vec()?));
    /// pairs.sort();
    /// assert_eq!(pairs, [(0, 1), (2, 1)]);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    #[track_caller]
    pub fn join(&self, right: &Self) -> Result<(DeviceVec<usize>, DeviceVec<usize>)> {
        let (_call, (probing, built)) = (self.device().calling("join"), self.ordered(right, (self, right)));
        let pairs = if has_narrow_rows(built) {
            Matches::<u32>::pairs(probing, built)
        } else {
            Matches::<u64>::pairs(probing, built)
        }?;
        Ok(self.ordered(right, pairs))
    }

    /// [`Self::join`] into the starts of two slices. Returns the number of pairs. If they do not fit, nothing is written.
    #[track_caller]
    pub fn join_into(
        &self,
        right: &Self,
        left_indices: &mut DeviceSlice<usize>,
        right_indices: &mut DeviceSlice<usize>,
    ) -> Result<usize> {
        let (_call, (probing, built)) = (self.device().calling("join_into"), self.ordered(right, (self, right)));
        let outputs = self.ordered(right, (left_indices, right_indices));
        with_matches!(probing, built, false, matches => {
            let len = matches.len;
            let (mut probing, mut built) = (outputs.0.front_for(len)?, outputs.1.front_for(len)?);
            matches.write_inner(&mut probing, &mut built).map(|()| len)
        })
    }

    /// The number of pairs that [`Self::join`] would give. This needs no memory for them.
    #[track_caller]
    pub fn join_len(&self, right: &Self) -> Result<usize> {
        let (_call, (probing, built)) = (self.device().calling("join_len"), self.ordered(right, (self, right)));
        with_matches!(probing, built, false, matches => Ok(matches.len))
    }

    /// The left join: the pairs of [`Self::join`], and `None` beside each left index that has none. They are in the order of their left
    /// indices, and then of their right ones.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let device = Device::auto()?;
    /// let (left, right) = DeviceVec::from_slice(&device, &[5, 6])?.left_join(&DeviceVec::from_slice(&device, &[5, 4, 5])?)?;
    /// assert_eq!((left.to_vec()?, right.to_vec()?), (vec![0, 0, 1], vec![Some(0), Some(2), None]));
    /// # Ok::<(), devvec::Error>(())
    /// ```
    #[track_caller]
    pub fn left_join(&self, right: &Self) -> Result<(DeviceVec<usize>, DeviceVec<Option<usize>>)> {
        let _call = self.device().calling("left_join");
        // SAFETY: the matches write as many pairs as they have counted.
        with_matches!(self, right, true, matches => unsafe {
            two_vectors(self.device(), matches.len, |left, right| matches.write_left(left, right))
        })
    }

    /// The number of pairs that [`Self::left_join`] would give.
    #[track_caller]
    pub fn left_join_len(&self, right: &Self) -> Result<usize> {
        let _call = self.device().calling("left_join_len");
        with_matches!(self, right, true, matches => Ok(matches.len))
    }

    /// The indices of the keys that `right` has too, in order.
    #[track_caller]
    pub fn semi_join(&self, right: &Self) -> Result<DeviceVec<usize>> {
        let _call = self.device().calling("semi_join");
        self.indices_found(right, true)
    }

    /// The indices of the keys that `right` does not have, in order.
    #[track_caller]
    pub fn anti_join(&self, right: &Self) -> Result<DeviceVec<usize>> {
        let _call = self.device().calling("anti_join");
        self.indices_found(right, false)
    }

    fn indices_found(&self, right: &Self, wanted: bool) -> Result<DeviceVec<usize>> {
        let found = DeviceSet::from_keys(right)?.contains_each(self)?;
        Outputs::collect(self.device(), |outputs| shipped::rows_where(&found, wanted, outputs))
    }

    /// Turns what belongs to the left and to the right side into what belongs to the probing and to the built one, and back.
    fn ordered<T>(&self, right: &Self, (first, second): (T, T)) -> (T, T) {
        if self.len() < right.len() { (second, first) } else { (first, second) }
    }
}
