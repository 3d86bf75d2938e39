//! How values follow keys that have been sorted in shared memory.

use core::array::from_fn;

use super::{Plan, SegmentedSort};
use crate::collective::values::{load_if, with_unit};
use crate::machine::{self, LANES, Shared};

/// A thread's rows come in groups of so many, of which the last is padded.
pub const GROUP: u32 = 4;
/// The rows that are loaded together, and those that are stored together.
const LOADS: usize = 2 * GROUP as usize;
const STORES: usize = GROUP as usize;

/// Values on their way from one array to another, or to other places in the same one.
#[derive(Clone, Copy)]
pub struct ValueMoves {
    from: *const u8,
    to: *mut u8,
    size: u32,
    unit: u32,
}

impl<K, const HAS_VALUES: bool> SegmentedSort<'_, K, HAS_VALUES> {
    #[inline(always)]
    pub(super) fn value_moves(&self, plan: Plan, from: *const u8, to: *mut u8) -> ValueMoves {
        ValueMoves { from, to, size: self.value_size, unit: plan.unit }
    }
}

impl ValueMoves {
    /// The same moves with positions counted from these, in the array that is read and in the one that is written.
    #[inline(always)]
    pub fn skip(self, from: usize, to: usize) -> Self {
        let size = self.size as usize;
        Self { from: self.from.wrapping_add(from * size), to: self.to.wrapping_add(to * size), ..self }
    }

    /// The block starts to bring the first `len` values into the L2 cache.
    #[inline(always)]
    pub unsafe fn prefetch(self, len: u32) {
        // SAFETY: the caller gives positions that have values.
        unsafe { crate::collective::values::prefetch(self.from, len.saturating_mul(self.size)) }
    }

    /// Moves the values of a warp's or a block's slots by way of `stage`, so that both the loads and the stores coalesce.
    ///
    /// This thread has every 32nd slot from `first`, in so many rows, a multiple of [`GROUP`]. `origin` and `destination` say whether a row's slot
    /// has a value, and which position it is loaded from, or stored to. What is stored was loaded by the slot that
    /// `sources` names.
    ///
    /// # Safety
    /// The positions have values, and no other thread uses them. `stage` has room for a unit in each slot,
    /// and has not been used since the last `barrier`, which joins all the threads that have slots.
    #[inline(always)]
    pub unsafe fn permute(
        self,
        (stage, sources): (Shared<u8>, Shared<u16>),
        (first, rows): (u32, u32),
        barrier: impl Fn(),
        origin: impl Fn(u32) -> (bool, usize),
        destination: impl Fn(u32) -> (bool, usize),
    ) {
        let mut column = 0;
        while column < self.size {
            let (from, to) = (self.from.wrapping_add(column as usize), self.to.wrapping_add(column as usize));
            let offset = |(has_value, position): (bool, usize)| (has_value, position.wrapping_mul(self.size as usize));
            // SAFETY: barriers stand between staging one unit of every value and taking it out, and after that.
            unsafe {
                let mut row = 0;
                while row < rows {
                    let offsets: [_; LOADS] = from_fn(|later| offset(origin(row + later as u32)));
                    with_unit!(self.unit, U => {
                        let load = |(has_value, offset)| load_if(has_value, from.wrapping_add(offset).cast::<U>());
                        let (units, slots): ([U; LOADS], _) = (from_fn(|later| load(offsets[later])), stage.cast().skip(first + row * LANES));
                        for (later, unit) in units.iter().enumerate() {
                            if later < GROUP as usize || row + GROUP < rows {
                                slots.write(later as u32 * LANES, *unit);
                            }
                        }
                    });
                    row += LOADS as u32;
                }
                barrier();
                let mut row = 0;
                while row < rows {
                    let offsets: [_; STORES] = from_fn(|later| offset(destination(row + later as u32)));
                    let slots: [_; STORES] = from_fn(|later| sources.read(first + (row + later as u32) * LANES));
                    with_unit!(self.unit, U => {
                        let units: [U; STORES] = from_fn(|later| stage.cast().read(slots[later].into()));
                        for (unit, &(has_value, offset)) in units.iter().zip(&offsets) {
                            if has_value {
                                machine::store(to.add(offset).cast(), *unit);
                            }
                        }
                    });
                    row += STORES as u32;
                }
                barrier();
            }
            column += self.unit;
        }
    }
}
