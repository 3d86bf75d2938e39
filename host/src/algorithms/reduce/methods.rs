//! Reductions, to the host or to the device.

use std::mem::offset_of;

use devvec_gpu::number::Primitive;

use super::{cpu, shipped};
use crate::algorithms::OnDevice;
use crate::call::Outputs;
use crate::op::{self, Operator};
use crate::slice::same_bits;
use crate::{Caller, DeviceSlice, DeviceVec, Number, Result, Total};

/// Runs a reduction whose result is an `R`.
type Reduction<'a, R> = &'a dyn Fn(&mut Outputs<(R,)>) -> Result<()>;

/// Whether `T`s can be summed as `Wide`s.
const fn holds<Wide: Total, T: Number>() -> bool {
    let (wide, narrow) = (size_of::<Wide>(), size_of::<T>());
    match (Wide::Nearest::IS_FLOAT, T::IS_FLOAT) {
        (true, true) => wide >= narrow,
        (true, false) => wide > narrow || wide == 8,
        (false, true) => false,
        (false, false) if Wide::Nearest::IS_SIGNED == T::IS_SIGNED => wide >= narrow,
        (false, false) => wide > narrow && !T::IS_SIGNED,
    }
}

impl<T: Number> DeviceSlice<T> {
    fn run_reduce<O: Operator<T>>(&self, initial: Option<T>, op: O, outputs: &mut Outputs<(T,)>) -> Result<()> {
        shipped::reduce::<O::Item, _>(&self.numbers(), initial.map(same_bits).into(), op.shipped(), outputs.numbers())
    }

    /// Combines the items, of which there must be one.
    pub(crate) fn reduce_nonempty(&self, op: impl Operator<T>) -> Result<T> {
        assert!(!self.is_empty());
        self.deliver(&|outputs| self.run_reduce(None, op, outputs))
    }

    fn run_sum_as<Wide: Total>(&self, outputs: &mut Outputs<(Wide,)>) -> Result<()> {
        const { assert!(holds::<Wide, T>(), "`sum_as` needs `f64`, or a type that can hold every item") };
        // SAFETY: each kernel writes a number of the size of a `Wide`, of which all bits are valid.
        unsafe {
            match (size_of::<Wide>(), Wide::Nearest::IS_FLOAT, size_of::<T>()) {
                (16, ..) => shipped::sum_exactly::<T::Ordered>(&self.numbers(), outputs.cast()),
                (_, true, 8) if !T::IS_FLOAT => shipped::sum_as_double::<T::Ordered>(&self.numbers(), outputs.cast()),
                (wide, _, narrow) if wide == narrow => self.run_reduce(Some(T::ZERO), op::Sum, outputs.cast()),
                (_, true, ..=2) => shipped::sum_as_float::<T::Ordered, <Wide::Nearest as Primitive>::Ordered>(
                    &self.numbers(),
                    outputs.cast(),
                ),
                _ => shipped::sum_as::<T::Ordered, <Wide::Nearest as Primitive>::Wrapping>(
                    &self.numbers(),
                    outputs.cast(),
                ),
            }
        }
    }

    // The layout of a tuple is the compiler's to choose, so these two tell their kernels what this one chose.

    fn run_minmax(&self, outputs: &mut Outputs<((T, T),)>) -> Result<()> {
        const { assert!(size_of::<(T, T)>() == size_of::<[T; 2]>()) };
        // SAFETY: the kernel writes the two numbers in the order that it is told.
        shipped::minmax::<T::Ordered>(&self.numbers(), offset_of!((T, T), 0) > 0, unsafe { outputs.cast() })
    }

    fn run_arg_extreme<const LEAST: bool>(&self, outputs: &mut Outputs<((usize, T),)>) -> Result<()> {
        const { assert!(size_of::<(usize, T)>() == size_of::<[u64; 2]>()) };
        if let Some(items) = self.on_cpu(&[outputs.device()]) {
            if outputs.is_on_host() {
                self.device().ask(Caller::new(if LEAST { "argmin" } else { "argmax" }, None))?;
            }
            let found =
                if const { LEAST } { cpu::arg_extreme(items, op::Min) } else { cpu::arg_extreme(items, op::Max) };
            let found = found.map_err(|stop| stop.into_error(true))?;
            // SAFETY: the output has just been reserved, and is in the host's memory.
            return outputs.reserve(1).map(|result| unsafe { result.only().write(found) });
        }
        let offsets = [offset_of!((usize, T), 0) as u32, offset_of!((usize, T), 1) as u32];
        // SAFETY: the kernel writes the two numbers at those offsets.
        shipped::arg_extreme::<T::Ordered, LEAST>(&self.numbers(), offsets, unsafe { outputs.cast() })
    }

    fn deliver<R>(&self, run: Reduction<R>) -> Result<R> {
        Outputs::value(self.device(), run)
    }

    fn deliver_unless_empty<R>(&self, run: Reduction<R>) -> Result<Option<R>> {
        (self.span.try_len()? > 0).then(|| self.deliver(run)).transpose()
    }
}

