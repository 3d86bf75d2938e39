//! The methods that need no positions, and so work after a filter too.

use core::cmp::Ordering;
use core::panic::Location;

use crate::columns::{Columns, Unzipped};
use crate::element::Element;
use crate::kernels::To;
use crate::kernels::bins::ReduceBins;
use crate::kernels::compact::Collect;
use crate::kernels::find::Find;
use crate::kernels::for_each::ForEach;
use crate::kernels::reduce::Reduce;
use crate::kernels::scatter::Scatter;
use crate::number::{Arithmetic, Index, Ring};
use crate::op::{self, BinaryOp};
use crate::pending::Pending;
use crate::sink::Sink;
use crate::slice::SliceMut;
use crate::source::{FlatMap, Map, Source, Step};

/// A reduction of `$item`s to a `$result`, whose operator and last step have no names.
macro_rules! Reduction {
    ($source:ty, $item:ty => $result:ty) => {
        Reduce<$source, impl BinaryOp<$item>, impl Fn(Option<$item>) -> $result + Sync>
    };
}

/// A lazy sequence of items on the device, like rayon's `ParallelIterator`. This trait is sealed.
///
/// Closures run in no set order. Those of `map`, `filter`, `filter_map`, `flat_map` and `for_each` run exactly once for each
/// item, if the chain ends in `for_each`, `collect`, `collect_into`, `unzip`, `write_to` or a reduction. The manual's page
/// on pipelines lists the steps that can skip or repeat the closures before them.
///
/// An operator is a closure, or one of [`op`](crate::kernel::op). It must be associative; its left operand always stands
/// for the earlier items.
#[must_use = "this step is lazy: it changes nothing, and a pipeline runs only the chain that it returns"]
pub trait Items: Source {
    /// Applies a function to each item.
    #[inline(always)]
    fn map<U>(self, function: impl Fn(Self::Item) -> U + Sync) -> Map<Self, impl Step<Self::Item, U>, true> {
        Map::total(self, move |_, item| function(item))
    }

    /// Keeps the items that the predicate accepts.
    #[inline(always)]
    fn filter(self, predicate: impl Fn(&Self::Item) -> bool + Sync) -> impl Items<Item = Self::Item> {
        Map::partial(self, move |_, item| Some(item).filter(&predicate))
    }

    /// Keeps what the function makes of each item, where it makes something.
    #[inline(always)]
    fn filter_map<U>(self, function: impl Fn(Self::Item) -> Option<U> + Sync) -> impl Items<Item = U> {
        Map::partial(self, move |_, item| function(item))
    }

    /// Makes `count(item)` items of each one: `make(item, rank)` for each rank from 0, in order.
    ///
    /// The new items are shared evenly among the threads, however uneven the counts. The call waits for their number, and
    /// takes scratch for a copy of the old items with 8 bytes each, and half a byte for each new one. A pipeline can have
    /// one `flat_map`.
    #[inline(always)]
    fn flat_map<U>(
        self,
        count: impl Fn(Self::Item) -> usize + Sync,
        make: impl Fn(Self::Item, usize) -> U + Sync,
    ) -> impl Items<Item = U>
    where
        Self::Item: Element,
    {
        FlatMap::new(self, count, make)
    }

    /// Calls a function for each item, for what it does to [`Atomics`](crate::atomics::Atomics).
    #[inline(always)]
    #[track_caller]
    fn for_each(self, function: impl Fn(Self::Item) + Sync) -> ForEach<impl Source<Item = ()>> {
        ForEach { source: self.map(function), pending: Pending::here() }
    }

    /// For each of `0..bins`, `initial` combined with the values of the `(bin, value)` items that name it. This takes no
    /// sort, so the operator must also commute, and a float result may differ in its last bits from run to run.
    ///
    /// A value has up to 1024 bytes. A bin out of range is an error.
    #[inline(always)]
    #[track_caller]
    fn reduce_bins<I: Index, T: Element, O: Fn(T, T) -> T + Sync>(
        self,
        bins: usize,
        initial: T,
        op: O,
    ) -> ReduceBins<Self, T, O>
    where
        Self: Source<Item = (I, T)>,
    {
        ReduceBins { source: self, bins, initial, op, at: Location::caller(), pending: Pending::here() }
    }

    /// Combines `initial` and the items, in order. `initial` is used once, so it need not be an identity.
    #[inline(always)]
    #[track_caller]
    fn reduce(
        self,
        initial: Self::Item,
        op: impl Fn(Self::Item, Self::Item) -> Self::Item + Copy + Sync,
    ) -> Reduction!(Self, Self::Item => Self::Item)
    where
        Self::Item: Element,
    {
        Reduce::new(self, op, move |total| total.map_or(initial, |total| op(initial, total)))
    }

    /// Combines the items in order, if there are any.
    #[inline(always)]
    #[track_caller]
    fn reduce_with(
        self,
        op: impl Fn(Self::Item, Self::Item) -> Self::Item + Sync,
    ) -> Reduction!(Self, Self::Item => Option<Self::Item>)
    where
        Self::Item: Element,
    {
        Reduce::new(self, op, |total| total)
    }

    /// The sum of the items. Integers wrap.
    #[inline(always)]
    #[track_caller]
    fn sum(self) -> Reduction!(Self, Self::Item => Self::Item)
    where
        Self::Item: Arithmetic,
    {
        Reduce::new(self, op::Sum, |total| total.unwrap_or(Ring::ZERO))
    }

    /// The product of the items. Integers wrap.
    #[inline(always)]
    #[track_caller]
    fn product(self) -> Reduction!(Self, Self::Item => Self::Item)
    where
        Self::Item: Arithmetic,
    {
        Reduce::new(self, op::Product, |total| total.unwrap_or(Ring::ONE))
    }

