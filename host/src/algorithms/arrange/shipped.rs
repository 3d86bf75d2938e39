//! Moving items of any type. An item is `per_item` units, each the widest that its size and addresses allow, and a
//! thread moves a unit, so that large items coalesce too.

use core::mem::MaybeUninit as Unit;
use core::panic::Location;

use devvec::__gpu::argument::Ready;
use devvec::__gpu::divisor::Divisor;
use devvec::__gpu::indices::AnyIndices;
use devvec::__gpu::kernels::write::for_each_index;
use devvec::__gpu::number::{Index, Primitive};
use devvec::__gpu::search::partition_point;
use devvec::__gpu::{fault, simt};
use devvec::kernel::*;

/// The item that a unit belongs to, and its place there.
#[inline(always)]
fn split(unit: usize, per_item: usize) -> (usize, usize) {
    #[inline(never)]
    fn divide(unit: usize, per_item: usize) -> usize {
        unit.checked_div(per_item).unwrap_or(0)
    }
    let item = if per_item == 1 { unit } else { divide(unit, per_item) };
    (item, unit - item * per_item)
}

/// Gives each item of the output the item of the input that `origin` names, or leaves it if that names none.
///
/// # Safety
/// The input has the items that `origin` names.
#[inline(always)]
unsafe fn pull<'a, U: Element>(
    input: Slice<'a, U>,
    per_item: usize,
    output: SliceMut<'a, U>,
    origin: impl Fn(usize) -> Option<usize> + Sync,
) -> impl Action {
    for_each_index(output.len(), move |unit| {
        let (item, place) = split(unit, per_item);
        if let Some(origin) = origin(item) {
            // SAFETY: passed on to the caller, and each unit of the output has one thread.
            unsafe { simt::store(output.as_ptr().add(unit), simt::load(input.as_ptr().add(origin * per_item + place))) }
        }
    })
}

#[pipeline(shipped = "arrange", I = [u32, u64, i32, i64])]
pub fn check_indices<I: Index>(indices: Slice<I>, len: usize) -> impl Reduction<usize> {
    indices.map(move |index| fault::checked(index, len, Location::caller())).count()
}

#[pipeline(shipped = "arrange", U = [Unit<u8>, Unit<u16>, Unit<u32>, Unit<u64>, Unit<u128>])]
pub fn gather<U: Element>(
    input: Slice<U>,
    len: usize,
    per_item: usize,
    indices: Ready<AnyIndices<'_>>,
    output: SliceMut<U>,
) -> impl Action {
    // SAFETY: the caller gives an index for each item of the output, and the input's length, which each is checked against.
    unsafe { pull(input, per_item, output, move |item| Some(indices.0.get_below(item, len))) }
}

/// A gather that cannot fault, so that its call does not wait.
#[pipeline(shipped = "arrange", I = [u32, u64], U = [Unit<u8>, Unit<u16>, Unit<u32>, Unit<u64>, Unit<u128>])]
pub fn permute<I: Index, U: Element>(input: Slice<U>, indices: Slice<I>, output: SliceMut<U>) -> impl Action {
    // SAFETY: the caller gives indices into the input.
    indices.map(move |index| unsafe { simt::load(input.as_ptr().add(index.position())) }).write_to(output)
}

/// [`permute`] for items of several units.
#[pipeline(shipped = "arrange", I = [u32, u64], U = [Unit<u8>, Unit<u16>, Unit<u32>, Unit<u64>, Unit<u128>])]
pub fn permute_units<I: Index, U: Element>(
    input: Slice<U>,
    per_item: Divisor,
    indices: Slice<I>,
    output: SliceMut<U>,
) -> impl Action {
    // SAFETY: the caller gives an index into the input for each item of the output.
    let unit_at = move |unit| unsafe {
        let (item, _) = per_item.divide(unit);
        let moved_by = simt::load(indices.as_ptr().add(item)).position().wrapping_sub(item);
        simt::load(input.as_ptr().add(moved_by.wrapping_mul(per_item.get()).wrapping_add(unit)))
    };
    from_fn(output.len(), unit_at).write_to(output)
}

/// Copies indices into `len` items, and checks them.
#[pipeline(shipped = "arrange", W = [u32, u64])]
pub fn copy_indices<W: Integer>(indices: Ready<AnyIndices<'_>>, len: usize) -> impl Collection<W> {
    // SAFETY: each position is below the count.
    from_fn(indices.0.count(), move |position| W::convert(unsafe { indices.0.get_below(position, len) })).collect()
}

/// [`elect`] for indices that need no check.
#[pipeline(shipped = "arrange")]
pub fn elect_checked(indices: Indices<'_>, writers: SliceMut<usize>) -> impl Action {
    range(0..indices.len()).scatter_to(indices, writers)
}

