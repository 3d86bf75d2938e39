//! The order of a number type as data, so that one kernel serves all the types of a width.

use crate::kernel::Element;
use crate::number::{Integer, Number, Primitive};
use crate::op::{self, BinaryOp};

/// Maps the bits of a number to an unsigned key that sorts as the number does: floats by `total_cmp`.
#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct Order<B> {
    /// Flipped in every number.
    sign: B,
    /// Also flipped in those whose top bit is set.
    magnitude: B,
}

impl<B: Integer> Order<B> {
    const BITS: usize = 8 * size_of::<B>();

    /// The order of `T`.
    #[inline(always)]
    pub fn of<T: Number + Primitive<Bits = B>>() -> Self {
        let top = B::ONE << (Self::BITS - 1);
        Self { sign: if T::IS_SIGNED { top } else { B::ZERO }, magnitude: if T::IS_FLOAT { !top } else { B::ZERO } }
    }

    /// The opposite order.
    pub fn reversed(self) -> Self {
        Self { sign: !self.sign, ..self }
    }

    /// The key of a number.
    #[inline(always)]
    pub fn key(self, bits: B) -> B {
        bits ^ self.sign ^ (bits.signed_shr(Self::BITS as u32 - 1) & self.magnitude)
    }

    /// The number of a key.
    #[inline(always)]
    pub fn bits_of(self, key: B) -> B {
        self.key(key ^ self.sign) ^ self.sign
    }

    /// Whether the type is a float. None is narrower than 4 bytes.
    #[inline(always)]
    fn is_float(self) -> bool {
        Self::BITS >= 32 && self.magnitude != B::ZERO
    }

    /// Whether two numbers are `==`: unlike their keys, a NaN is not equal to itself, and the two zeros are equal.
    #[inline(always)]
    pub fn equal(self, left: B, right: B) -> bool {
        match (self.is_float(), Self::BITS) {
            (true, 32) => float::<B, f32>(left) == float(right),
            (true, _) => float::<B, f64>(left) == float(right),
            _ => left == right,
        }
    }
}

#[inline(always)]
fn float<B: Integer, F: Number>(bits: B) -> F {
    F::from_raw(F::Bits::convert(bits))
}

/// Which operator an [`AnyOp`] is.
#[derive(Clone, Copy, PartialEq, Eq, Element)]
#[repr(u32)]
#[allow(missing_docs)]
pub enum Kind {
    Product,
    Min,
    Max,
    BitAnd,
    BitOr,
    BitXor,
}

/// Any built-in operator but the sum, on any type of one width, chosen at run time. It serves the rarer operators in the larger
/// kernels, where an instance for each would make the library several times its size.
#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct AnyOp<B> {
    /// The operator.
    pub kind: Kind,
    /// The type.
    pub order: Order<B>,
}

#[inline(always)]
fn arithmetic<T: Number>(kind: Kind, left: T, right: T) -> T {
    match kind {
        Kind::Min => op::Min.apply(left, right),
        Kind::Max => op::Max.apply(left, right),
        _ => left.times(right),
    }
}

/// Out of line, so that the PTX has one copy.
#[inline(never)]
fn apply<B: Integer>(kind: Kind, sign: B, is_float: bool, left: B, right: B) -> B {
    match (kind, size_of::<B>()) {
        (_, 4) if is_float => B::convert(arithmetic::<f32>(kind, float(left), float(right)).to_raw()),
        (_, 8) if is_float => B::convert(arithmetic::<f64>(kind, float(left), float(right)).to_raw()),
        (Kind::Min | Kind::Max, _) => {
            if (right ^ sign < left ^ sign) == (kind == Kind::Min) {
                right
            } else {
                left
            }
        }
        (Kind::BitAnd, _) => left & right,
        (Kind::BitOr, _) => left | right,
        (Kind::BitXor, _) => left ^ right,
        (Kind::Product, _) => left.times(right),
    }
}

impl<B: Integer> BinaryOp<B> for AnyOp<B> {
    #[inline(always)]
    fn apply(&self, left: B, right: B) -> B {
        apply(self.kind, self.order.sign, self.order.is_float(), left, right)
    }
}
