//! The operators of the built-in reductions and scans. For any other, write a [pipeline](crate::kernel).

pub use devvec_gpu::op::{BitAnd, BitOr, BitXor, Max, Min, Product, Sum};

use devvec_gpu::op::{Extreme, Logic};

use crate::{Element, Integer, Number};

/// One of this module's operators, on a type that it suits. This trait is sealed.
pub trait Operator<T>: Shipped<T> {}

mod sealed {
    use devvec_gpu::kernel::Aggregate;
    use devvec_gpu::op::BinaryOp;

    use super::{Element, Number};

    /// Which kernels serve an operator.
    pub trait Shipped<T>: Element {
        /// The type that the operator treats the same as `T`, bit for bit, and has kernels for.
        type Item: Number;
        /// The operator itself.
        type Op: BinaryOp<Self::Item> + Element;
        /// The same two for the larger kernels, where kindred operators share an instance.
        type CommonItem: Number;
        type CommonOp: BinaryOp<Self::CommonItem> + Aggregate<Self::CommonItem, Total = Self::CommonItem> + Element;
        fn shipped(self) -> Self::Op;
        fn common(self) -> Self::CommonOp;
    }
}
pub(crate) use sealed::Shipped;

macro_rules! operators {
    ($($name:ident: $bound:ident, $item:ident, $common_item:ident, $common_op:ty = $common:expr;)*) => {$(
        impl<T: $bound> Operator<T> for $name {}

        impl<T: $bound> Shipped<T> for $name {
            type Item = T::$item;
            type Op = Self;
            type CommonItem = T::$common_item;
            type CommonOp = $common_op;

            fn shipped(self) -> Self {
                self
            }

            fn common(self) -> $common_op {
                $common
            }
        }
    )*};
}

operators! {
    Sum: Number, Wrapping, Wrapping, Sum = Sum;
    Product: Number, Wrapping, Wrapping, Product = Product;
    Min: Number, Ordered, Wrapping, Extreme<T::Wrapping> = Extreme::of::<T>(true);
    Max: Number, Ordered, Wrapping, Extreme<T::Wrapping> = Extreme::of::<T>(false);
    BitAnd: Integer, Bits, Bits, Logic<T::Bits> = Logic::of(true, false);
    BitOr: Integer, Bits, Bits, Logic<T::Bits> = Logic::of(true, true);
    BitXor: Integer, Bits, Bits, Logic<T::Bits> = Logic::of(false, true);
}
