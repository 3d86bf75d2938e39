//! The host half of `kernels::find` and `kernels::search_sorted`.

use devvec_gpu::collective::tree::{TreeShape, keys_at_once};
use devvec_gpu::kernel::Integer;
use devvec_gpu::kernels::find::{self, Find, Plan, THREADS};
use devvec_gpu::kernels::search_sorted::{self, Answer, SearchSorted, tuning};
use devvec_gpu::machine::LANES;
use devvec_gpu::source::Source;

use super::cpu::each_bound;
use crate::backend::cpu::loops;
use crate::backend::{GridSize, cpu};
use crate::call::{Execute, Gpu, Outputs, Produce};
use crate::error::Outcome;
use crate::{Device, Element};

/// Few enough that all run at once. A block that had to wait would hold early positions back.
const BLOCKS_PER_MULTIPROCESSOR: usize = 4;

impl<S: Source, R: Element, F: Fn(Option<usize>) -> R> Execute for Find<S, F> {
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<R> {
        let tiles = self.source.positions().div_ceil(find::step::<S>() * (THREADS / LANES) as usize);
        if tiles == 0 {
            return Ok((self.finish)(None));
        }
        let grid = GridSize {
            blocks: tiles.min(gpu.multiprocessors() * BLOCKS_PER_MULTIPROCESSOR),
            threads: THREADS,
            shared: 16,
        };
        // SAFETY: any grid covers the source, and the kernel writes the result.
        let hit: usize = unsafe {
            gpu.launch(0, grid, Plan { best: gpu.best(), counter: gpu.counter(), result: gpu.mailbox() })?;
            gpu.receive()?
        };
        Ok((self.finish)((hit != usize::MAX).then_some(hit)))
    }

    unsafe fn on_cpu(&self, _: &Device) -> Outcome<R> {
        let source = &self.source;
        let search = |range| {
            let mut first = None;
            loops::widened(
                source,
                &(),
                #[inline(always)]
                |source, ()| {
                    // SAFETY: the range is inside the source.
                    let is_hit = |position| unsafe { source.item_at(position) }.is_some();
                    loops::each_hit(range, is_hit, |hit| {
                        first = Some(hit);
                        false
                    })
                },
            );
            first
        };
        cpu::find_first(self.source.positions(), &search).map(&self.finish)
    }
}

impl<K: Integer, A: Answer> Produce for SearchSorted<'_, K, A> {
    fn results(&self) -> usize {
        self.needles.len()
    }

    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<(A,)>) -> Outcome<()> {
        let (len, most) = (self.needles.len(), tuning::BOUNDS);
        let answers = outputs.reserve(len)?.only();
        if len == 0 {
            return Ok(());
        }
        // Few needles take small blocks, so that every multiprocessor has some.
        let (resident, all_threads) = (most.blocks as usize * gpu.multiprocessors(), len.div_ceil(keys_at_once::<K>()));
        let threads = all_threads.div_ceil(resident).next_multiple_of(LANES as usize).min(most.threads as usize);
        let blocks = all_threads.div_ceil(threads).min(resident);

        let room = tuning::tree_bytes(gpu.architecture()).min(gpu.shared_for(most.blocks));
        let tree = TreeShape::new::<K>(self.coarsest().len, len.div_ceil(blocks), room);
        let plan = search_sorted::Plan { answers, tree };
        // SAFETY: the answers have been reserved, and the tree has its shared memory.
        unsafe { gpu.launch(0, GridSize { blocks, threads: threads as u32, shared: tree.bytes::<K>() }, plan) }
    }

    unsafe fn produce_on_cpu(&self, _: &Device, outputs: &mut Outputs<(A,)>) -> Outcome<()> {
        let answers = outputs.reserve(self.needles.len())?;
        let (sorted, needles, order, is_upper) =
            (self.sorted.as_slice(), self.needles.as_slice(), self.order, self.is_upper);
        cpu::each_chunk(needles.len(), &|_, chunk| {
            let (answers, needles) = (answers.skip(chunk.start as isize), &needles[chunk]);
            let answer = move |first: usize, bounds: &[usize]| {
                for (index, &bound) in (first..).zip(bounds) {
                    // SAFETY: the index has been reserved, and is in one chunk.
                    unsafe { answers.put(index, (A::of(bound, || sorted.get(bound) == Some(&needles[index])),)) };
                }
            };
            match is_upper {
                true => each_bound::<K, true>(sorted, needles, order, answer),
                false => each_bound::<K, false>(sorted, needles, order, answer),
            }
        })
    }
}
