//! Group-by on the CPU back end.
//!
//! Each thread takes one part of the input, and has a table of its own for each range of hashes. Each range's tables are then
//! joined by one thread. So nothing is shared, and the tables grow as they fill.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::sync::Mutex;

use devvec_gpu::hash::key::{Rule, is_stored};
use devvec_gpu::hash::scale_wide;
use devvec_gpu::kernel::Aggregate;
use devvec_gpu::kernels::group::GroupBy;
use devvec_gpu::source::Source;

use super::{MOST_PROBES, seeds, too_many_collisions};
use crate::backend::cpu::{self, team};
use crate::backend::lock;
use crate::buffer::Buffer;
use crate::call::Outputs;
use crate::error::Outcome;
use crate::{Device, Element, Result};

/// A thread takes at least so many positions.
const LEAST_PART: usize = 1 << 14;

/// The most ranges of hashes. Every thread works on a table for each at once.
const MOST_RANGES: usize = 16;

/// A slot, which is empty if its hash is zero.
#[derive(Clone, Copy)]
struct Slot<K: Copy, T: Copy> {
    hash: u64,
    group: MaybeUninit<(K, T)>,
}

/// An open-addressed table that is at most half full.
struct Table<K, T> {
    buffer: Buffer,
    slots: usize,
    len: usize,
    types: PhantomData<(K, T)>,
}

impl<K: Copy, T: Copy> Table<K, T> {
    fn new(device: &Device, slots: usize) -> Result<Self> {
        Ok(Self { buffer: Buffer::zeroed::<Slot<K, T>>(device, slots)?, slots, len: 0, types: PhantomData })
    }

    fn slots(&mut self) -> &mut [Slot<K, T>] {
        // SAFETY: the buffer is the host's and has so many slots, of which zeros are a valid one.
        unsafe { std::slice::from_raw_parts_mut(self.buffer.start(), self.slots) }
    }

    /// Each group, with its hash.
    fn groups(&mut self) -> impl Iterator<Item = (u64, (K, T))> {
        // SAFETY: a slot with a hash has a group.
        self.slots().iter().filter(|slot| slot.hash != 0).map(|slot| (slot.hash, unsafe { slot.group.assume_init() }))
    }

    /// Adds a group, or combines its total with that of the one which has its hash and the same key.
    #[inline(always)]
    fn add(
        &mut self,
        hash: u64,
        (key, total): (K, T),
        same: impl Fn(&K, &K) -> bool,
        combine: impl Fn(T, T) -> T,
    ) -> Result<()> {
        let (slots, hash) = (self.slots(), hash | 1);
        let mut index = scale_wide(hash, slots.len());
        for _ in 0..MOST_PROBES {
            let slot = &mut slots[index];
            if slot.hash == 0 {
                *slot = Slot { hash, group: MaybeUninit::new((key, total)) };
                self.len += 1;
                return if 2 * self.len > self.slots { self.grow() } else { Ok(()) };
            }
            // SAFETY: a slot with a hash has a group.
            let group = unsafe { slot.group.assume_init_mut() };
            if slot.hash == hash && same(&group.0, &key) {
                group.1 = combine(group.1, total);
                return Ok(());
            }
            index = if index + 1 < slots.len() { index + 1 } else { 0 };
        }
        Err(too_many_collisions())
    }

    #[cold]
    fn grow(&mut self) -> Result<()> {
        let mut grown = Self::new(self.buffer.device(), self.slots * if self.slots < 1 << 14 { 4 } else { 2 })?;
        self.groups().try_for_each(|(hash, group)| grown.add(hash, group, |_, _| false, |total, _| total))?;
        *self = grown;
        Ok(())
    }
}

/// Runs `work` for each of `0..count`, several at once, and gives the results in order.
fn each<R: Send>(count: usize, work: impl Fn(usize) -> Result<R> + Sync) -> Outcome<Vec<R>> {
    let results = Vec::from_iter((0..count).map(|_| Mutex::new(None)));
    cpu::each_chunk_of(count, 1, &|number, _| *lock(&results[number]) = Some(work(number)))?;
    Ok(results.iter().filter_map(|result| lock(result).take()).collect::<Result<_>>()?)
}

/// # Safety
/// The program has passed its check.
pub unsafe fn group_by<S: Source<Item = (K, V)>, K: Element, V: Element, R: Rule<K>, O: Aggregate<V>>(
    GroupBy { source, rule, op, .. }: &GroupBy<S, R, O>,
    device: &Device,
    outputs: &mut Outputs<(K, O::Total)>,
) -> Outcome<()> {
    let (len, [first, second]) = (source.positions(), seeds(device));
    let parts = team::threads().min(len / LEAST_PART).max(1);
    let (ranges, step) = (parts.min(MOST_RANGES), len.div_ceil(parts));
    let (same, combine) = (|left: &K, right: &K| rule.same(left, right), |left, right| op.combine(left, right));

    let tables = each(parts, |part| {
        let mut tables = (0..ranges).map(|_| Table::new(device, 64)).collect::<Result<Vec<_>>>()?;
        for position in part * step..len.min((part + 1) * step) {
            // SAFETY: the position is below the length.
            let Some((key, value)) = (unsafe { source.item_at(position) }) else { continue };
            let word = rule.word(&key, first);
            let hash = if const { is_stored::<K, R::Hashing>() } { word } else { first.mix(word) };
            let group = (rule.canonical(key), op.lift(value));
            // What the choice of a range leaves of the hash places the key within that range.
            tables[scale_wide(hash, ranges)].add(hash.wrapping_mul(ranges as u64), group, same, combine)?;
        }
        Ok(Vec::from_iter(tables.into_iter().map(|table| Mutex::new(Some(table)))))
    })?;

    let joined = each(ranges, |range| {
        let mut tables = tables.iter().filter_map(|tables| lock(&tables[range]).take()).collect::<Vec<_>>();
        if let [_] = tables[..] {
            return Ok(Mutex::new(tables.remove(0)));
        }
        // In the order of one table's slots, keys would crowd the start of a smaller one with the same hash function.
        let mut joined =
            Table::new(device, tables.iter().map(|table| table.slots).sum::<usize>().min(2 * tables[0].slots))?;
        for mut table in tables {
            table.groups().try_for_each(|(hash, group)| joined.add(second.mix(hash), group, same, combine))?;
        }
        Ok(Mutex::new(joined))
    })?;

    let lens = Vec::from_iter(joined.iter().map(|table| lock(table).len));
    let starts = outputs.reserve(lens.iter().sum())?;
    cpu::each_chunk_of(ranges, 1, &|range, _| {
        let places = lens[..range].iter().sum::<usize>()..;
        // SAFETY: the outputs have room for all groups, and each range has its own part of that.
        lock(&joined[range]).groups().zip(places).for_each(|((_, group), place)| unsafe { starts.put(place, group) });
    })
}
