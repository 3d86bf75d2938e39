//! The kernels of a map. Most know a slot's layout only at run time, so that they serve any keys and values, which they move in units.

use core::mem::MaybeUninit as Unit;

use devvec::__gpu::argument::Ready;
use devvec::__gpu::divisor::Divisor;
use devvec::__gpu::hash::map::{Slots, read_tag};
use devvec::__gpu::hash::option::OptionUnits;
use devvec::__gpu::kernels::group::merge::NO_SLOT;
use devvec::__gpu::machine::atomic::narrow;
use devvec::__gpu::machine::{self, Address};
use devvec::__gpu::number::Primitive;
use devvec::kernel::*;

/// A run of units in a slot, or in a row of a result.
#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct Field {
    pub start: usize,
    pub len: usize,
}

/// The slot of each word that is its own key.
#[pipeline(shipped = "hash_map", W = [u32, u64])]
pub fn locate<W: Integer>(words: Slice<W>, table: Ready<Slots<'_>>, stride: Divisor) -> impl Collection<usize> {
    let Ready(table) = table;
    let number = move |slot: *const u8| stride.divide(slot.addr() - table.bytes.as_ptr().addr()).0;
    // SAFETY: the caller gives words of the size of the table's tags.
    words
        .map(move |word| unsafe { table.find(u64::convert(word), size_of::<W>(), |_| true) }.map_or(NO_SLOT, number))
        .collect()
}

/// For a table whose slots have the size of those of a map to `U`s.
#[pipeline(shipped = "hash_map", (W, U) = [(u32, ()), (u32, u32), (u32, u64), (u64, ()), (u64, u64)])]
pub fn contains<W: HashKey, U: Element>(words: Slice<W>, map: Ready<MapView<'_, W, Unit<U>>>) -> impl Collection<bool> {
    words.map(move |word| map.0.contains(word)).collect()
}

#[pipeline(shipped = "hash_map")]
pub fn are_slots(slots: Slice<usize>) -> impl Collection<bool> {
    slots.map(|slot| slot != NO_SLOT).collect()
}

/// Looks up values that are one unit.
#[pipeline(shipped = "hash_map", W = [u32, u64], U = [u32, u64])]
pub fn get<W: HashKey, U: Element>(
    words: Slice<W>,
    map: Ready<MapView<'_, W, Unit<U>>>,
    option: OptionUnits<U>,
) -> impl Collection<[Unit<U>; 2]> {
    words.map(move |word| option.of(map.0.get(word))).collect()
}

/// Looks up positions. A key that is not there gets the greatest number.
#[pipeline(shipped = "hash_map", W = [u32, u64], (I, P) = [(u32, u32), (u32, u64), (u64, u64)])]
pub fn positions<W: HashKey, I: Integer, P: Integer>(
    words: Slice<W>,
    map: Ready<MapView<'_, W, I>>,
) -> impl Collection<P> {
    words.map(move |word| map.0.get(word).map_or(P::max_value(), P::convert)).collect()
}

