//! Compaction by a range of values, and by a mask.

use core::mem::MaybeUninit as Unit;

use devvec::__gpu::divisor::Divisor;
use devvec::__gpu::kernels::compact::Partition;
use devvec::__gpu::order::Order;
use devvec::__gpu::pending::Pending;
use devvec::kernel::*;

/// The numbers whose keys are `least..=greatest`.
#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct Interval<B> {
    pub order: Order<B>,
    pub least: B,
    pub greatest: B,
}

impl<B: Integer> Interval<B> {
    #[inline(always)]
    fn contains(self, item: B) -> bool {
        (self.order.above(item, self.least) <= self.greatest.minus(self.least)) & (self.least <= self.greatest)
    }
}

#[pipeline(shipped = "compact", B = [u8, u16, u32, u64])]
pub fn filter_range<B: Integer>(items: Slice<B>, interval: Interval<B>) -> impl Collection<B> {
    items.filter(move |&item| interval.contains(item)).collect()
}

#[pipeline(shipped = "compact", B = [u8, u16, u32, u64])]
pub fn partition_range<B: Integer>(items: Slice<B>, interval: Interval<B>) -> impl Collections<B, B> {
    items.partition(move |&item| interval.contains(item))
}

/// `significant` leaves out the sign of a float, so that -0.0 counts as zero.
#[pipeline(shipped = "compact", B = [u8, u16, u32, u64])]
pub fn nonzero<B: Integer>(items: Slice<B>, significant: B) -> impl Collection<usize> {
    items.enumerate().filter_map(move |(index, item)| (item & significant != B::ZERO).then_some(index)).collect()
}

#[pipeline(shipped = "compact", U = [Unit<u8>, Unit<u16>, Unit<u32>, Unit<u64>, Unit<[u32; 3]>, Unit<u128>])]
pub fn select<U: Element>(items: Slice<U>, mask: Slice<bool>, wanted: bool) -> impl Collection<U> {
    items.zip(mask).filter_map(move |(item, flag)| (flag == wanted).then_some(item)).collect()
}

#[pipeline(shipped = "compact", U = [Unit<u8>, Unit<u16>, Unit<u32>, Unit<u64>, Unit<[u32; 3]>, Unit<u128>])]
pub fn partition<U: Element>(items: Slice<U>, mask: Slice<bool>) -> impl Collections<U, U> {
    Partition(mask.zip(items), Pending::here())
}

/// For items of several units. Compaction is stable, so they stay whole.
#[pipeline(shipped = "compact", U = [Unit<u8>, Unit<u32>, Unit<u64>, Unit<u128>])]
pub fn select_units<U: Element>(
    units: Slice<U>,
    per_item: Divisor,
    mask: Slice<bool>,
    wanted: bool,
) -> impl Collection<U> {
    let flag = move |unit| mask.get(per_item.divide(unit).0);
    units.enumerate().filter_map(move |(unit, bits)| (flag(unit) == Some(wanted)).then_some(bits)).collect()
}
