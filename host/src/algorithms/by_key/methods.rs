//! Runs of equal keys.

use devvec_gpu::order::Order;

use super::shipped;
use crate::algorithms::OnDevice;
use crate::algorithms::scan::methods::rule;
use crate::algorithms::units::{unit_bytes, with_whole_item};
use crate::call::Outputs;
use crate::op::Operator;
use crate::{DeviceSlice, DeviceVec, Error, Number, Result, Storable};

/// Runs. The slice holds the keys, and a run is a stretch of neighbours that are `==`. To group all equal keys, sort first.
impl<K: Number> DeviceSlice<K> {
    /// The first key of each run, and its `values` combined.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let device = Device::auto()?;
    /// let keys = DeviceVec::from_slice(&device, &[7u32, 7, 2, 7])?;
    /// let (keys, sums) = keys.reduce_by_key(&DeviceVec::from_slice(&device, &[1.0, 2.0, 4.0, 8.0])?, op::Sum)?;
    /// assert_eq!((keys.to_vec()?, sums.to_vec()?), (vec![7, 2, 7], vec![3.0, 4.0, 8.0]));
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn reduce_by_key<V: Number>(
        &self,
        values: &DeviceSlice<V>,
        op: impl Operator<V>,
    ) -> Result<(DeviceVec<K>, DeviceVec<V>)> {
        Outputs::collect(self.device(), |outputs| self.run_reduce_by_key(values, op, outputs))
    }

    /// [`Self::reduce_by_key`] into the starts of two slices. Returns the number of runs.
    pub fn reduce_by_key_into<V: Number>(
        &self,
        values: &DeviceSlice<V>,
        op: impl Operator<V>,
        output_keys: &mut Self,
        output_values: &mut DeviceSlice<V>,
    ) -> Result<usize> {
        Outputs::front(output_keys)
            .and(Outputs::front(output_values))?
            .count(|outputs| self.run_reduce_by_key(values, op, outputs))
    }

    /// An inclusive scan of `values` within each run.
    pub fn inclusive_scan_by_key<V: Number>(
        &self,
        values: &DeviceSlice<V>,
        op: impl Operator<V>,
    ) -> Result<DeviceVec<V>> {
        Outputs::collect(self.device(), |outputs| self.scan_by_key(values, None, op, outputs))
    }

    /// An exclusive scan of `values` within each run, each starting from `initial`.
    pub fn exclusive_scan_by_key<V: Number>(
        &self,
        values: &DeviceSlice<V>,
        initial: V,
        op: impl Operator<V>,
    ) -> Result<DeviceVec<V>> {
        Outputs::collect(self.device(), |outputs| self.scan_by_key(values, Some(initial), op, outputs))
    }

    /// [`Self::inclusive_scan_by_key`] into a slice of the same length.
    pub fn inclusive_scan_by_key_into<V: Number>(
        &self,
        values: &DeviceSlice<V>,
        op: impl Operator<V>,
        output: &mut DeviceSlice<V>,
    ) -> Result<()> {
        self.scan_by_key(values, None, op, &mut Outputs::exact(output))
    }

    /// [`Self::exclusive_scan_by_key`] into a slice of the same length.
    pub fn exclusive_scan_by_key_into<V: Number>(
        &self,
        values: &DeviceSlice<V>,
        initial: V,
        op: impl Operator<V>,
        output: &mut DeviceSlice<V>,
    ) -> Result<()> {
        self.scan_by_key(values, Some(initial), op, &mut Outputs::exact(output))
    }

    /// The first key of each run, and its length. [`Self::expand`] is the inverse.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let (letters, lengths) = DeviceVec::from_slice(&Device::auto()?, b"aaab")?.run_length_encode()?;
    /// assert_eq!(lengths.to_vec()?, [3, 1]);
    /// assert_eq!(letters.expand(&lengths)?.to_vec()?, b"aaab");
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn run_length_encode(&self) -> Result<(DeviceVec<K>, DeviceVec<usize>)> {
        Outputs::<(K, usize)>::collect(self.device(), |outputs| {
            shipped::run_lengths(&self.numbers(), Order::of::<K>(), outputs.numbers())
        })
    }

    /// [`Self::run_length_encode`] into the starts of two slices. Returns the number of runs.
    pub fn run_length_encode_into(&self, output_keys: &mut Self, lengths: &mut DeviceSlice<usize>) -> Result<usize> {
        let outputs = Outputs::front(output_keys).and(Outputs::front(lengths))?;
        outputs.count(|outputs| shipped::run_lengths(&self.numbers(), Order::of::<K>(), outputs.numbers()))
    }

    /// Whether each key starts a run: a mask for [`Self::filter_mask`].
    pub fn run_starts(&self) -> Result<DeviceVec<bool>> {
        Outputs::collect(self.device(), |outputs| shipped::head_mask::<K::Wrapping>(&self.numbers(), outputs))
    }