/// Each index whose position was elected, and the greatest number in place of the others.
#[pipeline(shipped = "arrange", W = [u32, u64])]
pub fn elected<W: Integer>(indices: Indices<'_>, writers: Slice<usize>) -> impl Collection<W> {
    let kept = |(position, (writer, index))| W::convert(if writer == position { index } else { usize::MAX });
    writers.gather(indices).zip(indices).enumerate().map(kept).collect()
}

/// Writes each item to its target, unless that is the greatest number.
#[pipeline(shipped = "arrange", I = [u32, u64], U = [Unit<u8>, Unit<u16>, Unit<u32>, Unit<u64>, Unit<u128>])]
pub fn push<I: Index, U: Element>(
    input: Slice<U>,
    per_item: Divisor,
    targets: Slice<I>,
    output: SliceMut<U>,
) -> impl Action {
    range(0..input.len()).for_each(move |unit| {
        let (item, place) = per_item.divide(unit);
        // SAFETY: the caller gives a target for each item, and those that count are distinct and inside the output.
        unsafe {
            let (target, bits) = (simt::load(targets.as_ptr().add(item)), simt::load(input.as_ptr().add(unit)));
            if target != I::max_value() {
                simt::store(output.as_ptr().add(target.position() * per_item.get() + place), bits);
            }
        }
    })
}

#[pipeline(shipped = "arrange", I = [u32, u64, i32, i64], U = [Unit<u8>, Unit<u16>, Unit<u32>, Unit<u64>])]
pub fn scatter<I: Index, U: Element>(input: Slice<U>, indices: Slice<I>, output: SliceMut<U>) -> impl Action {
    indices.zip(input).scatter(output)
}

/// Tells each item of an output one of the positions that have its index.
#[pipeline(shipped = "arrange", I = [u32, u64, i32, i64])]
pub fn elect<I: Index>(indices: Slice<I>, writers: SliceMut<usize>) -> impl Action {
    indices.enumerate().map(|(position, index)| (index, position)).scatter(writers)
}

#[pipeline(shipped = "arrange", U = [Unit<u8>, Unit<u16>, Unit<u32>, Unit<u64>, Unit<u128>])]
pub fn scatter_elected<U: Element>(
    input: Slice<U>,
    per_item: usize,
    writers: Slice<usize>,
    output: SliceMut<U>,
) -> impl Action {
    // SAFETY: the caller gives what `elect` made of a vector of `usize::MAX`, for indices as many as the input's items.
    unsafe { pull(input, per_item, output, move |item| writers.get(item).filter(|&writer| writer != usize::MAX)) }
}

#[pipeline(shipped = "arrange", U = [Unit<u8>, Unit<u16>, Unit<u32>, Unit<u64>, Unit<u128>])]
pub fn shuffle<U: Element>(
    input: Slice<U>,
    len: usize,
    per_item: usize,
    random: Random,
    output: SliceMut<U>,
) -> impl Action {
    // SAFETY: the caller gives the length of both, and the permutation keeps below it.
    unsafe { pull(input, per_item, output, move |item| Some(random.permuted(item, len))) }
}

/// `ends` are the inclusive sums of the counts.
#[pipeline(shipped = "arrange", U = [Unit<u8>, Unit<u16>, Unit<u32>, Unit<u64>, Unit<u128>])]
pub fn expand<U: Element>(input: Slice<U>, per_item: usize, ends: Slice<u64>, output: SliceMut<U>) -> impl Action {
    let origin = move |item: usize| partition_point(0..ends.len() - 1, |index| ends.get(index) <= Some(item as u64));
    // SAFETY: the caller gives an end for each item of the input, of which there is at least one.
    unsafe { pull(input, per_item, output, move |item| Some(origin(item))) }
}

/// Swaps each item of one slice with that of the other, counted from the end if `is_mirrored`.
#[pipeline(shipped = "arrange", U = [Unit<u8>, Unit<u16>, Unit<u32>, Unit<u64>, Unit<u128>])]
pub fn swap<U: Element>(left: SliceMut<U>, right: SliceMut<U>, per_item: usize, is_mirrored: bool) -> impl Action {
    for_each_index(left.len().min(right.len()), move |unit| {
        let (item, place) = split(unit, per_item);
        let other = if is_mirrored { right.len() - (item + 1) * per_item + place } else { unit };
        // SAFETY: the caller gives whole items, so both units are inside, and each has one thread.
        unsafe {
            let (here, there) = (left.as_ptr().add(unit), right.as_ptr().add(other));
            let units = (simt::load(here), simt::load(there));
            simt::store(here, units.1);
            simt::store(there, units.0);
        }
    })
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
    items.update(move |item| if item == old { new } else { item })
}
