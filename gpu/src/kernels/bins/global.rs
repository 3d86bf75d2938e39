//! The phase in which warps share tables in global memory, and keep the bins that they meet in often in a cache.

use super::cell::Cell;
use super::slots::{Slots, stride};
use super::{GLOBAL, Plan, ReduceBins, set_down, split};
use crate::collective::warp;
use crate::element::Element;
use crate::machine::Address::Global;
use crate::machine::{self, LANES};
use crate::number::Index;
use crate::op::BinaryOp;
use crate::source::Source;

/// The bins in a warp's cache: a power of two.
pub const fn cached<T>() -> u32 {
    1 << (2048 / (stride::<T>() + 16)).ilog2()
}

impl<S: Source<Item = (I, T)>, I: Index, T: Element, O: BinaryOp<T>> ReduceBins<S, T, O> {
    #[inline(always)]
    pub(super) unsafe fn global(&self, plan: Plan<T>) {
        // A tag is a bin, with this bit if it has been used since another bin last wanted the slot.
        const USED: usize = 1 << 63;
        const UNUSED: usize = !USED;
        let (len, own) = (cached::<T>(), machine::warp() * cached::<T>());
        let cache = Slots::<T, usize>::new(len * machine::warps());
        let copy = (machine::grid_thread() / LANES as usize) & (plan.copies - 1);
        let table = plan.tables.wrapping_add(copy * self.bins);
        // SAFETY: bins have been checked. A warp keeps to its own cache, in which one lane changes each slot between warp
        // barriers, and a slot whose tag is a bin has a value.
        unsafe {
            let commit = |bin: usize, value: T| {
                while !Cell::try_combine(Global(table.add(bin)), value, &self.op) {
                    machine::pause(64);
                }
            };
            let resident = |slot: u32| {
                let bin = cache.tags.read(slot) & !USED;
                cache.get(slot, bin != UNUSED).map(|value| (bin, value))
            };
            (machine::lane()..len).step_by(LANES as usize).for_each(|slot| cache.tags.write(own + slot, UNUSED));
            self.each::<GLOBAL>(
                #[inline(always)]
                |item| {
                    let ((mut bin, mut value), mut is_left) = (split(item), false);
                    set_down(&mut value);
                    let bits = usize::BITS - self.bins.saturating_sub(1).leading_zeros();
                    let peers = warp::matching(item.is_some(), bin, bits);
                    warp::reduce_matching(peers, &mut value, &self.op);
                    let slot = (bin as u32).wrapping_mul(0x9e37_79b9) >> 16 & (len - 1);
                    machine::warp_barrier();
                    let tag = cache.tags.read(own + slot);
                    machine::warp_barrier();
                    if peers.trailing_zeros() == machine::lane() {
                        if tag & !USED == bin {
                            cache.tags.write(own + slot, bin | USED);
                            cache.combine(own + slot, true, value.assume_init(), &self.op);
                        } else {
                            is_left = !peers.is_power_of_two()
                                || !Cell::try_combine(Global(table.add(bin)), value.assume_init(), &self.op);
                        }
                    }
                    // The bins that are left are busy ones. Each takes its slot in the cache, unless that is in use.
                    if machine::ballot(is_left) != 0 {
                        let peers = warp::matching(is_left, slot as usize, len.ilog2());
                        machine::warp_barrier();
                        if peers.trailing_zeros() == machine::lane() {
                            let tag = cache.tags.read(own + slot);
                            if tag & USED == 0 {
                                let (new, evicted) = (value.assume_init(), resident(own + slot));
                                cache.tags.write(own + slot, bin);
                                cache.write(own + slot, new);
                                (is_left, (bin, value)) = (evicted.is_some(), split(evicted));
                            } else {
                                cache.tags.write(own + slot, tag & !USED);
                            }
                        }
                        if is_left {
                            commit(bin, value.assume_init());
                        }
                    }
                },
            );
            // A bin has the same slot in every warp's cache, so a thread goes through one slot of them all.
            machine::barrier();
            let mut slot = machine::thread();
            while slot < len {
                let mut held: Option<(usize, T)> = None;
                for warp in 0..=machine::warps() {
                    let is_end = warp == machine::warps();
                    match (held, if is_end { None } else { resident(warp * len + slot) }) {
                        (Some((bin, total)), Some((other, value))) if bin == other => {
                            held = Some((bin, self.op.apply(total, value)));
                        }
                        (_, None) if !is_end => {}
                        (_, next) => {
                            held.into_iter().for_each(|(bin, total)| commit(bin, total));
                            held = next;
                        }
                    }
                }
                slot += machine::threads();
            }
        }
    }
}
