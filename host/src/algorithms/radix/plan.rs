//! The host half of `kernels::radix`.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{ptr, slice};

use devvec_gpu::kernels::radix::pass::{self, Tile};
use devvec_gpu::kernels::radix::select::{self, Search, Select};
use devvec_gpu::kernels::radix::status::{PORTION, WINDOW};
use devvec_gpu::kernels::radix::{COUNT, DIGITS, PASS, Plan, SMALL, Sort, count, passes, small};

use crate::backend::{Grid, cpu};
use crate::buffer::Buffer;
use crate::call::{Execute, Gpu, Outputs, Produce};
use crate::error::Outcome;
use crate::{Device, DeviceKind, Element, Integer};

/// How far a pass prefetches keys, for each multiprocessor. Further, and they push half-written lines out of the L2 cache.
const AHEAD_BYTES: usize = 16 << 10;

/// A select gathers the keys that still matter once they are at most one in so many.
const GATHERED_SHARE: usize = 12;

/// The blocks of a kernel that only reads the keys: enough to fill the GPU, or for 16 keys a thread.
fn readers(gpu: &Gpu, len: usize, threads: u32, resident: u32) -> usize {
    len.div_ceil(16 * threads as usize).min(gpu.multiprocessors() * resident as usize)
}

impl<K: Integer, V: Element> Execute for Sort<'_, K, V> {
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<()> {
        let (len, device, row) = (self.keys.len(), gpu.device(), DIGITS as usize);
        if len <= small::LEN as usize {
            let grid = Grid { blocks: 1, threads: small::THREADS, shared: small::shared_bytes::<K>() };
            // SAFETY: the items fit one block, which needs no plan: all zeros make one.
            return if len < 2 { Ok(()) } else { unsafe { gpu.launch(SMALL, grid, std::mem::zeroed::<Plan<K, V>>()) } };
        }
        let tile = Tile::<K, V>::LEN as usize;
        // The emulator cannot hold a real portion, and must still reach the second.
        let portion = if device.kind() == DeviceKind::Emulator { 3 } else { PORTION / tile };
        let tiles = len.div_ceil(tile);
        let portions = tiles.div_ceil(portion);

        let (keys, values) = (Buffer::new::<K>(device, len)?, Buffer::new::<V>(device, len)?);
        // The starts, a row for the passes that are needed, a window's margin, and the statuses.
        let starts = passes::<K>() as usize * row;
        let status_row = 2 * (portions + 1) * passes::<K>() as usize + 1 + WINDOW;
        let control = Buffer::zeroed::<u32>(device, (status_row + tiles) * row)?;
        let statuses = control.start::<u32>().wrapping_add(status_row * row);
        let mut plan = Plan::<K, V> {
            spare_keys: keys.start(),
            spare_values: values.start(),
            starts: control.start(),
            needed: statuses.wrapping_sub((1 + WINDOW) * row),
            statuses,
            counter: gpu.counter(),
            first: 0,
            tiles: 0,
            tickets: 0,
            pass: 0,
            ahead: (gpu.multiprocessors() * AHEAD_BYTES / (tile * size_of::<K>())) as u32,
        };
        let blocks = readers(gpu, len, count::THREADS, count::BLOCKS);
        // SAFETY: the scratch has the sizes and the zeros that the plan asks for, and the launches are in order.
        unsafe {
            gpu.launch(COUNT, Grid { blocks, threads: count::THREADS, shared: count::SHARED_BYTES }, plan)?;
            for pass in 0..passes::<K>() {
                for (number, first) in (0..tiles).step_by(portion).enumerate() {
                    (plan.pass, plan.first, plan.tiles) = (pass, first * tile, portion.min(tiles - first) as u32);
                    plan.starts = control.start::<u64>().wrapping_add(number * starts);
                    plan.statuses = statuses.wrapping_add(first * row);
                    let blocks = (gpu.multiprocessors() * pass::BLOCKS as usize).min(plan.tiles as usize);
                    plan.tickets = plan.tiles + blocks as u32;
                    let grid = Grid { blocks, threads: pass::THREADS, shared: Tile::<K, V>::SHARED_BYTES };
                    gpu.launch(PASS, grid, plan)?;
                }
            }
        }
        Ok(())
    }

    unsafe fn on_cpu(&self, device: &Device) -> Outcome<()> {
        let (len, order) = (self.keys.len(), self.order);
        // SAFETY: the slices are the host's, and this program's alone.
        let (keys, values) = unsafe {
            (slice::from_raw_parts_mut(self.keys.as_ptr(), len), slice::from_raw_parts_mut(self.values.as_ptr(), len))
        };
        if const { size_of::<V>() == 0 } {
            cpu::sort_unstable_by_key(keys, |&bits| order.key(bits));
        } else {
            // Positions make the sort stable.
            let scratch = Buffer::new::<(K, usize, V)>(device, len)?;
            let (keys, values) = (cpu::Address(keys.as_mut_ptr()), cpu::Address(values.as_mut_ptr()));
            let (items, size) = (cpu::Address(scratch.start::<(K, usize, V)>()), size_of::<(K, usize, V)>());
            // SAFETY: all three arrays have so many items, of which each is in one piece, and the scratch is filled first.
            unsafe {
                cpu::each_piece(len, size, &|piece| {
                    piece.for_each(|at| items.at(at).write((order.key(*keys.at(at)), at, *values.at(at))));
                });
                cpu::sort_unstable_by_key(slice::from_raw_parts_mut(items.0, len), |&(key, at, _)| (key, at));
                cpu::each_piece(len, size, &|piece| {
                    for at in piece {
                        let (key, _, value) = *items.at(at);
                        (*keys.at(at), *values.at(at)) = (order.bits_of(key), value);
                    }
                });
            }
        }
        Ok(())
    }
}

