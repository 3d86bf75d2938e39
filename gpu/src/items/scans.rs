//! Scans, and the algorithms by key and by segment.

use super::Indexed;
use crate::element::Element;
use crate::indices::Offsets;
use crate::kernels::To;
use crate::kernels::by_key::{ReduceByKey, ScanByKey};
use crate::kernels::scan::{Scan, ScanOp};
use crate::kernels::segmented::Segmented;
use crate::pending::Pending;
use crate::slice::SliceMut;

/// The scans of [`Indexed`] items of up to 1024 bytes. This trait is sealed.
///
/// Each gives a `Collection`, and has a `map` for its results and a `write_to` that writes to a slice instead. Float
/// results are the same on every run on one device.
///
/// Segment `n` of the algorithms that take `offsets` is the items `offsets[n]..offsets[n + 1]`. Offsets that fall or
/// pass the end make the call an error. Items before the first offset and after the last count as one more segment each,
/// whose reductions are dropped. [`Segments`](crate::indices::Segments) can take their place, and are not checked again.
#[allow(clippy::type_complexity, reason = "an alias cannot hold `impl Trait`")]
pub trait Scans: Indexed<Item: Element> {
    /// Each item combined with all those before it.
    #[inline(always)]
    #[track_caller]
    fn inclusive_scan<O: Fn(Self::Item, Self::Item) -> Self::Item + Sync>(
        self,
        op: O,
    ) -> Scan<Self, ScanOp<Self::Item, O>> {
        Scan::new(self, ScanOp::inclusive(op))
    }

    /// For each item, `initial` combined with all those before it.
    #[inline(always)]
    #[track_caller]
    fn exclusive_scan<O: Fn(Self::Item, Self::Item) -> Self::Item + Sync>(
        self,
        initial: Self::Item,
        op: O,
    ) -> Scan<Self, ScanOp<Self::Item, O>> {
        Scan::new(self, ScanOp::exclusive(initial, op))
    }

    /// With these items as keys, an inclusive scan of `values` within each run of equal keys.
    #[inline(always)]
    #[track_caller]
    fn inclusive_scan_by_key<V: Element, O: Fn(V, V) -> V + Sync>(
        self,
        values: impl Indexed<Item = V>,
        op: O,
    ) -> ScanByKey<Self, impl Fn(&Self::Item, &Self::Item) -> bool + Sync, impl Indexed<Item = V>, ScanOp<V, O>>
    where
        Self::Item: PartialEq,
    {
        self.inclusive_scan_by_key_with(values, PartialEq::eq, op)
    }

    /// With these items as keys, an exclusive scan of `values` within each run of equal keys.
    #[inline(always)]
    #[track_caller]
    fn exclusive_scan_by_key<V: Element, O: Fn(V, V) -> V + Sync>(
        self,
        values: impl Indexed<Item = V>,
        initial: V,
        op: O,
    ) -> ScanByKey<Self, impl Fn(&Self::Item, &Self::Item) -> bool + Sync, impl Indexed<Item = V>, ScanOp<V, O>>
    where
        Self::Item: PartialEq,
    {
        self.exclusive_scan_by_key_with(values, PartialEq::eq, initial, op)
    }

    /// With these items as keys, two vectors: the first key of each run of equal keys, and its `values` combined.
    #[inline(always)]
    #[track_caller]
    fn reduce_by_key<V: Element, O: Fn(V, V) -> V + Sync>(
        self,
        values: impl Indexed<Item = V>,
        op: O,
    ) -> ReduceByKey<Self, impl Fn(&Self::Item, &Self::Item) -> bool + Sync, impl Indexed<Item = V>, O>
    where
        Self::Item: PartialEq,
    {
        self.reduce_by_key_with(values, PartialEq::eq, op)
    }

    /// [`Self::inclusive_scan_by_key`], where a run goes on while `same(previous, key)` holds for neighbouring keys.
    #[inline(always)]
    #[track_caller]
    fn inclusive_scan_by_key_with<V: Element, O: Fn(V, V) -> V + Sync>(
        self,
        values: impl Indexed<Item = V>,
        same: impl Fn(&Self::Item, &Self::Item) -> bool + Sync,
        op: O,
    ) -> ScanByKey<Self, impl Fn(&Self::Item, &Self::Item) -> bool + Sync, impl Indexed<Item = V>, ScanOp<V, O>> {
        ScanByKey::new(self, same, values, ScanOp::inclusive(op))
    }

