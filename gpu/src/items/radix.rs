//! The methods that sort a slice by keys.

use crate::element::Element;
use crate::kernels::radix::SortKey;
use crate::kernels::radix::extract::SortByKey;
use crate::slice::SliceMut;

impl<'a, T: Element> SliceMut<'a, T> {
    /// Sorts the items stably by the keys that the function gives them, with a radix sort.
    ///
    /// The function is called once for each item, before any item moves. The keys are stored, which takes scratch beyond
    /// a copy of the items.
    #[inline(always)]
    #[track_caller]
    pub fn sort_by_key<K: SortKey, F: Fn(&T) -> K + Sync>(self, key: F) -> SortByKey<'a, T, (), K, F> {
        SortByKey::new(self, None, key)
    }

    /// [`Self::sort_by_key`], which also moves each of `values` along with the item at its position.
    #[inline(always)]
    #[track_caller]
    pub fn sort_by_key_with_values<V: Element, K: SortKey, F: Fn(&T) -> K + Sync>(
        self,
        values: SliceMut<'a, V>,
        key: F,
    ) -> SortByKey<'a, T, V, K, F> {
        SortByKey::new(self, Some(values), key)
    }
}
