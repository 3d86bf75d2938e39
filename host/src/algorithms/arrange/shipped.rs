//! Moving items of any type, and rewriting numbers. An item that is moved is one or more units, each the widest that its
//! size and addresses allow.

use core::mem::MaybeUninit as Unit;

use devvec::__gpu::argument::Ready;
use devvec::__gpu::indices::AnyIndices;
use devvec::__gpu::kernels::scatter::Claims;
use devvec::__gpu::kernels::transfer::{Transfer, Work};
use devvec::__gpu::machine;
use devvec::__gpu::number::{Index, Primitive};
use devvec::__gpu::search::partition_point;
use devvec::__gpu::sink::Sparse;
use devvec::kernel::*;

mod routes;

pub use routes::Bound;
#[cfg(not(target_arch = "nvptx64"))]
pub use routes::GROUP;
use routes::{Expanding, Gathering, Scattering, Swapping};

/// If `CHECKS`, each index is checked as it is used, and also beforehand if the work says so. If not, the call does not wait.
#[pipeline(shipped = "arrange", I = [u32, u64], U = [Unit<u8>, Unit<u16>, Unit<u32>, Unit<u64>, Unit<u128>], IS_WHOLE = [true, false], CHECKS = [true, false])]
pub fn gather<I: Index, U: Element, const IS_WHOLE: bool, const CHECKS: bool>(
    input: Slice<U>,
    indices: Slice<I>,
    bound: Bound,
    output: SliceMut<U>,
    work: Work,
) -> impl Action {
    // SAFETY: the caller gives an index for each item of the output, and the input's length as their bound, which they keep
    // below unless they are checked.
    unsafe { Transfer::<_, _, IS_WHOLE>::new(input.as_ptr(), output, Gathering::<_, CHECKS> { indices, bound }, work) }
}

/// The inspection marks as `losers` all but one of the positions that have the same index, and those are left out.
#[pipeline(shipped = "arrange", I = [u32, u64], U = [Unit<u8>, Unit<u16>, Unit<u32>, Unit<u64>, Unit<u128>], IS_WHOLE = [true, false])]
pub fn scatter_units<I: Index, U: Element, const IS_WHOLE: bool>(
    input: Slice<U>,
    indices: Slice<I>,
    bound: Bound,
    claims: Slice<u32>,
    losers: Slice<u32>,
    output: SliceMut<U>,
    work: Work,
) -> impl Action {
    let (claims, losers) = (Claims(claims.as_ptr().cast_mut()), Claims(losers.as_ptr().cast_mut()));
    // SAFETY: the caller gives an index for each item of the input, and the output's length as their bound. The losers are
    // those of an earlier inspection, or else this call has one, with zeros in both bitmaps, which nothing else uses.
    unsafe {
        Transfer::<_, _, IS_WHOLE>::new(input.as_ptr(), output, Scattering { indices, bound, claims, losers }, work)
    }
}

#[pipeline(shipped = "arrange", I = [u32, u64, i32, i64], U = [Unit<u8>, Unit<u16>, Unit<u32>, Unit<u64>])]
pub fn scatter<I: Index, U: Element>(input: Slice<U>, indices: Slice<I>, output: SliceMut<U>) -> impl Action {
    indices.zip(input).scatter(output)
}

/// Copies indices into `len` items, and checks them.
#[pipeline(shipped = "arrange", W = [u32, u64])]
pub fn copy_indices<W: Integer>(indices: Ready<AnyIndices<'_>>, len: usize) -> impl Collection<W> {
    // SAFETY: each position is below the count.
    from_fn(indices.0.count(), move |position| W::convert(unsafe { indices.0.get_below(position, len) })).collect()
}

#[pipeline(shipped = "arrange", U = [Unit<u8>, Unit<u16>, Unit<u32>, Unit<u64>, Unit<u128>])]
pub fn shuffle<U: Element>(input: Slice<U>, work: Work, random: Random, output: SliceMut<U>) -> impl Action {
    // The permutation takes so many instructions that a thread has few units, and so few copies of it.
    devvec::__gpu::kernels::write::for_each_index(output.len(), move |unit| {
        let (item, place) = work.per_item.divide(unit);
        let origin = random.permuted(item, work.moved) * work.per_item.get() + place;
        // SAFETY: the caller gives the number of items in both, which the permutation keeps below. A unit has one thread.
        unsafe { machine::store(output.as_ptr().add(unit), machine::load(input.as_ptr().add(origin))) }
    })
}

