//! Reductions and scans by key on the CPU back end.

use std::ops::Range;

use devvec_gpu::kernels::scan::Finish;
use devvec_gpu::kernels::segmented::long::follow;
use devvec_gpu::op::{self, BinaryOp};
use devvec_gpu::source::IndexedSource;

use crate::Element;
use crate::algorithms::compact::cpu::{Cursor, Job, compact};
use crate::algorithms::reduce::cpu::fold;
use crate::algorithms::scan::cpu::{Scanning, carry_forward};
use crate::backend::cpu::{self, loops, pairwise};
use crate::call::Outputs;
use crate::error::Outcome;

/// So many keys of a scan are compared at a time.
const FLAGS: usize = 512;

/// # Safety
/// The keys have passed their check, and have this position.
#[inline(always)]
unsafe fn is_head<K>(keys: &impl IndexedSource<Item = K>, same: &impl Fn(&K, &K) -> bool, position: usize) -> bool {
    // SAFETY: the position before one of the keys' is one too.
    position == 0 || unsafe { !same(&keys.indexed_at(position - 1), &keys.indexed_at(position)) }
}

/// Gives the first key of each run, and its total. `total_of` gives that of a range of the keys' positions, unless it is
/// empty, and `op` joins those of one run.
///
/// # Safety
/// The keys have passed their check.
pub unsafe fn reduce_by_key<K: Element, V: Element, O: BinaryOp<V>>(
    (keys, same): (&impl IndexedSource<Item = K>, &(impl Fn(&K, &K) -> bool + Sync)),
    (total_of, op): (impl Fn(Range<usize>) -> Option<V> + Sync, &O),
    outputs: &mut Outputs<(K, V)>,
) -> Outcome<()> {
    // A chunk returns its lead: the items before its first head, which belong to an earlier chunk's last run.
    let runs_of = |chunk: Range<usize>, firsts: &mut Cursor<(K,)>, totals: &mut Cursor<(V,)>| {
        loops::widened(
            keys,
            same,
            #[inline(always)]
            |keys, same| {
                // SAFETY: only positions of the chunk are tested.
                let is_head = |position| unsafe { is_head(keys, same, position) };
                if firsts.only_counts() {
                    let heads = loops::count(chunk, is_head);
                    firsts.count(heads);
                    totals.count(heads);
                    return None;
                }
                let (mut start, mut lead) = (chunk.start, None);
                let mut close = |end: usize| match total_of(std::mem::replace(&mut start, end)..end) {
                    total if lead.is_none() => lead = Some(total),
                    total => total.into_iter().for_each(|total| totals.push((total,))),
                };
                loops::each_hit(chunk.clone(), is_head, |head| {
                    close(head);
                    // SAFETY: a head is a position of the chunk.
                    firsts.push((unsafe { keys.indexed_at(head) },));
                    true
                });
                close(chunk.end);
                lead.flatten()
            },
        )
    };
    let mut job = Job::counting_first(keys.positions());
    // SAFETY: the outputs are reserved for those lengths, and no reduction is in place.
    let parts = unsafe { compact(&mut job, |lens| Ok(outputs.reserve_each(lens)?.split()), runs_of) }?;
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

/// Scans the values within each run.
///
/// # Safety
/// Both sources have passed their check, and they and the output have one length.
pub unsafe fn scan_by_key<K, V: Element>(
    (keys, same): (&impl IndexedSource<Item = K>, &(impl Fn(&K, &K) -> bool + Sync)),
    values: &impl IndexedSource<Item = V>,
    scanning: &Scanning<V, impl BinaryOp<V>, impl Finish<V>>,
) -> Outcome<()> {
    let (len, rule) = (keys.positions(), &scanning.rule);
    // SAFETY: the chunks are disjoint and inside the sources.
    unsafe {
        let mut carries = cpu::map_chunks(len, |_, chunk| {
            let head = chunk.clone().rfind(|&position| is_head(keys, same, position));
            Some((head.is_some(), fold(values, head.unwrap_or(chunk.start)..chunk.end, rule.op.0)))
        })?;
        carry_forward(&mut carries, None, &follow(rule));
        cpu::each_chunk(len, &|number, chunk| {
            let before = rule.join(rule.initial, carries[number].and_then(|carry| carry.1));
            scan_runs(keys, same, values, scanning, chunk, before)
        })
    }
}

/// Scans a range on one thread. The sources are parameters for the reason of [`loops::hoisted`].
///
/// # Safety
/// As for [`Scanning::range`].
#[inline(never)]
unsafe fn scan_runs<K, V: Element, O: BinaryOp<V>>(
    keys: &impl IndexedSource<Item = K>,
    same: &impl Fn(&K, &K) -> bool,
    values: &impl IndexedSource<Item = V>,
    scanning: &Scanning<V, O, impl Finish<V>>,
    range: Range<usize>,
    mut before: Option<V>,
) {
    let (rule, mut open, mut flags) = (&scanning.rule, range.start, [0; FLAGS]);
    // SAFETY: every position is in the range.
    unsafe {
        // The open run may be long, so it is scanned to its end as any range is. The rest of the part that it ends in may
        // be many short runs, so that takes a loop with no branch at a head.
        for part in loops::parts(range.clone(), if const { op::rounds::<V, O>() } { pairwise::RUN_LEN } else { FLAGS })
        {
            if !loops::flag(part.clone(), &mut flags, |position| is_head(keys, same, position)) {
                continue;
            }
            let lead = flags.iter().take_while(|&&flag| flag == 0).count();
            scanning.range(values, open..part.start + lead, before);
            let (heads, mut total) = ((part.start + lead..part.end).zip(&flags[lead..]), None);
            match rule.initial {
                None => heads.for_each(|(position, &flag)| {
                    let through = rule.after(total.filter(|_| flag == 0), values.indexed_at(position));
                    scanning.put(position, None, *total.insert(through));
                }),
                Some(initial) => heads.for_each(|(position, &flag)| {
                    let earlier = total.filter(|_| flag == 0).unwrap_or(initial);
                    scanning.put(
                        position,
                        Some(earlier),
                        *total.insert(rule.apply(earlier, values.indexed_at(position))),
                    );
                }),
            }
            (open, before) = (part.end, total);
        }
        scanning.range(values, open..range.end, before);
    }
}
