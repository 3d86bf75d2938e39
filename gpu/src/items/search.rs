//! Searches and histograms.

use core::panic::Location;

use super::any_length::find;
use super::{Indexed, Items};
use crate::element::Element;
use crate::fault::Cause;
use crate::indices::AnyIndices;
use crate::kernels::find::Find;
use crate::kernels::histogram::Histogram;
use crate::machine;
use crate::number::{Index, Ring};
use crate::pending::Pending;
use crate::search::partition_point;
use crate::slice::Slice;
use crate::source::Source;

/// Searches in [`Indexed`] items. All stop early. This trait is sealed.
pub trait Searches: Indexed {
    /// The first index at which `same` fails for these items and those of `other`, as far as both go.
    #[inline(always)]
    #[track_caller]
    fn mismatch_by<Other: Indexed>(
        self,
        other: Other,
        same: impl Fn(&Self::Item, &Other::Item) -> bool + Sync,
    ) -> Find<impl Source, impl Fn(Option<usize>) -> Option<usize> + Sync> {
        let len = self.len().min(other.len());
        self.take(len).zip(other.take(len)).position(move |(left, right)| !same(&left, &right))
    }

    /// Whether `in_order` holds for each item and the next.
    #[inline(always)]
    #[track_caller]
    #[allow(clippy::wrong_self_convention)]
    fn is_sorted_by(
        self,
        in_order: impl Fn(&Self::Item, &Self::Item) -> bool + Sync,
    ) -> Find<impl Source, impl Fn(Option<usize>) -> bool + Sync> {
        self.with_previous().all(move |(previous, item)| previous.is_none_or(|previous| in_order(&previous, &item)))
    }

    /// The number of items at the start that the predicate accepts.
    #[inline(always)]
    #[track_caller]
    fn partition_point(
        self,
        predicate: impl Fn(&Self::Item) -> bool + Sync,
    ) -> Find<impl Source, impl Fn(Option<usize>) -> usize + Sync> {
        let len = self.len();
        find(self, move |item| !predicate(&item), move |hit| hit.unwrap_or(len))
    }
}

impl<S: Indexed> Searches for S {}

/// Counting [`Items`] that are bin numbers. This trait is sealed.
pub trait Bins: Items<Item: Index> {
    /// A vector of how often each of `0..bins` comes up. Other numbers are not counted.
    #[inline(always)]
    #[track_caller]
    fn histogram(self, bins: usize) -> Histogram<impl Source<Item = usize>, impl Fn(usize) -> usize + Sync> {
        Histogram {
            source: self.map(crate::number::Position::position),
            slots: bins,
            bins,
            bin_of: |slot| slot,
            pending: Pending::here(),
        }
    }
}

impl<S: Items<Item: Index>> Bins for S {}

impl<'a, T: Element> Slice<'a, T> {
    /// For each needle, the number of items at the start for which `is_before(item, needle)` holds, by binary search.
    /// In sorted items, `<` gives lower bounds and `<=` gives upper bounds.
    #[inline(always)]
    pub fn search_sorted<Needles: Indexed>(
        self,
        needles: Needles,
        is_before: impl Fn(&T, &Needles::Item) -> bool + Sync,
    ) -> impl Indexed<Item = usize> {
        needles.map(move |needle| {
            // SAFETY: the search keeps below the length.
            partition_point(0..self.len(), |index| is_before(unsafe { self.as_slice().get_unchecked(index) }, &needle))
        })
    }

    /// Item `n` repeated `offsets[n + 1] - offsets[n]` times, for each `n`: `len` items in all, which is the last offset.
    /// The offsets are an exclusive scan of the counts, and need not have that last one. If they do not start at 0, or
    /// fall, the call is an error. [`Items::flat_map`] takes the counts themselves, and is faster.
    #[inline(always)]
    #[track_caller]
    pub fn expand(self, offsets: Slice<'a, impl Index>, len: usize) -> impl Indexed<Item = T> {
        let (any, at) = (AnyIndices::of(offsets), Location::caller());
        let places = crate::source::range(0..len).map(move |place| {
            // Each output checks its share of the offsets.
            let mut position = place;
            while position < any.count() {
                // SAFETY: the position is below the count.
                unsafe { any.check_offset(position, usize::MAX) };
                position += len;
            }
            place
        });
        let after = offsets.search_sorted(places, |offset, &place| *offset < Ring::ZERO || offset.position() <= place);
        self.gather(after.map(move |after| match (after, offsets.get(0)) {
            (0, Some(first)) => machine::raise(Cause::FirstOffset, first.position() as u64, 0, at),
            _ => after.saturating_sub(1),
        }))
    }
}
