//! Device memory as rows and columns, as a pipeline sees it. Its steps are in `items::matrix`.

use core::marker::PhantomData;
use core::panic::Location;
use core::{fmt, ops};

use crate::argument::{Argument, Borrowed, Elided};
use crate::element::Element;
use crate::fault::{self, Cause};
use crate::fingerprint::Fingerprint;
use crate::slice::Slice;

/// The shape of a row-major matrix.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Dimensions {
    /// The number of rows.
    pub rows: usize,
    /// The items in a row.
    pub columns: usize,
    /// The items from the start of one row to that of the next: at least `columns`.
    pub pitch: usize,
}

impl Dimensions {
    /// Rows with no gaps between them.
    #[inline(always)]
    pub fn packed(rows: usize, columns: usize) -> Self {
        Self { rows, columns, pitch: columns }
    }

    /// The items from the first to the last, with the gaps between rows, unless that overflows.
    #[inline(always)]
    pub fn span(self) -> Option<usize> {
        match self.rows.checked_sub(1).filter(|_| self.columns > 0) {
            Some(last) => last.checked_mul(self.pitch)?.checked_add(self.columns),
            None => Some(0),
        }
    }
}

/// A row-major matrix that a pipeline reads. The caller passes a `MatrixView<T>`.
///
/// A closure can capture it, and index it with `[(row, column)]`. An index out of range makes the call an error.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Matrix<'a, T> {
    /// From the first item to the last, with the gaps between rows.
    pub(crate) items: Slice<'a, T>,
    pub(crate) dimensions: Dimensions,
}

impl<T> fmt::Debug for Matrix<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Dimensions { rows, columns, .. } = self.dimensions;
        formatter.debug_struct("Matrix").field("rows", &rows).field("columns", &columns).finish_non_exhaustive()
    }
}

impl<'a, T: Element> Matrix<'a, T> {
    /// # Safety
    /// The slice has the span of the dimensions.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn from_raw_parts(items: Slice<'a, T>, dimensions: Dimensions) -> Self {
        Self { items, dimensions }
    }

    /// The number of rows.
    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.dimensions.rows
    }

    /// The number of columns.
    #[inline(always)]
    pub fn columns(&self) -> usize {
        self.dimensions.columns
    }

    /// Where an item is.
    #[doc(hidden)]
    #[inline(always)]
    pub fn address(&self, row: usize, column: usize) -> *const T {
        self.items.as_ptr().wrapping_add(row * self.dimensions.pitch).wrapping_add(column)
    }

    /// # Safety
    /// The matrix has this row and this column.
    #[inline(always)]
    #[track_caller]
    unsafe fn at(&self, row: usize, column: usize) -> &'a T {
        // SAFETY: the item is inside the span, and the slice is not blind.
        unsafe { &*self.items.readable_ptr().add(row * self.dimensions.pitch).add(column) }
    }

    /// The item at this row and column, if there is one.
    #[inline(always)]
    #[track_caller]
    pub fn get(&self, row: usize, column: usize) -> Option<T> {
        // SAFETY: both have just been checked.
        if (row < self.rows()) & (column < self.columns()) { Some(unsafe { *self.at(row, column) }) } else { None }
    }

    /// The item nearest to this row and column, as if the edges went on for ever. Only an empty matrix is an error.
    #[inline(always)]
    #[track_caller]
    pub fn clamped(&self, row: isize, column: isize) -> T {
        self.check(0, 0);
        let clamp = |index: isize, len: usize| (index.max(0) as usize).min(len - 1);
        // SAFETY: both are clamped to ranges that are not empty.
        unsafe { *self.at(clamp(row, self.rows()), clamp(column, self.columns())) }
    }

    /// One row. A row out of range makes the call an error.
    #[inline(always)]
    #[track_caller]
    pub fn row(&self, row: usize) -> Slice<'a, T> {
        fault::check_below(row, self.rows(), Cause::Row, Location::caller());
        // SAFETY: the row is inside the span, or has no items.
        unsafe { self.items.part(row.wrapping_mul(self.dimensions.pitch), self.columns()) }
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn check(&self, row: usize, column: usize) {
        fault::check_below(row, self.rows(), Cause::Row, Location::caller());
        fault::check_below(column, self.columns(), Cause::Column, Location::caller());
    }
}

impl<T: Element> ops::Index<(usize, usize)> for Matrix<'_, T> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, (row, column): (usize, usize)) -> &T {
        self.check(row, column);
        // SAFETY: both have just been checked.
        unsafe { self.at(row, column) }
    }
}

/// A row-major matrix that a pipeline or a block kernel writes to. The caller passes a `MatrixViewMut<T>`.
#[repr(C)]
pub struct MatrixMut<'a, T> {
    /// This is never read as a matrix, since its items change.
    pub(crate) matrix: Matrix<'a, T>,
    borrow: PhantomData<&'a mut [T]>,
}

impl<T> fmt::Debug for MatrixMut<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Dimensions { rows, columns, .. } = self.matrix.dimensions;
        formatter.debug_struct("MatrixMut").field("rows", &rows).field("columns", &columns).finish_non_exhaustive()
    }
}

impl<'a, T: Element> MatrixMut<'a, T> {
    /// # Safety
    /// The matrix's items are for this value alone for `'a`, and its rows do not overlap.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn from_raw_parts(matrix: Matrix<'a, T>) -> Self {
        Self { matrix, borrow: PhantomData }
    }

    /// The number of rows.
    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.matrix.rows()
    }

    /// The number of columns.
    #[inline(always)]
    pub fn columns(&self) -> usize {
        self.matrix.columns()
    }

    /// Where an item is.
    #[doc(hidden)]
    #[inline(always)]
    pub fn address(&self, row: usize, column: usize) -> *mut T {
        self.matrix.address(row, column).cast_mut()
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn pitch(&self) -> usize {
        self.matrix.dimensions.pitch
    }
}

// SAFETY: the address is a device address, nothing is owned, and every read asks whether the slice is blind.
unsafe impl<T: Element> Argument for Matrix<'_, T> {
    type Kind = Borrowed;
    const LAYOUT: Fingerprint = Fingerprint::of::<Self>().field::<T>(0);
    const INPUT_BYTES: usize = size_of::<T>();

    #[inline(always)]
    fn blind(&mut self) {
        self.items.blind();
    }

    #[inline(always)]
    unsafe fn map_inputs(&mut self, same: &mut impl FnMut(*const u8) -> *const u8) {
        // SAFETY: the function is the caller's.
        unsafe { self.items.map_inputs(same) }
    }

    #[inline(always)]
    fn has_shape(&self, [rows, columns]: [usize; 2]) -> bool {
        (self.rows() == rows) & (self.columns() == columns)
    }
}

// SAFETY: the address is a device address, nothing is owned, and every access asks whether the slice is blind.
unsafe impl<T: Element> Argument for MatrixMut<'_, T> {
    type Kind = Borrowed;
    const LAYOUT: Fingerprint = Matrix::<T>::LAYOUT;

    #[inline(always)]
    fn blind(&mut self) {
        self.matrix.blind();
    }
}

impl<'a, T: Element> Elided<'a> for fn(Matrix<'_, T>) {
    type Full = Matrix<'a, T>;
}

impl<'a, T: Element> Elided<'a> for fn(MatrixMut<'_, T>) {
    type Full = MatrixMut<'a, T>;
}
