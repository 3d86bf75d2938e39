//! The launches of a radix select, and its CPU form.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use devvec_gpu::kernels::radix::DIGITS;
use devvec_gpu::kernels::radix::select::{self, Plan, ROUND, Round, Search, Select, SpanState, WRITE};
use devvec_gpu::machine::LANES;

use super::bracket::Bracket;
use super::zeroed;
use crate::algorithms::radix::tuning::{GATHERED_SHARE, GUESS_BATCHES};
use crate::backend::cpu::loops;
use crate::backend::{GridSize, cpu};
use crate::buffer::Buffer;
use crate::call::{Execute, Gpu};
use crate::error::Outcome;
use crate::{Device, Integer};

impl<K: Integer> Execute for Select<'_, K> {
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<()> {
        let (len, batch, block_warps) =
            (self.keys.len(), select::batch_len::<K>() as usize, (select::THREADS / LANES) as usize);
        // The first span starts at the aligned vector that has the first key.
        let batches = (len + self.keys.as_ptr().addr() % 16 / size_of::<K>()).div_ceil(batch);
        let wave = if gpu.is_forced("radix long spans") { 2 } else { gpu.multiprocessors() * select::BLOCKS as usize };
        let span_batches = batches.div_ceil(wave.max(len >> 29) * block_warps);
        let blocks = batches.div_ceil(span_batches * block_warps);
        let (warps, span) = (blocks * block_warps, span_batches * batch);
        // A span of one batch is read as fast as a list.
        let room = if span_batches > 1 { span / GATHERED_SHARE } else { 0 };

        let indices = warps * room * size_of::<K>();
        let index_bytes = if self.positions.is_empty() { 0 } else { warps * room * size_of::<u32>() };
        let lists = Buffer::new::<u8>(gpu.device(), indices + index_bytes)?;
        let statuses = size_of::<Search>() + warps * size_of::<SpanState>();
        let (control, _control) = zeroed(gpu, statuses + blocks * size_of::<u64>())?;
        let mut plan = Plan::<K> {
            search: control.cast(),
            spans: control.wrapping_add(size_of::<Search>()).cast(),
            statuses: control.wrapping_add(statuses).cast(),
            counter: gpu.counter(),
            listed_keys: lists.start(),
            listed_indices: lists.start::<u8>().wrapping_add(indices).cast(),
            rank: self.rank,
            few: len / GATHERED_SHARE,
            span: span as u32,
            room: room as u32,
            round: Round::First,
        };
        let grid = GridSize { blocks, threads: select::THREADS, shared: select::SHARED_BYTES };
        let mut rounds = (8 * size_of::<K>() as u32).div_ceil(select::ROUND_BITS);
        let is_worth_a_guess = span_batches >= GUESS_BATCHES && self.rank < plan.few / 2;
        // SAFETY: the scratch has the sizes and the zeros that the plan asks for, and the launches are in order.
        unsafe {
            if self.keeps_lesser() && (gpu.is_forced("radix guess") || is_worth_a_guess) {
                // The margin covers chance, and a sorted input whose least keys are all in one sampled batch.
                let rank = (self.rank / span_batches * 5 / 4 + 2 * batch).min(len / span * batch / 2);
                if rounds > 1 {
                    gpu.launch(ROUND, grid, Plan { rank, round: Round::Sample, ..plan })?;
                }
                gpu.launch(ROUND, grid, Plan { rank, round: Round::Guess, ..plan })?;
                // One more round may go by in finding that the guess was too low.
                (plan.round, rounds) = (Round::Later, rounds + 1);
            }
            for _ in 0..rounds {
                gpu.launch(ROUND, grid, plan)?;
                plan.round = Round::Later;
            }
            if self.keeps_lesser() { gpu.launch(WRITE, grid, plan) } else { Ok(()) }
        }
    }

    unsafe fn on_cpu(&self, device: &Device) -> Outcome<()> {
        let (all, order, len) = (self.keys.as_slice(), self.order, self.output.len());
        let (output, positions) = (cpu::Address(self.output.as_ptr()), cpu::Address(self.positions.as_ptr()));
        let has_positions = !self.positions.is_empty();
        // SAFETY: only places inside the outputs are passed, each of them once.
        let put = |place: usize, position: usize| unsafe {
            output.at(place).write(all[position]);
            if has_positions {
                positions.at(place).write(position);
            }
        };
        let mut bracket = Bracket::new(device, all, order, self.rank)?;
        if let Some(least) = bracket.as_mut().filter(|_| self.keeps_lesser()).and_then(|bracket| bracket.least(len)) {
            least.iter().enumerate().for_each(|(place, pair)| put(place, pair.1));
            return Ok(());
        }
        let found = bracket.and_then(|mut bracket| bracket.key_of(self.rank));
        let (last, lesser) = found.map_or_else(|| key_of_rank(self), Ok)?;
        if !self.keeps_lesser() {
            // SAFETY: the output has one item.
            unsafe { output.at(0).write(order.bits_of(last)) };
            return Ok(());
        }
        // Where each chunk's lesser keys go, and those that are equal to the last.
        let mut starts = cpu::map_chunks(all.len(), |_, chunk| {
            let keys = all[chunk].iter().map(|&bits| order.key(bits));
            keys.fold([0, 0], |[less, equal], key| [less + usize::from(key < last), equal + usize::from(key == last)])
        })?;
        let mut next = [0, lesser];
        for start in starts.iter_mut() {
            (*start, next) = (next, [next[0] + start[0], next[1] + start[1]]);
        }
        let starts = &*starts;
        cpu::each_chunk(all.len(), &|number, chunk| {
            let (keys, mut next) = (&all[chunk.clone()], starts[number]);
            // Once there are enough keys that are equal to the last, only lesser ones are of use.
            let takes_equal = next[1] < len;
            // SAFETY: only positions of the chunk are asked for.
            let key = move |at: usize| order.key(unsafe { *keys.get_unchecked(at) });
            loops::each_hit(
                0..keys.len(),
                move |at| (key(at) < last) | (takes_equal & (key(at) == last)),
                |at| {
                    let place = &mut next[usize::from(key(at) == last)];
                    if *place < len {
                        put(*place, chunk.start + at);
                    }
                    *place += 1;
                    true
                },
            );
        })
    }
}

/// The key at the rank and the number of lesser ones, on the CPU, one digit at a time from the top.
fn key_of_rank<K: Integer>(select: &Select<K>) -> Outcome<(K, usize)> {
    let (all, order) = (select.keys.as_slice(), select.order);
    let (mut low, mut lesser) = (0, 0);
    for shift in (0..8 * size_of::<K>()).step_by(8).rev() {
        let totals = [const { AtomicUsize::new(0) }; DIGITS as usize];
        cpu::each_chunk(all.len(), &|_, chunk| {
            let mut counts = [0; DIGITS as usize];
            for &bits in &all[chunk] {
                let digit = (order.key(bits) ^ K::truncate(low)) >> shift;
                if let Some(count) = digit.to_usize().and_then(|digit| counts.get_mut(digit)) {
                    *count += 1;
                }
            }
            totals.iter().zip(counts).for_each(|(total, count)| _ = total.fetch_add(count, Relaxed));
        })?;
        for (digit, count) in totals.map(AtomicUsize::into_inner).into_iter().enumerate() {
            if lesser + count > select.rank {
                low |= (digit as u64) << shift;
                break;
            }
            lesser += count;
        }
    }
    Ok((K::truncate(low), lesser))
}
