//! The host half of `kernels::fill`.

use devvec_gpu::kernels::fill::{Byte, Fill, INLINE_BYTES, Pattern, Plan, THREADS};
use devvec_gpu::machine::piece_bytes;

use crate::Device;
use crate::backend::{GridSize, cpu};
use crate::call::{Execute, Gpu};
use crate::error::Outcome;

/// Stores per thread. A pattern that threads must put together byte by byte takes four times as many to pay for that.
const ROWS: usize = 2;

/// On the CPU, copies come from a run of about this many bytes, which stays in the first cache.
const RUN_BYTES: usize = 8 << 10;

impl Execute for Fill<'_> {
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<()> {
        let size = self.pattern.size;
        let head = (self.output.as_ptr().addr().wrapping_neg() % 128).min(self.output.len());
        let (period, full_blocks) =
            (size / piece_bytes(size), ((self.output.len() - head) / 16).div_ceil(THREADS as usize));
        let rows =
            (full_blocks / (8 * gpu.multiprocessors())).clamp(1, if size.is_multiple_of(16) { ROWS } else { 4 * ROWS });
        let blocks = (full_blocks.div_ceil(period * rows) * period).min(full_blocks).max(1);
        let plan = Plan { head: head as u32, period: period as u32, rows: rows as u32 };
        // SAFETY: the grid covers every store.
        unsafe { gpu.launch(0, GridSize { blocks, threads: THREADS, shared: INLINE_BYTES as u32 }, plan) }
    }

    unsafe fn on_cpu(&self, _: &Device) -> Outcome<()> {
        let (Pattern { size, phase, inline }, output, len) =
            (self.pattern, cpu::Address(self.output.as_ptr()), self.output.len());
        let bytes =
            if size <= INLINE_BYTES { inline.as_ptr().cast() } else { output.0.wrapping_sub(size).cast_const() };
        // SAFETY: the pattern is in one place or the other.
        let bytes = unsafe { std::slice::from_raw_parts(bytes, size) };
        // The run is on the stack, since a copy of the item on the heap would not be wiped. A large item is its own run.
        let mut room = [Byte::uninit(); RUN_BYTES];
        let run: &[Byte] = if size <= INLINE_BYTES {
            let run = &mut room[..(RUN_BYTES.min(len) / size).max(1) * size];
            run.chunks_mut(size).for_each(|copy| copy.copy_from_slice(bytes));
            run.rotate_left(phase);
            run
        } else {
            bytes
        };
        cpu::each_piece(len.div_ceil(run.len()), run.len(), &|runs| {
            for start in runs.map(|number| number * run.len()) {
                // SAFETY: the runs are disjoint, and cut to the output.
                unsafe { output.at(start).copy_from_nonoverlapping(run.as_ptr(), run.len().min(len - start)) };
            }
        });
        Ok(())
    }
}
