//! What follows a join's look-ups. Each probing row has an id: the built side's row, or its run where that side has repeats, or the
//! greatest number if it has no match. Run `id` is the rows from `offsets[id]` to `offsets[id + 1]`.

use core::mem::MaybeUninit as Unit;

use devvec::__gpu::hash::option::OptionUnits;
use devvec::kernel::*;

/// The start and the length of a run, or of no rows.
#[inline(always)]
fn run_of<I: Index>(offsets: Slice<usize>, id: I) -> [usize; 2] {
    let bounds = offsets.get(id.position()).zip(offsets.get(id.position().wrapping_add(1)));
    bounds.map_or([0; 2], |(start, end)| [start, end - start])
}

/// The rows of the result, where each probing row gives at least `least`.
#[pipeline(shipped = "join", I = [u32, u64])]
pub fn count_runs<I: Index>(ids: Slice<I>, offsets: Slice<usize>, least: usize) -> impl Reduction<usize> {
    ids.map(move |id| run_of(offsets, id)[1].max(least)).reduce(0, usize::saturating_add)
}

#[pipeline(shipped = "join", I = [u32, u64])]
pub fn inner<I: Index>(ids: Slice<I>) -> impl Collections<usize, usize> {
    ids.enumerate().filter_map(|(row, id)| (id != I::max_value()).then_some((row, id.position()))).unzip()
}

#[pipeline(shipped = "join", I = [u32, u64])]
pub fn left<I: Index>(ids: Slice<I>, option: OptionUnits<u64>) -> impl Collections<usize, [Unit<u64>; 2]> {
    let matched = |id: I| (id != I::max_value()).then_some(Unit::new(id.position() as u64));
    ids.enumerate().map(move |(row, id)| (row, option.of(matched(id)))).unzip()
}

#[pipeline(shipped = "join", I = [u32, u64])]
pub fn inner_runs<I: Index>(ids: Slice<I>, offsets: Slice<usize>, rows: Slice<I>) -> impl Collections<usize, usize> {
    let runs =
        ids.enumerate().map(move |(row, id)| (row, run_of(offsets, id))).map(|(row, [start, len])| [row, start, len]);
    runs.flat_map(|[_, _, len]| len, move |[row, start, _], rank| (row, rows.get(start + rank).map_or(0, I::position)))
        .unzip()
}

#[pipeline(shipped = "join", I = [u32, u64])]
pub fn left_runs<I: Index>(
    ids: Slice<I>,
    offsets: Slice<usize>,
    rows: Slice<I>,
    option: OptionUnits<u64>,
) -> impl Collections<usize, [Unit<u64>; 2]> {
    let runs =
        ids.enumerate().map(move |(row, id)| (row, run_of(offsets, id))).map(|(row, [start, len])| [row, start, len]);
    let matched = move |at, len| rows.get(at).filter(|_| len > 0).map(|row| Unit::new(row.position() as u64));
    runs.flat_map(|[_, _, len]| len.max(1), move |[row, start, len], rank| (row, option.of(matched(start + rank, len))))
        .unzip()
}

/// The rows whose flag is the wanted one.
#[pipeline(shipped = "join")]
pub fn rows_where(flags: Slice<bool>, wanted: bool) -> impl Collection<usize> {
    flags.enumerate().filter_map(move |(row, flag)| (flag == wanted).then_some(row)).collect()
}
