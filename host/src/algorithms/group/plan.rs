//! The host half of `kernels::group`.

use std::mem::MaybeUninit;
use std::ptr;

use devvec_gpu::hash::Seed;
use devvec_gpu::hash::key::Rule;
use devvec_gpu::kernel::Aggregate;
use devvec_gpu::kernels::group::sample::{self, Tally};
use devvec_gpu::kernels::group::table::{Size, Table};
use devvec_gpu::kernels::group::{
    AGGREGATE, AGGREGATE_PARTS, Counters, EXTRACT, GroupBy, PARTITION, ROWS, Rows, Runs, SAMPLE, Work, append, pass,
};
use devvec_gpu::source::Source;

use super::estimate::Estimate;
use super::partition::Counted;
use super::parts::Parts;
use super::tuning::{self, Tuning, Way};
use super::{MOST_PROBES, cpu, seeds, too_many_collisions};
use crate::algorithms::radix::methods::sort_pairs_into;
use crate::backend::{ALIGNMENT, GridSize};
use crate::buffer::{Buffer, bytes_of};
use crate::call::{Gpu, Outputs, Produce};
use crate::error::{Outcome, Stop};
use crate::slice::Span;
use crate::{Device, DeviceVec, Element, Error, Integer, Number, Result};

/// The counters of a launch and after them its table, if it has one, all of which start as zeros.
struct Scratch {
    buffer: Buffer,
    work: Work,
}

impl Scratch {
    fn new(device: &Device, [seed, cache_seed]: [Seed; 2], size: Size, table_bytes: usize) -> Result<Self> {
        let buffer = Buffer::zeroed::<u8>(device, table_bytes.saturating_add(ALIGNMENT))?;
        let (counters, table) = (buffer.start(), buffer.start::<u8>().wrapping_add(ALIGNMENT));
        let work = Work {
            seed,
            cache_seed,
            table,
            size,
            cache: Size::default(),
            counters,
            mailbox: ptr::null_mut(),
            share: 0,
            arrays: [ptr::null_mut(); 2],
        };
        Ok(Self { buffer, work })
    }

    /// Waits for the counters.
    fn counters(&self, gpu: &mut Gpu) -> Outcome<Counters> {
        gpu.released(|| Span::new(self.buffer.device(), self.work.counters, 1).as_slice().get(0))
    }
}

/// How one attempt at a group-by has ended.
enum Attempt {
    Done,
    /// The table was too small.
    Overflowed,
    /// The source's closures gave other keys the second time that they ran.
    Unsteady,
}

/// One call's group-by. Its program has passed its check, and has positions.
struct Planner<'a, 'b, P> {
    program: &'a P,
    gpu: &'a mut Gpu<'b>,
    positions: usize,
    seeds: [Seed; 2],
}

impl<S: Source<Item = (K, V)>, K: Element, V: Element, R: Rule<K>, O: Aggregate<V>> Planner<'_, '_, GroupBy<S, R, O>> {
    fn sample(&mut self, draws: usize) -> Outcome<Estimate> {
        let blocks = draws.div_ceil(sample::THREADS as usize);
        let draws = blocks * sample::THREADS as usize;
        let size = Size { slots: tuning::slots_for(draws), copies: 1, probes: MOST_PROBES };
        let scratch = Scratch::new(self.gpu.device(), self.seeds, size, Tally::bytes(size))?;
        let grid = GridSize { blocks, threads: sample::THREADS, shared: sample::SHARED_BYTES };
        // SAFETY: the table is a tally of zeros, and the kernel writes the counters to the mailbox.
        unsafe {
            self.gpu.launch(SAMPLE, grid, Work { mailbox: self.gpu.mailbox(), ..scratch.work })?;
            Ok(Estimate::of(self.gpu.receive()?, draws, self.positions))
        }
    }

