//! Scans over a whole slice.

use devvec_gpu::kernel::Slice;
use devvec_gpu::kernels::scan::{Identity, ScanArgument, ScanOp};

use super::cpu::Scanning;
use super::shipped;
use crate::call::Outputs;
use crate::op::{self, Operator};
use crate::slice::same_bits;
use crate::{DeviceSlice, DeviceVec, Number, Result};

/// The rule of a scan, on the type and operator that its kernel has.
pub(in crate::algorithms) fn rule<T: Number, O: Operator<T>>(
    initial: Option<T>,
    is_exclusive: bool,
    op: O,
) -> ScanArgument<O::CommonItem, O::CommonOp> {
    ScanArgument { op: op.common(), initial: initial.map(same_bits).into(), is_exclusive }
}

/// Scans. Float results are the same on every run on one device.
impl<T: Number> DeviceSlice<T> {
    /// Each item combined with all those before it.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let x = DeviceVec::from_slice(&Device::auto()?, &[3u32, 1, 4])?;
    /// assert_eq!(x.inclusive_scan(op::Sum)?.to_vec()?, [3, 4, 8]);
    /// assert_eq!(x.exclusive_scan(0, op::Max)?.to_vec()?, [0, 3, 3]);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn inclusive_scan(&self, op: impl Operator<T>) -> Result<DeviceVec<T>> {
        Outputs::collect(self.device(), |outputs| self.run_scan(None, false, op, outputs))
    }

    /// [`Self::inclusive_scan`] into a slice of the same length.
    pub fn inclusive_scan_into(&self, op: impl Operator<T>, output: &mut Self) -> Result<()> {
        self.run_scan(None, false, op, &mut Outputs::exact(output))
    }

    /// [`Self::inclusive_scan`] in place.
    pub fn inclusive_scan_in_place(&mut self, op: impl Operator<T>) -> Result<()> {
        self.scan_in_place(None, false, op)
    }

    /// [`Self::inclusive_scan_in_place`] with `initial` before the first item, to carry on from an earlier scan.
    pub fn inclusive_scan_from_in_place(&mut self, initial: T, op: impl Operator<T>) -> Result<()> {
        self.scan_in_place(Some(initial), false, op)
    }

    /// For each item, `initial` combined with all those before it.
    pub fn exclusive_scan(&self, initial: T, op: impl Operator<T>) -> Result<DeviceVec<T>> {
        Outputs::collect(self.device(), |outputs| self.run_scan(Some(initial), true, op, outputs))
    }

    /// [`Self::exclusive_scan`] into a slice of the same length.
    pub fn exclusive_scan_into(&self, initial: T, op: impl Operator<T>, output: &mut Self) -> Result<()> {
        self.run_scan(Some(initial), true, op, &mut Outputs::exact(output))
    }

    /// [`Self::exclusive_scan`] in place.
    pub fn exclusive_scan_in_place(&mut self, initial: T, op: impl Operator<T>) -> Result<()> {
        self.scan_in_place(Some(initial), true, op)
    }

    /// The running sums through each item, in a wider type.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let x = DeviceVec::from_slice(&Device::auto()?, &[200u8, 200])?;
    /// assert_eq!(x.inclusive_sum_as::<u64>()?.to_vec()?, [200, 400]);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    pub fn inclusive_sum_as<Wide: Number + From<T>>(&self) -> Result<DeviceVec<Wide>> {
        self.running_sums(false)
    }

    /// The running sums before each item, from zero, in a wider type.
    pub fn exclusive_sum_as<Wide: Number + From<T>>(&self) -> Result<DeviceVec<Wide>> {
        self.running_sums(true)
    }

    /// The first item, then each item less the one before it: the inverse of an inclusive sum. Integers wrap.
    pub fn adjacent_difference(&self) -> Result<DeviceVec<T>> {
        Outputs::<(T,)>::collect(self.device(), |outputs| {
            shipped::adjacent_difference::<T::Wrapping>(&self.numbers(), outputs.numbers())
        })
    }

    /// [`Self::adjacent_difference`] into a slice of the same length.
    pub fn adjacent_difference_into(&self, output: &mut Self) -> Result<()> {
        shipped::adjacent_difference::<T::Wrapping>(&self.numbers(), Outputs::exact(output).numbers())
    }

    /// [`Self::inclusive_sum_as`] into a slice of the same length.
    pub fn inclusive_sum_into<Wide: Number + From<T>>(&self, output: &mut DeviceSlice<Wide>) -> Result<()> {
        self.run_sums(false, &mut Outputs::exact(output))
    }

    /// [`Self::exclusive_sum_as`] into a slice of the same length.
    pub fn exclusive_sum_into<Wide: Number + From<T>>(&self, output: &mut DeviceSlice<Wide>) -> Result<()> {
        self.run_sums(true, &mut Outputs::exact(output))
    }

    fn running_sums<Wide: Number>(&self, is_exclusive: bool) -> Result<DeviceVec<Wide>> {
        Outputs::collect(self.device(), |outputs| self.run_sums(is_exclusive, outputs))
    }

    fn run_sums<Wide: Number>(&self, is_exclusive: bool, outputs: &mut Outputs<(Wide,)>) -> Result<()> {
        match size_of::<Wide>() == size_of::<T>() {
            true => self.run_scan(is_exclusive.then_some(T::ZERO), is_exclusive, op::Sum, outputs.numbers()),
            false => shipped::scan_as::<T::Ordered, Wide::Wrapping>(&self.numbers(), is_exclusive, outputs.numbers()),
        }
    }

    fn scan_in_place(&mut self, initial: Option<T>, is_exclusive: bool, op: impl Operator<T>) -> Result<()> {
        // SAFETY: a scan is safe in place; its kernel says why.
        let (items, mut output) = unsafe { self.aliased() };
        items.run_scan(initial, is_exclusive, op, &mut Outputs::in_place(&mut output))
    }

    fn run_scan(
        &self,
        initial: Option<T>,
        is_exclusive: bool,
        op: impl Operator<T>,
        outputs: &mut Outputs<(T,)>,
    ) -> Result<()> {
        // The CPU takes the operator itself, since one that kindred operators share has several times the instructions.
        if self.is_on_cpu(&[outputs.device()]) {
            let rule = ScanOp { op: op.shipped(), initial: initial.map(same_bits), is_exclusive };
            let scanning = Scanning::new(&rule, &Identity, outputs.reserve(self.len())?.only().cast());
            // SAFETY: the operator's type has the bits of the items, and the output has their length. In place, each item is
            // read by the thread that then writes it.
            let outcome = unsafe { scanning.all(&Slice::from_raw_parts(self.span.start.cast(), self.len())) };
            return outcome.map_err(|stop| stop.into_error(true));
        }
        shipped::scan(&self.numbers(), rule(initial, is_exclusive, op), outputs.numbers())
    }
}
