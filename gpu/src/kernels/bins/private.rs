//! The phases in which a thread, or a warp, has a table of its own in shared memory.

use super::cell::Cell;
use super::slots::Slots;
use super::{PER_THREAD, PER_WARP, Plan, ReduceBins, fold_strided, set_down, split};
use crate::collective::warp;
use crate::element::Element;
use crate::machine::{self, LANES, Lane};
use crate::number::Index;
use crate::op::BinaryOp;
use crate::source::Source;

impl<S: Source<Item = (I, T)>, I: Index, T: Element, O: BinaryOp<T>> ReduceBins<S, T, O> {
    #[inline(always)]
    pub(super) unsafe fn per_thread(&self, plan: Plan<T>) {
        let (bins, thread, threads, mut full) = (self.bins as u32, machine::thread(), machine::threads(), 0u32);
        let slots = Slots::<T, u32>::new(bins * threads);
        // SAFETY: until the barrier a thread keeps to its own slots, and its bits say which have values.
        unsafe {
            self.each::<PER_THREAD>(
                #[inline(always)]
                |item| {
                    if let Some((bin, value)) = item {
                        slots.combine(bin as u32 * threads + thread, full >> bin as u32 & 1 == 1, value, &self.op);
                        full |= 1 << bin as u32;
                    }
                },
            );
            slots.tags.write(thread, full);
            machine::barrier();
            let mut bin = machine::warp();
            while bin < bins {
                let of = |thread: usize| {
                    slots.get(bin * threads + thread as u32, slots.tags.read(thread as u32) >> bin & 1 == 1)
                };
                let own = fold_strided((machine::lane() as usize, threads as usize, LANES as usize), &self.op, of);
                let total = warp::reduce(own, &self.op);
                if machine::lane() == 0 {
                    machine::store(
                        plan.tables.add(machine::block() as usize * self.bins + bin as usize),
                        Cell::new(total),
                    );
                }
                bin += machine::warps();
            }
        }
    }

    /// In each round, the lanes that still have a value swap the round's number into their bins' tags. The one that gets
    /// an older number has the bin for that round, and if that is zero, the bin has no value yet.
    ///
    /// A bin that many lanes have would take as many rounds. So before each, the lanes that have the bin that last had to
    /// wait combine their values by shuffles.
    #[inline(always)]
    pub(super) unsafe fn per_warp(&self, plan: Plan<T>) {
        let (bins, own, mut round, mut busy) = (self.bins as u32, machine::warp() * self.bins as u32, 1u32, 0);
        let slots = Slots::<T, u32>::new(bins * machine::warps());
        // SAFETY: until the barrier a warp keeps to its own slots, in which one lane has each bin between warp barriers.
        unsafe {
            (machine::lane()..bins).step_by(LANES as usize).for_each(|bin| slots.tags.write(own + bin, 0));
            self.each::<PER_WARP>(
                #[inline(always)]
                |item| {
                    let (mut is_waiting, (bin, mut value)) = (item.is_some(), split(item));
                    loop {
                        set_down(&mut value);
                        let is_busy = is_waiting & (bin as u32 == busy);
                        let peers = machine::ballot(is_busy);
                        if peers.count_ones() > 2 {
                            warp::reduce_matching(if is_busy { peers } else { 0 }, &mut value, &self.op);
                            is_waiting &= !is_busy | (peers.trailing_zeros() == machine::lane());
                        }
                        // The number stays odd, so it is never zero. One that has come round again only costs a round.
                        round = round.wrapping_add(2);
                        machine::warp_barrier();
                        if is_waiting {
                            let last = machine::shared_swap(slots.tags.address(own + bin as u32), round);
                            is_waiting = last == round;
                            if !is_waiting {
                                slots.combine(own + bin as u32, last != 0, value.assume_init(), &self.op);
                            }
                        }
                        let left = machine::ballot(is_waiting);
                        if left == 0 {
                            break;
                        }
                        busy = machine::shuffle(bin as u32, Lane::At(left.trailing_zeros()));
                    }
                },
            );
            machine::barrier();
            let mut bin = machine::thread();
            while bin < bins {
                let of = |slot: usize| slots.get(slot as u32, slots.tags.read(slot as u32) != 0);
                let total =
                    fold_strided((bin as usize, (bins * machine::warps()) as usize, bins as usize), &self.op, of);
                machine::store(plan.tables.add(machine::block() as usize * self.bins + bin as usize), Cell::new(total));
                bin += machine::threads();
            }
        }
    }
}
