//! How the values of a group are combined in a table, by many threads at once.
//!
//! A built-in operator encodes its operands so that a word of zeros is its identity, and so that one atomic instruction combines
//! them. A tuple of operators has such a word for each field. A closure has a [`Cell`], which is much slower where threads meet.

use core::marker::PhantomData;
use core::mem::offset_of;

use crate::element::Element;
use crate::kernels::bins::cell::Cell;
use crate::machine::atomic::{narrow, wide};
use crate::machine::{self, Address, Change};
use crate::number::{Integer, Number, Primitive, is_nan};
use crate::op::{BinaryOp, BitAnd, BitOr, BitXor, Extreme, Logic, Max, Min, Product, Sum};
use crate::order::Order;

/// What `aggregate` takes for values of type `V`: one of [`op`](crate::kernel::op) for a number, or a tuple of those for a tuple.
///
/// # Safety
/// All zeros are a valid cell, which has no values, and `total` gives one for every cell that has been added to. If the type is an
/// [`Element`], it gives the identity for zeros.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot combine values of type `{V}` with atomic instructions",
    note = "an operator takes a number of up to 64 bits, and a tuple of them a tuple; for any other value give `group_by` a closure"
)]
pub unsafe trait Aggregate<V>: Sync {
    /// What a group's values come to.
    type Total: Element;

    /// A total in a table.
    #[doc(hidden)]
    type Cell: Copy;

    /// Whether adding to a cell in global memory never has to try again, however many threads do so at once.
    #[doc(hidden)]
    const IS_ATOMIC: bool;

    /// The total of one value.
    #[doc(hidden)]
    fn lift(&self, value: V) -> Self::Total;

    #[doc(hidden)]
    fn combine(&self, left: Self::Total, right: Self::Total) -> Self::Total;

    /// Combines a total into a cell, and gives what is left of it if another thread came between.
    ///
    /// # Safety
    /// The cell is valid, and is used only through this function until the next barrier or launch.
    #[doc(hidden)]
    unsafe fn try_add(&self, cell: Address<Self::Cell>, total: Self::Total) -> Option<Self::Total>;

    #[doc(hidden)]
    fn total(&self, cell: Self::Cell) -> Option<Self::Total>;
}

/// An aggregate as an operator on its totals.
pub struct Totals<'a, O, V>(&'a O, PhantomData<fn(V)>);

impl<'a, O, V> Totals<'a, O, V> {
    /// The operator of this aggregate.
    #[inline(always)]
    pub fn new(aggregate: &'a O) -> Self {
        Self(aggregate, PhantomData)
    }
}

impl<O: Aggregate<V>, V> BinaryOp<O::Total> for Totals<'_, O, V> {
    // This also tells a kernel that the operator needs few registers.
    const COMMUTES: bool = O::IS_ATOMIC;

    #[inline(always)]
    fn apply(&self, left: O::Total, right: O::Total) -> O::Total {
        self.0.combine(left, right)
    }
}

/// The cell of a number: a word that is at least as wide as an atomic instruction needs.
#[derive(Clone, Copy)]
#[repr(C)]
pub union Atom<B: Copy> {
    bits: B,
    narrow: u32,
}

/// A built-in operator as an operation on bits whose identity is zero.
trait Encoded<T: Number>: BinaryOp<T> {
    /// The instruction, if there is one.
    fn change(&self) -> Option<Change>;

    #[inline(always)]
    fn encode(&self, value: T) -> T::Bits {
        value.to_raw()
    }

    #[inline(always)]
    fn decode(&self, bits: T::Bits) -> T {
        T::from_raw(bits)
    }

    /// Says whether it has worked.
    ///
    /// # Safety
    /// As for [`Aggregate::try_add`].
    #[inline(always)]
    unsafe fn try_add_to(&self, cell: Address<Atom<T::Bits>>, value: T) -> bool {
        let (bits, is_wide) = (u64::convert(self.encode(value)), size_of::<T>() == 8);
        // Shared memory has instructions only for integers of 32 bits, but those can stand in for some of 64.
        let is_plain = !cell.is_shared() || !is_wide;
        // SAFETY: the cell is an aligned word of the width that is used, and both halves of a wide one are aligned words.
        unsafe {
            match self.change() {
                Some(Change::Add) if !is_plain => {
                    let (_, carries) =
                        narrow::change(cell.at(0), Change::Add, bits as u32).overflowing_add(bits as u32);
                    if let high @ 1.. = ((bits >> 32) as u32).wrapping_add(carries.into()) {
                        narrow::change(cell.at(4), Change::Add, high);
                    }
                }
                Some(change @ (Change::Or | Change::Xor)) if !is_plain => {
                    narrow::change(cell.at(0), change, bits as u32);
                    narrow::change(cell.at(4), change, (bits >> 32) as u32);
                }
                Some(change) if is_plain && !(cell.is_shared() && change == Change::AddFloat) => match is_wide {
                    true => _ = wide::change(cell.at(0), change, bits),
                    false => _ = narrow::change(cell.at(0), change, bits as u32),
                },
                change => {
                    let old = machine::atomic_load(cell.at(0), is_wide, false);
                    let new = match change {
                        Some(Change::Max) if old >= bits => return true,
                        Some(Change::Max) => bits,
                        _ => u64::convert(self.encode(self.apply(self.decode(T::Bits::convert(old)), value))),
                    };
                    return machine::compare_and_swap(cell.at(0), is_wide, [old, new], false) == old;
                }
            }
        }
        true
    }
}

