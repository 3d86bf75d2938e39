//! The form for rows that goes through shared memory.
//!
//! A warp copies one piece of a long row there, or many short rows, and each lane then folds an unbroken part. So the loads
//! coalesce however short the rows are, and few shuffles are needed to keep the order.

use super::{Plan, ReduceAxis};
use crate::element::Element;
use crate::machine::{self, LANES, Shared};
use crate::op::BinaryOp;
use crate::source::{Batch, IndexedSource, Shape, Source};

/// Enough bits after the point to divide any two numbers of up to [`staged_len`] exactly.
const SPREAD_BITS: u32 = 20;

/// A thread's batch.
const fn staged_shape<S: Source>() -> Shape {
    Shape::with_width::<S, S::Item>(1, 32)
}

/// The most items that a warp takes. Large ones are not staged.
pub const fn staged_len<S: Source>() -> usize {
    if size_of::<S::Item>() <= 32 { staged_shape::<S>().rows * LANES as usize } else { 0 }
}

/// The factor that takes an index in rows of this length to one in rows of the next odd length.
pub fn spread(columns: u32) -> u32 {
    ((columns | 1) << SPREAD_BITS).div_ceil(columns)
}

impl<S: IndexedSource<Item = T>, T: Element, O: BinaryOp<T>, const ROWS: bool> ReduceAxis<S, T, O, ROWS> {
    /// A row's items lie an odd number apart in shared memory, so that the lanes read different banks.
    #[inline(always)]
    pub(super) unsafe fn reduce_staged(&self, plan: Plan<T>) {
        let (source, lane) = (&self.source, machine::lane());
        let top = machine::grid_thread() / LANES as usize * plan.steps as usize;
        if top >= plan.tasks {
            return;
        }
        let (rows, (row, piece)) = ((plan.tasks - top).min(plan.steps as usize) as u32, plan.across.divide(top));
        let skipped = piece * plan.columns as usize;
        let columns = (plan.dimensions.columns - skipped).min(plan.columns as usize) as u32;
        let (stride, lanes, part) = (plan.columns | 1, 1 << plan.lanes_log, plan.piece_len as u32);
        let stage = Shared::<T>::at(0).skip(machine::warp() * plan.steps * stride);
        let (start, live) = (row * plan.dimensions.pitch + skipped, (rows * columns + (LANES - 1 - lane)) / LANES);
        let batch = Batch { live, ..const { staged_shape::<S>() }.striped(start, lane, LANES) };
        // SAFETY: the live positions are those of this warp's rows, for which its stage has room. A barrier stands
        // between the writes and the reads, and every lane reaches each shuffle.
        unsafe {
            let fetched = source.fetch(batch);
            // This keeps the compiler from pairing each load with its store, which would leave few in flight.
            machine::warp_barrier();
            batch.each(
                #[inline(always)]
                |entry| {
                    let index = entry.row as u32 * LANES + lane;
                    stage.write((index * plan.spread) >> SPREAD_BITS, source.unpack_indexed(&fetched, entry));
                },
            );
            machine::warp_barrier();
            let (rank, mut first) = (lane & (lanes - 1), 0);
            let (left, right) = (rank * part, columns.min((rank + 1) * part));
            let parts = machine::ballot((left < right) & (lane < lanes)).count_ones();
            while first < rows {
                let row = first + (lane >> plan.lanes_log);
                let own = stage.skip(row.min(rows - 1) * stride);
                let total = (left < right).then(|| {
                    // Over a range, LLVM makes each step of the index a comparison and a choice.
                    let (mut total, mut at) = (own.read(left), left + 1);
                    while at < right {
                        (total, at) = (self.op.apply(total, own.read(at)), at + 1);
                    }
                    total
                });
                let total = self.join_lanes(total, rank, parts, lanes);
                if (rank == 0) & (row < rows) {
                    machine::store(plan.to.add(top + row as usize), self.result(total, plan.is_last));
                }
                first += LANES >> plan.lanes_log;
            }
        }
    }
}
