//! A slice seen as rows and columns.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;

use devvec_gpu::argument::Borrowed;
use devvec_gpu::kernel::{Matrix, MatrixMut, Slice};
use devvec_gpu::matrix::Dimensions;

use crate::call::{Call, Lend};
use crate::slice::{Span, resolve};
use crate::verdict::Taint;
use crate::{Device, DeviceSlice, Element, Error, Result, View, ViewMut};

/// A shared view of items as a row-major matrix, whose rows may have gaps between them.
///
/// ```
/// # use devvec::prelude::*;
/// let x = DeviceVec::from_slice(&Device::auto()?, &[1, 2, 3, 4, 5, 6])?;
/// let matrix = x.as_matrix(2, 3)?;
/// assert_eq!(matrix.reduce_rows(0, op::Sum)?.to_vec()?, [6, 15]);
/// assert_eq!(matrix.transpose()?.to_vec()?, [1, 4, 2, 5, 3, 6]);
/// assert_eq!(matrix.slice(.., 1..)?.reduce_columns(0, op::Max)?.to_vec()?, [5, 6]);
/// # Ok::<(), devvec::Error>(())
/// ```
pub struct MatrixView<'a, T> {
    device: &'a Device,
    /// That of the slice which it is a view of.
    taint: Option<&'a Taint>,
    start: *mut T,
    pub(super) dimensions: Dimensions,
    borrow: PhantomData<&'a [T]>,
}

/// A mutable view of items as a row-major matrix. A pipeline takes it by value, so [reborrow](Self::reborrow) one to keep it.
pub struct MatrixViewMut<'a, T> {
    view: MatrixView<'a, T>,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: it stands for a `&[T]`, or inside a mutable view for a `&mut [T]`, and devices work from any thread.
unsafe impl<T: Send + Sync> Send for MatrixView<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for MatrixView<'_, T> {}

impl<T> Clone for MatrixView<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for MatrixView<'_, T> {}

/// Matrices. They are row-major: the items of a row are neighbours.
impl<T> DeviceSlice<T> {
    /// The items as a matrix, which must have as many.
    pub fn as_matrix(&self, rows: usize, columns: usize) -> Result<MatrixView<'_, T>> {
        let (needed, len) = (rows as u128 * columns as u128, self.len());
        if needed != len as u128 {
            return Err(Error::invalid(format!(
                "a {rows} × {columns} matrix has {needed} items, but the slice has {len}"
            )));
        }
        self.as_pitched_matrix(rows, columns, columns)
    }

    /// The mutable form of [`Self::as_matrix`].
    pub fn as_matrix_mut(&mut self, rows: usize, columns: usize) -> Result<MatrixViewMut<'_, T>> {
        self.as_matrix(rows, columns).map(MatrixViewMut::new)
    }

    /// A matrix whose row `n` starts at item `n * pitch`. The slice must reach the end of the last row.
    pub fn as_pitched_matrix(&self, rows: usize, columns: usize, pitch: usize) -> Result<MatrixView<'_, T>> {
        let (dimensions, len) = (Dimensions { rows, columns, pitch }, self.len());
        if pitch < columns {
            return Err(Error::invalid(format!("the pitch {pitch} is less than the {columns} columns")));
        } else if dimensions.span().is_none_or(|span| span > len.min(isize::MAX as usize)) {
            let needed = (rows as u128 - 1) * pitch as u128 + columns as u128;
            return Err(Error::invalid(format!(
                "a {rows} × {columns} matrix with a pitch of {pitch} spans {needed} items, but the slice has {len}"
            )));
        }
        self.span.check_lendable()?;
        Ok(MatrixView::new((self.device(), self.span.taint.as_ref()), self.span.start, dimensions))
    }

    /// The mutable form of [`Self::as_pitched_matrix`].
    pub fn as_pitched_matrix_mut(&mut self, rows: usize, columns: usize, pitch: usize) -> Result<MatrixViewMut<'_, T>> {
        self.as_pitched_matrix(rows, columns, pitch).map(MatrixViewMut::new)
    }
}

impl<'a, T> MatrixView<'a, T> {
    /// The caller ties the lifetime to a borrow of the whole span.
    fn new((device, taint): (&'a Device, Option<&'a Taint>), start: *mut T, mut dimensions: Dimensions) -> Self {
        // A pitch that leads to no item could be any number, and make an address overflow.
        if dimensions.rows <= 1 || dimensions.columns == 0 {
            dimensions.pitch = dimensions.columns;
        }
        Self { device, taint, start, dimensions, borrow: PhantomData }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.dimensions.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.dimensions.columns
    }

    /// The items from the start of one row to that of the next.
    pub fn pitch(&self) -> usize {
        self.dimensions.pitch
    }

