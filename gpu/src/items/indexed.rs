//! The methods that need every item's position.

use core::panic::Location;

use super::any_length::find;
use super::{Items, Table};
use crate::element::Element;
use crate::indices::Indices;
use crate::kernels::compact::Partition;
use crate::kernels::find::Find;
use crate::kernels::scatter::Scatter;
use crate::kernels::write::Write;
use crate::number::Index;
use crate::pending::Pending;
use crate::sink::Sink;
use crate::slice::SliceMut;
use crate::source::{self, Chain, Gather, IndexedSource, Map, Plain, Source, Strided, Tee, Window, WithPrevious};

/// [`Items`] whose length is known before they run, like rayon's `IndexedParallelIterator`. This trait is sealed.
#[must_use = "this step is lazy: it changes nothing, and a pipeline runs only the chain that it returns"]
pub trait Indexed: IndexedSource + Items {
    /// The number of items.
    #[inline(always)]
    fn len(&self) -> usize {
        self.positions()
    }

    /// Whether there are no items.
    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.positions() == 0
    }

    /// Pairs each item with that of `other`. Unequal lengths make the call an error. For more sources there is
    /// [`zip`](source::zip).
    #[inline(always)]
    fn zip<Other: Indexed>(self, other: Other) -> impl Indexed<Item = (Self::Item, Other::Item)> {
        source::zip((self, other))
    }

    /// Yields `(index, item)`.
    #[inline(always)]
    fn enumerate(self) -> impl Indexed<Item = (usize, Self::Item)> {
        Map::total(self, |position, item| (position, item))
    }

    /// The items from last to first.
    #[inline(always)]
    fn rev(self) -> impl Indexed<Item = Self::Item> {
        Plain(Strided::<_, true>(self, 1))
    }

    /// Every `step`th item, from the first. A step of 0 makes the call an error.
    #[inline(always)]
    fn step_by(self, step: usize) -> impl Indexed<Item = Self::Item> {
        Plain(Strided::<_, false>(self, step))
    }

    /// All but the first `count` items.
    #[inline(always)]
    fn skip(self, count: usize) -> impl Indexed<Item = Self::Item> {
        Window::new(self, count, usize::MAX)
    }

    /// At most the first `count` items.
    #[inline(always)]
    fn take(self, count: usize) -> impl Indexed<Item = Self::Item> {
        Window::new(self, 0, count)
    }

    /// These items, then those of `other`.
    #[inline(always)]
    fn chain(self, other: impl Indexed<Item = Self::Item>) -> impl Indexed<Item = Self::Item> {
        Plain(Chain(self, other))
    }

    /// The item at each of `indices`. An index out of range makes the call an error. [`Indices`] are not
    /// checked again, and must have been made for this length.
    #[inline(always)]
    #[track_caller]
    fn gather(self, indices: impl Indexed<Item: Index>) -> impl Indexed<Item = Self::Item> {
        Plain(Gather(self, indices, Location::caller()))
    }

    /// Writes each item to `output` at its index, as [`Items::scatter`] does, with no check and no wait. The indices must
    /// have been made for the output's length.
    #[inline(always)]
    #[track_caller]
    fn scatter_to<'a>(
        self,
        indices: Indices<'_>,
        output: SliceMut<'a, Self::Item>,
    ) -> Scatter<'a, impl Source<Item = (usize, Self::Item)>, Self::Item, true>
    where
        Self::Item: Element,
    {
        Scatter {
            source: indices.zip(self),
            output,
            bound: indices.bound(),
            at: Location::caller(),
            pending: Pending::here(),
        }
    }

    /// Passes the items on, and also writes them to a `SliceMut` of the same length, or unzips them into a tuple of those.
    ///
    /// A later step that skips items or looks at their neighbours makes the call an error.
    #[inline(always)]
    #[track_caller]
    fn tee<K: Sink<Item = Self::Item>>(self, output: K) -> impl Indexed<Item = Self::Item> {
        Tee { source: self, sink: output, _pending: Pending::here() }
    }

    /// The items as a matrix with so many in each row, to reduce its rows or its columns. If that does not divide their
    /// number, the call is an error.
    #[inline(always)]
    fn in_rows(self, columns: usize) -> Table<Self> {
        Table::new(self, columns)
    }

    /// Yields `(previous, item)` for each item, where the first has no previous one.
    #[inline(always)]
    fn with_previous(self) -> impl Indexed<Item = (Option<Self::Item>, Self::Item)> {
        WithPrevious(self)
    }

    /// Each item with the next: one pair fewer than there are items.
    #[inline(always)]
    fn pairs(self) -> impl Indexed<Item = (Self::Item, Self::Item)> {
        // SAFETY: only the first item has no previous one.
        self.with_previous().skip(1).map(|(previous, item)| (unsafe { previous.unwrap_unchecked() }, item))
    }

    /// Keeps the first of each run of equal items.
    #[inline(always)]
    fn dedup(self) -> impl Items<Item = Self::Item>
    where
        Self::Item: PartialEq,
    {
        self.dedup_by(PartialEq::eq)
    }

    /// Drops each item that `same(previous, item)` finds to be the same as its neighbour before it.
    #[inline(always)]
    fn dedup_by(self, same: impl Fn(&Self::Item, &Self::Item) -> bool + Sync) -> impl Items<Item = Self::Item> {
        self.with_previous().filter_map(move |(previous, item)| {
            let is_first = previous.is_none_or(|previous| !same(&previous, &item));
            is_first.then_some(item)
        })
    }

    /// Keeps the first of each run of items with equal keys.
    #[inline(always)]
    fn dedup_by_key<K: PartialEq>(self, key: impl Fn(&Self::Item) -> K + Sync) -> impl Items<Item = Self::Item> {
        self.dedup_by(move |previous, item| key(previous) == key(item))
    }

    /// The index of the first item that the predicate accepts. Stops early.
    #[inline(always)]
    #[track_caller]
    fn position(
        self,
        predicate: impl Fn(Self::Item) -> bool + Sync,
    ) -> Find<impl Source, impl Fn(Option<usize>) -> Option<usize> + Sync> {
        find(self, predicate, |hit| hit)
    }

    /// Two new vectors: the items that the predicate accepts, and the others. Both keep their order.
    #[inline(always)]
    #[track_caller]
    fn partition(
        self,
        predicate: impl Fn(&Self::Item) -> bool + Sync,
    ) -> Partition<impl Indexed<Item = (bool, Self::Item)>>
    where
        Self::Item: Element,
    {
        Partition(self.map(move |item| (predicate(&item), item)), Pending::here())
    }

    /// Writes the items to a `SliceMut` of the same length, or unzips tuples into a tuple of them.
    #[inline(always)]
    #[track_caller]
    fn write_to<K: Sink<Item = Self::Item>>(self, output: K) -> Write<Self, K> {
        Write { source: self, sink: output, pending: Pending::here() }
    }
}

impl<S: IndexedSource> Indexed for S {}