    /// The number of items.
    #[inline(always)]
    #[track_caller]
    fn count(self) -> Reduction!(impl Source<Item = usize>, usize => usize) {
        Map::every(self, |item| usize::from(item.is_some())).sum()
    }

    /// The first of the least items. NaN is skipped unless all are NaN.
    #[inline(always)]
    #[track_caller]
    fn min(self) -> Reduction!(Self, Self::Item => Option<Self::Item>)
    where
        Self::Item: Element + PartialOrd,
    {
        self.min_by_key(|&item| item)
    }

    /// The first of the greatest items. NaN is skipped unless all are NaN.
    #[inline(always)]
    #[track_caller]
    fn max(self) -> Reduction!(Self, Self::Item => Option<Self::Item>)
    where
        Self::Item: Element + PartialOrd,
    {
        self.max_by_key(|&item| item)
    }

    /// The first of the least items by a comparison.
    #[inline(always)]
    #[track_caller]
    fn min_by(
        self,
        compare: impl Fn(&Self::Item, &Self::Item) -> Ordering + Sync,
    ) -> Reduction!(Self, Self::Item => Option<Self::Item>)
    where
        Self::Item: Element,
    {
        self.reduce_with(move |left, right| if compare(&left, &right).is_gt() { right } else { left })
    }

    /// The first of the greatest items by a comparison. (`Iterator` gives the last.)
    #[inline(always)]
    #[track_caller]
    fn max_by(
        self,
        compare: impl Fn(&Self::Item, &Self::Item) -> Ordering + Sync,
    ) -> Reduction!(Self, Self::Item => Option<Self::Item>)
    where
        Self::Item: Element,
    {
        self.min_by(move |left, right| compare(left, right).reverse())
    }

    /// The first item with the least key. The key may be a float: NaN is skipped unless all are NaN.
    #[inline(always)]
    #[track_caller]
    fn min_by_key<K: PartialOrd>(
        self,
        key: impl Fn(&Self::Item) -> K + Sync,
    ) -> Reduction!(Self, Self::Item => Option<Self::Item>)
    where
        Self::Item: Element,
    {
        self.reduce_with(move |left, right| {
            let (old, new) = (key(&left), key(&right));
            if op::replaces(&old, &new, new < old) { right } else { left }
        })
    }

    /// The first item with the greatest key. The key may be a float: NaN is skipped unless all are NaN.
    #[inline(always)]
    #[track_caller]
    fn max_by_key<K: PartialOrd>(
        self,
        key: impl Fn(&Self::Item) -> K + Sync,
    ) -> Reduction!(Self, Self::Item => Option<Self::Item>)
    where
        Self::Item: Element,
    {
        self.min_by_key(move |item| core::cmp::Reverse(key(item)))
    }

    /// Whether the predicate accepts any item. Stops early.
    #[inline(always)]
    #[track_caller]
    fn any(
        self,
        predicate: impl Fn(Self::Item) -> bool + Sync,
    ) -> Find<impl Source, impl Fn(Option<usize>) -> bool + Sync> {
        find(self, predicate, |hit| hit.is_some())
    }

    /// Whether the predicate accepts every item. Stops early.
    #[inline(always)]
    #[track_caller]
    fn all(
        self,
        predicate: impl Fn(Self::Item) -> bool + Sync,
    ) -> Find<impl Source, impl Fn(Option<usize>) -> bool + Sync> {
        find(self, move |item| !predicate(item), |hit| hit.is_none())
    }

    /// A new vector of the items, in order.
    ///
    /// After a filter this is still one pass, and the vector keeps no more than an eighth beyond its length. While it is
    /// made it takes up to 1 GiB of scratch, or less where memory is short.
    #[inline(always)]
    #[track_caller]
    fn collect(self) -> Collect<Self>
    where
        Self::Item: Element,
    {
        Collect::new(self)
    }

    /// [`Self::collect`] for tuples of two to eight elements, into a new vector for each field.
    #[inline(always)]
    #[track_caller]
    fn unzip(self) -> Collect<Self, Unzipped>
    where
        Self::Item: Columns,
    {
        Collect::new(self)
    }

    /// Writes the items to the start of a `SliceMut`, or unzips tuples into a tuple of them, and returns their number.
    ///
    /// If they do not fit, the call is an error and the output is as it was. So after a filter, an output that is shorter
    /// than the input is filled by way of scratch of its size.
    #[inline(always)]
    #[track_caller]
    fn collect_into<K: Sink<Item = Self::Item>>(self, output: K) -> To<Collect<Self, K::Split>, K, usize> {
        To::new(Collect::new(self), output)
    }

    /// Writes each `(index, item)` to `output[index]`.
    ///
    /// An index that comes twice gets one of its items, whole; for items other than 1, 2, 4 or 8 aligned bytes that
    /// takes 8 bytes of scratch per output item. An index out of range is an error, and nothing is written.
    #[inline(always)]
    #[track_caller]
    fn scatter<I: Index, T: Element>(self, output: SliceMut<'_, T>) -> Scatter<'_, Self, T>
    where
        Self: Source<Item = (I, T)>,
    {
        Scatter { source: self, bound: output.len(), output, at: Location::caller(), pending: Pending::here() }
    }
}

impl<S: Source> Items for S {}

/// Searches for the first item that the predicate accepts, and returns what `finish` makes of its position.
#[inline(always)]
#[track_caller]
pub(super) fn find<S: Items, R, F: Fn(Option<usize>) -> R>(
    items: S,
    predicate: impl Fn(S::Item) -> bool + Sync,
    finish: F,
) -> Find<impl Source, F> {
    Find { source: items.filter_map(move |item| predicate(item).then_some(())), finish, pending: Pending::here() }
}
