//! The pipelines of `tests/scan.rs`.

use devvec::kernel::*;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub struct Matrix(pub [u32; 4]);

impl Matrix {
    pub fn times(self, Self([e, f, g, h]): Self) -> Self {
        let (Self([a, b, c, d]), dot) =
            (self, |a: u32, b: u32, c: u32, d: u32| a.wrapping_mul(b).wrapping_add(c.wrapping_mul(d)));
        Self([dot(a, e, b, g), dot(a, f, b, h), dot(c, e, d, g), dot(c, f, d, h)])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

fn join(left: Span, right: Span) -> Span {
    assert!(left.end == right.start && right.start < right.end);
    Span { start: left.start, end: right.end }
}

fn spans(len: usize) -> impl Indexed<Item = Span> {
    range(0..len as u32).map(|start| Span { start, end: start + 1 })
}

#[pipeline]
pub fn running_product(items: SliceMut<Matrix>) -> impl Action {
    items.inclusive_scan_in_place(Matrix::times)
}

#[pipeline]
pub fn spans_before(len: usize) -> impl Collection<Span> {
    spans(len).exclusive_scan(Span { start: 0, end: 0 }, join)
}

#[pipeline]
pub fn spans_of_runs(keys: Slice<u32>) -> impl Collections<u32, Span> {
    keys.reduce_by_key(spans(keys.len()), join)
}

#[pipeline]
pub fn spans_in_runs(keys: Slice<u32>) -> impl Collection<Span> {
    keys.inclusive_scan_by_key(spans(keys.len()), join)
}

#[pipeline]
pub fn spans_of_segments(offsets: Slice<usize>, len: usize) -> impl Collection<Option<Span>> {
    spans(len)
        .map(Some)
        .reduce_segments(offsets, None, |left, right| left.zip(right).map(|(left, right)| join(left, right)).or(right))
}

#[pipeline]
pub fn checked_sums(items: Slice<u32>) -> impl Collection<u32> {
    items.inclusive_scan(|left, right| {
        assert!(left.checked_add(right).is_some());
        left + right
    })
}