    fn estimate(&mut self) -> Outcome<Estimate> {
        if self.gpu.is_forced("group estimate too low") {
            return Ok(Estimate { groups: 1, bound: 1, common: Some(1), ..Estimate::unknown(self.positions) });
        } else if self.positions < tuning::SAMPLED[0] && !self.gpu.is_forced("group after a sample") {
            return Ok(Estimate::unknown(self.positions));
        }
        let first = self.sample(tuning::FIRST_DRAWS)?;
        if first.common.is_some() || self.positions < tuning::SAMPLED[1] {
            return Ok(first);
        }
        // Only keys that repeat in the smaller sample are frequent enough to be worth a large cache.
        Ok(Estimate { repeats: first.repeats, ..self.sample(tuning::SECOND_DRAWS)? })
    }

    /// Chooses a way, and chooses again for a larger table whenever one has overflowed. The ways that need much scratch give way to
    /// the others where memory is short, and a table that may be larger than is needed to a smaller one.
    fn run(&mut self, outputs: &mut Outputs<(K, O::Total)>) -> Outcome<()> {
        let (estimate, enough) = (self.estimate()?, tuning::slots_for(self.positions));
        let mut tuning = Tuning {
            shared: [self.gpu.shared_for(4), self.gpu.most_shared() / 2 - 1024].map(|bytes| bytes as usize),
            architecture: self.gpu.architecture(),
            slot_bytes: Table::<K, R::Hashing, O::Cell>::slot_bytes,
            is_atomic: O::IS_ATOMIC,
            can_partition: GroupBy::<S, R, O>::CAN_PARTITION,
            can_sort: GroupBy::<S, R, O>::CAN_SORT,
        };
        let (mut slots, mut too_few) = (tuning.slots(estimate), 32);
        loop {
            let probes = if slots < enough { tuning::PROBES } else { MOST_PROBES };
            let size = Size { slots, copies: tuning.copies(slots), probes };
            let way = match tuning.way(estimate, slots) {
                _ if tuning.can_sort && self.gpu.is_forced("group by sorting") => Way::Sorted,
                Way::Direct(cache) if tuning.can_partition && self.gpu.is_forced("group in parts") => {
                    Way::Partitioned(5, cache)
                }
                way => way,
            };
            let attempt = match way {
                Way::Direct(cache) => self.directly(size, cache, outputs),
                Way::Partitioned(bits, cache) => self.in_parts(bits, size, cache, outputs),
                Way::Sorted => self.by_sorting(outputs).map(|()| Attempt::Done),
            };
            match (attempt, way) {
                (Ok(Attempt::Done), _) => return Ok(()),
                (Ok(Attempt::Overflowed), _) if slots >= enough => return Err(too_many_collisions().into()),
                (Ok(Attempt::Overflowed), _) => (too_few, slots) = (slots, slots.saturating_mul(8).min(enough)),
                (Err(Stop::Error(Error::OutOfMemory { .. })), Way::Sorted) => tuning.can_sort = false,
                (Ok(Attempt::Unsteady), _) | (Err(Stop::Error(Error::OutOfMemory { .. })), Way::Partitioned(..)) => {
                    tuning.can_partition = false;
                }
                (Err(Stop::Error(Error::OutOfMemory { .. })), _) if slots / 2 > too_few => slots /= 2,
                (Err(stop), _) => return Err(stop),
            }
        }
    }

    /// The grid of a phase that fills the table, with as many blocks as run at once.
    fn resident_grid(&self, phase: usize, cache: Size) -> Result<GridSize> {
        let (threads, shared) =
            (pass::bounds::<K, O::Total>().threads, Table::<K, R::Hashing, O::Cell>::bytes(cache) as u32);
        Ok(GridSize { blocks: self.gpu.resident_blocks(phase, threads, shared)?, threads, shared })
    }

    fn table(&self, size: Size) -> Result<Scratch> {
        Scratch::new(self.gpu.device(), self.seeds, size, Table::<K, R::Hashing, O::Cell>::bytes(size))
    }

