//! The steps on matrices.

use super::Indexed;
use crate::element::Element;
use crate::kernels::matrix::fill::FillWith;
use crate::kernels::matrix::reduce::{Arrangement, ReduceAxis};
use crate::matrix::{Matrix, MatrixMut};
use crate::pending::Pending;
use crate::slice::Slice;

/// Lazy items in rows and columns.
#[must_use = "this step is lazy: it changes nothing, and a pipeline runs only the chain that it returns"]
pub struct Table<S> {
    source: S,
    arrangement: Arrangement,
}

impl<S: Indexed> Table<S> {
    #[inline(always)]
    pub(super) fn new(source: S, columns: usize) -> Self {
        Self { source, arrangement: Arrangement::RowsOf(columns) }
    }

    /// Applies a function to each item.
    #[inline(always)]
    pub fn map<U>(self, function: impl Fn(S::Item) -> U + Sync) -> Table<impl Indexed<Item = U>> {
        Table { source: self.source.map(function), arrangement: self.arrangement }
    }

    /// For each row, `initial` combined with its items, from left to right.
    #[inline(always)]
    #[track_caller]
    pub fn reduce_rows<O: Fn(S::Item, S::Item) -> S::Item + Sync>(
        self,
        initial: S::Item,
        op: O,
    ) -> ReduceAxis<S, S::Item, O, true> {
        ReduceAxis::new(self.source, self.arrangement, initial, op)
    }

    /// For each column, `initial` combined with its items, from top to bottom.
    #[inline(always)]
    #[track_caller]
    pub fn reduce_columns<O: Fn(S::Item, S::Item) -> S::Item + Sync>(
        self,
        initial: S::Item,
        op: O,
    ) -> ReduceAxis<S, S::Item, O, false> {
        ReduceAxis::new(self.source, self.arrangement, initial, op)
    }
}

impl<'a, T: Element> Matrix<'a, T> {
    #[doc(hidden)]
    #[inline(always)]
    pub fn into_parts(self) -> (Slice<'a, T>, Arrangement) {
        (self.items, Arrangement::Known(self.dimensions))
    }

    #[inline(always)]
    fn table(self) -> Table<Slice<'a, T>> {
        let (source, arrangement) = self.into_parts();
        Table { source, arrangement }
    }

    /// Applies a function to each item, on the way to `reduce_rows` or `reduce_columns`.
    #[inline(always)]
    pub fn map<U>(self, function: impl Fn(T) -> U + Sync) -> Table<impl Indexed<Item = U>> {
        self.table().map(function)
    }

    /// For each row, `initial` combined with its items, from left to right. An item has up to 1024 bytes.
    #[inline(always)]
    #[track_caller]
    pub fn reduce_rows<O: Fn(T, T) -> T + Sync>(self, initial: T, op: O) -> ReduceAxis<Slice<'a, T>, T, O, true> {
        self.table().reduce_rows(initial, op)
    }

    /// For each column, `initial` combined with its items, from top to bottom. An item has up to 1024 bytes.
    #[inline(always)]
    #[track_caller]
    pub fn reduce_columns<O: Fn(T, T) -> T + Sync>(self, initial: T, op: O) -> ReduceAxis<Slice<'a, T>, T, O, false> {
        self.table().reduce_columns(initial, op)
    }
}

impl<'a, T: Element> MatrixMut<'a, T> {
    /// Sets each item to `function(row, column)`, which runs once for each.
    #[inline(always)]
    #[track_caller]
    pub fn fill_with<F: Fn(usize, usize) -> T + Sync>(self, function: F) -> FillWith<'a, T, F> {
        FillWith { output: self, function, pending: Pending::here() }
    }
}
