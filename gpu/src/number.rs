//! The numbers that sums and the built-in algorithms work on.

use core::fmt::Debug;
use core::ops::{Add, Div, Mul, Sub};

use num_traits::{AsPrimitive, Bounded, One, PrimInt, Unsigned, Zero};

use crate::element::Element;
use crate::seal::Sealed;

/// An element that has a sum and a product: every integer and float, and the `half` and `num-complex` types. In the
/// algorithms, integers wrap. This trait is sealed.
///
/// Generic code can use `+`, `-` and `*`, the constants `T::ZERO` and `T::ONE`, and `a.plus(b)`, `a.minus(b)` and
/// `a.times(b)`, which wrap.
pub trait Arithmetic: Element + Ring + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {}

/// A primitive integer of up to 64 bits, `f32` or `f64`: a type that the built-in algorithms ship kernels for.
/// This trait is sealed.
pub trait Number: Arithmetic + PartialOrd + Debug + Primitive + Total + Div<Output = Self> {}

/// A type that numbers can be summed in: a [`Number`], `i128` or `u128`. This trait is sealed.
pub trait Total: Arithmetic + Widest {}

/// A [`Number`] that is an integer. This trait is sealed.
pub trait Integer: Number + Ord + Bitwise {}

/// A type that indices and offsets can have: `u32`, `u64`, `usize`, `i32` or `i64`. A negative one makes a call an error.
/// This trait is sealed.
pub trait Index: Integer + Position {}

/// The inside of [`Arithmetic`].
#[doc(hidden)]
pub trait Ring: Sized + Sealed {
    const ZERO: Self;
    const ONE: Self;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
}

/// The inside of [`Number`]: mostly the types whose kernels it can share.
#[doc(hidden)]
pub trait Primitive: Sealed + Zero + One + Bounded + AsPrimitive<u64> + AsPrimitive<i64> + AsPrimitive<f64> {
    const IS_FLOAT: bool;
    const IS_SIGNED: bool;
    /// The type that compares the same: itself, but for `usize` and `isize`.
    type Ordered: Number;
    /// The type that adds and multiplies to the same bits.
    type Wrapping: Number;
    /// The unsigned integer of the same width.
    type Bits: Integer + Unsigned;
    fn to_raw(self) -> Self::Bits;
    fn from_raw(bits: Self::Bits) -> Self;
    fn least(self, other: Self) -> Self;
    fn greatest(self, other: Self) -> Self;
    /// `value as Self`, for a value that `Self` can hold, or for any integer if `Self` is one.
    fn convert<T: Number>(value: T) -> Self;
}

/// The inside of [`Total`].
#[doc(hidden)]
pub trait Widest: Sealed {
    /// Itself, or for 128 bits the type of 64 with the same sign.
    type Nearest: Number;
}

impl Total for u128 {}
impl Total for i128 {}

impl Widest for u128 {
    type Nearest = u64;
}

impl Widest for i128 {
    type Nearest = i64;
}

/// The inside of [`Integer`].
#[doc(hidden)]
pub trait Bitwise: PrimInt + Sealed {
    /// The low bits of `value`.
    fn truncate(value: u64) -> Self;
}

/// The inside of [`Index`].
#[doc(hidden)]
pub trait Position: Sized + Sealed {
    /// Itself, but for `usize`.
    type Shipped: Index;
    /// The unsigned type of its width.
    type Unsigned: Index;
    fn position(self) -> usize;
}

macro_rules! rings {
    ($zero:expr, $one:expr, $plus:ident, $minus:ident, $times:ident: $($type:ty),*) => {$(
        impl Arithmetic for $type {}

        impl Sealed for $type {}

        impl Ring for $type {
            const ZERO: Self = $zero;
            const ONE: Self = $one;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.$plus(other)
            }

            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.$minus(other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self.$times(other)
            }
        }
    )*};
}

rings!(0, 1, wrapping_add, wrapping_sub, wrapping_mul: u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);
rings!(0.0, 1.0, add, sub, mul: f32, f64);
#[cfg(feature = "half")]
rings!(Self::from_f32_const(0.0), Self::from_f32_const(1.0), add, sub, mul: half::f16, half::bf16);
#[cfg(feature = "num-complex")]
rings!(Self::new(0.0, 0.0), Self::new(1.0, 0.0), add, sub, mul: num_complex::Complex32, num_complex::Complex64);