    /// The device that holds the items.
    pub fn device(&self) -> &'a Device {
        self.device
    }

    /// A view of some of the rows and columns.
    pub fn slice(&self, rows: impl RangeBounds<usize>, columns: impl RangeBounds<usize>) -> Result<Self> {
        let (rows, columns) = (resolve(rows, self.rows())?, resolve(columns, self.columns())?);
        let offset = if rows.is_empty() || columns.is_empty() { 0 } else { rows.start * self.pitch() + columns.start };
        let dimensions = Dimensions { rows: rows.len(), columns: columns.len(), pitch: self.pitch() };
        Ok(Self::new((self.device, self.taint), self.start.wrapping_add(offset), dimensions))
    }

    /// A view of one row.
    pub fn row(&self, row: usize) -> Result<View<'a, T>> {
        if row >= self.rows() {
            return Err(Error::index(row, self.rows()));
        }
        Ok(self.slice(row..=row, ..)?.span())
    }

    /// From the first item to the last, with the gaps between rows.
    pub(super) fn span(&self) -> View<'a, T> {
        let len = self.dimensions.span().expect("a view is inside a slice");
        let taint = self.taint.map(|taint| Taint { clean: 0, ..taint.clone() });
        View::new(Span { taint, ..Span::new(self.device, self.start, len) })
    }

    /// Whether each row is a whole number of aligned words of 4 bytes.
    pub(super) fn is_in_words(&self) -> bool {
        let bytes = (self.columns() | self.pitch()).wrapping_mul(size_of::<T>());
        (bytes | self.span().as_ptr().addr()).is_multiple_of(4)
    }

    /// The same memory as items of another type, of which each row and the pitch are a whole number.
    ///
    /// # Safety
    /// As for `DeviceSlice::cast`.
    pub(super) unsafe fn cast<U>(self) -> MatrixView<'a, U> {
        let Dimensions { rows, columns, pitch } = self.dimensions;
        let [columns, pitch] = [columns, pitch].map(|len| len * size_of::<T>() / size_of::<U>());
        let dimensions = Dimensions { rows, columns, pitch };
        MatrixView::new((self.device, self.taint), self.span().span.start.cast(), dimensions)
    }
}

impl<'a, T> MatrixViewMut<'a, T> {
    /// The caller ties the lifetime to a mutable borrow of the whole span.
    fn new(view: MatrixView<'a, T>) -> Self {
        Self { view, borrow: PhantomData }
    }

    /// The same matrix, to read.
    pub fn as_view(&self) -> MatrixView<'_, T> {
        self.view
    }

    /// The same matrix for a shorter time, to pass to a call and still have this one afterwards.
    pub fn reborrow(&mut self) -> MatrixViewMut<'_, T> {
        MatrixViewMut::new(self.view)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.view.rows()
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.view.columns()
    }

    /// A mutable view of some of the rows and columns.
    pub fn slice_mut(
        &mut self,
        rows: impl RangeBounds<usize>,
        columns: impl RangeBounds<usize>,
    ) -> Result<MatrixViewMut<'_, T>> {
        self.view.slice(rows, columns).map(MatrixViewMut::new)
    }

    /// A mutable view of one row.
    pub fn row_mut(&mut self, row: usize) -> Result<ViewMut<'_, T>> {
        self.view.row(row).map(|row| ViewMut::new(row.span.same()))
    }

    /// # Safety
    /// As for `DeviceSlice::cast_mut`.
    pub(super) unsafe fn cast<U>(self) -> MatrixViewMut<'a, U> {
        // SAFETY: the caller promises more than that needs.
        MatrixViewMut::new(unsafe { self.view.cast() })
    }
}

/// Shows no items, since that would wait.
impl<T> fmt::Debug for MatrixView<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "a {} × {} matrix on {}", self.rows(), self.columns(), self.device)
    }
}

impl<T> fmt::Debug for MatrixViewMut<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view.fmt(formatter)
    }
}

// SAFETY: the device is checked, and the lifetime is the view's.
unsafe impl<'a, T: Element> Lend<Borrowed> for Matrix<'a, T> {
    type Host = MatrixView<'a, T>;

    fn device(view: &Self::Host) -> Option<&Device> {
        Some(view.device)
    }

    fn lend(view: Self::Host, call: &Call) -> Result<Self> {
        let len = view.dimensions.span().expect("a view is inside a slice");
        call.device().check_same(view.device)?;
        view.device.check_lendable((view.start.addr(), len), view.taint)?;
        // SAFETY: the view borrows its whole span, as a `Slice`'s host form does.
        Ok(unsafe { Matrix::from_raw_parts(Slice::from_raw_parts(view.start, len), view.dimensions) })
    }
}

// SAFETY: the device is checked, and the lifetime is the view's.
unsafe impl<'a, T: Element> Lend<Borrowed> for MatrixMut<'a, T> {
    type Host = MatrixViewMut<'a, T>;

    fn device(view: &Self::Host) -> Option<&Device> {
        Some(view.view.device)
    }

    fn lend(view: Self::Host, call: &Call) -> Result<Self> {
        // SAFETY: the view's borrow is exclusive, and its pitch is at least its columns.
        Ok(unsafe { MatrixMut::from_raw_parts(Matrix::lend(view.view, call)?) })
    }
}
