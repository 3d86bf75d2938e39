//! Reduce by key on the CPU back end.

use std::ops::Range;

use devvec_gpu::op::BinaryOp;

use crate::Element;
use crate::algorithms::compact::cpu::{Cursor, Job, compact};
use crate::backend::cpu::pairwise::{self, Borrowed, Pairwise};
use crate::call::Outputs;
use crate::error::Outcome;

/// Combines the values of each run among `len` pairs. `item_at` is asked only for positions below that.
pub fn reduce_by_key<K: Element, V: Element, O: BinaryOp<V>>(
    len: usize,
    item_at: impl Fn(usize) -> (K, V) + Copy + Sync,
    (same, op): (&(impl Fn(&K, &K) -> bool + Sync), &O),
    outputs: &mut Outputs<(K, V)>,
) -> Outcome<()> {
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
