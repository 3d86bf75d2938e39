//! The host half of `kernels::copy`.

use devvec_gpu::kernels::copy::{Copy, Plan, THREADS};

use crate::Device;
use crate::backend::{GridSize, cpu};
use crate::call::{Execute, Gpu};
use crate::error::Outcome;

impl Execute for Copy<'_> {
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<()> {
        let (from, to, len) = (self.input.as_ptr().addr(), self.output.as_ptr().addr(), self.input.len());
        // Stores start on a cache line. A shifted load reaches up to 15 bytes further either way.
        let margin = if from % 16 == to % 16 { 0 } else { 16 };
        let head = (margin + (to + margin).wrapping_neg() % 128).min(len);
        let stores = (len - head).saturating_sub(margin) / 16;
        let blocks = stores.max(len - stores * 16).div_ceil(THREADS as usize).max(1);
        // SAFETY: the grid covers every store, and the margins keep the loads inside the input.
        unsafe { gpu.launch(0, GridSize { blocks, threads: THREADS, shared: 0 }, Plan { head, stores }) }
    }

    unsafe fn on_cpu(&self, _: &Device) -> Outcome<()> {
        // SAFETY: the slices are of one length, and cannot overlap.
        unsafe { cpu::copy(self.input.as_ptr().cast(), self.output.as_ptr().cast(), self.input.len()) };
        Ok(())
    }
}
