//! Reductions and scans within segments.

use devvec::__gpu::argument::Ready;
use devvec::__gpu::indices::AnyIndices;
use devvec::__gpu::kernels::scan::ScanArgument;
use devvec::__gpu::kernels::segmented::Segmented;
use devvec::__gpu::op::{BinaryOp, Extreme, Logic, Product, Sum};
use devvec::kernel::*;

#[pipeline(shipped = "segmented", REDUCES = [true, false], (T, O) = [
    (u8, Sum), (u16, Sum), (u32, Sum), (u64, Sum), (f32, Sum), (f64, Sum),
    (u8, Product), (u16, Product), (u32, Product), (u64, Product), (f32, Product), (f64, Product),
    (u8, Extreme<u8>), (u16, Extreme<u16>), (u32, Extreme<u32>), (u64, Extreme<u64>),
    (f32, Extreme<f32>), (f64, Extreme<f64>),
    (u8, Logic<u8>), (u16, Logic<u16>), (u32, Logic<u32>), (u64, Logic<u64>),
])]
pub fn segmented<T: Number, O: BinaryOp<T> + Element, const REDUCES: bool>(
    items: Slice<T>,
    segments: Ready<Segments<'_>>,
    rule: ScanArgument<T, O>,
) -> impl Collection<T> {
    Segmented::<_, _, _, REDUCES>::new(items, segments.0, rule.get())
}

/// Copies offsets into `len` items, and checks them.
#[pipeline(shipped = "segmented", W = [u32, u64])]
pub fn copy_offsets<W: Integer>(offsets: Ready<AnyIndices<'_>>, len: usize) -> impl Collection<W> {
    let offsets = offsets.0;
    // SAFETY: each position is below the count.
    let checked = move |position| unsafe {
        offsets.check_offset(position, len);
        W::convert(offsets.get(position))
    };
    from_fn(offsets.count(), checked).collect()
}

#[pipeline(shipped = "segmented", W = [u32, u64])]
pub fn longest_segment<W: Integer>(offsets: Slice<W>) -> impl Reduction<W> {
    let len = move |segment: usize| Some(offsets.get(segment + 1)?.minus(offsets.get(segment)?));
    range(0..offsets.len()).filter_map(len).reduce(W::ZERO, Ord::max)
}
