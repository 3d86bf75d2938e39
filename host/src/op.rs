//! The operators of the built-in reductions and scans. For any other, write a [pipeline](crate::kernel).

pub use devvec_gpu::op::{BitAnd, BitOr, BitXor, Max, Min, Product, Sum};

use devvec_gpu::order::{AnyOp, Kind, Order};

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
        type Op: devvec_gpu::op::BinaryOp<Self::Item> + Element;
        /// The same two for the larger kernels, where only sums have instances of their own.
        type CommonItem: Number;
        type CommonOp: devvec_gpu::op::BinaryOp<Self::CommonItem> + Element;
        fn shipped(self) -> Self::Op;
        fn common(self) -> Self::CommonOp;
    }
}
pub(crate) use sealed::Shipped;

impl<T: Number> Operator<T> for Sum {}

impl<T: Number> Shipped<T> for Sum {
    type Item = T::Wrapping;
    type Op = Self;
    type CommonItem = T::Wrapping;
    type CommonOp = Self;

    fn shipped(self) -> Self {
        self
    }

    fn common(self) -> Self {
        self
    }
}

macro_rules! operators {
    ($($name:ident: $bound:ident, $item:ident;)*) => {$(
        impl<T: $bound> Operator<T> for $name {}

        impl<T: $bound> Shipped<T> for $name {
            type Item = T::$item;
            type Op = Self;
            type CommonItem = T::Bits;
            type CommonOp = AnyOp<T::Bits>;

            fn shipped(self) -> Self {
                self
            }

            fn common(self) -> AnyOp<T::Bits> {
                AnyOp { kind: Kind::$name, order: Order::of::<T>() }
            }
        }
    )*};
}

operators! {
    Product: Number, Wrapping;
    Min: Number, Ordered;
    Max: Number, Ordered;
    BitAnd: Integer, Bits;
    BitOr: Integer, Bits;
    BitXor: Integer, Bits;
}
