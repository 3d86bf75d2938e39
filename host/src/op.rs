//! The operators of the built-in reductions and scans. For any other, write a [pipeline](crate::kernel).

pub use devvec_gpu::op::{BitAnd, BitOr, BitXor, Max, Min, Product, Sum};

use crate::{Element, Integer, Number};

/// One of this module's operators, on a type that it suits. This trait is sealed.
pub trait Operator<T>: Shipped<T> {}

mod sealed {
    use super::{Element, Number};

    /// Which kernels serve an operator.
    pub trait Shipped<T>: Element {
        /// The type that the operator treats the same as `T`, bit for bit, and has kernels for.
        type Item: Number;
        /// The operator itself.
        type Op: devvec_gpu::op::Operator<Self::Item> + Element;
        fn shipped(self) -> Self::Op;
    }
}
pub(crate) use sealed::Shipped;

macro_rules! operators {
    ($($name:ident: $bound:ident, $item:ident;)*) => {$(
        impl<T: $bound> Operator<T> for $name {}

        impl<T: $bound> Shipped<T> for $name {
            type Item = T::$item;
            type Op = Self;

            fn shipped(self) -> Self {
                self
            }
        }
    )*};
}

operators! {
    Sum: Number, Wrapping;
    Product: Number, Wrapping;
    Min: Number, Ordered;
    Max: Number, Ordered;
    BitAnd: Integer, Bits;
    BitOr: Integer, Bits;
    BitXor: Integer, Bits;
}
