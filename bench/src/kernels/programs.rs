//! The data and the checks of the whole programs and of the matrices. `peer/programs.cu` makes the same data.

use devvec::kernel::*;

use super::data::{self, Item};

/// `first + u32[stream] % count`.
#[pipeline(T = [u8, u32])]
pub fn column<T: Item + Element>(stream: u64, len: usize, first: u32, count: u32) -> impl Collection<T> {
    from_fn(len, move |index| T::from_word((first + data::uniform::<u32>(stream, index) % count).into())).collect()
}

/// Degrees from 2 to 2^16, of which one in k is above 2k, and a zero after the last.
#[pipeline]
pub fn degrees(vertices: usize) -> impl Collection<u32> {
    let degree = |vertex| ((1 << 21) / ((data::uniform::<u32>(0, vertex) >> 12) + 1)).min(1 << 16);
    from_fn(vertices, degree).chain(repeat(0, 1)).collect()
}

/// The ends of edges, which favour the vertices with low numbers.
#[pipeline]
pub fn targets(edges: usize, vertices: u64) -> impl Collection<u32> {
    let share = |stream, edge| u64::from(data::uniform::<u32>(stream, edge));
    from_fn(edges, move |edge| ((((share(1, edge) * share(2, edge)) >> 32) * vertices) >> 32) as u32).collect()
}

/// Reads the columns of TPC-H's first query, and does next to nothing with them.
#[pipeline]
pub fn read_columns(
    date: Slice<u32>,
    price: Slice<u32>,
    a: Slice<u8>,
    b: Slice<u8>,
    c: Slice<u8>,
    d: Slice<u8>,
    e: Slice<u8>,
) -> impl Reduction<u32> {
    zip((date, price, a, b, c, d, e))
        .map(|(date, price, a, b, c, d, e)| date ^ price ^ u32::from(a ^ b ^ c ^ d ^ e))
        .sum()
}

/// Whether `next` is one step of the stencil from `plate`, worked out on flat slices.
#[pipeline]
pub fn is_step(plate: Slice<f32>, next: Slice<f32>, columns: usize, is_fixed: bool) -> impl Reduction<bool> {
    next.enumerate().all(move |(at, found)| {
        let (column, is_top, is_bottom) = (at % columns, at < columns, at + columns >= plate.len());
        let (north, south) = (if is_top { at } else { at - columns }, if is_bottom { at } else { at + columns });
        let (west, east) = (at - usize::from(column > 0), at + usize::from(column + 1 < columns));
        let is_kept = is_fixed && (is_top || is_bottom || west == at || east == at);
        found
            == if is_kept {
                plate[at]
            } else {
                0.2 * (plate[at] + plate[north] + plate[south] + plate[west] + plate[east])
            }
    })
}

#[pipeline]
pub fn is_transpose(input: Slice<u32>, output: Slice<u32>, rows: usize, columns: usize) -> impl Reduction<bool> {
    output.enumerate().all(move |(at, found)| found == input[at % rows * columns + at / rows])
}

#[pipeline]
pub fn collect_below(items: Slice<u32>, bound: u32) -> impl Collection<u32> {
    items.filter(move |&item| item < bound).collect()
}

#[pipeline]
pub fn write_below(items: Slice<u32>, bound: u32, output: SliceMut<u32>) -> impl Reduction<usize> {
    items.filter(move |&item| item < bound).collect_into(output)
}
