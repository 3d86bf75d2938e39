//! The methods that change slices in place.

use super::{Indexed, Items};
use crate::element::Element;
use crate::kernels::To;
use crate::kernels::compact::Collect;
use crate::kernels::write::Write;
use crate::sink::Sink;
use crate::slice::SliceMut;

impl<T: Element> SliceMut<'_, T> {
    /// Replaces each item with what the function makes of it.
    #[inline(always)]
    #[track_caller]
    pub fn update(self, function: impl Fn(T) -> T + Sync) -> Write<impl Indexed<Item = T>, Self> {
        // SAFETY: a write reads each position on the thread that then writes it.
        unsafe { self.alias() }.map(function).write_to(self)
    }

    /// Replaces each item with what the function makes of it and of the item of `other` at the same position.
    #[inline(always)]
    #[track_caller]
    pub fn update_with<Other: Indexed>(
        self,
        other: Other,
        function: impl Fn(T, Other::Item) -> T + Sync,
    ) -> Write<impl Indexed<Item = T>, Self> {
        // SAFETY: as in `update`.
        unsafe { self.alias() }.zip(other).map(move |(item, other)| function(item, other)).write_to(self)
    }

    /// Moves the items that the predicate accepts to the front, in order, and returns their number. The items after
    /// them stay as they were.
    #[inline(always)]
    #[track_caller]
    pub fn retain(self, predicate: impl Fn(&T) -> bool + Sync) -> To<Collect<impl Items<Item = T>>, Self, usize> {
        // SAFETY: compaction is safe in place; its kernel says why.
        To::new(unsafe { self.alias() }.filter(predicate).collect(), self)
    }

    /// Moves the first item of each run of equal keys to the front, in order, and returns their number.
    #[inline(always)]
    #[track_caller]
    pub fn dedup_by_key<K: PartialEq>(
        self,
        key: impl Fn(&T) -> K + Sync,
    ) -> To<Collect<impl Items<Item = T>>, Self, usize> {
        // SAFETY: as in `retain`. A tile also reads the item before its own; the tile that holds that item overwrites
        // it only if nothing has been dropped so far, and so with itself.
        To::new(unsafe { self.alias() }.dedup_by_key(key).collect(), self)
    }
}

/// A tuple of two to eight `SliceMut`s, whose items change together as tuples. Unequal lengths make the call an error.
/// This trait is sealed.
pub trait InPlace: Sink + Sized {
    /// # Safety
    /// As for `SliceMut::alias`.
    #[doc(hidden)]
    unsafe fn alias(&self) -> impl Indexed<Item = Self::Item> + use<Self>;

    /// Replaces each tuple with what the function makes of it.
    #[inline(always)]
    #[track_caller]
    fn update(
        self,
        function: impl Fn(Self::Item) -> Self::Item + Sync,
    ) -> Write<impl Indexed<Item = Self::Item>, Self> {
        // SAFETY: a write reads each position on the thread that then writes it.
        unsafe { self.alias() }.map(function).write_to(self)
    }

    /// Replaces each tuple with what the function makes of it and of the item of `other` at the same position.
    #[inline(always)]
    #[track_caller]
    fn update_with<Other: Indexed>(
        self,
        other: Other,
        function: impl Fn(Self::Item, Other::Item) -> Self::Item + Sync,
    ) -> Write<impl Indexed<Item = Self::Item>, Self> {
        // SAFETY: as in `update`.
        unsafe { self.alias() }.zip(other).map(move |(item, other)| function(item, other)).write_to(self)
    }

    /// Moves the tuples that the predicate accepts to the front, in order, and returns their number.
    #[inline(always)]
    #[track_caller]
    fn retain(
        self,
        predicate: impl Fn(&Self::Item) -> bool + Sync,
    ) -> To<Collect<impl Items<Item = Self::Item>, Self::Split>, Self, usize> {
        // SAFETY: compaction is safe in place; its kernel says why.
        unsafe { self.alias() }.filter(predicate).collect_into(self)
    }
}

macro_rules! tuples {
    ($(($($type:ident $index:tt),+))*) => {$(
        impl<'a, $($type: Element),+> InPlace for ($(SliceMut<'a, $type>,)+) {
            #[inline(always)]
            unsafe fn alias(&self) -> impl Indexed<Item = Self::Item> + use<'a, $($type),+> {
                // SAFETY: the two methods have the same conditions.
                crate::source::zip(unsafe { ($(self.$index.alias(),)+) })
            }
        }
    )*};
}

crate::with_tuples!(tuples, 2..);
