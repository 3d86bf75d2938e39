//! The reduction of segments of about one length, by an operator that commutes. Each segment has a *team* of neighbouring threads,
//! from two to a whole block, which reads it in aligned chunks. No block waits for another.

use core::mem::MaybeUninit;

use super::{Plan, Segmented};
use crate::element::Element;
use crate::kernels::scan::Finish;
use crate::machine::{self, LANES, Lane, Shared};
use crate::op::BinaryOp;
use crate::source::{Batch, IndexedSource, Shape, Source};

/// Threads in a block.
pub const THREADS: u32 = 256;

/// How the threads share the segments.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Teams {
    /// The base-2 logarithm of the threads in one. They are at least as many as a chunk has items.
    pub size_log: u32,
    /// A position at which a chunk is aligned.
    pub lead: u32,
}

/// The chunks that a thread has in flight.
pub const fn shape<S: Source>() -> Shape {
    Shape::of::<S, ()>(4)
}

/// The shared memory of a block.
pub const fn shared_bytes<T: Copy>() -> u32 {
    Shared::<Option<T>>::bytes(THREADS / LANES)
}

/// Joins the values of each `size` neighbouring lanes. The first of them gets the result.
#[inline(always)]
fn join_lanes<T: Copy>(value: Option<T>, size: u32, op: &impl BinaryOp<T>) -> Option<T> {
    let (mut present, mut joined) =
        (machine::ballot(value.is_some()), value.map_or(MaybeUninit::uninit(), MaybeUninit::new));
    let mut distance = 1;
    // SAFETY: a lane's value is looked at only if its bit is set.
    unsafe {
        while distance < size {
            let (later, bits) = (machine::shuffle(joined, Lane::After(distance)), present >> machine::lane());
            if bits >> distance & 1 == 1 {
                joined.write(op.after((bits & 1 == 1).then(|| joined.assume_init()), later.assume_init()));
            }
            (present, distance) = (present | present >> distance, 2 * distance);
        }
        (present >> machine::lane() & 1 == 1).then(|| joined.assume_init())
    }
}

impl<S: IndexedSource<Item = T>, T: Element, O: BinaryOp<T> + Copy, const REDUCES: bool, F: Finish<T>>
    Segmented<'_, S, T, O, REDUCES, F>
{
    #[inline(always)]
    pub(super) unsafe fn fold_whole(&self, plan: Plan<F::Output>) {
        let (Self { source, rule, .. }, offsets, shape) = (self, self.segments.offsets(), const { shape::<S>() });
        let (Teams { size_log, lead }, op) = (plan.teams, |left, right| rule.op.merge(left, right));
        let (size, segment) = (1 << size_log, machine::grid_thread() >> size_log);
        let (rank, is_live) = (machine::thread() & (size - 1), segment < self.segments.len());
        machine::mark(if size > LANES { "teams of warps" } else { "teams of lanes" });
        // SAFETY: the offsets need no check, so every position is inside the source. A barrier stands between writing the
        // slots and reading them, and each result has one writer.
        unsafe {
            let (start, end) = if is_live { (offsets.get(segment), offsets.get(segment + 1)) } else { (0, 0) };
            let first = end.min(start + (lead as usize).wrapping_sub(start) % shape.width);
            let chunks = ((end - first) / shape.width) as u32;
            let loose =
                |from: usize, to: usize| (from + (rank as usize) < to).then(|| source.indexed_at(from + rank as usize));
            let (head, tail) = (loose(start, first), loose(first + chunks as usize * shape.width, end));

            // Each batch is added up apart, which keeps the chains of a float sum short.
            let (mut total, mut chunk) = (None, rank);
            while chunk < chunks {
                let live = (((chunks - chunk - 1) >> size_log) + 1).min(shape.rows as u32);
                let batch = Batch { live, ..shape.striped(first, chunk, size) };
                let (fetched, mut folded) = (source.fetch(batch), None);
                batch.each(|entry| folded = Some(op.after(folded, source.unpack_indexed(&fetched, entry))));
                total = op.join(total, folded);
                chunk = machine::rolled(chunk + shape.rows as u32 * size);
            }

            total = join_lanes(op.join(op.join(head, tail), total), size.min(LANES), &op);
            if size > LANES {
                let slots = Shared::<Option<T>>::at(0).skip(machine::warp());
                if machine::lane() == 0 {
                    slots.write(0, total);
                }
                machine::barrier();
                total = join_lanes(if rank < size / LANES { slots.read(rank) } else { None }, size / LANES, &op);
            }
            if is_live && rank == 0 {
                machine::store(plan.output.add(segment), self.result(total).unwrap_unchecked());
            }
        }
    }
}
