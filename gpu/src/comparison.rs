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

/// The bits of a number, alone or with a value.
pub trait Keyed<B>: Copy {
    /// The bits.
    fn bits(self) -> B;

    /// The same value with other bits.
    fn with_bits(self, bits: B) -> Self;
}

impl<B: Integer> Keyed<B> for B {
    #[inline(always)]
    fn bits(self) -> B {
        self
    }

    #[inline(always)]
    fn with_bits(self, bits: B) -> B {
        bits
    }
}

impl<B: Integer, V: Copy> Keyed<B> for (B, V) {
    #[inline(always)]
    fn bits(self) -> B {
        self.0
    }

    #[inline(always)]
    fn with_bits(self, bits: B) -> Self {
        (bits, self.1)
    }
}

impl<B: Integer, T: Keyed<B>> Comparison<T> for Order<B> {
    #[inline(always)]
    fn compare_keys(&self, left: &T, right: &T) -> Ordering {
        left.bits().cmp(&right.bits())
    }

    #[inline(always)]
    fn has_keys(&self) -> bool {
        self.key(B::ZERO) != B::ZERO
    }

    #[inline(always)]
    fn encode(&self, item: T) -> T {
        item.with_bits(self.key(item.bits()))
    }

    #[inline(always)]
    fn decode(&self, key: T) -> T {
        key.with_bits(self.bits_of(key.bits()))
    }

    #[inline(always)]
    fn compare(&self, left: &T, right: &T) -> Ordering {
        self.key(left.bits()).cmp(&self.key(right.bits()))
    }
}
