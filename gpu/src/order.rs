//! The order of a number type as data, so that one kernel serves all the types of a width.

use crate::kernel::Element;
use crate::number::{Integer, Number, Primitive};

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

    /// How far a number's key is above `least`, with wrapping, in an order that is not reversed. Flipping the top bit is
    /// the same as adding it, so a loop need do that only to `least`.
    #[inline(always)]
    pub fn above(self, bits: B, least: B) -> B {
        let flipped = if Self::BITS >= 32 { bits.signed_shr(Self::BITS as u32 - 1) & self.magnitude } else { B::ZERO };
        (bits ^ flipped).minus(least ^ self.sign)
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
