//! The host half of `kernels::write`, `kernels::for_each` and `kernels::then`.

use devvec_gpu::columns::{Columns, Split};
use devvec_gpu::kernels::for_each::{self, ForEach};
use devvec_gpu::kernels::then::{Mapping, Results, Then};
use devvec_gpu::kernels::write::{self, THREADS, Write};
use devvec_gpu::sink::Sink;
use devvec_gpu::source::{IndexedSource, Source};

use crate::backend::cpu::loops::{self, Block};
use crate::backend::{GridSize, cpu};
use crate::call::{Execute, Gpu, Outputs, Produce, Vectors};
use crate::error::Outcome;
use crate::{Device, Element};

/// On the CPU, so many bytes of narrow items are read before any of them is written.
const BLOCK_BYTES: usize = 128;

/// An input that fills up to so many blocks on each multiprocessor gets a thread for each position. Such a launch lasts as long as
/// its slowest thread, and in tiles it would leave most of the GPU idle. The second number is for closures that index.
const SPREAD_BLOCKS: [usize; 2] = [2, 16];

/// Launches a kernel that calls `write_tile`.
///
/// # Safety
/// As for [`Gpu::launch`].
pub unsafe fn launch<S: Source>(gpu: &mut Gpu, phase: usize, source: &S, plan: impl Copy) -> Outcome<()> {
    let (len, threads) = (source.positions(), THREADS as usize);
    let is_short = len <= SPREAD_BLOCKS[usize::from(gpu.indexes_beside::<S>())] * threads * gpu.multiprocessors();
    match if is_short { len.div_ceil(threads) } else { write::blocks::<S>(len) } {
        0 => Ok(()),
        // SAFETY: there is a thread for each position, or else the blocks that the tiles need.
        blocks => unsafe {
            gpu.launch(phase, GridSize { blocks, threads: THREADS, shared: write::shared_bytes::<S>() }, plan)
        },
    }
}

/// # Safety
/// The source is indexed and has passed its check, and the sink has its length.
pub unsafe fn on_cpu<S: Source, K: Sink>(source: &S, sink: &K, row: impl Fn(S::Item) -> K::Item + Sync) -> Outcome<()> {
    cpu::each_chunk(source.positions(), &|_, chunk| {
        // SAFETY: each position is in one chunk.
        loops::hoisted(source, sink, |source, sink| unsafe {
            loops::each_position(chunk, |position| sink.put(position, row(source.item_at(position).unwrap_unchecked())))
        })
    })
}

/// [`on_cpu`] for a sink that may be the source. One loop over both would then not run as vectors.
///
/// # Safety
/// As for [`on_cpu`].
unsafe fn in_blocks<S: IndexedSource, K: Sink<Item = S::Item>>(source: &S, sink: &K) -> Outcome<()> {
    cpu::each_chunk(source.positions(), &|_, chunk| {
        // SAFETY: each position is in one chunk. The block has room for `len` items, which are written before they are read.
        loops::hoisted(source, sink, |source, sink| unsafe {
            let (mut block, len) = (Block::<S::Item, BLOCK_BYTES>::new(), Block::<S::Item, BLOCK_BYTES>::LEN);
            for part in loops::parts(chunk, len) {
                if part.len() < len || part.start == 0 {
                    part.for_each(|position| sink.put(position, source.indexed_at(position)));
                } else {
                    (0..len).for_each(|place| block.start().add(place).write(source.indexed_at(part.start + place)));
                    (0..len).for_each(|place| sink.put(part.start + place, block.start().add(place).read()));
                }
            }
        })
    })
}

impl<S: IndexedSource<Item: Element>, K: Sink<Item = S::Item>> Execute for Write<S, K> {
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<()> {
        // SAFETY: passed on to the caller.
        unsafe { launch(gpu, 0, self.source(), ()) }
    }

    unsafe fn on_cpu(&self, _: &Device) -> Outcome<()> {
        // SAFETY: passed on to the caller.
        unsafe {
            if const { S::BYTES >= size_of::<S::Item>() && matches!(size_of::<S::Item>(), 1..=8) } {
                return in_blocks(self.source(), &self.sink);
            }
            on_cpu(self.source(), &self.sink, |item| item)
        }
    }
}

impl<S: Source<Item = ()>> Execute for ForEach<S> {
    unsafe fn on_gpu(&self, gpu: &mut Gpu) -> Outcome<()> {
        match self.source.positions().div_ceil(for_each::tile(for_each::shape::<S>())) {
            0 => Ok(()),
            // SAFETY: there is one block per tile.
            blocks => unsafe { gpu.launch(0, GridSize { blocks, threads: for_each::THREADS, shared: 0 }, ()) },
        }
    }

    unsafe fn on_cpu(&self, _: &Device) -> Outcome<()> {
        cpu::each_chunk(self.source.positions(), &|_, chunk| {
            // SAFETY: the chunks are inside the source.
            loops::hoisted(&self.source, &(), |source, ()| chunk.for_each(|at| _ = unsafe { source.item_at(at) }))
        })
    }
}

/// The one or two arrays of a program's results.
fn arrays<C: Columns>(results: &Outputs<C>) -> [*mut u8; 2] {
    let mut arrays = results.starts().arrays();
    [(); 2].map(|()| arrays.next().map_or(std::ptr::null_mut(), |(start, _)| start))
}

impl<P, F, U, Value, C> Produce for Then<P, F, Value, C>
where
    P: Produce<Items: Results + Vectors>,
    F: Fn(<P::Items as Results>::Item) -> U + Sync,
    U: Element,
    C: Split<U>,
{
    const IS_COUNTED: bool = P::IS_COUNTED;

    fn results(&self) -> usize {
        self.program.results()
    }

    unsafe fn produce_on_gpu(&self, gpu: &mut Gpu, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let mut results = P::Items::new_outputs(gpu.device());
        // SAFETY: the program has passed its check. It fills the results, which are freed after the launch that maps them.
        unsafe {
            self.program.produce_on_gpu(gpu, &mut results)?;
            let (from, len) = (arrays(&results), results.len());
            let mapping = Mapping { from, len, to: outputs.reserve(len)? };
            launch(gpu, P::PHASES.len(), &self.mapped(from, len), mapping)
        }
    }

    unsafe fn produce_on_cpu(&self, device: &Device, outputs: &mut Outputs<Self::Items>) -> Outcome<()> {
        let mut results = P::Items::new_outputs(device);
        // SAFETY: as above, and the outputs are reserved for the results' number.
        unsafe {
            self.program.produce_on_cpu(device, &mut results)?;
            let len = results.len();
            on_cpu(&self.mapped(arrays(&results), len), &Columns::sink(outputs.reserve(len)?, len), C::row)
        }
    }
}