impl<T: Number> Encoded<T> for Sum {
    #[inline(always)]
    fn change(&self) -> Option<Change> {
        Some(if T::IS_FLOAT { Change::AddFloat } else { Change::Add })
    }
}

impl<T: Number> Encoded<T> for Product {
    #[inline(always)]
    fn change(&self) -> Option<Change> {
        None
    }

    #[inline(always)]
    fn encode(&self, value: T) -> T::Bits {
        value.to_raw() ^ T::ONE.to_raw()
    }

    #[inline(always)]
    fn decode(&self, bits: T::Bits) -> T {
        T::from_raw(bits ^ T::ONE.to_raw())
    }
}

/// The wanted operand has the greater key. The least key of a float is a NaN's, which any number is to replace.
impl<T: Number> Encoded<T> for Extreme<T> {
    #[inline(always)]
    fn change(&self) -> Option<Change> {
        Some(Change::Max)
    }

    #[inline(always)]
    fn encode(&self, value: T) -> T::Bits {
        if is_nan(&value) { T::ZERO.to_raw() } else { Order::of::<T>().key(self.flip(value).to_raw()) }
    }

    #[inline(always)]
    fn decode(&self, bits: T::Bits) -> T {
        self.flip(T::from_raw(Order::of::<T>().bits_of(bits)))
    }
}

/// An `and` is the `or` of the complements.
impl<B: Integer> Encoded<B> for Logic<B> {
    #[inline(always)]
    fn change(&self) -> Option<Change> {
        Some(if self.both == B::ZERO { Change::Xor } else { Change::Or })
    }

    #[inline(always)]
    fn encode(&self, value: B) -> B::Bits {
        (value ^ !self.one).to_raw()
    }

    #[inline(always)]
    fn decode(&self, bits: B::Bits) -> B {
        B::from_raw(bits) ^ !self.one
    }
}

/// The same bits as a number of the same size.
#[inline(always)]
fn cast<T: Number, U: Number>(number: T) -> U {
    U::from_raw(U::Bits::convert(number.to_raw()))
}

/// Gives each operator the cell of one that is [`Encoded`], for a type of the same size.
macro_rules! numbers {
    ($($op:ty: $bound:ident, $is_atomic:literal, |$this:ident| $encoded:expr => $as:ty;)*) => {$(
        // SAFETY: zeros are the encoded identity.
        unsafe impl<T: $bound> Aggregate<T> for $op {
            type Total = T;
            type Cell = Atom<T::Bits>;
            const IS_ATOMIC: bool = $is_atomic;

            #[inline(always)]
            fn lift(&self, value: T) -> T {
                value
            }

            #[inline(always)]
            fn combine(&self, left: T, right: T) -> T {
                self.apply(left, right)
            }

            #[inline(always)]
            unsafe fn try_add(&self, cell: Address<Self::Cell>, total: T) -> Option<T> {
                let $this = self;
                // SAFETY: the two methods have the same conditions, and the two cells one layout.
                (!unsafe { $encoded.try_add_to(cell.at(0), cast::<T, $as>(total)) }).then_some(total)
            }

            #[inline(always)]
            fn total(&self, cell: Self::Cell) -> Option<T> {
                let $this = self;
                // SAFETY: a cell starts as zeros, and is then written in whole words.
                Some(cast::<$as, T>($encoded.decode(Primitive::convert(unsafe { cell.bits }))))
            }
        }
    )*};
}

numbers! {
    Sum: Number, true, |op| op => T;
    Product: Number, false, |op| op => T;
    Extreme<T>: Number, true, |op| op => T;
    Logic<T>: Integer, true, |op| op => T;
    Min: Number, true, |_op| Extreme::<T::Wrapping>::of::<T>(true) => T::Wrapping;
    Max: Number, true, |_op| Extreme::<T::Wrapping>::of::<T>(false) => T::Wrapping;
    BitAnd: Integer, true, |_op| Logic::<T>::of(true, false) => T;
    BitOr: Integer, true, |_op| Logic::<T>::of(true, true) => T;
    BitXor: Integer, true, |_op| Logic::<T>::of(false, true) => T;
}

