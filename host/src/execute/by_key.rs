//! The host half of `kernels::by_key`.

use std::ptr;

use devvec_gpu::collective::lookback::Lookback;
use devvec_gpu::collective::stage::Tiling;
use devvec_gpu::kernels::by_key::{Plan, Progress, ReduceByKey};
use devvec_gpu::op::Operator;
use devvec_gpu::source::Dense;

use super::tiles;
use crate::backend::cpu;
use crate::call::{Gpu, Output, Produce};
use crate::error::Outcome;
use crate::{Device, Element};

/// What one chunk has.
struct Runs<K, V> {
    /// The items before its first head, which belong to an earlier chunk's last run.
    lead: Option<V>,
    keys: Vec<K>,
    values: Vec<V>,
}

impl<S: Dense<Item = (K, V)>, K: Element, V: Element, E: Fn(&K, &K) -> bool + Sync, O: Operator<V>> Produce
    for ReduceByKey<S, E, O>
{
    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut [Output]) -> Outcome<()> {
        let len = self.source.positions();
        let (tiling, mut grid) = tiles::staged::<S>(gpu, len);
        grid.shared += Lookback::shared_bytes::<Progress<V>>(Tiling::THREADS);
        let mut pass = |keys, values, room| -> Outcome<usize> {
            let (lookback, count) = (gpu.lookback::<Progress<V>>(grid.blocks)?, gpu.mailbox());
            // SAFETY: there is one block per tile, the outputs have that room, and the kernel writes the count.
            unsafe {
                gpu.launch(0, grid, Plan::<K, V> { lookback, tiling, keys, values, room, count })?;
                Ok(gpu.receive()?)
            }
        };
        let has_room = outputs[0].can_take::<K>(len) && outputs[1].can_take::<V>(len);
        let room = if has_room { len } else { pass(ptr::null_mut(), ptr::null_mut(), 0)? };
        let (keys, values) = (outputs[0].reserve(room)?, outputs[1].reserve(room)?);
        if room > 0 {
            let runs = pass(keys, values, room)?;
            outputs.iter_mut().for_each(|output| output.truncate(runs));
        }
        Ok(())
    }

    unsafe fn produce_on_cpu(&self, _: &Device, outputs: &mut [Output]) -> Outcome<()> {
        let Self { source, same, op } = self;
        // SAFETY: only positions of the source's chunks, and those just before them, are passed.
        let item_at = |position| unsafe { source.dense_at(position) };
        let mut chunks = cpu::map_chunks(source.positions(), |chunk| {
            let mut runs = Runs { lead: None, keys: Vec::new(), values: Vec::new() };
            let mut previous = chunk.start.checked_sub(1).map(|position| item_at(position).0);
            for (key, value) in chunk.map(item_at) {
                if previous.replace(key).is_none_or(|previous| !same(&previous, &key)) {
                    runs.keys.push(key);
                    runs.values.push(value);
                } else if let Some(open) = runs.values.last_mut() {
                    *open = op.apply(*open, value);
                } else {
                    runs.lead = Some(op.after(runs.lead, value));
                }
            }
            runs
        })?;
        let mut open: Option<&mut V> = None;
        for Runs { lead, values, .. } in &mut chunks {
            if let (Some(open), Some(lead)) = (&mut open, *lead) {
                **open = op.apply(**open, lead);
            }
            open = values.last_mut().or(open);
        }
        let runs = chunks.iter().map(|chunk| chunk.keys.len()).sum();
        let (keys, values) = (outputs[0].reserve(runs)?, outputs[1].reserve(runs)?);
        // SAFETY: just reserved.
        unsafe {
            cpu::concatenate(chunks.iter().map(|chunk| &chunk.keys), keys);
            cpu::concatenate(chunks.iter().map(|chunk| &chunk.values), values);
        }
        Ok(())
    }
}
