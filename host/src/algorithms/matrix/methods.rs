//! Copying, transposing and reducing matrices.

use devvec_gpu::divisor::Divisor;

use super::{cpu, shipped};
use crate::algorithms::units::{per_item, unit_bytes, with_unit};
use crate::call::Outputs;
use crate::op::Operator;
use crate::slice::same_bits;
use crate::{DeviceSlice, DeviceVec, Error, MatrixView, MatrixViewMut, Number, Result, Storable};

/// Rows are long from this size on.
const LONG_ROW_BYTES: usize = 2048;

impl<T: Storable> MatrixView<'_, T> {
    /// Downloads the items, row by row with no gaps.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        if self.pitch() == self.columns() { self.span().to_vec() } else { self.to_packed()?.to_vec() }
    }

    /// A copy of the items on the same device, row by row with no gaps.
    pub fn to_packed(&self) -> Result<DeviceVec<T>> {
        self.new_matrix([self.rows(), self.columns()], |mut copy| copy.copy_from(*self))
    }

    /// The columns, one after the other: a matrix with a row for each of this one's columns.
    pub fn transpose(&self) -> Result<DeviceVec<T>> {
        self.new_matrix([self.columns(), self.rows()], |output| self.transpose_into(output))
    }

    /// [`Self::transpose`] into a matrix of that shape.
    pub fn transpose_into(&self, mut output: MatrixViewMut<'_, T>) -> Result<()> {
        output.check_shape([self.columns(), self.rows()])?;
        let unit = unit_bytes(&self.span(), &output.as_view().span());
        if unit != size_of::<T>() {
            // SAFETY: the output's rows are this one's columns.
            return unsafe { output.copy_strided(&self.span(), [1, self.pitch()]) };
        }
        // SAFETY: whole items are moved.
        unsafe {
            let is_on_gpu = self.device().backend().launcher().is_some();
            match (unit, is_on_gpu && self.is_in_words() && output.as_view().is_in_words()) {
                (1, true) => shipped::transpose_packed::<4>(self.cast(), output.cast()),
                (2, true) => shipped::transpose_packed::<2>(self.cast(), output.cast()),
                _ => with_unit!(unit, U => shipped::transpose::<U>(self.cast(), output.cast())),
            }
        }
    }

    /// `write` sets every item of the matrix that it is given, and reads none.
    fn new_matrix(
        &self,
        [rows, columns]: [usize; 2],
        write: impl FnOnce(MatrixViewMut<T>) -> Result<()>,
    ) -> Result<DeviceVec<T>> {
        // SAFETY: both callers above write every item.
        unsafe {
            DeviceVec::written_by(self.device(), rows * columns, |items| write(items.as_matrix_mut(rows, columns)?))
        }
    }
}

impl<T: Storable> MatrixViewMut<'_, T> {
    /// Sets every item, and leaves the gaps between rows as they are.
    pub fn fill(&mut self, item: T) -> Result<()> {
        let one = DeviceVec::filled(self.as_view().device(), 1, item)?;
        // SAFETY: every item comes from the first.
        unsafe { self.copy_strided(&one, [0, 0]) }
    }

    /// Copies a matrix of the same shape on the same device.
    pub fn copy_from(&mut self, source: MatrixView<'_, T>) -> Result<()> {
        self.check_shape([source.rows(), source.columns()])?;
        // SAFETY: the shapes are the same.
        unsafe { self.copy_strided(&source.span(), [source.pitch(), 1]) }
    }

    fn check_shape(&self, [rows, columns]: [usize; 2]) -> Result<()> {
        match (self.rows(), self.columns()) {
            shape if shape == (rows, columns) => Ok(()),
            (r, c) => {
                Err(Error::invalid(format!("the output is a {r} × {c} matrix, but the result is {rows} × {columns}")))
            }
        }
    }

    /// Gives the item at each row and column the input's at `row * steps[0] + column * steps[1]`.
    ///
    /// # Safety
    /// The input has those items.
    unsafe fn copy_strided(&mut self, input: &DeviceSlice<T>, steps: [usize; 2]) -> Result<()> {
        if size_of::<T>() == 0 || self.rows() == 0 || self.columns() == 0 {
            return input.device().check_same(self.as_view().device());
        } else if input.is_on_cpu(&[self.as_view().device()]) {
            let (output, shape) =
                ((self.as_view().span().span.start, self.as_view().pitch()), [self.rows(), self.columns()]);
            // SAFETY: the caller vouches for the input, and both are in the host's memory.
            let outcome = unsafe { cpu::copy_strided((input.span.start, steps), output, shape) };
            return outcome.map_err(|stop| stop.into_error(true));
        }
        // SAFETY: whole items are moved.
        with_unit!(unit_bytes(input, &self.as_view().span()), U => unsafe {
            let per_item = per_item::<T, U>();
            let (steps, output) = (steps.map(|step| step * per_item), self.reborrow().cast());
            shipped::strided_copy::<U>(&input.cast(), steps, Divisor::new(per_item), output)
        })
    }
}

/// Reductions, at about the speed of a plain one for any shape. Float results are the same on every run on one device. No
/// call waits for it.
impl<T: Number> MatrixView<'_, T> {
    /// For each row, `initial` combined with its items.
    pub fn reduce_rows(&self, initial: T, op: impl Operator<T>) -> Result<DeviceVec<T>> {
        Outputs::collect(self.device(), |outputs| self.reduce::<_, true>(initial, op, outputs))
    }

    /// [`Self::reduce_rows`] into a slice with one item for each row.
    pub fn reduce_rows_into(&self, initial: T, op: impl Operator<T>, output: &mut DeviceSlice<T>) -> Result<()> {
        self.reduce::<_, true>(initial, op, &mut Outputs::exact(output))
    }

    /// For each column, `initial` combined with its items.
    pub fn reduce_columns(&self, initial: T, op: impl Operator<T>) -> Result<DeviceVec<T>> {
        Outputs::collect(self.device(), |outputs| self.reduce::<_, false>(initial, op, outputs))
    }

    /// [`Self::reduce_columns`] into a slice with one item for each column.
    pub fn reduce_columns_into(&self, initial: T, op: impl Operator<T>, output: &mut DeviceSlice<T>) -> Result<()> {
        self.reduce::<_, false>(initial, op, &mut Outputs::exact(output))
    }

    pub(in crate::algorithms) fn reduce<O: Operator<T>, const ROWS: bool>(
        &self,
        initial: T,
        op: O,
        outputs: &mut Outputs<(T,)>,
    ) -> Result<()> {
        // Long rows with no gaps take one launch as segments.
        if ROWS
            && self.pitch() == self.columns()
            && self.rows() > 0
            && self.columns() >= LONG_ROW_BYTES / size_of::<T>()
        {
            return self.span().reduce_evenly(self.columns(), initial, op, outputs);
        }
        // SAFETY: all bits are a valid number.
        shipped::reduce_axis::<O::Item, _, ROWS>(
            unsafe { self.cast() },
            same_bits(initial),
            op.shipped(),
            outputs.numbers(),
        )
    }
}
