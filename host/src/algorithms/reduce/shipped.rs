//! Reductions. Those without an initial value are given at least one item.

use devvec::__gpu::kernels::reduce::Reduce;
use devvec::__gpu::machine::{self, Word};
use devvec::__gpu::number::{Optional, Primitive};
use devvec::__gpu::op::{self, BinaryOp, BitAnd, BitOr, BitXor, Max, Min, Product, Sum};
use devvec::kernel::*;

#[pipeline(shipped = "reduce", (T, O) = [
    (u8, Sum), (u16, Sum), (u32, Sum), (u64, Sum), (f32, Sum), (f64, Sum),
    (u8, Product), (u16, Product), (u32, Product), (u64, Product), (f32, Product), (f64, Product),
    (u8, Min), (u16, Min), (u32, Min), (u64, Min), (i8, Min), (i16, Min), (i32, Min), (i64, Min), (f32, Min), (f64, Min),
    (u8, Max), (u16, Max), (u32, Max), (u64, Max), (i8, Max), (i16, Max), (i32, Max), (i64, Max), (f32, Max), (f64, Max),
    (u8, BitAnd), (u16, BitAnd), (u32, BitAnd), (u64, BitAnd),
    (u8, BitOr), (u16, BitOr), (u32, BitOr), (u64, BitOr),
    (u8, BitXor), (u16, BitXor), (u32, BitXor), (u64, BitXor),
])]
pub fn reduce<T: Number, O: BinaryOp<T> + Element>(items: Slice<T>, initial: Optional<T>, op: O) -> impl Collection<T> {
    Reduce::new(items, op, move |total| op.join(initial.get(), total).unwrap_or(T::ZERO))
}

#[pipeline(shipped = "reduce", (T, Wide) = [
    (u8, u16), (u8, u32), (u8, u64), (i8, u16), (i8, u32), (i8, u64), (u16, u32), (u16, u64), (i16, u32), (i16, u64),
    (u32, u64), (u32, f64), (i32, u64), (i32, f64), (f32, f64),
])]
pub fn sum_as<T: Number, Wide: Number>(items: Slice<T>) -> impl Collection<Wide> {
    items.map(Wide::convert).sum()
}

/// The exact sum of narrow integers, rounded once.
#[pipeline(shipped = "reduce", T = [u8, u16, i8, i16], Float = [f32, f64])]
pub fn sum_as_float<T: Number, Float: Number>(items: Slice<T>) -> impl Collection<Float> {
    Reduce::new(items.map(i64::convert), Sum, |total| Float::convert(total.unwrap_or(0)))
}

/// The exact sum of integers, in 128 bits.
#[pipeline(shipped = "reduce", T = [u8, u16, u32, u64, i8, i16, i32, i64])]
pub fn sum_exactly<T: Number>(items: Slice<T>) -> impl Collection<i128> {
    items.map(widened).sum()
}

/// The exact sum of 64-bit integers, as a float.
#[pipeline(shipped = "reduce", T = [u64, i64])]
pub fn sum_as_double<T: Number>(items: Slice<T>) -> impl Collection<f64> {
    Reduce::new(items.map(widened), Sum, |total: Option<i128>| {
        // The GPU converts at most 64 bits. The last of those stands for all that are cut off, so that it rounds once.
        let (total, size) = (total.unwrap_or(0), total.unwrap_or(0).unsigned_abs());
        let shift = 64u32.saturating_sub(size.leading_zeros());
        let top = (size >> shift) as u64 | u64::from(size.trailing_zeros() < shift);
        top as f64 * f64::from_bits(u64::from(1023 + shift) << 52) * if total < 0 { -1.0 } else { 1.0 }
    })
}

#[inline(always)]
fn widened<T: Number>(item: T) -> i128 {
    if T::IS_SIGNED { i64::convert(item).into() } else { u64::convert(item).into() }
}

struct MinMax;

impl<T: Number> BinaryOp<(T, T)> for MinMax {
    const COMMUTES: bool = true;
    const MAY_ROUND: bool = false;

    #[inline(always)]
    fn apply(&self, left: (T, T), right: (T, T)) -> (T, T) {
        (left.0.least(right.0), left.1.greatest(right.1))
    }
}

/// The result is a `(T, T)` as the host lays it out, which is with its second field first if `is_reversed`.
#[pipeline(shipped = "reduce", T = [u8, u16, u32, u64, i8, i16, i32, i64, f32, f64])]
pub fn minmax<T: Number>(items: Slice<T>, is_reversed: bool) -> impl Collection<[T; 2]> {
    Reduce::new(items.map(|item| (item, item)), MinMax, move |both| {
        let (least, greatest) = both.unwrap_or((T::ZERO, T::ZERO));
        if is_reversed { [greatest, least] } else { [least, greatest] }
    })
}

/// Keeps the first least or greatest `(index, item)`.
struct Extreme<const LEAST: bool>;

impl<T: Number, const LEAST: bool> BinaryOp<(usize, T)> for Extreme<LEAST> {
    const COMMUTES: bool = true;
    const MAY_ROUND: bool = false;

    #[inline(always)]
    fn apply(&self, left: (usize, T), right: (usize, T)) -> (usize, T) {
        let replaces = op::replaces(&left.1, &right.1, if LEAST { right.1 < left.1 } else { right.1 > left.1 });
        // For bytes, LLVM would find all the running extremes first, and keep them in more registers than there are.
        let replaces = if size_of::<T>() == 1 { machine::freeze(Word::new(replaces.into())) != 0 } else { replaces };
        if replaces { right } else { left }
    }

    #[inline(always)]
    fn merge(&self, one: (usize, T), other: (usize, T)) -> (usize, T) {
        let (left, right) = if one.0 < other.0 { (one, other) } else { (other, one) };
        self.apply(left, right)
    }
}

/// The result is a `(usize, T)` as the host lays it out, with its fields at these offsets.
#[pipeline(shipped = "reduce", T = [u8, u16, u32, u64, i8, i16, i32, i64, f32, f64], LEAST = [true, false])]
pub fn arg_extreme<T: Number, const LEAST: bool>(items: Slice<T>, offsets: [u32; 2]) -> impl Collection<[u64; 2]> {
    Reduce::new(items.enumerate(), Extreme::<LEAST>, move |extreme| {
        let (index, item) = extreme.unwrap_or((0, T::ZERO));
        let bytes = (index as u128) << (8 * offsets[0]) | u128::from(u64::convert(item.to_raw())) << (8 * offsets[1]);
        [bytes as u64, (bytes >> 64) as u64]
    })
}

#[pipeline(shipped = "reduce", T = [u8, u16, u32, u64, f32, f64])]
pub fn count<T: Number>(items: Slice<T>, value: T) -> impl Collection<usize> {
    items.filter(move |&item| item == value).count()
}

#[pipeline(shipped = "reduce", T = [u8, u16, u32, u64, f32, f64])]
pub fn dot<T: Number>(left: Slice<T>, right: Slice<T>) -> impl Collection<T> {
    left.zip(right).map(|(left, right)| left.times(right)).sum()
}

#[pipeline(shipped = "reduce", T = [u8, u16, u32, u64, f32, f64])]
pub fn equals<T: Number>(left: Slice<T>, right: Slice<T>) -> impl Collection<bool> {
    let is_same_len = left.len() == right.len();
    let compared = if is_same_len { left.len() } else { 0 };
    let differences = left.take(compared).zip(right.take(compared)).map(|(left, right)| u32::from(left != right));
    Reduce::new(differences, BitOr, move |differs| is_same_len && differs != Some(1))
}