impl<K: Integer> Produce for Select<'_, K> {
    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let (len, device) = (self.keys.len(), gpu.device());
        let output = outputs.reserve(if self.keeps_lesser { self.rank + 1 } else { 1 })?.only();
        let room = len / GATHERED_SHARE;
        let (search, candidates) = (Buffer::zeroed::<Search>(device, 1)?, Buffer::new::<K>(device, room)?);
        let (search, candidates, counter) = (search.start(), candidates.start(), gpu.counter());
        let blocks = readers(gpu, len, select::THREADS, select::BLOCKS);
        let grid = Grid { blocks, threads: select::THREADS, shared: select::shared_bytes::<K>() };
        (0..size_of::<K>() as u32 + u32::from(self.keeps_lesser)).try_for_each(|round| {
            // SAFETY: the search starts as zeros, the rounds are in order, and the buffers have the room that is said.
            unsafe { gpu.launch(0, grid, select::Plan::<K> { search, counter, candidates, room, output, round }) }
        })
    }

    unsafe fn produce_on_cpu(&self, _: &Device, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let (all, order) = (self.keys.as_slice(), self.order);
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
                if lesser + count > self.rank {
                    low |= (digit as u64) << shift;
                    break;
                }
                lesser += count;
            }
        }
        let (low, len) = (K::truncate(low), if self.keeps_lesser { self.rank + 1 } else { 1 });
        let (output, written) = (cpu::Address(outputs.reserve(len)?.only()), AtomicUsize::new(0));
        // SAFETY: the output has `len` items, which is more than there are lesser keys if those are kept.
        unsafe {
            (0..len).for_each(|at| ptr::write(output.at(at), order.bits_of(low)));
            if self.keeps_lesser {
                cpu::each_chunk(all.len(), &|_, chunk| {
                    let lesser = all[chunk].iter().filter(|&&bits| order.key(bits) < low);
                    if let count @ 1.. = lesser.clone().count() {
                        (written.fetch_add(count, Relaxed)..).zip(lesser).for_each(|(at, &bits)| *output.at(at) = bits);
                    }
                })?;
            }
        }
        Ok(())
    }
}
