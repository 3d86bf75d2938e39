//! The keys that a closure can give a radix sort.

use core::cmp::Reverse;

use super::digits::widen;
use crate::number::Primitive;
use crate::order::Order;
use crate::seal::Sealed;

/// A key for [`SliceMut::sort_by_key`](crate::slice::SliceMut::sort_by_key): a number, a `bool`, a `char`, or a
/// [`Reverse`], array or tuple of keys. Keys compare as by `Ord`, and floats as by `total_cmp`. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the key of a radix sort",
    note = "a key is a number, a `bool`, a `char`, or a `Reverse`, array or tuple of keys"
)]
pub trait SortKey: Fields {}

impl<K: Fields> SortKey for K {}

/// The inside of [`SortKey`]: the key as one long unsigned number.
pub trait Fields: Copy + Sealed {
    const BITS: u32;

    /// Gives `put` the number's fields and their widths, of 1 to 64 bits, from the least significant.
    fn fields(self, put: &mut impl FnMut(u64, u32));
}

macro_rules! scalars {
    ($($($type:ty),+ => $bits:expr, |$key:ident| $field:expr;)*) => {$($(
        impl Fields for $type {
            const BITS: u32 = $bits;

            #[inline(always)]
            fn fields(self, put: &mut impl FnMut(u64, u32)) {
                let $key = self;
                put($field, <Self as Fields>::BITS);
            }
        }
    )+)*};
}

scalars! {
    u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64
        => 8 * size_of::<Self>() as u32, |key| widen(Order::of::<Self>().key(key.to_raw()));
    bool => 1, |key| key.into();
    char => 21, |key| key.into();
}

macro_rules! halves {
    ($($type:ty: $high:ty),*) => {$(
        impl Fields for $type {
            const BITS: u32 = 128;

            #[inline(always)]
            fn fields(self, put: &mut impl FnMut(u64, u32)) {
                ((self >> 64) as $high, self as u64).fields(put);
            }
        }
    )*};
}

halves!(u128: u64, i128: i64);

impl<K: Fields> Fields for Reverse<K> {
    const BITS: u32 = K::BITS;

    #[inline(always)]
    fn fields(self, put: &mut impl FnMut(u64, u32)) {
        self.0.fields(&mut |field, bits| put(field ^ u64::MAX >> (64 - bits), bits));
    }
}

impl<K: Fields, const N: usize> Fields for [K; N] {
    const BITS: u32 = K::BITS * N as u32;

    #[inline(always)]
    fn fields(self, put: &mut impl FnMut(u64, u32)) {
        for key in self.iter().rev() {
            key.fields(put);
        }
    }
}

macro_rules! tuples {
    ($(($($type:ident)+; $($backwards:tt)+))*) => {$(
        impl<$($type: Fields),+> Fields for ($($type,)+) {
            const BITS: u32 = 0 $(+ $type::BITS)+;

            #[inline(always)]
            fn fields(self, put: &mut impl FnMut(u64, u32)) {
                $(self.$backwards.fields(put);)+
            }
        }
    )*};
}

tuples!((A; 0) (A B; 1 0) (A B C; 2 1 0) (A B C D; 3 2 1 0) (A B C D E; 4 3 2 1 0) (A B C D E F; 5 4 3 2 1 0));