impl<T: Number> OnDevice<'_, T> {
    fn deliver<R: crate::Storable>(&self, run: Reduction<R>) -> Result<DeviceVec<R>> {
        Outputs::collect(self.0.device(), run)
    }

    fn deliver_unless_empty<R: crate::Storable>(&self, run: Reduction<R>) -> Result<DeviceVec<R>> {
        let length = self.0.span.on_device().cloned();
        if length.is_none() && self.0.is_empty() {
            return self.0.span.check_lendable().map(|()| DeviceVec::new(self.0.device()));
        }
        // With room for one, the result has an item just if the input has any.
        let mut result = self.deliver(run)?;
        result.span.length = length;
        Ok(result)
    }
}

/// Writes each reduction once, for both types.
macro_rules! reductions {
    ($(
        $(#[$doc:meta])*
        fn $name:ident[$($generics:tt)*]($($argument:ident: $type:ty),*) -> $host:ty, $device:ty
            = $deliver:ident(|$items:ident, $outputs:ident| $run:expr);
    )*) => {
        impl<T: Number> DeviceSlice<T> {$(
            $(#[$doc])*
            pub fn $name<$($generics)*>(&self $(, $argument: $type)*) -> Result<$host> {
                let $items = self;
                self.$deliver(&|$outputs| $run)
            }
        )*}

        /// Reductions. Each gives a vector of one item, which a pipeline can take as a [`Scalar`](crate::kernel::Scalar), or of none
        /// where the slice's own gives `None`.
        impl<T: Number> OnDevice<'_, T> {$(
            #[doc = concat!("[`DeviceSlice::", stringify!($name), "`], left on the device.")]
            pub fn $name<$($generics)*>(&self $(, $argument: $type)*) -> Result<DeviceVec<$device>> {
                let $items = self.0;
                self.$deliver(&|$outputs| $run)
            }
        )*}
    };
}

reductions! {
    /// Combines `initial` and the items with one of the [operators](op).
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let x = DeviceVec::from_slice(&Device::auto()?, &[0b0011u8, 0b0110])?;
    /// assert_eq!(x.reduce(0b1000, op::BitOr)?, 0b1111);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    fn reduce[](initial: T, op: impl Operator<T>) -> T, T = deliver(|x, out| x.run_reduce(Some(initial), op, out));

    /// The sum. Integers wrap. Floats give the same bits on every run on one device.
    fn sum[]() -> T, T = deliver(|x, out| x.run_reduce(Some(T::ZERO), op::Sum, out));

    /// The sum in a type that can hold every item, or in `f64`. A sum of integers is exact as an `i128`, and one of 64-bit
    /// integers as an `f64` is rounded once. Any other type does not build.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let x = DeviceVec::filled(&Device::auto()?, 1000, 255u8)?;
    /// assert_eq!(x.sum_as::<u64>()?, 255_000);
    /// let y = DeviceVec::filled(&Device::auto()?, 4, i64::MIN)?;
    /// assert_eq!(y.sum_as::<i128>()?, -1 << 65);
    /// # Ok::<(), devvec::Error>(())
    /// ```
    fn sum_as[Wide: Total]() -> Wide, Wide = deliver(|x, out| x.run_sum_as::<Wide>(out));

    /// The product. Integers wrap.
    fn product[]() -> T, T = deliver(|x, out| x.run_reduce(Some(T::ONE), op::Product, out));

    /// The least item. NaN is skipped unless all are NaN.
    fn min[]() -> Option<T>, T = deliver_unless_empty(|x, out| x.run_reduce(None, op::Min, out));

    /// The greatest item. NaN is skipped unless all are NaN.
    fn max[]() -> Option<T>, T = deliver_unless_empty(|x, out| x.run_reduce(None, op::Max, out));

    /// [`Self::min`] and [`Self::max`] in one pass.
    fn minmax[]() -> Option<(T, T)>, (T, T) = deliver_unless_empty(|x, out| x.run_minmax(out));

    /// The index and value of the first least item. NaN is skipped unless all are NaN.
    ///
    /// ```
    /// # use devvec::prelude::*;
    /// let x = DeviceVec::from_slice(&Device::auto()?, &[f32::NAN, 2.0, 1.0, 1.0])?;
    /// assert_eq!(x.argmin()?, Some((2, 1.0)));
    /// # Ok::<(), devvec::Error>(())
    /// ```
    fn argmin[]() -> Option<(usize, T)>, (usize, T) = deliver_unless_empty(|x, out| x.run_arg_extreme::<true>(out));

    /// The index and value of the first greatest item. NaN is skipped unless all are NaN.
    fn argmax[]() -> Option<(usize, T)>, (usize, T) = deliver_unless_empty(|x, out| x.run_arg_extreme::<false>(out));

    /// How many items are `==` to `value`.
    fn count[](value: T) -> usize, usize = deliver(|x, out| shipped::count::<T::Wrapping>(&x.numbers(), same_bits(value), out));

    /// The sum of the products with the items of `other`, which must be as many.
    fn dot[](other: &DeviceSlice<T>) -> T, T = deliver(|x, out| shipped::dot::<T::Wrapping>(&x.numbers(), &other.numbers(), out.numbers()));

    /// Whether `other` has as many items, and each is `==` to this one's.
    fn equals[](other: &DeviceSlice<T>) -> bool, bool
        = deliver(|x, out| shipped::equals::<T::Wrapping>(&x.numbers(), &other.numbers(), out));
}