/// The inclusive sums of the counts. They stay at the greatest number from an overflow or a negative count on.
#[pipeline(shipped = "arrange", I = [u32, u64, i32, i64])]
pub fn ends<I: Index>(counts: Slice<I>) -> impl Collection<u64> {
    counts
        .map(|count| if count < I::ZERO { u64::MAX } else { count.position() as u64 })
        .inclusive_scan(u64::saturating_add)
}

/// The origin of the first of each `group_len` items of an expansion, and that of its last item.
#[pipeline(shipped = "arrange")]
pub fn group_origins(ends: Slice<u64>, len: usize, group_len: usize) -> impl Collection<usize> {
    let origin = move |item: usize| partition_point(0..ends.len() - 1, |index| ends.get(index) <= Some(item as u64));
    // A divisor that could be zero would make this a kernel that can fault, for which the host waits.
    from_fn(len.div_ceil(group_len.max(1)) + 1, move |group| origin((group * group_len).min(len - 1))).collect()
}

#[pipeline(shipped = "arrange", U = [Unit<u8>, Unit<u16>, Unit<u32>, Unit<u64>, Unit<u128>], IS_WHOLE = [true, false])]
pub fn expand<U: Element, const IS_WHOLE: bool>(
    input: Slice<U>,
    ends: Slice<u64>,
    origins: Slice<usize>,
    output: SliceMut<U>,
    work: Work,
) -> impl Action {
    // SAFETY: the caller gives an end for each item of the input, and their `group_origins` for the output's length.
    unsafe { Transfer::<_, _, IS_WHOLE>::new(input.as_ptr(), output, Expanding { ends, origins }, work) }
}

/// Swaps each item of one slice with that of the other, counted from the end if `is_mirrored`.
#[pipeline(shipped = "arrange", U = [Unit<u8>, Unit<u16>, Unit<u32>, Unit<u64>, Unit<u128>], IS_WHOLE = [true, false])]
pub fn swap<U: Element, const IS_WHOLE: bool>(
    left: SliceMut<U>,
    right: SliceMut<U>,
    is_mirrored: bool,
    work: Work,
) -> impl Action {
    // SAFETY: the caller gives the number of items in both.
    unsafe { Transfer::<_, _, IS_WHOLE>::new(left.as_ptr(), right, Swapping { len: work.moved, is_mirrored }, work) }
}

/// `start + step * index`, for floats rounded once.
#[inline(always)]
fn term<T: Number>(start: T, step: T, index: usize) -> T {
    if !T::IS_FLOAT {
        return start.plus(step.times(T::convert(index)));
    }
    let (start, step, index) = (f64::convert(start), f64::convert(step), index as f64);
    // An exact product needs no fused multiply-add, which is a call on the host.
    let is_exact = !cfg!(target_arch = "nvptx64") && size_of::<T>() == 4 && index < (1 << 29) as f64;
    let mut term = if is_exact { step * index + start } else { FloatMath::mul_add(step, index, start) };
    // An `f64` halfway between two `f32`s may have been rounded to there, so what it lost decides which is nearer.
    if size_of::<T>() == 4 && term.to_bits() << 35 == 1 << 63 {
        let lost = match start.abs() > (step * index).abs() {
            true => FloatMath::mul_add(step, index, start - term),
            false => FloatMath::mul_add(step, index, -term) + start,
        };
        term += if lost == 0.0 { 0.0 } else { (term * f64::EPSILON).copysign(lost) };
    }
    T::convert(term)
}

#[pipeline(shipped = "arrange", T = [u8, u16, u32, u64, f32, f64])]
pub fn sequence<T: Number>(output: SliceMut<T>, start: T, step: T) -> impl Action {
    range(0..output.len()).map(move |index| term(start, step, index)).write_to(output)
}

#[pipeline(shipped = "arrange", T = [u8, u16, u32, u64, f32, f64])]
pub fn replace<T: Number>(items: SliceMut<T>, old: T, new: T) -> impl Action {
    let replaced = move |item| if item == old { (true, new) } else { (false, item) };
    // SAFETY: a write reads each position on the thread that then writes it.
    unsafe { items.alias() }.map(replaced).write_to(Sparse(items))
}
