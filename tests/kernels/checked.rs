use devvec::kernel::*;

#[pipeline]
pub fn products(values: Slice<u32>, columns: Indices, x: Slice<u32>, rows: Segments) -> impl Collection<u32> {
    x.gather(columns).zip(values).map(|(x, value)| x.wrapping_mul(value)).reduce_segments(rows, 0, op::Sum)
}

#[pipeline]
pub fn spread(x: Slice<u32>, indices: Indices, out: SliceMut<[u32; 3]>) -> impl Action {
    x.map(|item| [item; 3]).scatter_to(indices, out)
}

#[pipeline]
pub fn sort_evenly(x: SliceMut<u32>, len: usize) -> impl Action {
    let segments = Segments::even(x.len(), len);
    x.sort_segments_by(segments, |a, b| b.cmp(a))
}

#[pipeline]
pub fn moved(x: Slice<u32>, from: Slice<i32>, to: Slice<i64>, out: SliceMut<u32>) -> impl Action {
    to.zip(x.gather(from)).scatter(out)
}
