//! Runs a batch of recorded launches as one CUDA graph.
//!
//! The graph is built node by node and not by capturing the stream, which would forbid every thread and library to wait for the
//! context meanwhile. A later batch of the same kernels reuses it: the nodes whose grids or parameters differ are updated first.
//! So a replay never repeats a stale scanner epoch or the address of a vector that has been swapped.

use std::ffi::c_void;
use std::ptr;

use cudarc::driver::sys::{CUDA_MEMSET_NODE_PARAMS, CUgraph, CUgraphExec, CUgraphNode};
use devvec_gpu::program::Header;

use super::Cuda;
use super::driver::call;
use super::library::{EdgeData, KernelNode};
use crate::Result;
use crate::backend::batch::{Batch, Piece, Step};
use crate::backend::{Job, lock};

/// A loop whose body is cut into more kinds of batch than this builds their graphs anew each time, which costs about what plain
/// launches do.
const MOST_GRAPHS: usize = 16;

/// A brief kernel of up to so many threads starts while the one before still runs. Its blocks then go wherever there is room, and
/// not evenly over the multiprocessors, which can double the time of a longer one.
const MOST_EARLY_THREADS: usize = 1 << 17;

pub struct Graph {
    graph: CUgraph,
    /// Null until the graph is whole.
    executable: CUgraphExec,
    nodes: Vec<CUgraphNode>,
    /// What the nodes were last set to.
    batch: Batch,
}

/// The context is current wherever a graph is dropped.
impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: nothing else has the handles, and the driver keeps a running graph until it has ended.
        unsafe {
            if !self.executable.is_null() {
                _ = call!(cuGraphExecDestroy(self.executable));
            }
            _ = call!(cuGraphDestroy(self.graph));
        }
    }
}

/// Whether a graph of the one batch can be updated to the other.
fn has_same_shape(one: &Batch, other: &Batch) -> bool {
    one.steps.len() == other.steps.len()
        && one.steps.iter().zip(&other.steps).all(|steps| match steps {
            (Step::Launch(one, _), Step::Launch(other, _)) => one.function.handle == other.function.handle,
            (Step::Zero(one, bytes), Step::Zero(other, other_bytes)) => (one, bytes) == (other, other_bytes),
            _ => false,
        })
}

/// Tells each kernel whether to let the next one start early.
fn allow_early_starts(batch: &mut Batch) {
    for steps in batch.steps.windows(2) {
        if let [Step::Launch(_, place), Step::Launch(Job { function, shape, .. }, _)] = steps {
            let is_short = function.is_brief
                && shape.grid_blocks() as usize * shape.block_threads() as usize <= MOST_EARLY_THREADS;
            let header = batch.parameters[place.clone()].as_mut_ptr().cast::<Header>();
            // SAFETY: a parameter starts with a header.
            unsafe { (*header).lets_next_start = is_short.into() };
        }
    }
}

/// Gives the padding in a batch's parameters some value, so that they can be compared.
fn freeze(parameters: &mut [Piece]) {
    // SAFETY: the compiler must assume that this writes every byte. That it leaves those that had a value alone is then true.
    unsafe { std::arch::asm!("/* {} */", in(reg) parameters.as_mut_ptr(), options(nostack, preserves_flags)) };
}

fn kernel_node(job: &Job, parameter: &mut *const Piece) -> KernelNode {
    KernelNode {
        function: ptr::with_exposed_provenance_mut(job.function.handle),
        blocks: job.shape.blocks,
        threads: job.shape.threads,
        shared: job.shape.shared,
        parameters: ptr::from_mut(parameter).cast::<*mut c_void>(),
        extra: ptr::null_mut(),
    }
}