macro_rules! tuples {
    ($(($($op:ident $index:tt),+))*) => {$(
        tuples!(@zip [] [$($op $index)+] [V0 V1 V2 V3 V4 V5 V6 V7]);
    )*};
    (@zip [$($done:tt)*] [$op:ident $index:tt $($ops:tt)*] [$value:ident $($values:tt)*]) => {
        tuples!(@zip [$($done)* $op $value $index] [$($ops)*] [$($values)*]);
    };
    (@zip [$($op:ident $value:ident $index:tt)+] [] $unused:tt) => {
        // SAFETY: each field of the cell is that of an aggregate with an identity.
        unsafe impl<$($value, $op: Aggregate<$value> + Element),+> Aggregate<($($value,)+)> for ($($op,)+) {
            type Total = ($($op::Total,)+);
            type Cell = ($($op::Cell,)+);
            const IS_ATOMIC: bool = $($op::IS_ATOMIC)&&+;

            #[inline(always)]
            fn lift(&self, value: ($($value,)+)) -> Self::Total {
                ($(self.$index.lift(value.$index),)+)
            }

            #[inline(always)]
            fn combine(&self, left: Self::Total, right: Self::Total) -> Self::Total {
                ($(self.$index.combine(left.$index, right.$index),)+)
            }

            #[inline(always)]
            unsafe fn try_add(&self, cell: Address<Self::Cell>, total: Self::Total) -> Option<Self::Total> {
                // SAFETY: the fields are valid if the cell is, and each one's identity is the total of zeros.
                unsafe {
                    let left = ($(self.$index.try_add(cell.at(offset_of!(Self::Cell, $index)), total.$index),)+);
                    ($(left.$index.is_some())|+)
                        .then(|| ($(left.$index.or(self.$index.total(core::mem::zeroed())).unwrap_unchecked(),)+))
                }
            }

            #[inline(always)]
            fn total(&self, cell: Self::Cell) -> Option<Self::Total> {
                Some(($(self.$index.total(cell.$index)?,)+))
            }
        }
    };
}

crate::with_tuples!(tuples);

/// The number of a group's values, which are `()`, so that a sort moves only the keys.
pub struct Count;

// SAFETY: it has the cell of a sum.
unsafe impl Aggregate<()> for Count {
    type Total = usize;
    type Cell = Atom<u64>;
    const IS_ATOMIC: bool = true;

    #[inline(always)]
    fn lift(&self, (): ()) -> usize {
        1
    }

    #[inline(always)]
    fn combine(&self, left: usize, right: usize) -> usize {
        left + right
    }

    #[inline(always)]
    unsafe fn try_add(&self, cell: Address<Self::Cell>, total: usize) -> Option<usize> {
        // SAFETY: the two methods have the same conditions.
        unsafe { Sum.try_add(cell, total) }
    }

    #[inline(always)]
    fn total(&self, cell: Self::Cell) -> Option<usize> {
        Aggregate::<usize>::total(&Sum, cell)
    }
}

/// The aggregate of groups that have only their keys.
pub struct Nothing;

// SAFETY: the cell has no bytes.
unsafe impl Aggregate<()> for Nothing {
    type Total = ();
    type Cell = ();
    const IS_ATOMIC: bool = true;

    #[inline(always)]
    fn lift(&self, (): ()) {}

    #[inline(always)]
    fn combine(&self, (): (), (): ()) {}

    #[inline(always)]
    unsafe fn try_add(&self, _: Address<()>, (): ()) -> Option<()> {
        None
    }

    #[inline(always)]
    fn total(&self, (): ()) -> Option<()> {
        Some(())
    }
}

/// A user's operator.
pub struct Closure<F>(pub F);

// SAFETY: those are the properties of a `Cell`.
unsafe impl<V: Element, F: Fn(V, V) -> V + Sync> Aggregate<V> for Closure<F> {
    type Total = V;
    type Cell = Cell<V>;
    const IS_ATOMIC: bool = false;

    #[inline(always)]
    fn lift(&self, value: V) -> V {
        value
    }

    #[inline(always)]
    fn combine(&self, left: V, right: V) -> V {
        self.0(left, right)
    }

    #[inline(always)]
    unsafe fn try_add(&self, cell: Address<Cell<V>>, total: V) -> Option<V> {
        // SAFETY: the two functions have the same conditions.
        (!unsafe { Cell::try_combine(cell, total, &self.0) }).then_some(total)
    }

    #[inline(always)]
    fn total(&self, cell: Cell<V>) -> Option<V> {
        cell.get()
    }
}
