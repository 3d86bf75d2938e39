//! The types and operators that the cases are generic over.

use devvec::op::{self, Operator};
use devvec::{Integer, Number, Storable};

use crate::kernels::recipe::{Format, Pattern};
use crate::kernels::sort::{Particle, Record};

/// An item of 12 bytes, aligned to 4.
pub type B12 = [u32; 3];

/// An item of 16 bytes, aligned to 16.
pub type B16 = Record;

/// An item that the benchmark makes and checks. One of more than 8 bytes is taken as 4-byte words.
///
/// # Safety
/// The type has no padding and is aligned for its format. Any bits are valid, unless it is `bool`, which must be made
/// only from [`Pattern::Flags`].
pub unsafe trait Sample: Storable + Default {
    const FORMAT: Format;
}

/// A number, with the constants that the cases need.
pub trait Numeric: Sample + Number {
    const LEAST: Self;
    const GREATEST: Self;
    const NOUGHT: Self;
    const UNIT: Self;
    const MINUS_ONE: Self;

    fn of(whole: usize) -> Self;
}

macro_rules! samples {
    ($($type:ty: $bytes:literal, $is_signed:literal, $is_float:literal;)*) => {$(
        // SAFETY: each is a number, a `bool`, or words with nothing between them.
        unsafe impl Sample for $type {
            const FORMAT: Format = Format { bytes: $bytes, is_signed: $is_signed, is_float: $is_float };
        }
    )*};
}

samples! {
    bool: 1, false, false;
    u8: 1, false, false;
    u16: 2, false, false;
    i16: 2, true, false;
    u32: 4, false, false;
    i32: 4, true, false;
    u64: 8, false, false;
    usize: 8, false, false;
    i64: 8, true, false;
    f32: 4, true, true;
    f64: 8, true, true;
    B12: 4, false, false;
    B16: 4, false, false;
    Particle: 4, true, true;
}

macro_rules! numerics {
    ($($type:ty),*) => {$(
        impl Numeric for $type {
            const LEAST: Self = Self::MIN;
            const GREATEST: Self = Self::MAX;
            const NOUGHT: Self = 0i8 as Self;
            const UNIT: Self = 1i8 as Self;
            const MINUS_ONE: Self = -1i8 as Self;

            fn of(whole: usize) -> Self {
                whole as Self
            }
        }
    )*};
}

numerics!(u8, i16, u32, i32, u64, i64, f32, f64);

/// A built-in operator, its identity, and the items that it is tried on.
pub trait Operation<T>: Operator<T> {
    const OP: Self;
    const INITIAL: T;
    /// Floats whose results are exact however they are grouped, and integers whose products do not reach zero.
    const OPERANDS: Pattern;
}

macro_rules! operations {
    ($($name:ident: $bound:ident, $initial:ident, $of_integers:ident, $of_floats:ident;)*) => {$(
        impl<T: Numeric + $bound> Operation<T> for op::$name {
            const OP: Self = Self;
            const INITIAL: T = T::$initial;
            const OPERANDS: Pattern = if T::FORMAT.is_float { Pattern::$of_floats } else { Pattern::$of_integers };
        }
    )*};
}

operations! {
    Sum: Number, NOUGHT, Uniform, Small;
    Product: Number, UNIT, Odd, Signs;
    Min: Number, GREATEST, Uniform, Uniform;
    Max: Number, LEAST, Uniform, Uniform;
    BitAnd: Integer, MINUS_ONE, Uniform, Uniform;
    BitOr: Integer, NOUGHT, Uniform, Uniform;
    BitXor: Integer, NOUGHT, Uniform, Uniform;
}
