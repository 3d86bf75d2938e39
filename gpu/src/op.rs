//! Associative operators.

use crate::kernel::Element;
use crate::number::{Arithmetic, Integer, is_nan};

/// An associative operation. Its left operand always stands for items that come before those of its right one.
pub trait Operator<T>: Sync {
    /// Whether [`Self::merge`] works.
    const COMMUTES: bool = false;

    /// Combines two operands.
    fn apply(&self, left: T, right: T) -> T;

    /// Combines two operands whose items may interleave in any way.
    #[inline(always)]
    fn merge(&self, left: T, right: T) -> T {
        self.apply(left, right)
    }

    /// Combines those that are there. This is how the kernels do without an identity element.
    #[inline(always)]
    fn join(&self, left: Option<T>, right: Option<T>) -> Option<T> {
        match right {
            Some(right) => Some(self.after(left, right)),
            None => left,
        }
    }

    /// Puts `left`, if it is there, before `right`.
    #[inline(always)]
    fn after(&self, left: Option<T>, right: T) -> T {
        match left {
            Some(left) => self.apply(left, right),
            None => right,
        }
    }
}

impl<T, F: Fn(T, T) -> T + Sync> Operator<T> for F {
    #[inline(always)]
    fn apply(&self, left: T, right: T) -> T {
        self(left, right)
    }
}

macro_rules! operators {
    ($($(#[$doc:meta])* $name:ident<T: $bound:path>, $commutes:literal, |$left:ident, $right:ident| $body:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, Element)]
        pub struct $name;

        impl<T: $bound> Operator<T> for $name {
            const COMMUTES: bool = $commutes;

            #[inline(always)]
            fn apply(&self, $left: T, $right: T) -> T {
                $body
            }
        }
    )*};
}

operators! {
    /// Addition. Integers wrap.
    Sum<T: Arithmetic>, true, |left, right| left.plus(right);
    /// Multiplication. Integers wrap.
    Product<T: Arithmetic>, true, |left, right| left.times(right);
    /// The lesser operand: the left one on a tie, and a NaN only if both are.
    Min<T: PartialOrd>, false, |left, right| if replaces(&left, &right, right < left) { right } else { left };
    /// The greater operand: the left one on a tie, and a NaN only if both are.
    Max<T: PartialOrd>, false, |left, right| if replaces(&left, &right, right > left) { right } else { left };
    /// Bitwise and.
    BitAnd<T: Integer>, true, |left, right| left & right;
    /// Bitwise or.
    BitOr<T: Integer>, true, |left, right| left | right;
    /// Bitwise exclusive or.
    BitXor<T: Integer>, true, |left, right| left ^ right;
}

/// Whether `right` takes the place of `left` as an extreme.
#[inline(always)]
pub fn replaces<T: PartialEq>(left: &T, right: &T, is_beyond: bool) -> bool {
    is_beyond | (is_nan(left) & !is_nan(right))
}