    fn directly(&mut self, size: Size, cache: Size, outputs: &mut Outputs<(K, O::Total)>) -> Outcome<Attempt> {
        let (table, grid) = (self.table(size)?, self.resident_grid(AGGREGATE, cache)?);
        // A short input gives each thread few items, since they wait for each other's trips to global memory.
        let (share, tile) = (self.positions.div_ceil(grid.blocks), pass::tile::<S, K, O::Total>());
        let share = share.next_multiple_of(if share < tile { grid.threads as usize } else { tile });
        // SAFETY: the table is zeros, and each block has its cache and its share.
        unsafe {
            self.gpu.launch(
                AGGREGATE,
                GridSize { blocks: self.positions.div_ceil(share), ..grid },
                Work { cache, share, ..table.work },
            )?;
            self.extract(&table, outputs)
        }
    }

    fn in_parts(
        &mut self,
        bits: u32,
        size: Size,
        cache: Size,
        outputs: &mut Outputs<(K, O::Total)>,
    ) -> Outcome<Attempt> {
        let device = self.gpu.device();
        // SAFETY: that phase partitions the source, and the items have the room that it is told. Once every part is full, its shares
        // hold items. The table is zeros, and each block has its cache and its share.
        unsafe {
            let mut counted = Counted::new(self.gpu, PARTITION, &self.program.source, self.seeds[0], bits)?;
            let cursors = &mut counted.cursors;
            let parts = Parts::new(&self.gpu.released(|| cursors.to_vec())?);
            let (items, table) = (Buffer::new::<(K, V)>(device, parts.room())?, self.table(size)?);
            let sharing = self.resident_grid(AGGREGATE_PARTS, cache)?;
            let shares = parts.shares(tuning::partitioned_share(parts.room(), sharing.blocks, cache));
            let uploaded = self.gpu.released(|| {
                cursors.copy_from_slice(&parts.starts()).and_then(|()| DeviceVec::from_slice(device, &shares))
            })?;
            if !shares.is_empty() {
                counted.move_items(self.gpu, items.start(), parts.room())?;
                if !parts.are_full(&self.gpu.released(|| counted.cursors.to_vec())?) {
                    return Ok(Attempt::Unsteady);
                }
                let work = Work { cache, arrays: [items.start(), uploaded.span.start.cast()], ..table.work };
                self.gpu.launch(AGGREGATE_PARTS, GridSize { blocks: shares.len(), ..sharing }, work)?;
            }
            drop(items);
            self.extract(&table, outputs)
        }
    }

    /// Writes the groups of a table, unless that has overflowed.
    ///
    /// # Safety
    /// It is a table of this program's, to which every item has been added.
    unsafe fn extract(&mut self, table: &Scratch, outputs: &mut Outputs<(K, O::Total)>) -> Outcome<Attempt> {
        // A small table is written out first and counted then, so that the device does not wait for the host in between.
        let (slots, mut counters) = (table.work.size.slots + 1, None);
        if slots > tuning::FEW_SLOTS && counters.insert(table.counters(self.gpu)?).overflows > 0 {
            return Ok(Attempt::Overflowed);
        }
        let (keys, totals) = outputs.reserve(counters.map_or(slots, |counters| counters.keys[0] as usize))?.split();
        let grid = GridSize {
            blocks: slots.div_ceil(append::SLOTS_TILE),
            threads: append::THREADS,
            shared: append::SHARED_BYTES,
        };
        let mailbox = if counters.is_none() { self.gpu.mailbox() } else { ptr::null_mut() };
        // SAFETY: the outputs have room for the keys that were put in, and the kernel writes the counters to any mailbox.
        let Counters { keys: [groups, ..], overflows, .. } = unsafe {
            self.gpu.launch(EXTRACT, grid, Work { arrays: [keys.first(), totals.first()], mailbox, ..table.work })?;
            counters.map_or_else(|| self.gpu.receive(), Ok)?
        };
        outputs.truncate(groups as usize);
        Ok(if overflows > 0 { Attempt::Overflowed } else { Attempt::Done })
    }

