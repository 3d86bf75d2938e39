//! Segmented sort. Keys are the bits of numbers, and values are any bytes.

use devvec::__gpu::argument::Ready;
use devvec::__gpu::kernels::fill::Byte;
use devvec::__gpu::kernels::segmented_sort::SegmentedSort;
use devvec::__gpu::order::Order;
use devvec::kernel::*;

#[pipeline(shipped = "segmented_sort", K = [u8, u16, u32, u64], HAS_VALUES = [false, true])]
pub fn sort_segments<K: Integer, const HAS_VALUES: bool>(
    keys: SliceMut<K>,
    values: SliceMut<Byte>,
    value_size: u32,
    segments: Ready<Segments<'_>>,
    order: Order<K>,
) -> impl Action {
    SegmentedSort::<_, HAS_VALUES> { keys, values, value_size, segments: segments.0, order }
}
