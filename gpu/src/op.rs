//! Associative operators.

use crate::kernel::Element;
use crate::number::{Arithmetic, Bitwise, Integer, Number, is_nan};

/// An associative operation. Its left operand always stands for items that come before those of its right one.
#[doc(hidden)]
pub trait BinaryOp<T>: Sync {
    /// Whether [`Self::merge`] works.
    const COMMUTES: bool = false;

    /// Whether a result on floats may be rounded. One that only chooses between its operands sets this to false.
    const MAY_ROUND: bool = true;

    /// Combines two operands.
    fn apply(&self, left: T, right: T) -> T;

    /// Combines two operands whose items may interleave in any way.
    #[inline(always)]
    fn merge(&self, left: T, right: T) -> T {
        self.apply(left, right)
    }

    /// Whether this value is known to have the same effect however often it is an operand, as an identity has.
    #[inline(always)]
    fn may_repeat(&self, _: T) -> bool {
        false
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

impl<T, F: Fn(T, T) -> T + Sync> BinaryOp<T> for F {
    #[inline(always)]
    fn apply(&self, left: T, right: T) -> T {
        self(left, right)
    }
}

/// Whether two numbers have the same bits, which `==` does not tell of floats.
fn is_identical<T: Arithmetic>(left: T, right: T) -> bool {
    // SAFETY: the trait is sealed, and none of its types has padding.
    let bytes =
        |number: &T| unsafe { core::slice::from_raw_parts(core::ptr::from_ref(number).cast::<u8>(), size_of::<T>()) };
    bytes(&left) == bytes(&right)
}

macro_rules! operators {
    ($($(#[$doc:meta])* $name:ident<T: $bound:path>, $may_round:literal, |$left:ident, $right:ident| $body:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, Element)]
        pub struct $name;

        impl $name {
            /// Applies the operator. As a path, this is a function for a pipeline's helpers to pass on.
            #[inline(always)]
            pub fn combine<T: $bound>(left: T, right: T) -> T {
                Self.apply(left, right)
            }
        }

        impl<T: $bound> BinaryOp<T> for $name {
            const COMMUTES: bool = true;
            const MAY_ROUND: bool = $may_round;

            #[inline(always)]
            fn may_repeat(&self, value: T) -> bool {
                is_identical(self.apply(value, value), value)
            }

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
    /// The lesser operand. For floats, -0.0 is less than 0.0, and the result is a NaN only if both operands are.
    Min<T: Number>, false, |left, right| left.least(right);
    /// The greater operand. For floats, 0.0 is greater than -0.0, and the result is a NaN only if both operands are.
    Max<T: Number>, false, |left, right| left.greatest(right);
    /// Bitwise and.
    BitAnd<T: Integer>, false, |left, right| left & right;
    /// Bitwise or.
    BitOr<T: Integer>, false, |left, right| left | right;
    /// Bitwise exclusive or.
    BitXor<T: Integer>, false, |left, right| left ^ right;
}

/// [`Min`] or [`Max`] on any type whose bits are a `T`'s, so that the larger kernels need one instance for each width of
/// integer and one for each float. Neither choice takes a branch.
#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct Extreme<T> {
    /// The bits to flip so that the wanted operand is the greater float, or the greater unsigned integer.
    flipped: T,
}

impl<T: Number> Extreme<T> {
    /// The minimum or else the maximum of `Real`s. `T` is that float, or the unsigned integer of its width.
    #[inline(always)]
    pub fn of<Real: Number>(is_min: bool) -> Self {
        let sign = u64::from(Real::IS_SIGNED) << (8 * size_of::<T>() - 1);
        let flipped = match (T::IS_FLOAT, is_min) {
            (true, true) | (false, false) => sign,
            (true, false) => 0,
            (false, true) => !sign,
        };
        Self { flipped: T::from_raw(T::Bits::truncate(flipped)) }
    }

    /// A number with those bits flipped.
    #[inline(always)]
    pub fn flip(self, number: T) -> T {
        T::from_raw(number.to_raw() ^ self.flipped.to_raw())
    }
}

impl<T: Number> BinaryOp<T> for Extreme<T> {
    const COMMUTES: bool = true;
    const MAY_ROUND: bool = false;

    #[inline(always)]
    fn apply(&self, left: T, right: T) -> T {
        self.flip(self.flip(left).greatest(self.flip(right)))
    }
}

/// [`BitAnd`], [`BitOr`] or [`BitXor`] as one instance, in three instructions with no branch.
#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct Logic<B> {
    /// The result where both operands have a bit.
    pub both: B,
    /// The result where just one has.
    pub one: B,
}

impl<B: Integer> Logic<B> {
    /// The operator with these two results.
    #[inline(always)]
    pub fn of(both: bool, one: bool) -> Self {
        let spread = |bit: bool| B::truncate(u64::from(bit).wrapping_neg());
        Self { both: spread(both), one: spread(one) }
    }
}

impl<B: Integer> BinaryOp<B> for Logic<B> {
    const COMMUTES: bool = true;

    #[inline(always)]
    fn apply(&self, left: B, right: B) -> B {
        (left & right & self.both) | ((left ^ right) & self.one)
    }
}

/// An operator as a closure. `#[pipeline]` wraps `op::Sum` and its kin in this, since a step's parameter must be an `Fn` for
/// Rust to infer the types of a closure's arguments.
#[inline(always)]
pub fn as_fn<T>(op: impl BinaryOp<T> + Copy) -> impl Fn(T, T) -> T + Copy + Sync {
    move |left, right| op.apply(left, right)
}

/// An operator on `(has_head, total)`, where the total starts anew at each head. This turns a scan into a segmented one.
pub struct ByHeads<'a, O>(pub &'a O);

impl<T, O: BinaryOp<T>> BinaryOp<(bool, T)> for ByHeads<'_, O> {
    #[inline(always)]
    fn apply(&self, left: (bool, T), right: (bool, T)) -> (bool, T) {
        if right.0 { right } else { (left.0, self.0.apply(left.1, right.1)) }
    }
}

/// Whether a long fold must be grouped as a tree to stay accurate. From left to right, a float sum's error grows with the
/// number of items, and in a tree only with its logarithm.
pub const fn rounds<T: Element, O: BinaryOp<T>>() -> bool {
    O::MAY_ROUND && T::LAYOUT.has_floats
}

/// Whether `right` takes the place of `left` as an extreme.
#[inline(always)]
pub fn replaces<T: PartialEq>(left: &T, right: &T, is_beyond: bool) -> bool {
    is_beyond | (is_nan(left) & !is_nan(right))
}