    /// [`Self::exclusive_scan_by_key`], where a run goes on while `same(previous, key)` holds for neighbouring keys.
    #[inline(always)]
    #[track_caller]
    fn exclusive_scan_by_key_with<V: Element, O: Fn(V, V) -> V + Sync>(
        self,
        values: impl Indexed<Item = V>,
        same: impl Fn(&Self::Item, &Self::Item) -> bool + Sync,
        initial: V,
        op: O,
    ) -> ScanByKey<Self, impl Fn(&Self::Item, &Self::Item) -> bool + Sync, impl Indexed<Item = V>, ScanOp<V, O>> {
        ScanByKey::new(self, same, values, ScanOp::exclusive(initial, op))
    }

    /// [`Self::reduce_by_key`], where a run goes on while `same(previous, key)` holds for neighbouring keys.
    #[inline(always)]
    #[track_caller]
    fn reduce_by_key_with<V: Element, E: Fn(&Self::Item, &Self::Item) -> bool + Sync, O: Fn(V, V) -> V + Sync>(
        self,
        values: impl Indexed<Item = V>,
        same: E,
        op: O,
    ) -> ReduceByKey<Self, E, impl Indexed<Item = V>, O> {
        ReduceByKey { keys: self, same, values, op, pending: Pending::here() }
    }

    /// For each segment, `initial` combined with its items.
    #[inline(always)]
    #[track_caller]
    fn reduce_segments<'a, O: Fn(Self::Item, Self::Item) -> Self::Item + Copy + Sync>(
        self,
        offsets: impl Offsets<'a>,
        initial: Self::Item,
        op: O,
    ) -> Segmented<'a, Self, Self::Item, O, true> {
        Segmented::new(self, offsets.into_segments(), ScanOp::exclusive(initial, op))
    }

    /// An inclusive scan within each segment.
    #[inline(always)]
    #[track_caller]
    fn inclusive_scan_segments<'a, O: Fn(Self::Item, Self::Item) -> Self::Item + Copy + Sync>(
        self,
        offsets: impl Offsets<'a>,
        op: O,
    ) -> Segmented<'a, Self, Self::Item, O, false> {
        Segmented::new(self, offsets.into_segments(), ScanOp::inclusive(op))
    }

    /// An exclusive scan within each segment.
    #[inline(always)]
    #[track_caller]
    fn exclusive_scan_segments<'a, O: Fn(Self::Item, Self::Item) -> Self::Item + Copy + Sync>(
        self,
        offsets: impl Offsets<'a>,
        initial: Self::Item,
        op: O,
    ) -> Segmented<'a, Self, Self::Item, O, false> {
        Segmented::new(self, offsets.into_segments(), ScanOp::exclusive(initial, op))
    }
}

impl<S: Indexed<Item: Element>> Scans for S {}

impl<'a, T: Element> SliceMut<'a, T> {
    /// Replaces each item with itself combined with all those before it.
    #[inline(always)]
    #[track_caller]
    pub fn inclusive_scan_in_place<O: Fn(T, T) -> T + Sync>(
        self,
        op: O,
    ) -> To<Scan<impl Indexed<Item = T>, ScanOp<T, O>>, Self, ()> {
        // SAFETY: a scan is safe in place; its kernel says why.
        unsafe { self.alias() }.inclusive_scan(op).write_to(self)
    }

    /// Replaces each item with `initial` combined with all those before it.
    #[inline(always)]
    #[track_caller]
    pub fn exclusive_scan_in_place<O: Fn(T, T) -> T + Sync>(
        self,
        initial: T,
        op: O,
    ) -> To<Scan<impl Indexed<Item = T>, ScanOp<T, O>>, Self, ()> {
        // SAFETY: as above.
        unsafe { self.alias() }.exclusive_scan(initial, op).write_to(self)
    }
}