    /// [`Self::run_starts`] into a slice of the same length.
    pub fn run_starts_into(&self, output: &mut DeviceSlice<bool>) -> Result<()> {
        shipped::head_mask::<K::Wrapping>(&self.numbers(), &mut Outputs::exact(output))
    }

    /// Moves the first key of each run to the front, and returns their number. [`DeviceVec::dedup`] also truncates.
    pub fn dedup(&mut self) -> Result<usize> {
        // SAFETY: compaction is safe in place; its kernel says why.
        let (keys, mut output) = unsafe { self.aliased() };
        keys.dedup_into(&mut output)
    }

    /// Writes the first key of each run to the start of `output`, and returns their number.
    pub fn dedup_into(&self, output: &mut Self) -> Result<usize> {
        Outputs::front(output).count(|outputs| shipped::dedup::<K::Wrapping>(&self.numbers(), outputs.numbers()))
    }

    /// [`Self::dedup`], which moves the first value of each run too. Values of an odd size or alignment move in a pass of
    /// their own, which takes one byte of scratch per item.
    #[doc(alias = "unique_by_key")]
    pub fn dedup_with_values<V: Storable>(&mut self, values: &mut DeviceSlice<V>) -> Result<usize> {
        Error::same_len(self.len(), values.len())?;
        // SAFETY: whole values are moved, and compaction is safe in place; its kernel says why.
        let whole = with_whole_item!(V, unit_bytes(values, values), U => unsafe {
            let (mut keys, mut values) = (self.numbers_mut::<K::Bits>(), values.cast_mut::<U>());
            let ((keys, mut kept_keys), (values, mut kept_values)) = (keys.aliased(), values.aliased());
            let outputs = Outputs::front(&mut kept_keys).and(Outputs::front(&mut kept_values))?;
            outputs.count(|outputs| shipped::dedup_pairs(&keys, Order::of::<K>(), &values, outputs))
        });
        whole.unwrap_or_else(|| values.retain_mask(&self.run_starts()?).and_then(|_| self.dedup()))
    }

    fn run_reduce_by_key<V: Number, O: Operator<V>>(
        &self,
        values: &DeviceSlice<V>,
        op: O,
        outputs: &mut Outputs<(K, V)>,
    ) -> Result<()> {
        shipped::reduce_by_key::<_, O::CommonItem, _>(
            &self.numbers(),
            Order::of::<K>(),
            &values.numbers(),
            op.common(),
            outputs.numbers(),
        )
    }

    fn scan_by_key<V: Number>(
        &self,
        values: &DeviceSlice<V>,
        initial: Option<V>,
        op: impl Operator<V>,
        outputs: &mut Outputs<(V,)>,
    ) -> Result<()> {
        self.check_same_len(values)?;
        let rule = rule(initial, initial.is_some(), op);
        shipped::scan_by_key(&self.numbers(), Order::of::<K>(), &values.numbers(), rule, outputs.numbers())
    }
}

/// Runs, whose results keep their length on the device.
impl<K: Number> OnDevice<'_, K> {
    /// [`DeviceSlice::reduce_by_key`], left on the device.
    pub fn reduce_by_key<V: Number>(
        &self,
        values: &DeviceSlice<V>,
        op: impl Operator<V>,
    ) -> Result<(DeviceVec<K>, DeviceVec<V>)> {
        Outputs::collect_on_device(self.0.device(), |outputs| self.0.run_reduce_by_key(values, op, outputs))
    }

    /// [`DeviceSlice::run_length_encode`], left on the device.
    pub fn run_length_encode(&self) -> Result<(DeviceVec<K>, DeviceVec<usize>)> {
        Outputs::<(K, usize)>::collect_on_device(self.0.device(), |outputs| {
            shipped::run_lengths(&self.0.numbers(), Order::of::<K>(), outputs.numbers())
        })
    }

    /// The first key of each run, in a new vector.
    pub fn dedup(&self) -> Result<DeviceVec<K>> {
        Outputs::<(K,)>::collect_on_device(self.0.device(), |outputs| {
            shipped::dedup::<K::Wrapping>(&self.0.numbers(), outputs.numbers())
        })
    }
}

impl<K: Number> DeviceVec<K> {
    /// Keeps the first of each run of `==` items, like `Vec::dedup`, and returns the new length.
    pub fn dedup(&mut self) -> Result<usize> {
        DeviceSlice::dedup(self).inspect(|&len| self.truncate(len))
    }

    /// [`Self::dedup`], which keeps the first value of each run too.
    pub fn dedup_with_values<V: Storable>(&mut self, values: &mut DeviceVec<V>) -> Result<usize> {
        let len = DeviceSlice::dedup_with_values(self, values)?;
        self.truncate(len);
        values.truncate(len);
        Ok(len)
    }
}