/// Whether a float's `min` or `max` may give either operand. On the GPU they order the two zeros by themselves.
#[inline(always)]
fn ties<T: PartialEq>(left: T, right: T) -> bool {
    cfg!(not(target_arch = "nvptx64")) && left == right
}

macro_rules! primitives {
    ($is_float:literal: $($type:ty: $ordered:ty, $wrapping:ty, $bits:ty;)*) => {$(
        impl Number for $type {}

        impl Total for $type {}

        impl Widest for $type {
            type Nearest = Self;
        }

        impl Primitive for $type {
            const IS_FLOAT: bool = $is_float;
            const IS_SIGNED: bool = <$type>::MIN != Self::ZERO;
            type Ordered = $ordered;
            type Wrapping = $wrapping;
            type Bits = $bits;

            #[inline(always)]
            fn to_raw(self) -> $bits {
                <$bits>::from_ne_bytes(self.to_ne_bytes())
            }

            #[inline(always)]
            fn from_raw(bits: $bits) -> Self {
                Self::from_ne_bytes(bits.to_ne_bytes())
            }

            #[inline(always)]
            fn least(self, other: Self) -> Self {
                if $is_float && ties(self, other) { Self::from_raw(self.to_raw() | other.to_raw()) } else { self.min(other) }
            }

            #[inline(always)]
            fn greatest(self, other: Self) -> Self {
                if $is_float && ties(self, other) { Self::from_raw(self.to_raw() & other.to_raw()) } else { self.max(other) }
            }

            #[inline(always)]
            fn convert<T: Number>(value: T) -> Self {
                if $is_float { AsPrimitive::<f64>::as_(value) as Self } else { AsPrimitive::<u64>::as_(value) as Self }
            }
        }
    )*};
}

macro_rules! integers {
    ($($type:ty: $ordered:ty, $bits:ty;)*) => {$(
        primitives!(false: $type: $ordered, $bits, $bits;);

        impl Integer for $type {}

        impl Bitwise for $type {
            #[inline(always)]
            fn truncate(value: u64) -> Self {
                value as Self
            }
        }
    )*};
}

primitives!(true: f32: f32, f32, u32; f64: f64, f64, u64;);
integers! {
    u8: u8, u8; u16: u16, u16; u32: u32, u32; u64: u64, u64; usize: u64, u64;
    i8: i8, u8; i16: i16, u16; i32: i32, u32; i64: i64, u64; isize: i64, u64;
}

macro_rules! indices {
    ($($type:ty: $shipped:ty, $unsigned:ty;)*) => {$(
        impl Index for $type {}

        impl Position for $type {
            type Shipped = $shipped;
            type Unsigned = $unsigned;

            #[inline(always)]
            fn position(self) -> usize {
                self as usize
            }
        }
    )*};
}

indices!(u32: u32, u32; u64: u64, u64; usize: u64, u64; i32: i32, u32; i64: i64, u64;);

/// An optional number with a defined layout, which `Option` lacks, for the arguments of shipped kernels.
#[derive(Clone, Copy, crate::kernel::Element)]
#[repr(C)]
pub struct Optional<T> {
    value: T,
    is_some: bool,
}

impl<T: Number> From<Option<T>> for Optional<T> {
    fn from(option: Option<T>) -> Self {
        Self { value: option.unwrap_or(T::ZERO), is_some: option.is_some() }
    }
}

impl<T: Copy> Optional<T> {
    /// The number, if there is one.
    #[inline(always)]
    pub fn get(self) -> Option<T> {
        self.is_some.then_some(self.value)
    }
}

/// The bits of a range's start, which [`Bitwise::truncate`] turns back, and the number of integers in it.
#[inline(always)]
pub(crate) fn start_and_len<T: Integer>(range: core::ops::Range<T>) -> (u64, u64) {
    let (start, end): (u64, u64) = (range.start.as_(), AsPrimitive::as_(range.end));
    (start, if range.is_empty() { 0 } else { end.wrapping_sub(start) })
}

/// Whether `value` is a NaN.
#[inline(always)]
#[allow(clippy::eq_op)]
pub fn is_nan<T: PartialEq>(value: &T) -> bool {
    value != value
}