/// Writes each payload to its slot in `slots`, or where that has none, to an empty slot with its word.
///
/// If `repeats` has a word, equal words are equal keys. One that comes twice then sets it, and the table is not to be used.
#[pipeline(shipped = "hash_map", W = [u32, u64], U = [Unit<u8>, Unit<u32>, Unit<u64>])]
pub fn place<W: Integer, U: Element>(
    words: Slice<W>,
    payloads: Slice<U>,
    payload: Field,
    slots: Slice<usize>,
    table: Ready<Slots<'_>>,
    repeats: Slice<u32>,
) -> impl Action {
    // SAFETY: the caller gives a payload for each word, and a table that is this call's alone, with room for all of them. Its
    // `slots` differ. So a payload is written by one thread. The flag is only written atomically.
    words.enumerate().for_each(move |(row, word)| unsafe {
        let (table, is_wide, flag) = (&table.0, size_of::<W>() == 8, repeats.as_ptr().cast_mut());
        // This load may be stale, which only puts off the end of work that is in vain.
        if !repeats.is_empty() && machine::load_racy::<u32, u32>(flag) != 0 {
            return;
        }
        let from = payloads.as_ptr().add(row * payload.len);
        // A slot of 8 bytes gets its payload along with its tag, which saves a trip to memory.
        let is_whole = !is_wide && size_of::<U>() == 4 && table.stride == 8;
        let high = if is_whole { u64::from(machine::freeze(machine::load(from.cast()))) << 32 } else { 0 };
        let mask = if is_wide { u64::MAX } else { u32::MAX.into() };
        let known = slots.get(row).filter(|&slot| slot != NO_SLOT);
        let slot = match known {
            Some(slot) => Some(table.bytes.as_ptr().add(slot * table.stride).cast_mut()),
            None => table.probe((u64::convert(word), is_wide), 1, |slot, tag| {
                match machine::compare_and_swap(Address::Global(slot), is_wide | is_whole, [0, high | tag], false) {
                    0 => Some(Some(slot)),
                    seen => (seen & mask == tag && !repeats.is_empty()).then_some(None),
                }
            }),
        };
        let Some(slot) = slot else { return narrow::store(Address::Global(flag), 1, false) };
        let (to, mut unit) = (slot.cast::<U>().add(payload.start), usize::from(is_whole & known.is_none()));
        while unit < payload.len {
            machine::store(to.add(unit), machine::load(from.add(unit)));
            unit += machine::rolled(1) as usize;
        }
    })
}

/// The numbers of the slots that have entries, but for those that have a byte in `dropped`.
#[pipeline(shipped = "hash_map", W = [u32, u64])]
pub fn full_slots<W: Integer>(table: Ready<Slots<'_>>, dropped: Slice<u8>) -> impl Collection<usize> {
    let Slots { bytes, len, stride, .. } = table.0;
    // SAFETY: each slot starts with a tag, which the caller gives the size of.
    let is_full = move |slot: usize| unsafe { read_tag(bytes.as_ptr().add(slot * stride), size_of::<W>()) } != 0;
    range(0..len + usize::from(len > 0)).filter(move |&slot| is_full(slot) & (dropped.get(slot) != Some(1))).collect()
}

/// Sets the byte of each of these slots.
#[pipeline(shipped = "hash_map")]
pub fn mark(slots: Slice<usize>, marks: SliceMut<u8>) -> impl Action {
    slots.filter(|&slot| slot != NO_SLOT).map(|slot| (slot, 1)).scatter(marks)
}

/// Makes a row of `per_row` units for each of `slots`. One below `limit` gives the second row of `blanks`, with a field of the slot at
/// `at`. Any other gives the first. Without blanks, they are zeros.
#[pipeline(shipped = "hash_map", U = [Unit<u8>, Unit<u32>, Unit<u64>])]
#[allow(clippy::too_many_arguments)]
pub fn fetch<U: Element>(
    table: Ready<Slots<'_>>,
    slots: Slice<usize>,
    limit: usize,
    field: Field,
    at: usize,
    per_row: Divisor,
    blanks: Slice<U>,
) -> impl Collection<U> {
    // SAFETY: the caller gives a limit that is at most past the side slot, and a field that is inside a slot. Any bits are a unit.
    let unit = move |unit| unsafe {
        let (row, place) = per_row.divide(unit);
        let slot = machine::load(slots.as_ptr().add(row));
        match place.wrapping_sub(at) {
            inside if (slot < limit) & (inside < field.len) => {
                machine::load(table.0.bytes.as_ptr().add(slot * table.0.stride).cast::<U>().add(field.start + inside))
            }
            _ => blanks.get(usize::from(slot < limit) * per_row.get() + place).unwrap_or(core::mem::zeroed()),
        }
    };
    from_fn(slots.len() * per_row.get(), unit).collect()
}
