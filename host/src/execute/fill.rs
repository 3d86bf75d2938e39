//! The host half of `kernels::fill`.

use devvec_gpu::kernels::fill::{Fill, INLINE_BYTES, Plan, THREADS};
use devvec_gpu::simt::piece_bytes;

use super::tune;
use crate::Device;
use crate::backend::{Grid, cpu};
use crate::call::{Execute, Gpu};
use crate::error::Outcome;

/// On the CPU, copies come from a run of about this many bytes, which stays in the first cache.
const RUN_BYTES: usize = 8 << 10;

impl Execute for Fill<'_> {
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<()> {
        let head = (self.output.as_ptr().addr().wrapping_neg() % 128).min(self.output.len());
        let (period, full_blocks) =
            (self.size / piece_bytes(self.size), ((self.output.len() - head) / 16).div_ceil(THREADS as usize));
        let rows = (full_blocks / (8 * gpu.multiprocessors())).clamp(1, tune("FILL_ROWS", 4));
        let blocks = (full_blocks.div_ceil(period * rows) * period).min(full_blocks).max(1);
        let plan = Plan { head: head as u32, period: period as u32, rows: rows as u32 };
        // SAFETY: the grid covers every store.
        unsafe { gpu.launch(0, Grid { blocks, threads: THREADS, shared: INLINE_BYTES as u32 }, plan) }
    }

    unsafe fn on_cpu(&self, _: &Device) -> Outcome<()> {
        let (output, size) = (cpu::Address(self.output.as_ptr()), self.size);
        let inline = self.inline.as_ptr().cast_mut().cast();
        let item = cpu::Address(if size <= INLINE_BYTES { inline } else { output.0.wrapping_sub(size) });
        cpu::each_piece(self.output.len() / size, size, &|piece| {
            let (start, bytes, mut done, mut run) = (output.at(piece.start * size), piece.len() * size, size, size);
            // SAFETY: each copy is of whole items, inside the piece, from bytes that have been written.
            unsafe {
                start.copy_from_nonoverlapping(item.at(0), size);
                while done < bytes {
                    start.add(done).copy_from_nonoverlapping(start, run.min(bytes - done));
                    done += run;
                    run = if run < RUN_BYTES { done } else { run };
                }
            }
        });
        Ok(())
    }
}
