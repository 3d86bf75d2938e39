//! The host half of `kernels::group::merge`.

use devvec_gpu::hash::key::{Hashing, Rule};
use devvec_gpu::hash::map::{SlotLayout, Slots};
use devvec_gpu::kernel::Aggregate;
use devvec_gpu::kernels::fill::Byte;
use devvec_gpu::kernels::group::GroupBy;
use devvec_gpu::kernels::group::merge::{CombineInto, LOOK_UP, LookUp, THREADS};
use devvec_gpu::source::Source;

use super::map::DeviceMap;
use super::table::Entries;
use crate::backend::GridSize;
use crate::backend::cpu::{self, Address};
use crate::buffer::Buffer;
use crate::call::{Execute, Gpu, Outputs, Produce};
use crate::error::Outcome;
use crate::slice::Span;
use crate::{Device, DeviceVec, Element, Result};

/// Some groups on their way into a map, with room for what their look-up writes.
struct Merge<'a, K, T, H> {
    map: &'a mut DeviceMap<K, T, H>,
    groups: (DeviceVec<K>, DeviceVec<T>),
    /// The map's length before.
    before: usize,
    words: Buffer,
    payloads: Buffer,
    slots: Buffer,
    taken: Buffer,
}

impl<'a, K: Element, T: Element, H: Hashing> Merge<'a, K, T, H> {
    /// # Safety
    /// The address is that of such a map, which is this value's alone.
    unsafe fn new(map: *mut (), groups: (DeviceVec<K>, DeviceVec<T>)) -> Result<Self> {
        // SAFETY: the caller vouches for the map.
        let map = unsafe { &mut *map.cast::<DeviceMap<K, T, H>>() };
        let (SlotLayout { tag_bytes, payload_bytes, .. }, device, len) =
            (map.table.layout, groups.0.device(), groups.0.len());
        let bytes = |each: usize| Buffer::new::<u8>(device, len.saturating_mul(each));
        let (words, payloads, slots) = (bytes(tag_bytes)?, bytes(payload_bytes)?, Buffer::new::<usize>(device, len)?);
        Ok(Self { before: map.len(), map, words, payloads, slots, taken: Buffer::empty::<u32>(device), groups })
    }

    /// The plan for a look-up in the map as it is now.
    fn plan(&mut self) -> Result<LookUp> {
        let (table, (keys, totals)) = (&self.map.table, &self.groups);
        self.taken = Buffer::zeroed::<u32>(table.device(), if H::IS_OWN { table.slots / 32 + 1 } else { 0 })?;
        Ok(LookUp {
            // SAFETY: only the lifetime changes, and the look-up ends before the table does.
            map: unsafe { std::mem::transmute::<Slots<'_>, Slots<'static>>(table.raw()) },
            groups: [keys.span.start.cast(), totals.span.start.cast()],
            len: keys.len(),
            words: self.words.start(),
            payloads: self.payloads.start(),
            slots: self.slots.start(),
            taken: self.taken.start(),
        })
    }

    /// Puts the entries in and gives the number of new keys, unless the map has had to grow first.
    ///
    /// # Safety
    /// The groups have been looked up with the last plan.
    unsafe fn try_insert(&mut self) -> Result<Option<usize>> {
        let (device, len, layout) = (self.words.device(), self.groups.0.len(), self.map.table.layout);
        let words = Span::<Byte>::new(device, self.words.start(), len * layout.tag_bytes);
        let payloads = Span::<Byte>::new(device, self.payloads.start(), len * layout.payload_bytes);
        self.map.note_example(&self.groups.1)?;
        let (entries, slots) = (
            Entries { words: words.as_slice(), payloads: payloads.as_slice() },
            Span::new(device, self.slots.start(), len),
        );
        // SAFETY: the look-up has written entries of the map's types, and slots that differ.
        Ok(unsafe { self.map.table.try_insert(entries, slots.as_slice()) }?.then(|| self.map.len() - self.before))
    }
}

impl<S: Source<Item = (K, V)>, K: Element, V: Element, R: Rule<K>, O: Aggregate<V>> Execute
    for CombineInto<'_, GroupBy<S, R, O>, K, O::Total, R::Hashing>
{
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<usize> {
        // SAFETY: the group-by has passed its check with this program, the map was lent to it, and each group has a thread.
        unsafe {
            let groups = Outputs::collect(gpu.device(), |outputs| self.groups.produce_on_gpu(gpu, outputs))?;
            let mut merge = Merge::<K, O::Total, R::Hashing>::new(self.map.as_ptr(), groups)?;
            let blocks @ 1.. = merge.groups.0.len().div_ceil(THREADS as usize) else { return Ok(0) };
            loop {
                gpu.launch(LOOK_UP, GridSize { blocks, threads: THREADS, shared: 0 }, merge.plan()?)?;
                if let Some(new) = gpu.released(|| merge.try_insert())? {
                    return Ok(new);
                }
            }
        }
    }

    unsafe fn on_cpu(&self, device: &Device) -> Outcome<usize> {
        // SAFETY: as above, and each group is in one chunk. The threads only read the plan.
        unsafe {
            let (program, groups) =
                (&self.groups, Outputs::collect(device, |outputs| self.groups.produce_on_cpu(device, outputs))?);
            let mut merge = Merge::<K, O::Total, R::Hashing>::new(self.map.as_ptr(), groups)?;
            loop {
                let mut plan = merge.plan()?;
                let (len, plan) = (plan.len, Address(&raw mut plan));
                cpu::each_chunk(len, &|_, chunk| chunk.for_each(|index| program.look_up(&*plan.at(0), index)))?;
                if let Some(new) = merge.try_insert()? {
                    return Ok(new);
                }
            }
        }
    }
}
