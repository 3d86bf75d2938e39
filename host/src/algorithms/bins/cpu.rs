//! Reductions into bins on the CPU back end.

use std::ops::Range;
use std::slice;
use std::sync::Mutex;

use devvec_gpu::kernels::bins::ReduceBins;
use devvec_gpu::op::BinaryOp;
use devvec_gpu::source::Source;

use crate::algorithms::tables::{Parts, stride};
use crate::backend::cpu::{self, Address};
use crate::backend::lock;
use crate::buffer::Buffer;
use crate::error::Outcome;
use crate::{Device, Element, Index};

/// Where threads share the bins, those share so many locks.
const LOCKS: usize = 1 << 10;

/// The first part of the input goes straight to the output. Each of the others has a table, with a bit for each bin that
/// says whether it has a value yet, since an operator need have no identity.
///
/// # Safety
/// The program has passed its check, and the output has room for its bins.
pub unsafe fn reduce_bins<S: Source<Item = (I, T)>, I: Index, T: Element, O: BinaryOp<T>>(
    program: &ReduceBins<S, T, O>,
    device: &Device,
    output: Address<T>,
) -> Outcome<()> {
    let (&ReduceBins { bins, initial, ref op, .. }, len) = (program, program.source.positions());
    let (words, table_stride, bits_stride) = (bins.div_ceil(64), stride::<T>(bins), stride::<u64>(bins.div_ceil(64)));
    let room = Parts::new(len, bins).and_then(|parts| {
        let others = parts.count().saturating_sub(1);
        let tables = Buffer::spare::<T>(device, table_stride.checked_mul(others)?)?;
        Some((parts, tables, Buffer::spare::<u64>(device, bits_stride * others)?))
    });
    // SAFETY: every bin is checked. One of the output is set first, and then used by one thread at a time: under its lock,
    // by the first part, or in its range. A table and its bits are one part's, and only bins with a bit are read.
    unsafe {
        cpu::each_piece(bins, size_of::<T>(), &|piece| piece.for_each(|bin| output.at(bin).write(initial)));
        let Some((parts, tables, bits)) = room else {
            let locks = [const { Mutex::new(()) }; LOCKS];
            return cpu::each_chunk(len, &|_, chunk| {
                for (bin, value) in chunk.filter_map(|position| program.checked(program.source.item_at(position))) {
                    let _held = lock(&locks[bin % LOCKS]);
                    *output.at(bin) = op.apply(*output.at(bin), value);
                }
            });
        };
        let (tables, bits) = (Address(tables.start::<T>()), Address(bits.start::<u64>()));
        let other = |part: usize| (tables.at((part - 1) * table_stride), bits.at((part - 1) * bits_stride));
        parts.each(&|number, part| match number {
            0 => fill(program, part, output.at(0), &mut [], 0),
            _ => {
                let (table, bits) = other(number);
                bits.write_bytes(0, words);
                fill(program, part, table, slice::from_raw_parts_mut(bits, words), bins)
            }
        })?;
        parts.each_range_of_bins(bins, &|range| {
            for (table, bits) in (1..parts.count()).map(other) {
                for bin in range.clone().filter(|bin| *bits.add(bin / 64) >> (bin % 64) & 1 == 1) {
                    *output.at(bin) = op.apply(*output.at(bin), *table.add(bin));
                }
            }
        })
    }
}

/// Reduces a range into a table, of which `unset` bins have no value. The others have their bit in `is_set`, if any is unset.
///
/// # Safety
/// The program has passed its check and has these positions, and the table has its bins.
#[inline(never)]
unsafe fn fill<S: Source<Item = (I, T)>, I: Index, T: Element, O: BinaryOp<T>>(
    program: &ReduceBins<S, T, O>,
    range: Range<usize>,
    table: *mut T,
    is_set: &mut [u64],
    mut unset: usize,
) {
    // SAFETY: every bin is checked, and is read only once it has a value.
    unsafe {
        let mut items = range.filter_map(|position| program.checked(program.source.item_at(position)));
        let add = |(bin, value)| *table.add(bin) = program.op.apply(*table.add(bin), value);
        while unset > 0
            && let Some((bin, value)) = items.next()
        {
            let (word, bit) = (&mut is_set[bin / 64], 1 << (bin % 64));
            if *word & bit == 0 {
                table.add(bin).write(value);
                (*word, unset) = (*word | bit, unset - 1);
            } else {
                add((bin, value));
            }
        }
        items.for_each(add);
    }
}
