//! What merging orders items by.

use core::cmp::Ordering;

use crate::number::Integer;
use crate::order::Order;

/// A user's comparator, or the order of a number type.
///
/// Merging is bound by its instructions, and compares each item many times. So an order may turn items into keys that
/// are cheaper to compare as they enter a block, and back as they leave.
pub trait Comparison<T>: Sync {
    /// Compares two keys.
    fn compare_keys(&self, left: &T, right: &T) -> Ordering;

    /// Whether any item differs from its key.
    #[inline(always)]
    fn has_keys(&self) -> bool {
        false
    }

    /// An item's key.
    #[inline(always)]
    fn encode(&self, item: T) -> T {
        item
    }

    /// A key's item.
    #[inline(always)]
    fn decode(&self, key: T) -> T {
        key
    }

    /// Compares two items.
    #[inline(always)]
    fn compare(&self, left: &T, right: &T) -> Ordering {
        self.compare_keys(left, right)
    }
}

impl<T, F: Fn(&T, &T) -> Ordering + Sync> Comparison<T> for F {
    #[inline(always)]
    fn compare_keys(&self, left: &T, right: &T) -> Ordering {
        self(left, right)
    }
}

impl<B: Integer> Comparison<B> for Order<B> {
    #[inline(always)]
    fn compare_keys(&self, left: &B, right: &B) -> Ordering {
        left.cmp(right)
    }

    #[inline(always)]
    fn has_keys(&self) -> bool {
        self.key(B::ZERO) != B::ZERO
    }

    #[inline(always)]
    fn encode(&self, item: B) -> B {
        self.key(item)
    }

    #[inline(always)]
    fn decode(&self, key: B) -> B {
        self.bits_of(key)
    }

    #[inline(always)]
    fn compare(&self, left: &B, right: &B) -> Ordering {
        self.key(*left).cmp(&self.key(*right))
    }
}
