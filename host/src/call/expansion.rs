//! The host half of `kernels::expand`: what comes before a program that reads a `flat_map`, and gives it its positions.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

use devvec_gpu::kernels::expand::{BOUNDS, LIST, Plan, SHARED_BYTES, TABULATE, Totals};
use devvec_gpu::program::Program;
use devvec_gpu::source::{Entry, Expansion, Group};

use super::Gpu;
use crate::backend::GridSize;
use crate::backend::cpu::{self, Address, loops};
use crate::buffer::Buffer;
use crate::error::Outcome;
use crate::{Device, Error, Result};

/// The entries and their table, which must be kept while the program runs.
pub struct Table {
    _entries: Buffer,
    groups: Buffer,
}

impl Table {
    fn new(entries: Buffer, outputs: usize) -> Result<Self> {
        if outputs > isize::MAX as usize {
            return Err(Error::invalid("the counts of a `flat_map` add up to more than isize::MAX"));
        }
        Ok(Self { groups: Buffer::new::<Group>(entries.device(), Group::count(outputs))?, _entries: entries })
    }
}

/// # Safety
/// The program has passed its check, and this is its hold on the GPU.
#[inline]
pub unsafe fn on_gpu<P: Program>(program: &mut P, gpu: &mut Gpu) -> Outcome<Option<Table>> {
    if const { P::EXPANSION.is_none() } {
        return Ok(None);
    }
    // SAFETY: the two functions have the same conditions.
    let table = program.expansion().map(|expansion| unsafe { launch(expansion, gpu) }).transpose()?;
    gpu.bind(table.as_ref().map_or(ptr::null(), |table| table.groups.start()), program.extent());
    Ok(table)
}

unsafe fn launch<E: Expansion>(expansion: &mut E, gpu: &mut Gpu) -> Outcome<Table> {
    let (inputs, threads) = (expansion.inputs(), BOUNDS.threads);
    let entries = Buffer::new::<Entry<E::Item>>(gpu.device(), inputs)?;
    // Large tiles keep the waits for the scanner rare. Small inputs take smaller ones, so that every multiprocessor has several.
    let rows = (inputs / (8 * threads as usize * gpu.multiprocessors())).clamp(1, E::ROWS);
    let tiles = inputs.div_ceil(rows * threads as usize);
    let ((scanner, blocks), result) = (gpu.scanner::<Totals>(tiles)?, gpu.mailbox());
    let mut plan =
        Plan::<E::Item> { scanner, rows, entries: entries.start(), result, totals: [0; 2], table: ptr::null_mut() };
    gpu.bind(ptr::null(), [inputs, 0]);
    // SAFETY: there is a block for each tile and room for its entries, and then a thread and room for each group.
    unsafe {
        if tiles > 0 {
            gpu.launch(LIST, GridSize { blocks, threads, shared: SHARED_BYTES }, plan)?;
            plan.totals = gpu.receive()?;
        }
        let (table, outputs) = (Table::new(entries, plan.totals[1])?, plan.totals[1]);
        if outputs > 0 {
            let blocks = Group::count(outputs).div_ceil(threads as usize);
            gpu.launch(
                TABULATE,
                GridSize { blocks, threads, shared: SHARED_BYTES },
                Plan { table: table.groups.start(), ..plan },
            )?;
        }
        expansion.bind(table.groups.start(), outputs);
        Ok(table)
    }
}

/// # Safety
/// The program has passed its check, and its slices are the host's.
#[inline]
pub unsafe fn on_cpu<P: Program>(program: &mut P, device: &Device) -> Outcome<Option<Table>> {
    if const { P::EXPANSION.is_none() } {
        return Ok(None);
    }
    // SAFETY: the two functions have the same conditions.
    program.expansion().map(|expansion| unsafe { tabulate(expansion, device) }).transpose()
}

unsafe fn tabulate<E: Expansion>(expansion: &mut E, device: &Device) -> Outcome<Table> {
    let inputs = expansion.inputs();
    let buffer = Buffer::new::<Entry<E::Item>>(device, inputs)?;
    let listed = Address(buffer.start::<Entry<E::Item>>());
    // SAFETY: a chunk lists at most as many entries as it has inputs, in its own part of the buffer. They then move to their
    // own part of another, or else in order and only down, over entries that have moved already. Each group is in one chunk.
    unsafe {
        // Until the chunks have been joined, an entry's offset is its count.
        let mut starts = cpu::map_chunks(inputs, |_, chunk| {
            loops::hoisted(&*expansion, &Address(listed.at(chunk.start)), |expansion, own| {
                // Something is written either way, for the next entry to cover, since a branch would often be mispredicted.
                chunk.map(|position| expansion.counted(position)).fold([0usize; 2], |[count, outputs], counted| {
                    let entry = counted
                        .map_or(MaybeUninit::uninit(), |(item, offset)| MaybeUninit::new(Entry { offset, item }));
                    own.at(count).cast::<MaybeUninit<_>>().write(entry);
                    [
                        count + usize::from(counted.is_some()),
                        outputs.saturating_add(counted.map_or(0, |counted| counted.1)),
                    ]
                })
            })
        })?;
        let [count, outputs] = starts.iter_mut().fold([0usize; 2], |before, start| {
            let own = std::mem::replace(start, before);
            [before[0] + own[0], before[1].saturating_add(own[1])]
        });
        let mut table = Table::new(buffer, outputs)?;
        let joined = Buffer::spare::<Entry<E::Item>>(device, count);
        let (entries, starts) = (joined.as_ref().map_or(listed, |joined| Address(joined.start())), &*starts);
        let join = |number: usize, chunk: Range<usize>| {
            let ([first, mut offset], from, to) = (starts[number], listed.at(chunk.start), entries.at(0));
            for place in 0..starts.get(number + 1).map_or(count, |next| next[0]) - first {
                let Entry { offset: own, item } = from.add(place).read();
                to.add(first + place).write(Entry { offset, item });
                offset += own;
            }
        };
        match joined {
            Some(joined) => cpu::each_chunk(inputs, &join).map(|()| table._entries = joined)?,
            None => cpu::chunks(inputs).enumerate().for_each(|(number, chunk)| join(number, chunk)),
        }
        let groups = Address(table.groups.start::<Group>());
        groups.at(0).write(Group::at(0, entries.at(0), count));
        cpu::each_chunk(Group::count(outputs) - 1, &|_, chunk| group(chunk, groups.at(1), entries.at(0), count))?;
        expansion.bind(groups.at(0), outputs);
        Ok(table)
    }
}

/// Writes a range of the groups that follow a table's first. One search finds the entry that they start at.
///
/// # Safety
/// There are `count` entries, whose offsets rise from zero, and their outputs have these groups, which are this thread's.
unsafe fn group<T>(numbers: Range<usize>, groups: *mut Group, entries: *const Entry<T>, count: usize) {
    // SAFETY: only indices below the count are read.
    unsafe {
        let mut next = Entry::find(entries, count, numbers.start * Group::LEN) + 1;
        for number in numbers {
            let (mut first, mut heads) = (next - 1, 0);
            while next < count
                && let distance @ ..Group::LEN = (*entries.add(next)).offset - number * Group::LEN
            {
                (next, heads) = (next + 1, heads | 1 << distance);
            }
            // An entry that starts with the group is its first, and no head.
            first += (heads & 1) as usize;
            groups.add(number).write(Group { first, heads: heads & !1 });
        }
    }
}
