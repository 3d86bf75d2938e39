//! Sorting by a comparison, and what can be done with two sorted inputs.

use core::cmp::Ordering;

use super::Indexed;
use crate::columns::Zipped;
use crate::element::Element;
use crate::indices::Offsets;
use crate::kernels::merge::{Keep, Merge};
use crate::kernels::merge_sort::MergeSort;
use crate::pending::Pending;
use crate::slice::SliceMut;

impl<'a, T: Element> SliceMut<'a, T> {
    /// Sorts the items. Equal ones keep their order. This takes scratch for a copy of them.
    ///
    /// If the comparison panics, the call is an error and the items are in some order. If it is not a total order, the
    /// slice ends with real items, of which some may be repeated and others lost; on the CPU that may also be an error.
    #[inline(always)]
    #[track_caller]
    pub fn sort_by<F: Fn(&T, &T) -> Ordering + Sync>(self, compare: F) -> MergeSort<'a, T, F, false> {
        MergeSort::whole(self, compare)
    }

    /// [`Self::sort_by`] on each segment, where segment `n` is `offsets[n]..offsets[n + 1]`. Items outside the segments
    /// stay as they are. An offset that falls or is past the end is an error, and nothing is changed.
    #[inline(always)]
    #[track_caller]
    pub fn sort_segments_by<F: Fn(&T, &T) -> Ordering + Sync>(
        self,
        offsets: impl Offsets<'a>,
        compare: F,
    ) -> MergeSort<'a, T, F, true> {
        MergeSort { items: self, segments: offsets.into_segments(), compare, pending: Pending::here() }
    }
}

/// Merging and set operations on two [`Indexed`] inputs that a comparison finds sorted. This trait is sealed.
///
/// Each gives a sorted collection, which `write_to` sends to a slice. For keys with values, zip them, compare the keys
/// and `unzip` the result. Inputs that are not sorted give real items in no set order or number.
///
/// The set operations are those of multisets: of `m` equal items here and `n` in `other`, the first `min(m, n)` of each
/// side pair up.
pub trait Sorted: Indexed<Item: Element> {
    /// All the items of both. Of equal ones, these come before those of `other`.
    #[inline(always)]
    #[track_caller]
    fn merge_by<B: Indexed<Item = Self::Item>, F: Fn(&Self::Item, &Self::Item) -> Ordering + Sync>(
        self,
        other: B,
        compare: F,
    ) -> Merge<Self, B, F, Zipped, false> {
        Merge::new(self, other, Keep::UNION, compare)
    }

    /// These items, and those of `other` that have no partner.
    #[inline(always)]
    #[track_caller]
    fn union_by<B: Indexed<Item = Self::Item>, F: Fn(&Self::Item, &Self::Item) -> Ordering + Sync>(
        self,
        other: B,
        compare: F,
    ) -> Merge<Self, B, F, Zipped, true> {
        Merge::new(self, other, Keep::UNION, compare)
    }

    /// These items, where they have a partner in `other`.
    #[inline(always)]
    #[track_caller]
    fn intersection_by<B: Indexed<Item = Self::Item>, F: Fn(&Self::Item, &Self::Item) -> Ordering + Sync>(
        self,
        other: B,
        compare: F,
    ) -> Merge<Self, B, F, Zipped, true> {
        Merge::new(self, other, Keep::INTERSECTION, compare)
    }

    /// These items, where they have no partner in `other`.
    #[inline(always)]
    #[track_caller]
    fn difference_by<B: Indexed<Item = Self::Item>, F: Fn(&Self::Item, &Self::Item) -> Ordering + Sync>(
        self,
        other: B,
        compare: F,
    ) -> Merge<Self, B, F, Zipped, true> {
        Merge::new(self, other, Keep::DIFFERENCE, compare)
    }

    /// The items of both that have no partner.
    #[inline(always)]
    #[track_caller]
    fn symmetric_difference_by<B: Indexed<Item = Self::Item>, F: Fn(&Self::Item, &Self::Item) -> Ordering + Sync>(
        self,
        other: B,
        compare: F,
    ) -> Merge<Self, B, F, Zipped, true> {
        Merge::new(self, other, Keep::SYMMETRIC_DIFFERENCE, compare)
    }
}

impl<S: Indexed<Item: Element>> Sorted for S {}
