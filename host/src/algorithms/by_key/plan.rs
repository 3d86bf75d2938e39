//! The host half of `kernels::by_key`.

use std::ops::Range;
use std::ptr;

use devvec_gpu::collective::lookback::Lookback;
use devvec_gpu::collective::stage::StageTiling;
use devvec_gpu::kernels::by_key::{Plan, Progress, ReduceByKey};
use devvec_gpu::op::BinaryOp;
use devvec_gpu::source::IndexedSource;

use crate::algorithms::compact::cpu::{Cursor, Job, compact};
use crate::algorithms::tiles;
use crate::backend::cpu::pairwise::{self, Borrowed, Pairwise};
use crate::call::{Gpu, Outputs, Produce};
use crate::error::Outcome;
use crate::{Device, Element};

impl<S: IndexedSource<Item = (K, V)>, K: Element, V: Element, E: Fn(&K, &K) -> bool + Sync, O: BinaryOp<V>> Produce
    for ReduceByKey<S, E, O>
{
    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let len = self.source.positions();
        let (tiling, mut grid) = tiles::staged::<S>(gpu, len);
        grid.shared += Lookback::shared_bytes::<Progress<V>>(StageTiling::THREADS);
        let mut pass = |keys, values, room| -> Outcome<usize> {
            let (lookback, count) = (gpu.lookback::<Progress<V>>(grid.blocks)?, gpu.mailbox());
            // SAFETY: there is one block per tile, the outputs have that room, and the kernel writes the count.
            unsafe {
                gpu.launch(0, grid, Plan::<K, V> { lookback, tiling, keys, values, room, count })?;
                Ok(gpu.receive()?)
            }
        };
        let room = if outputs.can_take(len) { len } else { pass(ptr::null_mut(), ptr::null_mut(), 0)? };
        let (keys, values) = outputs.reserve(room)?.split();
        if room > 0 {
            let runs = pass(keys.only(), values.only(), room)?;
            outputs.truncate(runs);
        }
        Ok(())
    }

    unsafe fn produce_on_cpu(&self, _: &Device, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let (Self { source, same, op, .. }, len) = (self, self.source.positions());
        // SAFETY: only positions of the source's chunks, and those just before them, are passed.
        let item_at = |position| unsafe { source.indexed_at(position) };
        // A chunk returns its lead: the items before its first head, which belong to an earlier chunk's last run.
        let runs_of = |chunk: Range<usize>, keys: &mut Cursor<(K,)>, values: &mut Cursor<(V,)>| {
            let mut previous = chunk.start.checked_sub(1).map(|position| item_at(position).0);
            // The open run's total is that of its last few items, after that of the earlier ones.
            let (mut earlier, mut last, mut count, mut lead) = (Pairwise::new(None, Borrowed(op)), None, 0, None);
            let mut close = |total: Option<V>| match lead {
                None => lead = Some(total),
                Some(_) => total.into_iter().for_each(|total| values.push((total,))),
            };
            for (key, value) in chunk.map(item_at) {
                if previous.replace(key).is_none_or(|previous| !same(&previous, &key)) {
                    close(op.join(earlier.take(), last.take()));
                    keys.push((key,));
                    count = 0;
                } else if count == pairwise::run_len::<V, O>() {
                    last.take().into_iter().for_each(|last| earlier.push(last));
                    count = 0;
                }
                (last, count) = (Some(op.after(last, value)), count + 1);
            }
            close(op.join(earlier.total(), last));
            lead.flatten()
        };
        let job = Job::new(outputs, len, len);
        // SAFETY: the outputs are reserved for those lengths.
        let parts = unsafe { compact(job, |lens| Ok(outputs.reserve_each(lens)?.split()), runs_of) }?;
        let values = outputs.starts().split().1.only();

        // A chunk's last run goes on through the leads of those after it, up to one that has a head.
        for (number, part) in parts.iter().enumerate() {
            let Some(last) = part.places[1].clone().next_back() else { continue };
            let later = &parts[number + 1..];
            let ends = later.iter().position(|part| !part.places[1].is_empty()).map_or(later.len(), |head| head + 1);
            if let Some(rest) = pairwise::fold(0..ends, |part| later[part].rest, op) {
                // SAFETY: the chunk has written that value.
                unsafe { *values.add(last) = op.apply(*values.add(last), rest) };
            }
        }
        Ok(())
    }
}
