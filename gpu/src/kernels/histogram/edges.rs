//! A histogram whose bins have any edges, which a block searches in a [`Tree`].

use core::array::from_fn;

use super::BOUNDS;
use super::tallies::{Plan, Tallies};
use crate::collective::tree::{Held, Table, Tree, TreeShape, keys_at_once};
use crate::element::Element;
use crate::fault::Misuse;
use crate::fingerprint::Fingerprint;
use crate::machine::{self, LANES, Shared};
use crate::number::Integer;
use crate::order::Order;
use crate::program::{Bounds, Program};
use crate::slice::Slice;

/// Counts the samples whose keys are in each `edges[n]..edges[n + 1]`.
pub struct ByEdges<'a, K> {
    /// The bits of the numbers to count.
    pub samples: Slice<'a, K>,
    /// The bits of sorted numbers.
    pub edges: Slice<'a, K>,
    /// The order of the numbers.
    pub order: Order<K>,
}

/// The launch plan. The tree follows the tallies in shared memory.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct EdgesPlan {
    /// Has a slot for each bin.
    pub tallies: Plan,
    /// Made for the number of edges.
    pub tree: TreeShape,
}

impl<K: Integer> Program for ByEdges<'_, K> {
    type Value = ();
    type Items = (u64,);
    type Plan = EdgesPlan;
    const PHASES: &'static [Bounds] = &BOUNDS;
    const LAYOUT: Fingerprint = u64::LAYOUT;

    #[inline(always)]
    fn check(&self) -> Result<(), Misuse> {
        Misuse::unless(self.edges.len() >= 2, "a histogram needs at least 2 edges")
    }

    #[inline(always)]
    fn extent(&self) -> [usize; 2] {
        [self.samples.len(), self.edges.len()]
    }

    #[inline(always)]
    unsafe fn run<const PHASE: usize>(&self, plan: EdgesPlan) {
        let (rows, len, bins) = (keys_at_once::<K>(), self.samples.len(), self.edges.len() - 1);
        let table = Table { items: self.edges.as_ptr(), len: bins + 1, order: self.order };
        let mut first = (machine::grid_thread() - machine::lane() as usize) * rows + machine::lane() as usize;
        // SAFETY: the plan is for these lengths, only positions of the samples are read, and only bins are counted.
        unsafe {
            let tree = Tree::plant(table, plan.tree, Shared::<u32>::bytes(plan.tallies.words));
            let mut tallies = Tallies::<_, PHASE>::new(plan.tallies, (bins, bins), |bin| bin);
            while first < len {
                // The greatest key stands in past the end, since it is in no bin.
                let (own, reach) = (self.samples.as_ptr().add(first), (len - first).min(rows * LANES as usize) as u32);
                let bits: Held<K> = from_fn(|row| match row < rows && (row as u32 * LANES) < reach {
                    true => machine::load(own.add(row * LANES as usize)),
                    false => self.order.bits_of(!K::ZERO),
                });
                // The edges up to a key are those below the next one. After the greatest that wraps, and there are none.
                let counts = tree.count_below(&from_fn(|row| self.order.key(bits[row]).plus(K::ONE)));
                for count in &counts[..rows] {
                    if count.wrapping_sub(1) < bins {
                        tallies.count(count - 1);
                    }
                }
                first += machine::blocks() as usize * machine::threads() as usize * rows;
            }
            tallies.finish();
        }
    }
}
