//! Reductions and scans within segments. Sums have kernels of their own, and the other operators share one for each width.

use devvec::__gpu::kernels::offsets::Indices;
use devvec::__gpu::kernels::scan::ScanArgument;
use devvec::__gpu::kernels::segmented::Segmented;
use devvec::__gpu::op::{BinaryOp, Sum};
use devvec::__gpu::order::AnyOp;
use devvec::__gpu::pending::Pending;
use devvec::kernel::*;

#[pipeline(shipped = "segmented", REDUCES = [true, false], (T, O) = [
    (u8, Sum), (u16, Sum), (u32, Sum), (u64, Sum), (f32, Sum), (f64, Sum),
    (u8, AnyOp<u8>), (u16, AnyOp<u16>), (u32, AnyOp<u32>), (u64, AnyOp<u64>),
])]
pub fn segmented<T: Number, O: BinaryOp<T> + Element, const REDUCES: bool>(
    items: Slice<T>,
    offsets: Slice<u32>,
    is_wide: bool,
    rule: ScanArgument<T, O>,
) -> impl Collection<T> {
    Segmented::<_, _, _, REDUCES> {
        source: items,
        offsets: Indices::new(offsets, is_wide),
        rule: rule.get(),
        pending: Pending::here(),
    }
}
