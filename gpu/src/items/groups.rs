//! The steps on keys that come in any order.

use crate::element::Element;
use crate::hash::KeyHasher;
use crate::hash::key::{Closures, OwnHash, Rule, ValueHash};
use crate::hash::map::MapMut;
use crate::kernels::group::GroupBy;
use crate::kernels::group::aggregate::{Aggregate, Closure, Count, Nothing};
use crate::kernels::group::merge::CombineInto;
use crate::kernels::then::Then;
use crate::pending::Pending;
use crate::source::{Map, Source};

/// Items with a rule for their keys, which [`Groups::keyed_by`] makes.
#[must_use = "this step is lazy: it changes nothing, and a pipeline runs only the chain that it returns"]
pub struct Keyed<S, R> {
    source: S,
    rule: R,
}

/// Items, and what tells their keys apart.
#[doc(hidden)]
pub trait Grouping: Sized {
    type Source: Source;
    type Rule;

    fn parts(self) -> (Self::Source, Self::Rule);
}

impl<S: Source> Grouping for S {
    type Source = S;
    type Rule = ValueHash;

    #[inline(always)]
    fn parts(self) -> (S, ValueHash) {
        (self, ValueHash)
    }
}

impl<S: Source, R> Grouping for Keyed<S, R> {
    type Source = S;
    type Rule = R;

    #[inline(always)]
    fn parts(self) -> (S, R) {
        (self.source, self.rule)
    }
}

/// The steps that bring equal keys together with a hash table, on any [`Items`](super::Items), also after a filter.
///
/// A key is a [`HashKey`](crate::kernel::HashKey), or any element after [`Self::keyed_by`]. Results come in no set order, which differs from call to call. An
/// operator must commute, and a float result may differ in its last bits from run to run. The closures before these steps may run
/// several times for an item.
pub trait Groups: Grouping {
    /// For `(key, value)` items, each distinct key, and its values combined. A key and a value have up to 1024 bytes together.
    ///
    /// An operator that the pipeline's body names here, or a tuple of them, makes this a call of [`Self::aggregate`].
    #[inline(always)]
    #[track_caller]
    fn group_by<K: Element, V: Element, F: Fn(V, V) -> V + Sync>(
        self,
        op: F,
    ) -> GroupBy<Self::Source, Self::Rule, Closure<F>>
    where
        Self::Source: Source<Item = (K, V)>,
        Self::Rule: Rule<K>,
    {
        self.aggregate(Closure(op))
    }

    /// [`Self::group_by`] with one of [`op`](crate::kernel::op), or for a tuple of numbers with a tuple of them, such as
    /// `(op::Sum, op::Max)`. These are atomic instructions, and so faster than a closure.
    #[inline(always)]
    #[track_caller]
    fn aggregate<K: Element, V: Element, O: Aggregate<V>>(self, op: O) -> GroupBy<Self::Source, Self::Rule, O>
    where
        Self::Source: Source<Item = (K, V)>,
        Self::Rule: Rule<K>,
    {
        let (source, rule) = self.parts();
        GroupBy { source, rule, op, pending: Pending::here() }
    }

    /// Each distinct item, and how often it comes.
    #[inline(always)]
    #[track_caller]
    fn value_counts<K: Element>(self) -> GroupBy<impl Source<Item = (K, ())>, Self::Rule, Count>
    where
        Self::Source: Source<Item = K>,
        Self::Rule: Rule<K>,
    {
        of_keys(self, Count)
    }

    /// Each distinct item.
    #[inline(always)]
    #[track_caller]
    #[allow(clippy::type_complexity)]
    fn distinct<K: Element>(
        self,
    ) -> Then<GroupBy<impl Source<Item = (K, ())>, Self::Rule, Nothing>, impl Fn((K, ())) -> K + Sync, usize>
    where
        Self::Source: Source<Item = K>,
        Self::Rule: Rule<K>,
    {
        of_keys(self, Nothing).map(|(key, ())| key)
    }

    /// Adds the items to a set, and returns how many of them were new.
    #[inline(always)]
    #[track_caller]
    #[allow(clippy::type_complexity)]
    fn insert_into<K: Element, H>(
        self,
        set: MapMut<'_, K, (), H>,
    ) -> CombineInto<'_, GroupBy<impl Source<Item = (K, ())>, Self::Rule, Nothing>, K, (), H>
    where
        Self::Source: Source<Item = K>,
        Self::Rule: Rule<K, Hashing = H>,
    {
        of_keys(self, Nothing).combine_into(set)
    }

    /// Gives the next of these steps your own hash function and equality, which may read a captured slice.
    ///
    /// `hash` writes to a seeded hasher what equal keys have in common, as `core::hash::Hash` does. Which of some equal keys stands
    /// for them in a result is not set. It is an error if more than 32,768 unequal keys have one hash.
    #[inline(always)]
    fn keyed_by<K>(
        self,
        hash: impl Fn(&K, &mut KeyHasher) + Sync,
        same: impl Fn(&K, &K) -> bool + Sync,
    ) -> Keyed<Self::Source, impl Rule<K, Hashing = OwnHash>> {
        Keyed { source: self.parts().0, rule: Closures(hash, same) }
    }
}

impl<G: Grouping> Groups for G {}

/// The groups of items that are only keys.
#[inline(always)]
#[track_caller]
fn of_keys<G: Grouping<Source: Source<Item = K>>, K, O>(
    keys: G,
    op: O,
) -> GroupBy<impl Source<Item = (K, ())>, G::Rule, O> {
    let (source, rule) = keys.parts();
    GroupBy { source: Map::total(source, |_, key| (key, ())), rule, op, pending: Pending::here() }
}

impl<S: Source<Item = (K, V)>, K: Element, V: Element, R: Rule<K>, O: Aggregate<V>> GroupBy<S, R, O> {
    /// Inserts each group into a map, or where that has its key, combines the map's value with its total. Returns the number of new keys.
    ///
    /// The map grows as needed. After an error it is as it was.
    #[inline(always)]
    pub fn combine_into(
        self,
        map: MapMut<'_, K, O::Total, R::Hashing>,
    ) -> CombineInto<'_, Self, K, O::Total, R::Hashing> {
        CombineInto { groups: self, map }
    }
}