    fn by_sorting(&mut self, outputs: &mut Outputs<(K, O::Total)>) -> Outcome<()> {
        let device = self.gpu.device();
        // This has the size of the sort's own scratch. The driver's pool can then give either block for both, and need not remap any.
        let key_bytes = bytes_of::<K>(self.positions)?;
        let buffer = Buffer::new::<u8>(
            device,
            key_bytes.saturating_add(bytes_of::<V>(self.positions)?).saturating_add(ALIGNMENT),
        )?;
        let arrays = [0, key_bytes.next_multiple_of(ALIGNMENT)].map(|offset| buffer.start::<u8>().wrapping_add(offset));
        let (mut rows, mut columns) = (Rows { arrays, len: self.positions }, Vec::new());
        // SAFETY: there is room for a row of each position. The sort gets either rows that were written, or the source's own two
        // columns. Its results outlive the launches that reduce them, whose own plan is the start of `Runs`.
        unsafe {
            if const { S::IS_ZIP_OF_ARRAYS && R::IS_CANONICAL && size_of::<V>() > 0 } {
                self.program.source.arrays(0, &mut |address, _| columns.push(address));
            } else {
                let (scratch, blocks) = (
                    Scratch::new(device, self.seeds, Size::default(), 0)?,
                    self.positions.div_ceil(append::rows_tile::<S>()),
                );
                let grid = GridSize { blocks, threads: append::THREADS, shared: append::SHARED_BYTES };
                self.gpu.launch(ROWS, grid, Work { arrays: rows.arrays, ..scratch.work })?;
                if !S::IS_INDEXED {
                    rows.len = scratch.counters(self.gpu)?.items as usize;
                }
            }
            let sort = if size_of::<K>() == 4 { sort::<u32, V> } else { sort::<u64, V> };
            self.gpu.released(|| sort(device, rows, &columns))?;
            self.gpu.write_plan(Runs::<K, O::Total> { reduction: MaybeUninit::zeroed(), rows });
            self.program.runs(rows).produce_on_gpu(self.gpu, outputs)
        }
    }
}

/// Sorts the rows. If there are two columns, it makes the rows of those.
///
/// # Safety
/// The rows are `W`s and `V`s on the device, and are this function's alone. Any columns have as many.
unsafe fn sort<W: Integer + Number<Bits = W>, V: Element>(
    device: &Device,
    rows: Rows,
    columns: &[*const u8],
) -> Result<()> {
    let spans = |[words, values]: [*mut u8; 2]| {
        (Span::<W>::new(device, words.cast(), rows.len), Span::<V>::new(device, values.cast(), rows.len))
    };
    let (mut words, mut values) = spans(rows.arrays);
    let &[from_words, from_values] = columns else {
        return words.as_mut_slice().sort_with_values(values.as_mut_slice());
    };
    let from = spans([from_words.cast_mut(), from_values.cast_mut()]);
    sort_pairs_into((from.0.as_slice(), from.1.as_slice()), words.as_mut_slice(), values.as_mut_slice())
}

impl<S: Source<Item = (K, V)>, K: Element, V: Element, R: Rule<K>, O: Aggregate<V>> Produce for GroupBy<S, R, O> {
    const IS_COUNTED: bool = true;

    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        match self.source.positions() {
            0 => Ok(outputs.reserve(0).map(drop)?),
            positions => Planner { program: self, seeds: seeds(gpu.device()), gpu, positions }.run(outputs),
        }
    }

    unsafe fn produce_on_cpu(&self, device: &Device, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        // SAFETY: the caller has checked the program.
        unsafe { cpu::group_by(self, device, outputs) }
    }
}
