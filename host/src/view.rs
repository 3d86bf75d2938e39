//! Borrowed ranges of a vector.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use crate::slice::Span;
use crate::{DeviceSlice, Storable};

/// A shared range of a vector, like `&[T]`. It has the methods of [`DeviceSlice`].
pub struct View<'a, T> {
    span: Span<T>,
    borrow: PhantomData<&'a [T]>,
}

/// A mutable range of a vector, like `&mut [T]`. It has the methods of [`DeviceSlice`].
pub struct ViewMut<'a, T> {
    span: Span<T>,
    borrow: PhantomData<&'a mut [T]>,
}

impl<T> View<'_, T> {
    /// The caller ties the lifetime to a shared borrow of the items.
    pub(crate) fn new(span: Span<T>) -> Self {
        Self { span, borrow: PhantomData }
    }
}

impl<T> ViewMut<'_, T> {
    /// The caller ties the lifetime to a mutable borrow of the items.
    pub(crate) fn new(span: Span<T>) -> Self {
        Self { span, borrow: PhantomData }
    }
}

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        Self::new(self.span.same())
    }
}

impl<T> Deref for View<'_, T> {
    type Target = DeviceSlice<T>;

    fn deref(&self) -> &DeviceSlice<T> {
        self.span.as_slice()
    }
}

impl<T> Deref for ViewMut<'_, T> {
    type Target = DeviceSlice<T>;

    fn deref(&self) -> &DeviceSlice<T> {
        self.span.as_slice()
    }
}

impl<T> DerefMut for ViewMut<'_, T> {
    fn deref_mut(&mut self) -> &mut DeviceSlice<T> {
        self.span.as_mut_slice()
    }
}

impl<T: Storable + fmt::Debug> fmt::Debug for View<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(formatter)
    }
}

impl<T: Storable + fmt::Debug> fmt::Debug for ViewMut<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(formatter)
    }
}
