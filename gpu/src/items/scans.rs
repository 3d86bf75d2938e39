//! Scans, and the algorithms by key and by segment.

use super::{Indexed, Items};
use crate::element::Element;
use crate::kernels::To;
use crate::kernels::by_key::ReduceByKey;
use crate::kernels::offsets::Indices;
use crate::kernels::scan::{ByHeads, Scan, ScanOp};
use crate::kernels::segmented::Segmented;
use crate::number::Index;
use crate::pending::Pending;
use crate::slice::{Slice, SliceMut};

/// Pairs each value with whether its key differs from the one before.
#[inline(always)]
fn with_heads<K: PartialEq, S: Indexed>(
    keys: impl Indexed<Item = K>,
    values: S,
) -> impl Indexed<Item = (bool, S::Item)> {
    keys.with_previous().map(|(previous, key)| previous != Some(key)).zip(values)
}

/// The scans of [`Indexed`] items of up to 1024 bytes. This trait is sealed.
///
/// Each gives a `Collection`, and has a `write_to` that writes to a slice instead. Float results are the same on every
/// run on one device.
///
/// Segment `n` of the algorithms that take `offsets` is the items `offsets[n]..offsets[n + 1]`. Offsets that fall or
/// pass the end make the call an error. Items before the first offset and after the last count as one more segment each,
/// whose reductions are dropped.
pub trait Scans: Indexed<Item: Element> {
    /// Each item combined with all those before it.
    #[inline(always)]
    #[track_caller]
    fn inclusive_scan<O: Fn(Self::Item, Self::Item) -> Self::Item + Sync>(
        self,
        op: O,
    ) -> Scan<Self, ScanOp<Self::Item, O>> {
        Scan { source: self, rule: ScanOp::inclusive(op), pending: Pending::here() }
    }

    /// For each item, `initial` combined with all those before it.
    #[inline(always)]
    #[track_caller]
    fn exclusive_scan<O: Fn(Self::Item, Self::Item) -> Self::Item + Sync>(
        self,
        initial: Self::Item,
        op: O,
    ) -> Scan<Self, ScanOp<Self::Item, O>> {
        Scan { source: self, rule: ScanOp::exclusive(initial, op), pending: Pending::here() }
    }

    /// With these items as keys, an inclusive scan of `values` within each run of equal keys.
    #[inline(always)]
    #[track_caller]
    fn inclusive_scan_by_key<V: Element, O: Fn(V, V) -> V + Sync>(
        self,
        values: impl Indexed<Item = V>,
        op: O,
    ) -> Scan<impl Indexed<Item = (bool, V)>, ByHeads<V, O>>
    where
        Self::Item: PartialEq,
    {
        Scan { source: with_heads(self, values), rule: ByHeads(ScanOp::inclusive(op)), pending: Pending::here() }
    }

    /// With these items as keys, an exclusive scan of `values` within each run of equal keys.
    #[inline(always)]
    #[track_caller]
    fn exclusive_scan_by_key<V: Element, O: Fn(V, V) -> V + Sync>(
        self,
        values: impl Indexed<Item = V>,
        initial: V,
        op: O,
    ) -> Scan<impl Indexed<Item = (bool, V)>, ByHeads<V, O>>
    where
        Self::Item: PartialEq,
    {
        Scan {
            source: with_heads(self, values),
            rule: ByHeads(ScanOp::exclusive(initial, op)),
            pending: Pending::here(),
        }
    }

    /// With these items as keys, two vectors: the first key of each run of equal keys, and its `values` combined.
    #[inline(always)]
    #[track_caller]
    #[allow(clippy::type_complexity)]
    fn reduce_by_key<V: Element, O: Fn(V, V) -> V + Sync>(
        self,
        values: impl Indexed<Item = V>,
        op: O,
    ) -> ReduceByKey<impl Indexed<Item = (Self::Item, V)>, impl Fn(&Self::Item, &Self::Item) -> bool + Sync, O>
    where
        Self::Item: PartialEq,
    {
        ReduceByKey { source: self.zip(values), same: PartialEq::eq, op, pending: Pending::here() }
    }

    /// For each segment, `initial` combined with its items.
    #[inline(always)]
    #[track_caller]
    fn reduce_segments<O: Fn(Self::Item, Self::Item) -> Self::Item + Copy + Sync>(
        self,
        offsets: Slice<'_, impl Index>,
        initial: Self::Item,
        op: O,
    ) -> Segmented<'_, Self, Self::Item, O, true> {
        Segmented {
            source: self,
            offsets: Indices::of(offsets),
            rule: ScanOp::exclusive(initial, op),
            pending: Pending::here(),
        }
    }

    /// An inclusive scan within each segment.
    #[inline(always)]
    #[track_caller]
    fn inclusive_scan_segments<O: Fn(Self::Item, Self::Item) -> Self::Item + Copy + Sync>(
        self,
        offsets: Slice<'_, impl Index>,
        op: O,
    ) -> Segmented<'_, Self, Self::Item, O, false> {
        Segmented { source: self, offsets: Indices::of(offsets), rule: ScanOp::inclusive(op), pending: Pending::here() }
    }

    /// An exclusive scan within each segment.
    #[inline(always)]
    #[track_caller]
    fn exclusive_scan_segments<O: Fn(Self::Item, Self::Item) -> Self::Item + Copy + Sync>(
        self,
        offsets: Slice<'_, impl Index>,
        initial: Self::Item,
        op: O,
    ) -> Segmented<'_, Self, Self::Item, O, false> {
        Segmented {
            source: self,
            offsets: Indices::of(offsets),
            rule: ScanOp::exclusive(initial, op),
            pending: Pending::here(),
        }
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
