//! Reductions into bins on the CPU back end.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::slice;
use std::sync::Mutex;

use devvec_gpu::kernels::bins::ReduceBins;
use devvec_gpu::op::BinaryOp;
use devvec_gpu::source::Source;

use crate::algorithms::tables::{Parts, stride};
use crate::backend::cpu::loops::{self, Block};
use crate::backend::cpu::{self, Address};
use crate::backend::lock;
use crate::buffer::Buffer;
use crate::error::Outcome;
use crate::{Device, Element, Index};

/// Where threads share the bins, those share so many locks.
const LOCKS: usize = 1 << 10;

/// So many bytes of items are sorted by whether their bins have values.
const BLOCK_BYTES: usize = 4096;

/// The first part of the input goes straight to the output. Each of the others has a table, with a bit for each bin that
/// says whether it has a value yet, since an operator need have no identity. Where the initial value can serve as one, every
/// bin starts with that.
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
                let set = if op.may_repeat(initial) { bins } else { 0 };
                (0..set).for_each(|bin| table.add(bin).write(initial));
                bits.write_bytes(if set > 0 { !0 } else { 0 }, words);
                fill(program, part, table, slice::from_raw_parts_mut(bits, words), bins - set)
            }
        })?;
        parts.each_range_of_bins(bins, &|range| {
            for (table, bits) in (1..parts.count()).map(other) {
                for first in range.clone().step_by(64) {
                    let join = |bin| *output.at(bin) = op.apply(*output.at(bin), *table.add(bin));
                    let mut left = *bits.add(first / 64);
                    if left == u64::MAX {
                        (first..range.end.min(first + 64)).for_each(join);
                        continue;
                    }
                    while left != 0 {
                        join(first + left.trailing_zeros() as usize);
                        left &= left - 1;
                    }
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
    mut range: Range<usize>,
    table: *mut T,
    is_set: &mut [u64],
    mut unset: usize,
) {
    let items = |range: Range<usize>| {
        // SAFETY: the positions are among the caller's.
        range.filter_map(|position| program.checked(unsafe { program.source.item_at(position) }))
    };
    let (mut block, len) = (Block::<(usize, T), BLOCK_BYTES>::new(), Block::<(usize, T), BLOCK_BYTES>::LEN);
    // SAFETY: every bin is checked, and is read only once it has a value. A part's items fit the block.
    unsafe {
        let start = block.start();
        let sorted = |place| start.add(place).read();
        let add = |(bin, value)| *table.add(bin) = program.op.apply(*table.add(bin), value);
        // A branch on each item's bit would often be mispredicted. So the first values of bins go to the front of the block,
        // and the others to the back.
        while unset > 0 && !range.is_empty() {
            let (part, mut firsts, mut others) = (range.start..range.end.min(range.start + len), 0, len);
            range.start = part.end;
            for (bin, value) in items(part) {
                loops::prefetch(table.add(bin));
                let (word, bit) = (&mut is_set[bin / 64], 1 << (bin % 64));
                let is_first = *word & bit == 0;
                start.add(select_unpredictable(is_first, firsts, others - 1)).write((bin, value));
                (*word, firsts, others) =
                    (*word | bit, firsts + usize::from(is_first), others - usize::from(!is_first));
            }
            (0..firsts).map(sorted).for_each(|(bin, value)| table.add(bin).write(value));
            (others..len).rev().map(sorted).for_each(add);
            unset -= firsts;
        }
        items(range).for_each(add);
    }
}
