//! The host half of `kernels::scan`.

use devvec_gpu::collective::scanner::Scanner;
use devvec_gpu::collective::stage::StageTiling;
use devvec_gpu::kernels::scan::{Finish, Plan, Scan, ScanOp};
use devvec_gpu::op::BinaryOp;
use devvec_gpu::source::IndexedSource;

use super::cpu::Scanning;
use super::tuning;
use crate::algorithms::tiles::{self, Staging};
use crate::backend::GridSize;
use crate::call::{Gpu, Outputs, Produce};
use crate::error::Outcome;
use crate::{Device, Element};

impl<S: IndexedSource<Item = T>, T: Element, O: BinaryOp<T>, F: Finish<T>> Produce for Scan<S, ScanOp<T, O>, F> {
    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let len = self.source.positions();
        let output = outputs.reserve(len)?.only();
        if len == 0 {
            return Ok(());
        }
        let other_bytes = |_| Scanner::shared_bytes::<T>(StageTiling::THREADS);
        let staging = Staging { phase: 0, len, read_bytes: S::BYTES, key_bytes: 0, other_bytes };
        let (tiling, grid) = tiles::staged::<T>(gpu, tuning::scan(gpu.architecture()), staging)?;
        let (scanner, blocks) = gpu.scanner::<T>(grid.blocks)?;
        // SAFETY: the grid is the scanner's, and the output has the source's length.
        unsafe { gpu.launch(0, GridSize { blocks, ..grid }, Plan { scanner, tiling, output }) }
    }

    unsafe fn produce_on_cpu(&self, _: &Device, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let output = outputs.reserve(self.source.positions())?.only();
        // SAFETY: the caller has checked the source, and the output has its length.
        unsafe { Scanning::new(&self.rule, &self.finish, output).all(&self.source) }
    }
}
