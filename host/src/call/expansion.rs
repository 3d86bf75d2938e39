//! The host half of `kernels::expand`: what comes before a program that reads a `flat_map`, and gives it its positions.

use std::ptr;

use devvec_gpu::kernels::expand::{BOUNDS, LIST, Plan, SHARED_BYTES, TABULATE, Totals};
use devvec_gpu::program::Program;
use devvec_gpu::source::{Entry, Expansion, Group};

use super::Gpu;
use crate::backend::Grid;
use crate::backend::cpu::{self, Address};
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
            gpu.launch(LIST, Grid { blocks, threads, shared: SHARED_BYTES }, plan)?;
            plan.totals = gpu.receive()?;
        }
        let (table, outputs) = (Table::new(entries, plan.totals[1])?, plan.totals[1]);
        if outputs > 0 {
            let blocks = Group::count(outputs).div_ceil(threads as usize);
            gpu.launch(
                TABULATE,
                Grid { blocks, threads, shared: SHARED_BYTES },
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
    let entries = Address(buffer.start::<Entry<E::Item>>());
    // SAFETY: a chunk lists at most as many entries as it has inputs, in its own part of the buffer. They then only move
    // down, over entries that have moved already. Each group is in one chunk.
    unsafe {
        // Until the chunks have been joined, an entry's offset is its count.
        let listed = cpu::map_chunks(inputs, |_, chunk| {
            let (start, counted) = (chunk.start, chunk.filter_map(|position| expansion.counted(position)));
            start..counted.fold(start, |end, (item, offset)| {
                entries.at(end).write(Entry { offset, item });
                end + 1
            })
        })?;
        let [mut count, mut outputs] = [0usize; 2];
        for Entry { offset: own, item } in listed.iter().cloned().flatten().map(|index| entries.at(index).read()) {
            entries.at(count).write(Entry { offset: outputs, item });
            (count, outputs) = (count + 1, outputs.saturating_add(own));
        }
        let table = Table::new(buffer, outputs)?;
        let groups = Address(table.groups.start::<Group>());
        cpu::each_chunk(Group::count(outputs), &|_, chunk| {
            chunk.for_each(|number| groups.at(number).write(Group::at(number, entries.at(0), count)));
        })?;
        expansion.bind(groups.at(0), outputs);
        Ok(table)
    }
}