impl Cuda {
    /// Launches a batch as a graph. If that succeeds, the batch is left with any contents. If not, nothing has been launched.
    ///
    /// # Safety
    /// Each of the batch's steps is valid after those before it.
    pub(super) unsafe fn launch_graph(&self, batch: &mut Batch) -> Result<()> {
        let (_current, mut graphs) = (self.context.enter()?, lock(&self.graphs));
        allow_early_starts(batch);
        freeze(&mut batch.parameters);
        let mut graph = match graphs.iter().rposition(|graph| has_same_shape(&graph.batch, batch)) {
            Some(index) => self.update(graphs.remove(index), batch)?,
            None => self.build(batch)?,
        };
        // SAFETY: the context is current, and the caller vouches for the steps.
        unsafe { call!(self.context, cuGraphLaunch(graph.executable, self.stream)) }?;
        std::mem::swap(&mut graph.batch, batch);
        if graphs.len() == MOST_GRAPHS {
            graphs.remove(0);
        }
        graphs.push(graph);
        Ok(())
    }

    fn build(&self, batch: &Batch) -> Result<Graph> {
        let mut handle = ptr::null_mut();
        // SAFETY: the caller has made the context current, and the call takes the address of a local.
        unsafe { call!(self.context, cuGraphCreate(&mut handle, 0)) }?;
        let mut graph =
            Graph { graph: handle, executable: ptr::null_mut(), nodes: Vec::new(), batch: Batch::default() };
        let mut follows_kernel = false;
        for step in &batch.steps {
            let overlaps = follows_kernel && matches!(step, Step::Launch(job, _) if self.can_overlap(job));
            let previous = &graph.nodes[graph.nodes.len().saturating_sub(1)..];
            let (before, count, mut node) =
                (previous.as_ptr(), if overlaps { 0 } else { previous.len() }, ptr::null_mut());
            // SAFETY: the calls take addresses of locals and of the nodes before, and the driver copies the parameters.
            unsafe {
                match *step {
                    Step::Launch(ref job, ref place) => {
                        let mut parameter = batch.parameters[place.clone()].as_ptr();
                        let kernel = kernel_node(job, &mut parameter);
                        call!(self.context, cuGraphAddKernelNode(&mut node, handle, before, count, &kernel))?
                    }
                    Step::Zero(address, width) => {
                        let dst = address.addr() as u64;
                        let zero =
                            CUDA_MEMSET_NODE_PARAMS { dst, pitch: 0, value: 0, elementSize: 1, width, height: 1 };
                        let context = self.context.handle();
                        call!(self.context, cuGraphAddMemsetNode(&mut node, handle, before, count, &zero, context))?
                    }
                }
                if overlaps {
                    call!(self.context, cuGraphAddDependencies_v2(handle, before, &node, &EdgeData::PROGRAMMATIC, 1))?;
                }
            }
            graph.nodes.push(node);
            follows_kernel = matches!(step, Step::Launch(..));
        }
        // SAFETY: the graph is whole, and the call takes the address of a field.
        unsafe { call!(self.context, cuGraphInstantiateWithFlags(&mut graph.executable, handle, 0)) }?;
        Ok(graph)
    }

    /// Sets the nodes of a graph to a batch of its shape. Launches of it that are still to run are not affected.
    fn update(&self, graph: Graph, batch: &Batch) -> Result<Graph> {
        // SAFETY: the parameters of both batches have been frozen.
        let [old, new] = [&graph.batch, batch].map(|batch| unsafe { batch.parameters.assume_init_ref() });
        for ((before, step), &node) in graph.batch.steps.iter().zip(&batch.steps).zip(&graph.nodes) {
            if let (Step::Launch(before, _), Step::Launch(job, place)) = (before, step)
                && (before.shape != job.shape || old[place.clone()] != new[place.clone()])
            {
                let mut parameter = batch.parameters[place.clone()].as_ptr();
                let kernel = kernel_node(job, &mut parameter);
                // SAFETY: the caller has made the context current, and the driver copies the parameter.
                unsafe { call!(self.context, cuGraphExecKernelNodeSetParams(graph.executable, node, &kernel)) }?;
            }
        }
        Ok(graph)
    }
}
